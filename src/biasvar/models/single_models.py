"""The scikit-learn estimators behind every built-in model but the blend, which combines them."""

lazy from sklearn import dummy, ensemble, linear_model, neighbors, tree
lazy from sklearn.base import BaseEstimator
lazy from sklearn.pipeline import Pipeline

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.models.compute_budget import DEFAULT_BUDGET, ComputeBudget
lazy from biasvar.models.deviance_models import adapt_to_deviance
lazy from biasvar.models.preprocessing.category_encoding import MAX_DENSE_CATEGORIES
lazy from biasvar.models.preprocessing.column_encoder import ColumnEncoder, FeatureLayout

# With more columns, a k-d tree is slower than a brute-force search for neighbours.
MAX_TREE_SEARCH_COLUMNS = 7
# With fewer rows per category, ordinary least squares overfits, so "linear" gets a ridge penalty.
MIN_ROWS_PER_CATEGORY = 6
RARE_CATEGORY_ALPHA = 0.4


def build_pipeline(name: str, layout: FeatureLayout, row_count: int) -> BaseEstimator:
    """Return the named model, after an encoder if `layout` has columns (a sparse X has none)."""
    model = build_final_step(name, layout, row_count)
    if not layout.columns or name == "baseline":
        return model
    encoder = ColumnEncoder(layout, for_linear=name in ("linear", "ridge"))
    return Pipeline([("columns", encoder), ("model", model)])


def build_final_step(
    name: str, layout: FeatureLayout, row_count: int, budget: ComputeBudget = DEFAULT_BUDGET
) -> BaseEstimator:
    """Return the named model for features that are already encoded."""
    columns = layout.columns
    if name == "linear" and layout.task == "regression" and _has_rare_categories(columns):
        return linear_model.Ridge(alpha=RARE_CATEGORY_ALPHA)
    model = _build_classifier(name) if layout.is_classification else _build_regressor(name)
    if layout.deviance:
        model = adapt_to_deviance(name, layout.deviance, model)
    if name == "neighbours" and sum(c.is_usable for c in columns) > MAX_TREE_SEARCH_COLUMNS:
        model.set_params(algorithm="brute")
    if name == "forest":
        model.set_params(max_samples=budget.get_forest_sample_fraction(row_count))
    return model


def _has_rare_categories(columns: tuple[ColumnProfile, ...]) -> bool:
    categories_per_row = sum(
        column.distinct_count / column.row_count
        for column in columns
        if column.role == "category" and column.distinct_count > MAX_DENSE_CATEGORIES
    )
    return categories_per_row > 1 / MIN_ROWS_PER_CATEGORY


def _build_regressor(name: str) -> BaseEstimator:
    match name:
        case "baseline":
            return dummy.DummyRegressor()
        case "linear":
            return linear_model.LinearRegression()
        case "ridge":
            return linear_model.Ridge()
        case "neighbours":
            return neighbors.KNeighborsRegressor(10)
        case "tree":
            return tree.DecisionTreeRegressor()
        case "forest":
            return ensemble.RandomForestRegressor(50, min_samples_leaf=2, max_features=0.5)
    return ensemble.HistGradientBoostingRegressor(
        max_iter=60, learning_rate=0.14, max_leaf_nodes=12, min_samples_leaf=8, early_stopping=False
    )


def _build_classifier(name: str) -> BaseEstimator:
    match name:
        case "baseline":
            return dummy.DummyClassifier()
        case "linear" | "ridge":
            return linear_model.LogisticRegression(max_iter=500)
        case "neighbours":
            return neighbors.KNeighborsClassifier(10)
        case "tree":
            return tree.DecisionTreeClassifier()
        case "forest":
            return ensemble.RandomForestClassifier(50, min_samples_leaf=2, max_features=0.5)
    # So few rounds need no early stopping, whose stratified split fails on a class of one row.
    return ensemble.HistGradientBoostingClassifier(
        max_iter=50,
        max_leaf_nodes=8,
        min_samples_leaf=10,
        l2_regularization=1.0,
        early_stopping=False,
    )
