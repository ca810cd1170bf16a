"""The equation and fit statistics of a selected curve, and notes on what limits them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
lazy from scipy.special import chdtri, stdtr

from biasvar.data.dataset import Dataset
from biasvar.diagnostics.equation import build_equation, get_interval_method
from biasvar.evaluation.cross_validation import MAX_SMALL_TABLE_ROWS
from biasvar.evaluation.full_fits import FullFits
from biasvar.models.curves.base import compute_sqrt_weights
from biasvar.models.curves.inference.lack_of_fit import LackOfFit
from biasvar.models.curves.inference.uncertainty import CurveFit
from biasvar.models.curves.law_fit import LawFit
from biasvar.results.curve_fit import Equation, FitSummary
from biasvar.utils.errors import Note, format_list

# With fewer degrees of freedom, neither the residual variance nor the shape is well determined.
MIN_RELIABLE_DOF = 6
# An outlier's studentized residual must exceed this, which heteroscedasticity alone would not give.
MIN_OUTLIER_T = 10


@dataclass(frozen=True)
class CurveSummary:
    """What a selection reports about its best candidate. It is empty unless that is a curve."""

    equation: Equation | None = None
    summary: FitSummary | None = None
    lack_of_fit: LackOfFit | None = None
    notes: tuple[Note, ...] = ()

    @classmethod
    def from_full_fits(cls, full_fits: FullFits, label: str) -> CurveSummary:
        if not full_fits.is_curve(label):
            return cls()
        fit = full_fits.get_curve_fit(label)
        data = full_fits.data
        notes: list[Note] = []
        equation = build_equation(full_fits, label, notes)
        lack_of_fit = full_fits.compute_lack_of_fit(label)
        if isinstance(fit.curve, LawFit) and equation:
            notes += _check_identifiability(label, fit, fit.curve, equation, data.numeric)
            notes += _check_standard_errors(fit, fit.curve)
        notes += _check_residual_dof(fit, len(data), lack_of_fit, full_fits.replicates is not None)
        notes += _check_outlier(fit, data.numeric)
        return cls(equation, _summarize_fit(full_fits, label), lack_of_fit, tuple(notes))


def _summarize_fit(full_fits: FullFits, label: str) -> FitSummary:
    fit = full_fits.get_curve_fit(label)
    return FitSummary(
        fit.residual_sd,
        fit.residual_dof,
        _compute_r_squared(fit, full_fits.data),
        fit.curve.converged,
        fit.reduced_chi_sq,
        fit.chi_sq_p_value,
        column=full_fits.feature_name if full_fits.is_plottable else None,
        is_date=full_fits.is_date if full_fits.is_plottable else None,
        band=full_fits.compute_band(label) if full_fits.is_plottable else None,
        covariance_type=fit.dependence.covariance_type if fit.dependence else None,
        band_dof=fit.covariance_estimate.dof if fit.dependence else None,
        method=get_interval_method(fit),
    )


def _compute_r_squared(fit: CurveFit, data: Dataset) -> float | None:
    total_sum_of_squares = len(data) * np.cov(data.y, bias=True, aweights=data.weights)
    if not total_sum_of_squares:
        return None
    residual_sum_of_squares = np.nan_to_num(fit.residual_sd) ** 2 * fit.residual_dof
    return float(1 - residual_sum_of_squares / total_sum_of_squares)


def _check_identifiability(
    label: str, fit: CurveFit, curve: LawFit, equation: Equation, data: Dataset
) -> Iterator[Note]:
    """Yield a note if the fit did not converge, or the data do not determine a parameter."""
    standard_errors = np.array([term.std_error for term in equation.terms if not term.fixed])
    is_unidentified = curve.find_unidentified(data, standard_errors) & (fit.residual_dof > 0)
    if not curve.converged:
        is_custom = curve.function.formula is None
        remedy = "Try another p0, or bounds" if is_custom else "Try another law"
        message = (
            f"The fit of {label} did not converge, so its parameters and their errors cannot be "
            f"trusted. {remedy}, or measure a wider range of x."
        )
        yield Note("unsettled_fit", message)
    elif is_unidentified.any():
        names = format_list(compress(curve.function.free_names, is_unidentified))
        message = (
            f"These data cannot determine {names} in {label}: very different values fit as well. "
            "Measure a wider range of x, or fix a parameter."
        )
        yield Note("unsettled_fit", message)


def _check_standard_errors(fit: CurveFit, curve: LawFit) -> Iterator[Note]:
    """Yield a note for each assumption of a law's standard errors that does not hold."""
    if (is_at_bound := curve.is_at_bound()).any():
        names = format_list(compress(curve.function.free_names, is_at_bound))
        message = (
            f"{names} ended on a bound. The standard errors are those of a fit without bounds, at "
            "these values."
        )
        yield Note("at_bound", message)
    assumes_equal_variance = fit.reduced_chi_sq is None and not fit.dependence
    if fit.covariance_estimate.is_heteroscedastic and assumes_equal_variance:
        message = (
            "The scatter changes along x (heteroscedasticity). The prediction intervals allow for "
            "that, but a law's standard errors assume equal variances: give sigma to correct them."
        )
        yield Note("uneven_errors", message)


