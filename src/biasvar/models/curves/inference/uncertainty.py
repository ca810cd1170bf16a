"""`CurveFit`: a curve fitted to all rows, with its covariance and its noise model."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
lazy from scipy.special import chdtrc

from biasvar.data.dataset import Dataset
from biasvar.data.noise_profile import MIN_BINNED_ROWS, NoiseProfile
from biasvar.models.curves.base import Curve, CurveParameters, compute_sqrt_weights
from biasvar.models.curves.inference.covariance import (
    CovarianceEstimate,
    compute_leverage_complements,
    estimate_covariance,
)
from biasvar.models.curves.inference.dependence import (
    Dependence,
    compute_unshared_residuals,
    estimate_dependence,
)
from biasvar.models.curves.inference.intervals import PointwiseUncertainty
from biasvar.models.curves.inference.noise_smoothing import resample_profile, smooth_bins
from biasvar.models.curves.inference.variance_function import VarianceFunction
from biasvar.models.curves.solver import RANK_TOLERANCE
from biasvar.utils.arrays import Floats

# The user's sigma is treated as absolute, unless χ² is in either tail of this probability.
SIGMA_TEST_LEVEL = 0.005

type NoiseSource = Literal["constant", "residuals", "weights", "replicates"]


class _ErrorModel(NamedTuple):
    """What the residuals show about the errors."""

    estimate: CovarianceEstimate
    dependence: Dependence | None
    # The standard deviation of one row's error, and its degrees of freedom.
    sd: float
    dof: float
    # An estimate of each row's error variance, if the errors are heteroscedastic.
    row_variances: Floats | None


@dataclass(frozen=True, eq=False)
class CurveFit:
    curve: Curve
    # Shape (n_coordinates, rank): directions in which the weighted Jacobian is orthonormal.
    directions: Floats
    # The remaining directions, which the training rows do not determine.
    null_directions: Floats
    # The covariance of the coefficients of `directions`.
    covariance_estimate: CovarianceEstimate
    # The error's standard deviation in the classical covariance formula.
    classical_sd: float
    # A reading's standard deviation as a function of the first feature.
    scatter: NoiseProfile
    residual_sd: float
    # The number of rows minus the rank.
    residual_dof: int
    # Sorted values that span the training range of the first feature.
    grid: Floats
    # Its smallest positive value, if it spans orders of magnitude and is never negative.
    min_positive_x: float | None
    reduced_chi_sq: float | None = None
    chi_sq_p_value: float | None = None
    # Whether the covariance comes from the user's sigma, and not from the residuals.
    is_sigma_absolute: bool = False
    # Set if rows are correlated by group or time. It then provides `covariance_estimate`.
    dependence: Dependence | None = None
    # With several features: a reading's standard deviation, as a multiple of `scatter`.
    variance_function: VarianceFunction | None = None
    # The factor for a new reading's `sigma`, if the training sigma was only relative.
    sigma_scale: float = 1.0
    # What determines how a reading's standard deviation varies with x.
    noise_source: NoiseSource = "constant"

    @classmethod
    @np.errstate(all="ignore")
    def from_curve(cls, curve: Curve, data: Dataset) -> CurveFit:
        """Estimate the uncertainty of `curve`, which was fitted to the numeric `data`."""
        sqrt_weights = compute_sqrt_weights(data)
        fitted, jacobian = curve.predict_with_jacobian(data.X)
        residuals = (data.y - fitted) * sqrt_weights
        jacobian *= sqrt_weights
        directions, null_directions = _split_directions(jacobian)
        dof = len(data) - directions.shape[1]
        sd = float(np.sqrt(residuals @ residuals / dof)) if dof else np.nan
        errors = _estimate_error_model(data, directions.T @ jacobian, data.y - fitted, sd)
        grid, min_positive_x = _build_grid(data.X[:, 0])
        fit = cls(
            curve=curve,
            directions=directions,
            null_directions=null_directions,
            covariance_estimate=errors.estimate,
            classical_sd=sd,
            scatter=NoiseProfile.from_constant(errors.sd, errors.dof),
            residual_sd=sd,
            residual_dof=dof,
            grid=grid,
            min_positive_x=min_positive_x,
            dependence=errors.dependence,
        )
        if data.sigma is not None:
            fit = fit._with_sigma(data, errors.sd, errors.dof)
            if data.sigma.replicate_profile is not None:
                return fit._with_scatter(fit.scatter, "replicates")
        row_variances = None if fit.is_sigma_absolute else errors.row_variances
        return fit._with_variance_shape(data, fitted, row_variances)

    def _with_scatter(self, profile: NoiseProfile, source: NoiseSource) -> CurveFit:
        return replace(self, scatter=resample_profile(profile, self.grid), noise_source=source)

    def _with_sigma(self, data: Dataset, error_sd: float, error_dof: float) -> CurveFit:
        assert data.sigma is not None
        unit = data.sigma.unit_std
        reduced = (self.residual_sd / unit) ** 2
        fit = replace(self, reduced_chi_sq=reduced)
        if (profile := data.sigma.replicate_profile) is not None:
            # The replicates determine the profile's shape, and all residuals determine its scale.
            pure_error_dof = len(data) - len(profile.x)
            uncertainty = profile.log_variance_uncertainty - 2 / pure_error_dof + 2 / error_dof
            profile = replace(profile, log_variance_uncertainty=uncertainty)
            return replace(fit, scatter=profile.scale(error_sd / unit))
        if self.dependence:
            # The χ² test, and a covariance from sigma, are valid only for independent rows.
            return replace(fit, sigma_scale=error_sd / unit)
        p_value = float(chdtrc(self.residual_dof, reduced * self.residual_dof))
        fit = replace(fit, chi_sq_p_value=p_value)
        if min(p_value, 1 - p_value) < SIGMA_TEST_LEVEL:
            return replace(fit, sigma_scale=error_sd / unit)
        estimate = CovarianceEstimate(np.eye(self.directions.shape[1]) * unit**2, np.inf)
        scatter = NoiseProfile.from_constant(unit, np.inf)
        return replace(
            fit,
            covariance_estimate=estimate,
            classical_sd=unit,
            scatter=scatter,
            is_sigma_absolute=True,
        )

    def _with_variance_shape(
        self, data: Dataset, fitted: Floats, row_variances: Floats | None
    ) -> CurveFit:
        """Replace the constant noise with a model of `row_variances`, or else of the weights."""
        if row_variances is None and data.weights is None:
            return self
        [sd], [uncertainty] = self.scatter.std, self.scatter.log_variance_uncertainty
        sqrt_weights = compute_sqrt_weights(data)
        source: NoiseSource = "weights" if row_variances is None else "residuals"
        if data.X.shape[1] > 1:
            variances = sqrt_weights**-2 if row_variances is None else row_variances / sd**2
            function = VarianceFunction.from_variances(np.column_stack([data.X, fitted]), variances)
            return replace(self, variance_function=function, noise_source=source)
        x = data.X[:, 0]
        if row_variances is None:
            rows = slice(None, None, len(data) // 10_000 + 1)
            profile = NoiseProfile.from_row_std(x[rows], 1 / sqrt_weights[rows], 2 / uncertainty)
            return self._with_scatter(profile.scale(sd), source)
        profile = NoiseProfile.from_residuals(x, fitted, row_variances)
        if len(x) >= MIN_BINNED_ROWS:
            profile = smooth_bins(profile)
        if self.dependence:
            combined = np.maximum(profile.log_variance_uncertainty, uncertainty)
            profile = replace(profile, log_variance_uncertainty=combined)
        return self._with_scatter(profile, source)

    @np.errstate(all="ignore")
    def compute_covariance(self, parameters: CurveParameters) -> Floats:
        """Return the covariance of `parameters`. An unidentified one has infinite variance."""
        projected = parameters.jacobian @ self.directions
        if self.curve.has_classical_errors and not self.dependence:
            covariance = projected @ projected.T * self.classical_sd**2
        else:
            covariance = projected @ self.covariance_estimate.covariance @ projected.T
        null_component = np.abs(parameters.jacobian @ self.null_directions).max(axis=1, initial=0)
        [unidentified] = np.nonzero(
            null_component > 1e-4 * np.abs(projected).max(axis=1, initial=0)
        )
        covariance[unidentified], covariance[:, unidentified] = np.nan, np.nan
        covariance[unidentified, unidentified] = np.inf
        return np.asarray(covariance, dtype=float)

    def compute_dof(self, parameters: CurveParameters) -> Floats:
        """Return the degrees of freedom of each parameter's standard error."""
        if self.dependence:
            contrasts = np.asarray(parameters.jacobian @ self.directions, dtype=float)
            return self.dependence.compute_dof(contrasts)
        is_classical = self.curve.has_classical_errors and not self.is_sigma_absolute
        return np.full(
            len(parameters.names),
            self.residual_dof if is_classical else self.covariance_estimate.dof,
            float,
        )

    @np.errstate(all="ignore")
    def compute_uncertainty(self, x: Floats, sigma: Floats | None = None) -> PointwiseUncertainty:
        """Return the uncertainty at `x`. Where `sigma` is not NaN, it overrides `scatter`."""
        projected = self.directions.T @ self.curve.compute_jacobian(x)
        curve_std = np.sqrt(
            np.vecdot(projected.T, (self.covariance_estimate.covariance @ projected).T)
        )
        reading_std, log_variance_uncertainty = self.scatter.interpolate(x[:, 0])
        if self.variance_function:
            predictors = np.column_stack([x, self.curve.predict(x)])
            reading_std = reading_std * self.variance_function.predict_sd(predictors)
        if sigma is not None:
            reading_std = np.where(np.isnan(sigma), reading_std, sigma * self.sigma_scale)
        shared_variance = (
            self.dependence.shared_fraction * reading_std**2
            if self.dependence
            else self.covariance_estimate.shared_variance
        )
        return PointwiseUncertainty(
            curve_std,
            reading_std,
            shared_variance,
            self.covariance_estimate.dof,
            2 / log_variance_uncertainty,
            bool(self.dependence),
        )


