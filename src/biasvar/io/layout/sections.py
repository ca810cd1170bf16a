"""Detection of the padding rows and further sections that instruments write below a table."""

from collections.abc import Sequence
from itertools import pairwise, takewhile
from statistics import mode

from biasvar.io.layout.rows import Cell, FileRow, is_value
from biasvar.io.values.missing import MISSING_MARKERS, NO_MEASUREMENT
from biasvar.io.values.times import parse_time

SAMPLE_ROW_COUNT = 20
MIN_TABLE_ROW_COUNT = 2


def find_section_start(header: FileRow, body: Sequence[FileRow]) -> int:
    """Return the index in `body` at which another section starts, or `len(body)`.

    A section has a heading or a header of its own. If any later row could continue the table,
    there is no such section, and the checks on the table's rows accept or reject each one.
    """
    if len(header.get_nonempty_cells()) < 2:
        return len(body)
    table_kinds: list[str] = []
    for index, (above, row) in enumerate(pairwise(body), 1):
        follows_blank_line = row.line > above.line + 1
        if index < MIN_TABLE_ROW_COUNT or not (follows_blank_line or _is_heading(row)):
            continue
        table_kinds = table_kinds or _infer_column_kinds(header, body[:index][:SAMPLE_ROW_COUNT])
        if not (_is_heading(row) or _is_header(row, table_kinds)):
            continue
        continuation = _find_continuation(header, body[index:], table_kinds, follows_blank_line)
        if continuation is None:
            return index
        # A later section could still end the table, unless the table's header is repeated.
        if continuation.get_nonempty_cells() == header.get_nonempty_cells():
            break
    return len(body)


def count_padding_rows(header: FileRow, body: Sequence[FileRow]) -> int:
    """Count the trailing rows that have a time or an index but no measurements."""

    def has_only_index(row: FileRow) -> bool:
        first, *others = row.get_nonempty_cells()
        return (
            not others and row.get_indent() == header.get_indent() and _get_kind(first) == "value"
        )

    rows = list(takewhile(has_only_index, reversed(body)))
    if len(header.get_nonempty_cells()) < 2 or len(rows) == len(body):
        return 0
    # A single short row may be truncated, and a full-width row of blanks has missing values.
    if len(rows) > 1 and all(len(row.cells) == 1 for row in rows):
        return len(rows)
    return len(list(takewhile(is_zero_time, rows)))


def is_zero_time(row: FileRow) -> bool:
    """Return whether `row` starts with 0:00:00, as a plate reader's padding rows do."""
    return (time := parse_time(str(row.get_nonempty_cells()[0]))) is not None and time.seconds == 0


def _get_kind(cell: Cell) -> str:
    """Return "value", "text", or "" for a cell that could occur in any column."""
    if is_value(cell) or parse_time(str(cell)):
        return "value"
    return (
        ""
        if str(cell).lower() in MISSING_MARKERS or NO_MEASUREMENT.fullmatch(str(cell))
        else "text"
    )


def _infer_column_kinds(header: FileRow, rows: Sequence[FileRow]) -> list[str]:
    cells = ([row.cells[i] for row in rows if i < len(row.cells)] for i in range(len(header.cells)))
    kinds = [mode([*filter(None, map(_get_kind, column)), ""]) for column in cells]
    return kinds[: 1 + max(i for i, name in enumerate(header.cells) if name != "" or kinds[i])]


def _is_heading(row: FileRow) -> bool:
    return (
        len(row.cells) - row.cells.count("") == 1
        and _get_kind(row.get_nonempty_cells()[0]) == "text"
    )


def _is_header(row: FileRow, table_kinds: Sequence[str]) -> bool:
    """Return whether `row` has only words, some under values, or numbers a plate's columns."""
    names, kinds = [name for name in row.to_strings() if name], list(map(_get_kind, row.cells))
    if len(names) > 2 and row.get_indent() and names == [str(n + 1) for n in range(len(names))]:
        return True
    has_word_under_values = ("text", "value") in zip(kinds, table_kinds, strict=False)
    return kinds.count("text") > 1 and "value" not in kinds and has_word_under_values


def _can_be_data(row: FileRow, table_kinds: Sequence[str]) -> bool:
    pairs = zip(map(_get_kind, row.cells), table_kinds, strict=False)
    matches = [kind == expected for kind, expected in pairs if kind and expected]
    is_too_wide = any(cell != "" for cell in row.cells[len(table_kinds) :])
    return len(matches) > 1 and matches[0] and 2 * sum(matches) > len(matches) and not is_too_wide


def _find_continuation(
    header: FileRow, rows: Sequence[FileRow], table_kinds: Sequence[str], follows_blank_line: bool
) -> FileRow | None:
    """Return a row that may continue the table, or None if `rows` are other sections."""
    has_section_header, section_row_count, previous = False, 0, None
    for row in rows:
        if row.get_nonempty_cells() == header.get_nonempty_cells():
            return row
        follows_heading = previous is not None and _is_heading(previous)
        is_first = previous is None or follows_heading or row.line > previous.line + 1
        previous = row
        if _is_heading(row):
            has_section_header = False
        elif is_first and _is_header(row, table_kinds):
            # After only a blank line, a row of words as wide as the table may be data with remarks.
            has_section_header = follows_heading or len(row.get_nonempty_cells()) != len(
                header.get_nonempty_cells()
            )
        elif not has_section_header and _can_be_data(row, table_kinds):
            return row
        else:
            section_row_count += len(row.get_nonempty_cells()) > 1
    # Remarks and totals without further rows are a footer, not a section.
    return None if section_row_count > (not follows_blank_line) else rows[0]
