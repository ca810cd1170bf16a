"""The steps of a shift diagnosis, in order."""

from collections.abc import Callable
from functools import partial
from typing import Any

from biasvar.diagnostics.shift.advice import ShiftAdviser
from biasvar.diagnostics.shift.explanation import explain_shift
from biasvar.diagnostics.shift.inputs import check_inputs
from biasvar.diagnostics.shift.messages import ShiftWriter
from biasvar.diagnostics.shift.model_fits import DeployedModel, build_folds
from biasvar.diagnostics.shift.pooled_rows import list_pooled_rows
from biasvar.diagnostics.shift.responsible_features import list_responsible_features
from biasvar.diagnostics.shift.summary import build_record
from biasvar.diagnostics.shift.tables import ShiftTables
from biasvar.diagnostics.stages import ANALYZING, EVALUATING_REMEDIES, FITTING
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.execution.process_state import WARNING_TARGET, configure_fits, resolve_n_jobs
from biasvar.results.shift_record import ShiftRecord

# The remedies are evaluated on these folds of the new rows, up to about this many test rows.
REMEDY_FOLD_COUNT, MAX_REMEDY_TEST_ROWS = 3, 5000


def run_shift_diagnosis(
    tables: ShiftTables, with_remedies: bool
) -> tuple[ShiftRecord, Callable[[], Any]]:
    """Return the record, and a function that fits the model with the first remedy."""
    comparison, log = tables.comparison, BlockLog()
    options, labels = comparison.candidates.options, tuple(comparison.candidates.locations)
    with WARNING_TARGET.set((log, labels)):
        options.meter.start_stage(FITTING.title)
        with configure_fits(resolve_n_jobs(options.n_jobs)):
            model = DeployedModel.fit(tables, log)
        inputs = check_inputs(model)

        options.meter.start_stage(ANALYZING.title)
        folds = build_folds(tables, tables.new, REMEDY_FOLD_COUNT, MAX_REMEDY_TEST_ROWS)
        explanation = explain_shift(model, inputs, folds.cluster_ids)
        writer = ShiftWriter.from_tables(tables, explanation.rows)
        pooled_rows = list_pooled_rows(tables, inputs.old_errors)
        features = list_responsible_features(explanation, writer, pooled_rows)

        options.meter.start_stage(EVALUATING_REMEDIES.title)
        remedies = ShiftAdviser(model, explanation, features, folds).advise(with_remedies)
    record = build_record(model, explanation, features, remedies, writer.output_index)
    return record, partial(remedies.best.fit_model, model)
