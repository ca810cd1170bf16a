"""A polynomial basis that is orthonormal on given points (Vandermonde with Arnoldi).

Monomials lose all precision by about degree 10. Here each term is a feature times an earlier term,
orthogonalized against all earlier terms, so the origin, units and distribution of x do not matter.
Terms are ordered by total degree, so the leading terms of a basis span every lower degree.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from biasvar.utils import limits
from biasvar.utils.arrays import Array, Floats, Ints

# A term is linearly dependent if orthogonalization leaves less than this fraction of its norm.
DEPENDENCE_TOLERANCE = 1e-10

# The sorted indices of the features in a product: (0, 0, 1) is x0² x1.
Monomial = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class RecurrenceStep:
    """The terms of one degree are `coef @ [earlier terms; x[columns] * terms[parents]]`."""

    columns: Ints
    parents: Ints
    coef: Floats


@dataclass(frozen=True, eq=False)
class LinearDependency:
    """A product that added no term, because `x[column] * terms[parent] == coef @ terms`."""

    degree: int
    column: int
    parent: int
    coef: Floats


@dataclass(frozen=True, eq=False)
class PolynomialBasis:
    center: Floats
    scale: Floats
    monomials: tuple[Monomial, ...]
    steps: tuple[RecurrenceStep, ...]
    dependencies: tuple[LinearDependency, ...]

    @property
    def degree(self) -> int:
        """The highest degree that adds an independent term on the training points."""
        return len(self.steps)

    @property
    def term_counts(self) -> Ints:
        """The number of terms up to each degree."""
        return np.cumsum([1, *(len(step.columns) for step in self.steps)])

    def evaluate(self, x: Floats, spare_rows: int = 0) -> Floats:
        """Return the terms in the dtype of `x`, of shape (n_terms + spare_rows, n_points).

        The spare rows are uninitialized, for the caller's use.
        """
        scaled = ((x - self.center) / self.scale).T
        terms = np.empty((len(self.monomials) + spare_rows, len(x)), dtype=scaled.dtype)
        terms[0] = 1
        for step in self.steps:
            count, stop = step.coef.shape
            if len(scaled) == 1:
                # With one feature, the three-term recurrence needs only the last two terms.
                np.multiply(scaled[0], terms[stop - 2], out=terms[stop - 1])
                start = max(stop - 3, 0)
            else:
                terms[stop - count : stop] = scaled[step.columns] * terms[step.parents]
                start = 0
            terms[stop - count : stop] = step.coef[:, start:] @ terms[start:stop]
        return terms

    def find_determined_degree(self, x: Floats, terms: Floats) -> int:
        """Return the highest degree whose values at `x` the training points determine."""
        for dependency in self.dependencies:
            column = dependency.column
            product = (x[:, column] - self.center[column]) / self.scale[column]
            product = product * terms[dependency.parent]
            discrepancy = np.abs(product - dependency.coef @ terms[: len(dependency.coef)])
            if (discrepancy > 1e-6 * (1 + np.abs(product))).any():
                return min(dependency.degree - 1, self.degree)
        return self.degree

    def to_power_basis(self) -> tuple[list[Monomial], Array]:
        """Return the monomials of unscaled x, and each term's coefficients as long doubles."""
        powers = [m for d in range(self.degree + 1) for m in _list_monomials(len(self.center), d)]
        position = {monomial: index for index, monomial in enumerate(powers)}
        lower = [monomial for monomial in powers if len(monomial) < self.degree]
        terms = np.zeros((len(self.monomials), len(powers)), dtype=np.longdouble)
        terms[0, 0] = 1
        for step in self.steps:
            count, stop = step.coef.shape
            for row, column, parent in zip(
                terms[stop - count : stop], step.columns, step.parents, strict=True
            ):
                raised = [position[tuple(sorted((*monomial, column)))] for monomial in lower]
                row[raised] = terms[parent, : len(lower)]
                row[:] = (row - self.center[column] * terms[parent]) / self.scale[column]
            terms[stop - count : stop] = step.coef @ terms[:stop]
        return powers, terms


