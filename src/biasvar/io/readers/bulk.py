"""The fast path for large delimited files, which uses pandas' parser.

It must give the same table as reading row by row. Whenever a row might need individual handling,
it returns None, and the caller reads the file row by row.
"""

import csv
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from biasvar.io.column_names import deduplicate_names, normalize_name
from biasvar.io.context import ReadContext
from biasvar.io.layout import body, footer, sections
from biasvar.io.layout.comments import COMMENT_MARKER, UncommentedRows
from biasvar.io.layout.header import pad_header_for_row_names
from biasvar.io.layout.rows import Cell, FileRow
from biasvar.io.readers.dialect import SAMPLE_CHARACTERS, Dialect, detect_dialect, is_markup
from biasvar.io.readers.text_file import END_OF_FILE, TextFile
from biasvar.io.values import codes
from biasvar.io.values.numbers import has_unambiguous_point, parse_float_literals
from biasvar.utils import limits
from biasvar.utils.arrays import Array
from biasvar.utils.errors import InputError


@dataclass(frozen=True)
class _Layout:
    """The structure of a file, inferred from its first rows."""

    dialect: Dialect
    uncommented: UncommentedRows
    titles: list[FileRow]
    header: FileRow
    # The first rows of data.
    sample: list[FileRow]


def read_in_bulk(file: TextFile, context: ReadContext) -> pd.DataFrame | None:
    """Return the raw table, or None if the file must be read row by row."""
    try:
        layout = _infer_layout(file, context)
        table = None if layout is None else _parse_body(file, layout, context)
    except InputError:  # a ValueError too, raised if the table exceeds the size limit
        raise
    except ValueError, OverflowError, csv.Error:
        return None
    if layout is None or table is None:
        return None
    context.delimiter = layout.dialect.delimiter
    body.add_comment_note(layout.uncommented, context)
    body.add_title_note(layout.titles, context)
    return body.assign_column_names(layout.header, table, context)


def _infer_layout(file: TextFile, context: ReadContext) -> _Layout | None:
    """Return None if the first rows are already irregular."""
    head = next(file.iter_blocks(SAMPLE_CHARACTERS), "").removeprefix("\ufeff")
    if not head.endswith("\n") or is_markup(head):
        return None
    try:
        dialect = detect_dialect(head, context)
        uncommented = dialect.read_rows(head, context, is_sample=True)
        header_index = uncommented.find_header(context)
    except InputError:
        return None
    rows = uncommented.rows
    sample = rows[header_index + 1 :]
    header = pad_header_for_row_names(rows[header_index], sample, dialect.delimiter)
    is_rectangular = {len(row.cells) for row in sample} == {len(header.cells)}
    if not is_rectangular or dialect.escapes_quotes or body.has_units_row(sample, context):
        return None
    return _Layout(dialect, uncommented, rows[:header_index], header, sample)


def _parse_body(file: TextFile, layout: _Layout, context: ReadContext) -> pd.DataFrame | None:
    """Return the rows under the header, indexed by line, or None if any is irregular."""
    line_count = _count_lines(file) - layout.sample[0].line + 1
    limits.TABLE_VALUES.check(line_count * len(layout.header.cells))
    table = _parse_csv(file, layout, _find_numeric_columns(layout, context))
    if code_indices := _find_possible_code_columns(table, file):
        table[code_indices] = _parse_csv(file, layout, set(), code_indices)
    # With fewer rows than lines, an unclosed quote may have merged some.
    if len(table) != line_count:
        return None
    if table.iloc[:, -1].hasnans:
        table = table.dropna(how="all")
    text_indices = table.columns[table.dtypes == "object"]
    if len(text_indices) and (
        _has_escaped_quote(file)
        or _can_contain_non_data_rows(table, layout.uncommented.has_commented_header)
    ):
        return None
    for index in text_indices:
        table[index] = pd.Series(table[index].to_numpy(object, na_value=""), table.index, object)
    is_irregular = (
        _can_have_footer(table, layout.header, context)
        or _has_repeated_header(table, layout.header)
        or _has_short_row(table, file, layout)
    )
    return None if is_irregular else table


def _parse_csv(
    file: TextFile, layout: _Layout, numeric_indices: set[int], usecols: list[int] | None = None
) -> pd.DataFrame:
    """Parse the rows of data: as numbers in the columns `numeric_indices`, elsewhere as text."""
    dialect, first_row = layout.dialect, layout.sample[0]
    text_dtypes = {i: object for i in range(len(first_row.cells)) if i not in numeric_indices}
    # Columns of mixed types are parsed again below, so pandas' warning does not apply.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        table: pd.DataFrame = pd.read_csv(
            file.path,
            sep=r"\s+" if dialect.delimiter == " " else dialect.delimiter,
            quotechar=dialect.quote,
            # pandas parses in parallel only if it is told that the file is UTF-8.
            encoding="utf-8" if file.is_utf8 else file.encoding,
            compression=None,
            header=None,
            usecols=usecols,
            skiprows=first_row.line - 1,
            skipinitialspace=True,
            skip_blank_lines=False,
            dtype=text_dtypes or None,
            keep_default_na=False,
            na_values=[""],
        )
    if table.shape[1] != len(usecols or first_row.cells):
        raise ValueError("pandas split the first row differently")
    if mixed := {i for i in numeric_indices if table[i].dtype.kind not in "if"}:
        return _parse_csv(file, layout, numeric_indices - mixed)
    table.index += first_row.line
    return table


