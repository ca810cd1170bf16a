"""Subsets of each fold's training rows, for estimating variance and learning curves.

A subset level is a few training sets of one size. Disjoint subsets are independent training sets,
so the variance between their fits is the true variance at that size. Bootstrap samples would
instead put duplicate rows in a training set.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.interleave import interleave_blocks
from biasvar.data.splitters.row_order import RowOrder, shuffle_rows
from biasvar.data.splitters.splits import FoldSplitter, Partition, TrainingSet, concatenate_rows
from biasvar.utils.arrays import Ints
from biasvar.utils.errors import InputError
from biasvar.utils.seeds import make_rng

# The levels that always come first: a fold's training rows, their halves, their quarters, and two
# overlapping sets, which omit different fifths of those rows (quarters, with cyclic partitions).
FOLD_LEVEL, HALF_LEVEL, QUARTER_LEVEL, OVERLAP_LEVEL = range(4)
FIXED_LEVEL_COUNT = 4
MIN_GROUP_COUNT = 8

Span = tuple[int, int]


@dataclass(frozen=True, eq=False)
class SubsetSplitter:
    data: Dataset
    folds: FoldSplitter
    seed: int
    # The row counts of further levels, for a learning curve. Each has two disjoint sets if they
    # fit.
    sizes: tuple[int, ...] = ()
    # In a time series that drifts, the number of consecutive rows that stay in one subset.
    block_length: int | None = None

    def build_subset_levels(self, fold: int) -> list[list[TrainingSet]]:
        """Build one fold's training sets, by level."""
        rows = concatenate_rows(self.folds.splits[fold].train)
        order = self._order_rows(rows, fold)
        quarters = order.compute_even_boundaries(4)
        fifths = order.compute_even_boundaries(5)
        spans: list[list[Span]] = [
            [(0, len(rows))],
            list(pairwise(quarters[::2])),
            list(pairwise(quarters)),
            [(0, fifths[4]), (fifths[1], len(rows))],
            *(self._compute_spans(size, order) for size in self.sizes),
        ]
        if self.data.time is None:
            return _build_sets_from_partitions(rows[order.rows], spans)
        # A model may validate on its last rows, so each set keeps the fold's time order.
        return [
            [(Partition(rows[np.sort(order.rows[start:stop])]),) for start, stop in level]
            for level in spans
        ]

    def _order_rows(self, rows: Ints, fold: int) -> RowOrder:
        data = self.data
        group_ids = None if data.group_ids is None else data.group_ids[rows]
        rng = make_rng(self.seed, "subsets", fold)
        if data.time is not None:
            return interleave_blocks(rng, data.time[rows], group_ids, self.block_length)
        classes = None if data.labels is None else data.y[rows]
        return shuffle_rows(rng, len(rows), group_ids, classes)

    def _compute_spans(self, size: int, order: RowOrder) -> list[Span]:
        """Return a span of `size` rows at the end of `order`, and a disjoint one if it fits."""
        row_count = len(order.rows)
        # Expanding-window folds differ in size, so there `size` is relative to their mean size.
        fold_size = size if self.data.time is None else size * row_count / self.folds.n_train
        # A span holds at least one row or group.
        min_stop, max_start = 1, row_count - 1
        if order.group_boundaries is not None:
            min_stop, max_start = order.group_boundaries[[1, -2]].tolist()
        stop = max(order.find_nearest_boundary(min(fold_size, row_count)), min_stop)
        start = min(order.find_nearest_boundary(max(row_count - fold_size, 0)), max_start)
        return [(start, row_count), (0, stop)] if stop <= start else [(start, row_count)]


def check_group_count(data: Dataset) -> None:
    if data.n_groups < MIN_GROUP_COUNT:
        raise InputError(
            f"Too few groups: {data.n_groups}. The decomposition needs at least "
            f"{MIN_GROUP_COUNT}, to fit on separate sets of them. Use cross-validation alone, or "
            "collect more groups."
        )


def _build_sets_from_partitions(rows: Ints, spans: list[list[Span]]) -> list[list[TrainingSet]]:
    """Partition `rows` at every span's ends, so that the training sets share their partitions."""
    boundaries = sorted({boundary for level in spans for span in level for boundary in span})
    partitions = tuple(Partition(rows[start:stop]) for start, stop in pairwise(boundaries))
    return [
        [partitions[boundaries.index(start) : boundaries.index(stop)] for start, stop in level]
        for level in spans
    ]
