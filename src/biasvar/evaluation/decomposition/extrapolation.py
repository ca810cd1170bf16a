"""Estimating the error and variance at one training size from the scores on subsets.

The constants were set by benchmarks/calibration, and docs/method.md explains the method. Under
squared loss, the disagreement of two fits is half the squared difference of their predictions.
If their training sets are independent, its expectation is the variance.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from biasvar.data.splitters.subset_splitter import (
    FOLD_LEVEL,
    HALF_LEVEL,
    OVERLAP_LEVEL,
    QUARTER_LEVEL,
)
from biasvar.fitting.jobs.subset_accumulator import SubsetScores
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.intervals import Estimate, compute_error_interval, get_t_quantile
from biasvar.utils.arrays import Floats

# Each doubling of the rows lowers the log error by this fraction of what the previous one did.
DOUBLING_DECAY = 0.7
# Asymptotically, doubling the rows at best halves the variance.
MIN_VARIANCE_RATIO = 0.5
# The variance ratio from quarters to halves is noisy and tends to 1, so it is raised to this power.
VARIANCE_DECAY_DAMPING = 0.7
# Sets that differ in a quarter of their rows disagree by at least the variance over this number.
OVERLAP_FACTOR = 3.1
# Four times the rows, or four pooled fits, remove this fraction of a term proportional to 1 / n.
FOURFOLD_REDUCTION = 0.75
# The relative excess of the log loss's variance over the disagreement, per unit by which the gain
# from pooling four fits exceeds FOURFOLD_REDUCTION.
CURVATURE = 2.2
# Under 0-1 loss, the mode of four fits gains about half of what the mode of all fits would.
VOTE_FACTOR = 1.9
VOTE_POWER = 1.3

# The halves are at the interpolation peak if their error is PEAK_ERROR times the full fits', and
# their disagreement is PEAK_DISAGREEMENT of their own error.
PEAK_ERROR = 2
PEAK_DISAGREEMENT = 0.42
# They are before it if overlapping sets disagree RISING_DISAGREEMENT times as much as they do, or
# the full fits' error is RISING_ERROR times theirs.
RISING_DISAGREEMENT = 1.5
RISING_ERROR = 1.15
# Near the peak, the variance is at least this fraction of its upper bound.
MIN_PEAK_VARIANCE_FRACTION = 0.1
# It is then reported as unstable if it exceeds this fraction of the error.
UNSTABLE_ERROR_FRACTION = 0.02

# The minimum relative error that extrapolation adds to the variance.
VARIANCE_EXTRAPOLATION_ERROR = 0.138
# Factors in the variance's interval: on its sampling error; for a signed variance, on the standard
# error of the pooling gain and on the variance itself; and where outlying fits or drift may not
# have been observed.
SAMPLING_ERROR_FACTOR = 1.3
POOLING_ERROR_FACTOR = 3
SIGNED_VARIANCE_UNCERTAINTY = 0.45
UNOBSERVED_VARIANCE_FACTOR = 3
# In classification, the variance is uncertain by this many misclassified rows.
MISCLASSIFICATION_UNCERTAINTY = 0.9
# Widens the error's interval in a time series. Not calibrated, as drift has no typical size.
TIME_SERIES_INTERVAL_FACTOR = 1.25
# Under drift, slow fluctuations count as bias: they hide variance up to this fraction of the error.
MAX_DRIFT_MASKED_FRACTION = 0.05


@dataclass(frozen=True)
class ErrorAtSize:
    """A candidate's error and variance at one training size."""

    error: Estimate
    variance: Estimate
    # Whether the smaller subsets were an unreliable guide to the variance at this size.
    unstable: bool = False
    # What one misclassified row adds to the error, which limits every component's precision.
    resolution: float = 0.0


class _Disagreement(NamedTuple):
    value: float
    relative_standard_error: float
    unstable: bool = False


def extrapolate_to_size(
    scores: SubsetScores, n_rows: float, loss: Loss, is_drifting: bool = False
) -> ErrorAtSize:
    """Extrapolate from the folds' training size to `n_rows`."""
    error, half_error = scores.errors[[FOLD_LEVEL, HALF_LEVEL]].tolist()
    doublings = math.log2(n_rows / scores.sizes[FOLD_LEVEL])
    at_fold_size = _estimate_fold_disagreement(scores, loss, is_drifting)
    value = at_fold_size.value * compute_variance_ratio(scores) ** doublings
    error_ratio = _compute_doubling_ratio(error, half_error, 0.5) ** (DOUBLING_DECAY * doublings)
    disagreement = at_fold_size._replace(value=value)
    return _build_error_at_size(scores, FOLD_LEVEL, disagreement, loss, error_ratio)


