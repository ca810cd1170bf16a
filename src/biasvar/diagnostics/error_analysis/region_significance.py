"""Tests of whether a region's error is higher than that of the other rows."""

import math
from collections.abc import Sequence

import numpy as np

from biasvar.diagnostics.error_analysis.row_errors import RowErrors, compute_intraclass_correlation
from biasvar.utils.arrays import Array, Floats, Ints

# The constants are tuned on the tuning tables of benchmarks/segments.
# The winsorized error ratio must exceed MIN_ERROR_RATIO by this many standard errors.
MIN_ERROR_RATIO, MIN_Z_SCORE = 1.25, 2.0
# The raw ratio must exceed it by one standard error, up to this much on the log scale.
MAX_RAW_LOG_MARGIN = 0.25
# The intraclass correlation is overestimated if a real region's effect is left in, and
# underestimated if a spurious one is removed. This is the weight of the first estimate.
NULL_CORRELATION_WEIGHT = 0.3


def compute_loss_evidence(mask: Array, losses: Floats, clusterings: Sequence[Ints]) -> float:
    """Return the log-likelihood ratio for a higher mean loss in `mask`, or 0 if it is lower."""
    losses = losses / losses.mean()
    fraction, inside = mask.mean(), losses[mask].mean()
    if inside <= 1:
        return 0.0
    outside = max((1 - fraction * inside) / (1 - fraction), 1e-9)
    poisson = fraction * inside * math.log(inside) + (1 - fraction) * outside * math.log(outside)
    # Squared errors have a longer tail than counts, like a gamma distribution.
    gamma = -fraction * math.log(inside) - (1 - fraction) * math.log(outside)
    evidence = len(mask) * min(poisson, gamma) / (losses.var() or 1)
    adjusted = losses / np.where(mask, inside, outside) - 1
    return float(evidence / _find_max_design_effect(mask, losses - 1, adjusted, clusterings))


def compute_shift_evidence(
    mask: Array, losses: Floats, residuals: Floats, clusterings: Sequence[Ints]
) -> float:
    """Return the log-likelihood ratio for another mean residual in `mask`, given its `losses`."""
    fraction, loss_ratio = mask.mean(), (losses / losses.mean())[mask].mean()
    residuals = residuals - residuals.mean()
    shift = residuals[mask].mean()
    variance = loss_ratio * (residuals.var() or 1)
    evidence = len(mask) * fraction / (1 - fraction) * shift**2 / (2 * variance)
    adjusted = residuals - shift * (mask - fraction) / (1 - fraction)
    return float(evidence / _find_max_design_effect(mask, residuals, adjusted, clusterings))


def _find_max_design_effect(
    mask: Array, values: Floats, adjusted: Floats, clusterings: Sequence[Ints]
) -> float:
    effects = (_estimate_design_effect(mask, values, adjusted, ids) for ids in clusterings)
    return max([1.0, *effects])


def _estimate_design_effect(
    mask: Array, values: Floats, adjusted: Floats, cluster_ids: Ints
) -> float:
    """Return the factor by which clustering inflates the variance of the region's contrast.

    `adjusted` is `values` without the difference between `mask` and the other rows.
    """
    contrast = mask - mask.mean()
    cluster_size = (np.bincount(cluster_ids, contrast) ** 2).sum() / (contrast @ contrast)
    correlation = NULL_CORRELATION_WEIGHT * compute_intraclass_correlation(values, cluster_ids)
    correlation += (1 - NULL_CORRELATION_WEIGHT) * compute_intraclass_correlation(
        adjusted, cluster_ids
    )
    model_based = 1 + correlation * (cluster_size - 1)
    # That assumes random intercepts. The sandwich estimate also covers random slopes.
    scores = contrast * adjusted
    sandwich = (np.bincount(cluster_ids, scores) ** 2).sum() / (scores @ scores or 1)
    return float(max(model_based, sandwich))


def has_higher_error(errors: RowErrors, winsorized_losses: Floats, mask: Array) -> bool:
    """Return whether the error in `mask` is significantly higher, both raw and winsorized."""
    ratio, standard_error = compute_error_ratio(errors, errors.losses, mask)
    reported_ratio, _ = compute_error_ratio(errors, errors.first_losses, mask)
    margin = min(standard_error, MAX_RAW_LOG_MARGIN)
    if min(ratio, reported_ratio) < MIN_ERROR_RATIO * math.exp(margin):
        return False
    ratio, standard_error = compute_error_ratio(errors, winsorized_losses, mask)
    return ratio > MIN_ERROR_RATIO * math.exp(MIN_Z_SCORE * standard_error)


def compute_error_ratio(errors: RowErrors, losses: Floats, mask: Array) -> tuple[float, float]:
    """Return the mean loss in `mask` over that outside, and the standard error of its logarithm."""
    inside = errors.compute_mean(losses * mask)
    outside = errors.compute_mean(losses * ~mask)
    if not (inside > 0 and outside > 0):
        return math.inf if inside > 0 else 0.0, 0.0
    fraction = errors.compute_mean(mask)
    influence = np.where(
        mask, losses / inside - 1 / fraction, 1 / (1 - fraction) - losses / outside
    )
    standard_error = float(errors.estimate_means(influence).standard_error)
    return inside / outside * (1 - fraction) / fraction, standard_error
