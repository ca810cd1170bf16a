"""Encoded features in blocks, and how they are joined into a model's input matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from biasvar.models.preprocessing.category_encoding import (
    MAX_DENSE_CATEGORIES,
    Categories,
    build_sparse_indicators,
)
from biasvar.models.preprocessing.numeric_encoding import select_informative_indicators
from biasvar.utils.arrays import Array, Floats, Ints, Table

# A linear model fits a row exactly if that row has its own indicator, and so learns nothing from
# it. Single-row categories get no indicator if they cover more than this fraction of the rows.
MAX_SINGLETON_FRACTION = 0.25
# With a larger fraction of nonzero values, a sparse matrix saves little memory, and its iterative
# solvers are far slower than the direct ones.
MAX_SPARSE_DENSITY = 1 / 3


@dataclass(frozen=True, eq=False)
class FeatureBlocks:
    """The encoded features of some rows, in blocks from which each model's input is assembled."""

    # The numeric features in their original units, with NaN for missing values.
    raw: Floats
    # The numeric, date and cyclic features, imputed and standardized.
    scaled: Floats
    missing_indicators: Array
    # The target encodings of the high-cardinality features, and of the text features. For training
    # rows they are computed out of fold.
    category_means: Floats
    text_scores: Floats
    # For each categorical feature. Code 0 is the most frequent category.
    category_codes: list[Ints]
    # A sparse matrix for each text feature.
    tfidf: list[Any]


@dataclass(frozen=True, eq=False)
class Assembler:
    """Selects the columns of a model's input from `FeatureBlocks`, and concatenates them."""

    # The indices of the missing-value indicators to keep.
    indicator_indices: Ints | slice
    # For each categorical feature, the number of its most frequent categories to one-hot encode.
    one_hot_widths: list[int]
    uses_category_means: bool
    is_sparse: bool

    @classmethod
    def from_categories(cls, categories: Sequence[Categories]) -> Self:
        """Return the assembler for any model but a linear one."""
        widths = [min(len(one), MAX_DENSE_CATEGORIES) for one in categories]
        return cls(slice(None), widths, uses_category_means=True, is_sparse=False)

    @classmethod
    def fit_linear(
        cls,
        blocks: FeatureBlocks,
        categories: Sequence[Categories],
        get_targets: Callable[[], Floats],
    ) -> Self:
        """Return the assembler for a linear model, from the `blocks` of its training rows."""
        indices = select_informative_indicators(
            blocks.missing_indicators, blocks.scaled, get_targets
        )
        widths = list(map(_count_linear_indicators, categories))
        dense_count = blocks.scaled.shape[1] + len(indices) + blocks.text_scores.shape[1]
        max_nonzero_count = MAX_SPARSE_DENSITY * (dense_count + sum(widths))
        has_high_cardinality = any(one.has_high_cardinality for one in categories)
        is_sparse = has_high_cardinality and dense_count + len(widths) <= max_nonzero_count
        return cls(indices, widths, uses_category_means=False, is_sparse=is_sparse)

    def assemble(self, blocks: FeatureBlocks) -> Table:
        dense_blocks = [blocks.scaled, blocks.missing_indicators[:, self.indicator_indices]]
        if self.uses_category_means:
            dense_blocks.append(blocks.category_means)
        dense_blocks.append(blocks.text_scores)
        encode = build_sparse_indicators if self.is_sparse else _build_dense_indicators
        one_hot = map(encode, blocks.category_codes, self.one_hot_widths, strict=True)
        if self.is_sparse:
            numbers = sparse.csr_matrix(np.hstack(dense_blocks, dtype=float))
            return sparse.hstack([numbers, *one_hot], "csr", float)
        matrix = np.hstack([*dense_blocks, *one_hot], dtype=float)
        # Uninformative text yields no feature, and a model needs at least one.
        return matrix if matrix.shape[1] else np.zeros((len(matrix), 1))


def _build_dense_indicators(codes: Ints, width: int) -> Any:
    return codes[:, None] == np.arange(width)


def _count_linear_indicators(categories: Categories) -> int:
    singleton_count = int(np.sum(categories.counts == 1))
    if singleton_count <= MAX_SINGLETON_FRACTION * categories.counts.sum():
        return len(categories)
    return max(min(len(categories), MAX_DENSE_CATEGORIES), len(categories) - singleton_count)