def _estimate_error_model(
    data: Dataset, terms: Floats, raw_residuals: Floats, residual_sd: float
) -> _ErrorModel:
    """Estimate from the unweighted `raw_residuals`, and the orthonormal weighted `terms`."""
    sqrt_weights = compute_sqrt_weights(data)
    residuals = raw_residuals * sqrt_weights
    y_scale = np.abs(data.y * sqrt_weights).max()
    row_variances = None
    if (dependence := estimate_dependence(data, terms, residuals)) is None:
        estimate = estimate_covariance(data.X, terms, residuals, y_scale)
        if estimate.is_heteroscedastic:
            row_variances = raw_residuals**2 / compute_leverage_complements(terms)
        return _ErrorModel(estimate, None, residual_sd, estimate.dof, row_variances)
    # Remove the shared errors, which would be mistaken for a variance that changes with x.
    unshared = compute_unshared_residuals(data, residuals)
    is_heteroscedastic = estimate_covariance(data.X, terms, unshared, y_scale).is_heteroscedastic
    estimate = CovarianceEstimate(dependence.covariance, dependence.curve_dof, is_heteroscedastic)
    sd = dependence.error_variance**0.5
    if is_heteroscedastic:
        row_variances = (dependence.shared_fraction * sd**2 + unshared**2) / sqrt_weights**2
    return _ErrorModel(estimate, dependence, sd, dependence.error_dof, row_variances)


