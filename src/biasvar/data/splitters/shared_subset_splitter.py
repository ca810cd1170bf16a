"""Training subsets that several folds share, which halves the fits of a decomposition.

The table's five partitions are arranged in a cycle. One partition is a quarter of the training rows
of four folds, two adjacent partitions are a half for two folds, and three are an overlapping set.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, compress

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT, build_default_splitter
from biasvar.data.splitters.splits import FoldSplitter, Partition, Split, TrainingSet
from biasvar.data.splitters.subset_splitter import (
    FIXED_LEVEL_COUNT,
    OVERLAP_LEVEL,
    SubsetSplitter,
    check_group_count,
)
from biasvar.utils.arrays import Array, Ints
from biasvar.utils.seeds import make_rng

# Beyond these numbers of test rows and clusters, more folds add time but little precision.
SUFFICIENT_TEST_ROWS = 8000
SUFFICIENT_TEST_CLUSTERS = 300
# With fewer design levels, a partition would hold too few of them to fit a curve.
MIN_CYCLIC_LEVELS = 20
# The disagreement of two sets that omit different fifths, relative to different quarters.
CYCLIC_OVERLAP_RATIO = (5 / 4 * 1 / 4) / (4 / 3 * 1 / 3)
_LEADING_FOLDS_PREFIX = re.compile(r"^the first \d+ of ")


@dataclass(frozen=True, eq=False)
class SharedSubsetSplitter:
    data: Dataset
    folds: FoldSplitter
    # Indexed by fold, level and set. A set that several folds use has the same partitions in each.
    subset_levels: list[list[list[TrainingSet]]]
    is_cyclic: bool
    # Whether only a sample of the rows is tested, because the table is large.
    is_test_subsampled: bool = False
    # If a deadline left out some folds or levels, the splitter that has them all.
    untruncated: SharedSubsetSplitter | None = None

    @classmethod
    def from_dataset(
        cls,
        data: Dataset,
        seed: int,
        repeat_count: int,
        test_all_rows: bool = False,
        block_length: int | None = None,
        sufficient_test_rows: float = math.inf,
    ) -> SharedSubsetSplitter:
        """Build cyclic subsets; or, for a time series or a small design, separate ones per fold.

        `sufficient_test_rows` can lower `SUFFICIENT_TEST_ROWS`.
        """
        if data.time is None:
            check_group_count(data)
        if data.time is not None or 0 < data.n_levels < MIN_CYCLIC_LEVELS:
            fold_count = min(data.n_levels, 2 * DEFAULT_FOLD_COUNT) or DEFAULT_FOLD_COUNT
            folds = build_default_splitter(data, fold_count, seed)
            subsets = SubsetSplitter(data, folds, seed, block_length=block_length)
            levels = [subsets.build_subset_levels(fold) for fold in range(len(folds.splits))]
            return cls(data, folds, levels, is_cyclic=False)
        all_folds = build_default_splitter(data, DEFAULT_FOLD_COUNT, seed, repeat_count)
        test_row_count = min(sufficient_test_rows, SUFFICIENT_TEST_ROWS)
        folds = all_folds if test_all_rows else _truncate_folds(all_folds, test_row_count)
        levels = [_build_cyclic_levels(split.train, i) for i, split in enumerate(folds.splits)]
        return cls(data, folds, levels, is_cyclic=True, is_test_subsampled=folds is not all_folds)

    @cached_property
    def training_sets(self) -> list[TrainingSet]:
        """The distinct training sets, by level, so that the folds' full sets come first."""
        by_level = zip(*self.subset_levels, strict=True)
        return list(dict.fromkeys(chain.from_iterable(chain.from_iterable(by_level))))

    def find_folds(self, training_set: TrainingSet) -> list[int]:
        """Return the indices of the folds that use `training_set`."""
        return [
            fold
            for fold, levels in enumerate(self.subset_levels)
            if any(training_set in level for level in levels)
        ]

    @cached_property
    def test_indices(self) -> Ints:
        """The folds' test rows, concatenated."""
        return self.folds.test_indices

    def build_cross_fitting_masks(self) -> list[Array]:
        """Partition `test_indices` by cluster, so that a choice can be scored on unused rows."""
        cluster_ids = self.test_indices
        if self.folds.cluster_ids is not None:
            cluster_ids = self.folds.cluster_ids[self.test_indices]
        fold_ids = np.unique(cluster_ids, return_inverse=True)[1] % DEFAULT_FOLD_COUNT
        return [fold_ids == fold_id for fold_id in np.unique(fold_ids)]

    def drop_overlap_level(self) -> SharedSubsetSplitter:
        levels = [fold_levels[:OVERLAP_LEVEL] for fold_levels in self.subset_levels]
        return replace(self, subset_levels=levels)

    @cached_property
    def min_fold_count(self) -> int:
        """The fewest leading folds that give a standard error, which needs two test clusters."""
        counts = range(1, len(self.folds.splits) + 1)
        is_usable = (_take_leading_folds(self.folds, n).n_test_clusters > 1 for n in counts)
        return next(compress(counts, is_usable), counts[-1])

    def truncate(
        self, fold_count: int, level_count: int = FIXED_LEVEL_COUNT
    ) -> SharedSubsetSplitter:
        """Keep only these leading folds and levels. Return `self` if it has no others."""
        levels = [fold_levels[:level_count] for fold_levels in self.subset_levels[:fold_count]]
        if levels == self.subset_levels:
            return self
        folds = _take_leading_folds(self.folds, fold_count)
        has_fewer_rows = folds.n_test_clusters < self.folds.n_test_clusters or not self.is_cyclic
        return replace(
            self,
            folds=folds,
            subset_levels=levels,
            is_test_subsampled=self.is_test_subsampled
            or (has_fewer_rows and folds is not self.folds),
            untruncated=self,
        )

    def select_test_rows(self, rows: Ints) -> SharedSubsetSplitter:
        """Return a splitter that tests only `rows`, with the same training sets."""
        splits = [Split(s.train, s.test[np.isin(s.test, rows)]) for s in self.folds.splits]
        fold_indices = [index for index, split in enumerate(splits) if len(split.test)]
        folds = _replace_splits(self.folds, [splits[index] for index in fold_indices])
        return replace(
            self, folds=folds, subset_levels=[self.subset_levels[index] for index in fold_indices]
        )

    def subsample_rows(
        self, seed: int, max_train_rows: int, max_test_rows: int
    ) -> SharedSubsetSplitter:
        """Keep a random fraction of each partition. For one seed, smaller samples are nested."""
        train_fraction = max_train_rows / self.folds.n_train
        test_fraction = max_test_rows / len(self.test_indices)
        if train_fraction >= 1 and test_fraction >= 1:
            return self
        priorities = make_rng(seed, "thinning").random(len(self.data))

        def subsample(rows: Ints, fraction: float) -> Ints:
            # After an earlier call, only the rows of low priority are left.
            cutoff = fraction * priorities[rows].max(initial=0)
            return rows[priorities[rows] <= max(cutoff, priorities[rows].min(initial=1))]

        @cache  # training sets must still share their partitions
        def subsample_partition(partition: Partition) -> Partition:
            return Partition(subsample(partition.rows, train_fraction))

        def subsample_set(training_set: TrainingSet) -> TrainingSet:
            return tuple(map(subsample_partition, training_set))

        splits = [
            Split(subsample_set(split.train), subsample(split.test, test_fraction))
            for split in self.folds.splits
        ]
        levels = [[[*map(subsample_set, level)] for level in fold] for fold in self.subset_levels]
        return replace(
            self,
            folds=_replace_splits(self.folds, splits),
            subset_levels=levels,
            is_test_subsampled=self.is_test_subsampled or test_fraction < 1,
        )


