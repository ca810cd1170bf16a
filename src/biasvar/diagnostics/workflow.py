"""Running the stages of a diagnosis in order, from a table to its record."""

from biasvar.diagnostics.cleaned_diagnosis import diagnose_cleaned_data
from biasvar.diagnostics.data_screening import screen_data
from biasvar.diagnostics.diagnosis import DiagnosisOutput, DiagnosisRequest, diagnose_comparison
from biasvar.diagnostics.stages import CHECKING, FITTING, add_time_limit_note, sum_stage_weights
from biasvar.evaluation.default_models import build_diagnosis_comparison
from biasvar.fitting.execution.job import FIRST_STAGE
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.utils.arrays import Table
from biasvar.utils.timing.deadline import Deadline

# If a second diagnosis follows, the first gets this fraction of the time.
FIRST_FRACTION = 0.45
# The second is skipped unless this fraction of the first one's time remains.
MIN_SECOND_FRACTION = 0.5


def run_diagnosis(
    X: Table, y: object, request: DiagnosisRequest, deadline: Deadline
) -> tuple[DiagnosisRecord, DiagnosisOutput, DiagnosisOutput | None]:
    """Return the record, the first diagnosis, and any second one on the cleaned data."""
    meter = request.options.meter
    meter.start_stage(*CHECKING)
    comparison = build_diagnosis_comparison(request.models, X, y, request.options)
    issues = screen_data(comparison, request.user_noise, deadline)
    has_second = bool(issues.leaking_features or comparison.missing_codes)
    meter.expect_stages((1 + has_second) * sum_stage_weights(request.with_remedies))
    meter.start_stage(*FITTING)
    start_time = deadline.clock()
    first_deadline = deadline.take_fraction(FIRST_FRACTION if has_second else 1.0)
    output = diagnose_comparison(comparison, request, FIRST_STAGE, first_deadline, issues.notes)
    min_seconds = MIN_SECOND_FRACTION * (deadline.clock() - start_time)
    record, cleaned_output = diagnose_cleaned_data(
        output.record, comparison, issues.leaking_features, request, deadline, min_seconds
    )
    return add_time_limit_note(record, deadline), output, cleaned_output
