"""Polynomials, splines and laws as scikit-learn estimators."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from biasvar.data.containers import (
    as_matrix,
    as_table,
    count_columns,
    get_column_names,
    is_frame,
    is_sparse,
)
from biasvar.data.dataset import Dataset
from biasvar.data.schema.table_schema import SchemaHints, TableSchema
from biasvar.models.curves.base import CurveParameters, CurveSpec, get_term_names
from biasvar.models.curves.inference.inversion import Inverter
from biasvar.models.curves.inference.uncertainty import CurveFit
from biasvar.models.curves.inputs import convert_rows, fit_curve_schema
from biasvar.models.curves.law_spec import LawSpec
from biasvar.models.curves.polynomial_fit import PolynomialFit, PolynomialSpec
from biasvar.models.curves.spline_fit import SplineSpec
from biasvar.models.curves.timescale import convert_days, get_time_kind
from biasvar.utils.arrays import Array, Floats, Ints, Table
from biasvar.utils.checks import check_integer, check_level
from biasvar.utils.errors import InputError, format_list


class Interval(NamedTuple):
    low: Any
    high: Any


class Inverse(NamedTuple):
    x: Any
    low: Any
    high: Any


class CurveRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Base class of the least-squares curves, with standard errors, intervals and inversion.

    `predict`, `predict_interval` and `invert` return scalars for a scalar input.

    Attributes
    ----------
    params_ : dict of str to float
        The fitted parameters by name, in the units of the data.
    params_stderr_ : dict of str to float
        Their standard errors, which are infinite for parameters that the data do not determine.
    coef_ : ndarray of shape (n_parameters,)
        The values of `params_`.
    coef_stderr_ : ndarray of shape (n_parameters,)
        The values of `params_stderr_`.
    coef_dof_ : ndarray of shape (n_parameters,)
        The degrees of freedom of Student's t for each standard error.
    covariance_ : ndarray of shape (n_parameters, n_parameters)
        The covariance matrix of `coef_`.
    covariance_type_ : str or None
        The name of the robust covariance estimator, if rows are correlated by group or time.
    residual_sd_ : float
        The residual standard deviation.
    reduced_chi_sq_ : float or None
        The reduced chi-squared statistic, if the model was fitted with `sigma`.
    converged_ : bool
        Whether the optimizer converged. Always True for polynomials and splines.
    n_features_in_ : int
        The number of features seen in `fit`.
    """

    fit_: CurveFit
    # None after `fit` on a matrix of numbers, which needs no conversion.
    schema_: TableSchema | None = None
    # True only for a result's model, because cross-validation extrapolates in many folds.
    _warns_of_extrapolation = False

    def _build_spec(self) -> CurveSpec:
        raise NotImplementedError

    def fit(self, X: Table, y: object, sample_weight: object = None) -> Self:
        """Fit the curve by weighted least squares.

        Parameters
        ----------
        X : array-like of shape (n_samples,) or (n_samples, n_features)
            The features. Dates and durations are counted in days.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. Rows with a weight of 0 are ignored.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        table = None
        # scikit-learn's validation accepts neither dates nor a 1-D X.
        if is_frame(X) or np.asarray(X).ndim == 1 or np.asarray(X).dtype.kind in "mM":
            table = as_table(X)
            X = as_matrix(table, "a curve")
        spec = self._build_spec()
        x, target = validate_data(
            self,
            X.toarray() if is_sparse(X) else X,
            y,
            dtype=float,
            y_numeric=True,
            ensure_min_samples=min(spec.count_coefficients(1), 2),
        )
        data = _build_dataset(x, target, sample_weight)
        curve = spec.prepare_for_table(x).fit(data)
        if not curve.converged:
            warnings.warn("The law's fit did not converge.", ConvergenceWarning, stacklevel=2)
        needs_schema = table is not None and (is_frame(table) or table.dtype.kind not in "biuf")
        self.schema_ = fit_curve_schema(table) if needs_schema else None
        return self._set_fit(CurveFit.from_curve(curve, data), x if table is None else table)

    def attach_fit(self, fit: CurveFit, X: Table, hints: SchemaHints) -> Self:
        """Adopt an existing `fit` to the table `X`, for use as a result's model."""
        self.schema_ = fit_curve_schema(X, hints)
        self._warns_of_extrapolation = True
        return self._set_fit(fit, X)

    def _set_fit(self, fit: CurveFit, X: Table) -> Self:
        self.fit_ = fit
        self.n_features_in_ = count_columns(X)
        self.time_kind_ = get_time_kind(X)
        self.names_ = get_term_names(X) if is_frame(X) else None
        return self

    def predict(self, X: Table) -> Any:
        """Evaluate the curve.

        Parameters
        ----------
        X : float, or array-like of shape (n_samples,) or (n_samples, n_features)
            The features. A frame's columns are matched by name, and other inputs' by position.

        Returns
        -------
        y : float or ndarray of shape (n_samples,)
            The predictions.
        """
        x = self._to_matrix(X)
        return _match_input_shape(X, self.fit_.curve.predict(x))

    def predict_interval(
        self, X: Table, *, level: float = 0.95, n_readings: int = 1, sigma: object = None
    ) -> Interval:
        """Compute the prediction interval for a new reading at each row of `X`.

        Parameters
        ----------
        X : float, or array-like of shape (n_samples,) or (n_samples, n_features)
            The features, as in `predict`.
        level : float, default=0.95
            The coverage probability.
        n_readings : int, default=1
            The interval is for the mean of this many readings.
        sigma : float or array-like of shape (n_samples,), default=None
            The standard deviation of one new reading, if it is known. If the model was fitted
            with `sigma`, it is on the same scale.

        Returns
        -------
        interval : Interval
            A named tuple of the `low` and `high` bounds.
        """
        x = self._to_matrix(X)
        n_readings = check_integer(n_readings, "n_readings", 1)
        uncertainty = self.fit_.compute_uncertainty(x, _check_sigma(sigma, len(x)))
        half_width = uncertainty.compute_prediction_half_width(n_readings, check_level(level))
        predicted = self.fit_.curve.predict(x)
        return Interval(
            _match_input_shape(X, predicted - half_width),
            _match_input_shape(X, predicted + half_width),
        )

    def invert(
        self, y: Any, *, level: float = 0.95, n_readings: int = 1, sigma: object = None
    ) -> Inverse:
        """Estimate the x that gives each new reading (inverse prediction), with its interval.

        Warns if a reading is outside the calibrated range, where x is extrapolated or NaN, or if
        the curve attains it more than once, where x is NaN and the interval spans all solutions.

        Parameters
        ----------
        y : float or array-like of shape (n_samples,)
            The new readings.
        level : float, default=0.95
            The coverage probability.
        n_readings : int, default=1
            The number of readings of which each value in `y` is the mean.
        sigma : float or array-like of shape (n_samples,), default=None
            The standard deviation of one new reading, as in `predict_interval`.

        Returns
        -------
        inverse : Inverse
            A named tuple of the estimate `x`, and its `low` and `high` bounds.
        """
        check_is_fitted(self)
        if self.n_features_in_ != 1:
            raise InputError(f"invert needs a curve of one feature, not of {self.n_features_in_}.")
        try:
            readings = np.asarray(y, dtype=float).ravel()
        except TypeError, ValueError:
            raise InputError("invert takes readings, which must be numbers.") from None
        inverter = Inverter(
            self.fit_, check_integer(n_readings, "n_readings", 1), check_level(level)
        )
        inverse = inverter.invert(readings, _check_sigma(sigma, len(readings)))
        for remark in filter(None, dict.fromkeys(inverse.remarks.tolist())):
            formatted = format_list(
                (f"{value:g}" for value in readings[inverse.remarks == remark]), 3
            )
            warnings.warn(f"Reading {formatted}: {remark}.", stacklevel=2)
        ends = (
            convert_days(values, self.time_kind_)
            for values in (inverse.x, inverse.low, inverse.high)
        )
        return Inverse(*(_match_input_shape(y, values) for values in ends))

    def _to_matrix(self, X: Table) -> Floats:
        check_is_fitted(self)
        X = [X] if _is_scalar(X) else X
        if self.schema_ is not None:
            return convert_rows(X, self.schema_, warn=self._warns_of_extrapolation)
        if (width := count_columns(table := as_table(X))) != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Reshape your data."
            )
        return as_matrix(table, "a curve")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _get_curve_parameters(self) -> CurveParameters:
        unnamed = np.empty((0, self.n_features_in_))
        return self.fit_.curve.get_parameters(self.names_ or get_column_names(unnamed))

    @property
    def coef_(self) -> Floats:
        return self._get_curve_parameters().values

    @property
    def coef_stderr_(self) -> Floats:
        return np.sqrt(self.covariance_.diagonal())

    @property
    def coef_dof_(self) -> Floats:
        """The degrees of freedom of Student's t for each of `coef_stderr_`."""
        return self.fit_.compute_dof(self._get_curve_parameters())

    @property
    def covariance_type_(self) -> str | None:
        """The name of the robust estimator behind the standard errors, if rows are correlated."""
        return self.fit_.dependence.covariance_type if self.fit_.dependence else None

    @property
    def params_(self) -> dict[str, float]:
        return dict(zip(self._get_curve_parameters().names, self.coef_.tolist(), strict=True))

    @property
    def params_stderr_(self) -> dict[str, float]:
        return dict(
            zip(self._get_curve_parameters().names, self.coef_stderr_.tolist(), strict=True)
        )

    @property
    def covariance_(self) -> Floats:
        return self.fit_.compute_covariance(self._get_curve_parameters())

    @property
    def residual_sd_(self) -> float:
        return self.fit_.residual_sd

    @property
    def reduced_chi_sq_(self) -> float | None:
        return self.fit_.reduced_chi_sq

    @property
    def converged_(self) -> bool:
        return self.fit_.curve.converged