def extrapolate_train_error(train_errors: Floats, size_ratio: float) -> float:
    """Extrapolate the training errors, by subset level, to `size_ratio` times a fold's size."""
    full, halves = train_errors[[FOLD_LEVEL, HALF_LEVEL]].tolist()
    if math.isnan(halves):
        return float(full)
    doublings = math.log2(size_ratio)
    return float(full / _compute_doubling_ratio(halves, full, 0.5) ** (DOUBLING_DECAY * doublings))


def estimate_at_level(
    scores: SubsetScores, subset_level: int, loss: Loss, is_drifting: bool = False
) -> ErrorAtSize:
    """Estimate the error and variance at the training size of `subset_level`."""
    disagreement = _get_disagreement(scores, subset_level)
    if math.isnan(disagreement.value):
        # The size is too large for two disjoint sets: interpolate between halves and full fits.
        full = _estimate_fold_disagreement(scores, loss, is_drifting)
        ratio = _compute_doubling_ratio(full.value, float(scores.disagreements[HALF_LEVEL]), 0.25)
        halvings = math.log2(scores.sizes[FOLD_LEVEL] / scores.sizes[subset_level])
        disagreement = full._replace(value=full.value / ratio**halvings)
    return _build_error_at_size(scores, subset_level, disagreement, loss)


def compute_variance_ratio(scores: SubsetScores) -> float:
    """Compute the factor by which the disagreement falls when the rows double."""
    halves, quarters = scores.disagreements[[HALF_LEVEL, QUARTER_LEVEL]].tolist()
    return _compute_doubling_ratio(halves, quarters, MIN_VARIANCE_RATIO)


def extend_time_series_intervals(at_size: ErrorAtSize, is_drifting: bool) -> ErrorAtSize:
    """Widen the intervals: subsets share a series' slow fluctuations, which hides variance."""
    error, variance = at_size.error, at_size.variance
    factor = TIME_SERIES_INTERVAL_FACTOR
    error = Estimate(error.value, error.low / factor, error.high * factor)
    high = max(variance.high, min(UNOBSERVED_VARIANCE_FACTOR * variance.high, error.high))
    if is_drifting:
        high = min(high, variance.high + MAX_DRIFT_MASKED_FRACTION * error.value)
    variance = Estimate(variance.value, min(variance.low, 0), high)
    return replace(at_size, error=error, variance=variance)


def _compute_doubling_ratio(numerator: float, denominator: float, min_ratio: float) -> float:
    """Clip the ratio to [`min_ratio`, 1]. It is `min_ratio` if a size could not be fitted."""
    if math.isnan(numerator + denominator):
        return min_ratio
    return min(max(numerator / denominator, min_ratio), 1.0) if denominator > 0 else 1.0


def _get_disagreement(scores: SubsetScores, subset_level: int) -> _Disagreement:
    value = float(scores.disagreements[subset_level])
    standard_error = float(scores.disagreement_standard_errors[subset_level])
    return _Disagreement(value, standard_error / (value or 1))


def _estimate_fold_disagreement(
    scores: SubsetScores, loss: Loss, is_drifting: bool
) -> _Disagreement:
    """Estimate the disagreement that independent training sets of the folds' size would have."""
    halves = _get_disagreement(scores, HALF_LEVEL)
    overlap = _get_disagreement(scores, OVERLAP_LEVEL)
    error = float(scores.errors[FOLD_LEVEL])
    # The reference ensemble and time series have no overlapping sets.
    bound = math.inf if math.isnan(overlap.value) else OVERLAP_FACTOR * overlap.value
    extrapolated = halves.value * compute_variance_ratio(scores) ** VARIANCE_DECAY_DAMPING
    if extrapolated <= bound or math.isnan(overlap.value):
        estimate = halves._replace(value=extrapolated)
    else:
        estimate = overlap._replace(value=bound)
    if not _is_near_interpolation_peak(scores, loss):
        return estimate if math.isfinite(estimate.value) else _Disagreement(error, 1.0, True)

    # For least squares, bias² plus noise is the geometric mean of training and test error.
    from_train_error = error - math.sqrt(error * float(scores.train_errors[FOLD_LEVEL]))
    if is_drifting and not math.isnan(halves.value):
        # Drift also raises the test error over the training error, so the subsets set a limit.
        from_halves = UNOBSERVED_VARIANCE_FACTOR * halves.value
        bound = float(np.fmax(OVERLAP_FACTOR * overlap.value, from_halves))
    value = min(max(from_train_error, MIN_PEAK_VARIANCE_FRACTION * min(error, bound)), bound)
    relative_standard_error = float(np.nan_to_num(estimate.relative_standard_error, nan=0.5))
    return _Disagreement(value, relative_standard_error, value > UNSTABLE_ERROR_FRACTION * error)


