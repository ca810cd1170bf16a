"""Bias² as the remainder of the error after variance and noise."""

import math
from dataclasses import replace

from biasvar.evaluation.decomposition.extrapolation import ErrorAtSize
from biasvar.evaluation.noise.estimation import NoiseEstimate
from biasvar.metrics.stats.intervals import Z_95, ErrorComponents, Estimate

# These three were set by benchmarks/calibration.
# How far the noise moves down toward the best candidate's error minus its variance.
MODEL_BOUND_WEIGHT = 0.5
# The factor on the paired standard error in the interval of bias².
PAIRED_ALLOWANCE = 1.15
# The weight of the noise's systematic uncertainty in that interval's lower bound.
NOISE_UNCERTAINTY_WEIGHT = 0.4

ROUNDING_TOLERANCE = 1e-14


def limit_noise(
    noise: NoiseEstimate, lowest: ErrorAtSize, paired_standard_error: float
) -> NoiseEstimate:
    """Lower the noise if it exceeds the lowest error minus that candidate's variance."""
    value, low, high = noise.estimate
    error = lowest.error.value
    error_less_variance = error - (0.0 if lowest.unstable else max(lowest.variance.value, 0.0))
    lowered = min(value - MODEL_BOUND_WEIGHT * max(value - error_less_variance, 0.0), error)
    if lowered >= value:
        return noise
    scale = lowered / value
    bounded = Estimate(lowered, low * scale, max(min(high, lowest.error.high), lowered))
    noise = replace(
        noise, estimate=bounded, systematic_uncertainty=noise.systematic_uncertainty * scale
    )
    # If a candidate significantly beats the reference ensemble, both may miss further structure.
    reference_error = noise.reference_error
    if reference_error is not None and error + 3 * paired_standard_error < 0.8 * reference_error:
        return noise.remove_lower_bound("your model finds structure that the built-in ones miss")
    return noise


def compute_components(
    at_size: ErrorAtSize, noise: NoiseEstimate, paired_standard_error: float
) -> ErrorComponents:
    """Compute components that sum to the error.

    If bias² would be negative, lower the variance within its interval, and then raise the error.
    `paired_standard_error` is that of the error minus the noise, on the same rows.
    """
    error, variance = _reconcile_with_noise(at_size.error, at_size.variance, noise.estimate.value)
    bias_sq = error.value - variance.value - noise.estimate.value
    bias_sq = bias_sq if bias_sq > ROUNDING_TOLERANCE * error.value else 0.0

    sampling_error = Z_95 * PAIRED_ALLOWANCE * paired_standard_error
    noise_uncertainty = noise.systematic_uncertainty
    lower_half_width = math.hypot(
        sampling_error, variance.high - variance.value, noise_uncertainty * NOISE_UNCERTAINTY_WEIGHT
    )
    upper_half_width = math.hypot(
        sampling_error, variance.value - variance.low, noise_uncertainty, 2 * at_size.resolution
    )
    if at_size.unstable:
        lower_half_width = max(lower_half_width, bias_sq)
    low = max(bias_sq - lower_half_width, 0.0)
    high = min(bias_sq + upper_half_width, max(error.high, bias_sq))
    return ErrorComponents(error, Estimate(bias_sq, low, high), variance, noise.estimate)


def _reconcile_with_noise(
    error: Estimate, variance: Estimate, noise: float
) -> tuple[Estimate, Estimate]:
    """Return an error and a variance that leave a non-negative bias².

    The variance is lowered within its confidence interval. Beyond that, the error is raised.
    """
    excess_error = error.value - noise
    if variance.value > excess_error:
        lowered = min(max(excess_error, variance.low, 0.0), variance.value)
        variance = variance._replace(value=lowered)
    if variance.value > excess_error:
        total = noise + variance.value
        error = Estimate(total, error.low, max(error.high, total))
    return error, variance
