"""Advice on ambiguities in the table, which must be resolved before any other advice applies."""

from dataclasses import replace

from biasvar.diagnostics.advice import messages
from biasvar.results.diagnosis_record import DiagnosisRecord


def add_data_checks(
    diagnosis: DiagnosisRecord, ambiguous_columns: tuple[str, ...], missing_flags: str
) -> DiagnosisRecord:
    """Return `diagnosis` with the checks at the start of its advice.

    Each of `ambiguous_columns` could be a measurement or a row number. `missing_flags` holds the
    --missing options for suspected missing-value codes. Either could explain what is counted as
    noise, so the verdict "noise" and the advice to find better features are withdrawn.
    """
    checks, run = [], diagnosis.run
    if missing_flags:
        checks.append(messages.describe_missing_check(missing_flags))
    if ambiguous_columns:
        checks.append(messages.describe_column_check(ambiguous_columns))
        run = replace(run, doubtful_columns=ambiguous_columns)
    if not checks or diagnosis.is_exact(diagnosis.row(diagnosis.best)):
        return diagnosis
    verdict = "unclear" if missing_flags or diagnosis.verdict == "noise" else diagnosis.verdict
    other_advice = (advice for advice in diagnosis.advice if advice.code != "better_columns")
    fault = None if verdict == "unclear" else diagnosis.fault
    return replace(
        diagnosis, verdict=verdict, fault=fault, advice=(*checks, *other_advice), run=run
    )
