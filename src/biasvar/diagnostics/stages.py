"""The stages of a diagnosis: their titles, and how they divide its time."""

from dataclasses import replace
from typing import NamedTuple

from biasvar.results.base import ALERT_CODES, TIME_LIMIT_CODE
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.utils.errors import Note
from biasvar.utils.timing.deadline import Deadline


class Stage(NamedTuple):
    title: str
    # Its typical duration relative to the other stages, from which the time left is estimated.
    weight: float


CHECKING = Stage("Checking the data", 0.0)
FITTING = Stage("Fitting the models", 0.8)
FITTING_CLEANED = Stage("Fitting the models to the cleaned data", FITTING.weight)
ANALYZING = Stage("Analyzing the errors", 0.08)
EVALUATING_REMEDIES = Stage("Evaluating remedies", 0.12)

SKIPPED_REMEDIES = "Some remedies were not evaluated."


def sum_stage_weights(with_remedies: bool) -> float:
    return FITTING.weight + ANALYZING.weight + with_remedies * EVALUATING_REMEDIES.weight


def add_time_limit_note(record: DiagnosisRecord, deadline: Deadline) -> DiagnosisRecord:
    """Return `record` with a last alert that lists the reductions of `deadline`, if it has any."""
    if not deadline.reductions:
        return record
    opening = f"This diagnosis was reduced to meet the time limit of {deadline.time_limit:g} s."
    note = Note(TIME_LIMIT_CODE, " ".join([opening, *deadline.reductions]))
    alerts = [other for other in record.notes if other.code in ALERT_CODES]
    footnotes = [other for other in record.notes if other.code not in ALERT_CODES]
    return replace(record, notes=(*alerts, note, *footnotes))


def record_skipped_remedies(skipped_count: int, deadline: Deadline) -> None:
    if skipped_count and SKIPPED_REMEDIES not in deadline.reductions:
        deadline.record_reduction(SKIPPED_REMEDIES)
