"""The components of a shift as they are presented: with broken inputs apart, and adding up."""

import math
from dataclasses import dataclass

from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.formatting import format_number, unify_notation
from biasvar.results.shift_record import SHIFT_COMPONENTS, ShiftRecord

# The names of the components, and of the kinds of broken input.
SHIFT_NAMES = {
    "covariate_shift": "covariate shift",
    "concept_shift": "concept shift",
    "extrapolation": "extrapolation",
    "data_quality": "broken inputs",
    "unit": "another unit",
    "missing": "missing values",
    "constant": "constant",
    "swapped": "swapped",
    "new_categories": "new categories",
}
# A value far larger than the old error has no more decimals than give this many digits.
MAX_DIGITS = 6
# Beyond these, numbers are written in scientific notation.
MAX_DECIMALS = 7
MAX_FIXED_POINT_VALUE = 1e9


@dataclass(frozen=True)
class ShiftComponent:
    key: str
    estimate: Estimate

    @property
    def name(self) -> str:
        return SHIFT_NAMES[self.key]


def get_estimate(record: ShiftRecord, key: str) -> Estimate:
    return Estimate(*(getattr(record, key + suffix) for suffix in ("", "_low", "_high")))


def list_shift_components(record: ShiftRecord) -> list[ShiftComponent]:
    """Return the known components, which sum to `record.increase`.

    Any `data_quality` is listed last, and is subtracted from the component that contains it.
    """
    keys = [key for key in SHIFT_COMPONENTS if getattr(record, key) is not None]
    estimates = {key: get_estimate(record, key) for key in keys}
    if record.data_quality:
        container = "concept_shift" if record.has_new_targets else "covariate_shift"
        remainder = estimates[container].value - record.data_quality
        estimates[container] = Estimate(remainder, record.remainder_low, record.remainder_high)
        estimates["data_quality"] = get_estimate(record, "data_quality")
    return [ShiftComponent(key, estimate) for key, estimate in estimates.items()]


@dataclass(frozen=True)
class ErrorFormat:
    """Formats errors and their changes to one precision, so that a column of them adds up."""

    decimals: int

    @classmethod
    def from_record(cls, record: ShiftRecord, digits: int) -> ErrorFormat:
        """Keep `digits` digits of the old error, or of the new one after an exact fit."""
        scale = (record.error_new if record.is_exact(record.rows[0]) else record.error) or 1.0
        return cls(digits - 1 - math.floor(math.log10(scale)))

    def format_value(self, value: float | None) -> str:
        if value is None or not math.isfinite(value):
            return format_number(value)
        if not (rounded := round(value, max(self.decimals, 0))):
            return "0"
        decimals = min(self.decimals, MAX_DIGITS - 1 - math.floor(math.log10(abs(rounded))))
        if decimals > MAX_DECIMALS or abs(value) >= MAX_FIXED_POINT_VALUE:
            return format_number(rounded, 3)
        return f"{value:,.{max(decimals, 0)}f}"

    def format_change(self, change: float) -> str:
        text = self.format_value(change)
        return f"+{text}" if change > 0 and text != "0" else text

    def format_bounds(self, estimate: Estimate) -> str:
        """Format the confidence interval. The text is empty if it has no width."""
        low, high = self.format_value(estimate.low), self.format_value(estimate.high)
        return "" if low == high else " to ".join(unify_notation(low, high))
