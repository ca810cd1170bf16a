"""Detection of the row that holds the column names."""

from collections.abc import Sequence
from itertools import filterfalse, pairwise, takewhile
from statistics import median_high

from biasvar.io.column_names import normalize_name
from biasvar.io.context import ReadContext
from biasvar.io.layout.rows import (
    MAX_SEARCH_ROWS,
    FileRow,
    find_rows_with_name,
    is_units_row,
    is_value,
)
from biasvar.utils.errors import InputError
from biasvar.utils.option_syntax import format_option


def find_header(rows: Sequence[FileRow], context: ReadContext) -> int:
    """Return the index of the header in `rows`, none of which is empty."""
    if not rows:
        raise InputError("The file is empty. It needs a row of column names, then rows of data.")
    if context.header_row is not None:
        return _find_line(rows, context.header_row)
    search = _HeaderSearch(_drop_results_section(rows[:MAX_SEARCH_ROWS], context.header_name))
    index = search.find_by_name(context.header_name)
    return search.find_by_shape() if index is None else index


def _find_line(rows: Sequence[FileRow], line: int) -> int:
    for index, row in enumerate(rows):
        if row.line == line:
            return index
    raise InputError(
        f"Line {line} is empty or past the end of the file, so it cannot be the header. "
        f"The first non-empty line is {format_option('header_row', rows[0].line)}."
    )


class _HeaderSearch:
    """The first rows of a file, with the number of cells that each one fills."""

    def __init__(self, rows: Sequence[FileRow]) -> None:
        self.rows = rows
        self.sizes = _count_nonempty_cells(rows)
        self.typical_size = median_high([size for size in self.sizes if size > 1] or [1])
        self.margin = min(map(FileRow.get_indent, rows))
        # The sizes, plus the cell above a saved index, which is blank or, in R's tables, absent.
        self.spans: list[int] = []
        for size, row in zip(self.sizes, rows, strict=True):
            is_one_short = len(row.cells) == len(rows[-1].cells) - 1
            index_width = row.get_indent() - self.margin or is_one_short
            self.spans.append(size + index_width if size > 1 else size)

    def find_by_name(self, name: str | None) -> int | None:
        """Return the index of the most complete row that contains `name`, if there is one."""

        def is_data_under_full_row(index: int) -> bool:
            max_size_above = max(self.sizes[:index], default=0)
            return _is_data(self.rows, index) and max_size_above >= self.typical_size

        # A title, or metadata such as "Target: price", may also contain the name.
        def rank_row(index: int) -> tuple[int, int]:
            span = min(self.spans[index], self.typical_size)
            return -span, _find_row_after_metadata(self.rows, index)

        indices = filterfalse(is_data_under_full_row, find_rows_with_name(name, self.rows))
        return min(indices, key=rank_row, default=None)

    def find_by_shape(self) -> int:
        """Return the index of the first full row after any metadata, or of a header above it."""
        first_full = next(i for i, span in enumerate(self.spans) if span >= self.typical_size)
        if _has_numeric_names(self.rows[first_full : first_full + 10], self.margin):
            return first_full
        index = next(i for i, size in enumerate(self.sizes) if size >= self.typical_size)
        while later := _find_row_after_metadata(self.rows, index):
            index = later
        if (sparse_index := self._find_sparse_header(index)) is not None:
            return sparse_index
        if self.rows[index].has_values():
            _raise_if_data(self.rows[index : index + 2])
        return index

    def _find_sparse_header(self, index: int) -> int | None:
        """Return the index of a header above the full row `index` that has some blank names."""
        rows, sizes = self.rows, self.sizes
        above = [
            i
            for i in range(index)
            if not rows[i].has_values() and 2 * sizes[i] >= self.typical_size
        ]
        if not above:
            return None
        nearest = above[-1]
        starts_blank = rows[nearest].cells[0] == ""
        if rows[index].has_values():
            if sizes[nearest] <= 1 and not starts_blank:
                return None
            return nearest - 1 if is_units_row(rows[nearest]) and nearest - 1 in above else nearest
        if nearest != index - 1:
            return None
        is_all_text = starts_blank and not rows[-1].has_values()
        is_body_row = _is_data(rows, index) or is_units_row(rows[index])
        is_full = self.spans[nearest] >= self.typical_size
        return nearest if is_all_text or (is_full and is_body_row) else None


def _count_nonempty_cells(rows: Sequence[FileRow]) -> list[int]:
    """Return a count for each row: 0 for leading comments, unless the last may be the header."""
    sizes = [len(row.get_nonempty_cells()) for row in rows]
    comments = list(takewhile(lambda row: str(row.cells[0]).startswith(("#", "%")), rows[:-1]))
    if not rows[len(comments)].has_values() and rows[-1].has_values():
        sizes[: len(comments)] = [0] * len(comments)
    return sizes