def _find_numeric_columns(layout: _Layout, context: ReadContext) -> set[int]:
    """Return the indices of the columns that pandas may parse as numbers, from the first rows."""
    if context.decimal == ",":
        return set()
    text_names = set(map(normalize_name, [*context.labels, *context.text]))
    names = deduplicate_names(layout.header.to_strings())
    columns = zip(*(row.to_strings() for row in layout.sample[:50]), strict=True)
    return {
        index
        for index, (name, cells) in enumerate(zip(names, columns, strict=True))
        if normalize_name(name) not in text_names
        and _has_unambiguous_numbers(cells, layout.dialect)
    }


def _has_unambiguous_numbers(cells: Sequence[str], dialect: Dialect) -> bool:
    tokens = [cell for cell in cells if cell]
    is_unambiguous = (
        dialect.delimiter == "," or "." not in "".join(tokens) or has_unambiguous_point(tokens)
    )
    return bool(tokens) and is_unambiguous and parse_float_literals(tokens) is not None


def _find_possible_code_columns(table: pd.DataFrame, file: TextFile) -> list[int]:
    """Return the indices of the numeric columns whose spelling may matter, as in 007 or 250.10."""
    integer_indices: list[int] = []
    code_indices: list[int] = []
    for index in range(table.shape[1]):
        values = table[index].to_numpy()
        if values.dtype == object:
            continue
        # Testing the first rows excludes most columns without a full scan.
        head = values[:1000]
        if values.dtype.kind == "i" or not (_has_fractions(head) or _has_fractions(values)):
            is_oversized = (values >= 2**53).any() or (values <= -(2**53)).any()
            (code_indices if is_oversized else integer_indices).append(index)
        elif len(pd.unique(head)) <= codes.MAX_CLASS_COUNT and codes.can_be_classes(
            pd.unique(values)
        ):
            code_indices.append(index)
    if integer_indices and _has_leading_zero(file):
        code_indices += integer_indices
    return sorted(code_indices)


def _has_fractions(values: Array) -> bool:
    return bool((values > np.floor(values)).any())


def _can_contain_non_data_rows(table: pd.DataFrame, has_comments: bool) -> bool:
    """Return whether the rows may include a comment, or the start of another section."""
    first = table.iloc[:, 0]
    if has_comments and first.dtype == object and first.str.match(COMMENT_MARKER).any():
        return True
    follows_blank_line = np.diff(table.index, prepend=table.index[0]) > 1
    # A section's heading has one cell, and its header makes every column text.
    if table.shape[1] > 2 and _has_only_text(table):
        incomplete = table[table.iloc[:, -1].isna()]
        return bool(follows_blank_line.any() or (incomplete.count(axis="columns") == 1).any())
    rows_after_blank = table[follows_blank_line]
    is_non_data = (rows_after_blank.count(axis="columns") == 1) | _has_only_text(table)
    return table.shape[1] > 1 and bool(is_non_data.any())


def _has_only_text(table: pd.DataFrame) -> bool:
    return all(table.dtypes == "object")


def _can_have_footer(table: pd.DataFrame, header: FileRow, context: ReadContext) -> bool:
    """Return whether the last rows may be blank, padding, remarks or totals."""
    end = table.tail(footer.MAX_FOOTER_ROWS)
    rows = [
        FileRow(line, list(map(_to_cell, values)))
        for line, values in zip(end.index, end.to_numpy(object), strict=True)
    ]
    return (
        not all(row.get_nonempty_cells() for row in rows)
        or END_OF_FILE in "".join(rows[-1].to_strings())
        # Verifying a total needs all rows.
        or footer.has_total_label(rows[-1])
        or footer.count_footer_rows(header, rows, context) > 0
        or sections.count_padding_rows(header, [header, *rows]) > 0
    )


def _to_cell(value: str | float) -> Cell:
    if pd.isna(value):
        return ""
    return value.strip() if isinstance(value, str) else float(value)


def _has_repeated_header(table: pd.DataFrame, header: FileRow) -> bool:
    index = header.get_indent()
    return _has_only_text(table) and bool((table[index].str.strip() == header.cells[index]).any())


def _has_short_row(table: pd.DataFrame, file: TextFile, layout: _Layout) -> bool:
    """Count each row's cells if the last column has blanks, because pandas pads rows silently."""
    last = table.iloc[:, -1]
    if not last.hasnans and not (last == "").any():
        return False
    with file.path.open(encoding=file.encoding) as lines:
        reader = layout.dialect.create_reader(islice(lines, layout.header.line, None))
        return not set(map(len, reader)) <= {0, len(layout.header.cells)}


def _count_lines(file: TextFile) -> int:
    count, ends_with_newline = 0, True
    for block in file.iter_utf8_blocks():
        # This is several times as fast as bytes.count.
        count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        ends_with_newline = block.endswith(b"\n")
    return count + (not ends_with_newline)


def _has_escaped_quote(file: TextFile) -> bool:
    return any(b"\\" in block and b'\\"' in block for block in file.iter_utf8_blocks())


def _has_leading_zero(file: TextFile) -> bool:
    """Return whether any cell may start with a zero followed by another digit."""
    for block in file.iter_utf8_blocks():
        data = np.frombuffer(b"\n" + block + b"\n\n", np.uint8)
        # uint8 subtraction wraps around, so only digits are below 10.
        is_digit = data - ord("0") < 10
        starts = np.flatnonzero((data[1:-1] == ord("0")) & is_digit[2:] & ~is_digit[:-2])
        # Fractions, dates and times contain such zeros too.
        is_inner = np.isin(data[starts], list(b".-/:")) | np.isin(data[starts + 3], list(b"-/:"))
        if not is_inner.all():
            return True
    return False
