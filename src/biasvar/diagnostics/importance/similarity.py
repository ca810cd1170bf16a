"""How well features stand in for each other, and the groups of near-duplicates."""

from collections.abc import Sequence

import numpy as np

from biasvar.diagnostics.importance.bases import FeatureBasis
from biasvar.utils.arrays import Floats

# Features that explain this fraction of each other's variance are near-duplicates.
MIN_DUPLICATE_R_SQUARED = 0.9


def compute_r_squared(bases: Sequence[FeatureBasis]) -> Floats:
    """Return at [i, j] the fraction of feature i that feature j explains, adjusted for chance."""
    signatures = [_orthonormalize(basis.signature) for basis in bases]
    spans = [_orthonormalize(basis.span) for basis in bases]
    signature_sizes, span_sizes = (
        np.array([block.shape[1] for block in blocks]) for blocks in (signatures, spans)
    )
    squares = (np.hstack(signatures).T @ np.hstack(spans)) ** 2
    squares = np.add.reduceat(squares, signature_sizes.cumsum() - signature_sizes, axis=0)
    squares = np.add.reduceat(squares, span_sizes.cumsum() - span_sizes, axis=1)
    chance = span_sizes / len(spans[0])
    return np.asarray((squares / signature_sizes[:, None] - chance) / (1 - chance))


def group_duplicates(r_squared: Floats) -> list[list[int]]:
    """Partition the features, so that every two in a group are near-duplicates."""
    is_duplicate = np.minimum(r_squared, r_squared.T) >= MIN_DUPLICATE_R_SQUARED
    groups: dict[int, list[int]] = {}
    for index, row in enumerate(is_duplicate):
        earlier = np.flatnonzero(row[:index]).tolist()
        first = next((i for i in earlier if i in groups and row[groups[i]].all()), index)
        groups.setdefault(first, []).append(index)
    return list(groups.values())


def _orthonormalize(columns: Floats) -> Floats:
    """Return an orthonormal basis of `columns`, or one zero column if there are none."""
    if not columns.shape[1]:
        return np.zeros((len(columns), 1))
    eigenvalues, eigenvectors = np.linalg.eigh(columns.T @ columns)
    is_retained = eigenvalues > 1e-9 * eigenvalues[-1]
    return np.asarray(columns @ (eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained])))
