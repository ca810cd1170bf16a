"""The weights with which the blend averages its base estimators."""

import numpy as np
from scipy.optimize import nnls

from biasvar.utils.arrays import Array, Floats

# A ridge penalty shrinks the weights towards equal ones, with the strength of this many rows.
PRIOR_ROW_COUNT = 4
# In classification the baseline gets at least about this weight, so that no probability is 0.
MIN_BASELINE_WEIGHT = 0.002
# An estimator whose largest residual is this many times the best one's gets no weight, as its
# squares could overflow.
MAX_RESIDUAL_RATIO = 1e8
# The variance of a deviance's distribution is proportional to this power of its mean.
VARIANCE_POWERS = {"poisson": 1, "gamma": 2}


def fit_ensemble_weights(
    predictions: Floats, y: Array, sample_weight: Floats | None, deviance: str = ""
) -> Floats:
    """Return the non-negative weights, summing to 1, that minimize the squared error.

    `predictions` has shape (estimators, rows) or (estimators, rows, classes), with the baseline
    first. A `deviance` is approximated by the squared error over the variance at each row's mean.
    """
    if deviance:
        variances = np.median(predictions, axis=0).clip(1e-300) ** VARIANCE_POWERS[deviance]
        sample_weight = (1 if sample_weight is None else sample_weight) / variances.clip(1e-300)
    residuals = _compute_weighted_residuals(predictions, y, sample_weight)
    max_residuals = np.abs(residuals).max(axis=1)
    smallest = max_residuals.min()
    if not 0 < smallest < np.inf:  # one estimator is exact, or all failed
        return np.asarray(np.eye(len(predictions))[max_residuals.argmin()])
    is_usable = max_residuals / MAX_RESIDUAL_RATIO < smallest
    weights = np.zeros(len(predictions))
    weights[is_usable] = _solve_unnormalized_weights(residuals[is_usable] / smallest, len(y))
    if predictions.ndim == 3:
        weights[0] += MIN_BASELINE_WEIGHT * weights.sum()
    return np.asarray(weights / weights.sum())


def combine_predictions(predictions: Floats, weights: Floats) -> Floats:
    """Return the weighted mean over the first axis. An estimator of weight 0 may hold NaN."""
    return np.tensordot(weights[weights > 0], predictions[weights > 0], 1)


def _compute_weighted_residuals(
    predictions: Floats, y: Array, sample_weight: Floats | None
) -> Floats:
    """Return shape (estimators, rows * outputs), with infinity for each non-finite value."""
    if predictions.ndim == 3:
        residuals = predictions - np.eye(predictions.shape[-1])[y]
    else:
        residuals = (predictions - y)[..., None]
    if sample_weight is not None:
        residuals = residuals * np.sqrt(sample_weight / sample_weight.mean())[:, None]
    residuals = residuals.reshape(len(predictions), -1)
    return np.nan_to_num(residuals, nan=np.inf, posinf=np.inf, neginf=np.inf)


def _solve_unnormalized_weights(residuals: Floats, row_count: int) -> Floats:
    factor = np.linalg.qr(residuals.T, mode="r")
    factor /= np.linalg.norm(factor, axis=0).min()
    penalty = np.sqrt(PRIOR_ROW_COUNT / row_count) * np.eye(len(residuals))
    # The last equation asks for a sum of 1. The objective is homogeneous in the weights, so
    # normalizing this solution gives the exact constrained one.
    system = np.vstack([factor, penalty, np.ones(len(residuals))])
    return np.asarray(nnls(system, np.eye(len(system))[-1], maxiter=1000)[0])
