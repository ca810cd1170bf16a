"""The hat matrix of a ridge path, which gives leave-one-out residuals without refitting."""

from dataclasses import dataclass

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.fitting.engines.shortcuts.linear_path import CenteredMoments
from biasvar.fitting.engines.shortcuts.ridge_solvers import (
    MAX_CONDITION,
    center_kernel,
    has_full_rank,
    is_well_conditioned,
    is_well_conditioned_after_scaling,
)
from biasvar.utils.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class HatMatrix:
    """The fit to all rows, in the eigenbasis of X'X (primal form) or of XX' (dual form).

    A row's leave-one-out residual is its residual divided by 1 - leverage.
    """

    eigenvectors: Floats
    # 1 / (eigenvalue + penalty), of shape (n_penalties, n_eigenvectors).
    inverse_eigenvalues: Floats
    # X'y (primal) or y (dual) in the eigenbasis.
    effects: Floats
    is_accurate: Array
    # For each penalty, the magnitude that 1 - leverage has when there is no cancellation.
    complement_scale: Floats
    # The means of X and y, and the total weight. None in the dual form.
    center: tuple[Floats, float, float] | None

    @classmethod
    def from_moments(
        cls,
        moments: CenteredMoments,
        x_shift: Floats,
        y_shift: float,
        penalties: Floats,
        rcond: float,
    ) -> HatMatrix:
        """Build the primal form from the `moments` of `X - x_shift` and `y - y_shift`."""
        eigenvalues, eigenvectors = np.linalg.eigh(moments.xx)
        max_eigenvalue = max(eigenvalues[-1], moments.uncentered_squares.max())
        is_accurate = is_well_conditioned(eigenvalues[0], max_eigenvalue, penalties)
        if not is_accurate.all() and is_well_conditioned_after_scaling(moments):
            # The Cholesky factor's singular values are more precise than the eigenvalues of X'X.
            _, singular_values, right_vectors = np.linalg.svd(np.linalg.cholesky(moments.xx).T)
            eigenvalues = singular_values[::-1] ** 2
            eigenvectors = right_vectors[::-1].T
            max_eigenvalue = eigenvalues[-1] / MAX_CONDITION
            is_accurate = is_well_conditioned(eigenvalues[0], max_eigenvalue, penalties)
        return cls(
            eigenvectors=eigenvectors,
            inverse_eigenvalues=1 / (eigenvalues + penalties[:, None]),
            effects=moments.xy @ eigenvectors,
            is_accurate=is_accurate & has_full_rank(eigenvalues, 10 * rcond),
            complement_scale=np.ones(len(penalties)),
            center=(x_shift + moments.x_mean, y_shift + moments.y_mean, moments.total_weight),
        )

    @classmethod
    def from_kernel(cls, data: Dataset, kernel: Floats, penalties: Floats) -> HatMatrix:
        """Build the dual form from the linear `kernel` of all the rows of `data`."""
        weights = np.ones(len(data)) if data.weights is None else data.weights
        centered_kernel, max_eigenvalue = center_kernel(kernel, weights)
        # The last eigenpair is the intercept's.
        eigenvalues, eigenvectors = (array[..., :-1] for array in np.linalg.eigh(centered_kernel))
        is_accurate = is_well_conditioned(eigenvalues[0], max_eigenvalue, penalties)
        inverse_eigenvalues = 1 / (eigenvalues + penalties[:, None])
        return cls(
            eigenvectors=eigenvectors,
            inverse_eigenvalues=inverse_eigenvalues,
            effects=np.sqrt(weights) * (data.y - data.y[0]) @ eigenvectors,
            is_accurate=is_accurate & (penalties > 0) & weights.all(),
            complement_scale=inverse_eigenvalues.min(axis=1),
            center=None,
        )

    def compute_residuals(self, data: Dataset, block: slice) -> tuple[Floats, Floats]:
        """Return the residuals and 1 - leverage of the rows in `block`.

        Each has shape (n_penalties, n_rows). In the dual form both are divided by the penalty.
        """
        weights = 1.0 if data.weights is None else data.weights[block]
        coefficients = self.inverse_eigenvalues * self.effects
        if self.center is None:
            rotated = self.eigenvectors[block].T
            return coefficients @ rotated / weights**0.5, self.inverse_eigenvalues @ rotated**2
        x_mean, y_mean, total_weight = self.center
        rotated = ((data.X[block] - x_mean) @ self.eigenvectors).T
        residuals = data.y[block] - y_mean - coefficients @ rotated
        leverage = weights * (1 / total_weight + self.inverse_eigenvalues @ rotated**2)
        return residuals, 1 - leverage
