"""The encoder of the built-in models, as a public transformer that infers the columns' roles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from biasvar.data.columns.profiles import profile_columns
from biasvar.data.containers import as_table, get_column_names
from biasvar.models.markers import BuiltinComponent
from biasvar.models.preprocessing.column_encoder import ColumnEncoder, FeatureLayout
from biasvar.utils.arrays import Table


class TableEncoder(BuiltinComponent, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Encode numbers, categories, dates and text as the built-in models do.

    The snippet of a remedy for a built-in model uses it if some features are not numeric.

    Parameters
    ----------
    task : {"regression", "classification"}, default="regression"
        The kind of target, from which text and features with many categories are encoded.
    for_linear : bool, default=False
        Whether the output is for a linear model, which gets an indicator for every category.
    exclude : sequence of str, default=()
        The names of the columns to leave out.

    Attributes
    ----------
    encoder_ : transformer
        The fitted encoder, with the role of each column.

    See Also
    --------
    BoosterColumns : Convert a table for LightGBM or XGBoost.

    Examples
    --------
    >>> import biasvar as bv
    >>> import pandas as pd
    >>> X = pd.DataFrame({"size": [1.5, 2.5, 4.0, 3.0], "town": ["a", "b", "a", "b"]})
    >>> bv.TableEncoder().fit_transform(X, [1.0, 2.0, 3.0, 4.0]).shape
    (4, 3)
    """

    def __init__(
        self, task: str = "regression", for_linear: bool = False, exclude: Sequence[str] = ()
    ) -> None:
        self.task = task
        self.for_linear = for_linear
        self.exclude = exclude

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any) -> Table:
        table = as_table(X)
        columns = tuple(
            replace(column, role="id") if column.name in self.exclude else column
            for column in profile_columns(table, non_id_names=get_column_names(table))
        )
        self.encoder_ = ColumnEncoder(FeatureLayout.from_task(columns, self.task), self.for_linear)
        return self.encoder_.fit_transform(table, np.asarray(y))

    def transform(self, X: Any) -> Table:
        check_is_fitted(self)
        return self.encoder_.transform(X)
