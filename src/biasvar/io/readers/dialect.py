"""Detection of the delimiter and quoting of a text file, and splitting it into rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from biasvar.io.column_names import normalize_name
from biasvar.io.context import ReadContext
from biasvar.io.layout.comments import UncommentedRows, extract_commented_header
from biasvar.io.layout.header import pad_header_for_row_names
from biasvar.io.layout.rows import MAX_SEARCH_ROWS, FileRow, is_value
from biasvar.io.layout.sections import count_padding_rows, find_section_start
from biasvar.utils.errors import InputError

SAMPLE_CHARACTERS = 2**17
# Spaces that are not next to a number or quotes are more likely inside one column of text.
_SPACED_NUMBER = re.compile(r"[0-9][ \t]|[ \t][-+.]*[0-9]|\" \"")
_SEP_LINE = re.compile(r'"?sep=([^\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
# A quote after an odd number of backslashes.
_ESCAPED_QUOTE = re.compile(r'(?<!\\)(?:\\\\)*\\"')
_MARKUP = re.compile(r'\s*(?:\[\s*)?\{\s*"|\s*<(?:\?xml|!doctype|html)', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # " " means any run of white space
    quote: str = '"'
    escapes_quotes: bool = False  # with a backslash
    escapes_backslashes: bool = False

    def create_reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        if self.escapes_quotes and not self.escapes_backslashes:
            lines = (_escape_backslashes(line, self.delimiter) for line in lines)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar="\\" if self.escapes_quotes else None,
            skipinitialspace=True,
            strict=strict,
        )

    def iter_rows(self, text: str, is_sample: bool = False) -> Iterator[FileRow]:
        """Yield the non-empty rows. If `is_sample`, `text` may end inside a quoted cell."""
        lines = io.StringIO(text, newline=None).readlines()
        if _SEP_LINE.match(text):
            lines[0] = "\n"
        reader, consumed = self.create_reader(lines), 0
        try:
            for cells in reader:
                # An unclosed quote would silently merge the following lines into one cell.
                if reader.line_num > consumed + 1 and not is_sample:
                    list(self.create_reader(lines[consumed : reader.line_num], strict=True))
                cells = [cell.strip() for cell in cells]
                if any(cells):
                    yield FileRow(consumed + 1, cells)
                consumed = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"Line {consumed + 1} cannot be split into cells ({error}). Close its open quote; "
                'a quote inside a cell is written twice, as in "5"" nail".'
            ) from None

    def read_rows(
        self, text: str, context: ReadContext, is_sample: bool = False
    ) -> UncommentedRows:
        """Return all rows, or the first if `is_sample`, with a commented header extracted."""
        rows = list(islice(self.iter_rows(text, is_sample), MAX_SEARCH_ROWS if is_sample else None))
        lines = io.StringIO(text[:SAMPLE_CHARACTERS], newline=None).readlines()
        return extract_commented_header(
            rows, lines, lambda line: _split_lines(self, [line])[0] or [], context
        )


class _DialectScore(NamedTuple):
    # The fraction of rows that are as wide as the header, or -1 if there is only one column.
    match_fraction: float
    # Higher if the cells resemble those of a table.
    plausibility: float


_SINGLE_COLUMN = _DialectScore(-1, 0)


def is_markup(text: str) -> bool:
    """Return whether `text` starts like JSON, XML or HTML."""
    return bool(_MARKUP.match(text))


def detect_dialect(text: str, context: ReadContext) -> Dialect:
    """Return the dialect that best fits the header and the rows under it."""
    sample = text[:SAMPLE_CHARACTERS]
    if delimiter := _find_known_delimiter(sample, context):
        return _detect_quoting(delimiter, text)
    dialects = [_detect_quoting(candidate, text) for candidate in ",;\t|"]
    scores = {dialect: _score_dialect(dialect, sample, context) for dialect in dialects}
    best = max(scores, key=lambda d: (scores[d].match_fraction > 0.5, sum(scores[d])))
    match_fraction = scores[best].match_fraction
    if match_fraction <= 0.5 and _SPACED_NUMBER.search(sample):
        whitespace_dialect = _detect_quoting(" ", text)
        whitespace_fraction = _score_dialect(whitespace_dialect, sample, context).match_fraction
        if whitespace_fraction > 0.5 or whitespace_fraction > match_fraction == -1:
            return whitespace_dialect
    return best if match_fraction >= 0 else dialects[0]


def _find_known_delimiter(sample: str, context: ReadContext) -> str | None:
    """Return the delimiter that follows from the options or from Excel's `sep=` line, if any."""
    if context.delimiter:
        return context.delimiter
    if (declared := _SEP_LINE.match(sample)) and declared[1] != '"':
        return declared[1]
    if normalize_name(sample.partition("\n")[0]) in map(normalize_name, context.training_names):
        return "\t"  # there is one column, so commas and spaces are not delimiters
    return None


