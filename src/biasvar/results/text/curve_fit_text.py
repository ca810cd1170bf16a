"""The text of a fitted curve: its coefficients, goodness of fit and lack-of-fit test."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from biasvar.models.curves.inference.lack_of_fit import SIGNIFICANCE_LEVEL, LackOfFit
from biasvar.models.curves.inference.uncertainty import SIGMA_TEST_LEVEL
from biasvar.results.curve_fit import Equation, FitSummary, IntervalMethod
from biasvar.results.formatting import TextTable, format_number, format_r_squared
from biasvar.utils.record import Record

# By `IntervalMethod.noise`.
_NOISE_DESCRIPTIONS = {
    "constant": "one standard deviation for all readings",
    "residuals": "a standard deviation that follows the size of the residuals along the curve",
    "weights": "a standard deviation that follows the rows' sigma or weights",
    "replicates": "a standard deviation that follows the replicates' scatter",
}


class EquationTable(TextTable):
    """A table whose numbers can have 17 digits, so that a page lays it out in its own way."""


def build_equation_table(equation: Equation) -> EquationTable:
    is_robust = any(term.dof is not None for term in equation.terms)
    cells = []
    for term in equation.terms:
        if term.fixed:
            cells.append([term.term, f"{term.coefficient:.15g}", "fixed", *["–"] * is_robust])
            continue
        # A coefficient that is not finite is saved as None.
        coefficient = "–" if term.coefficient is None else f"{term.coefficient:.{equation.digits}g}"
        cells.append(
            [format_term_name(term.term), coefficient, format_standard_error(term.std_error)]
        )
        if is_robust:
            cells[-1].append(format_number(term.dof, 3))
    headers = ["robust standard error", "degrees of freedom"] if is_robust else ["standard error"]
    if equation.estimator:
        headers[0] += f" ({equation.estimator})"
    return EquationTable(equation.text, ["term", "coefficient", *headers], cells)


def format_term_name(term: str) -> str:
    return "intercept" if term == "1" else term


def format_standard_error(standard_error: float | None) -> str:
    if standard_error is None or not math.isfinite(standard_error):
        return "undetermined"
    return format_number(standard_error, 3)


def format_p_value(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value >= 1e-12 else "p < 1e-12"


def describe_fit(fit: FitSummary) -> list[str]:
    """Return a paragraph on the goodness of fit, and another on the method of the intervals."""
    subject = "The fit" if fit.reduced_chi_sq is None else "The weighted fit"
    text = (
        f"{subject} to all rows has a residual standard deviation of "
        f"{format_number(fit.residual_sd)} on {fit.freedom:,} "
        f"{'degree' if fit.freedom == 1 else 'degrees'} of freedom"
    )
    text += "." if fit.r_squared is None else f", and R² {format_r_squared(fit.r_squared)}."
    if fit.reduced_chi_sq is not None:
        text += f" {_describe_chi_square(fit, fit.reduced_chi_sq)}"
    sentences = []
    if fit.covariance_type:
        sentences.append(
            f"Standard errors and intervals are {fit.covariance_type}, since the rows are not "
            f"independent. The confidence band has {format_number(fit.band_dof, 3)} degrees of "
            "freedom."
        )
    if fit.method and fit.freedom:
        sentences += _describe_method(fit.method)
    return [text, " ".join(sentences)] if sentences else [text]


def _describe_method(method: IntervalMethod) -> Iterator[str]:
    """Name each estimator, and say why it differs from the classical one that R prints."""
    r_function = "R's nls" if method.is_linearized else "R's lm"
    classical = f"the classical least-squares ones, as in {r_function}"
    if method.band == "known σ":
        yield f"Standard errors come from sigma, where {r_function} scales them by the residuals."
    elif method.band not in ("classical", "HC3"):
        yield f"The estimator is {method.band}, where {r_function} assumes independent rows."
    elif method.is_linearized or not (method.band == "HC3" or method.has_shared_errors):
        yield f"Standard errors are {classical}."
    subject = "the confidence band" if method.is_linearized else "standard errors and bands"
    if method.band == "HC3":
        verb = "uses" if method.is_linearized else "use"
        averaging = ", averaged with a fitted variance function" * method.has_variance_model
        yield (
            f"The scatter changes along x, so {subject} {verb} the heteroscedasticity-robust "
            f"estimator HC3{averaging}, where {r_function} assumes equal variances."
        )
    if method.has_shared_errors:
        yield (
            f"Replicates share an error, so the level means set the scale of {subject}, where "
            f"{r_function} counts every row as independent."
        )
    if method.is_linearized:
        yield "The bands use a linear approximation of the law (the delta method)."
    yield f"Prediction intervals use {_NOISE_DESCRIPTIONS[method.noise]}."


def _describe_chi_square(fit: FitSummary, reduced_chi_sq: float) -> str:
    text = f"Reduced χ² is {format_number(reduced_chi_sq, 3)}"
    rescaling = "sets only the weights, and the standard errors are scaled by the residuals"
    if fit.covariance_type:
        return f"{text}. Sigma {rescaling}."
    if (p_value := fit.chi_sq_p_value) is None:
        return f"{text}, with sigma from the replicates."
    if not min(p_value, 1 - p_value) < SIGMA_TEST_LEVEL:
        return f"{text} ({format_p_value(p_value)}), so sigma is taken as known."
    cause = "too small, or the curve is wrong" if reduced_chi_sq > 1 else "too large"
    return f"{text}, so sigma is {cause}. It {rescaling}."


def describe_lack_of_fit(test: LackOfFit, label: str) -> str:
    statistics = (
        f"F = {format_number(test.f, 3)} on {test.df} and {test.df_pure:,} df, "
        f"{format_p_value(test.p_value)}"
    )
    pure_error = f"the replicates' standard deviation of {format_number(test.pure_sd, 3)}"
    if test.p_value >= SIGNIFICANCE_LEVEL:
        return f"No significant lack of fit ({statistics}): {label} is within {pure_error}."
    return (
        f"There is lack of fit ({statistics}): {label} deviates from the level means by more than "
        f"{pure_error} explains. The curve has another shape, or each level has its own error, "
        "such as a preparation error."
    )


def add_lack_of_fit_column(table: TextTable, rows: Sequence[Record]) -> TextTable:
    """Append a column of the lack-of-fit p-values of `rows`, if any row has one."""
    p_values = [row.get("lack_of_fit_p") for row in rows]
    if all(p_value is None for p_value in p_values):
        return table
    texts = ("–" if p is None else format_p_value(p).lstrip("p =") for p in p_values)
    cells = [[*line, text] for line, text in zip(table.rows, texts, strict=True)]
    return replace(table, header=[*table.header, "lack-of-fit p"], rows=cells)
