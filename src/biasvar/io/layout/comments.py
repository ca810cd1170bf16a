"""Extraction of column names from a comment, as numpy.savetxt, gnuplot and MATLAB write."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from statistics import mode
from typing import NamedTuple

from biasvar.io.column_names import normalize_name
from biasvar.io.context import ReadContext
from biasvar.io.layout.header import find_header
from biasvar.io.layout.rows import FileRow, find_rows_with_name, is_units_row, is_value
from biasvar.io.values.missing import MISSING_MARKERS
from biasvar.io.values.numbers import parse_float_literals
from biasvar.io.values.times import parse_time

SAMPLE_ROW_COUNT = 20
COMMENT_MARKER = re.compile(r"\s*(?:#+|%+|//)\s*")
_LABEL = re.compile(r"(?:col(?:umn)?s?|fields?|names|header|variables)\s*[:=]\s*", re.IGNORECASE)
_UNIT_SYMBOL = re.compile(r"[kMGcmµun]?(?:s|m|g|V|A|K|Hz|W|J|N|Pa|M|L|eV)|min|h|deg|a\.u\.|-")
# numpy.savetxt does not apply the delimiter to the header. A bracketed unit belongs to its name.
_NAME_SEPARATORS = tuple(map(re.compile, (r"[,;\t|]", r"\s{2,}", r"\s+(?![\s\[(])", r"\s+")))


class UncommentedRows(NamedTuple):
    rows: list[FileRow]
    # Whether `rows[0]` is a header that was extracted from a comment.
    has_commented_header: bool = False
    # The lines of the comments and titles that were dropped.
    comment_lines: Sequence[int] = ()

    def find_header(self, context: ReadContext) -> int:
        return 0 if self.has_commented_header else find_header(self.rows, context)


def extract_commented_header(
    rows: list[FileRow],
    lines: Sequence[str],
    split_line: Callable[[str], list[str]],
    context: ReadContext,
) -> UncommentedRows:
    """If a leading comment holds the names, make it the first row and drop the other comments.

    `lines` holds the text of the file's first lines, and `split_line` splits one into cells.
    """
    titles = list(takewhile(lambda row: not _is_comment(row), rows[:SAMPLE_ROW_COUNT]))
    comments = list(takewhile(_is_comment, rows[len(titles) :]))
    start = len(titles) + len(comments)
    sample = [row for row in rows[start : start + SAMPLE_ROW_COUNT] if not _is_comment(row)]
    if not comments or comments[-1].line > len(lines) or not _is_first_row_data(sample):
        return UncommentedRows(rows)
    width = mode(len(row.cells) for row in sample)
    if _contains_table(titles, comments[0], width, context):
        return UncommentedRows(rows)
    candidates = [
        FileRow(row.line, list(names))
        for row in reversed(comments)
        if context.header_row in (None, row.line)
        for names in _split_names(_get_comment_text(row, lines), split_line)
        if len(names) == width and not _is_free_text(names)
    ]
    requested = set(map(normalize_name, _list_requested_names(context)))
    header = _choose_header(candidates, requested)
    has_delimiter = any(_NAME_SEPARATORS[0].search(lines[row.line - 1]) for row in comments)
    if header is None and not has_delimiter and all(map(is_value, sample[0].cells)):
        # The file has no names. Drop the comments, so that the error cites its first row of data.
        return UncommentedRows(rows[start:], False, [row.line for row in rows[:start]])
    if header is None or _is_marker_part_of_name(comments, header, sample, requested):
        return UncommentedRows(rows)
    # If the first column holds labels, a later "#1" is a label and not a comment.
    are_values = all(_is_value_or_missing(row.cells[0]) for row in sample)
    skipped = {row.line for row in (rows if are_values else comments) if _is_comment(row)}
    skipped.update(row.line for row in titles)
    body = [row for row in rows if row.line not in skipped]
    return UncommentedRows([header, *body], True, sorted(skipped - {header.line}))


def _choose_header(candidates: Sequence[FileRow], requested: set[str]) -> FileRow | None:
    """Return the first candidate with the most `requested` names, preferring names to units."""

    def rank_row(row: FileRow) -> tuple[int, bool]:
        names = set(map(normalize_name, row.to_strings()))
        return len(requested & names), not _has_only_units(row)

    return max(candidates, key=rank_row, default=None)


def _is_comment(row: FileRow) -> bool:
    first = str(row.cells[0])
    return bool(COMMENT_MARKER.match(first)) and first.lower() not in MISSING_MARKERS


def _is_value_or_missing(cell: str | float) -> bool:
    text = str(cell).lower()
    return is_value(cell) or text.lstrip("-") in {*MISSING_MARKERS, "inf"} or bool(parse_time(text))


def _is_first_row_data(rows: Sequence[FileRow]) -> bool:
    """Return whether the first row is data, and not a header with some numeric names."""
    if not rows or not any(map(_is_value_or_missing, rows[0].get_nonempty_cells())):
        return False
    first, below = rows[0].cells, rows[:2][-1].cells
    has_name = any(
        is_value(b) and not _is_value_or_missing(a) for a, b in zip(first, below, strict=False)
    )
    return is_value(first[0]) or not has_name


def _contains_table(
    titles: Sequence[FileRow], comment: FileRow, width: int, context: ReadContext
) -> bool:
    """Return whether the rows above the first `comment` are a header or data, and not titles."""
    full = [row for row in titles if len(row.get_nonempty_cells()) >= width]
    has_data = any(all(map(_is_value_or_missing, row.cells)) for row in full) or len(full) > 2
    is_adjacent = bool(full) and full[-1].line + 1 == comment.line
    return has_data or is_adjacent or bool(find_rows_with_name(context.header_name, full))


def _get_comment_text(comment: FileRow, lines: Sequence[str]) -> str:
    """Return the comment's line, without the quotes that a spreadsheet may have added."""
    line = lines[comment.line - 1]
    return line if COMMENT_MARKER.match(line) else "\t".join(comment.to_strings())