def _detect_quoting(delimiter: str, text: str) -> Dialect:
    """Return standard CSV quoting, unless `text` uses single quotes or backslash escapes."""
    standard = Dialect(delimiter)
    if '\\"' in text and _ESCAPED_QUOTE.search(text):
        lines = [line for line in text.splitlines() if '\\"' in line][:MAX_SEARCH_ROWS]
        escaped = Dialect(delimiter, '"', True, _has_escaped_backslashes(text, delimiter))
        as_escaped, as_standard = _split_lines(escaped, lines), _split_lines(standard, lines)
        # If both dialects give the same cells, nothing is escaped.
        is_escaped = as_escaped != as_standard and as_escaped.count(None) <= as_standard.count(None)
        return escaped if is_escaped else standard
    sample = text[:SAMPLE_CHARACTERS]
    start = f"(?m)(?:^|{re.escape(delimiter)}) ?"
    if "'" in sample and re.search(f"{start}'", sample) and not re.search(f'{start}"', sample):
        single = Dialect(delimiter, quote="'")
        # An apostrophe that opens a word, as in 's-Hertogenbosch, is never closed.
        if None not in _split_lines(single, sample.splitlines()[:MAX_SEARCH_ROWS]):
            return single
    return standard


def _split_lines(dialect: Dialect, lines: Iterable[str]) -> list[list[str] | None]:
    """Return the cells of each line, or None for a line with unbalanced quotes."""
    split: list[list[str] | None] = []
    for line in lines:
        try:
            split.append(next(dialect.create_reader([line], strict=True), []))
        except csv.Error:
            split.append(None)
    return split


def _score_dialect(dialect: Dialect, sample: str, context: ReadContext) -> _DialectScore:
    try:
        uncommented = dialect.read_rows(sample, context, is_sample=True)
    except InputError:
        return _SINGLE_COLUMN
    try:
        header_index = uncommented.find_header(context)
    except InputError:
        header_index = 0
    if not uncommented.rows or len(uncommented.rows[header_index].cells) < 2:
        return _SINGLE_COLUMN
    header, *body = uncommented.rows[header_index:]
    body = body[: find_section_start(header, body)]
    body = body[: len(body) - count_padding_rows(header, body)]
    return _score_rows(header, body, header_index + 1 + len(body), dialect.delimiter)


def _score_rows(
    header: FileRow, body: list[FileRow], row_count: int, delimiter: str
) -> _DialectScore:
    """Score the rows of a table. `row_count` also includes its header and titles."""
    width = len(pad_header_for_row_names(header, body, delimiter).cells)
    # A row of one cell may be a remark. If most rows have one, the delimiter is wrong.
    split_rows = [row for row in body if len(row.cells) > 1]
    matching_rows = [
        row for row in split_rows if len(row.cells) >= width - 1 and not any(row.cells[width:])
    ]
    match_fraction = len(matching_rows) / max(len(split_rows), 1)
    match_fraction *= min(2.5 * len(split_rows) / row_count, 1)

    cells = [cell for row in matching_rows[:20] for cell in row.cells[:20]]
    value_fraction = sum(map(is_value, cells)) / max(len(cells), 1)
    is_header_unsplit = bool(re.search(r"[;\t|]", "".join(header.to_strings())))
    # Decimal commas resemble delimiters, but then every row has the real one inside a cell.
    has_other_delimiter = bool(split_rows) and any(
        all(other in "".join(row.to_strings()) for row in split_rows[:20]) for other in ";\t|"
    )
    plausibility = value_fraction + len(matching_rows) / row_count
    plausibility = plausibility - is_header_unsplit / 2 - has_other_delimiter / 2
    return _DialectScore(match_fraction, plausibility)


def _has_escaped_backslashes(text: str, delimiter: str) -> bool:
    """Return whether every backslash in `text` is part of an escape sequence."""
    return "\\" not in re.sub(rf'\\[\\"\r\n{re.escape(delimiter)}]', "", text)


def _escape_backslashes(line: str, delimiter: str) -> str:
    """Double the literal backslashes in `line`, so that `csv.reader` preserves them."""
    line = re.sub(r'\\(?!")', r"\\\\", line)
    # If a quote is left open, a cell ends in a literal backslash, as a directory path may.
    if (line.count('"') - line.count('\\"')) % 2:
        return re.sub(rf'\\"(?={re.escape(delimiter)}|$)', r'\\\\"', line)
    return line
