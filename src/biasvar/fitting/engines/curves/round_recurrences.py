"""Fits to many training sets with one feature, each in the polynomials that are orthonormal on it.

This is `orthonormalize` with the simulation round as the last axis. It stays accurate where no
shared basis is well-conditioned, as with few rows per term.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from biasvar.models.curves.basis import PolynomialBasis
from biasvar.utils.arrays import Array, Floats

# A new term with a smaller norm, relative to x, is too close to a linear dependency to trust.
MIN_TERM_NORM = 1e-5


@dataclass(frozen=True, eq=False)
class RoundRecurrences:
    """The polynomials `norms[k + 1] * q[k + 1] = (x - shifts[k]) * q[k] - norms[k] * q[k - 1]`.

    `q[0]` is `1 / norms[0]`. Each array has a row per term and a column per round.
    """

    shifts: Floats
    norms: Floats
    # The coefficient of each polynomial in the fit.
    effects: Floats
    # The residual sum of squares of each degree.
    rss: Floats

    @classmethod
    def fit(cls, x: Floats, y: Floats, degree: int) -> tuple[Self, Array]:
        """Fit `x` and `y`, of shape (n_rounds, n_rows). Also return which rounds are accurate."""
        x, y = np.ascontiguousarray(x.T), np.ascontiguousarray(y.T)
        terms = np.empty((degree + 1, *x.shape))
        shifts, norms = np.empty((2, degree + 1, x.shape[1]))
        norms[0] = len(x) ** 0.5
        terms[0] = 1 / norms[0]
        for k in range(degree):
            term = np.multiply(x, terms[k], out=terms[k + 1])
            if k > 0:
                term -= norms[k] * terms[k - 1]
            np.einsum("ir,ir->r", term, terms[k], out=shifts[k])
            term -= shifts[k] * terms[k]
            # The recurrence alone loses orthogonality to rounding error.
            earlier = terms[: k + 1]
            term -= np.einsum("kr,kir->ir", np.einsum("kir,ir->kr", earlier, term), earlier)
            np.sqrt(np.einsum("ir,ir->r", term, term), out=norms[k + 1])
            term *= 1 / norms[k + 1]
        effects = np.einsum("kir,ir->kr", terms, y)
        residuals = y - np.einsum("kr,kir->ir", effects, terms)
        squares = np.vstack([np.einsum("ir,ir->r", residuals, residuals), effects[:0:-1] ** 2])
        is_accurate = (norms[1:] > MIN_TERM_NORM * np.abs(x).max(axis=0)).all(axis=0)
        return cls(shifts, norms, effects, squares.cumsum(axis=0)[::-1]), is_accurate

    def expand_terms(self, multiply_by_x: Floats, constant: Floats) -> Floats:
        """Return each polynomial times its effect, in shape (n_terms, len(constant), n_rounds).

        A polynomial is represented by a vector: its values at some points, or its coefficients in
        some basis. `constant` represents 1. `multiply_by_x` is the matrix of that operation, or a
        column of the points.
        """
        terms = np.empty((len(self.norms), len(constant), self.norms.shape[1]))
        terms[0] = constant[:, None] / self.norms[0]
        multiply = np.multiply if multiply_by_x.shape[1] == 1 else np.matmul
        for k in range(len(terms) - 1):
            term = multiply(multiply_by_x, terms[k], out=terms[k + 1])
            term -= self.shifts[k] * terms[k]
            if k > 0:
                term -= self.norms[k] * terms[k - 1]
            term /= self.norms[k + 1]
        terms *= self.effects[:, None]
        return terms

    def select_rounds(self, mask: Array) -> Self:
        return type(self)(**{name: values[:, mask] for name, values in vars(self).items()})


def build_multiplication_matrix(basis: PolynomialBasis) -> Floats:
    """Return the matrix that multiplies a polynomial by scaled x, as coefficients in `basis`.

    The basis has one feature, and the polynomial's degree must be below `basis.degree`.
    """
    matrix = np.zeros((basis.degree + 1, basis.degree + 1))
    for k, step in enumerate(basis.steps):
        start = max(k - 1, 0)  # as in `basis.evaluate`
        *earlier, leading = step.coef[0, start:].tolist()
        matrix[start : k + 2, k] = [value / -leading for value in (*earlier, -1)]
    return matrix
