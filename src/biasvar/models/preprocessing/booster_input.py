"""Converting a user's table to the column names and dtypes that LightGBM and XGBoost accept."""

import re
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from biasvar.data.columns.profiles import ColumnProfile, profile_columns
from biasvar.data.containers import as_table, extract_columns, get_column_names, is_sparse
from biasvar.data.values.operations import as_numbers, parse_text_values
from biasvar.models.cloning import clone_estimator
from biasvar.models.inspection import get_library, get_sklearn_name, is_booster, list_components
from biasvar.models.markers import InternalEstimator
from biasvar.models.preprocessing.category_encoding import Categories
from biasvar.models.preprocessing.column_encoder import get_columns_by_name
from biasvar.utils.arrays import Array, Table

# A column is an identifier if its distinct values exceed this fraction of rows, and this count.
MAX_DISTINCT_FRACTION = 0.9
MIN_IDENTIFIER_COUNT = 20
# LightGBM or XGBoost rejects these in feature names.
_FORBIDDEN_CHARACTERS = re.compile(r'[\[\]{}<>":,]')


def adapt_boosters(model: Any, X: Table) -> Any:
    """Return a version of `model` that accepts `X`, if only boosters read the table.

    It enables XGBoost's categorical support, and prepends `BoosterColumns` where needed.
    """
    is_numeric_array = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    if is_sparse(X) or is_numeric_array or not _has_only_boosters(model):
        return model
    is_non_numeric = [column.dtype.kind not in "biuf" for column in extract_columns(X)]
    model = clone_estimator(model)
    for component in list_components(model):
        if get_library(component) == "xgboost" and any(is_non_numeric):
            component.set_params(enable_categorical=True)
    if _needs_conversion(X, is_non_numeric):
        return Pipeline([("columns", BoosterColumns()), ("model", model)])
    return model


def _has_only_boosters(model: Any) -> bool:
    return all(
        is_booster(component) or _is_forwarding_wrapper(component)
        for component in list_components(model)
        if hasattr(component, "fit")
    )


def _needs_conversion(X: Table, is_non_numeric: list[bool]) -> bool:
    """Return whether the boosters would reject a column name or a dtype of `X`."""
    if any(map(_FORBIDDEN_CHARACTERS.search, get_column_names(X))):
        return True
    if not hasattr(X, "iloc"):
        return any(is_non_numeric)
    # The boosters read pandas categoricals natively, and parameters may refer to them by name.
    is_categorical = [str(dtype) == "category" for dtype in X.dtypes]
    return is_non_numeric != is_categorical or any(dtype == np.dtype(object) for dtype in X.dtypes)


def _is_forwarding_wrapper(component: Any) -> bool:
    """Return whether this is a search, or a scikit-learn meta-estimator that forwards X as is."""
    if hasattr(component, "cv") and hasattr(component, "refit"):
        return True
    is_wrapper = any(hasattr(component, name) for name in ("estimator", "estimators", "regressor"))
    class_name = get_sklearn_name(component)
    # Bagging converts a frame to an array, which cannot hold categoricals.
    return is_wrapper and bool(class_name) and not class_name.startswith("Bagging")


class BoosterColumns(InternalEstimator, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Convert text to pandas categoricals and dates to numbers, under names boosters accept.

    The snippet of a remedy for LightGBM or XGBoost uses it if the booster would reject the table.

    Attributes
    ----------
    categories_ : list
        For each column, its training categories, or None if it is numeric.

    See Also
    --------
    TableEncoder : Encode a table as the built-in models do.

    Examples
    --------
    >>> import biasvar as bv
    >>> import pandas as pd
    >>> X = pd.DataFrame({"size [m]": [1.5, 2.5, 4.0], "town": ["a", "b", "a"]})
    >>> bv.BoosterColumns().fit_transform(X).dtypes.astype(str).to_dict()
    {'size _m_': 'float64', 'town': 'category'}
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        table = as_table(X)
        self.names_ = get_column_names(table)
        self.columns_ = profile_columns(table)
        columns = extract_columns(table)
        self.categories_ = list(map(_fit_categories, self.columns_, columns, strict=True))
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        values_by_name = get_columns_by_name(as_table(X), self.names_, self.names_)
        columns = [values_by_name[name] for name in self.names_]
        converted = map(_convert_column, self.columns_, columns, self.categories_, strict=True)
        return pd.DataFrame(dict(zip(_sanitize_names(self.names_), converted, strict=True)))


def _fit_categories(column: ColumnProfile, values: Array) -> Categories | None:
    """Return the categories of `values`, or None for a column of numbers, booleans or dates."""
    if column.role == "date" or as_numbers(values) is not None:
        return None
    # A nullable boolean column has object dtype only in the folds that contain a missing value.
    if pd.api.types.infer_dtype(values) == "boolean":
        return None
    # With a category for almost every row, a booster would only memorize the training rows.
    max_count = max(MAX_DISTINCT_FRACTION * column.row_count, MIN_IDENTIFIER_COUNT)
    is_identifier = column.distinct_count > max_count
    return Categories.fit_encode(values[:1] if is_identifier else values)[0]


def _convert_column(column: ColumnProfile, values: Array, categories: Categories | None) -> Any:
    if categories is not None:
        return pd.Categorical.from_codes(categories.encode(values), pd.RangeIndex(len(categories)))
    text_format = column.date_order if column.role == "date" else "number"
    return as_numbers(parse_text_values(values, text_format))


def _sanitize_names(names: list[str]) -> list[str]:
    sanitized = [_FORBIDDEN_CHARACTERS.sub("_", name) for name in names]
    if len(set(sanitized)) < len(sanitized):
        return [f"{name}_{index}" for index, name in enumerate(sanitized)]
    return sanitized
