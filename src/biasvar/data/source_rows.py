"""Map a prepared table's rows to the rows of the user's table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.data.containers import is_pandas
from biasvar.utils.arrays import Ints, Table
from biasvar.utils.errors import format_list


@dataclass(frozen=True, eq=False)
class SourceRows:
    row_count: int
    # The index of the user's table, if it is a pandas frame.
    index: Any = None
    # Each current row's position in the user's table; None if no row was dropped.
    source_indices: Ints | None = None

    @classmethod
    def from_table(cls, X: Any, table: Table) -> SourceRows:
        return cls(table.shape[0], X.index if is_pandas(X) else None)

    def take(self, indices: Ints | None) -> SourceRows:
        """Return the mapping for a subset of the current rows. None means all of them."""
        if indices is None:
            return self
        return replace(self, source_indices=self.to_source_indices(indices))

    def to_source_indices(self, rows: Ints) -> Ints:
        return rows if self.source_indices is None else self.source_indices[rows]

    def describe_rows(self, rows: Ints, max_items: int) -> str:
        """Name rows by file line, index label or 0-based position, as in "lines 4, 17"."""
        source_indices, noun = self.to_source_indices(rows), "position"
        names = source_indices.tolist()
        if self.index is not None and self.index.is_unique:
            names = self.index[source_indices].tolist()
            noun = self.index.name if self.index.name in ("line", "row") else "index label"
        texts = (str(name).removesuffix(" 00:00:00") for name in names)
        return f"{noun}{'s' * (len(rows) > 1)} {format_list(texts, max_items)}"

    @property
    def has_numeric_index(self) -> bool:
        """Whether the labels are integers or dates. A saved report must not hold personal names."""
        return self.index is None or self.index.dtype.kind in "iuM"

    def get_index(self) -> Any:
        return np.arange(self.row_count) if self.index is None else self.index
