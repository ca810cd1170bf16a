"""Adapt a scikit-learn splitter, or an iterable of (train, test) pairs, to a `FoldSplitter`."""

import copy
from itertools import islice
from typing import Any

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.splits import PartialFoldSplitter, Partition, Split
from biasvar.data.splitters.time_series import assign_time_blocks
from biasvar.utils import limits
from biasvar.utils.arrays import Array, Ints
from biasvar.utils.errors import InputError
from biasvar.utils.seeds import derive_seed, seed_global_rngs

type IndexPair = tuple[Array, Array]


def build_user_splitter(cv: Any, data: Dataset, seed: int) -> PartialFoldSplitter:
    try:
        with seed_global_rngs(derive_seed(seed, "splitter")):
            pairs = _collect_index_pairs(cv, data)
        if (source := data.source_indices) is not None and _has_source_indices(cv, pairs, data):
            pairs = [(_reindex(train, source), _reindex(test, source)) for train, test in pairs]
        rows = np.arange(len(data))
        splits = [Split((Partition(rows[train]),), rows[test]) for train, test in pairs]
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"cv could not split these rows: {error}") from error
    limits.FOLDS.check(len(splits))
    if not splits or not all(len(split.test) and len(split.train[0].rows) for split in splits):
        raise InputError("cv must give at least one split, each with training and test rows.")

    cluster_ids = data.group_ids if data.time is None else assign_time_blocks(data.time)
    name = type(cv).__name__ if hasattr(cv, "split") else "a list"
    return PartialFoldSplitter.from_splits(splits, f"{len(splits)} splits from {name}", cluster_ids)


def _collect_index_pairs(cv: Any, data: Dataset) -> list[IndexPair]:
    if hasattr(cv, "split"):
        # A splitter that holds a RandomState would advance it, and split differently next time.
        splitter = copy.deepcopy(cv) if hasattr(cv, "random_state") else cv
        y = data.y if data.labels is None else data.labels[data.y]
        cv = splitter.split(data.X, y, data.groups)
    pairs = []
    index_count = 0
    for train, test in islice(cv, limits.FOLDS.maximum + 1):
        pairs.append((_as_indices(train), _as_indices(test)))
        index_count += len(train) + len(test)
        limits.TABLE_VALUES.check(index_count)
    return pairs


def _as_indices(selection: Any) -> Array:
    """Convert a boolean mask or a sequence of indices to an array of indices."""
    array = np.asarray(selection) if len(selection) else np.zeros(0, int)
    return np.flatnonzero(array) if array.dtype == bool else array


def _has_source_indices(cv: Any, pairs: list[IndexPair], data: Dataset) -> bool:
    """Return whether `pairs` index the user's table, with the rows that `data` has dropped."""
    is_predefined = not hasattr(cv, "split") or hasattr(cv, "test_fold")
    return is_predefined or any(side.max(initial=0) >= len(data) for pair in pairs for side in pair)


def _reindex(rows: Array, source_indices: Ints) -> Ints:
    """Convert indices in the user's table to indices among the retained rows."""
    return np.searchsorted(source_indices, rows[np.isin(rows, source_indices)])
