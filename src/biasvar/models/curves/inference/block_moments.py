"""Cross-products of a least-squares fit's terms and residuals, within blocks of rows."""

from dataclasses import dataclass

import numpy as np

from biasvar.utils.arrays import Floats, Ints

# The number of blocks is limited so that their Gram matrices hold about this many values in all.
MAX_GRAM_SIZE = 10**7
MIN_BLOCK_LIMIT = 16


@dataclass(frozen=True, eq=False)
class BlockMoments:
    """The first axis of each array, except `block_ids`, is the block."""

    block_ids: Ints
    gram: Floats
    # Sums of terms times residuals.
    scores: Floats
    # Sums of the terms and of the residuals, over the square root of the block's row count.
    term_sums: Floats
    residual_sums: Floats

    @classmethod
    def from_rows(cls, block_ids: Ints, terms: Floats, residuals: Floats) -> BlockMoments:
        """Compute from `terms` of shape (n_terms, n_rows). `block_ids` are 0, 1, 2, ..."""
        row_counts = np.bincount(block_ids)
        order = np.argsort(block_ids, kind="stable")
        rows = np.vstack([terms, residuals, np.ones(len(residuals))]).T[order]
        blocks = np.split(rows, row_counts.cumsum()[:-1])
        products = np.array([block.T @ block for block in blocks])
        sums = products[:, -1] / np.sqrt(row_counts)[:, None]
        gram, scores = products[:, :-2, :-2], products[:, -2, :-2]
        return cls(block_ids, gram, scores, sums[:, :-2], sums[:, -2])


def limit_block_count(max_count: int, term_count: int) -> int:
    return min(max_count, max(MAX_GRAM_SIZE // term_count**2, MIN_BLOCK_LIMIT))


def apply_matrix_power(matrix: Floats, exponent: float) -> Floats:
    """Raise a symmetric matrix to `exponent`, with its non-positive eigenvalues set to 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    powers = np.power(eigenvalues, exponent, out=np.zeros(len(matrix)), where=eigenvalues > 0)
    return np.asarray((eigenvectors * powers) @ eigenvectors.T)
