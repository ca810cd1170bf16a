"""The saved contents of a shift diagnosis."""

from dataclasses import dataclass, field

from biasvar.results.advice_record import Advice
from biasvar.results.base import ALWAYS_SAVED, ResultRecord
from biasvar.results.rows import Row
from biasvar.utils.record import Record

# The components that sum to `increase`.
SHIFT_COMPONENTS = ("covariate_shift", "concept_shift", "extrapolation")
# The codes of the advice that changes the model.
REMEDY_CODES = ("repair", "drop_column", "recalibrate", "reweight", "retrain", "retrain_recent")
# A smaller increase, as a fraction of the old error, is not reported as a shift.
MIN_INCREASE = 0.05


class ShiftRow(Row):
    """The error on one table: out of fold on the old one, and of the full fit on the new one."""

    # "old" or "new".
    table: str
    row_count: int
    # In regression, of the target; with two classes, of the indicator of `run.positive`.
    mean_actual: float | None = None
    mean_predicted: float | None = None
    accuracy: float | None = None


class FeatureBin(Record):
    """A range or category of one feature, in both tables. A mean is None if it has too few rows."""

    label: str
    old_fraction: float
    new_fraction: float
    old_error: float | None
    new_error: float | None
    # The mean of actual minus predicted. None with more than two classes.
    old_residual: float | None
    new_residual: float | None


class FeatureShift(Record):
    """A column that explains part of the increase in error."""

    # A feature, or the target if no feature explains a concept shift.
    column: str
    # One of `SHIFT_COMPONENTS`, or a broken input: "unit", "missing", "constant", "swapped" or
    # "new_categories".
    kind: str
    # What changed, in the column's own units.
    message: str
    # The error that it explains, in the units of the loss.
    increase: float
    # In order. Empty for the target.
    bins: tuple[FeatureBin, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShiftRecord(ResultRecord[ShiftRow]):
    kind = "ShiftDiagnosis"

    rows: tuple[ShiftRow, ...]
    # "none", one of `SHIFT_COMPONENTS`, "data_quality" or "unclear".
    verdict: str
    error: float
    error_low: float
    error_high: float
    # An estimate if the new rows have no targets.
    error_new: float
    error_new_low: float
    error_new_high: float
    increase: float
    increase_low: float
    increase_high: float
    covariate_shift: float
    covariate_shift_low: float
    covariate_shift_high: float
    # None if the new rows have no targets.
    concept_shift: float | None = field(metadata=ALWAYS_SAVED)
    concept_shift_low: float | None = field(metadata=ALWAYS_SAVED)
    concept_shift_high: float | None = field(metadata=ALWAYS_SAVED)
    extrapolation: float
    extrapolation_low: float
    extrapolation_high: float
    # The increase due to broken inputs. It is part of `concept_shift`, as the recorded values no
    # longer relate to the target as they did; or of `covariate_shift`, if that is None.
    data_quality: float
    data_quality_low: float
    data_quality_high: float
    # The interval of that component without `data_quality`.
    remainder_low: float
    remainder_high: float
    # The fraction of the new rows that lie outside the support of the old ones.
    outside_fraction: float
    features: tuple[FeatureShift, ...]
    # Each `gain` is a fraction of `error_new`.
    advice: tuple[Advice, ...]
    # The evaluated remedies that are not recommended.
    unhelpful: tuple[Advice, ...]

    @property
    def has_remedy(self) -> bool:
        """Whether the first advice changes the model."""
        return bool(self.advice) and self.advice[0].code in REMEDY_CODES

    @property
    def has_new_targets(self) -> bool:
        return self.concept_shift is not None
