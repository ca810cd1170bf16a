"""Detect a replicated design: a few levels of x, each measured several times.

Replicates share the error of preparing their level, and a curve is used to predict between levels.
A fold that trains on a test row's replicates measures neither error, and so favours a curve that
interpolates every level.
"""

import numpy as np

from biasvar.data.containers import count_columns, extract_columns, is_sparse
from biasvar.data.grouping.duplicates import encode_equal_rows
from biasvar.data.values.operations import as_numbers, encode_values, is_integer_valued
from biasvar.utils.arrays import Array, Floats, Ints, Table

MIN_LEVEL_COUNT = 4
MAX_FACTOR_COUNT = 3
MAX_DESIGN_COLUMNS = 12
MAX_DESIGN_ROWS = 20_000
# With more levels, even a flexible curve cannot interpolate them.
MAX_LEVEL_COUNT = 200
# This fraction of the levels must have equal numbers of replicates, unless the design is small.
MIN_BALANCED_FRACTION = 0.6
MAX_UNBALANCED_SIZE = 12
MIN_MEAN_REPLICATES = 1.5
MIN_REPLICATED_FRACTION = 0.75


def can_be_design_with_extra_columns(X: Table) -> bool:
    """Return whether `X` could be a design plus IDs or constants, without profiling it."""
    is_small = 1 < count_columns(X) <= MAX_DESIGN_COLUMNS and X.shape[0] <= MAX_DESIGN_ROWS
    if is_sparse(X) or not is_small:
        return False
    return all(
        len(np.unique(column)) <= len(column) / MIN_MEAN_REPLICATES
        for column in extract_columns(X)
        if column.dtype.kind == "f" and not is_integer_valued(column[~np.isnan(column)])
    )


def find_replicates(X: Table, y: Floats, *, is_curve: bool) -> Ints | None:
    """Return each row's level index, or None if `X` is not a replicated design.

    Unless `is_curve`, `y` must vary smoothly with x, which shows that x is not a category code.
    """
    if is_sparse(X) or count_columns(X) > (MAX_FACTOR_COUNT if is_curve else 1):
        return None
    columns = extract_columns(X)
    if not all(map(_can_be_factor, columns)) or (replicate_ids := encode_equal_rows(X)) is None:
        return None
    if max(len(np.unique(column)) for column in columns) < MIN_LEVEL_COUNT:
        return None
    if not _is_replicated(np.bincount(replicate_ids), allow_unbalanced=is_curve):
        return None
    return encode_values(replicate_ids) if is_curve or _is_smooth(columns[0], y) else None


def _can_be_factor(column: Array) -> bool:
    """Return whether the column is numeric, and its leading rows have few distinct values."""
    leading = as_numbers(column[: 10 * MAX_LEVEL_COUNT])
    max_count = min(MAX_LEVEL_COUNT, len(column) / MIN_MEAN_REPLICATES)
    return leading is not None and len(np.unique(leading)) <= max_count


def _is_replicated(sizes: Ints, allow_unbalanced: bool) -> bool:
    """Return whether levels with these numbers of rows look like a designed experiment."""
    if len(sizes) > MAX_LEVEL_COUNT or np.mean(sizes > 1) < MIN_REPLICATED_FRACTION:
        return False
    is_balanced = np.bincount(sizes).max() >= MIN_BALANCED_FRACTION * len(sizes)
    is_small = max(int(sizes.max()), len(sizes)) <= MAX_UNBALANCED_SIZE
    return bool(is_balanced or (allow_unbalanced and is_small))


def _is_smooth(x: Floats, y: Floats) -> bool:
    """Return whether adjacent levels have similar means. For category codes the ratio is near 2."""
    ranks = np.unique(x, return_inverse=True)[1]
    means = np.bincount(ranks, y) / np.bincount(ranks)
    return bool(np.mean(np.diff(means) ** 2) < 0.7 * means.var(ddof=1))
