"""The posterior mean of a Gaussian process: exact, or with inducing points."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg

from biasvar.models.blend.kernel import JITTER, NOISE, Kernel, KernelInputs
from biasvar.utils.arrays import Array, Floats

# The kernel is evaluated in chunks that fit the cache, unless they would have too few rows.
CHUNK_ENTRIES, MIN_CHUNK_ROWS = 60_000, 100
# The fraction of the noise that is added to the inducing points' covariance.
NUGGET = 0.02


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    kernel: Kernel
    # Without their linear terms, whose share of the mean is `linear_coef`.
    inducing_points: KernelInputs
    dual_coef: Floats
    linear_coef: Floats

    @classmethod
    def fit(
        cls,
        kernel: Kernel,
        inputs: KernelInputs,
        targets: Floats,
        noise_ratios: Floats,
        inducing_count: int,
    ) -> tuple[GaussianProcess, Floats]:
        """Return the fitted process and its leave-one-out predictions.

        The first `inducing_count` rows are the inducing points. If that is all rows, the fit is
        exact. `noise_ratios` multiplies the kernel's noise variance for each row.
        """
        is_exact = inducing_count >= len(inputs)
        inducing_points = inputs[:inducing_count]
        dtype = kernel.select_dtype(inputs, noise_ratios)
        inputs, targets = inputs.astype(dtype), targets.astype(dtype)
        points = inputs[:inducing_count]
        covariance = np.zeros((len(inputs), len(points)), dtype)
        for rows in _split_rows(len(inputs), len(points)):
            # The exact solver reads only the upper triangle.
            columns = slice(rows.start if is_exact else 0, None)
            covariance[rows, columns] = kernel.compute_covariance(inputs[rows], points[columns])
        noise_variances = (np.exp(kernel.log_scales[NOISE]) * noise_ratios).astype(dtype)
        solve = _solve_exact if is_exact else _solve_subset_of_regressors
        dual_coef, leave_one_out = solve(covariance, targets, noise_variances)
        dual_coef = dual_coef.astype(float)
        terms = inducing_points.linear_terms
        linear_coef = (terms * np.exp(kernel.log_scales[kernel.linear_groups])).T @ dual_coef
        kernel = replace(kernel, linear_groups=kernel.linear_groups[:0])
        process = cls(kernel, inducing_points.drop_linear_terms(), dual_coef, linear_coef)
        return process, leave_one_out.astype(float)

    def predict(self, inputs: KernelInputs) -> Floats:
        predictions: Floats = inputs.linear_terms @ self.linear_coef
        inputs = inputs.drop_linear_terms()
        for rows in _split_rows(len(inputs), len(self.inducing_points)):
            covariance = self.kernel.compute_covariance(inputs[rows], self.inducing_points)
            predictions[rows] += covariance @ self.dual_coef
        return predictions


def _split_rows(row_count: int, point_count: int) -> list[slice]:
    step = max(CHUNK_ENTRIES // point_count, MIN_CHUNK_ROWS)
    return [slice(start, start + step) for start in range(0, row_count, step)]


def _solve_exact(
    covariance: Floats, targets: Floats, noise_variances: Floats
) -> tuple[Floats, Floats]:
    """Return the dual coefficients and leave-one-out predictions. Overwrites `covariance`."""
    jitter = JITTER * covariance.diagonal().max()
    covariance.flat[:: len(covariance) + 1] += noise_variances + jitter
    factor = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    dual_coef: Array = linalg.cho_solve((factor, True), targets, check_finite=False)
    invert: Any = linalg.get_lapack_funcs("trtri", [factor])
    inverse_factor = invert(factor, lower=True, overwrite_c=True)[0]
    precision_diagonal = np.vecdot(inverse_factor.T, inverse_factor.T)
    return dual_coef, targets - dual_coef / precision_diagonal[:, None]


def _solve_subset_of_regressors(
    covariance: Floats, targets: Floats, noise_variances: Floats
) -> tuple[Floats, Floats]:
    """Do the same by ridge regression on Nyström features. `covariance` is rows by points."""
    point_count = covariance.shape[1]
    identity = np.eye(point_count, dtype=covariance.dtype)
    jitter = 100 * (JITTER * covariance.diagonal().max())
    # Duplicate points would make their covariance singular.
    nugget = np.diag(jitter + noise_variances[:point_count] * NUGGET)
    factor = linalg.cholesky(covariance[:point_count] + nugget, lower=True)
    features = _solve_lower(factor, covariance.T)
    noise_stds = np.sqrt(noise_variances + jitter)
    features /= noise_stds
    posterior_factor = linalg.cholesky(features @ features.T + identity, lower=True)
    coef = linalg.cho_solve((posterior_factor, True), features @ (targets / noise_stds[:, None]))
    residuals = targets - (features.T @ coef) * noise_stds[:, None]
    whitened = _solve_lower(posterior_factor, features)
    leverages = np.vecdot(whitened.T, whitened.T).clip(max=0.999)
    dual_coef = np.asarray(linalg.solve_triangular(factor.T, coef), dtype=float)
    return dual_coef, targets - residuals / (1 - leverages[:, None])


def _solve_lower(factor: Array, right_side: Floats) -> Floats:
    """Solve a lower-triangular system. Overwrites `right_side`."""
    return np.asarray(
        linalg.solve_triangular(
            factor, right_side, lower=True, overwrite_b=True, check_finite=False
        )
    )
