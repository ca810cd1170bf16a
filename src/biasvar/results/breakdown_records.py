"""The records of a diagnosis's error by period and by group, and of the naive forecasts."""

from collections.abc import Iterable

import numpy as np

from biasvar.data.values.operations import as_numbers
from biasvar.utils.arrays import Array
from biasvar.utils.record import Record

# A number, or a date in ISO 8601.
type Time = float | str


class SubgroupError(Record):
    """The out-of-fold error and the mean residual (actual minus predicted) of some rows."""

    rows: int
    error: float
    error_low: float
    error_high: float
    residual: float
    residual_low: float
    residual_high: float


class Period(SubgroupError):
    """The tested rows from `start` to `end`, inclusive. One fit predicts all periods of a fold."""

    start: Time
    end: Time
    fold: int

    @property
    def title(self) -> str:
        start, end = format_time(self.start), format_time(self.end)
        return start if start == end else f"{start} to {end}"


class GroupError(SubgroupError):
    """One group's tested rows. It has no label, as labels may be private."""

    error_share: float
    # Whether its error is significantly above the overall one, allowing for the number of groups.
    is_worse: bool


class GroupSummary(Record):
    """The out-of-fold error of the `count` groups that were tested."""

    count: int
    # Of all their rows, and the median of the groups' errors.
    error: float
    median_error: float
    worse_count: int
    # The groups that add most to the error, by descending error.
    worst: tuple[GroupError, ...]

    @property
    def title(self) -> str:
        if len(self.worst) == self.count:
            return "The error by group"
        return f"The worst {len(self.worst)} of {self.count:,} groups"


class NaiveForecast(Record):
    """A forecast that repeats an earlier target, scored on the rows that the model was tested on.

    A gain is the fraction of the model's error that the forecast removes. The "frozen" forecast
    reads no target after the model's training period. The other reads all up to `gap` before a row.
    """

    # "last value" or "seasonal naive".
    name: str
    # Whether it repeats the target of the row's own group.
    is_per_group: bool
    error: float
    gain: float
    gain_low: float
    gain_high: float
    frozen_error: float
    frozen_gain: float
    frozen_gain_low: float
    frozen_gain_high: float
    # The length of the season, such as "1 week" or "12 steps".
    season: str | None = None

    @property
    def title(self) -> str:
        return f"{self.name} ({self.season})" if self.season else self.name

    @property
    def source(self) -> str:
        """What it repeats."""
        return f"target from {self.season} earlier" if self.season else "last known target"


def find_better_forecast(forecasts: Iterable[NaiveForecast]) -> NaiveForecast | None:
    """Return the forecast with the lowest error, of those that significantly beat the model."""
    better = [one for one in forecasts if max(one.gain_low, one.frozen_gain_low) > 0]
    return min(better, key=lambda one: min(one.error, one.frozen_error), default=None)


def convert_times(times: Array) -> list[Time]:
    """Return dates as text with one precision for all, durations as days, and numbers as such."""
    if times.dtype.kind != "M":
        numbers = times if times.dtype.kind in "iu" else as_numbers(times)
        assert numbers is not None
        return list(numbers.tolist())
    units = (unit for unit in ("D", "m", "s") if (times.astype(f"M8[{unit}]") == times).all())
    texts = np.datetime_as_string(times.astype(f"M8[{next(units, 'us')}]"))
    return [text.replace("T", " ") for text in texts.tolist()]


def format_time(time: Time) -> str:
    if not isinstance(time, float):
        return str(time)
    return f"{time:.{7 if abs(time) < 1e5 else 15}g}"
