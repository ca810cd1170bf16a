"""A curve that was fitted to all rows: its equation, goodness of fit and confidence band."""

from biasvar.utils.record import Record


class Term(Record):
    term: str
    coefficient: float
    std_error: float
    # The degrees of freedom, if the standard error is a robust one.
    dof: float | None = None
    # True if the user gave the value. Its standard error is then 0.
    fixed: bool | None = None


class IntervalMethod(Record):
    """How a curve's standard errors and bands were estimated."""

    # The covariance estimators of the coefficients and of the confidence band: "classical", "HC3",
    # "known σ", "CR2", "HAC" or "CR2 + HAC". They can differ only for a law.
    standard_errors: str
    band: str
    # A `NoiseSource`: what determines how a reading's standard deviation varies with x.
    noise: str
    # Whether HC3 is averaged with the covariance from a fitted variance function.
    has_variance_model: bool
    # Whether the band's scale comes from the level means, because replicates share an error.
    has_shared_errors: bool
    # Whether the curve is a law, whose covariance is a linear approximation.
    is_linearized: bool


class Equation(Record):
    text: str
    # The number of significant digits that the coefficients need to reproduce the fit.
    digits: int
    terms: tuple[Term, ...]
    # The name of the standard errors' estimator, as in `IntervalMethod`.
    estimator: str | None = None


class ConfidenceBand(Record):
    """The fitted values `y` at the points `x`, with their 95% intervals."""

    x: tuple[float, ...]
    y: tuple[float, ...]
    # The half-widths of the confidence interval and of the prediction interval.
    of_curve: tuple[float, ...]
    of_reading: tuple[float, ...]
    # The smallest positive x, if x is drawn on a log scale.
    log_from: float | None = None


class FitSummary(Record):
    residual_sd: float | None
    # The residual degrees of freedom.
    freedom: int
    # On the training rows, relative to their mean.
    r_squared: float | None
    converged: bool
    reduced_chi_sq: float | None = None
    # Set only if the user gave `sigma` as numbers.
    chi_sq_p_value: float | None = None
    # These three are set for a curve of one feature. Dates are in days since 1970.
    column: str | None = None
    is_date: bool | None = None
    band: ConfidenceBand | None = None
    # For correlated rows: the robust covariance estimator, and the band's degrees of freedom.
    covariance_type: str | None = None
    band_dof: float | None = None
    method: IntervalMethod | None = None


class Unknown(Record):
    """A new reading `y`, and its inverse prediction. A date is in days since 1970."""

    name: str
    y: float
    remark: str
    # None if there is no single solution, or no finite bound.
    x: float | None = None
    low: float | None = None
    high: float | None = None


class Unknowns(Record):
    # The header of the rows' names.
    name_column: str
    level: float
    # The number of unknowns, of which `rows` may hold only the first.
    count: int
    rows: tuple[Unknown, ...]
