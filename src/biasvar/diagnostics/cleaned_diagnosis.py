"""A second diagnosis, without the leaking features and the suspected missing-value codes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from biasvar.data.containers import drop_columns
from biasvar.data.prepare import AnnotatedTable
from biasvar.diagnostics.data_quality.issues import mask_missing_codes
from biasvar.diagnostics.data_quality.leakage import build_leakage_note
from biasvar.diagnostics.diagnosis import DiagnosisOutput, DiagnosisRequest, diagnose_comparison
from biasvar.diagnostics.stages import FITTING_CLEANED, add_time_limit_note
from biasvar.evaluation.default_models import build_diagnosis_comparison
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.results.diagnosis_record import (
    DetectedCode,
    DiagnosisRecord,
    WithoutCodes,
    WithoutLeak,
)
from biasvar.utils.errors import InputError, Note
from biasvar.utils.options import Options
from biasvar.utils.timing.deadline import Deadline

DROPPED_ROWS_NOTE = Note(
    "cleaned",
    "Your model does not accept missing values, so the second result leaves out their rows. To use "
    "--missing, put an imputer before the model.",
)
DEFAULT_MODELS_NOTE = Note(
    "cleaned", "Your model fails on the cleaned data, so the second result uses built-in models."
)


class RerunAttempt(NamedTuple):
    """One way to diagnose the cleaned table, with the notes that explain it to the user."""

    stage: str
    models: object
    drop_rows: bool = False
    notes: tuple[Note, ...] = ()


def diagnose_cleaned_data(
    record: DiagnosisRecord,
    comparison: TableComparison,
    leaking_features: tuple[str, ...],
    request: DiagnosisRequest,
    deadline: Deadline,
    min_seconds: float,
) -> tuple[DiagnosisRecord, DiagnosisOutput | None]:
    """Return `record` with the second diagnosis inside it, and that diagnosis, if there is one.

    It is skipped unless `deadline` leaves `min_seconds`.
    """
    codes = comparison.missing_codes
    if not leaking_features and not codes:
        return record, None
    if not deadline.allows(min_seconds):
        deadline.record_reduction("There is no second result for the cleaned data.")
        return _withdraw_rerun(record, comparison, leaking_features), None
    options = _adapt_options(request.options, comparison, request.models is not None)
    # With fewer features, the noise that the user gave no longer holds.
    request = replace(request, user_noise=None) if leaking_features else request
    options.meter.start_stage(*FITTING_CLEANED)
    failure = None
    for attempt in _list_attempts(request.models, has_codes=bool(codes)):
        X, y = _build_cleaned_table(comparison, leaking_features, attempt.drop_rows)
        own_deadline = replace(deadline, reductions=[])
        try:
            cleaned = build_diagnosis_comparison(attempt.models, X, y, options)
            output = diagnose_comparison(cleaned, request, attempt.stage, own_deadline)
        except InputError as error:
            failure = error
            continue
        if own_deadline.reductions:
            output = replace(output, record=add_time_limit_note(output.record, own_deadline))
            deadline.record_reduction("The result for the cleaned data was reduced as follows.")
            deadline.reductions.extend(own_deadline.reductions)
        detected = tuple(DetectedCode(code.column, code.value, code.count) for code in codes)
        combined = replace(
            record,
            notes=(*record.notes, *attempt.notes),
            without_leak=WithoutLeak(leaking_features, output.record) if leaking_features else None,
            without_codes=WithoutCodes(detected, output.record) if detected else None,
        )
        if leaking_features:  # `model` is then that of the second diagnosis
            second = output.record
            combined = replace(
                combined,
                threshold=second.threshold,
                threshold_low=second.threshold_low,
                threshold_high=second.threshold_high,
            )
        return combined, output
    note = Note("not_cleaned", f"There is no result for the cleaned data. {failure}")
    return replace(record, notes=(*record.notes, note)), None


def _withdraw_rerun(
    record: DiagnosisRecord, comparison: TableComparison, leaking_features: tuple[str, ...]
) -> DiagnosisRecord:
    """Reword the note on leakage, which announces a second result."""
    target = comparison.table.target_name
    leak_note = build_leakage_note(list(leaking_features), target, has_rerun=False)
    notes = (leak_note if leaking_features and n.code == "leak" else n for n in record.notes)
    return replace(record, notes=tuple(notes))


def _list_attempts(models: object, has_codes: bool) -> list[RerunAttempt]:
    """List the fallbacks for a model that rejects missing values, or needs the leaking features."""
    attempts = [RerunAttempt("cleaned", models)]
    if models is not None:
        if has_codes:
            attempts.append(RerunAttempt("cleaned-rows", models, True, (DROPPED_ROWS_NOTE,)))
        attempts.append(RerunAttempt("cleaned-defaults", None, notes=(DEFAULT_MODELS_NOTE,)))
    return attempts


def _adapt_options(options: Options, comparison: TableComparison, has_user_models: bool) -> Options:
    """Return `options` with per-row values for the prepared rows, not those of the user's table."""
    data = comparison.data
    # Without its missing-value codes, a numeric target may turn out to be binary.
    should_infer_task = options.task is None and not has_user_models and data.labels is None
    task = None if should_infer_task else comparison.loss.task
    options = replace(options, task=task, groups=data.groups, time=data.time)
    if data.sigma is None:
        return replace(options, sample_weight=data.weights)
    if data.sigma.replicate_profile is None:
        weights = 1.0 if data.weights is None else data.weights
        return replace(options, sigma=data.sigma.unit_std / np.sqrt(weights))
    return options


def _build_cleaned_table(
    comparison: TableComparison, leaking_features: Sequence[str], drop_rows: bool
) -> tuple[AnnotatedTable, object]:
    """Return X without `leaking_features`, and y. See `mask_missing_codes` for `drop_rows`."""
    table, data, codes = comparison.table, comparison.data, comparison.missing_codes
    X, y = mask_missing_codes(data, codes, drop_rows)
    index = X.index if hasattr(X, "iloc") else None
    if data.labels is None:
        target = pd.Series(y, index, name=table.target_name)
    else:
        target = pd.Series(data.labels[data.y], index, object, table.target_name)
        target = target.where(~np.isnan(y))

    codes_by_column: dict[str, tuple[float, ...]] = {}
    for code in codes:
        if code.column_index is not None:
            codes_by_column[code.column] = (*codes_by_column.get(code.column, ()), code.value)
    hints = table.schema_hints
    hints = hints if hints.input_names else hints.with_input_names(X)
    hints = replace(hints, missing_codes=codes_by_column)
    if leaking_features:
        X = drop_columns(X, list(leaking_features))
    return AnnotatedTable(X, table.non_id_names, False, comparison.user_rows, hints), target
