"""Resolve the `cv` argument to a splitter, and build the default folds.

Default folds are shuffled, stratified by class, grouped or ordered in time, as the data needs.
"""

from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral
from typing import Any

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.row_order import shuffle_rows
from biasvar.data.splitters.splits import (
    FoldSplitter,
    LeaveOneOutSplitter,
    PartialFoldSplitter,
    Partition,
    Split,
)
from biasvar.data.splitters.time_series import build_expanding_window_splitter
from biasvar.data.splitters.user_splitter import build_user_splitter
from biasvar.utils import limits
from biasvar.utils.checks import check_integer
from biasvar.utils.errors import InputError, Note
from biasvar.utils.seeds import make_rng

DEFAULT_FOLD_COUNT = 5
# Up to these sizes, the default leaves out one design level, or one row, at a time.
MAX_LEAVE_ONE_OUT_LEVELS = 10
MAX_LEAVE_ONE_OUT_ROWS = 7
MAX_UNTESTED_FRACTION = 0.1


def resolve_splitter(cv: Any, data: Dataset, seed: int) -> FoldSplitter | LeaveOneOutSplitter:
    """Return the splitter for `cv`: None, a fold count, "loo", a splitter or a list of splits."""
    if cv is None:
        return _choose_splitter(data, seed)
    if isinstance(cv, Integral):
        return build_default_splitter(data, check_integer(cv, "cv", 2), seed)
    if data.gap:
        raise InputError("gap needs cv to be a number of folds. Give a splitter its own gap.")
    if isinstance(cv, str) and cv == "loo":
        if data.time is not None:
            raise InputError("Leave-one-out would train on the future. With time, use cv=5.")
        if data.groups is None:
            return LeaveOneOutSplitter(len(data))
        return build_default_splitter(data, max(data.n_groups, 2), seed)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(f'cv must be a number of folds, "loo" or a splitter, not {cv!r}.')
    if type(cv).__name__ == "LeaveOneOut" and type(cv).__module__.startswith("sklearn."):
        return LeaveOneOutSplitter(len(data))
    return build_user_splitter(cv, data, seed)


def build_default_splitter(
    data: Dataset, fold_count: int, seed: int, repeat_count: int = 1
) -> FoldSplitter:
    """Build expanding-window folds if `data` has a `time`, and otherwise shuffled folds."""
    limits.FOLDS.check(fold_count)
    if data.time is not None:
        return build_expanding_window_splitter(data, data.time, fold_count, seed)
    if data.n_groups < fold_count:
        noun = "rows" if data.group_ids is None else "separate groups of rows"
        raise InputError(
            f"{fold_count} folds need at least {fold_count} {noun}, and there are {data.n_groups}. "
            "Use fewer folds, or more data."
        )
    return _build_shuffled_splitter(data, fold_count, seed, repeat_count)


def count_test_rows(data: Dataset, splitter: FoldSplitter | LeaveOneOutSplitter) -> int:
    """Return the number of rows in at least one test set, before any subsampling."""
    return splitter.test_row_count if isinstance(splitter, PartialFoldSplitter) else len(data)


def build_split_notes(data: Dataset, splitter: FoldSplitter | LeaveOneOutSplitter) -> list[Note]:
    """Build a note if `splitter` tests only some rows, or holds out whole design levels."""
    test_row_count = count_test_rows(data, splitter)
    if len(data) - test_row_count > MAX_UNTESTED_FRACTION * len(data):
        message = (
            f"The splits test {test_row_count:,} of the {len(data):,} rows "
            f"({test_row_count / len(data):.0%}). Errors and metrics describe those rows."
        )
        return [Note("untested_rows", message)]
    if not splitter.holds_out_design_points:
        return []
    message = (
        f"x has {data.n_levels} levels, each measured several times. Folds hold out whole levels, "
        "so the error is that at a new level, and a curve gains nothing by passing through each."
    )
    return [Note("splitting", message)]


def _choose_splitter(data: Dataset, seed: int) -> FoldSplitter | LeaveOneOutSplitter:
    are_independent = data.group_ids is None and data.time is None and data.replicate_ids is None
    if are_independent and len(data) <= MAX_LEAVE_ONE_OUT_ROWS:
        return LeaveOneOutSplitter(len(data))
    if 0 < data.n_levels <= MAX_LEAVE_ONE_OUT_LEVELS:
        return build_default_splitter(data, data.n_levels, seed)
    return build_default_splitter(data, DEFAULT_FOLD_COUNT, seed)


def _build_shuffled_splitter(
    data: Dataset, fold_count: int, seed: int, repeat_count: int
) -> FoldSplitter:
    classes = None if data.labels is None else data.y
    holds_out_design_points = data.n_levels >= fold_count
    cluster_ids = data.replicate_ids if holds_out_design_points else data.group_ids
    cluster_count = data.n_levels if holds_out_design_points else data.n_groups
    splits = []
    for repeat in range(repeat_count):
        order = shuffle_rows(make_rng(seed, "folds", repeat), len(data), cluster_ids, classes)
        spans = pairwise(order.compute_even_boundaries(fold_count))
        partitions = tuple(Partition(order.rows[start:stop]) for start, stop in spans)
        for k, test in enumerate(partitions):
            splits.append(Split(partitions[:k] + partitions[k + 1 :], test.rows))
    description = _describe_shuffled_folds(data, fold_count, repeat_count, holds_out_design_points)
    return FoldSplitter(
        tuple(splits), description, cluster_ids, cluster_count, holds_out_design_points
    )


def _describe_shuffled_folds(
    data: Dataset, fold_count: int, repeat_count: int, holds_out_design_points: bool
) -> str:
    method = "shuffled" if data.labels is None else "shuffled, stratified"
    description = f"{fold_count} {method} folds"
    if holds_out_design_points:
        description += " that keep replicates together"
    elif data.group_ids is not None:
        description += f" that keep {'duplicates' if data.groups is None else 'groups'} together"
    return f"{description}, repeated {repeat_count} times" if repeat_count > 1 else description
