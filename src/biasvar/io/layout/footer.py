"""Detection of the totals and remarks below a table."""

import math
import re
from collections.abc import Sequence

from biasvar.io.context import ReadContext
from biasvar.io.layout.rows import Cell, FileRow, is_value
from biasvar.io.layout.sections import is_zero_time
from biasvar.io.values.missing import MISSING_MARKERS
from biasvar.io.values.numbers import parse_number

MAX_FOOTER_ROWS = 50
_TOTAL = re.compile(
    r"((grand |sub-? ?)?totals?|sum|summe|gesamt|totale|totaal|average|avg|mean)( ?\(.*\))? ?:?",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r"\b(sub)?total\b", re.IGNORECASE)
# Labels such as "Alien: Resurrection" and "(none)" match _REMARK, but not _DEFINITE_REMARK.
_REMARK = re.compile(
    r"^[#*©(]|:( |$)|^(sources?|notes?|generated|exported|end of|page)\b", re.IGNORECASE
)
_DEFINITE_REMARK = re.compile(
    r"^[#*©] |:$|^(sources?|notes?) ?:|^(generated|exported)( on| by| at|:)", re.IGNORECASE
)


def count_footer_rows(header: FileRow, body: Sequence[FileRow], context: ReadContext) -> int:
    """Return how many of the last rows of `body` are totals or remarks."""
    for count in range(min(MAX_FOOTER_ROWS, len(body))):
        end = len(body) - 1 - count
        is_data = not end or _is_row_to_predict(header, body[end], context)
        if is_data or not _is_footer(header, body[end], body[:end]):
            return count
    return 0  # a footer of this length is more likely to be misclassified data


def _is_row_to_predict(header: FileRow, row: FileRow, context: ReadContext) -> bool:
    """Return whether `row` is data in a file of new rows, where a typo must not drop it."""
    label = str(row.get_nonempty_cells()[0])
    if not context.training_names or label in context.training_categories:
        return bool(context.training_names)
    is_remark = has_total_label(row) or _REMARK.search(label) or " " in label
    return len(row.cells) == len(header.cells) and not is_remark


def has_total_label(row: FileRow) -> bool:
    return bool(_TOTAL.fullmatch(str(row.get_nonempty_cells()[0])))


def _is_footer(header: FileRow, row: FileRow, rows: Sequence[FileRow]) -> bool:
    label, *others = row.get_nonempty_cells()
    if not isinstance(label, str) or is_value(label) or label.lower() in MISSING_MARKERS:
        return False
    if is_zero_time(row):
        return False
    above, column_index = rows[-MAX_FOOTER_ROWS:], row.get_indent()
    column = _get_column(above, column_index)
    if label in column:
        return False
    among_values = 2 * sum(map(is_value, column)) > len(column)
    if has_total_label(row) and len(header.cells) > 1:
        # If its formulas were never calculated, a total has only its label.
        return among_values or not others or _is_summary(row, rows)
    # The header's first cell may be blank, above row names.
    first = min(map(FileRow.get_indent, (header, *above)))
    if len(header.get_nonempty_cells()) == 1 or column_index > first:
        return has_total_label(row) and among_values
    is_short = len(row.cells) < len(header.cells)
    follows_blank_line = row.line > above[-1].line + 1
    is_remark = bool(_REMARK.search(label)) and not _REMARK.search(str(above[0].cells[0]))
    if not others:
        return is_short or follows_blank_line or among_values or is_remark
    if not (is_short or follows_blank_line or among_values or _DEFINITE_REMARK.search(label)):
        return is_remark and _has_words_under_values(row, above)
    has_blanks = len(others) + 1 != len(header.get_nonempty_cells())
    lacks_values = above[0].has_values() and not row.has_values()
    return (is_remark and (has_blanks or lacks_values or among_values)) or (
        follows_blank_line and among_values and (has_blanks or lacks_values)
    )


def _get_column(rows: Sequence[FileRow], column_index: int) -> list[Cell]:
    return [cell for row in rows for cell in row.cells[column_index : column_index + 1]]


def _has_words_under_values(row: FileRow, above: Sequence[FileRow]) -> bool:
    return any(
        str(cell).lower() not in MISSING_MARKERS and not is_value(cell) and is_value(over)
        for cell, over in zip(row.cells, above[-1].cells, strict=False)
    )


def _is_summary(row: FileRow, rows: Sequence[FileRow]) -> bool:
    """Return whether the numbers in `row` are the sums or means of `rows`."""
    data_rows = [
        other
        for other in rows
        if not has_total_label(other) and not _SUBTOTAL.search(" ".join(other.to_strings()[:2]))
    ]
    # A company may be called Total, and a spreadsheet's sum may include subtotals.
    choices = [data_rows] if len(data_rows) == len(rows) else [data_rows, rows]
    return any(_is_sum_or_mean(row, terms, mark) for terms in choices for mark in ".,")


def _is_sum_or_mean(row: FileRow, rows: Sequence[FileRow], mark: str) -> bool:
    sum_count, mean_count, checked_count = 0, 0, 0
    for column_index, cell in enumerate(row.cells):
        if (value := _parse_cell_number(cell, mark)) is None:
            continue
        terms = [
            n
            for c in _get_column(rows, column_index)
            if (n := _parse_cell_number(c, mark)) is not None
        ]
        if not terms:
            continue
        total, rounding = sum(terms), _get_rounding_error(cell, mark)
        # The terms may have been rounded for display, after they were added.
        is_sum = abs(value - total) <= rounding + 1e-3 * abs(total)
        # A row of data is very unlikely to equal the sum of four or more others.
        if is_sum and sum(term > 0 for term in terms) > 3 and value > max(terms):
            return True
        # If the rounding error were as large as the terms' range, any row would match the mean.
        tolerance = min(rounding, (max(terms) - min(terms)) / 10) + 1e-4 * abs(value)
        is_mean = abs(value - total / len(terms)) <= tolerance
        sum_count += is_sum
        mean_count += is_mean and not is_sum
        checked_count += 1
    min_match_count = checked_count if sum_count < 2 else checked_count / 2
    return checked_count > 0 and sum_count + mean_count >= min_match_count


def _parse_cell_number(cell: Cell, mark: str) -> float | None:
    if not isinstance(cell, str):
        return cell
    number = parse_number(cell)
    value = number.to_float(mark) if number and mark in number.marks else math.nan
    return value if math.isfinite(value) else None


def _get_rounding_error(cell: Cell, mark: str) -> float:
    """Return half a unit of the last digit in `cell`."""
    if not isinstance(cell, str):
        cell, mark = repr(cell).removesuffix(".0"), "."
    if not (number := parse_number(cell)):
        return 0
    decimal_count = len(number.digits.partition(mark)[2]) + 2 * (number.unit == "%")
    return float(f"0.5e{number.exponent - decimal_count}")
