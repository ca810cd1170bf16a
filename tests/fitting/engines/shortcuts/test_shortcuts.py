"""Every shortcut equals plain refitting, with every splitter."""

import numpy as np
import pandas as pd
import pytest
from refit_oracle import assert_equals_refitting
from sklearn import ensemble
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.evaluation.decomposition import subset_splits
from biasvar.fitting.engines.estimators.model_factory import ModelFactory

PENALTIES, NEIGHBOR_COUNTS, ENSEMBLE_SIZES = [100, 1, 1e-3], [6, 1, 3], [3, 1, 2]
ROW_COUNT = 36
# name: (engine, n_features, n_classes, grid)
GRIDS = {
    "polynomials": ("least squares", 1, None, bv.polynomials([3, 0, 5])),
    "bivariate polynomials": ("least squares", 2, None, bv.polynomials([1, 2])),
    "linear": ("ridge path", 3, None, LinearRegression()),
    "ridge": ("ridge path", 3, None, bv.vary(Ridge(), alpha=PENALTIES)),
    "wide ridge": ("ridge path", 50, None, bv.vary(Ridge(), alpha=PENALTIES)),
    "scaled ridge": (
        "ridge path", 3, None, bv.vary(make_pipeline(StandardScaler(), Ridge()), alpha=PENALTIES),
    ),
    "lasso": ("lasso path", 3, None, bv.vary(Lasso(), alpha=[0.01, 1, 1e-4])),
    "elastic net": (
        "lasso path", 3, None,
        bv.vary(make_pipeline(StandardScaler(), ElasticNet(positive=True)), alpha=[0.1, 0.01]),
    ),
    "grid": (
        "boosting path", 2, None,
        bv.vary(ensemble.GradientBoostingRegressor(), n_estimators=[2, 1], max_depth=[1, 2]),
    ),
    "knn": (
        "neighbours path", 2, None, bv.vary(KNeighborsRegressor(), n_neighbors=NEIGHBOR_COUNTS),
    ),
    "knn classifier": (
        "neighbours path", 2, 3,
        bv.vary(KNeighborsClassifier(weights="distance"), n_neighbors=NEIGHBOR_COUNTS),
    ),
    "forest": (
        "ensemble path", 2, 3,
        bv.vary(ensemble.RandomForestClassifier(), n_estimators=ENSEMBLE_SIZES),
    ),
    "bagging": (
        "ensemble path", 3, None,
        bv.vary(ensemble.BaggingRegressor(max_features=2), n_estimators=ENSEMBLE_SIZES),
    ),
    "boosting": (
        "boosting path", 2, None,
        bv.vary(ensemble.GradientBoostingRegressor(subsample=0.8), n_estimators=ENSEMBLE_SIZES),
    ),
    "histogram boosting": (
        "boosting path", 2, 3,
        bv.vary(ensemble.HistGradientBoostingClassifier(min_samples_leaf=2), max_iter=[2, 1]),
    ),
    "steps": (
        "shared steps", 3, None,
        bv.vary(
            make_pipeline(GaussianRandomProjection(2), DecisionTreeRegressor(splitter="random")),
            max_depth=[1, 3],
        ),
    ),
}  # fmt: skip
GRAM_ENGINES = ("least squares", "ridge path", "lasso path")
RNG = np.random.default_rng(0)
SCHEMES = {
    "folds": (bv.cross_validate, {"cv": 3}),
    "leave-one-out": (bv.cross_validate, {"cv": "loo"}),
    "splitter": (bv.cross_validate, {"cv": ShuffleSplit(2, test_size=0.3, random_state=0)}),
    "groups": (bv.cross_validate, {"cv": 3, "groups": RNG.integers(9, size=ROW_COUNT)}),
    "time": (bv.cross_validate, {"cv": 2, "time": RNG.permutation(ROW_COUNT)}),
    "learning curve": (
        bv.learning_curve,
        {"noise": 0.01, "sizes": [20], "groups": np.arange(ROW_COUNT) % 8},
    ),
}


def make_problem(n_features, n_classes):
    def compute_truth(X):
        signal = np.sin(2 * X if n_features == 1 else 2 * X[:, 0] + X[:, 1])
        if n_classes is None:
            return 5 + signal
        odds = np.exp(np.outer(signal, [2, 0, -2]))
        return odds / odds.sum(axis=1, keepdims=True)

    labels = n_classes and ["c", "a", "b"]
    return bv.Problem(
        compute_truth, 0.0 if n_classes else 0.3, [(1, 3)] * n_features, classes=labels
    )


def iter_cases():
    """Yield every grid with every scheme, with weights and without.

    Only the Gram engines have code that depends on the scheme, so the others alternate weights.
    """
    for grid_index, (name, (engine, *_)) in enumerate(GRIDS.items()):
        for scheme_index, scheme in enumerate(SCHEMES):
            for is_weighted in (False, True):
                if engine in GRAM_ENGINES or (grid_index + scheme_index) % 2 == is_weighted:
                    marks = [pytest.mark.slow] if is_weighted else []
                    yield pytest.param(name, scheme, is_weighted, marks=marks)