def _build_cyclic_levels(train: TrainingSet, fold: int) -> list[list[TrainingSet]]:
    """Build a fold's levels from its four partitions, starting after the test partition."""
    offset = fold % DEFAULT_FOLD_COUNT
    rotated = train[offset:] + train[:offset]
    halves = [rotated[:2], rotated[2:]]
    quarters: list[TrainingSet] = [(partition,) for partition in rotated]
    overlapping = [rotated[:3], rotated[1:]]
    return [[train], halves, quarters, overlapping]


def _truncate_folds(folds: FoldSplitter, test_row_count: float) -> FoldSplitter:
    """Return the fewest leading folds that test enough rows and clusters, or else all of them."""
    for fold_count in range(1, DEFAULT_FOLD_COUNT):
        truncated = _take_leading_folds(folds, fold_count)
        if (
            truncated.n_predictions >= test_row_count
            and truncated.n_test_clusters >= SUFFICIENT_TEST_CLUSTERS
        ):
            return truncated
    return folds


def _take_leading_folds(folds: FoldSplitter, fold_count: int) -> FoldSplitter:
    if fold_count >= len(folds.splits):
        return folds
    prefix = f"the first {fold_count}" if fold_count > 1 else "the first"
    if fold_count >= DEFAULT_FOLD_COUNT:  # The count may include repeats.
        prefix += " splits"
    description = f"{prefix} of {_LEADING_FOLDS_PREFIX.sub('', folds.description)}"
    return replace(_replace_splits(folds, list(folds.splits[:fold_count])), description=description)


def _replace_splits(folds: FoldSplitter, splits: list[Split]) -> FoldSplitter:
    rows = np.concatenate([split.test for split in splits])
    n_test_clusters = len(np.unique(rows if folds.cluster_ids is None else folds.cluster_ids[rows]))
    return replace(folds, splits=tuple(splits), n_test_clusters=n_test_clusters)
