"""Dates and durations as the x of a curve, which counts them in days."""

from typing import Any, Literal

import numpy as np

from biasvar.data.containers import count_columns, extract_columns, is_sparse
from biasvar.utils.arrays import Array, Floats, Table

type TimeKind = Literal["dates", "durations"]
_KINDS: dict[str, TimeKind] = {"M": "dates", "m": "durations"}
# About 2,700 years. An interval bound beyond this is treated as infinite.
MAX_DAYS = 1e6


def get_time_kind(X: Table) -> TimeKind | None:
    """Return the kind of time in `X`, or None unless it is one column of dates or durations."""
    if is_sparse(X) or count_columns(X) != 1:
        return None
    return _KINDS.get(extract_columns(X)[0].dtype.kind)


def convert_days(days: Floats, kind: TimeKind | None) -> Array:
    """Convert `days` to durations, or to dates in seconds. NaN and infinity become NaT."""
    if kind is None:
        return days
    unit, units_per_day = ("s", 86400) if kind == "dates" else ("us", 86400 * 10**6)
    finite_days: Any = np.where(np.abs(days) < MAX_DAYS, days, np.nan)
    durations = (finite_days * units_per_day).round().astype(f"timedelta64[{unit}]")
    return np.asarray(np.datetime64("1970-01-01") + durations if kind == "dates" else durations)
