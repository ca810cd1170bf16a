"""The saved contents that the diagnoses of a model and of its predictions have in common."""

from dataclasses import dataclass

from biasvar.results.advice_record import Advice
from biasvar.results.base import ResultRecord
from biasvar.results.error_patterns import (
    Agreement,
    BinnedComponents,
    HighLossRows,
    MissedPattern,
    Segment,
)
from biasvar.results.rows import Row
from biasvar.utils.record import Record


class BaselineGain(Record):
    """The fraction of a constant prediction's error that the primary model removes."""

    gain: float
    gain_low: float
    gain_high: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FindingsRecord[RowType: Row](ResultRecord[RowType]):
    """Where the error of the primary model lies, and what to do about it."""

    # The fraction of the error that a better model removes. None if no other was evaluated.
    reducible: float | None = None
    reducible_low: float | None = None
    reducible_high: float | None = None
    advice: tuple[Advice, ...]
    # The evaluated remedies that are not recommended.
    unhelpful: tuple[Advice, ...] | None = None
    gain: BaselineGain
    # The error analysis. Input without named features has no `segments`.
    segments: tuple[Segment, ...] | None = None
    missed: tuple[MissedPattern, ...] | None = None
    few_rows: HighLossRows | None = None
    along: tuple[BinnedComponents, ...] | None = None
    agreement: Agreement | None = None

    def format_worst_rows(self, *, for_saving: bool) -> str:
        """Return the names of the rows in `few_rows`. A record stores none, so this is empty."""
        return ""


type AnyFindings = FindingsRecord[Row]
