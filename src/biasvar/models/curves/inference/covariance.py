"""The covariance of least-squares coefficients, for rows without groups or times.

The classical formula assumes independent, homoscedastic errors. It is used unless the residuals
reject those assumptions, because it is the most stable estimator in small samples.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.grouping.duplicates import encode_equal_rows
from biasvar.utils.arrays import Floats

# The likelihood-ratio statistic that rejects homoscedasticity, at a level of about 0.001.
HETEROSCEDASTICITY_DEVIANCE = 12.0
# Critical z values: for a trend in the squared residuals, and for an error shared by replicates.
HETEROSCEDASTICITY_Z = 3.5
SHARED_ERROR_Z = 2.0
# A variance model is fitted only to small samples. In large ones, HC3 is precise enough.
MAX_VARIANCE_MODEL_ROWS = 400
MAX_VARIANCE_MODEL_TERMS = 30
# The variance model's candidates for the ratio of the largest standard deviation to the smallest.
STD_RATIOS = (3.0, 10.0, 30.0, 100.0, 1000.0)


@dataclass(frozen=True, eq=False)
class CovarianceEstimate:
    covariance: Floats
    dof: float
    is_heteroscedastic: bool = False
    # The mean variance of the error that is common to the replicates at one x.
    shared_variance: float = 0.0
    # Whether HC3 was averaged with a fitted variance function.
    has_variance_model: bool = False


def estimate_covariance(
    x: Floats, terms: Floats, residuals: Floats, y_scale: float
) -> CovarianceEstimate:
    """Estimate the covariance of the coefficients of `terms`, of shape (n_terms, n_rows).

    `terms` are orthonormal. They and `residuals` are multiplied by the square roots of the weights.
    """
    n_terms, n_rows = terms.shape
    if n_rows <= n_terms:
        return CovarianceEstimate(np.full((n_terms, n_terms), np.nan), np.nan)
    estimate = CovarianceEstimate(
        np.eye(n_terms) * (residuals @ residuals) / (n_rows - n_terms), n_rows - n_terms
    )
    if n_rows < n_terms + 4 or np.abs(residuals).max() < 1e-10 * y_scale:
        return estimate
    modeled_variances = _fit_variance_model(x, terms, residuals)
    if modeled_variances is not None or _has_variance_trend(x, residuals):
        # Averaging with HC3, the squared leave-one-out residuals, guards against a wrong model.
        hc3_variances = (residuals / compute_leverage_complements(terms)) ** 2
        variances = (
            hc3_variances if modeled_variances is None else (hc3_variances + modeled_variances) / 2
        )
        estimate = replace(
            estimate,
            covariance=(terms * variances) @ terms.T,
            is_heteroscedastic=True,
            has_variance_model=modeled_variances is not None,
        )
    return _correct_for_shared_errors(estimate, x, residuals)


def compute_leverage_complements(terms: Floats) -> Floats:
    """Return 1 minus each row's leverage, bounded away from 0."""
    leverages = np.vecdot(terms.T, terms.T)
    complements = np.maximum(1 - leverages, 0.05)
    return np.asarray(complements)


def _fit_variance_model(x: Floats, terms: Floats, residuals: Floats) -> Floats | None:
    """Return each row's variance, if one that varies with a feature fits significantly better."""
    if len(x) > MAX_VARIANCE_MODEL_ROWS or len(terms) > MAX_VARIANCE_MODEL_TERMS:
        return None
    varying = x[:, np.ptp(x, axis=0) > 0]
    scaled = ((varying - varying.min(axis=0)) / np.ptp(varying, axis=0)).T
    profiles = [np.ones(len(x))]
    for predictor in (*scaled, *(scaled**2), *(1 - scaled), *np.abs(2 * scaled - 1)):
        profiles += [1 + (ratio - 1) * predictor for ratio in STD_RATIOS]
    stds = np.array(profiles)
    # The restricted likelihood of each profile, from a weighted refit of the residuals.
    weighted = np.vstack([terms, residuals]).T / stds[:, :, None]
    factors = np.linalg.qr(weighted, mode="r")
    diagonal = np.abs(np.diagonal(factors, axis1=1, axis2=2))
    dof = len(x) - len(terms)
    with np.errstate(divide="ignore"):
        logs = np.log(diagonal)
    deviance = 2 * (np.log(stds).sum(axis=1) + logs[:, :-1].sum(axis=1) + dof * logs[:, -1])
    best = deviance.argmin()
    threshold = HETEROSCEDASTICITY_DEVIANCE + 2 * math.log(len(scaled) or 1)
    if not deviance[0] - deviance[best] > threshold:
        return None
    return np.asarray((stds[best] * diagonal[best, -1]) ** 2 / dof)


def _has_variance_trend(x: Floats, residuals: Floats) -> bool:
    """Return whether the squared residuals correlate with a centered feature or its square."""
    squares = residuals**2 - np.mean(residuals**2)
    centered = x - x.mean(axis=0)
    for predictor in (*centered.T, *(centered**2 - centered.var(axis=0)).T):
        standard_error = np.linalg.norm(predictor) * np.linalg.norm(squares) / math.sqrt(len(x))
        if abs(predictor @ squares) > HETEROSCEDASTICITY_Z * standard_error:
            return True
    return False


def _correct_for_shared_errors(
    estimate: CovarianceEstimate, x: Floats, residuals: Floats
) -> CovarianceEstimate:
    """Inflate `estimate` if replicates share an error, so that only levels are independent."""
    if (replicate_ids := encode_equal_rows(x)) is None:
        return estimate
    sizes = np.bincount(replicate_ids)
    between_dof = len(sizes) - len(estimate.covariance)
    within_dof = len(x) - len(sizes)
    if between_dof < 1 or np.mean(sizes > 1) < 0.75:
        return estimate
    total = residuals @ residuals
    between = np.bincount(replicate_ids, residuals) ** 2 @ (1 / sizes)
    # Paulson's normal approximation to the lack-of-fit F test, without importing scipy.
    numerator = (between / between_dof) ** (1 / 3)
    denominator = (abs(total - between) / within_dof) ** (1 / 3)
    a, b = 2 / (9 * between_dof), 2 / (9 * within_dof)
    standard_error = math.hypot(numerator * b**0.5, denominator * a**0.5)
    if (1 - b) * numerator - (1 - a) * denominator <= SHARED_ERROR_Z * standard_error:
        return estimate
    factor = between / between_dof / (total / estimate.dof)
    shared_variance = (numerator**3 - denominator**3) / sizes.mean()
    return replace(
        estimate,
        covariance=estimate.covariance * factor,
        dof=between_dof,
        shared_variance=float(shared_variance),
    )
