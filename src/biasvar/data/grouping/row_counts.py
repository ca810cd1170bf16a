"""Count equal rows, and test whether chance explains them.

A near-duplicate is a pair of rows that differ in only one column, and there by a small amount.
Rows that are equal by chance come with near-duplicates, and copied rows do not. So the
near-duplicates in each column predict how many rows should be equal by chance.
"""

import math
from collections.abc import Sequence

import numpy as np

from biasvar.data.grouping.row_keys import downcast_to_float32, hash_integers
from biasvar.data.values.operations import as_numbers, encode_values
from biasvar.utils.arrays import Array, Floats, Ints

# With fewer distinct rows, any sample has many equal rows.
MIN_DISTINCT_ROWS = 10
MIN_REPEATED_ROWS = 3
MAX_TESTED_COLUMNS = 40


class EncodedColumn:
    """A column as integer `codes`, and as `numbers` if it is ordered and has over two values."""

    def __init__(self, values: Array, is_ordered: bool = True) -> None:
        values = downcast_to_float32(values)
        self.codes = encode_values(values)
        self.numbers = as_numbers(values) if is_ordered and self.codes.max() > 1 else None

    def compute_dense_ranks(self) -> Ints:
        """Compute the rank of each row's number among the distinct numbers."""
        assert self.numbers is not None
        numbers_by_code = np.empty(self.codes.max() + 1)
        numbers_by_code[self.codes] = self.numbers
        return np.unique(numbers_by_code, return_inverse=True)[1][self.codes]

    def estimate_rounding_steps(self, rows: Ints) -> Floats:
        """Estimate the step to which the number in each of `rows` was rounded."""
        assert self.numbers is not None
        distinct = np.unique(self.numbers[np.isfinite(self.numbers)])
        min_step = np.diff(distinct).min() if len(distinct) > 1 else 1.0
        values = self.numbers[rows]
        steps = np.full(len(rows), min_step)
        # Rounding to significant digits gives larger numbers larger steps.
        for power in range(1, 5):
            step = 10.0 ** (math.floor(math.log10(min_step) + 0.01) + power)
            steps[np.abs(values / step - np.round(values / step)) < min_step / step / 4] = step
        return steps


class RowCounts:
    """The distinct rows of `columns`, and how often each occurs.

    A row's key is the sum of its columns' hashes, so a column can be removed by subtraction.
    """

    def __init__(self, columns: Sequence[EncodedColumn], row_indices: Ints | None = None) -> None:
        self.columns = columns
        self.row_indices = np.arange(len(columns[0].codes)) if row_indices is None else row_indices
        self.keys = np.zeros(len(self.row_indices), np.uint64)
        for column_index in range(len(columns)):
            self.keys += self._hash_column(column_index, self.row_indices)
        self.distinct_keys, first_indices, self.counts = np.unique(
            self.keys, return_index=True, return_counts=True
        )
        self.first_rows = self.row_indices[first_indices]

    @property
    def mean_duplicate_count(self) -> float:
        """The mean number of other rows that a row equals."""
        return float(self.counts @ (self.counts - 1) / self.counts.sum())

    def hash_without_column(self, column_index: int) -> Array:
        """Return each distinct row's key, computed from all columns but one."""
        return np.asarray(self.distinct_keys - self._hash_column(column_index, self.first_rows))

    def has_excess_duplicates(self, min_ratio: float) -> bool:
        """Return whether at least `min_ratio` times as many rows repeat as chance predicts."""
        repeated_count = np.count_nonzero(self.counts > 1)
        if len(self.counts) < MIN_DISTINCT_ROWS or repeated_count < MIN_REPEATED_ROWS:
            return False
        # The table was appended to itself. Equal counts could also be a balanced design.
        if np.gcd.reduce(self.counts) > 1 and self.counts.max() > self.counts.min():
            return True
        if repeated_count < min_ratio * self._estimate_independent_repeats():
            return False
        stride = len(self.columns) // MAX_TESTED_COLUMNS + 1
        return all(
            repeated_count > min_ratio * self._estimate_chance_repeats(column_index)
            for column_index in range(len(self.columns) - 1, -1, -stride)
        )

    def _hash_column(self, column_index: int, rows: Ints) -> Array:
        codes = self.columns[column_index].codes[rows]
        return hash_integers(codes.astype(np.uint64) + np.uint64((column_index + 1) << 32))

    def _compute_match_probability(self, column_index: int) -> float:
        """Compute the probability that two distinct rows are equal in this column."""
        counts = np.bincount(self.columns[column_index].codes[self.first_rows])
        return float(counts @ (counts - 1)) / len(self.first_rows) / (len(self.first_rows) - 1)

    def _estimate_independent_repeats(self) -> float:
        """Estimate, conservatively, how many rows would repeat if the columns were independent."""
        probability = math.prod(map(self._compute_match_probability, range(len(self.columns))))
        return min(math.comb(len(self.first_rows), 2) * probability, len(self.first_rows)) / 4

    def _estimate_chance_repeats(self, column_index: int) -> float:
        """Estimate how many rows repeat by chance, from the near-duplicates in this column."""
        column = self.columns[column_index]
        partial_keys = self.hash_without_column(column_index)
        if column.numbers is None:
            sizes = np.unique_counts(partial_keys).counts
            match_probability = min(self._compute_match_probability(column_index), 0.9)
            return float(sizes @ (sizes - 1)) / 2 * match_probability / (1 - match_probability)
        order = np.lexsort((column.numbers[self.first_rows], partial_keys))
        pair_starts = np.flatnonzero(partial_keys[order][1:] == partial_keys[order][:-1])
        if len(pair_starts) == 0:
            return 0.0
        lower_rows = self.first_rows[order[pair_starts]]
        upper_rows = self.first_rows[order[pair_starts + 1]]
        steps = np.minimum(
            column.estimate_rounding_steps(lower_rows), column.estimate_rounding_steps(upper_rows)
        )
        with np.errstate(all="ignore"):
            distances = column.numbers[upper_rows] - column.numbers[lower_rows]
            return float(np.nansum(steps / distances) / 2)
