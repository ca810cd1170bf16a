"""The decomposition of the error within a region, and the cause of the region's excess error."""

import math
from typing import NamedTuple

import numpy as np

from biasvar.diagnostics.error_analysis.pattern_search import (
    MIN_ROW_COUNT,
    PatternSearch,
    ResidualPattern,
)
from biasvar.diagnostics.error_analysis.row_errors import RowErrors
from biasvar.metrics.stats import learning_progress
from biasvar.metrics.stats.intervals import ErrorComponents
from biasvar.results.error_patterns import Cause
from biasvar.utils.arrays import Array, Floats

# A component is the cause if it is this fraction of the excess error. Noise is estimated only as
# the remainder, so it needs a larger fraction.
MIN_CAUSE_FRACTION, MIN_NOISE_FRACTION = 0.45, 0.6
# Both are estimates, so a segment may have up to this multiple of a component's overall total.
MAX_OVERALL_RATIO = 3.0
# A segment's mean residual is drift if the other rows of its periods have this fraction of it.
MIN_SHARED_OFFSET = 0.5

_CONTRADICTED_MESSAGE = (
    "The cause is unclear, as the estimates for these rows and for the whole table disagree."
)
_DRIFT_MESSAGE = (
    "The cause is bias from drift: the target has changed since the training rows. A term for this "
    "region would not carry over to later rows, so follow the drift instead."
)
_VARIANCE_MESSAGE = (
    "The cause is variance (overfitting): the fit there changes with the training rows. More rows "
    "of this kind may help, or more regularization."
)
_REGRESSION_NOISE_MESSAGE = (
    "The excess is mostly noise (irreducible error). Measure the target more precisely there, or "
    "find a feature that explains it."
)
_CLASSIFICATION_NOISE_MESSAGE = (
    "The excess is mostly noise (irreducible error): the classes overlap more there. Find a "
    "feature that separates them, or check the labels."
)
_STILL_IMPROVING_MESSAGE = (
    "The cause is unclear, as even the best model is still learning there. More rows of this kind "
    "may help."
)
_CORRECTABLE_MESSAGE = (
    "The correction removes much of the excess, so it is not noise. It may be bias or variance."
)
_UNKNOWN_VARIANCE_MESSAGE = (
    "The cause is unclear: patterns in the residuals explain too little of the excess, and the "
    "model's variance is unknown."
)


class LocalComponents(NamedTuple):
    """The components of the error in a region.

    If `variance` is NaN, `bias_sq` is the error that could be corrected, and `noise` is the rest.
    """

    bias_sq: float
    variance: float
    noise: float


def decompose_region(region: RowErrors, pattern_gain: float = 0.0) -> LocalComponents:
    """Decompose the mean loss of `region`. Correcting a pattern would remove `pattern_gain` of it.

    Bias² is the larger of two estimates: what correcting the mean residual and the pattern
    removes, and the excess over the reference model that variance does not explain.
    """
    error = region.compute_mean(region.losses)
    weights = region.weights
    # The mean residual is fitted to these same rows, so it removes this much of pure noise.
    optimism = error * float((weights**2).sum() / weights.sum() ** 2)
    bias_sq = max(region.compute_intercept_gain() - optimism + pattern_gain, 0.0)
    if (variance := _estimate_variance(region, error)) is None:
        bias_sq = min(max(bias_sq, _compute_reference_gain(region)), error)
        return LocalComponents(bias_sq, math.nan, error - bias_sq)
    if (common := region.select_reference_rows()) is not None:
        assert common.reference_noise is not None
        reducible = common.compute_mean(common.losses - common.reference_noise)
        bias_sq = max(bias_sq, reducible - variance)
    bias_sq = min(bias_sq, error - variance)
    return LocalComponents(bias_sq, variance, error - variance - bias_sq)


def _compute_reference_gain(region: RowErrors) -> float:
    """Return how much lower the reference model's mean loss is, or 0 if there is none."""
    if region.reference_losses is None:
        return 0.0
    gains = region.losses - region.reference_losses
    is_predicted = np.isfinite(gains)
    return (
        region.take(is_predicted).compute_mean(gains[is_predicted]) if is_predicted.any() else 0.0
    )


def _estimate_variance(region: RowErrors, error: float) -> float | None:
    if region.predictions.variances is None:
        return None
    variance = region.compute_mean(region.predictions.variances)
    if region.central_losses is not None:
        # In a region with few rows per coefficient, fits to subsets differ less than full fits do.
        variance = max(variance, error - region.compute_mean(region.central_losses))
    return min(variance, error)


