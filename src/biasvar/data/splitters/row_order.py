"""Random row orders in which every contiguous range is a stratified sample."""

from dataclasses import dataclass

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.values.operations import encode_values
from biasvar.utils.arrays import Floats, Ints

GOLDEN_RATIO_CONJUGATE = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class RowOrder:
    """A permutation of the rows in which each group is contiguous."""

    rows: Ints
    # The start of each group in `rows`, and the end of the last. None if rows are independent.
    group_boundaries: Ints | None = None

    def find_nearest_boundary(self, position: float) -> int:
        """Return the group boundary nearest to `position`."""
        if self.group_boundaries is None:
            return int(position + 0.5)
        return int(self.group_boundaries[np.abs(self.group_boundaries - position).argmin()])

    def compute_even_boundaries(self, partition_count: int) -> list[int]:
        """Compute the boundaries of partitions of about equal size, without dividing a group.

        No partition is empty if there are at least `partition_count` groups.
        """
        positions = np.arange(partition_count + 1) * len(self.rows) / partition_count
        if self.group_boundaries is None:
            return [int(position) for position in positions]
        nearest = [self.find_nearest_boundary(position) for position in positions]
        indices = np.searchsorted(self.group_boundaries, nearest)
        spare_count = len(self.group_boundaries) - 1 - partition_count
        if spare_count >= 0:  # make the indices strictly increasing
            offsets = np.arange(partition_count + 1)
            indices = np.maximum.accumulate((indices - offsets).clip(0, spare_count)) + offsets
        return [int(boundary) for boundary in self.group_boundaries[indices]]


def shuffle_rows(
    rng: np.random.Generator, n_rows: int, group_ids: Ints | None, classes: Ints | None
) -> RowOrder:
    """Shuffle the rows, keeping each group contiguous and distributing each class evenly."""
    if group_ids is None:
        if classes is None:
            return RowOrder(rng.permutation(n_rows))
        return RowOrder(_interleave_strata(rng, classes, rng.permutation(n_rows)))

    group_ids = encode_values(group_ids)
    sizes = np.bincount(group_ids)
    order: Ints = rng.permutation(len(sizes))
    if classes is not None:
        strata, purity = _find_dominant_class(group_ids, classes)
        # A golden-ratio sequence distributes pure and mixed groups evenly within each stratum.
        ranks = np.argsort(np.lexsort((order, purity, strata)))
        positions = (ranks * GOLDEN_RATIO_CONJUGATE + rng.random()) % 1
        order = _interleave_strata(rng, strata, np.argsort(positions))
    rows = np.argsort(np.argsort(order)[group_ids], kind="stable")
    return RowOrder(rows, np.concatenate([[0], sizes[order].cumsum()]))


def _interleave_strata(rng: np.random.Generator, strata: Ints, order: Ints) -> Ints:
    """Distribute each stratum's items evenly, preserving their `order` within the stratum."""
    counts = np.bincount(strata)
    grouped = order[np.argsort(strata[order], kind="stable")]
    stratum = strata[grouped]
    rank = np.arange(len(strata)) - (counts.cumsum() - counts)[stratum]
    position = (rank + rng.random(len(counts))[stratum]) / counts[stratum]
    return grouped[np.argsort(position, kind="stable")]


def _find_dominant_class(group_ids: Ints, classes: Ints) -> tuple[Ints, Floats]:
    """Return each group's most over-represented class, and that class's fraction of the group."""
    class_count = int(classes.max()) + 1
    pairs, counts = np.unique(group_ids * class_count + classes, return_counts=True)
    pair_groups, pair_classes = np.divmod(pairs, class_count)
    ranked = np.lexsort((-counts / np.bincount(classes)[pair_classes], pair_groups))
    dominant = ranked[np.unique(pair_groups[ranked], return_index=True)[1]]
    return pair_classes[dominant], counts[dominant] / np.bincount(group_ids)


def sample_rows(rng: np.random.Generator, data: Dataset, max_row_count: int) -> Ints:
    """Return a stratified sample of about `max_row_count` rows, in their original order.

    Groups stay whole if the sample would hold over 50 of them.
    """
    if len(data) <= max_row_count:
        return np.arange(len(data))
    group_ids = data.group_ids if data.n_groups * max_row_count > 50 * len(data) else None
    order = shuffle_rows(rng, len(data), group_ids, None if data.labels is None else data.y)
    boundary = order.find_nearest_boundary(max_row_count)
    row_count = min(max(boundary, max_row_count // 2), 2 * max_row_count)
    return np.sort(order.rows[:row_count])
