"""The coverage of conformal intervals, measured on rows that they were not fitted to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from biasvar.data.splitters.fold_splitter import build_default_splitter
from biasvar.data.splitters.splits import concatenate_rows
from biasvar.evaluation.prediction_intervals.conformal import ConformalIntervals
from biasvar.metrics.stats.intervals import Estimate
from biasvar.utils.arrays import Ints
from biasvar.utils.errors import InputError

FOLD_COUNT = 3


class Coverage(NamedTuple):
    fraction: Estimate
    row_count: int


@dataclass(frozen=True, eq=False)
class CoverageFolds:
    """The intervals refitted without each fold. The folds respect groups and time."""

    intervals: ConformalIntervals
    # For each fold, the refitted intervals and the sorted test rows.
    folds: list[tuple[ConformalIntervals, Ints]]

    @classmethod
    def fit(cls, intervals: ConformalIntervals, seed: int) -> CoverageFolds:
        sample, folds = intervals.sample, []
        try:
            splits = build_default_splitter(sample.data, FOLD_COUNT, seed).splits
        except InputError:  # too few rows, groups or times
            return cls(intervals, [])
        for split in splits:
            train = sample.take(concatenate_rows(split.train))
            folds.append((ConformalIntervals.fit(train, intervals.limits, seed), split.test))
        return cls(intervals, folds)

    def measure_coverage(self, level: float) -> Coverage | None:
        """Return None if no fold has enough training rows for finite bounds at `level`."""
        sample = self.intervals.sample
        is_covered = np.full(len(sample), np.nan)
        for intervals, rows in self.folds:
            if level <= intervals.max_level:
                y = sample.data.y[rows]
                low, high = intervals.predict_bounds(
                    sample.data.X[rows], sample.y_pred[rows], level
                )
                is_covered[rows] = (low <= y) & (y <= high)
        if not (is_tested := ~np.isnan(is_covered)).any():
            return None
        fraction = float(np.average(is_covered[is_tested], weights=sample.weights[is_tested]))
        # Jeffreys' interval of a proportion.
        counts = sample.effective_count * is_tested.mean() * np.array([fraction, 1 - fraction])
        alpha, beta = (counts + 0.5).tolist()
        low, high = (float(special.betaincinv(alpha, beta, level)) for level in (0.025, 0.975))
        estimate = Estimate(fraction, min(low, fraction), max(high, fraction))
        return Coverage(estimate, int(is_tested.sum()))
