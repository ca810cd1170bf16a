"""Least-squares fitting of one polynomial, with coefficients in the units of the features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.models.curves.base import (
    Curve,
    CurveParameters,
    CurveSpec,
    compute_sqrt_weights,
    format_underdetermined_message,
    require_one_column,
)
from biasvar.models.curves.basis import (
    Monomial,
    PolynomialBasis,
    count_terms,
    format_monomial,
    orthonormalize,
)
from biasvar.utils import limits
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.checks import check_integer
from biasvar.utils.errors import InputError

# In a larger design matrix, the rounding error is negligible compared with the standard errors.
MAX_REFINEMENT_SIZE = 10**6


@dataclass(frozen=True)
class PolynomialSpec(CurveSpec):
    degree: int
    intercept: bool
    min_norm: bool

    @classmethod
    def from_arguments(cls, degree: object, intercept: bool, min_norm: bool) -> Self:
        """Validate the user's arguments."""
        if min_norm and not intercept:
            raise InputError(
                "A minimum-norm polynomial has an intercept. Drop one of the two options."
            )
        name = "A degree" if intercept else "A degree without an intercept"
        checked_degree = check_integer(degree, name, int(not intercept))
        (limits.TERMS if min_norm else limits.DEGREE).check(checked_degree)
        return cls(checked_degree, intercept, min_norm)

    def fit(self, sample: Sample) -> Curve:
        if self.min_norm and self.degree >= len(np.unique(sample.X)):
            return MinNormPolynomial.fit(sample, self.degree)
        return fit_polynomial(sample, self.degree, self.intercept)

    def count_coefficients(self, n_features: int) -> int:
        return count_terms(n_features, self.degree) - (not self.intercept)

    def prepare_for_table(self, X: Table) -> Self:
        if self.min_norm:
            require_one_column(X, "A minimum-norm polynomial")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialFit(Curve):
    basis: PolynomialBasis
    # Without an intercept: the linear combinations of the basis terms that are 0 at the origin.
    constraint: Floats | None
    coordinates: Floats
    n_rows: int

    def predict(self, x: Floats) -> Floats:
        return np.asarray(self.coordinates.astype(float) @ self.compute_jacobian(x))

    def compute_jacobian(self, x: Floats) -> Floats:
        terms = self.basis.evaluate(x)
        if self.basis.find_determined_degree(x, terms) < self.basis.degree:
            raise InputError(
                format_underdetermined_message(f"degree {self.basis.degree}", self.n_rows)
            )
        if self.constraint is None:
            return terms
        # Subtracting the terms at the origin removes the constraint's rounding error.
        return np.asarray(self.constraint @ (terms - self.basis.evaluate(0 * x[:1])))

    @cached_property
    def _power_basis(self) -> tuple[list[Monomial], Floats]:
        monomials, terms = self.basis.to_power_basis()
        if self.constraint is not None:
            terms = self.constraint @ terms
            terms[:, 0] = 0
        return monomials, terms

    @property
    def monomials(self) -> list[Monomial]:
        return self._power_basis[0]

    @property
    def coefficients(self) -> Floats:
        """One for each of `monomials`. With one feature, they are in ascending powers."""
        return np.asarray((self.coordinates @ self._power_basis[1]).astype(float) + 0.0)

    def get_parameters(self, columns: list[str]) -> CurveParameters:
        names = tuple(format_monomial(monomial, columns) or "1" for monomial in self.monomials)
        return CurveParameters(names, self.coefficients, self._power_basis[1].T)

    def __repr__(self) -> str:
        formatted = ", ".join(f"{value:.6g}" for value in self.coefficients)
        return f"PolynomialFit(degree={self.basis.degree}, coefficients=[{formatted}])"


def fit_polynomial(sample: Sample, degree: int, intercept: bool = True) -> PolynomialFit:
    x, y, weights = sample.X, sample.y, sample.weights
    if not intercept:
        # Add the origin as a row. It has no effect on polynomials that are 0 there.
        x, y = np.vstack([x, 0 * x[:1]]), np.append(y, 0.0)
        weights = None if weights is None else np.append(weights, weights.mean())
    basis, terms = orthonormalize(x, degree, weights)
    if basis.degree < degree:
        raise InputError(format_underdetermined_message(f"degree {degree}", len(sample)))
    constraint = None if intercept else np.linalg.svd(terms[:, -1:].T)[2][1:]
    normalized_weights = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    design = terms if constraint is None else constraint @ terms
    coordinates = design @ (normalized_weights * y)

    if terms.size <= MAX_REFINEMENT_SIZE:
        # Conversion to powers of x amplifies rounding errors, so refine in extended precision.
        extended = basis.evaluate(x.astype(np.longdouble))
        if np.abs(extended - terms).max() < 1e-9:
            if constraint is not None:
                extended = constraint @ (extended - extended[:, -1:])
            for _ in range(2):
                residuals = y - coordinates @ extended
                coordinates = coordinates + extended @ (normalized_weights * residuals)
    return PolynomialFit(basis, constraint, coordinates, len(sample))


@dataclass(frozen=True, eq=False)
class MinNormPolynomial(Curve):
    """The least-squares polynomial whose Legendre coefficients have the smallest norm."""

    low: float
    high: float
    coordinates: Floats

    @classmethod
    def fit(cls, sample: Sample, degree: int) -> MinNormPolynomial:
        limits.TABLE_VALUES.check(len(sample) * degree)
        unfitted = cls(sample.X.min(), sample.X.max(), np.zeros(degree + 1))
        sqrt_weights = compute_sqrt_weights(sample)
        design = (unfitted.compute_jacobian(sample.X) * sqrt_weights).T
        return cls(unfitted.low, unfitted.high, np.linalg.lstsq(design, sample.y * sqrt_weights)[0])

    def predict(self, x: Floats) -> Floats:
        return np.asarray(self.coordinates @ self.compute_jacobian(x))

    def compute_jacobian(self, x: Floats) -> Floats:
        # High degrees diverge outside the training range, so the curve is constant there.
        scaled = (2 * x[:, 0] - self.low - self.high) / ((self.high - self.low) or 1.0)
        degree = len(self.coordinates) - 1
        return np.asarray(np.polynomial.legendre.legvander(scaled.clip(-1, 1), degree).T)

    def get_parameters(self, columns: list[str]) -> CurveParameters:
        names = tuple(f"P{degree}" for degree in range(len(self.coordinates)))
        return CurveParameters(names, self.coordinates, np.eye(len(names)))
