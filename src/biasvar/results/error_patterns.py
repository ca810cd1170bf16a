"""The records of a diagnosis's error analysis. They hold aggregates, and no individual row."""

from collections.abc import Sequence
from typing import Literal

from biasvar.utils.record import Record

Cause = Literal["bias", "variance", "noise", "unclear"]
Value = str | int | float | bool | None
# A description lists at most this many of a condition's values. A set of high-error categories is
# never longer, but the set of all rare categories can be.
MAX_LISTED_VALUES = 24


class Condition(Record):
    """A condition on one feature.

    It is either membership of `values`, where None means missing, or `low` <= x < `high`, where
    None means unbounded.
    """

    column: str
    values: tuple[Value, ...] | None = None  # type: ignore[assignment]
    low: float | str | None = None
    high: float | str | None = None

    @classmethod
    def from_range(cls, column: str, low: Value, high: Value) -> Condition:
        return cls.from_mapping({"column": column, "low": low, "high": high})

    def describe(self) -> str:
        if self.values is not None:
            return f"{self.column} is {_describe_values(self.values)}"
        low, high = format_value(self.low), format_value(self.high)
        if self.low is None:
            return f"{self.column} is known" if self.high is None else f"{self.column} < {high}"
        return f"{self.column} ≥ {low}" if self.high is None else f"{low} ≤ {self.column} < {high}"


def format_value(value: Value) -> str:
    if isinstance(value, float):
        return f"{value:,.12g}" if abs(value) >= 1e4 else f"{value:.7g}"
    return "missing" if value is None else str(value)


def describe_conditions(conditions: Sequence[Condition]) -> str:
    # Without the comma, "A or B and x < 1" would be ambiguous.
    has_list = any(len(condition.values or ()) > 1 for condition in conditions[:-1])
    return (", and " if has_list else " and ").join(one.describe() for one in conditions)


def list_segment_values(segments: Sequence[Segment], column: str) -> list[Value]:
    """Return the distinct values of `column` that the conditions of `segments` list."""
    conditions = (c for segment in segments for c in segment.conditions if c.column == column)
    return list(dict.fromkeys(value for c in conditions for value in c.values or ()))


def _describe_values(values: Sequence[Value]) -> str:
    *first, last = map(format_value, values)
    if len(values) > MAX_LISTED_VALUES:
        return f"one of {len(values):,} rare categories, such as {first[0]} or {first[1]}"
    return f"{', '.join(first)} or {last}" if first else last


class Segment(Record):
    """The rows that meet all `conditions`. Their error is significantly higher than the others'."""

    conditions: tuple[Condition, ...]
    rows_share: float
    rows_share_low: float
    rows_share_high: float
    error_share: float
    error_share_low: float
    error_share_high: float
    cause: Cause
    message: str


class FeatureBins(Record):
    """The ranges or categories into which a figure divides one feature."""

    title: str
    labels: tuple[str, ...]
    # The mean of each range, with dates in days since 1970. None for a category or missing values.
    positions: tuple[float | None, ...]
    are_dates: bool


class MissedPattern(Record):
    """A pattern in the residuals. Correcting it would remove the fraction `gain` of the error."""

    columns: tuple[str, ...]
    gain: float
    gain_low: float
    gain_high: float
    shape: str
    message: str
    # What is predicted: the target, or the probability of a class.
    quantity: str
    # The bins of each feature in `columns`.
    stretches: tuple[FeatureBins, ...]
    # The mean residual in each bin, or in each pair of bins in row-major order. None for a bin
    # with too few rows.
    residuals: tuple[float | None, ...]
    # The half-width of each mean's 95% confidence interval.
    margins: tuple[float | None, ...]


class BinnedComponents(Record):
    """The row count and the error's components in each bin of one feature."""

    stretches: FeatureBins
    rows: tuple[int, ...]
    bias_sq: tuple[float, ...]
    variance: tuple[float, ...]
    noise: tuple[float, ...]


class HighLossRows(Record):
    """A few rows that account for much of the error."""

    count: int
    error_share: float
    # How many of them every other model also predicts badly. None if there was no other model.
    missed_by_all: int | None

    @property
    def affects_all_models(self) -> bool:
        """Whether the rows that no model predicts account for most of the error."""
        return self.error_share * (self.missed_by_all or 0) / self.count > 0.5


class Agreement(Record):
    """The mean actual value in bins of the out-of-fold prediction: a calibration curve."""

    # For classification: the class that the probabilities refer to.
    quantity: str
    predicted: tuple[float, ...]
    actual: tuple[float, ...]
    actual_low: tuple[float, ...]
    actual_high: tuple[float, ...]
    classes: tuple[str, ...]
    # The confusion matrix, indexed by actual class and then by predicted class.
    confusion: tuple[tuple[int, ...], ...]
