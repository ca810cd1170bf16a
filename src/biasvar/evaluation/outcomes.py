"""Each candidate's outcome in a run: its scores, or the cause of its failure."""

from collections.abc import Sequence
from typing import Protocol

from biasvar.fitting.engines.block_log import FALLBACK_CODE, BlockLog
from biasvar.fitting.execution.job import BlockResult, FitJob
from biasvar.utils.errors import InputError, Note, format_list

MAX_WARNING_NOTES = 8
MAX_REPORTED_FAILURES = 3
NON_FINITE_CAUSE = "in scoring: its losses are too large to add up, or undefined"
# Phrases of the errors that estimators raise on missing or non-numeric values.
_PREPROCESSING_ERRORS = ("contains NaN", "convert string", "promoted")


class HasScores(Protocol):
    @property
    def is_finite(self) -> bool: ...


def collect_successful_scores[M: HasScores](
    jobs: Sequence[FitJob[M]], results: Sequence[BlockResult], log: BlockLog
) -> dict[str, M]:
    """Return the scores of the candidates that never failed, and record the rest in `log`."""
    successful = {}
    for job, result in zip(jobs, results, strict=True):
        log.merge(result.log)
        for label, scores in zip(job.engine.grid.labels, job.finish(result.summary), strict=True):
            if not scores.is_finite:
                log.failures.setdefault(label, NON_FINITE_CAUSE)
            elif label not in result.log.failures:
                successful[label] = scores
    return successful


def convert_log_to_notes(log: BlockLog, has_successes: bool) -> list[Note]:
    """Convert the failures and notes of `log`. Without `has_successes`, raise an InputError."""
    failures = _describe_failures(log)
    if not has_successes:
        reasons = " ".join(failures[:MAX_REPORTED_FAILURES])
        hint = _format_preprocessing_hint(failures)
        raise InputError(f"No candidate could be scored. {reasons}{hint}")
    notes = [Note("left_out", f"Left out: {failure}") for failure in failures]
    excess_warnings = [note for note in log.notes if note.code == "warning"][MAX_WARNING_NOTES:]
    for note, labels in log.notes.items():
        if note.code != FALLBACK_CODE and note not in excess_warnings:
            prefix = f"{format_list(labels)}: " if labels else ""
            notes.append(Note(note.code, prefix + note.message))
    return notes


def _describe_failures(log: BlockLog) -> list[str]:
    """Return one sentence for each distinct cause."""
    labels_by_cause: dict[str, list[str]] = {}
    for label, cause in log.failures.items():
        labels_by_cause.setdefault(cause.rstrip("."), []).append(label)
    return [f"{format_list(labels)} failed {cause}." for cause, labels in labels_by_cause.items()]


def _format_preprocessing_hint(failures: list[str]) -> str:
    if not any(phrase in failure for phrase in _PREPROCESSING_ERRORS for failure in failures):
        return ""
    return " Put an imputer or encoder before the model, or use a built-in one such as 'linear'."
