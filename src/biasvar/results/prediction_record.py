"""The saved contents of a diagnosis of predictions."""

from dataclasses import dataclass, field

from biasvar.results.advice_record import Advice
from biasvar.results.base import ALWAYS_SAVED
from biasvar.results.findings_record import FindingsRecord
from biasvar.results.rows import Row

# The labels of the given predictions, and of those after the first correction.
GIVEN_LABEL, CORRECTED_LABEL = "your model", "corrected"
CORRECTION_CODES = ("recalibrate", "correct")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictionRecord(FindingsRecord[Row]):
    kind = "PredictionDiagnosis"

    rows: tuple[Row, ...]
    error: float
    error_low: float
    error_high: float
    # Always None, which means unknown: measuring it needs several fits of the model.
    variance: float | None = field(default=None, metadata=ALWAYS_SAVED)

    @property
    def correction(self) -> Advice | None:
        """The first correction that is a significant improvement."""
        return next((advice for advice in self.advice if advice.code in CORRECTION_CODES), None)

    @property
    def best_remedy(self) -> Advice | None:
        """The first correction, unless a warning must be resolved before it."""
        return self.correction if self.correction in self.advice[:1] else None
