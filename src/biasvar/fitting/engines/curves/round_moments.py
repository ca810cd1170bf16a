"""Gram matrices of many training sets with one feature, from their Chebyshev moments.

Since T_i T_j = (T_(i+j) + T_|i-j|) / 2, a Gram matrix of degree d has only 2d + 1 independent sums.
"""

import numpy as np

from biasvar.models.curves.basis import PolynomialBasis, RecurrenceStep
from biasvar.utils.arrays import Floats

# The terms of this many rows stay in the processor's cache.
ROWS_PER_CHUNK = 12_000


def build_chebyshev_basis(low: float, high: float, degree: int) -> PolynomialBasis:
    """Return T_0 to T_degree on [`low`, `high`], which are well-conditioned for uniform x."""
    # Row k - 1 is the step to T_k: T_1 = x T_0, and T_k = 2 x T_(k-1) - T_(k-2).
    coef = 2 * np.eye(degree, degree + 1, 1) - np.eye(degree, degree + 1, -1)
    coef[0, 1] = 1
    indices = np.arange(degree)
    steps = tuple(
        RecurrenceStep(indices[:1], indices[k : k + 1], coef[k : k + 1, : k + 2])
        for k in range(degree)
    )
    monomials = tuple((0,) * k for k in range(degree + 1))
    center, scale = np.array([[(low + high) / 2], [(high - low) / 2]])
    return PolynomialBasis(center, scale, monomials, steps, ())


def compute_gram_matrices(basis: PolynomialBasis, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return the cross-products of a Chebyshev `basis` with itself and `y`, and those of `y`.

    `x` and `y` have shape (n_rounds, n_rows). The results have shapes
    (n_terms, n_terms + 1, n_rounds) and (n_rounds,). The degree must be at least 1.
    """
    degree, (n_rounds, n_rows) = basis.degree, x.shape
    rounds_per_chunk = min(max(ROWS_PER_CHUNK // n_rows, 1), n_rounds)
    # The rows are T_0 to T_degree, y and T_0 again, so that the last three are adjacent.
    buffer = np.empty((degree + 3, rounds_per_chunk, n_rows))
    buffer[0] = buffer[-1] = 1
    products = np.empty((3, n_rounds, degree + 2))
    for start in range(0, n_rounds, rounds_per_chunk):
        chunk = slice(start, start + rounds_per_chunk)
        columns = buffer[:, : len(x[chunk])]
        terms = list(columns)
        np.subtract(x[chunk], basis.center[0], out=terms[1])
        terms[1] *= 1 / basis.scale[0]
        doubled_x = terms[1] + terms[1]
        for k in range(2, degree + 1):
            np.multiply(doubled_x, terms[k - 1], out=terms[k])
            terms[k] -= terms[k - 2]
        terms[-2][:] = y[chunk]
        # For so few vectors, this is twice as fast as a matrix product.
        np.matvec(columns[:-1].swapaxes(0, 1), columns[-3:], out=products[:, chunk])

    with_last_term, with_y, sums = products.mT
    moments = np.concatenate([sums[:degree], 2 * with_last_term[:-1] - sums[degree::-1]]) / 2
    i, j = np.indices((degree + 1, degree + 1))
    gram = np.concatenate([moments[i + j] + moments[abs(i - j)], with_y[:-1, None]], axis=1)
    return gram, with_y[-1]
