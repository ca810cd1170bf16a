"""Triangular factorization of many small least-squares problems at once.

The simulation round is the last axis of each factor, so every step is one vector operation.
"""

import numpy as np

from biasvar.utils.arrays import Array, Floats

# Up to these condition numbers, about ten digits are correct. Forming the Gram matrix squares the
# condition number.
MAX_GRAM_CONDITION = 100.0
MAX_QR_CONDITION = 1e5
# With fewer rows per term, most rounds are too ill-conditioned for a Cholesky factorization.
MIN_ROWS_PER_TERM = 3.5


def factorize_batch(design: Floats) -> tuple[Floats, Floats, Array]:
    """Factorize `design`, of shape (n_rounds, n_terms + 1, n_rows), whose last term is the target.

    Return R with the target's column appended, the inverse of R, and a mask of the rounds that are
    well-conditioned.
    """
    if design.shape[2] < MIN_ROWS_PER_TERM * design.shape[1]:
        return _invert_factors(_factorize_by_qr(design), MAX_QR_CONDITION)
    gram = np.ascontiguousarray((design[:, :-1] @ design.mT).transpose(1, 2, 0))
    factor, inverse, is_accurate = factorize_gram(gram)
    if (needs_qr := ~is_accurate).any():
        qr_factors = _invert_factors(_factorize_by_qr(design[needs_qr]), MAX_QR_CONDITION)
        factor[..., needs_qr], inverse[..., needs_qr], is_accurate[needs_qr] = qr_factors
    return factor, inverse, is_accurate


def factorize_gram(gram: Floats) -> tuple[Floats, Floats, Array]:
    """Like `factorize_batch`, from cross-products of shape (n_terms, n_terms + 1, n_rounds).

    `gram` is overwritten.
    """
    return _invert_factors(_factorize_by_cholesky(gram), 3 * MAX_GRAM_CONDITION)


def _factorize_by_qr(design: Floats) -> Floats:
    """Return R. Its entries below the diagonal are Householder vectors, of magnitude at most 1."""
    return np.ascontiguousarray(np.linalg.qr(design.mT, mode="raw")[0].T[: design.shape[1] - 1])


def _factorize_by_cholesky(factor: Floats) -> Floats:
    for row in range(len(factor)):
        factor[row, row:] -= np.einsum("jr,jkr->kr", factor[:row, row], factor[:row, row:])
        factor[row, row:] /= np.sqrt(factor[row, row])
        factor[row, :row] = 0
    return factor


def _invert_factors(factor: Floats, max_condition: float) -> tuple[Floats, Floats, Array]:
    """Invert by back substitution, and estimate each condition number from the largest entries."""
    n_terms = len(factor)
    inverse = np.zeros((n_terms, n_terms, factor.shape[2]))
    for row in reversed(range(n_terms)):
        below = slice(row + 1, n_terms)
        inverse[row, row] = -1
        np.einsum("jr,jkr->kr", factor[row, below], inverse[below, below], out=inverse[row, below])
        inverse[row, row:] /= -factor[row, row]
    condition = np.abs(inverse).max(axis=(0, 1)) * np.abs(factor[:, :n_terms]).max(axis=(0, 1))
    return factor, inverse, condition < max_condition
