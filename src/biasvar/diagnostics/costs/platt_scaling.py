"""The logistic calibration of one class's probability, with the inverse that a threshold needs."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from biasvar.metrics.base import FOLD_OVERLAP_INFLATION
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import Z_95, Estimate
from biasvar.utils.arrays import Floats

IDENTITY = np.array([1.0, 0.0])
# The precisions of a weak normal prior on the slope and the intercept, centred on `IDENTITY`.
PRIOR_PRECISIONS = np.array([1.0, 0.25])
# Probabilities count as calibrated below this likelihood-ratio statistic: χ² with 2 dof at 5%.
MIN_DEVIANCE_DROP = 5.99
MIN_SLOPE = 1e-3
# Probabilities of 0 and 1 are clipped to half the nearest other one's distance, within this range.
MIN_FLOOR, MAX_FLOOR = 1e-12, 0.01
# A threshold that no probability reaches.
UNREACHABLE_THRESHOLD = math.nextafter(1.0, 2.0)
GRID_SIZE = 2001


@dataclass(frozen=True, eq=False)
class PlattScaling:
    """Maps a probability p to expit(slope * logit(p) + intercept), if `is_significant`."""

    # The slope and the intercept.
    coefficients: Floats
    covariance: Floats
    floor: float
    # Whether it fits significantly better than the identity, which is used otherwise.
    is_significant: bool

    @classmethod
    def fit(cls, predictions: PredictionSet, class_index: int) -> PlattScaling:
        probabilities = predictions.response[:, class_index]
        distances = np.minimum(probabilities, 1 - probabilities)
        floor = max(float(distances[distances > 0].min(initial=2 * MAX_FLOOR)) / 2, MIN_FLOOR)
        design = _build_design(logit(probabilities.clip(floor, 1 - floor)))
        y, weights = predictions.y_true == class_index, predictions.effective_weights
        # They then sum to the effective number of rows.
        weights = weights * (weights.sum() / (weights @ weights or 1.0))

        def compute_objective(coefficients: Floats) -> tuple[float, Floats]:
            scores, shifts = design @ coefficients, coefficients - IDENTITY
            value = weights @ (np.logaddexp(0, scores) - y * scores)
            gradient = (weights * (expit(scores) - y)) @ design
            return value + PRIOR_PRECISIONS @ shifts**2 / 2, gradient + PRIOR_PRECISIONS * shifts

        bounds = [(MIN_SLOPE, None), (None, None)]
        solution = minimize(compute_objective, IDENTITY, jac=True, bounds=bounds)
        fitted = expit(design @ solution.x)
        hessian = (design.T * (weights * fitted * (1 - fitted))) @ design
        covariance = np.linalg.inv(hessian + np.diag(PRIOR_PRECISIONS))
        deviance_drop = 2 * (compute_objective(IDENTITY)[0] - solution.fun)
        return cls(solution.x, covariance, floor, bool(deviance_drop > MIN_DEVIANCE_DROP))

    def transform(self, probabilities: Floats) -> Floats:
        if not self.is_significant:
            return probabilities
        scores = logit(probabilities.clip(self.floor, 1 - self.floor))
        return np.asarray(expit(_build_design(scores) @ self.coefficients))

    def invert(self, calibrated: float) -> Estimate:
        """Return the least probability that maps to `calibrated`, with Fieller's 95% interval."""
        target, limit = logit(calibrated), -logit(self.floor)
        value = calibrated
        if self.is_significant:
            slope, intercept = self.coefficients
            value = _to_threshold((target - intercept) / slope, limit)
        scores = np.linspace(-limit, limit, GRID_SIZE)
        design = _build_design(scores)
        standard_errors = np.sqrt(((design @ self.covariance) * design).sum(axis=1))
        half_widths = Z_95 * FOLD_OVERLAP_INFLATION * standard_errors
        plausible = scores[np.abs(design @ self.coefficients - target) <= half_widths]
        bounds = [value, *(_to_threshold(s, limit) for s in (*plausible[:1], *plausible[-1:]))]
        return Estimate(value, min(bounds), max(bounds))


def _build_design(scores: Floats) -> Floats:
    return np.column_stack([scores, np.ones(len(scores))])


def _to_threshold(score: float, limit: float) -> float:
    """Convert a logit. At the clipping `limit` or beyond it, every row gets the same decision."""
    if abs(score) < limit:
        return float(expit(score))
    return 0.0 if score < 0 else UNREACHABLE_THRESHOLD
