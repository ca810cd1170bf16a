"""Running the stages of a diagnosis of predictions in order, from a table to its record."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from biasvar.data.containers import count_columns, is_sparse
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.row_order import sample_rows
from biasvar.diagnostics.error_analysis.analysis import ErrorAnalysis, analyze_errors
from biasvar.diagnostics.error_analysis.binning import TableBinner
from biasvar.diagnostics.error_analysis.row_errors import AuxiliaryPredictions
from biasvar.diagnostics.predictions.advice import build_advice, list_unhelpful
from biasvar.diagnostics.predictions.checks import check_alignment, check_features, check_in_sample
from biasvar.diagnostics.predictions.correction_models import REFERENCE
from biasvar.diagnostics.predictions.corrections import (
    CORRECTION_MODELS,
    EvaluatedCorrections,
    evaluate_corrections,
)
from biasvar.diagnostics.predictions.corrector import Corrector, fit_corrector
from biasvar.diagnostics.predictions.cross_fitting import CorrectionData, CrossFittedModels
from biasvar.diagnostics.predictions.inputs import (
    PredictedTable,
    build_correction_splitter,
    prepare_predictions,
)
from biasvar.diagnostics.predictions.scoring import estimate_gain, score_baseline, score_predictions
from biasvar.diagnostics.stages import ANALYZING, CHECKING, EVALUATING_REMEDIES
from biasvar.evaluation.agreement import compute_agreement
from biasvar.evaluation.prediction_store import PredictionStore
from biasvar.evaluation.run_description import describe_table_run
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.table_notes import collect_input_notes
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.models.compute_budget import DEFAULT_BUDGET
from biasvar.results.base import sort_alerts_first
from biasvar.results.prediction_record import CORRECTED_LABEL, GIVEN_LABEL, PredictionRecord
from biasvar.utils.arrays import Ints, Table
from biasvar.utils.errors import Note
from biasvar.utils.options import Options
from biasvar.utils.seeds import make_rng

# The corrections and the searches read a sample of at most so many rows, and of about so many
# values unless that would leave fewer rows than the minimum.
MAX_SAMPLE_ROWS, MAX_SAMPLE_VALUES, MIN_SAMPLE_ROWS = 20_000, 2_000_000, 5000


@dataclass(frozen=True, eq=False)
class PredictionOutput:
    """The `record` that is saved, and the rows and models that only a live result holds."""

    record: PredictionRecord
    predictions: PredictionStore
    outlier_rows: Ints
    fit_corrector: Callable[[], Corrector]


def run_prediction_diagnosis(
    X: Table, y: object, y_pred: Any, metrics: object, options: Options
) -> PredictionOutput:
    options.meter.start_stage(*CHECKING)
    table = prepare_predictions(X, y, y_pred, options)
    comparison, loss = table.comparison, table.comparison.loss
    has_probabilities = table.format.has_probabilities
    metric_set = MetricSet.from_arguments(comparison, metrics)
    row, metric_notes = score_predictions(table, metric_set)
    baseline, baseline_gain = score_baseline(table)
    sample, sample_predictions, sample_notes = _draw_sample(table, options.seed)
    columns = comparison.table.get_profiles()
    alerts = list(check_features(sample, columns, comparison.table.target_name))

    options.meter.start_stage(*EVALUATING_REMEDIES)
    correction_data = CorrectionData(sample.X, columns, sample_predictions, loss, options.seed)
    splitter = build_correction_splitter(sample, options.seed)
    cross_fitted = CrossFittedModels.compute(correction_data, splitter, options)
    corrections = evaluate_corrections(cross_fitted, metric_set, has_probabilities)
    given, reference = cross_fitted.get_original(), cross_fitted.combine_models(REFERENCE)
    alerts += [*check_in_sample(given, reference, loss), *check_alignment(given, reference, loss)]
    reducible = corrections.reducible
    if any(note.code == "in_sample" for note in alerts):
        # They would amplify what the model has memorized, and so harm its predictions of new rows.
        corrections = EvaluatedCorrections((), ())

    options.meter.start_stage(*ANALYZING)
    is_exact = row.error <= PredictionRecord.EXACT_FIT_TOLERANCE * baseline
    analysis = ErrorAnalysis() if is_exact else _analyze_errors(table, correction_data, corrections)
    reference_gain = estimate_gain(reference, given, loss)
    advice = build_advice([note.code for note in alerts], corrections, reference_gain, analysis)

    splitting = f"corrections cross-fitted on {splitter.description}"
    run = describe_table_run(comparison, "diagnose_predictions", splitting, BlockLog())
    run = replace(run, engine="refit", engine_reason="the corrections are fitted in each fold")
    notes = [*alerts, *collect_input_notes(comparison), *sample_notes, *metric_notes]
    record = PredictionRecord(
        loss=loss.name,
        rows=(row,),
        notes=sort_alerts_first(notes),
        run=metric_set.annotate_run(run, comparison.data),
        baseline=baseline,
        error=row.error,
        error_low=row.error_low,
        error_high=row.error_high,
        reducible=reducible.value,
        reducible_low=reducible.low,
        reducible_high=reducible.high,
        advice=tuple(advice),
        unhelpful=tuple(list_unhelpful(corrections)),
        gain=baseline_gain,
        segments=analysis.segments,
        missed=analysis.missed,
        few_rows=analysis.few_rows,
        along=analysis.along,
        agreement=compute_agreement(table.predictions),
    )

    retained = {GIVEN_LABEL: OutOfFoldLosses.from_predictions(table.predictions, loss)}
    build_corrector: Callable[[], Corrector] = partial(Corrector, table.format)
    if corrections.recommended:
        first = corrections.recommended[0].remedy
        retained[CORRECTED_LABEL] = first.out_of_fold
        models, hints = CORRECTION_MODELS[first.code], comparison.table.schema_hints
        build_corrector = partial(fit_corrector, cross_fitted, models, table.format, hints)
    store = PredictionStore.from_comparison(comparison, retained, None)
    store = replace(store, has_probabilities=has_probabilities)
    return PredictionOutput(record, store, analysis.outlier_rows, build_corrector)


def _draw_sample(table: PredictedTable, seed: int) -> tuple[Dataset, PredictionSet, list[Note]]:
    """Return the rows for the corrections and the searches, with a note if they are not all."""
    data = table.comparison.data
    column_count = count_columns(data.X)
    if is_sparse(data.X):
        column_count = min(column_count, DEFAULT_BUDGET.max_densified_columns)
    max_row_count = min(max(MAX_SAMPLE_VALUES // column_count, MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS)
    rows = sample_rows(make_rng(seed, "correction rows"), data, max_row_count)
    if len(rows) == len(data):
        return data, table.predictions, []
    message = (
        f"The corrections, segments and patterns come from a random sample of {len(rows):,} of the "
        f"{len(data):,} rows. The error, metrics, calibration and outliers are those of all rows."
    )
    return data.take_subset(rows), table.predictions.take(rows), [Note("subsample", message)]


def _analyze_errors(
    table: PredictedTable, sample: CorrectionData, corrections: EvaluatedCorrections
) -> ErrorAnalysis:
    features = TableBinner(sample.columns).fit_transform(sample.X)
    # A subset would keep the whole table's numbering of the groups.
    predictions = replace(sample.predictions, inherited_numbering=None)
    corrected = (entry.remedy.out_of_fold.get_predictions() for entry in corrections.recommended)
    auxiliary = AuxiliaryPredictions(reference=next(corrected, None))
    analysis = analyze_errors(features, predictions, sample.loss, auxiliary=auxiliary)
    if len(predictions) == len(table.predictions):
        return analysis
    on_all_rows = analyze_errors([], table.predictions, sample.loss)
    return replace(analysis, few_rows=on_all_rows.few_rows, outlier_rows=on_all_rows.outlier_rows)
