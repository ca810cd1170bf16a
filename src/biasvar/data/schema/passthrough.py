"""A vectorized test for the numeric columns that need no conversion and have no anomaly."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy import pandas as pd

from biasvar.data.schema.column_schema import ColumnSchema
from biasvar.utils.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class PassthroughNumbers:
    """The training dtypes and ranges of the columns at `indices`."""

    indices: Ints
    dtypes: Array
    minimums: Floats
    maximums: Floats
    allows_missing: Array

    @classmethod
    def from_columns(cls, columns: Iterable[ColumnSchema | None]) -> Self:
        """Select those of `columns` whose conversion leaves their training dtype unchanged."""
        selected = [
            (index, column, column.value_range)
            for index, column in enumerate(columns)
            if column and column.value_range and column.is_passthrough_number
        ]
        return cls(
            np.array([index for index, _, _ in selected], int),
            np.array([column.converter.dtype for _, column, _ in selected], object),
            np.array([value_range.minimum for _, _, value_range in selected]),
            np.array([value_range.maximum for _, _, value_range in selected]),
            np.array([column.profile.missing_count > 0 for _, column, _ in selected], bool),
        )

    def find_unchanged_columns(self, frame: pd.DataFrame) -> Ints:
        """Return those of `indices` at which `frame` has the training dtype and no anomaly."""
        has_dtype = frame.dtypes.to_numpy()[self.indices] == self.dtypes
        indices = self.indices[has_dtype]
        values = frame.iloc[:, indices].to_numpy(float)
        return np.asarray(indices[self.check_ranges(values, has_dtype)])

    def check_ranges(self, values: Array, mask: Array | slice = slice(None)) -> Array:
        """Return whether each column of `values` is in range. `mask` selects among `indices`."""
        is_valid = (values >= self.minimums[mask]) & (values <= self.maximums[mask])
        is_valid |= np.isnan(values) & self.allows_missing[mask]
        return np.asarray(is_valid.all(axis=0))
