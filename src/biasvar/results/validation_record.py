"""The saved contents of cross-validation and selection results."""

from dataclasses import dataclass, field

from biasvar.models.curves.inference.lack_of_fit import LackOfFit
from biasvar.results.base import ALWAYS_SAVED, ResultRecord
from biasvar.results.curve_fit import Equation, FitSummary, Unknowns
from biasvar.results.rows import ValidationRow
from biasvar.utils.record import Record


class NestedCVError(Record):
    """The error of the selection procedure on outer folds, and the candidate chosen in each."""

    error: float
    error_low: float
    error_high: float
    choices: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ValidationRecord(ResultRecord[ValidationRow]):
    kind = "CrossValidation"

    rows: tuple[ValidationRow, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SelectionRecord(ValidationRecord):
    kind = "Selection"

    best: str
    tied: tuple[str, ...]
    # The metric that ranked the candidates, if the loss did not.
    by: str | None = None
    # One standard error from the best score. A candidate with a worse score is not tied.
    tie_threshold: float
    outer: NestedCVError | None = field(default=None, metadata=ALWAYS_SAVED)
    # These three describe a best candidate that is a curve. A spline has no equation.
    equation: Equation | None = field(default=None, metadata=ALWAYS_SAVED)
    fit: FitSummary | None = None
    lack_of_fit: LackOfFit | None = None
    # The inverse predictions for the readings in `--new`.
    unknowns: Unknowns | None = None

    @property
    def primary_model(self) -> str:
        return self.best