def _has_only_units(row: FileRow) -> bool:
    return is_units_row(row) or all(map(_UNIT_SYMBOL.fullmatch, row.to_strings()))


def _split_names(line: str, split_line: Callable[[str], list[str]]) -> Iterator[list[str]]:
    """Yield each way to split a comment into names, the most likely first."""
    text = COMMENT_MARKER.sub("", line, count=1).strip()
    text = text[label.end() :] if (label := _LABEL.match(text)) else text
    first, *others = (separator.split(text) for separator in _NAME_SEPARATORS)
    by_dialect = split_line(text)
    for names in (first, by_dialect) if '"' not in text else (by_dialect,):
        yield [name.strip() for name in names]
    if len(first) == 1:
        yield from others


def _is_free_text(names: Sequence[str]) -> bool:
    """Return whether `names` are a divider line, a setting such as "gain: 3", or data."""
    has_setting = any(name.endswith(":") or "=" in name for name in names)
    return has_setting or not any(map(str.isalpha, "".join(n for n in names if not is_value(n))))


def _list_requested_names(context: ReadContext) -> Iterable[str]:
    named = [context.target, *(context.columns or ()), *context.exclude, *context.keep]
    return filter(None, [*named, *context.labels, *context.text, *context.training_names])


def _is_marker_part_of_name(
    comments: Sequence[FileRow], header: FileRow, sample: Sequence[FileRow], requested: set[str]
) -> bool:
    """Return whether the header is no comment, but starts with "#", "# of rooms" or "% fat"."""
    [raw_names] = (row.to_strings() for row in comments if row.line == header.line)
    if len(raw_names) != len(header.cells) or raw_names[1:] != header.to_strings()[1:]:
        return False
    if normalize_name(raw_names[0]) in requested or not header.cells[0]:
        return True
    if normalize_name(header.cells[0]) in requested or len(comments) > 1:
        return False
    cells = [str(cell) for row in sample for cell in row.get_nonempty_cells()]
    has_marked_name = any(name.startswith(raw_names[0][0]) for name in raw_names[1:])
    if has_marked_name or normalize_name(header.cells[0]).startswith("of "):
        return True
    # A program that writes its header as a comment writes only numbers below it.
    if not all(map(_is_value_or_missing, cells)):
        return True
    return raw_names[0].startswith("%") and _can_be_percentages(sample)


def _can_be_percentages(rows: Sequence[FileRow]) -> bool:
    """Return whether the first column is in [0, 100] and the rows have no fixed number format."""
    cells = [str(cell) for row in rows for cell in row.cells if is_value(cell)]
    decimal_counts = {len(cell.partition(".")[2]) for cell in cells}
    values = parse_float_literals([str(row.cells[0]) for row in rows if is_value(row.cells[0])])
    is_in_range = values is None or bool(((values >= 0) & (values <= 100)).all())
    return is_in_range and (len(decimal_counts) > 1 or 0 in decimal_counts)
