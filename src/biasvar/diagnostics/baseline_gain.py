"""The fraction of a constant prediction's error that a candidate removes."""

import numpy as np

from biasvar.data.splitters.splits import concatenate_rows
from biasvar.evaluation.baseline import compute_baseline_losses
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.metrics.stats.intervals import DEFAULT_OVERFIT_FRACTION, compute_error_interval
from biasvar.models.builtin import BuiltinGrid
from biasvar.results.findings_record import BaselineGain
from biasvar.utils.arrays import Floats, Ints


def compute_baseline_gain(decomposition: SubsetDecomposition, label: str) -> BaselineGain:
    """Return the gain of the candidate `label` over a constant, with a confidence interval."""
    fits = decomposition.fits
    rows, losses = fits.scores[label].out_of_fold.aggregate_by_row()
    baseline_error, baseline_losses = _score_baseline(decomposition, rows)
    baseline_error = baseline_error or 1.0
    ratio = decomposition.components[label].error.value / baseline_error
    # Both are tested on the same rows, so much of their sampling error cancels.
    means = fits.compute_means(rows, losses - ratio * baseline_losses)
    standard_error = float(means.standard_error) / baseline_error
    interval = compute_error_interval(
        ratio, standard_error, means.effective_count, DEFAULT_OVERFIT_FRACTION, 0.0
    )
    return BaselineGain(1 - ratio, 1 - interval.high, 1 - interval.low)


def _score_baseline(decomposition: SubsetDecomposition, rows: Ints) -> tuple[float, Floats]:
    """Return the constant's error, and its losses on `rows`."""
    comparison, fits = decomposition.comparison, decomposition.fits
    grids = comparison.candidates.grids
    labels = [
        grid.labels[0] for grid in grids if isinstance(grid, BuiltinGrid) and grid.is_constant
    ]
    if labels and labels[0] in fits.scores:
        # It was a candidate, and so was scored exactly as the others were.
        _, losses = fits.scores[labels[0]].out_of_fold.aggregate_by_row()
        return decomposition.components[labels[0]].error.value, losses
    if not decomposition.is_time_series:
        return decomposition.baseline, compute_baseline_losses(
            comparison.data, comparison.loss, rows
        )
    # The mean of the whole time series would leak the future, so each fold fits its own constant.
    losses = np.full(len(comparison.data), np.nan)
    for split in fits.folds.splits:
        train_rows = concatenate_rows(split.train)
        losses[split.test] = compute_baseline_losses(
            comparison.data, comparison.loss, split.test, train_rows
        )
    test_rows = np.flatnonzero(~np.isnan(losses))
    return float(fits.compute_means(test_rows, losses[test_rows]).mean), losses[rows]
