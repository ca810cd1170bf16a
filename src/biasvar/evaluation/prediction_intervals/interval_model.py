"""The prediction intervals of a result's model, fitted on first use to its out-of-fold errors."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.schema.converted_table import ConvertedTable
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.utils.arrays import Floats, Ints
from biasvar.utils.seeds import make_rng
lazy from biasvar.evaluation.final_estimator.final_fit import FinalFit
lazy from biasvar.evaluation.prediction_intervals.conformal import ConformalIntervals
lazy from biasvar.evaluation.prediction_intervals.coverage import Coverage, CoverageFolds
lazy from biasvar.evaluation.prediction_intervals.features import IntervalFeatures
lazy from biasvar.evaluation.prediction_intervals.residuals import ResidualSample

MAX_CALIBRATION_ROWS = 10_000


class PredictedBounds(NamedTuple):
    low: Floats
    high: Floats
    # The highest level at which the bounds are finite.
    max_level: float
    coverage: Coverage | None


@dataclass(eq=False)
class IntervalModel:
    final_fit: FinalFit
    # The rows that were cross-validated: those of `final_fit`, or a time limit's sample of them.
    evaluated_data: Dataset
    # The predictions of the model that `final_fit` fits, or a function that returns them.
    out_of_fold: PredictionSet | Callable[[], PredictionSet]
    _fitted: tuple[IntervalFeatures, CoverageFolds] | None = field(default=None, init=False)
    _coverage_by_level: dict[float, Coverage | None] = field(default_factory=dict, init=False)

    def predict_bounds(
        self, model: Any, table: ConvertedTable, y_pred: Floats, level: float
    ) -> PredictedBounds:
        """Return the bounds around `y_pred`, which the fitted `model` predicted for `table`."""
        self._fitted = self._fitted or self._fit(model)
        features, folds = self._fitted
        if level not in self._coverage_by_level:
            self._coverage_by_level[level] = folds.measure_coverage(level)
        intervals = folds.intervals
        low, high = intervals.predict_bounds(features.transform(table, y_pred), y_pred, level)
        return PredictedBounds(low, high, intervals.max_level, self._coverage_by_level[level])

    def _fit(self, model: Any) -> tuple[IntervalFeatures, CoverageFolds]:
        seed, y = self.final_fit.seed, self.final_fit.data.y
        # The model keeps the sign of a one-signed target, and so do its intervals.
        limits = (0.0 if y.min() >= 0 else -np.inf, 0.0 if y.max() <= 0 else np.inf)
        data, y_pred = self._select_calibration_rows()
        y_pred = y_pred.clip(*limits)
        features = IntervalFeatures(model.schema_, data.time is not None, seed)
        X = features.fit_transform(model.schema_.transform(data.X), y_pred, data.y - y_pred)
        sample = ResidualSample(replace(data, X=X), y_pred)
        return features, CoverageFolds.fit(ConformalIntervals.fit(sample, limits, seed), seed)

    def _select_calibration_rows(self) -> tuple[Dataset, Floats]:
        """Return rows of the final fit's table, with any text columns, and their predictions."""
        predictions = self.out_of_fold() if callable(self.out_of_fold) else self.out_of_fold
        predictions = predictions.select_first_repeat()
        rng = make_rng(self.final_fit.seed, "calibration rows")
        predictions = predictions.take(
            np.sort(rng.permutation(len(predictions))[:MAX_CALIBRATION_ROWS])
        )
        data = self.final_fit.data
        source_indices = _get_source_indices(self.evaluated_data)[predictions.row_indices]
        rows = np.searchsorted(_get_source_indices(data), source_indices)
        return data.take_subset(rows), predictions.y_pred.astype(float)


def _get_source_indices(data: Dataset) -> Ints:
    return np.arange(len(data)) if data.source_indices is None else data.source_indices