@np.errstate(all="ignore")
def _check_outlier(fit: CurveFit, data: Dataset) -> Iterator[Note]:
    """Yield a note on a gross outlier, which on few rows takes the power out of every test."""
    if len(data) > MAX_SMALL_TABLE_ROWS or fit.residual_dof < 4:
        return
    t_statistic = _compute_max_studentized_residual(fit, data)
    bonferroni_p_value = 2 * len(data) * stdtr(fit.residual_dof - 1, -t_statistic)
    if t_statistic > MIN_OUTLIER_T and bonferroni_p_value < 1e-3:
        message = (
            f"One reading lies over {int(min(t_statistic, 100))} standard deviations from the "
            "curve through the others, and inflates every error here. Find it among the residuals, "
            "and check it."
        )
        yield Note("outlier", message)


def _compute_max_studentized_residual(fit: CurveFit, data: Dataset) -> float:
    """Return the largest absolute externally studentized residual."""
    sqrt_weights = compute_sqrt_weights(data)
    residuals = (data.y - fit.curve.predict(data.X)) * sqrt_weights
    basis = fit.directions.T @ fit.curve.compute_jacobian(data.X) * sqrt_weights
    leverages = np.vecdot(basis.T, basis.T)
    outlier_square = float(np.max(residuals**2 / np.maximum(1 - leverages, 0.02)))
    rounding_error = 1e-20 * float(data.y @ data.y)
    deleted_sum_of_squares = max(float(residuals @ residuals) - outlier_square, rounding_error)
    deleted_variance = deleted_sum_of_squares / (fit.residual_dof - 1)
    return float(np.sqrt(np.divide(outlier_square, deleted_variance)))


def _check_residual_dof(
    fit: CurveFit, n_rows: int, lack_of_fit: LackOfFit | None, has_replicates: bool
) -> Iterator[Note]:
    if has_replicates and lack_of_fit is None:
        message = (
            "The curve has a parameter for each level of x, so it passes through their means, and "
            "nothing tests its shape between them. Measure more levels."
        )
        yield Note("few_points", message)
    elif 0 < fit.residual_dof < MIN_RELIABLE_DOF:
        low, high = np.sqrt(fit.residual_dof / chdtri(fit.residual_dof, [0.025, 0.975]))
        scatter = (
            f" The true scatter could be {low:.2g} to {high:.2g} times the residuals', which the "
            "intervals allow for."
        )
        remedy = "More levels" if lack_of_fit else "Replicates, or more levels,"
        message = (
            f"{n_rows} points cannot determine the curve's shape: a more flexible curve could fit "
            f"as well.{scatter * (not fit.is_sigma_absolute)} {remedy} would test the shape."
        )
        yield Note("few_points", message)
