"""Reader for Parquet files, whose columns have stored types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from biasvar.io.column_names import deduplicate_names
from biasvar.io.column_selection import select_columns
from biasvar.io.context import ReadContext
from biasvar.utils import limits
from biasvar.utils.arrays import Array
from biasvar.utils.errors import InputError

# A Parquet INTERVAL holds months, days and milliseconds. A month counts as 30 days.
_INTERVAL_MILLISECONDS = (30 * 86_400_000, 86_400_000, 1)


def read_parquet(file: Path, context: ReadContext) -> pd.DataFrame:
    """Return the raw table of the selected columns, indexed by row number from 1."""
    with _open_parquet(file) as parquet:
        stored_names = parquet.schema_arrow.names
        names = deduplicate_names(stored_names)
        selected = select_columns(names, context)
        row_count = parquet.metadata.num_rows
        limits.TABLE_VALUES.check(row_count * len(selected))
        if not row_count:
            raise InputError("The Parquet file has no rows. Save it again with its data.")
        intervals = {leaf.path for leaf in parquet.schema if leaf.converted_type == "INTERVAL"}
        dtypes = _get_pandas_dtypes(parquet.schema_arrow)
        columns = {}
        for name in selected:
            index = names.index(name)
            stored_name = stored_names[index]
            column = _read_column(parquet, stored_name, stored_names[:index].count(stored_name))
            if stored_name in intervals:
                column = _decode_intervals(column)
            if zone := getattr(column.type, "tz", None):
                is_utc = zone.upper() in ("UTC", "+00:00")
                context.record_format(name, {"zone": "utc" if is_utc else "offset"})
            values = _convert_column(column, name, dtypes.get(stored_name, ""), context)
            columns[name] = pd.Series(values, pd.RangeIndex(1, row_count + 1), values.dtype)
    return pd.DataFrame(columns, copy=False)


@contextmanager
def _open_parquet(file: Path) -> Iterator[pq.ParquetFile]:
    with file.open("rb") as stream:
        try:
            # Spark's INT96 timestamps overflow in nanoseconds outside the years 1677 to 2262.
            yield pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"The Parquet file cannot be read ({cause}). Save it again.") from None


def _read_column(parquet: pq.ParquetFile, name: str, occurrence: int) -> pa.Array:
    """Read one column. `occurrence` distinguishes columns that have the same `name`."""
    table = parquet.read([name])
    return table.column(table.schema.get_all_field_indices(name)[occurrence]).combine_chunks()


def _get_pandas_dtypes(schema: pa.Schema) -> dict[str, str]:
    """Return each column's dtype if pandas wrote the file, since Parquet lacks some of them."""
    try:
        return {
            column["field_name"]: "category"
            if column["pandas_type"] == "categorical"
            else str(column["numpy_type"])
            for column in schema.pandas_metadata["columns"]
        }
    except ValueError, KeyError, TypeError:
        return {}  # the metadata is absent, or another program wrote it in a different format


def _decode_intervals(column: pa.Array) -> pa.Array:
    fields = np.frombuffer(b"".join(column.fill_null(bytes(12)).to_pylist()), "<u4").reshape(-1, 3)
    is_null = column.is_null().to_numpy(zero_copy_only=False)
    return pa.array(fields @ np.array(_INTERVAL_MILLISECONDS), pa.duration("ms"), mask=is_null)


def _convert_column(column: pa.Array, name: str, dtype: str, context: ReadContext) -> Array:
    """Return numbers, datetimes or timedeltas; or text, in which a missing cell is blank."""
    is_categorical = dtype == "category" or pa.types.is_dictionary(column.type)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if dtype.startswith("period["):
        context.period_columns.append(name)
        ordinals = getattr(column, "storage", column).fill_null(pd.NaT.value).to_numpy()
        periods = pd.arrays.PeriodArray(ordinals, pd.PeriodDtype(dtype))
        return np.asarray(periods.to_timestamp(), "datetime64[us]")
    if pa.types.is_temporal(column.type):
        return _convert_temporal(column)
    if is_categorical or pa.types.is_nested(column.type):
        context.categorical_columns.add(name)
    number_tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if any(is_number(column.type) for is_number in number_tests):
        return _convert_numbers(column, is_categorical)
    text_tests = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
    if any(is_text(column.type) for is_text in text_tests):
        context.string_columns.add(name)
    elif not pa.types.is_boolean(column.type):
        context.categorical_columns.add(name)
        cells = ["" if value is None else str(value) for value in column.to_pylist()]
        return np.array(cells, object)
    return _convert_text(column)


def _convert_temporal(column: pa.Array) -> Array:
    """Return timestamps in UTC, as they are stored, and times of day as time since midnight."""
    if pa.types.is_time(column.type):
        column = column.cast(pa.time64("ns")).view(pa.duration("ns"))
    values: Array = column.to_numpy(zero_copy_only=False)
    if values.dtype.kind == "m":
        return values
    # The other readers return microseconds, so keep nanoseconds only if a value needs them.
    microseconds = values.astype("datetime64[us]")
    is_finer = (
        values.dtype == "datetime64[ns]" and (microseconds != values)[~np.isnat(values)].any()
    )
    return values if is_finer else microseconds


def _convert_numbers(column: pa.Array, is_categorical: bool) -> Array:
    is_decimal = pa.types.is_decimal(column.type)
    # Arrow rounds a decimal to a float correctly only through a string.
    source = column.cast(pa.string()) if is_decimal else column
    values: Array = source.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    loses_digits = not pa.types.is_floating(column.type) and (np.abs(values) >= 2**53).any()
    if is_categorical or loses_digits:
        return _convert_text(pc.replace_substring_regex(source.cast(pa.string()), r"\.0+$", ""))
    return (
        values.astype(np.int64)
        if pa.types.is_integer(column.type) and not column.null_count
        else values
    )


def _convert_text(column: pa.Array) -> Array:
    return np.asarray(column.cast(pa.large_string()).fill_null("").to_numpy(zero_copy_only=False))
