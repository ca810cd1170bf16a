"""Assembling a diagnosis from a decomposition and the findings on its best candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from biasvar.diagnostics.advice.data_checks import add_data_checks
from biasvar.diagnostics.costs.cost_matrix import CostMatrix
from biasvar.diagnostics.design_findings import collect_design_findings
from biasvar.diagnostics.findings import Findings
from biasvar.diagnostics.grid_boundary import check_grid_boundary
from biasvar.diagnostics.group_errors import GroupErrors
from biasvar.diagnostics.importance.workflow import add_importance, reserve_importance_time
from biasvar.diagnostics.subgroup_errors import ScoredRows
from biasvar.diagnostics.subset_findings import collect_subset_findings
from biasvar.diagnostics.time_series.periods import summarize_periods
from biasvar.evaluation.agreement import compute_agreement
from biasvar.evaluation.decomposition.base import TableDecomposition
from biasvar.evaluation.decomposition.design_decomposition import DesignDecomposition
from biasvar.evaluation.decomposition.method_selection import decompose_table
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.evaluation.decomposition.subset_notes import build_time_series_note
from biasvar.evaluation.full_fits import FullFits
from biasvar.evaluation.prediction_intervals.interval_model import IntervalModel
from biasvar.evaluation.prediction_store import PredictionStore
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.evaluation.table_notes import format_missing_flags
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.one_standard_error import Choice
from biasvar.results.base import sort_alerts_first
from biasvar.results.cost_records import COST_METRIC
from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.diagnosis_record import ColumnTreatment, DiagnosisRecord
from biasvar.utils.errors import InputError, Note
from biasvar.utils.options import Options
from biasvar.utils.timing.deadline import NO_DEADLINE, Deadline


@dataclass(frozen=True, eq=False)
class DiagnosisRequest:
    """The arguments of `diagnose`, besides the table and the time limit."""

    models: object
    options: Options
    user_noise: float | None
    with_remedies: bool
    metrics: object
    by: object = None
    costs: object = None


@dataclass(frozen=True, eq=False)
class DiagnosisOutput:
    """The `record` that is saved, and the rows and models that only a live result holds."""

    record: DiagnosisRecord
    findings: Findings
    predictions: PredictionStore
    full_fits: FullFits | None
    intervals: IntervalModel
    group_errors: GroupErrors | None = None


def diagnose_comparison(
    comparison: TableComparison,
    request: DiagnosisRequest,
    stage: str,
    deadline: Deadline,
    alerts: Sequence[Note] = (),
) -> DiagnosisOutput:
    """Decompose the candidates' errors, and diagnose the best. No data-quality check is run."""
    metrics, costs = _resolve_objective(comparison, request)
    decomposition = decompose_table(
        comparison,
        request.user_noise,
        stage,
        metrics=metrics,
        with_blend=request.with_remedies,
        deadline=deadline,
    )
    return diagnose_decomposition(
        decomposition, request.with_remedies, stage, alerts, deadline, costs
    )


def _resolve_objective(
    comparison: TableComparison, request: DiagnosisRequest
) -> tuple[MetricSet, CostMatrix | None]:
    if request.costs is not None and request.by is not None:
        raise InputError("costs and by both set what ranks the remedies. Pass only one of them.")
    metrics = MetricSet.from_arguments(comparison, request.metrics, request.by)
    if request.costs is None:
        return metrics, None
    costs = CostMatrix.from_argument(request.costs, comparison.data)
    return replace(metrics, positive_index=costs.positive_index), costs


