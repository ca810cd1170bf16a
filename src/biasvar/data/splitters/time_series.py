"""Expanding-window cross-validation: each fold trains only on rows earlier than its test rows."""

from itertools import pairwise

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.row_order import RowOrder
from biasvar.data.splitters.splits import PartialFoldSplitter, Partition, Split, concatenate_rows
from biasvar.utils.arrays import Array, Ints
from biasvar.utils.errors import InputError
from biasvar.utils.seeds import make_rng

# Errors are autocorrelated, so standard errors treat a time series as this many clusters.
TIME_BLOCK_COUNT = 24
_DAY = np.timedelta64(1, "D")


def sort_by_time(time: Array) -> RowOrder:
    """Order the rows by `time`. Rows with the same time form a group."""
    rows = np.argsort(time, kind="stable")
    changes = np.flatnonzero(time[rows][1:] != time[rows][:-1]) + 1
    return RowOrder(rows, np.concatenate([[0], changes, [len(rows)]]))


def assign_time_blocks(time: Array) -> Ints:
    """Return each row's index among `TIME_BLOCK_COUNT` blocks of consecutive times."""
    order = sort_by_time(time)
    sizes = np.diff(order.compute_even_boundaries(TIME_BLOCK_COUNT))
    return np.repeat(np.arange(TIME_BLOCK_COUNT), sizes)[np.argsort(order.rows)]


def select_recent_rows(time: Array, rows: Ints, fraction: float) -> Ints:
    """Return the latest of `rows`: those in a period that holds `fraction` of the table's rows."""
    earlier_times = np.sort(time[time <= time[rows].max()])
    start_index = max(len(earlier_times) - max(round(fraction * len(time)), 1), 0)
    row_times, start_time = time[rows], earlier_times[start_index]
    is_recent = row_times >= start_time
    return np.asarray(rows[is_recent])


def build_expanding_window_splitter(
    data: Dataset, time: Array, fold_count: int, seed: int
) -> PartialFoldSplitter:
    """Build folds that respect `data.gap` and the groups. The earliest rows are never tested."""
    splits = _split_by_time(time, fold_count)
    description = f"{fold_count} folds"
    if data.gap:
        splits = [_apply_gap(split, time, data.gap) for split in splits]
        description += f" with a gap of {_describe_gap(data.gap)}"
    description += ", each trained on earlier rows"
    cluster_ids = assign_time_blocks(time)
    if data.group_ids is not None:
        rng = make_rng(seed, "groups in time")
        splits = [_assign_shared_groups(split, data.group_ids, rng) for split in splits]
        description += " of other groups"
        cluster_ids = data.group_ids if data.n_groups < TIME_BLOCK_COUNT else cluster_ids
    return PartialFoldSplitter.from_splits(splits, description, cluster_ids)


def _split_by_time(time: Array, fold_count: int) -> list[Split]:
    order = sort_by_time(time)
    boundaries = order.compute_even_boundaries(fold_count + 1)
    if len(set(boundaries)) < len(boundaries):
        raise InputError(
            f"{fold_count} expanding-window folds need at least {fold_count + 1} distinct times, "
            f"and there are {len(np.unique(time))}. Use fewer folds, or pass the column as groups "
            "instead."
        )
    partitions = tuple(Partition(order.rows[start:stop]) for start, stop in pairwise(boundaries))
    return [Split(partitions[:k], partitions[k].rows) for k in range(1, fold_count + 1)]


def _apply_gap(split: Split, time: Array, gap: int | np.timedelta64) -> Split:
    """Drop the training rows within `gap` of the test rows."""
    train = concatenate_rows(split.train)
    times = np.unique(time[train])
    times = times[:-gap] if isinstance(gap, int) else times[times < time[split.test].min() - gap]
    if not len(times):
        raise InputError("The gap leaves the first fold no rows to train on. Use a shorter one.")
    return Split((Partition(train[time[train] <= times[-1]]),), split.test)


def _describe_gap(gap: int | np.timedelta64) -> str:
    return f"{gap} of the times" if isinstance(gap, int) else f"{gap / _DAY:g} days"


def _assign_shared_groups(split: Split, group_ids: Ints, rng: np.random.Generator) -> Split:
    """Assign each group that is on both sides of `split` to one: a third go to the test side."""
    train = concatenate_rows(split.train)
    shared = rng.permutation(np.intersect1d(group_ids[train], group_ids[split.test]))
    test_groups, train_groups = np.split(shared, [len(shared) // 3 + 1])
    train = train[~np.isin(group_ids[train], test_groups)]
    test = split.test[~np.isin(group_ids[split.test], train_groups)]
    if len(train) == 0:
        raise InputError("No earlier rows of other groups are left to train on. Drop groups.")
    return Split((Partition(train),), test)
