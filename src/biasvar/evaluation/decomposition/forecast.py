"""Forecasting the error with more rows, from the scores on subsets.

Variance and bias² plus noise are forecast separately. A drop is the decrease in the logarithm of
an error at 4 times the rows. The constants were set by benchmarks/calibration.
"""

import math
from collections.abc import Iterator

import numpy as np

from biasvar.data.splitters.subset_splitter import FOLD_LEVEL, HALF_LEVEL, QUARTER_LEVEL
from biasvar.evaluation.curve_sizes import FORECAST_FACTORS
from biasvar.evaluation.decomposition import extrapolation
from biasvar.evaluation.decomposition.extrapolation import FOURFOLD_REDUCTION, ErrorAtSize
from biasvar.fitting.jobs.subset_accumulator import SubsetScores
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.rows import Forecast

# The weights on the decreases in log(bias² + noise) over the last two doublings.
LAST_DOUBLING_WEIGHT = 1.0
PREVIOUS_DOUBLING_WEIGHT = 0.4
# The discount on that drop for a model whose variance falls like a parametric model's.
SPURIOUS_DROP_WEIGHT = 0.5
PARAMETRIC_POWER = 4
# Four times the rows remove this multiple of the fraction of variance that the last doubling did.
VARIANCE_SLOPE = 1.3
# The interval's half-width, per unit of the drop and of the error's relative standard error.
FORECAST_DROP_UNCERTAINTY = 0.68
FORECAST_SAMPLING_WEIGHT = 1.0
# Scales the fraction of the error whose sampling error differs between the two sizes.
CHANGING_ERROR_FACTOR = 2.0
# Widens the ratio's interval in a time series. Not calibrated, as drift has no typical size.
TIME_SERIES_MIN_HALF_WIDTH = 0.1


def forecast_errors(
    label: str,
    scores: SubsetScores,
    current: ErrorAtSize,
    noise: Estimate,
    loss: Loss,
    *,
    n_train: float,
    is_time_series: bool,
) -> Iterator[Forecast]:
    """Forecast the error at each of `FORECAST_FACTORS` times `n_train`, where it is `current`."""
    # The ratio cannot take the error below the noise.
    min_ratio = noise.value / (current.error.value or 1)
    min_ratio_low = noise.low / (current.error.high or 1)
    for factor in FORECAST_FACTORS:
        ratio = _forecast_error_ratio(scores, current, factor, noise.value, loss)
        if is_time_series:
            # If the series drifts, a longer history may not help at all.
            margin = TIME_SERIES_MIN_HALF_WIDTH
            ratio = Estimate(ratio.value, ratio.low * (1 - margin), max(ratio.high, 1 + margin))
        ratio = ratio.clip_below(min_ratio, min_ratio_low)
        error = ratio.multiply(current.error).clip_below(noise.value, noise.low)
        yield Forecast(label, factor, *ratio, round(factor * n_train), *error)


def _forecast_error_ratio(
    scores: SubsetScores, current: ErrorAtSize, factor: int, noise: float, loss: Loss
) -> Estimate:
    """Forecast the error with `factor` times the rows, over the current error."""
    if scores.errors[FOLD_LEVEL] == 0:
        return Estimate.from_exact(1.0)
    drop, half_width = _estimate_drop(scores, current, loss)
    # The error above the noise falls no faster than 1 / n.
    max_drop = -math.log1p(-FOURFOLD_REDUCTION * max(1 - noise / current.error.value, 0.0))
    decay = extrapolation.DOUBLING_DECAY
    scale = (1 - decay ** math.log2(factor)) / (1 - decay**2)
    return Estimate(
        value=math.exp(-scale * min(drop, max_drop)),
        low=math.exp(-scale * (min(drop, 2 * max_drop) + half_width)),
        high=math.exp(-scale * min(drop - half_width, max_drop / 2)),
    )


def _estimate_drop(scores: SubsetScores, current: ErrorAtSize, loss: Loss) -> tuple[float, float]:
    """Estimate the drop in the error, and the half-width of its interval."""
    full_error, half_error = scores.errors[[FOLD_LEVEL, HALF_LEVEL]].tolist()
    variance_fraction = max(current.variance.value, 0.0) / current.error.value
    is_reliable = not current.unstable and 0 < half_error < extrapolation.PEAK_ERROR * full_error
    if is_reliable:
        reduction = VARIANCE_SLOPE * (1 - extrapolation.compute_variance_ratio(scores))
        removed_variance = variance_fraction * min(reduction, FOURFOLD_REDUCTION)
        bias_drop = _estimate_bias_drop(scores, loss)
    else:
        removed_variance = FOURFOLD_REDUCTION * min(variance_fraction, 0.9)
        bias_drop = 0.0
    bias_change = max(1 - variance_fraction, 0.0) * math.expm1(-bias_drop)
    drop = max(-math.log1p(bias_change - min(removed_variance, FOURFOLD_REDUCTION)), 0.0)
    if (train_error := float(scores.train_errors[FOLD_LEVEL])) > 0:
        # The error approaches the training error from above, and only less bias lowers that.
        generalization_gap = max(math.log(current.error.value / train_error), 0.0)
        drop = min(drop, generalization_gap + max(bias_drop, 0.0))

    # The test rows' sampling error is common to both sizes, except in the part that changes.
    changing_fraction = min(CHANGING_ERROR_FACTOR * math.sqrt(drop + variance_fraction), 1.0)
    standard_error = float(scores.error_standard_errors[FOLD_LEVEL])
    sampling_error = changing_fraction * standard_error / full_error
    half_width = FORECAST_DROP_UNCERTAINTY * drop + FORECAST_SAMPLING_WEIGHT * sampling_error
    return drop, half_width if is_reliable else 2 * half_width


def _estimate_bias_drop(scores: SubsetScores, loss: Loss) -> float:
    """Estimate the drop in bias² plus noise."""
    levels = [FOLD_LEVEL, HALF_LEVEL, QUARTER_LEVEL]
    variances = [
        extrapolation.estimate_at_level(scores, level, loss).variance.value
        if math.isfinite(scores.errors[level])
        else np.nan
        for level in levels
    ]
    full, halves, quarters = (scores.errors[levels] - variances).tolist()
    if not (full > 0 and halves > 0):
        return 0.0
    last_drop = min(math.log(halves / full), math.log(extrapolation.PEAK_ERROR))
    previous_drop = min(math.log(quarters / halves), 0.5) if quarters > 0 else last_drop
    drop = LAST_DOUBLING_WEIGHT * last_drop + PREVIOUS_DOUBLING_WEIGHT * previous_drop

    # Variance that falls as 1 / n indicates a parametric model, whose bias is constant. An apparent
    # drop is then estimation error in the small subsets' variance.
    reduction = 1 - extrapolation.compute_variance_ratio(scores)
    parametric_weight = float(
        (reduction / (1 - extrapolation.MIN_VARIANCE_RATIO)) ** PARAMETRIC_POWER
    )
    if not drop > 0:
        # Otherwise a rise is retained, as it offsets an overestimated fall in the variance.
        return drop * (1 - parametric_weight)
    max_variance = max(float(np.nanmax(variances)), 0.0)
    spurious_drop = parametric_weight * max_variance / float(scores.errors[FOLD_LEVEL])
    return max(drop - SPURIOUS_DROP_WEIGHT * spurious_drop, 0.0)
