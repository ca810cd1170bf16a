"""Reader for xlsx workbooks."""

import re
import zipfile
import zlib
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from biasvar.io.column_names import normalize_name
from biasvar.io.context import ReadContext
from biasvar.io.layout.body import build_raw_table
from biasvar.io.layout.header import find_header
from biasvar.io.layout.rows import Cell, FileRow, find_rows_with_name
from biasvar.io.messages import quote_value
from biasvar.io.readers.clock_formats import read_epoch, rewrite_clock_formats
from biasvar.io.source import BLOCK_BYTES
from biasvar.utils import limits
from biasvar.utils.errors import InputError, format_list
from biasvar.utils.option_syntax import format_option

# Matches a cell with contents. One that has only a format is a self-closing element.
_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,7})([0-9]{1,12})["'][^<>]*(?<!/)>"""
)
_CORRUPTION_ERRORS = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    UnicodeError,
)
# A longer duration is a timestamp whose number format omits the date.
MAX_DURATION = timedelta(days=7305)


def read_workbook(file: Path, context: ReadContext) -> pd.DataFrame:
    """Return the raw table of `context.sheet`, or of the only sheet that can hold the table."""
    try:
        _check_size(file)
        # Pass a stream, because calamine infers the format of a path from its extension.
        with (
            TemporaryDirectory() as directory,
            rewrite_clock_formats(file, Path(directory)).open("rb") as stream,
        ):
            workbook = CalamineWorkbook.from_filelike(stream)
        rows = _read_table_sheet(workbook, read_epoch(file), context)
    except BaseException as error:
        # A Rust panic in calamine is not an Exception, and its class cannot be imported.
        if not isinstance(error, _CORRUPTION_ERRORS) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"The file is a damaged workbook or another kind of zip archive ({error}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from None
    return build_raw_table(rows, find_header(rows, context), context)


def _check_size(file: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        limits.FILE_BYTES.check(sum(entry.file_size for entry in archive.infolist()))
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise zipfile.BadZipFile("it has no xlsx sheets")
        for name in archive.namelist():
            if name.lower().endswith(".xml"):
                with archive.open(name) as stream:
                    _check_extent(stream)


def _check_extent(stream: IO[bytes]) -> None:
    """Limit a sheet's area, because calamine allocates up to its farthest cell."""
    height, cell_count, remainder = 0, 0, b""
    columns: set[bytes] = set()
    while block := stream.read(BLOCK_BYTES):
        complete, _, remainder = (remainder + block).rpartition(b">")
        if references := _CELL.findall(complete + b">"):
            letters, rows = zip(*references, strict=True)
            columns.update(letters)
            height = max(height, *map(int, rows))
            cell_count += len(references)
    last = max(columns, key=lambda letters: (len(letters), letters), default=b"").upper()
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last)))
    limits.TABLE_VALUES.check(height * width)
    if height * width > max(10**7, 100 * cell_count):
        raise InputError(
            f"A sheet has only {cell_count:,} cells but reaches to row {height:,} and column "
            f"{last.decode()}. Delete the stray cells far from the table, or save it as CSV."
        )


def _read_table_sheet(
    workbook: CalamineWorkbook, epoch: datetime, context: ReadContext
) -> list[FileRow]:
    if context.sheet is not None:
        return _read_sheet_rows(
            workbook, _resolve_sheet_name(workbook.sheet_names, context.sheet), epoch
        )
    sheets = {
        sheet.name: rows
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        if (rows := _read_sheet_rows(workbook, sheet.name, epoch))
    }
    # Exclude cover sheets and sheets of remarks.
    tables = [
        name
        for name, rows in sheets.items()
        if sum(len(r.get_nonempty_cells()) > 1 for r in rows) > 1
    ]
    tables = tables or list(sheets)
    names = [
        name for name in tables if find_rows_with_name(context.header_name, sheets[name])
    ] or tables
    if len(names) > 1:
        raise InputError(
            f"Several sheets could hold the table: {format_list(map(quote_value, names), 30)}. "
            f"Choose one, as in {format_option('sheet', names[0])}."
        )
    if names and len(workbook.sheet_names) > 1:
        number = workbook.sheet_names.index(names[0]) + 1
        context.add_note("sheet", f"Read sheet {number} of {len(workbook.sheet_names)}.")
    return sheets[names[0]] if names else []


def _resolve_sheet_name(names: list[str], requested: str | int) -> str:
    """Return the sheet's name. A string such as "2024" is tried as a name, then as a number."""
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    by_name = {normalize_name(name): name for name in names}
    choices = by_name | by_number if isinstance(requested, int) else by_number | by_name
    if normalize_name(requested) not in choices:
        raise InputError(
            f"There is no sheet {quote_value(requested)}. Give one of "
            f"{format_list(map(quote_value, names), 30)}, or its number counted from 1."
        )
    return choices[normalize_name(requested)]


def _read_sheet_rows(workbook: CalamineWorkbook, name: str, epoch: datetime) -> list[FileRow]:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    grid = [
        [_convert_cell(value, epoch) for value in cells]
        for cells in sheet.to_python(skip_empty_area=False)
    ]
    # A cell that is merged vertically applies to each of its rows.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        for cells in grid[top + 1 : bottom + 1]:
            if left == right < len(cells) and cells.count("") < len(cells):
                cells[left] = grid[top][left]
    return [
        FileRow(line, cells) for line, cells in enumerate(grid, 1) if cells.count("") < len(cells)
    ]


def _convert_cell(value: object, epoch: datetime) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if isinstance(value, timedelta) and MAX_DURATION < value < datetime.max - epoch:
        return str(epoch + value)
    return str(value).strip()
