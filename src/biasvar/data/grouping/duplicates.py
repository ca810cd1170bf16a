"""Find duplicated rows, which would leak between the training and test sets."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from biasvar.data.containers import extract_columns, is_sparse
from biasvar.data.grouping.duplicate_screening import (
    has_duplicate_candidates,
    has_rounded_candidates,
)
from biasvar.data.grouping.row_counts import (
    MAX_TESTED_COLUMNS,
    MIN_DISTINCT_ROWS,
    EncodedColumn,
    RowCounts,
)
from biasvar.data.grouping.row_keys import count_ties, is_high_precision, round_to_scale
from biasvar.data.values.operations import encode_values
from biasvar.utils.arrays import Array, Ints, Table

# The ratio of repeated rows to those expected by chance: in the table, and within one class.
MIN_EXCESS_RATIO = 20
MIN_CLASS_EXCESS_RATIO = 2.5
# The ratio of an oversampled class's duplicate rate to that of another class.
MIN_OVERSAMPLING_RATIO = 1.7


def encode_equal_rows(X: Table) -> Ints | None:
    """Return an ID for each row, which equal rows share; or None if all rows differ."""
    keys = np.zeros(X.shape[0], np.int64)
    for column in extract_columns(_project_if_sparse(X)):
        if column.dtype.kind == "f" and count_ties(column) == 0:
            return None
        codes = encode_values(column)
        keys = encode_values(keys * (codes.max() + 1) + codes) if keys.any() else codes
        if keys.max() + 1 == len(keys):
            return None
    return keys


def find_duplicates(
    X: Table, y: Array, is_classification: bool, get_ignored_indices: Callable[[], Collection[int]]
) -> Ints | None:
    """Return an ID for each row, which duplicates share; or None if chance explains equal rows.

    `get_ignored_indices` returns the columns, such as IDs and dates, in which duplicates may
    differ. It is called only if screening does not rule duplicates out.
    """
    has_rounding = not is_sparse(X) and has_rounded_candidates(X, y)
    if not has_rounding and not has_duplicate_candidates(_project_if_sparse(X), y):
        return None

    def encode_column(values: Array, is_ordered: bool = True) -> EncodedColumn:
        should_round = has_rounding and is_high_precision(values)
        return EncodedColumn(round_to_scale(values) if should_round else values, is_ordered)

    arrays = _extract_sparse_columns(X) if is_sparse(X) else extract_columns(X)
    columns = [encode_column(values) for values in arrays]
    target = encode_column(y, is_ordered=not is_classification)
    ignored_indices = () if is_sparse(X) else get_ignored_indices()
    essential = [column for index, column in enumerate(columns) if index not in ignored_indices]
    essential = essential or columns

    for column_set in _list_column_sets(essential, columns, target):
        rows = RowCounts(_drop_redundant_columns([*column_set, target]))
        if rows.has_excess_duplicates(MIN_EXCESS_RATIO):
            return encode_values(rows.keys)
    return _find_oversampled_duplicates(essential, y) if is_classification else None


def _list_column_sets(
    essential: list[EncodedColumn], columns: list[EncodedColumn], target: EncodedColumn
) -> list[list[EncodedColumn]]:
    """List the sets of columns in which duplicates may be equal, from smallest to largest."""
    column_sets = [essential]
    if (marker := _find_marker_column(essential, target)) is not None:
        column_sets.insert(0, [column for column in essential if column is not marker])
    # An ignored date may be all that distinguishes one observation from the next.
    if len(essential) < len(columns):
        column_sets.append(columns)
    return column_sets


def _drop_redundant_columns(columns: Sequence[EncodedColumn]) -> list[EncodedColumn]:
    """Drop each column that is a monotonic function of another, as it hides near-duplicates."""
    retained: dict[bytes | int, EncodedColumn] = {}
    for column in columns:
        if column.numbers is None:
            retained[id(column)] = column
            continue
        ranks = column.compute_dense_ranks()
        if (ranks.max() - ranks).tobytes() not in retained:
            retained.setdefault(ranks.tobytes(), column)
    return list(retained.values())


def _find_marker_column(
    columns: Sequence[EncodedColumn], target: EncodedColumn
) -> EncodedColumn | None:
    """Find a column, such as the source file's name, in which alone duplicates differ.

    Removing it must merge far more rows than removing any other column does.
    """
    if not 3 <= len(columns) <= MAX_TESTED_COLUMNS:
        return None
    rows = RowCounts([*columns, target])
    row_count = len(rows.distinct_keys)
    counts_without = [
        row_count - count_ties(rows.hash_without_column(index)) for index in range(len(columns))
    ]
    best_index, second_index = np.argsort(counts_without)[:2]
    merged_count = row_count - counts_without[best_index]
    runner_up_count = row_count - counts_without[second_index]
    if merged_count < max(MIN_DISTINCT_ROWS, MIN_EXCESS_RATIO * runner_up_count, 0.02 * row_count):
        return None
    marker = columns[int(best_index)]
    if marker.numbers is None and marker.codes.max() >= MIN_DISTINCT_ROWS:
        return None  # text that the model reads
    # The other features must identify the rows without the target.
    other_rows = RowCounts([column for column in columns if column is not marker])
    return marker if len(other_rows.distinct_keys) > 0.95 * counts_without[best_index] else None


def _find_oversampled_duplicates(columns: Sequence[EncodedColumn], y: Ints) -> Ints | None:
    """Find the duplicates within each class whose rows repeat far more than another class's."""
    rows_by_class = np.split(np.argsort(y, kind="stable"), np.bincount(y).cumsum()[:-1])
    classes = [RowCounts(columns, rows) for rows in rows_by_class if len(rows) >= MIN_DISTINCT_ROWS]
    keys = np.arange(len(y))
    for rows in classes:
        is_oversampled = any(_has_more_duplicates(rows, other) for other in classes)
        if is_oversampled and rows.has_excess_duplicates(MIN_CLASS_EXCESS_RATIO):
            keys[rows.row_indices] = rows.first_rows[np.searchsorted(rows.distinct_keys, rows.keys)]
    return encode_values(keys) if (keys != np.arange(len(y))).any() else None


def _has_more_duplicates(rows: RowCounts, other: RowCounts) -> bool:
    # By chance, a larger class has more duplicates per row, and a rarer class more per pair of
    # rows. An oversampled class exceeds the other on both measures.
    size_ratio = max(len(rows.keys) / len(other.keys), 1)
    threshold = MIN_OVERSAMPLING_RATIO * other.mean_duplicate_count * size_ratio
    return rows.mean_duplicate_count > threshold


def _project_if_sparse(X: Table) -> Table:
    """Project a sparse `X` on two random dense columns, in which equal rows stay equal."""
    return X @ np.random.default_rng(0).uniform(1, 2, size=(X.shape[1], 2)) if is_sparse(X) else X


def _extract_sparse_columns(X: Table) -> list[Array]:
    """Return the densest columns, and one categorical column that summarizes the others."""
    order = np.argsort(-np.bincount(X.indices, minlength=X.shape[1]), kind="stable")
    densest_indices, other_indices = np.split(order, [MAX_TESTED_COLUMNS - 2])
    columns = extract_columns(X[:, densest_indices])
    if len(other_indices):
        projection = _project_if_sparse(X[:, other_indices])[:, 0]
        columns.append(encode_values(projection).astype(object))
    return columns
