"""Cheap tests on a few columns, which rule out duplicates in most tables."""

from collections.abc import Iterable
from functools import reduce
from itertools import islice

import numpy as np

from biasvar.data.containers import count_columns, extract_columns, take_columns
from biasvar.data.grouping.row_counts import MIN_REPEATED_ROWS
from biasvar.data.grouping.row_keys import (
    HASH_MULTIPLIER,
    count_ties,
    downcast_to_float32,
    hash_integers,
    is_high_precision,
    round_to_scale,
    to_bits,
)
from biasvar.data.values.operations import is_integer_valued
from biasvar.utils.arrays import Array, Table, iter_chunks

SCREENING_SAMPLE_SIZE = 30_000
SCREENED_COLUMN_COUNT = 8
MAX_ROUNDING_CHECK_ROWS = 500_000


def has_duplicate_candidates(X: Table, y: Array) -> bool:
    """Return False if `y` and up to two continuous columns show that `X` has no duplicates."""
    if len(y) < SCREENING_SAMPLE_SIZE and count_ties(downcast_to_float32(y)) < MIN_REPEATED_ROWS:
        return False
    leading = take_columns(X, slice(SCREENED_COLUMN_COUNT)) if len(X.shape) == 2 else X
    continuous = [
        column
        for column in extract_columns(leading)
        if column.dtype.kind == "f" and not is_integer_valued(column[:100])
    ][:2]
    if any(_count_sampled_ties(y, column) >= MIN_REPEATED_ROWS for column in continuous):
        return True
    # In a wider table duplicates may differ in one column, so it takes two to rule them out.
    return len(continuous) < (2 if count_columns(X) > 2 else 1)


def has_rounded_candidates(X: Table, y: Array) -> bool:
    """Return whether many rows are equal in three high-precision columns only after rounding."""
    if count_columns(X) < 2 or len(y) > MAX_ROUNDING_CHECK_ROWS:
        return False
    # In a short table, a target without near ties rules them out at once.
    is_short = len(y) < 1000 and y.dtype.kind == "f"
    if is_short and np.sum(np.diff(np.sort(y)) < 2e-5 * np.abs(y).max()) < MIN_REPEATED_ROWS:
        return False
    leading = [y, *extract_columns(take_columns(X, slice(SCREENED_COLUMN_COUNT)))]
    precise_columns = [*islice(filter(is_high_precision, leading), 3)]
    if len(precise_columns) < 3:
        return False
    rounded_tie_count = _count_tied_rows(map(round_to_scale, precise_columns))
    if rounded_tie_count < MIN_REPEATED_ROWS:
        return False
    return rounded_tie_count > 2 * _count_tied_rows(map(downcast_to_float32, precise_columns))


def _count_sampled_ties(first: Array, second: Array) -> int:
    """Count the repeated pairs of values in about `SCREENING_SAMPLE_SIZE` rows.

    Rows are sampled by their hash, so the sample holds all duplicates of a row or none.
    """
    max_key = np.uint64(min(2**64 // len(first) * SCREENING_SAMPLE_SIZE, 2**64 - 1))
    first, second = downcast_to_float32(first), downcast_to_float32(second)
    sampled_keys = []
    for rows in iter_chunks(len(first), 2):
        first_bits, second_bits = to_bits(first[rows]), to_bits(second[rows])
        keys = (first_bits * HASH_MULTIPLIER + second_bits) * HASH_MULTIPLIER
        sampled_keys.append(keys[keys <= max_key])
    return count_ties(np.concatenate(sampled_keys))


def _count_tied_rows(columns: Iterable[Array]) -> int:
    return count_ties(reduce(lambda keys, bits: hash_integers(keys) + bits, map(to_bits, columns)))
