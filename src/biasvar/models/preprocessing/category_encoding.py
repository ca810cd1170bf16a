"""Integer codes and target encoding for a categorical feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from biasvar.data.values.operations import factorize, is_missing
from biasvar.utils.arrays import Array, Floats, Ints

CROSS_FIT_FOLD_COUNT = 5
# A categorical feature with more categories than this has high cardinality.
MAX_DENSE_CATEGORIES = 40


@dataclass(frozen=True, eq=False)
class Categories:
    """A feature's training categories, most frequent first. Missing is a category."""

    index: pd.Index[str]
    counts: Ints

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def has_high_cardinality(self) -> bool:
        return len(self) > MAX_DENSE_CATEGORIES

    @classmethod
    def fit_encode(cls, column: Array) -> tuple[Categories, Ints]:
        """Return the categories of `column`, and the code of each of its values."""
        codes, uniques = _factorize_with_missing(column)
        counts = np.bincount(codes)
        order = np.argsort(-counts, kind="stable")
        return cls(pd.Index(uniques[order], dtype=object), counts[order]), np.argsort(order)[codes]

    def encode(self, column: Array) -> Ints:
        """Return the code of each value, or -1 for a category that was not seen in training."""
        if len(column) == 1 and isinstance(label := column[0], str):  # Ten times as fast.
            return np.array([self.index.get_loc(label) if label in self.index else -1])
        codes, uniques = _factorize_with_missing(column)
        return np.asarray(self.index.get_indexer(pd.Index(uniques, dtype=object))[codes])


def _factorize_with_missing(column: Array) -> tuple[Ints, Array]:
    codes, uniques = factorize(column)
    return codes, np.where(is_missing(uniques), np.nan, uniques.astype(object))


def build_sparse_indicators(codes: Ints, width: int) -> Any:
    """Return a sparse one-hot encoding of the first `width` categories."""
    is_encoded = (codes >= 0) & (codes < width)
    row_starts = np.append(0, is_encoded.cumsum())
    arrays = np.ones(row_starts[-1]), codes[is_encoded], row_starts
    return sparse.csr_matrix(arrays, (len(codes), width))


def compute_category_means(codes: Ints, targets: Floats, n_categories: int) -> Floats:
    """Return each category's mean of the centered `targets`, with empirical Bayes shrinkage to 0.

    The shape is (n_categories + 1, n_targets): a last row of zeros is for the unseen code -1.
    scikit-learn's `TargetEncoder` would not shrink a category that has one row, or one class.
    """
    counts = np.bincount(codes, minlength=n_categories + 1)[:, None]
    sums = np.column_stack([np.bincount(codes, target, n_categories + 1) for target in targets.T])
    total_variance = (targets**2).mean(axis=0)
    within_variance = total_variance
    if (dof := len(codes) - np.count_nonzero(counts)) > 0:
        residuals = targets - (sums / counts.clip(1))[codes]
        within_variance = (residuals**2).sum(axis=0) / dof
    between_variance = np.maximum(total_variance - within_variance, 0.01 * total_variance)
    prior_count = within_variance / (between_variance + np.finfo(float).tiny)
    return np.asarray(sums / np.maximum(counts + prior_count, 1))


def compute_out_of_fold_means(codes: Ints, targets: Floats, n_categories: int) -> Floats:
    """Return each row's category mean from the other folds, so that its target does not leak."""
    fold_ids = np.arange(len(codes)) % CROSS_FIT_FOLD_COUNT
    means = np.zeros_like(targets)
    for fold_id in range(CROSS_FIT_FOLD_COUNT):
        is_test = fold_ids == fold_id
        fold_means = compute_category_means(codes[~is_test], targets[~is_test], n_categories)
        means[is_test] = fold_means[codes[is_test]]
    return means