def diagnose_decomposition(
    decomposition: TableDecomposition,
    with_remedies: bool,
    stage: str,
    alerts: Sequence[Note] = (),
    deadline: Deadline = NO_DEADLINE,
    costs: CostMatrix | None = None,
) -> DiagnosisOutput:
    """Diagnose the best candidate of `decomposition`.

    `stage` names any further fits in a checkpoint. `alerts` are notes from data-quality checks.
    """
    comparison = decomposition.comparison
    original = comparison.original
    choice = decomposition.select_best()
    best = choice.best
    base_record = decomposition.build_record("diagnose")
    boundary_notes = check_grid_boundary(
        comparison.candidates, comparison.data, decomposition.components, best
    )
    notes = (*alerts, *base_record.notes, *boundary_notes)
    if isinstance(decomposition, DesignDecomposition):
        findings = collect_design_findings(decomposition, best, with_remedies, stage, deadline)
        lack_of_fit = base_record.lack_of_fit and decomposition.full_fits.compute_lack_of_fit(best)
        base_record = replace(base_record, notes=notes, lack_of_fit=lack_of_fit)
    else:
        assert isinstance(decomposition, SubsetDecomposition)
        own_deadline = reserve_importance_time(comparison, deadline)
        findings = collect_subset_findings(
            decomposition, best, with_remedies, stage, own_deadline, costs
        )
        has_drift_bias = best in decomposition.drift_fractions
        if findings.drift and findings.drift.value:  # a recent window can reveal a drift too
            time_note = build_time_series_note(is_drifting=True, has_drift_bias=True)
            notes = tuple(time_note if note.code == time_note.code else note for note in notes)
        base_record = replace(base_record, notes=_order_notes(notes, has_drift_bias))
    predictions = decomposition.build_predictions()
    best_predictions = predictions.get_predictions(best)
    record = _build_record(decomposition, base_record, choice, findings, best_predictions)
    record, group_errors = _add_breakdowns(record, best_predictions, comparison)
    record = add_importance(record, decomposition, best_predictions, with_remedies, stage, deadline)
    record = add_data_checks(
        record,
        ambiguous_columns=tuple(column.name for column in comparison.ambiguous_columns),
        missing_flags=format_missing_flags(original.missing_codes, original.data),
    )
    model_predictions = findings.get_remedy_predictions() or best_predictions
    intervals = IntervalModel(findings.final_fit, comparison.data, model_predictions)
    return DiagnosisOutput(
        record, findings, predictions, decomposition.full_fits, intervals, group_errors
    )


def _add_breakdowns(
    record: DiagnosisRecord, predictions: PredictionSet, comparison: TableComparison
) -> tuple[DiagnosisRecord, GroupErrors | None]:
    """Add the error by period and by group. Also return the errors of all groups."""
    data = comparison.data
    # A small design has no naive forecasts, as its folds are not in time order.
    has_periods = record.naive is not None
    if (not has_periods and data.groups is None) or record.is_exact(record.row(record.best)):
        return record, None
    scored = ScoredRows.from_predictions(predictions, comparison.loss)
    group_errors = GroupErrors.from_rows(scored, data)
    record = replace(
        record,
        periods=summarize_periods(scored, data) if has_periods else None,
        by_group=group_errors.build_summary() if group_errors else None,
        residual_class=scored.residual_class,
    )
    return record, group_errors


def _order_notes(notes: Sequence[Note], has_drift_bias: bool) -> tuple[Note, ...]:
    """Put the alerts first. Omit the note on drift unless the best candidate lags behind it."""
    relevant = [note for note in notes if note.code != "drift" or has_drift_bias]
    return sort_alerts_first(relevant)


def _build_record(
    decomposition: TableDecomposition,
    base_record: DecompositionRecord,
    choice: Choice,
    findings: Findings,
    predictions: PredictionSet,
) -> DiagnosisRecord:
    labels = list(decomposition.components)
    columns = decomposition.comparison.columns
    error_analysis, verdict = findings.error_analysis, findings.verdict
    reducible, reducible_low, reducible_high = verdict.reducible or (None, None, None)
    drift, drift_low, drift_high = findings.drift or (None, None, None)
    threshold, threshold_low, threshold_high = findings.threshold or (None, None, None)
    by = COST_METRIC if findings.costs else None
    if isinstance(decomposition, SubsetDecomposition) and decomposition.metrics.selection_metric:
        by = decomposition.metrics.selection_metric.name
    return DiagnosisRecord(
        **vars(base_record),
        best=choice.best,
        tied=choice.tied,
        tie_threshold=choice.threshold,
        verdict=verdict.name,
        reducible=reducible,
        reducible_low=reducible_low,
        reducible_high=reducible_high,
        fault=verdict.fault,
        train_error=findings.train_error,
        by=by,
        threshold=threshold,
        threshold_low=threshold_low,
        threshold_high=threshold_high,
        costs=findings.costs,
        advice=tuple(findings.advice),
        unhelpful=tuple(findings.unhelpful),
        forecast=tuple(row for label in labels for row in decomposition.forecast(label)),
        gain=findings.baseline_gain,
        curve=tuple(row for label in labels for row in decomposition.build_curve(label)),
        columns=tuple(ColumnTreatment(c.name, c.role, c.treatment) for c in columns),
        segments=error_analysis.segments,
        missed=error_analysis.missed,
        few_rows=error_analysis.few_rows,
        along=error_analysis.along,
        agreement=compute_agreement(predictions),
        drift=drift,
        drift_low=drift_low,
        drift_high=drift_high,
        naive=findings.naive,
    )
