"""Access to the out-of-fold predictions of a result's candidates. A saved result has none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
lazy import pandas as pd

from biasvar.data.source_rows import SourceRows
from biasvar.evaluation.full_fits import FullFits
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.errors import InputError


@dataclass(frozen=True, eq=False)
class PredictionStore:
    """Each candidate's `PredictionSet`, recomputed on demand if it was too large to retain."""

    user_rows: SourceRows
    # The target of every row, including those that were never tested.
    y: Array
    has_probabilities: bool
    # By candidate. Unless there is a `refit`, these cover every row that can be tested.
    retained: Mapping[str, OutOfFoldLosses]
    # Predicts every row with one candidate.
    refit: Callable[[str], OutOfFoldLosses] | None
    # After a decomposition: each candidate's mean variance, or its variance at each row.
    variances: Mapping[str, float | Floats]
    _refitted: dict[str, OutOfFoldLosses] = field(default_factory=dict)

    @classmethod
    def from_comparison(
        cls,
        comparison: TableComparison,
        out_of_fold: Mapping[str, OutOfFoldLosses],
        refit: Callable[[str], OutOfFoldLosses] | None,
        variances: Mapping[str, float] | None = None,
    ) -> PredictionStore:
        retained = {
            label: losses for label, losses in out_of_fold.items() if losses.predictions is not None
        }
        return cls(
            user_rows=comparison.user_rows,
            y=comparison.data.y.copy(),
            has_probabilities=comparison.candidates.output_spec.probabilities,
            retained=retained,
            refit=refit,
            variances=variances or {},
        )

    def __getstate__(self) -> dict[str, object]:
        """Drop `refit`, which holds the table and the user's models, and may not pickle."""
        if self.refit is None:
            return vars(self)
        return vars(replace(self, retained=self._refitted, refit=None))

    def get_predictions(self, label: str) -> PredictionSet:
        """Return one prediction per retained row. Refit only if no row was retained."""
        out_of_fold = self.retained[label] if label in self.retained else self._get_all_rows(label)
        predictions = out_of_fold.get_predictions().select_first_repeat()
        return predictions if self.has_probabilities else replace(predictions, y_proba=None)

    def _get_all_rows(self, label: str) -> OutOfFoldLosses:
        if self.refit is None:
            if label not in self.retained:
                raise InputError("A copy of so large a result holds no predictions. Run it again.")
            return self.retained[label]
        if label not in self._refitted:
            self._refitted[label] = self.refit(label)
        return self._refitted[label]

    def to_frame(self, label: str) -> pd.DataFrame:
        """Return the frame of `result.predictions(label)`, on the index of the user's table."""
        columns = self._collect_columns(label)
        aligned = {name: self._align_to_input_rows(*column) for name, column in columns.items()}
        return pd.DataFrame(aligned).set_axis(self.user_rows.get_index())

    def _collect_columns(self, label: str) -> dict[str, tuple[Ints, Any]]:
        """Return, for each column of the frame, the rows that have a value and those values."""
        out_of_fold = self._get_all_rows(label)
        first_repeat = out_of_fold.select_first_repeat()
        predictions = first_repeat.get_predictions()
        labels = predictions.labels
        test_rows = predictions.row_indices
        all_rows = np.arange(len(self.y))
        y_pred = predictions.y_pred
        columns: dict[str, tuple[Ints, Any]] = {
            "predicted": (test_rows, y_pred if labels is None else labels[y_pred]),
            "actual": (all_rows, self.y if labels is None else labels[self.y]),
            "loss": (test_rows, first_repeat.losses),
            "fold": (test_rows, predictions.fold_ids),
        }
        if isinstance(variance := self.variances.get(label), np.ndarray):
            columns["variance"] = all_rows, variance
        elif variance is not None:
            with_variances = out_of_fold.estimate_row_variances(variance)
            columns["variance"] = test_rows, with_variances.select_first_repeat().variances
        if labels is not None and self.has_probabilities:
            for index in np.argsort(labels):
                columns[f"p_{labels[index]}"] = test_rows, predictions.response[:, index]
        return columns

    def _align_to_input_rows(self, rows: Ints, values: Any) -> pd.Series[Any]:
        column = pd.Series(values, self.user_rows.to_source_indices(rows)).infer_objects()
        if len(rows) < self.user_rows.row_count and column.dtype.kind in "biu":
            column = column.convert_dtypes()  # or missing values would turn labels into floats
        return column.reindex(range(self.user_rows.row_count))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictionsMixin:
    """The per-row data that a result over a table holds besides its record."""

    _predictions: PredictionStore | None = None
    # The candidates fitted to all rows, for drawing them over the data.
    _full_fits: FullFits | None = None

    def get_full_fits(self) -> FullFits | None:
        return self._full_fits if self._full_fits and self._full_fits.is_plottable else None

    def get_prediction_store(self) -> PredictionStore | None:
        return self._predictions
