"""Assembly of the raw table from the rows under the header, without those that are not data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from biasvar.io.column_names import deduplicate_names, normalize_name
from biasvar.io.context import ReadContext
from biasvar.io.layout.comments import UncommentedRows
from biasvar.io.layout.footer import count_footer_rows
from biasvar.io.layout.header import pad_header_for_row_names
from biasvar.io.layout.rows import MAX_SEARCH_ROWS, FileRow, is_units_row, is_value
from biasvar.io.layout.sections import count_padding_rows, find_section_start
from biasvar.io.messages import format_line_numbers, quote_value
from biasvar.io.values.missing import MISSING_MARKERS, NO_MEASUREMENT
from biasvar.utils import limits
from biasvar.utils.errors import InputError, format_list
from biasvar.utils.option_syntax import format_option

_SUBTOTALS = ["Total", "TOTAL", "total", "Subtotal", "SUBTOTAL", "subtotal"]


def build_raw_table(rows: list[FileRow], header_index: int, context: ReadContext) -> pd.DataFrame:
    """Return the data under `rows[header_index]`, indexed by line. `rows` has no empty row."""
    header, body = rows[header_index], rows[header_index + 1 :]
    add_title_note(rows[:header_index], context)
    body = _drop_sections(header, body, context)
    body = _drop_footer(header, body, context)
    header = pad_header_for_row_names(header, body, context.delimiter)
    body = _drop_padding_rows(header, body, context)
    body = _drop_repeated_headers(header, body, context)
    body = _drop_units_row(header, body, context)
    if not body:
        raise InputError(
            f"There are no rows of data under the header on line {header.line}, "
            f"{header.format_excerpt()}. If it is not the header, say which line is, as in "
            f"{format_option('header_row', 1)}."
        )
    width = len(header.cells)
    limits.TABLE_VALUES.check(len(body) * width)
    _check_widths(header, body, context)
    cells = np.full((len(body), width), "", object)
    for index, row in enumerate(body):
        cells[index, : len(row.cells)] = row.cells[:width]
    table = pd.DataFrame(cells, [row.line for row in body], dtype=object)
    return assign_column_names(header, table, context)


def assign_column_names(
    header: FileRow, unnamed_table: pd.DataFrame, context: ReadContext
) -> pd.DataFrame:
    """Name the columns, and drop the empty ones from a margin or a trailing delimiter."""
    names = header.to_strings()
    used = [i for i, name in enumerate(names) if name or (unnamed_table[i] != "").any()]
    table = unnamed_table if len(used) == len(names) else unnamed_table[used]
    table.columns = pd.Index(deduplicate_names(names[i] for i in used))
    context.unnamed_columns = {
        name for name, i in zip(table.columns, used, strict=True) if not names[i]
    }
    for name in table.columns[:2]:
        if table[name].dtype == object and len(lines := table.index[table[name].isin(_SUBTOTALS)]):
            context.add_note(
                "subtotals",
                f"Kept as data, though {quote_value(name)} calls them totals: "
                f"{format_line_numbers(lines)}. Delete them if they sum other rows.",
            )
    return table


def add_title_note(rows: Sequence[FileRow], context: ReadContext) -> None:
    if rows and context.header_row is None:
        context.add_note(
            "title_rows",
            f"Skipped above the header: {format_line_numbers(row.line for row in rows)}.",
        )


def has_units_row(body: Sequence[FileRow], context: ReadContext) -> bool:
    """Return whether the first row has no values, and two words or a sign like $ above values."""
    if (
        len(body) < 3
        or body[0].has_values()
        or context.training_categories & {*body[0].to_strings()}
    ):
        return False
    first, *below = body[:MAX_SEARCH_ROWS]
    # In a file of new rows, the same word in every column is a placeholder, unless it is a unit.
    if (
        context.training_names
        and len(set(first.get_nonempty_cells())) == 1
        and not is_units_row(first)
    ):
        return False
    if set("".join(first.to_strings())) <= set("-–—") and len(first.get_nonempty_cells()) > 1:
        # A dash means "no unit", unless dashes also mark missing values below.
        return not any(first.get_nonempty_cells()[0] in row.cells for row in below)
    markers = MISSING_MARKERS | {m.rpartition("=")[2].lower() for m in context.missing}
    words = {i: cell for i, cell in enumerate(first.to_strings()) if cell.lower() not in markers}
    # A word that recurs in its column is a label. Concatenated files repeat the entire row.
    others = (row for row in below if row.cells != first.cells)
    if any(row.cells[i : i + 1] == [word] for row in others for i, word in words.items()):
        return False
    words_above_values = [
        word
        for i, word in words.items()
        if all(i < len(row.cells) and is_value(row.cells[i]) for row in below[:2])
    ]
    return sum(not NO_MEASUREMENT.fullmatch(word) for word in words_above_values) > 1 or (
        bool(words_above_values) and set(words.values()) <= set("$€£¥%")
    )


def add_comment_note(uncommented: UncommentedRows, context: ReadContext) -> None:
    if uncommented.has_commented_header:
        message = f"Read the column names from the comment on line {uncommented.rows[0].line}."
        if uncommented.comment_lines:
            message += f" Skipped other comments: {format_line_numbers(uncommented.comment_lines)}."
        context.add_note("commented_header", message)
    elif uncommented.comment_lines:
        context.add_note(
            "title_rows",
            f"Skipped above the header: {format_line_numbers(uncommented.comment_lines)}.",
        )


def _format_line_range(rows: Sequence[FileRow]) -> str:
    return f"lines {rows[0].line} to {rows[-1].line}" if rows[1:] else f"line {rows[0].line}"


def _drop_sections(header: FileRow, body: list[FileRow], context: ReadContext) -> list[FileRow]:
    end = find_section_start(header, body)
    if end == len(body) or body[end].get_nonempty_cells()[0] in context.training_categories:
        return body
    message = f"Skipped another section below the table: {_format_line_range(body[end:])}."
    context.add_note("other_section", message)
    return body[:end]


def _drop_footer(header: FileRow, body: list[FileRow], context: ReadContext) -> list[FileRow]:
    if not (count := count_footer_rows(header, body, context)):
        return body
    lines = format_line_numbers(row.line for row in body[-count:])
    context.add_note("footer", f"Skipped below the table: {lines}.")
    return body[:-count]


def _drop_padding_rows(header: FileRow, body: list[FileRow], context: ReadContext) -> list[FileRow]:
    if not (count := count_padding_rows(header, body)):
        return body
    lines = _format_line_range(body[-count:])
    context.add_note("padding_rows", f"Skipped rows without readings: {lines}.")
    return body[:-count]


def _drop_units_row(header: FileRow, body: list[FileRow], context: ReadContext) -> list[FileRow]:
    if not has_units_row(body, context):
        return body
    context.add_note("units_row", f"Skipped the units under the header: line {body[0].line}.")
    names = deduplicate_names(header.to_strings())
    for name, unit in zip(names, body[0].to_strings(), strict=False):
        context.record_format(name, {"header_unit": unit.strip("[]()-–— ")})
    return body[1:]


def _drop_repeated_headers(
    header: FileRow, body: list[FileRow], context: ReadContext
) -> list[FileRow]:
    """Drop the copies of the header that concatenated files and paginated reports contain."""
    names = [normalize_name(cell) for cell in header.get_nonempty_cells()]
    first = header.get_indent()
    candidates = (row for row in body if row.cells[first : first + 1] == [header.cells[first]])
    lines = [
        row.line
        for row in candidates
        if list(map(normalize_name, row.get_nonempty_cells())) == names
    ]
    # If the names are numbers such as 0, 1, 2, an identical row is data.
    if not lines or all(map(is_value, header.get_nonempty_cells())):
        return body
    context.add_note(
        "repeated_header", f"Skipped repeats of the header: {format_line_numbers(lines)}."
    )
    repeats = set(lines)
    return [row for row in body if row.line not in repeats]


def _check_widths(header: FileRow, body: Sequence[FileRow], context: ReadContext) -> None:
    """Raise for a row with too many or too few cells, or add a note if it can be padded."""
    width = len(header.cells)
    named_width = 1 + max(i for i, cell in enumerate(header.cells) if cell != "")
    ragged_rows = [row for row in body if len(row.cells) != width]
    # Some programs omit trailing blank cells. If this file has any, a short row is corrupt.
    # With white space as the delimiter, the position of a blank cell cannot be recovered.
    may_be_short = context.delimiter != " " and not any(
        row.cells[named_width - 1 : named_width] == [""] for row in body
    )
    for row in ragged_rows:
        is_long = len(row.cells) > width and any(row.cells[named_width:])
        # A single cell is a remark, or the remainder of a wrapped line.
        is_short = len(row.cells) < named_width and (not may_be_short or len(row.cells) == 1)
        if is_long or is_short:
            raise InputError(
                f"Line {row.line} has {len(row.cells)} cells, but the header on line {header.line} "
                f"has {width}: {row.format_excerpt()}. Correct the line (quote a cell that "
                f"contains the delimiter), or give the right {format_option('delimiter', ';')} or "
                f"{format_option('header_row', 2)}."
            )
    # A trailing delimiter on every row does not misalign any cell.
    if {len(row.cells) for row in body} not in ({width + 1}, {named_width}) and ragged_rows:
        context.add_note(
            "ragged_rows",
            f"Lines {format_list(row.line for row in ragged_rows)} do not have the header's "
            f"{width} cells. They were filled from the left: check that no cell in the middle is "
            "lost or split.",
        )
