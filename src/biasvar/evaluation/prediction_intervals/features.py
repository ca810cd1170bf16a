"""The features on which the width of an interval may depend."""

from typing import Any

import numpy as np
lazy import pandas as pd

from biasvar.data.containers import as_pandas, get_column_names
from biasvar.data.schema.converted_table import ConvertedTable
from biasvar.data.schema.table_schema import TableSchema
from biasvar.models.blend.screening import select_informative_features
from biasvar.models.blend.transforms import compute_std
from biasvar.models.compute_budget import DEFAULT_BUDGET
from biasvar.utils.arrays import Floats, Ints
lazy from biasvar.models.preprocessing.table_encoder import TableEncoder


class IntervalFeatures:
    """Encodes the prediction, and the columns that the model uses, as a numeric matrix."""

    def __init__(self, schema: TableSchema, is_time_series: bool, seed: int) -> None:
        # In a time series, the time would identify a fold, whose bias the final model lacks.
        self.names = [
            name for name, c in schema.columns.items() if not (is_time_series and c.is_time)
        ]
        self.seed = seed

    def fit_transform(self, table: ConvertedTable, y_pred: Floats, residuals: Floats) -> Floats:
        self.sorted_predictions_ = np.sort(y_pred)
        self.encoder_: Any = None
        encoded = np.empty((len(y_pred), 0))
        if self.names:
            # Encoding categories by the target would leak it between the rows of a group.
            self.encoder_ = TableEncoder()
            encoded = self.encoder_.fit_transform(self._select_columns(table), y_pred)
        self.selected_: Ints | slice = slice(None)
        if DEFAULT_BUDGET.needs_screening(encoded.shape[1]):
            outputs = (y_pred, residuals, np.abs(residuals))
            targets = np.column_stack([(v - v.mean()) / (compute_std(v) or 1.0) for v in outputs])
            self.selected_ = select_informative_features(
                encoded, targets, DEFAULT_BUDGET, self.seed
            )
        return self._add_predictions(encoded, y_pred)

    def transform(self, table: ConvertedTable, y_pred: Floats) -> Floats:
        if self.encoder_ is None:
            return self._add_predictions(np.empty((len(y_pred), 0)), y_pred)
        return self._add_predictions(self.encoder_.transform(self._select_columns(table)), y_pred)

    def _select_columns(self, table: ConvertedTable) -> pd.DataFrame:
        X = table.replace_implausible().get_input()
        return as_pandas(X).set_axis(get_column_names(X), axis="columns")[self.names]

    def _add_predictions(self, encoded: Floats, y_pred: Floats) -> Floats:
        # As ranks, since a tree draws its thresholds uniformly, and predictions may be skewed.
        ranks = np.searchsorted(self.sorted_predictions_, y_pred)
        return np.column_stack([encoded[:, self.selected_], ranks])