@pytest.mark.parametrize(("name", "scheme", "is_weighted"), list(iter_cases()))
@pytest.mark.falls_back("half the rows", "a single class")
def test_shortcut_equals_refitting_on_a_table(name, scheme, is_weighted, monkeypatch):
    # Repeating a learning curve's folds only improves its precision.
    monkeypatch.setattr(subset_splits, "count_repeats", lambda *_, **__: 1)
    engine, n_features, n_classes, grid = GRIDS[name]
    entry_point, options = SCHEMES[scheme]
    row_count = 15 if scheme == "leave-one-out" else ROW_COUNT
    X, y = make_problem(n_features, n_classes).sample(row_count)
    weights = np.random.default_rng(1).uniform(0.2, 3, row_count) if is_weighted else None
    loss = "zero_one" if n_classes and is_weighted else None
    assert_equals_refitting(
        entry_point, grid, X, y, engine=engine, sample_weight=weights, loss=loss, **options
    )


@pytest.mark.parametrize("name", GRIDS)
def test_shortcut_equals_refitting_in_a_simulation(name):
    engine, n_features, n_classes, grid = GRIDS[name]
    problem = make_problem(n_features, n_classes)
    x_test = problem.sample(30)[0]
    assert_equals_refitting(bv.simulate, grid, problem, 14, 5, engine=engine, x_test=x_test)


def count_fits(monkeypatch, grid, X, y):
    calls, fit = [], ModelFactory.fit
    monkeypatch.setattr(ModelFactory, "fit", lambda *arguments: calls.append(1) or fit(*arguments))
    bv.cross_validate(grid, X, y, cv=3, n_jobs=1)
    return len(calls)


@pytest.mark.parametrize("name", [name for name in GRIDS if name != "steps"])
def test_shortcut_saves_fits(monkeypatch, name):
    engine, n_features, n_classes, grid = GRIDS[name]
    fit_count = count_fits(
        monkeypatch, grid, *make_problem(n_features, n_classes).sample(ROW_COUNT)
    )
    assert fit_count == (0 if engine in GRAM_ENGINES else 6 if name == "grid" else 3)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("algorithm", ["auto", "brute"])
def test_tied_neighbors(algorithm, weights):
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(90, 2)), rng.integers(3, size=90)
    model = KNeighborsClassifier(algorithm=algorithm, weights=weights)
    grid = bv.vary(model, n_neighbors=[1, 2, 4, 9])
    assert_equals_refitting(
        bv.cross_validate, grid, X, 7 - y, 3, engine="neighbours path", loss="zero_one"
    )


@pytest.mark.falls_back("half the rows")
def test_large_neighbor_counts_are_refitted_or_fail():
    X, y = make_problem(2, 3).sample(90)
    grid = bv.vary(KNeighborsClassifier(), n_neighbors=[1, 9, 50, 80])
    result = assert_equals_refitting(bv.cross_validate, grid, X, y, engine="neighbours path")
    assert result.run.fallbacks
    assert "n_neighbors=80" in result.notes[-1].message


DIFFICULT_DESIGNS = {
    "raw powers": lambda X: PolynomialFeatures(5).fit_transform(100 * X[:, :1]),
    "mixed units": lambda X: X * [1e-2, 1, 1e3],
    "far from zero": lambda X: X + 1e5,
    "collinear": lambda X: np.column_stack([X, X[:, 0] - X[:, 1]]),
    "constant column": lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
    "rare indicator": lambda X: np.column_stack([X, np.arange(len(X)) == 3]),
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
}


@pytest.mark.parametrize("cv", [4, "loo"])
@pytest.mark.parametrize("design", DIFFICULT_DESIGNS)
@pytest.mark.falls_back("ill-conditioned", "not finite float64")
def test_linear_models_on_difficult_designs(design, cv):
    X, y = make_problem(3, None).sample(14 if cv == "loo" else 24)
    models = {
        "linear": LinearRegression(),
        "ridge": bv.vary(Ridge(), alpha=[1e-6, 1]),
        "scaled": bv.vary(make_pipeline(StandardScaler(), Ridge()), alpha=[1e-6, 1]),
    }
    assert_equals_refitting(
        bv.cross_validate, models, DIFFICULT_DESIGNS[design](X), y, engine="ridge path", cv=cv
    )


def test_single_precision_is_refitted():
    X, y = make_problem(3, None).sample(24)
    result = bv.cross_validate(bv.vary(Ridge(), alpha=[1e-6, 1]), X.astype(np.float32), y, n_jobs=1)
    assert result.run.engine == "refit"


class RidgeSubclass(Ridge):
    pass


@pytest.mark.parametrize(
    "grid",
    [
        bv.vary(RidgeSubclass(), alpha=[1, 2]),
        bv.vary(Ridge(positive=True), alpha=[1, 2]),
        bv.vary(Ridge(solver="sag"), alpha=[1, 2]),
        bv.vary(DecisionTreeRegressor(), max_depth=[1, 2]),
        bv.vary(ensemble.GradientBoostingRegressor(n_iter_no_change=2), n_estimators=[2, 4]),
    ],
)
def test_unsupported_grid_is_refitted(grid):
    X, y = make_problem(2, None).sample(ROW_COUNT)
    assert bv.cross_validate(grid, X, y, 2, n_jobs=1).run.engine == "refit"
