"""Conversion of a raw table to a typed frame, including the inferences that span columns."""

import numpy as np
import pandas as pd

from biasvar.io.column_formats import FileFormat
from biasvar.io.context import ReadContext
from biasvar.io.conversion.column import mask_numeric_markers
from biasvar.io.conversion.type_inference import InferringColumnParser
from biasvar.io.messages import quote_value
from biasvar.utils.arrays import Array
from biasvar.utils.errors import format_list


def convert_table(raw_table: pd.DataFrame, context: ReadContext) -> pd.DataFrame:
    """Return `raw_table` with inferred types, and with the file's formats in `attrs`."""
    parsers = {
        name: InferringColumnParser(name, raw_table[name], context)
        for name in raw_table.columns
        if raw_table[name].dtype == object
    }
    allowed_marks = _infer_allowed_marks(raw_table, list(parsers.values()), context)
    arrays = {
        name: parsers[name].infer_values(allowed_marks)
        if name in parsers
        else convert_stored_column(name, raw_table[name].to_numpy(), context)
        for name in raw_table.columns
    }
    _add_conversion_notes(parsers, context)
    if _has_sum_row(list(arrays.values())):
        context.add_note(
            "footer", f"Skipped line {raw_table.index[-1]}: it holds the columns' sums."
        )
        arrays = {name: values[:-1] for name, values in arrays.items()}
    frame = pd.DataFrame(
        {name: cast_to_integers(values) for name, values in arrays.items()}, copy=False
    )
    file_format = FileFormat(columns=context.column_formats)
    if context.delimiter and len(allowed_marks) == 1:
        file_format["decimal"] = allowed_marks
    frame.attrs["format"] = file_format
    return frame


def convert_stored_column(name: str, values: Array, context: ReadContext) -> Array:
    """Convert a column that already has a type, from Parquet or from pandas' parser."""
    if values.dtype.kind in "if":
        return mask_numeric_markers(values, context.get_missing_markers(name))
    if values.dtype.kind != "m":
        return values
    context.time_columns.append(name)
    context.record_format(name, {"time_fields": ""})
    # Unlike timedeltas, seconds are valid as a target and for any model.
    return np.asarray(values / np.timedelta64(1, "s"))


def _add_conversion_notes(parsers: dict[str, InferringColumnParser], context: ReadContext) -> None:
    for code, names, description in [
        ("codes", context.code_columns, "as text, to keep the digits of codes"),
        ("times", context.time_columns, "in seconds; a time of day counts from midnight"),
        ("periods", context.period_columns, "as dates: each period's first day"),
    ]:
        if names:
            context.add_note(code, f"Read {format_list(map(quote_value, names))} {description}.")
    columns_by_marker: dict[str, list[str]] = {}
    for name, column in parsers.items():
        for marker in column.get_inferred_markers():
            columns_by_marker.setdefault(marker, []).append(quote_value(name))
    for marker, names in columns_by_marker.items():
        context.add_note(
            "missing_markers", f"Read {quote_value(marker)} as missing in {format_list(names)}."
        )


def _infer_allowed_marks(
    raw_table: pd.DataFrame, columns: list[InferringColumnParser], context: ReadContext
) -> str:
    """Return the decimal marks that are possible for an ambiguous column, such as 1,234."""
    if context.decimal or context.delimiter == ",":
        return context.decimal or "."
    required = set().union(*(column.find_required_marks() for column in columns))
    if required == {","}:
        return ","
    # Semicolon delimiters come from locales in which a point is the thousands separator.
    shows_point = "." in required or any(dtype.kind == "f" for dtype in raw_table.dtypes)
    return ".," if "," in required or (context.delimiter == ";" and not shows_point) else "."


def _has_sum_row(columns: list[Array]) -> bool:
    """Return whether the last row is an unlabelled total, with only blanks and column sums."""
    non_blank = [values for values in columns if not pd.isna(values[-1])]
    return 0 < len(non_blank) < len(columns) and all(
        values.dtype.kind in "if"
        and np.isfinite(values[-1])
        and np.count_nonzero(values[:-1] > 0) > 3
        and values[-1] > np.nanmax(values[:-1])
        and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-6, atol=0)
        for values in non_blank
    )


def cast_to_integers(values: Array) -> Array:
    """Cast integral floats to int64 in every format, since a spreadsheet stores 3 as 3.0."""
    if values.dtype.kind == "f" and all(
        (np.abs(sample) < 2**53).all() and (sample == np.trunc(sample)).all()
        for sample in (values[:100], values)
    ):
        return values.astype(np.int64)
    return values
