"""A Newton solver for L2-penalized logistic regression that reuses its Hessian."""

from functools import cached_property

import numpy as np

from biasvar.utils.arrays import Floats, Ints

MAX_NEWTON_ITERATIONS = 60
# The Hessian is estimated on a subsample of about this size, which grows if convergence is slow.
HESSIAN_ROWS_PER_COEFFICIENT = 100
# The Hessian is recomputed when a step leaves more than this fraction of the gradient's norm.
MAX_GRADIENT_RATIO = 0.35
# A step is halved if the directional derivative at its end has the opposite sign, and at least
# this fraction of the magnitude at its start.
MAX_OVERSHOOT = 0.5


def compute_probabilities(scores: Floats) -> Floats:
    """Convert `scores` of shape (..., n_scores, n_samples), which may be overwritten.

    A binary problem has one score, and gets the probability of the second class only.
    """
    if scores.shape[-2] == 1:
        np.exp(np.negative(scores, out=scores), out=scores)
        scores += 1
        return np.reciprocal(scores, out=scores)
    odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-2, keepdims=True))


class NewtonSolver:
    """Minimizes the weighted mean log loss. Each call of `solve` starts from the last solution.

    Parameters
    ----------
    x : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
        Class indices from 0, with none absent.
    weights : ndarray of shape (n_samples,)
    tolerance : float
        The largest absolute entry of the gradient at convergence: scikit-learn's `tol`.

    Attributes
    ----------
    coefficients : ndarray of shape (n_scores, 1 + n_features)
        The intercept and the feature coefficients of each score.
    """

    def __init__(self, x: Floats, y: Ints, weights: Floats, tolerance: float) -> None:
        self.x = x
        self.weights = weights / weights.sum()
        self.tolerance = tolerance
        indicators = (np.arange(y.max() + 1)[:, None] == y) * 1.0
        self.targets = indicators[1:] if len(indicators) == 2 else indicators
        self.coefficients = np.zeros((len(self.targets), x.shape[1] + 1))
        self.is_penalized = np.tile(np.arange(x.shape[1] + 1) > 0, len(self.targets))
        # The gradient, the Hessian and its eigenvalues exclude the penalty.
        self.probabilities, self.gradient = self._compute_gradient(self.coefficients)
        self.stride = self._initial_stride
        self.hessian = self._compute_hessian()
        self.eigenvalues: Floats | None = None

    def solve(self, penalty: float) -> bool:
        """Update `coefficients` for `penalty`, and return whether the solver converged."""
        penalties = penalty * self.is_penalized
        penalized_hessian = self.hessian + np.diag(penalties)
        step_size = 1.0
        was_slow = False
        for _ in range(MAX_NEWTON_ITERATIONS):
            gradient = self.gradient + penalties * self.coefficients.ravel()
            if np.abs(gradient).max() <= self.tolerance:
                return True
            try:
                step = np.linalg.solve(penalized_hessian, gradient)
            except np.linalg.LinAlgError:  # every probability has reached 0 or 1
                return False
            is_accepted, gradient_ratio = self._try_step(step, step_size, gradient, penalties)
            step_size = 1.0 if is_accepted else step_size / 2
            is_slow = not gradient_ratio < MAX_GRADIENT_RATIO
            if is_slow:
                self._update_hessian(needs_more_rows=was_slow)
                penalized_hessian = self.hessian + np.diag(penalties)
            was_slow = is_slow
        return False

    def estimate_condition_number(self, penalty: float) -> float:
        """Estimate the penalized Hessian's condition number. The intercepts are not penalized."""
        if self.eigenvalues is None:
            self.eigenvalues = np.linalg.eigvalsh(self.hessian)
        min_eigenvalue = min(self.eigenvalues[0] + penalty, self.hessian[0, 0])
        return float((self.eigenvalues[-1] + penalty) / max(min_eigenvalue, 1e-300))

    def estimate_uncertainty(self, penalty: float) -> float:
        """Estimate the RMS change in the logits that a gradient of size `tolerance` allows."""
        inverse = np.linalg.inv(self.hessian + np.diag(penalty * self.is_penalized))
        by_class = inverse.reshape(*self.coefficients.shape, -1)
        mean_square = np.vdot(by_class, self._second_moments @ by_class) / len(by_class)
        return float(self.tolerance * np.sqrt(abs(mean_square)))

    @property
    def _initial_stride(self) -> int:
        return len(self.x) // (HESSIAN_ROWS_PER_COEFFICIENT * self.coefficients.size) + 1

    @cached_property
    def _second_moments(self) -> Floats:
        rows = self.x[:: self._initial_stride]
        design = np.column_stack([np.ones(len(rows)), rows])
        return np.asarray(design.T @ design / len(design))

    def _try_step(
        self, step: Floats, step_size: float, gradient: Floats, penalties: Floats
    ) -> tuple[bool, float]:
        """Move by `-step_size * step` unless that overshoots. `gradient` includes the penalty.

        Return whether it moved, and the ratio of the gradient's norms after and before the step.
        """
        proposal = self.coefficients - step_size * step.reshape(self.coefficients.shape)
        probabilities, loss_gradient = self._compute_gradient(proposal)
        new_gradient = loss_gradient + penalties * proposal.ravel()
        # The loss is convex, so its derivative along the step shows whether the step overshoots.
        is_accepted = bool(new_gradient @ step / (gradient @ step) > -MAX_OVERSHOOT)
        if is_accepted:
            self.coefficients = proposal
            self.probabilities = probabilities
            self.gradient = loss_gradient
        return is_accepted, float(np.linalg.norm(new_gradient) / np.linalg.norm(gradient))

    def _update_hessian(self, needs_more_rows: bool) -> None:
        if needs_more_rows:
            self.stride = max(self.stride // 2, 1)
        self.hessian = self._compute_hessian()
        self.eigenvalues = None

    def _compute_gradient(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the probabilities and the flattened, unpenalized gradient at `coefficients`."""
        probabilities = compute_probabilities(coefficients[:, 1:] @ self.x.T + coefficients[:, :1])
        residuals = (probabilities - self.targets) * self.weights
        return probabilities, np.column_stack([residuals.sum(axis=1), residuals @ self.x]).ravel()

    def _compute_hessian(self) -> Floats:
        rows = slice(None, None, self.stride)
        probabilities = self.probabilities[:, rows]
        weights = self.weights[rows] / self.weights[rows].sum()
        design = np.column_stack([np.ones(len(weights)), self.x[rows]])
        blocks = [
            [
                design.T @ (design * (weights * p * ((i == j) - q))[:, None])
                for j, q in enumerate(probabilities)
            ]
            for i, p in enumerate(probabilities)
        ]
        hessian = np.block(blocks)
        if (n_scores := len(probabilities)) > 1:
            # Softmax is invariant to a common shift of the scores, so the Hessian is singular in
            # that direction. No step goes that way, so curvature can be added there.
            shift_block = sum(blocks[i][i] for i in range(n_scores)) / n_scores**2
            hessian += np.tile(shift_block, (n_scores, n_scores))
        return np.asarray(hessian + 1e-12 * np.diag(hessian.diagonal() + 1e-12))