def count_terms(n_features: int, degree: int) -> int:
    count = math.comb(n_features + degree, degree)
    limits.TERMS.check(count)
    return count


def orthonormalize(
    x: Floats, degree: int, weights: Floats | None = None
) -> tuple[PolynomialBasis, Floats]:
    """Return a basis up to `degree` and its terms at `x`, orthonormal under the weighted mean."""
    normalized_weights = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    weighted_x = x if weights is None else x[weights > 0]
    center, scale = _compute_scaling(weighted_x)
    scaled = ((x - center) / scale).T
    if x.shape[1] == 1 and len(np.unique(weighted_x[:1000])) <= degree:
        degree = min(degree, len(np.unique(weighted_x)) - 1)

    max_term_count = min(count_terms(x.shape[1], degree), len(x))
    limits.TABLE_VALUES.check(max_term_count * len(x))
    terms = np.empty((max_term_count + 1, len(x)))
    terms[0] = 1
    indices: dict[Monomial, int] = {(): 0}
    steps: list[RecurrenceStep] = []
    dependencies: list[LinearDependency] = []
    for term_degree in range(1, degree + 1):
        first = len(indices)
        columns, parents, recurrences = [], [], []
        for monomial in _list_monomials(x.shape[1], term_degree):
            if any(monomial[:i] + monomial[i + 1 :] not in indices for i in range(term_degree)):
                continue  # a multiple of a dependent term is dependent too
            size = len(indices)
            column, parent = monomial[-1], indices[monomial[:-1]]
            term = scaled[column] * terms[parent]
            norm = math.sqrt(normalized_weights @ (term * term))
            recurrence = _remove_projections(term, terms[:size], normalized_weights)
            if recurrence[size] <= DEPENDENCE_TOLERANCE * norm or size == len(weighted_x):
                dependencies.append(
                    LinearDependency(term_degree, column, parent, recurrence[:size])
                )
                continue
            terms[size] = term / recurrence[size]
            indices[monomial] = size
            columns.append(column)
            parents.append(parent)
            recurrences.append(recurrence)
        if not columns:
            break
        coef = _solve_step(recurrences, first)
        steps.append(RecurrenceStep(np.array(columns), np.array(parents), coef))
    basis = PolynomialBasis(center, scale, tuple(indices), tuple(steps), tuple(dependencies))
    return basis, terms[: len(indices)]


def _compute_scaling(x: Floats) -> tuple[Floats, Floats]:
    """Return a center and a scale that map `x` into [-1, 1]."""
    # Centering on the median preserves the precision of most points if a few are outliers.
    subsample = np.sort(x[:: len(x) // 1000 + 1], axis=0)
    center = subsample[len(subsample) // 2]
    scale = np.abs(x - center).max(axis=0)
    scale[scale == 0] = 1
    return center, scale


def _remove_projections(term: Floats, earlier_terms: Floats, weights: Floats) -> Floats:
    """Orthogonalize `term` in place. Return its projections, followed by its remaining norm."""
    recurrence = np.zeros(len(earlier_terms) + 1)
    for _ in range(2):  # the second pass removes the rounding error of the first
        projection = earlier_terms @ (term * weights)
        term -= projection @ earlier_terms
        recurrence[:-1] += projection
    recurrence[-1] = math.sqrt(weights @ (term * term))
    return recurrence


def _solve_step(recurrences: Sequence[Floats], first: int) -> Floats:
    """Invert `recurrences`, which give products from terms, to give terms from products."""
    coef = np.zeros((len(recurrences), first + len(recurrences)))
    for index, recurrence in enumerate(recurrences):
        coef[index, :first] = -recurrence[:first]
        coef[index, first + index] = 1
        coef[index] = (coef[index] - recurrence[first:-1] @ coef[:index]) / recurrence[-1]
    return coef


def _list_monomials(n_features: int, degree: int) -> list[Monomial]:
    return list(combinations_with_replacement(range(n_features), degree))


def format_monomial(monomial: Monomial, names: list[str]) -> str:
    return "·".join(
        names[column] + (f"^{power}" if power > 1 else "")
        for column, power in Counter(monomial).items()
    )
