"""`read_table`, which reads a table from a file in any supported format."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import pandas as pd

from biasvar.io.column_formats import FileFormat
from biasvar.io.column_selection import drop_saved_index, select_columns
from biasvar.io.context import ReadContext
from biasvar.io.conversion.matching import convert_like
from biasvar.io.conversion.table import convert_table
from biasvar.io.readers.delimited import read_delimited
from biasvar.io.readers.parquet import read_parquet
from biasvar.io.readers.workbook import read_workbook
from biasvar.io.source import resolve_local_file
from biasvar.utils.errors import InputError

_ZIP_SIGNATURE = b"PK\x03\x04"
_PARQUET_SIGNATURE = b"PAR1"
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


def read_table(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    columns: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    keep: Iterable[str] = (),
    labels: Iterable[str] = (),
    text: Iterable[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    header_row: int | None = None,
    missing: Iterable[str | float] = (),
    lines: bool = False,
    like: pd.DataFrame | None = None,
) -> pd.DataFrame:
    r"""Read a CSV, xlsx or Parquet file into a frame of numbers, dates, booleans and text.

    The delimiter, encoding, header row and column types are inferred. Title rows, footers and a
    saved index are skipped. Column names in the options are matched regardless of case and spacing.

    Parameters
    ----------
    path : str or path-like
        The file, or "-" for standard input. Its contents determine the format.
    target : str, default=None
        A column that must be present. Its name identifies the header row and the sheet.
    columns : iterable of str, default=None
        Read only these columns and `target`. By default, read all.
    exclude : iterable of str, default=()
        Columns to drop before their values are interpreted.
    keep : iterable of str, default=()
        Columns to read regardless of `columns` and `exclude`, even if they resemble a saved index.
    labels : iterable of str, default=()
        Columns of class or group labels. They are read as text if two labels, such as 250.1 and
        250.10, would otherwise become one number.
    text : iterable of str, default=()
        Columns to read as text if they are present.
    sheet : str or int, default=None
        The name of a workbook's sheet, or its number counted from 1.
    encoding : str, default=None
        The name of a Python codec. Required for text that is not UTF-8, UTF-16 or cp1252.
    delimiter : str, default=None
        One character, "tab", or "space" for runs of white space.
    decimal : {".", ","}, default=None
        The decimal mark.
    dates : {"dmy", "mdy", "ymd"}, default=None
        The order of day, month and year.
    header_row : int, default=None
        The line of the column names, counted from 1.
    missing : iterable of str or float, default=()
        Additional values that mean missing. "Age=99" applies only to the column Age.
    lines : bool, default=False
        Whether to index the rows by their line in the file, or their number in a Parquet file.
    like : DataFrame, default=None
        The training table, when reading new rows. The columns that it has are read with its types
        and formats, and take its names. Other columns are read as text.

    Returns
    -------
    frame : DataFrame
        The table. ``frame.attrs["notes"]`` lists what was skipped or assumed, as dicts with a
        ``code`` and a ``message``.

    Raises
    ------
    InputError
        If the file is unreadable or ambiguous. The message names the option that resolves it.

    Examples
    --------
    >>> from pathlib import Path
    >>> import biasvar as bv
    >>> _ = Path("rents.csv").write_text("Rents in May\n\narea;rent\n31,5;640\n58,0;910\n")
    >>> frame = bv.read_table("rents.csv", target="rent")
    >>> frame.to_dict("list")
    {'area': [31.5, 58.0], 'rent': [640, 910]}
    >>> [note["code"] for note in frame.attrs["notes"]]
    ['title_rows', 'decimal_comma']
    """
    context = ReadContext(
        target=target,
        columns=None if columns is None else _to_string_list(columns),
        exclude=_to_string_list(exclude),
        keep=_to_string_list(keep),
        labels=_to_string_list(labels),
        text=_to_string_list(text),
        sheet=sheet,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        dates=dates,
        header_row=header_row,
        missing=_to_string_list(missing),
    )
    markers = list(context.missing)
    raw_table = read_raw_table(path, context, like)
    frame = (
        convert_table(raw_table, context)
        if like is None
        else convert_like(raw_table, like, context)
    )
    if lines:
        frame.index = raw_table.index[: len(frame)]
    frame.attrs["notes"] = context.notes
    if like is None:
        frame.attrs["format"]["missing"] = markers
    return frame


def read_raw_table(
    path: str | os.PathLike[str], context: ReadContext, like: pd.DataFrame | None
) -> pd.DataFrame:
    """Return the selected columns, indexed by line. Those of dtype object are not converted yet."""
    if like is not None:
        _apply_training_format(like, context)
    try:
        with TemporaryDirectory() as directory:
            file = resolve_local_file(path, Path(directory))
            file_type = _detect_file_type(file)
            if context.sheet is not None and file_type != "xlsx":
                raise InputError(f"{path} is not a workbook. Leave out --sheet (sheet=).")
            if file_type == "parquet":
                # It selects the columns itself, so that it need not load the others.
                raw_table = read_parquet(file, context).rename_axis("row")
                selected = list(raw_table.columns)
            else:
                reader = read_workbook if file_type == "xlsx" else read_delimited
                raw_table = reader(file, context).rename_axis("line")
                selected = select_columns(list(raw_table.columns), context)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from None
    context.keep += [name for name in selected if name in context.training_names]
    return raw_table[drop_saved_index(raw_table, selected, context)]


def _detect_file_type(file: Path) -> Literal["xlsx", "parquet", "text"]:
    with file.open("rb") as stream:
        signature, next_byte = stream.read(4), stream.read(1)
    if signature == _OLE_SIGNATURE:
        raise InputError(
            "The file is an old (xls) or password-protected workbook. "
            "Save it as xlsx without a password, or as CSV."
        )
    if signature == _ZIP_SIGNATURE:
        return "xlsx"
    # A text file's header may also start with PAR1.
    is_binary = next_byte < b" " and next_byte not in b"\t\r\n"
    return "parquet" if signature == _PARQUET_SIGNATURE and is_binary else "text"


def _apply_training_format(like: pd.DataFrame, context: ReadContext) -> None:
    if not isinstance(like, pd.DataFrame):
        raise InputError(f"like must be a pandas frame, not a {type(like).__name__}.")
    file_format: FileFormat = like.attrs.get("format", {})
    context.training_names = list(map(str, like.columns))
    context.missing = list(dict.fromkeys([*context.missing, *file_format.get("missing", ())]))
    for name, series in like.items():
        if series.dtype.kind == "O":
            context.training_categories.update(map(str, series.dropna().unique()))
        decimal = file_format.get("columns", {}).get(str(name), {}).get("decimal")
        # The bulk reader would parse 1.250 as 1.25.
        if series.dtype.kind == "O" or "," in (decimal, file_format.get("decimal")):
            context.text.append(str(name))


def _to_string_list(items: Iterable[object] | float) -> list[str]:
    """Return a list of strings. A single string is one item, not a sequence of characters."""
    sequence = [items] if isinstance(items, str | int | float) else items
    return [str(item).strip() for item in sequence]
