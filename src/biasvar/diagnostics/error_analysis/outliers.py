"""The few rows, if any, that have a large fraction of the error."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from biasvar.diagnostics.error_analysis.row_errors import RowErrors, compute_row_losses
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.results.error_patterns import HighLossRows
from biasvar.utils.arrays import Array, Floats, Ints

# These thresholds are chosen by judgement, not tuned. Up to MAX_OUTLIER_COUNT rows are reported if
# they have these fractions of the error, each and in total.
MAX_OUTLIER_COUNT, MIN_ROW_ERROR_FRACTION, MIN_TOTAL_ERROR_FRACTION = 10, 0.03, 0.2
# Otherwise, up to this fraction of the rows are reported if they have that fraction of the error.
MAX_ROW_FRACTION, MIN_HEAVY_TAIL_FRACTION = 0.04, 0.4
# Another model predicts an outlier well if its loss is below this fraction of this model's.
MAX_RIVAL_LOSS_RATIO = 0.25


def find_outlier_rows(
    errors: RowErrors, segment_masks: Sequence[Array], rivals: Iterable[PredictionSet]
) -> tuple[HighLossRows | None, Ints]:
    """Return a summary of the outliers, and their row indices.

    A row in one of `segment_masks` must be extreme for its segment. The rows that no model in
    `rivals` predicts well come first. `rivals` is consumed only if there are outliers.
    """
    error_fractions = errors.losses * errors.weights / (errors.losses @ errors.weights)
    relative_losses = errors.losses / _compute_segment_scales(errors, segment_masks)
    extremes, threshold = _find_extreme_losses(relative_losses)
    outliers = _select_outliers(extremes, error_fractions, errors.is_classification)
    if not len(outliers):
        return None, outliers
    outliers = outliers[np.argsort(-error_fractions[outliers], kind="stable")]
    row_indices = errors.predictions.row_indices[outliers]

    rival_losses = np.full(len(outliers), np.inf)
    for rival in rivals:
        rival_losses = np.fmin(rival_losses, compute_row_losses(rival, errors.loss, row_indices))
    max_good_losses = np.minimum(MAX_RIVAL_LOSS_RATIO * errors.losses[outliers], threshold)
    is_missed_by_all = rival_losses > max_good_losses
    summary = HighLossRows(
        count=len(outliers),
        error_share=errors.compute_error_fraction(np.isin(np.arange(len(errors)), outliers)),
        missed_by_all=int(is_missed_by_all.sum()) if np.isfinite(rival_losses).any() else None,
    )
    return summary, row_indices[np.argsort(~is_missed_by_all, kind="stable")]


def _compute_segment_scales(errors: RowErrors, segment_masks: Sequence[Array]) -> Floats:
    """Return for each row the largest error ratio of a segment that holds it, or 1."""
    losses = errors.winsorize(errors.losses)
    scales = np.ones(len(errors))
    for mask in segment_masks:
        ratio = losses[mask].mean() / (losses[~mask].mean() or losses.mean())
        scales[mask] = np.maximum(scales[mask], ratio)
    return scales


def _find_extreme_losses(losses: Floats) -> tuple[Ints, float]:
    """Return the losses that are implausible under normal noise, as indices, and the threshold."""
    max_count = min(max(MAX_OUTLIER_COUNT, int(MAX_ROW_FRACTION * len(losses))), len(losses) // 5)
    order = np.argsort(-losses, kind="stable")[:max_count]
    smaller_counts = len(losses) - 1 - np.arange(max_count)
    means_of_smaller = (losses.sum() - losses[order].cumsum()) / smaller_counts
    thresholds = (2 * math.log(len(losses)) + 8) * means_of_smaller
    count = int(np.flatnonzero(losses[order] > thresholds).max(initial=-1)) + 1
    return order[:count], float(thresholds[count - 1]) if count else math.inf


def _select_outliers(extremes: Ints, error_fractions: Floats, is_classification: bool) -> Ints:
    """Return those of `extremes` that have enough of the error to be reported."""
    largest = extremes[error_fractions[extremes] >= MIN_ROW_ERROR_FRACTION]
    is_dominant = error_fractions[largest].sum() >= MIN_TOTAL_ERROR_FRACTION
    if is_dominant and len(largest) <= MAX_OUTLIER_COUNT:
        return largest
    # Every good classifier has most of its error in its few misclassified rows.
    is_heavy_tailed = error_fractions[extremes].sum() >= MIN_HEAVY_TAIL_FRACTION
    return extremes if is_heavy_tailed and not is_classification else extremes[:0]