def _is_near_interpolation_peak(scores: SubsetScores, loss: Loss) -> bool:
    """Return whether the halves lie at or before the variance's peak at as many rows as terms."""
    # Only the blend has no training error, and its ensemble weights avoid the peak.
    if loss.variance_is_signed or math.isnan(scores.train_errors[FOLD_LEVEL]):
        return False
    halves, overlap = scores.disagreements[[HALF_LEVEL, OVERLAP_LEVEL]].tolist()
    error, half_error = scores.errors[[FOLD_LEVEL, HALF_LEVEL]].tolist()
    # Negated, so that halves that could not be fitted (NaN) count as at the peak.
    is_at_peak = not half_error < PEAK_ERROR * error and not halves < PEAK_DISAGREEMENT * half_error
    is_before_peak = overlap > RISING_DISAGREEMENT * halves or error > RISING_ERROR * half_error
    return bool(is_at_peak or is_before_peak)


def _convert_to_variance(scores: SubsetScores, disagreement: float, loss: Loss) -> float:
    """Convert by the gain from pooling the quarters. Under a quadratic loss the two are equal."""
    quarters = float(scores.disagreements[QUARTER_LEVEL])
    if not quarters > 0 or math.isnan(scores.pooling_gain):
        return disagreement**2 if loss.variance_is_signed else disagreement
    if loss.variance_is_signed:
        return float(VOTE_FACTOR * scores.pooling_gain * (disagreement / quarters) ** VOTE_POWER)
    return disagreement * (1 + CURVATURE * (scores.pooling_gain / quarters - FOURFOLD_REDUCTION))


def _build_error_at_size(
    scores: SubsetScores,
    subset_level: int,
    disagreement: _Disagreement,
    loss: Loss,
    error_ratio: float = 1.0,
) -> ErrorAtSize:
    """Add confidence intervals. The error is `error_ratio` times that at `subset_level`."""
    value = float(scores.errors[subset_level]) * error_ratio
    standard_error = float(scores.error_standard_errors[subset_level]) * error_ratio
    variance = min(_convert_to_variance(scores, disagreement.value, loss), value)
    cost, row_count = loss.misclassification_cost, scores.effective_count
    error = compute_error_interval(value, standard_error, row_count, variance / (value or 1), cost)
    # The variance is measured on the same rows as the error, so it shares that sampling error.
    sampling_error = math.hypot(disagreement.relative_standard_error, standard_error / (value or 1))
    half_width = _compute_variance_half_width(scores, variance, sampling_error, loss)
    if loss.variance_is_signed:
        interval = Estimate.from_half_width(variance, half_width, -math.inf)
        return ErrorAtSize(error, interval, disagreement.unstable, cost / row_count)

    _, low, high = Estimate.from_log_scale(variance, half_width)
    if disagreement.unstable:
        # Rare outlying fits may not have occurred in these folds.
        error = Estimate(value, error.low - min(variance, error.low) / 2, error.high + 2 * variance)
        low, high = low / UNOBSERVED_VARIANCE_FACTOR, UNOBSERVED_VARIANCE_FACTOR * high
    interval = Estimate(variance, low, min(high, error.high))
    return ErrorAtSize(error, interval, disagreement.unstable, cost / row_count)


def _compute_variance_half_width(
    scores: SubsetScores, variance: float, relative_sampling_error: float, loss: Loss
) -> float:
    relative_error = math.hypot(
        SAMPLING_ERROR_FACTOR * relative_sampling_error, VARIANCE_EXTRAPOLATION_ERROR
    )
    resolution = loss.misclassification_cost / scores.effective_count
    half_width = math.hypot(
        get_t_quantile(scores.effective_count - 1) * relative_error * abs(variance),
        MISCLASSIFICATION_UNCERTAINTY * resolution,
    )
    if not loss.variance_is_signed:
        return half_width
    pooling_error = POOLING_ERROR_FACTOR * np.nan_to_num(scores.pooling_standard_error)
    return math.hypot(half_width, pooling_error, SIGNED_VARIANCE_UNCERTAINTY * variance)