def _split_directions(jacobian: Floats) -> tuple[Floats, Floats]:
    """Return the directions that orthonormalize `jacobian`, and those of its null space."""
    gram = jacobian @ jacobian.T
    norms = np.sqrt(gram.diagonal())
    norms[~(norms > 0)] = 1
    eigenvalues, rotation = np.linalg.eigh(gram / norms / norms[:, None])
    singular_values = np.sqrt(eigenvalues.clip(0))
    if singular_values[0] < 1e-2 * singular_values[-1]:  # the Gram matrix is ill-conditioned
        _, computed, right_vectors = np.linalg.svd(np.linalg.qr(jacobian.T / norms, mode="r"))
        singular_values = np.append(computed, np.zeros(len(jacobian) - len(computed)))
        rotation = right_vectors.T
    is_determined = singular_values > RANK_TOLERANCE * singular_values.max()
    rotation = rotation / norms[:, None]
    return rotation[:, is_determined] / singular_values[is_determined], rotation[:, ~is_determined]


def _build_grid(x: Floats) -> tuple[Floats, float | None]:
    """Return `grid` and `min_positive_x`. Add log spacing if `x` spans orders of magnitude."""
    low, high = x.min(), x.max()
    linear = np.linspace(low, high, 100)
    min_positive = float(np.min(x, where=x > 0, initial=np.inf))
    if low < 0 or high <= 20 * min_positive:
        return linear, None
    return np.union1d(linear, np.geomspace(min_positive, high, 60)[:-1]), min_positive
