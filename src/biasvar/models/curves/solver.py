"""Non-linear least squares, solved to nearly full floating-point precision.

Levenberg-Marquardt stops when the sum of squares no longer decreases, which determines only half of
the digits. Gauss-Newton steps with central differences then find the zero of the gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from scipy import optimize

from biasvar.utils.arrays import Array, Floats

# Maps parameters to the predictions at fixed rows.
type ModelFunction = Callable[[Floats], Floats]

# Relative to a parameter's scale. It balances truncation and rounding in a central difference.
DIFFERENCE_STEP = 6e-6
# Relative singular values of the Jacobian below this are indistinguishable from rounding error.
RANK_TOLERANCE = 1e-8
# A step's change in the predictions, relative to the residual norm, below which the fit has
# converged, and below which refinement stops.
STATIONARY_TOLERANCE = 1e-4
STEP_TOLERANCE = 1e-9
MAX_REFINEMENTS = 60
MAX_FAILED_STEPS = 3
EVALUATIONS_PER_PARAMETER = 400
# The residual that the optimizer receives where the function is undefined or out of bounds.
PENALTY_RESIDUAL = 1e100


@dataclass(frozen=True, eq=False)
class Solution:
    parameters: Floats
    # The scale of each parameter, for finite differences.
    scales: Floats
    converged: bool


@dataclass(frozen=True, eq=False)
class Bounds:
    low: Floats
    high: Floats

    def contains(self, parameters: Floats) -> bool:
        return bool(((self.low <= parameters) & (parameters <= self.high)).all())

    def clip(self, parameters: Floats) -> Floats:
        return parameters.clip(self.low, self.high)


def approximate_jacobian(function: ModelFunction, point: Floats, scales: Floats) -> Floats:
    """Return central differences, of shape (n_parameters, n_points).

    At the boundary of the function's domain, they are one-sided.
    """
    steps = np.diag((point + DIFFERENCE_STEP * scales) - point)
    above, below = (np.array([function(p) for p in point + sign * steps]) for sign in (1, -1))
    jacobian = (above - below) / 2
    if not np.isfinite(jacobian).all():
        middle = function(point)
        one_sided = np.where(np.isfinite(above), above - middle, middle - below)
        jacobian = np.where(np.isfinite(jacobian), jacobian, one_sided)
    return np.asarray(jacobian / steps.diagonal()[:, None])


@dataclass(frozen=True, eq=False)
class LeastSquaresProblem:
    function: ModelFunction
    y: Floats
    sqrt_weights: Floats
    bounds: Bounds | None = None

    def compute_residuals(self, parameters: Floats) -> Floats:
        return (self.function(parameters) - self.y) * self.sqrt_weights

    def solve(self, start: Floats, scales: Floats, *, retry: bool) -> Solution:
        """Minimize the sum of squares. If `retry`, use a slower method when the fast one fails."""
        solution = self._refine(self._run_levenberg_marquardt(start, scales), scales)
        if solution.converged or not retry:
            return solution
        return self._refine(self._run_trust_region(solution.parameters, scales), scales)

    def _compute_jacobian(self, point: Floats, scales: Floats) -> Floats:
        return np.nan_to_num(approximate_jacobian(self.function, point, scales) * self.sqrt_weights)

    def _clip(self, point: Floats) -> Floats:
        return self.bounds.clip(point) if self.bounds else point

    def _run_trust_region(self, start: Floats, scales: Floats) -> Floats:
        # Normalize the residuals, because the tolerances of `least_squares` are absolute.
        residual_norm = np.linalg.norm(self.compute_residuals(start))
        scaled = replace(self, sqrt_weights=self.sqrt_weights / residual_norm)

        def compute_jacobian(point: Floats) -> Any:
            return scaled._compute_jacobian(point, self._estimate_scales(point, scales)).T

        limits = (self.bounds.low, self.bounds.high) if self.bounds else (-np.inf, np.inf)
        tolerances: dict[str, Any] = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-14)
        result = optimize.least_squares(  # type: ignore[operator]
            scaled.compute_residuals, start, compute_jacobian, limits, x_scale="jac", **tolerances
        )
        return np.asarray(result.x)

    def _run_levenberg_marquardt(self, start: Floats, scales: Floats) -> Floats:
        # MINPACK's difference step vanishes near 0, so its variables are shifted to start at 2.
        origin = start - 2 * scales
        penalty = np.full(len(self.y), PENALTY_RESIDUAL)

        def compute_scaled_residuals(scaled: Floats) -> Floats:
            point = origin + scales * scaled
            if self.bounds and not self.bounds.contains(point):
                return penalty
            values = self.compute_residuals(point)
            return values if values @ values < PENALTY_RESIDUAL else penalty

        max_evaluations = EVALUATIONS_PER_PARAMETER * (len(start) + 1)
        scaled = optimize.leastsq(
            compute_scaled_residuals,
            np.full(len(start), 2.0),
            full_output=True,
            maxfev=max_evaluations,
        )[0]
        return self._clip(origin + scales * scaled)

    def _estimate_scales(self, point: Floats, initial_scales: Floats) -> Floats:
        """Return each parameter's magnitude, limited by the curve's sensitivity to it."""
        scales = np.maximum(np.abs(point), 1e-3 * initial_scales)
        curve = self.function(point)
        curve_norm = np.sqrt(curve @ curve)
        centered_norm = np.maximum(np.linalg.norm(curve - curve.mean()), 1e-6 * curve_norm)
        jacobian_norms = np.linalg.norm(approximate_jacobian(self.function, point, scales), axis=1)
        natural = np.cbrt(centered_norm * centered_norm * curve_norm) / jacobian_norms
        min_scales = np.minimum(1e-3 * natural, 1e6 * scales)
        return np.asarray(np.where(natural > 0, scales.clip(min_scales, 30 * natural), scales))

    def _refine(self, point: Floats, initial_scales: Floats) -> Solution:
        """Take Gauss-Newton steps from `point`, and return the best iterate.

        A few steps may fail to improve it, because in a curved valley the next can recover.
        """
        scales = self._estimate_scales(point, initial_scales)
        rounding = 1e-14 * np.linalg.norm(self.y * self.sqrt_weights)
        best = point
        min_gain = min_norm = np.inf
        failed_steps = 0
        for _ in range(MAX_REFINEMENTS):
            residuals = self.compute_residuals(point)
            if not (norm := float(np.linalg.norm(residuals))) < PENALTY_RESIDUAL:
                break
            step, gain = self._compute_step(point, residuals, scales)
            if gain < min_gain and norm <= min_norm * (1 + STEP_TOLERANCE) + rounding:
                best, min_gain, min_norm = point, gain, norm
                failed_steps = 0
            elif (failed_steps := failed_steps + 1) > MAX_FAILED_STEPS:
                break
            point = self._clip(point + step)
            if not failed_steps and gain <= STEP_TOLERANCE * norm + rounding:
                final_norm = np.linalg.norm(self.compute_residuals(point))
                if final_norm <= norm * (1 + STEP_TOLERANCE) + rounding:
                    best = point
                break
        converged = min_gain <= STATIONARY_TOLERANCE * min_norm + 100 * rounding < np.inf
        return Solution(self._round_to_bounds(best, scales), scales, bool(converged))

    def _compute_step(
        self, point: Floats, residuals: Floats, scales: Floats
    ) -> tuple[Floats, float]:
        """Return the Gauss-Newton step, and the norm of its change in the predictions."""
        jacobian = self._compute_jacobian(point, scales)
        jacobian[self._find_active_bounds(point, jacobian @ residuals, scales)] = 0
        norms = np.linalg.norm(jacobian, axis=1).clip(1e-300)
        step = np.linalg.lstsq(jacobian.T / norms, -residuals, RANK_TOLERANCE)[0] / norms
        return step, float(np.linalg.norm(step @ jacobian))

    def _round_to_bounds(self, point: Floats, scales: Floats) -> Floats:
        """Move each parameter that is within rounding error of a bound onto it."""
        if self.bounds:
            for bound in (self.bounds.low, self.bounds.high):
                point = np.where(np.abs(point - bound) <= 1e-14 * scales, bound, point)
        return point

    def _find_active_bounds(self, point: Floats, gradient: Floats, scales: Floats) -> Array:
        """Return a mask of the parameters at a bound beyond which the fit would improve."""
        if self.bounds is None:
            return np.zeros(len(point), bool)
        distance = np.where(gradient > 0, point - self.bounds.low, self.bounds.high - point)
        return np.asarray(distance <= 1e-7 * scales)
