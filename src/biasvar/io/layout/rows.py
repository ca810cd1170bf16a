"""A row of a file, and the tests on rows and cells that the layout detection shares."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from biasvar.data.values.dates import parse_date
from biasvar.io.column_names import normalize_name
from biasvar.io.messages import quote_value
from biasvar.io.values.numbers import parse_number

# Text, or a number that a spreadsheet stored as a number. A blank cell is "".
type Cell = str | float
# How many rows at the top of a file are used to infer its layout.
MAX_SEARCH_ROWS = 200
_UNIT = re.compile(r"[-–—]+|\[.*\]|\(.*\)|%|°[CF]|[kmcµ][gml]|\w+/\w{1,3}|USD|EUR|units?")


class FileRow(NamedTuple):
    # The line on which the row starts, counted from 1.
    line: int
    cells: list[Cell]

    def get_nonempty_cells(self) -> list[Cell]:
        return [cell for cell in self.cells if cell != ""]

    def to_strings(self) -> list[str]:
        return [c if isinstance(c, str) else str(c).removesuffix(".0") for c in self.cells]

    def get_indent(self) -> int:
        """Return the index of the first non-empty cell."""
        return self.cells.index(self.get_nonempty_cells()[0])

    def has_values(self) -> bool:
        return any(map(is_value, self.cells))

    def format_excerpt(self) -> str:
        return quote_value(" ".join(name for name in self.to_strings() if name))


def is_value(cell: Cell) -> bool:
    """Return whether `cell` is a number or a date, which a column name rarely is."""
    if not isinstance(cell, str):
        return True
    if number := parse_number(cell):
        # "inf" has no digits, and may be the name of a column of inflation rates.
        return bool(number.digits) and not number.unit[:1].isalpha()
    return bool(parse_date(cell))


def is_units_row(row: FileRow) -> bool:
    return all(_UNIT.fullmatch(str(cell)) for cell in row.get_nonempty_cells())


def find_rows_with_name(name: str | None, rows: Sequence[FileRow]) -> list[int]:
    """Return the indices of the rows, among the first `MAX_SEARCH_ROWS`, that contain `name`."""
    if name is None:
        return []
    normalized = normalize_name(name)
    return [
        index
        for index, row in enumerate(rows[:MAX_SEARCH_ROWS])
        if normalized in map(normalize_name, row.to_strings())
    ]
