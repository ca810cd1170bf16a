"""The equation of a fitted curve, in the user's units."""

import math

import numpy as np

from biasvar.data.containers import extract_columns
from biasvar.data.dataset import Dataset
from biasvar.evaluation.full_fits import FullFits
from biasvar.models.curves.base import get_term_names
from biasvar.models.curves.inference.uncertainty import CurveFit
from biasvar.models.curves.law_fit import LawFit
from biasvar.models.curves.laws import format_label_suffix
from biasvar.models.curves.polynomial_fit import PolynomialFit
from biasvar.results.curve_fit import Equation, IntervalMethod, Term
from biasvar.utils.errors import Note

MAX_PRINTED_TERMS = 30
MIN_DIGITS, MAX_DIGITS = 5, 17
_ROBUST_ESTIMATORS = {
    "cluster-robust": "CR2",
    "autocorrelation-robust": "HAC",
    "cluster- and autocorrelation-robust": "CR2 + HAC",
}
# By numpy `dtype.kind`.
_UNIT_NOTES = {
    "M": Note("dates", "In the equation, a date is in days since 1970-01-01."),
    "m": Note("dates", "In the equation, a duration is in days."),
}
CANCELLATION_NOTE = Note(
    "cancellation",
    "x lies so far from 0 that the equation's terms cancel beyond double precision. "
    "Predict with the fitted model, or subtract a central value from x.",
)


@np.errstate(all="ignore")
def build_equation(full_fits: FullFits, label: str, notes: list[Note]) -> Equation | None:
    """Return the equation of the curve `label`, or None for a spline.

    Any notes that are needed to use the equation are appended to `notes`.
    """
    data = full_fits.data
    fit = full_fits.get_curve_fit(label)
    curve = fit.curve
    if not isinstance(curve, PolynomialFit | LawFit):
        return None
    columns = get_term_names(data.X)
    terms = _build_terms(fit, curve, columns)
    required_digits = _count_required_digits(curve, terms, data, fit.residual_sd)
    digits = min(required_digits, MAX_DIGITS)
    kinds = {column.dtype.kind for column in extract_columns(data.X)}
    notes += [note for kind, note in _UNIT_NOTES.items() if kind in kinds]
    if isinstance(curve, LawFit):
        right_side = _format_law(curve, label, columns)
        if fixed := [
            f"{term.term} fixed at {term.coefficient:.15g}" for term in terms if term.fixed
        ]:
            right_side += f", with {', '.join(fixed)}"
    else:
        if required_digits > MAX_DIGITS:
            notes.append(CANCELLATION_NOTE)
        if curve.constraint is not None:  # the intercept is fixed at 0
            terms = terms[1:]
        right_side = _format_polynomial(terms, digits)
    estimator = get_interval_method(fit).standard_errors
    return Equation(f"{full_fits.target} = {right_side}", digits, tuple(terms), estimator)


def get_interval_method(fit: CurveFit) -> IntervalMethod:
    estimate = fit.covariance_estimate
    if fit.dependence:
        band = standard_errors = _ROBUST_ESTIMATORS[fit.dependence.covariance_type]
    elif fit.is_sigma_absolute:
        band = standard_errors = "known σ"
    else:
        band = "HC3" if estimate.is_heteroscedastic else "classical"
        standard_errors = "classical" if fit.curve.has_classical_errors else band
    return IntervalMethod(
        standard_errors,
        band,
        fit.noise_source,
        has_variance_model=estimate.has_variance_model,
        has_shared_errors=estimate.shared_variance > 0,
        is_linearized=isinstance(fit.curve, LawFit),
    )


def _build_terms(fit: CurveFit, curve: PolynomialFit | LawFit, columns: list[str]) -> list[Term]:
    parameters = curve.get_parameters(columns)
    values = parameters.values.tolist()
    standard_errors = np.sqrt(fit.compute_covariance(parameters).diagonal()).tolist()
    dofs = fit.compute_dof(parameters).tolist() if fit.dependence else [None] * len(values)
    fixed = curve.function.fixed if isinstance(curve, LawFit) else {}
    return [
        Term(name, value, 0.0, fixed=True) if name in fixed else Term(name, value, error, dof)
        for name, value, error, dof in zip(
            parameters.names, values, standard_errors, dofs, strict=True
        )
    ]


def _count_required_digits(
    curve: PolynomialFit | LawFit, terms: list[Term], data: Dataset, residual_sd: float
) -> int:
    """Return how many significant digits the coefficients need to reproduce the fit.

    More are needed if terms much larger than y cancel, or if the fit is very close.
    """
    x = data.numeric.X
    if isinstance(curve, LawFit):
        magnitudes = curve.compute_sensitivities(x)
    else:
        max_x = np.abs(x).max(axis=0)
        max_monomials = [max_x[list(monomial)].prod() for monomial in curve.monomials]
        magnitudes = np.abs([term.coefficient for term in terms]) * max_monomials
    target_std = math.sqrt(np.cov(data.y, bias=True, aweights=data.weights))
    precision = np.fmax(np.fmin(target_std, 1e3 * residual_sd), 1e-3 * target_std)
    cancellation = min(np.nan_to_num(magnitudes.max() / precision, nan=np.inf), 1e99)
    return MIN_DIGITS + math.ceil(math.log10(max(cancellation, 1)))


def _format_polynomial(terms: list[Term], digits: int) -> str:
    text = ""
    for term in terms[:MAX_PRINTED_TERMS]:
        value = term.coefficient
        text += f" {'-' if value < 0 else '+'} {abs(value):.{digits}g}"
        text += f"·{term.term}" * (term.term != "1" or term is not terms[0])
    return "-" * (text[1] == "-") + text[3:] + " + …" * (len(terms) > MAX_PRINTED_TERMS)


def _format_law(curve: LawFit, label: str, columns: list[str]) -> str:
    function = curve.function
    if function.formula is None:
        name = label.removesuffix(format_label_suffix(function.fixed))
        return f"{name}({', '.join([*columns, *function.all_names])})"
    shift = f"({columns[0]} {'-' if function.x_offset > 0 else '+'} {abs(function.x_offset):.15g})"
    return function.formula.format(x=shift if function.x_offset else columns[0])