class PolynomialRegressor(CurveRegressor):
    """Least-squares polynomial regression on all terms up to a total degree.

    `predict` uses an orthonormal basis, so it is accurate even if `coef_` is ill-conditioned.

    Parameters
    ----------
    degree : int, default=1
        The total degree.
    intercept : bool, default=True
        If False, the polynomial passes through the origin.
    min_norm : bool, default=False
        Whether to allow more terms than rows, as in `biasvar.polynomials`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        The coefficients, in the units of X. With one feature, they are in ascending powers,
        starting with the intercept.
    powers_ : ndarray of shape (n_terms, n_features)
        The exponent of each feature in each term. Absent for a minimum-norm interpolation.

    See Also
    --------
    CurveRegressor : The attributes and methods that all curves have.
    """

    def __init__(self, degree: int = 1, intercept: bool = True, min_norm: bool = False) -> None:
        self.degree = degree
        self.intercept = intercept
        self.min_norm = min_norm

    def _build_spec(self) -> CurveSpec:
        return PolynomialSpec.from_arguments(self.degree, self.intercept, self.min_norm)

    @property
    def powers_(self) -> Ints:
        if not isinstance(curve := self.fit_.curve, PolynomialFit):
            raise AttributeError("A minimum-norm fit has Legendre terms, and no powers_.")
        columns = range(self.n_features_in_)
        return np.array([[term.count(j) for j in columns] for term in curve.monomials])


