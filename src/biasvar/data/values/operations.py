"""Operations on one column's values: type inference, missing values, parsing and encoding."""

import re
from typing import Any

import numpy as np
lazy import pandas as pd

from biasvar.data.values.dates import infer_date_order, parse_dates
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.errors import InputError

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_PADDED_CODE = re.compile(r"0\d+|\d{16,}")
MISSING_MARKERS = {
    "", "?", "-", "--", ".", "na", "n/a", "nan", "null", "none", "missing", "unknown", "<na>", "nat"
}  # fmt: skip


def is_text(column: Array) -> bool:
    return column.dtype.kind in "OUS" and len(column) > 0 and isinstance(column.flat[0], str)


def infer_objects(column: Array) -> Array:
    """Convert an object array to a numeric, datetime or timedelta dtype, if all values allow it."""
    if column.dtype.kind == "S":
        column = column.astype(object)
    if column.dtype != object or is_text(column):
        return column
    objects: Any = column
    match pd.api.types.infer_dtype(column, skipna=True):
        case "date" | "datetime" | "datetime64":
            return np.asarray(pd.to_datetime(list(objects), utc=True).tz_localize(None))
        case "period":
            return np.asarray(pd.PeriodIndex(objects).to_timestamp())
        case "timedelta":
            return np.asarray(pd.to_timedelta(objects))
        case "time":
            return np.asarray(pd.to_timedelta([str(c)[:15] if c else None for c in objects]))
        case "bytes":
            return np.asarray(pd.Series(objects).str.decode("utf-8", "backslashreplace"), object)
        case "integer" if not pd.isna(objects).any():
            return np.array(column.tolist()) if np.abs(column).max() < 2**63 else column
        case "integer" | "integer-na" if np.abs(column[~pd.isna(objects)]).max() >= 2**53:
            return column  # float64 would merge distinct IDs
        case "integer" | "integer-na" | "floating" | "mixed-integer-float" | "decimal" | "empty":
            return np.where(pd.isna(objects), np.nan, column).astype(float)
    return column


def infer_text_format(distinct: Array) -> str | None:
    """Return "number" or a date order if the `distinct` texts are numbers or dates; else None.

    Padded codes stay text. So do integers without a missing-value marker among them, since a reader
    would have parsed those unless told not to.
    """
    non_missing = [value for value in distinct if str(value).strip().lower() not in MISSING_MARKERS]
    if len(non_missing) < 3:
        return None
    texts = list(map(str, non_missing))
    if not all(map(_NUMBER.fullmatch, texts)):
        return infer_date_order(texts)
    has_collisions = len(set(map(float, texts))) < len(texts)
    if has_collisions or any(map(_PADDED_CODE.fullmatch, texts)):
        return None
    return "number" if len(non_missing) < len(distinct) or "." in "".join(texts) else None


def parse_text_values(column: Array, text_format: str) -> Array:
    """Parse a text column in a format from `infer_text_format`. Unparsed values become missing."""
    if (column := infer_objects(column)).dtype.kind not in "OU":
        return column
    if text_format != "number":
        codes, distinct = factorize(column)
        return parse_dates(distinct, text_format)[codes]
    return np.asarray(pd.to_numeric(pd.Series(column, dtype=object), errors="coerce"), float)


def as_times(column: Array, name: str = "time") -> Array:
    """Return `column` as sortable numbers or dates, or raise `InputError`."""
    if as_numbers(column) is not None:
        return column
    if not is_missing(numbers := parse_text_values(column, "number")).any():
        return numbers
    texts = list(map(str, factorize(column)[1]))
    dates = parse_text_values(column, infer_date_order(texts) or "ymd")
    if (is_unparsed := is_missing(dates)).any():
        raise InputError(
            f"{name} must hold numbers or dates, but holds text such as "
            f"{str(column[is_unparsed.argmax()])[:60]!r}. Convert it to dates first."
        )
    return dates


def is_missing(column: Array) -> Array:
    if column.dtype == object:
        return np.asarray(pd.isna(column))
    return np.isnan(column) if column.dtype.kind in "fmM" else np.zeros(len(column), bool)


def is_missing_or_infinite(column: Array) -> Array:
    return ~np.isfinite(column) if column.dtype.kind == "f" else is_missing(column)


def as_numbers(column: Array) -> Floats | None:
    """Return `column` as floats, or None for text. Durations become days, and dates days since
    1970.
    """
    if column.dtype.kind == "M":
        column = column.astype("datetime64[us]") - np.datetime64("1970-01-01", "us")
    if column.dtype.kind == "m":
        return np.asarray(column / np.timedelta64(1, "D"))
    return column.astype(float, copy=False) if column.dtype.kind in "biuf" else None


def is_integer_valued(values: Array) -> bool:
    """Return whether all `values` are integers. NaN is not."""
    kind = values.dtype.kind
    return kind in "iu" or (kind == "f" and bool((values == values.round()).all()))


def compute_ranks(values: Array) -> Ints:
    """Compute each value's rank as the count of smaller values, so that ties share a rank."""
    return np.searchsorted(np.sort(values), values)


def factorize(column: Array) -> tuple[Ints, Array]:
    """Return codes in order of first appearance, and the distinct values. Missing is one value."""
    try:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # values such as lists cannot be hashed
        values = (value.tolist() if isinstance(value, np.ndarray) else value for value in column)
        reprs = np.fromiter(map(repr, values), object, len(column))
        return factorize(np.where(is_missing(column), np.nan, reprs))
    return codes, np.asarray(distinct)


def encode_values(column: Array) -> Ints:
    """Return codes in order of first appearance, which do not depend on the values' sort order."""
    if column.dtype == object:
        return factorize(column)[0]
    # `return_index` would need a stable sort, which is several times slower.
    distinct, codes = np.unique(column, return_inverse=True)
    first = np.full(len(distinct), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return np.asarray(np.argsort(np.argsort(first))[codes])
