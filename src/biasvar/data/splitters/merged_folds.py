"""Merge folds that are too small, or have too few classes, for a metric such as AUC.

A merged fold tests several folds' test rows, and trains on the rows that all of them train on. So
it respects the original splitter's groups, time order and gap.
"""

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT
from biasvar.data.splitters.row_order import shuffle_rows
from biasvar.data.splitters.splits import (
    FoldSplitter,
    LeaveOneOutSplitter,
    Partition,
    Split,
    concatenate_rows,
    count_rows,
)
from biasvar.utils.arrays import Ints
from biasvar.utils.seeds import make_rng

# Up to this many folds stay unmerged if most rows are comparable, to match scikit-learn's mean.
MAX_USUAL_FOLDS = 10
MIN_FOLD_SIZE = 10
# The fraction of test rows that must be in folds with two classes: with few folds, and with many.
MIN_COMPARABLE_FRACTIONS = 0.5, 0.9
# The minimum training size after merging, as a fraction of the original mean size.
MIN_TRAIN_FRACTION = 0.3


def merge_folds(
    data: Dataset, splitter: FoldSplitter | LeaveOneOutSplitter, seed: int
) -> FoldSplitter | None:
    """Return merged folds, or None if those of `splitter` suffice or merging would not help."""
    if isinstance(splitter, LeaveOneOutSplitter):
        splits: tuple[Split, ...] = ()
        rows, sizes = np.arange(len(data)), np.ones(len(data), int)
        has_many_folds = True
    else:
        splits = splitter.splits
        rows = np.concatenate([split.test for split in splits])
        sizes = np.array([len(split.test) for split in splits])
        has_many_folds = len(splits) > MAX_USUAL_FOLDS or splitter.holds_out_design_points
    fold_ids = np.repeat(np.arange(len(sizes)), sizes)
    classes = None if data.labels is None else data.y[rows]
    fraction = _compute_comparable_fraction(fold_ids, classes)
    are_small = has_many_folds and np.median(sizes) < MIN_FOLD_SIZE
    if not are_small and fraction >= MIN_COMPARABLE_FRACTIONS[has_many_folds]:
        return None
    if len(sizes) < 3 or np.bincount(rows).max() > 1:  # overlapping tests leave no training rows
        return None

    merged_count = _choose_merged_count(len(sizes), fold_ids, classes)
    if all(count_rows(split.train) + len(split.test) == len(data) for split in splits):
        merged_ids = _assign_randomly(fold_ids, classes, merged_count, seed)
    else:  # in a time series, only consecutive folds share most of their training rows
        merged_ids = fold_ids * merged_count // len(sizes)
    if not are_small and _compute_comparable_fraction(merged_ids, classes) <= fraction:
        return None

    merged = []
    for index in range(merged_count):
        mask = merged_ids == index
        originals = [splits[fold_id] for fold_id in np.unique(fold_ids[mask])] if splits else []
        merged.append(_merge_splits(originals, rows[mask], len(data)))
    description = f"{merged_count} merged folds"
    folds = FoldSplitter(tuple(merged), description, splitter.cluster_ids, splitter.n_test_clusters)
    if folds.n_train < MIN_TRAIN_FRACTION * splitter.n_train:
        return None
    return folds if all(count_rows(split.train) for split in merged) else None


def _choose_merged_count(fold_count: int, fold_ids: Ints, classes: Ints | None) -> int:
    merged_count = min(DEFAULT_FOLD_COUNT, fold_count // 2)
    if classes is not None:
        # The second most frequent class bounds the number of folds that can hold two classes.
        fold_counts = [len(np.unique(fold_ids[classes == label])) for label in np.unique(classes)]
        merged_count = min(merged_count, sorted([0, *fold_counts])[-2])
    return max(merged_count, 2)


def _assign_randomly(fold_ids: Ints, classes: Ints | None, merged_count: int, seed: int) -> Ints:
    """Return each test row's merged fold. Folds stay whole, and classes are stratified."""
    order = shuffle_rows(make_rng(seed, "merged folds"), len(fold_ids), fold_ids, classes)
    sizes = np.diff(order.compute_even_boundaries(merged_count))
    merged_ids = np.empty(len(fold_ids), int)
    merged_ids[order.rows] = np.repeat(np.arange(merged_count), sizes)
    return merged_ids


def _merge_splits(splits: list[Split], test: Ints, row_count: int) -> Split:
    """Return the split that trains on the rows outside `test` on which all `splits` train."""
    is_train = np.ones(row_count, bool)
    is_train[test] = False
    for split in splits:
        is_train &= np.bincount(concatenate_rows(split.train), minlength=row_count) > 0
    return Split((Partition(np.flatnonzero(is_train)),), test)


def _compute_comparable_fraction(fold_ids: Ints, classes: Ints | None) -> float:
    """Return the fraction of the rows whose fold holds at least two classes."""
    if classes is None:
        return 1.0
    any_class = np.empty(fold_ids.max() + 1, classes.dtype)
    any_class[fold_ids] = classes
    is_mixed = np.bincount(fold_ids, classes != any_class[fold_ids]) > 0
    return float(is_mixed[fold_ids].mean())