def explain_segment(
    errors: RowErrors,
    mask: Array,
    pattern_search: PatternSearch,
    has_unused_features: bool,
    overall: ErrorComponents | None,
    is_drifting: bool,
) -> tuple[Cause, str]:
    """Return the cause of the excess error in `mask`, and a message that suggests a remedy.

    With `has_unused_features`, noise is never the cause: an unused feature may explain it.
    `is_drifting` says that the time, or a feature whose slope drifts, defines `mask`.
    """
    region = errors.take(mask)
    pattern = pattern_search.find_in_region(mask)
    pattern_gain = region.compute_mean(pattern.gains) if pattern else 0.0
    components = decompose_region(region, pattern_gain)
    other_components = decompose_region(errors.take(~mask))
    differences = np.subtract(components, other_components)
    excess = np.nan_to_num(differences).clip(0)
    bias, variance, noise = excess / (excess.sum() or 1)
    if overall is not None and _exceeds_overall(errors, mask, excess, overall):
        return "unclear", _CONTRADICTED_MESSAGE
    if bias >= max(MIN_CAUSE_FRACTION, variance):
        if is_drifting or _is_offset_temporal(errors, mask, components.bias_sq):
            return "bias", _DRIFT_MESSAGE
        return _explain_bias(region, components, pattern, pattern_search)
    if math.isnan(components.variance):
        return "unclear", _UNKNOWN_VARIANCE_MESSAGE
    if variance >= MIN_CAUSE_FRACTION:
        return "variance", _VARIANCE_MESSAGE
    if noise >= MIN_NOISE_FRACTION and _is_reference_improving(region):
        return "unclear", _STILL_IMPROVING_MESSAGE
    if noise >= MIN_NOISE_FRACTION and not has_unused_features and len(region) >= MIN_ROW_COUNT:
        if errors.is_classification:
            return "noise", _CLASSIFICATION_NOISE_MESSAGE
        return "noise", _REGRESSION_NOISE_MESSAGE
    return "unclear", (
        f"The cause is unclear: the excess error is roughly {bias:.0%} bias², "
        f"{variance:.0%} variance and {noise:.0%} noise. More rows of this kind may show which."
    )


def _exceeds_overall(
    errors: RowErrors, mask: Array, excess: Floats, overall: ErrorComponents
) -> bool:
    """Return whether the largest part of `excess` is more than the whole table has of it."""
    index = int(excess.argmax())
    claimed = excess[index] * errors.compute_mean(mask) / errors.compute_mean(errors.losses)
    available = (overall.bias_sq, overall.variance, overall.noise)[
        index
    ].value / overall.error.value
    return bool(claimed > MAX_OVERALL_RATIO * available)


def _is_offset_temporal(errors: RowErrors, mask: Array, bias_sq: float) -> bool:
    """Return whether the bias² in `mask` is an offset that the other rows of its folds share."""
    fold_ids, region = errors.predictions.fold_ids, errors.take(mask)
    if not errors.is_time_series or fold_ids is None:
        return False
    shared_offset = np.zeros_like(region.mean_residual)
    for fold_id in np.unique(fold_ids[mask]):
        is_in_fold = fold_ids == fold_id
        fraction = errors.weights[mask & is_in_fold].sum() / region.weights.sum()
        if (is_other := is_in_fold & ~mask).any():
            shared_offset += fraction * errors.take(is_other).mean_residual
    offset = region.mean_residual
    is_shared = shared_offset @ offset > MIN_SHARED_OFFSET * (offset @ offset)
    return bool(is_shared) and region.compute_intercept_gain() >= bias_sq / 3


def _explain_bias(
    region: RowErrors,
    components: LocalComponents,
    pattern: ResidualPattern | None,
    search: PatternSearch,
) -> tuple[Cause, str]:
    pattern_gain = region.compute_mean(pattern.gains) if pattern else 0.0
    min_gain = components.bias_sq / 3
    lead = "The cause is bias (underfitting)"
    if region.compute_intercept_gain() >= max(min_gain, pattern_gain):
        return "bias", (
            f"{lead}: {search.describe_mean_residual(region)} there. Try a term for this region, "
            "such as an indicator feature."
        )
    if pattern and pattern_gain >= min_gain:
        names = " and ".join(feature.title for feature in pattern.features)
        return "bias", f"{lead}. Try a term in {names} that applies to this region."
    if math.isnan(components.variance):
        return "unclear", _CORRECTABLE_MESSAGE
    if region.is_time_series:  # under drift, the reference is a blend that also saw later rows
        return "bias", (
            f"{lead}: a reference model does far better there. Follow any drift, or try a more "
            "flexible model."
        )
    return "bias", f"{lead}: the blend does far better there. Try a more flexible model."


def _is_reference_improving(region: RowErrors) -> bool:
    """Return whether the reference model's learning curve is still steep in `region`."""
    common = region.select_reference_rows()
    if not common or common.reference_losses is None or common.reference_quarter_losses is None:
        return False
    full_error = common.compute_mean(common.reference_losses)
    quarter_error = common.compute_mean(common.reference_quarter_losses)
    return quarter_error > math.exp(learning_progress.MAX_BOUNDED_IMPROVEMENT) * full_error
