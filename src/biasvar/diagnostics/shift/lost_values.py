"""Finding the columns of the new table whose values went missing, or were overwritten by one."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from biasvar.data.schema.column_schema import ColumnSchema
from biasvar.evaluation.final_estimator.repairs import find_marked_rows
from biasvar.results.error_patterns import format_value
from biasvar.results.formatting import format_percent
from biasvar.utils.arrays import Array

MAX_ISSUES = 30
# The rise in a value's frequency must be this large, and this many standard errors.
MIN_LOST_FRACTION, MIN_LOST_Z = 0.02, 4.0
# A number with at least this many distinct values is continuous. Among other values, only one that
# replaces nearly all the rest is suspect, since frequencies also move under covariate shift.
MIN_CONTINUOUS_VALUES, MIN_CONSTANT_FRACTION = 10, 0.98
# A marker is this many times as frequent as it was, and as the next value is.
MIN_SPIKE_RATIO = 3
# Missing values that were rarer than this cannot surge because other rows are sampled.
MAX_RARE_FRACTION = 0.02
# A sentinel such as -999 is this many widths beyond the old range, in at least this many rows.
MIN_SENTINEL_DISTANCE, MIN_SENTINEL_ROWS = 0.5, 3


@dataclass(frozen=True, eq=False)
class LostValues:
    """A column in which values were replaced by `marker`, or are missing if that is None."""

    column: str
    marker: Hashable | None
    old_fraction: float
    new_fraction: float
    # Whether it is unlikely to be a genuine value, even without targets to test it on.
    is_evident: bool

    @property
    def kind(self) -> str:
        return "missing" if self.marker is None else "constant"

    @property
    def message(self) -> str:
        old, new = map(format_percent, (self.old_fraction, self.new_fraction))
        marker: Any = self.marker
        value = format_value(marker.item() if isinstance(marker, np.generic) else marker)
        return f"{self.column} is {value} in {new} of the new rows, against {old} of the old ones."

    def find_rows(self, frame: pd.DataFrame) -> Array:
        return find_marked_rows(frame[self.column], self.marker)


def find_lost_values(
    columns: Mapping[str, ColumnSchema], old: pd.DataFrame, new: pd.DataFrame
) -> list[LostValues]:
    """Return at most one issue for each column, the most frequent first."""
    issues = [
        issue
        for name, column in columns.items()
        if column.profile.is_used_by_builtin
        if (issue := next(_list_issues(column, old[name], new[name]), None))
    ]
    return sorted(issues, key=lambda s: s.old_fraction - s.new_fraction)[:MAX_ISSUES]


def _list_issues(
    column: ColumnSchema, old: pd.Series[Any], new: pd.Series[Any]
) -> Iterator[LostValues]:
    name = column.profile.name
    if (sentinel := _find_sentinel(column, new)) is not None:
        yield LostValues(name, sentinel, 0.0, find_marked_rows(new, sentinel).mean(), True)
    before, after, has_surged = _compare_frequencies(old, new, None)
    if has_surged:
        is_evident = before <= MAX_RARE_FRACTION or after >= MIN_CONSTANT_FRACTION
        yield LostValues(name, None, before, after, is_evident)
    if column.is_time or (mode := _find_spike(new)) is None:
        return
    before, after, has_surged = _compare_frequencies(old, new, mode)
    is_continuous = bool(column.value_range)
    is_continuous &= column.profile.distinct_count >= MIN_CONTINUOUS_VALUES
    if has_surged and after >= MIN_CONSTANT_FRACTION:
        yield LostValues(name, mode, before, after, is_continuous)
    elif has_surged and is_continuous and after > MIN_SPIKE_RATIO * before:
        # A column that already had spikes, as at a cap, may well have another.
        old_spike = old.value_counts(normalize=True).iloc[0]
        is_evident = before <= MAX_RARE_FRACTION / 4 and after > MIN_SPIKE_RATIO * old_spike
        yield LostValues(name, mode, before, after, is_evident)


def _compare_frequencies(
    old: pd.Series[Any], new: pd.Series[Any], marker: Hashable | None
) -> tuple[float, float, bool]:
    """Return the frequency of `marker` in each table, and whether it rose significantly."""
    before, after = (float(find_marked_rows(series, marker).mean()) for series in (old, new))
    pooled = (before * len(old) + after * len(new)) / (len(old) + len(new))
    standard_error = np.sqrt(pooled * (1 - pooled) * (1 / len(old) + 1 / len(new)))
    return before, after, after - before > max(MIN_LOST_FRACTION, MIN_LOST_Z * standard_error)


def _find_spike(values: pd.Series[Any]) -> Hashable | None:
    """Return the most frequent value, if it is far more frequent than the next."""
    codes, distinct = pd.factorize(values)
    counts = np.bincount(codes[codes >= 0], minlength=2)
    second, first = np.partition(counts, -2)[-2:]
    return distinct[int(counts.argmax())] if first > MIN_SPIKE_RATIO * second else None


def _find_sentinel(column: ColumnSchema, new: pd.Series[Any]) -> Hashable | None:
    """Return a value that is repeated far outside the old range, while most others are inside."""
    if (bounds := column.value_range) is None or new.dtype.kind not in "iuf":
        return None
    values = new.to_numpy(float, na_value=np.nan)
    distances = np.abs(values - values.clip(bounds.minimum, bounds.maximum))
    is_far = distances > MIN_SENTINEL_DISTANCE * bounds.width
    if is_far.sum() < MIN_SENTINEL_ROWS or (sentinel := _find_spike(new[is_far])) is None:
        return None
    is_sentinel = find_marked_rows(new, sentinel)
    others = distances[~is_sentinel & ~np.isnan(values)]
    # In a column of a few levels, or of times, a far value may be just a new level.
    is_level = column.is_time or column.profile.distinct_count < MIN_CONTINUOUS_VALUES
    is_extreme = distances[is_sentinel].max() > MIN_CONTINUOUS_VALUES * bounds.width
    has_inside = len(others) > 0 and (others == 0).mean() > 0.5
    return sentinel if has_inside and (is_extreme or not is_level) else None
