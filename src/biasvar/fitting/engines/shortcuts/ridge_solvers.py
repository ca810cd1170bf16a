"""Primal and dual solvers for a ridge path, which report the penalties they solve accurately."""

import numpy as np

from biasvar.fitting.engines.shortcuts.linear_path import CenteredMoments, PathSolution
from biasvar.utils.arrays import Array, Floats, Ints

# Up to this condition number, predictions agree with refitting to well within 1e-8.
MAX_CONDITION = 1e7
# A relative residual below this is as small as that of a direct solver.
LANCZOS_TOLERANCE = 1e-13


def solve_primal(
    moments: CenteredMoments, penalties: Floats, rcond: float, scales: Floats | None = None
) -> PathSolution:
    """Solve for all `penalties` from one eigendecomposition of X'X.

    With `scales`, penalize the coefficients of `X / scales`. See `has_full_rank` for `rcond`.
    """
    scales = np.ones(len(moments.xy)) if scales is None else scales
    xx = moments.xx / scales / scales[:, None]
    xy = moments.xy / scales
    eigenvalues, eigenvectors = np.linalg.eigh(xx)
    max_eigenvalue = max(eigenvalues[-1], (moments.uncentered_squares / scales**2).max())
    is_accurate = is_well_conditioned(eigenvalues[0], max_eigenvalue, penalties)
    coefficients = (xy @ eigenvectors / (eigenvalues + penalties[:, None])) @ eigenvectors.T

    if not is_accurate.all() and is_well_conditioned_after_scaling(moments):
        for index in np.flatnonzero(~is_accurate):
            coefficients[index] = _solve_equilibrated(xx, xy, penalties[index])
        is_accurate[:] = True
    is_accurate &= has_full_rank(eigenvalues, rcond)

    coefficients[~is_accurate] = 0
    rss = moments.yy - np.vecdot(coefficients, 2 * xy - coefficients @ xx)
    coefficients /= scales
    intercepts = moments.y_mean - coefficients @ moments.x_mean
    return PathSolution(coefficients, intercepts, rss, is_accurate)


def _solve_equilibrated(xx: Floats, xy: Floats, penalty: float) -> Floats:
    """Solve for one `penalty` directly, which is accurate whatever the units of the features."""
    norms = np.sqrt(xx.diagonal())
    penalized = (xx + penalty * np.eye(len(xx))) / norms / norms[:, None]
    return np.asarray(np.linalg.solve(penalized, xy / norms) / norms)


def solve_dual(
    X: Floats, full_kernel: Floats, rows: Ints, y: Floats, weights: Floats, penalties: Floats
) -> PathSolution:
    """Solve for all `penalties` in the dual form, for at least as many features as rows.

    `X` is the full table and `full_kernel` is XX'. `y` and `weights` belong to the training `rows`.
    """
    kernel = full_kernel[np.ix_(rows, rows)]
    unit_weights = weights / weights.sum()
    sqrt_weights = np.sqrt(weights)
    centered_kernel, max_eigenvalue = center_kernel(kernel, weights)
    target = sqrt_weights * (y - unit_weights @ y)
    eigenpairs = _run_lanczos(centered_kernel, target, penalties)
    eigenvalues, eigenvectors = eigenpairs or np.linalg.eigh(centered_kernel)
    is_accurate = is_well_conditioned(eigenvalues[0], max_eigenvalue, penalties) & (penalties > 0)

    duals = (target @ eigenvectors / (eigenvalues + penalties[:, None])) @ eigenvectors.T
    duals[~is_accurate] = 0
    rss = penalties**2 * np.vecdot(duals, duals)
    duals *= sqrt_weights
    duals_by_row = np.array([np.bincount(rows, dual, len(X)) for dual in duals])
    intercepts = unit_weights @ y - duals @ (kernel @ unit_weights)
    return PathSolution(duals_by_row @ X, intercepts, rss, is_accurate)


def center_kernel(kernel: Floats, weights: Floats) -> tuple[Floats, float]:
    """Return the centered, weighted kernel and an estimate of its largest eigenvalue.

    Centering gives the intercept's direction the eigenvalue 0. That is raised above all the
    others, so that the smallest eigenvalue reflects the conditioning of the features alone.
    """
    unit_weights = weights / weights.sum()
    means = kernel @ unit_weights
    centered = kernel - means
    centered -= (means - unit_weights @ means)[:, None]
    if np.ptp(weights):
        sqrt_weights = np.sqrt(weights)
        centered *= np.outer(sqrt_weights, sqrt_weights)
    else:
        centered *= weights[0]
    intercept_eigenvalue = 2 * np.linalg.norm(centered) + np.finfo(float).tiny
    centered += np.outer(intercept_eigenvalue * np.sqrt(unit_weights), np.sqrt(unit_weights))
    return centered, max(intercept_eigenvalue, (kernel.diagonal() * weights).max())


def _run_lanczos(matrix: Floats, target: Floats, penalties: Floats) -> tuple[Floats, Floats] | None:
    """Return a few Ritz pairs that solve `(matrix + penalty * I) x = target` for every penalty.

    Return None if a full eigendecomposition is needed. A few pairs are enough when features far
    outnumber rows, because the eigenvalues are then clustered.
    """
    max_iterations = len(matrix) // 6
    target_norm = np.linalg.norm(target)
    if max_iterations < 20 or not target_norm > 0:
        return None
    basis = np.zeros((max_iterations + 1, len(matrix)))
    basis[0] = target / target_norm
    projected = np.zeros((max_iterations, max_iterations))
    pivot, relative_residual = np.inf, 1.0
    for step in range(max_iterations):
        current_basis = basis[: step + 1]
        next_vector = matrix @ basis[step]
        for _ in range(2):  # orthogonalizing once leaves too much rounding error
            projections = current_basis @ next_vector
            projected[step, : step + 1] += projections
            next_vector -= projections @ current_basis
        # Track the residual at the smallest penalty, which converges slowest.
        pivot = projected[step, step] + penalties.min() - projected[step, step - 1] ** 2 / pivot
        if not pivot > 0:
            return None
        next_norm = float(np.linalg.norm(next_vector))
        relative_residual = relative_residual * next_norm / pivot
        if relative_residual < LANCZOS_TOLERANCE:
            eigenvalues, eigenvectors = np.linalg.eigh(projected[: step + 1, : step + 1])
            return eigenvalues, current_basis.T @ eigenvectors
        basis[step + 1] = next_vector / next_norm
    return None


def is_well_conditioned(min_eigenvalue: float, max_eigenvalue: float, penalties: Floats) -> Array:
    """Return, for each penalty, whether the penalized condition number is under `MAX_CONDITION`."""
    return np.asarray(max_eigenvalue + penalties < MAX_CONDITION * (min_eigenvalue + penalties))


def is_well_conditioned_after_scaling(moments: CenteredMoments) -> bool:
    """Return whether any ill-conditioning is due only to the units of the features."""
    if not moments.uncentered_squares.all():
        return False
    norms = np.sqrt(moments.uncentered_squares)
    return bool(np.linalg.eigvalsh(moments.xx / norms / norms[:, None])[0] > 10 / MAX_CONDITION)


def has_full_rank(eigenvalues: Floats, rcond: float) -> bool:
    """Return whether every relative singular value of X is safely above the cutoff `rcond`."""
    return bool(rcond == 0 or eigenvalues[0] > 4 * rcond**2 * eigenvalues[-1])