class SplineRegressor(CurveRegressor):
    """A least-squares cubic spline of one feature, extrapolated linearly.

    Parameters
    ----------
    df : int, default=4
        The degrees of freedom, including the intercept, as in `biasvar.splines`.

    Attributes
    ----------
    coef_ : ndarray of shape (df,)
        The coefficients of the B-splines, which are named B1, B2, ... in `params_`.

    See Also
    --------
    CurveRegressor : The attributes and methods that all curves have.
    """

    def __init__(self, df: int = 4) -> None:
        self.df = df

    def _build_spec(self) -> CurveSpec:
        return SplineSpec.from_arguments(self.df)


class LawRegressor(CurveRegressor):
    """A parametric function, fitted by non-linear least squares.

    Parameters
    ----------
    f : callable or str
        A function ``f(x, a, b, ...)``, or the name of a law, as in `biasvar.law`.
    p0 : array-like or dict, default=None
        The starting values, in order or by parameter name.
    bounds : tuple or dict, default=None
        ``(low, high)``, or a dict that maps parameter names to ``(low, high)``.
    fixed : dict, default=None
        The values of parameters that are not fitted, by name.

    Attributes
    ----------
    params_ : dict of str to float
        The parameters, under their names in `f`. A fixed one has a standard error of 0.
    converged_ : bool
        Whether the optimizer converged.

    See Also
    --------
    CurveRegressor : The attributes and methods that all curves have.
    """

    def __init__(
        self,
        f: Callable[..., Any] | str,
        p0: object = None,
        bounds: object = None,
        fixed: object = None,
    ) -> None:
        self.f = f
        self.p0 = p0
        self.bounds = bounds
        self.fixed = fixed

    def _build_spec(self) -> CurveSpec:
        return LawSpec.from_arguments(self.f, self.p0, self.bounds, self.fixed)


def _build_dataset(x: Floats, y: Array, sample_weight: object) -> Dataset:
    """Return the rows that have a non-zero weight."""
    if sample_weight is None:
        return Dataset(x, y.astype(float), None)
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != y.shape or not weights.any():
        raise InputError("sample_weight needs a weight for each row, and not all zero.")
    return Dataset(x, y.astype(float), weights).take_subset(np.flatnonzero(weights))


def _is_scalar(value: Any) -> bool:
    return not is_frame(value) and not is_sparse(value) and np.asarray(value).ndim == 0


def _match_input_shape(original: Any, values: Array) -> Any:
    if not _is_scalar(original):
        return values
    return float(values[0]) if values.dtype.kind == "f" else values[0]


def _check_sigma(sigma: Any, count: int) -> Floats | None:
    if sigma is None:
        return None
    try:
        values = np.broadcast_to(np.asarray(sigma, dtype=float).ravel(), count)
    except TypeError, ValueError:
        values = np.array([np.nan])
    if not (values >= 0).all():
        raise InputError("sigma must be a standard deviation: one number, or one for each point.")
    return values