def pad_header_for_row_names(
    header: FileRow, below: Sequence[FileRow], delimiter: str | None
) -> FileRow:
    """Prepend a blank name if the rows start with row names, as R's `write.table` writes."""
    width = len(header.cells) + 1
    rows = [row.to_strings() for row in below[:MAX_SEARCH_ROWS]]
    if len(rows) < 2 or "" in header.cells or any(len(row) != width for row in rows):
        return header
    columns = list(zip(*rows, strict=True))
    # A trailing separator adds a cell too, but an empty one.
    if not any(columns[-1]) or len(set(columns[0]) - {""}) < len(rows):
        return header
    # A decimal comma also adds one, and leaves two adjacent columns of digits.
    if delimiter == "," and not any("." in cell for row in rows for cell in row):
        digits = [all(cell.lstrip("-").isdigit() for cell in column) for column in columns]
        if not _is_consecutive(columns[0], (0, 1)) and any(map(all, pairwise(digits))):
            return header
    return FileRow(header.line, ["", *header.cells])


def _drop_results_section(rows: Sequence[FileRow], name: str | None) -> Sequence[FileRow]:
    """Drop an instrument's "Results" section, which would distort the typical row size."""
    for index, row in enumerate(rows):
        cells = row.get_nonempty_cells()
        if len(cells) == 1 and normalize_name(cells[0]) in ("results", "results:"):
            above = rows[:index]
            data_row_count = sum(sum(map(is_value, other.cells)) > 1 for other in above)
            if data_row_count > 2 and (name is None or find_rows_with_name(name, above)):
                return above
    return rows


def _is_consecutive(cells: Sequence[str], starts: Sequence[int]) -> bool:
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in starts)


def _is_year(text: str) -> bool:
    return len(text) == 4 and "1700" <= text <= "2100"


def _has_numeric_names(rows: Sequence[FileRow], margin: int) -> bool:
    """Return whether the first row names its columns by years, or from 0 as pandas does."""
    first, *below = rows
    return _has_sequence(first, margin) and not all(
        _has_sequence(row, margin) or _has_matching_years(first, row) for row in below
    )


def _has_sequence(row: FileRow, margin: int) -> bool:
    """Return whether the numbers in `row` are increasing years, or count from 0."""
    numbers = [name for name in row.to_strings() if is_value(name)]
    is_indented = row.get_indent() > margin
    has_other_names = is_indented or len(numbers) < len(row.get_nonempty_cells())
    if len(numbers) < 3 - has_other_names or not all(map(str.isdecimal, numbers)):
        return False
    if all(map(_is_year, numbers)) and all(a < b for a, b in pairwise(numbers)):
        return True
    # A label followed by 0 and 1 is more likely a row of data.
    return _is_consecutive(numbers, (0,)) and (len(numbers) > 2 or is_indented)


def _has_matching_years(first: FileRow, row: FileRow) -> bool:
    """Return whether `row` has years in the same columns as `first`, so that both are data."""
    pairs = zip(first.to_strings(), row.to_strings(), strict=False)
    cells = [cell for above, cell in pairs if len(above) == 4 and above.isdecimal()]
    return bool(cells) and all(map(_is_year, cells))


def _is_data(rows: Sequence[FileRow], index: int) -> bool:
    """Return whether a row has values or missing markers, or mostly labels that recur below."""
    row = rows[index]
    if row.has_values() or any(cell in ("NA", "NaN", "N/A", "?") for cell in row.cells):
        return True
    shared = {
        position
        for other in rows[index + 1 :]
        if other.cells != row.cells
        for position, (cell, lower) in enumerate(zip(row.cells, other.cells, strict=False))
        if cell == lower != ""
    }
    return 2 * len(shared) > len(row.get_nonempty_cells())


def _find_row_after_metadata(rows: Sequence[FileRow], index: int) -> int:
    """Return the header's index if row `index` starts metadata such as "Author, Ann", else 0."""
    size = len(rows[index].get_nonempty_cells())
    for later in range(index + 1, min(index + 12, len(rows) - 1)):
        row = rows[later]
        follows_blank_line = (
            row.line > rows[later - 1].line + 1 and rows[later + 1].line == row.line + 1
        )
        block = rows[index:later]
        has_labels = is_value(rows[later + 1].cells[0]) and not any(
            is_value(above.cells[0]) for above in block
        )
        if (
            (follows_blank_line or len(row.get_nonempty_cells()) > size)
            and len(row.get_nonempty_cells()) >= size
            and row.cells != rows[index].cells
            and not _is_data(rows, later)
            and not is_units_row(row)
            and all(below.has_values() for below in rows[later + 1 : later + 4])
            and (has_labels or sum(map(FileRow.has_values, block)) < max(len(block) - 1, 1))
        ):
            return later
    return 0


def _raise_if_data(rows: Sequence[FileRow]) -> None:
    kinds = [list(map(is_value, row.get_nonempty_cells())) for row in rows]
    if kinds[0] == kinds[-1] or sum(kinds[0]) * 2 > len(kinds[0]):
        raise InputError(
            f"Line {rows[0].line} looks like data, not column names: {rows[0].format_excerpt()}. "
            "Add a row of names, or say which line has them, as in "
            f"{format_option('header_row', rows[0].line)}."
        )
