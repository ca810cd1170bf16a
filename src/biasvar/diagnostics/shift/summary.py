"""Building the record of a shift diagnosis: its estimates with intervals, rows and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.diagnostics.shift.explanation import ShiftExplanation
from biasvar.diagnostics.shift.model_fits import DeployedModel
from biasvar.diagnostics.shift.ranking import RankedRemedies
from biasvar.evaluation.run_description import describe_table_run
from biasvar.evaluation.table_notes import collect_input_notes
from biasvar.fitting.engines.base import OutputSpec
from biasvar.metrics.stats.influence import Statistic
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.base import sort_alerts_first
from biasvar.results.formatting import format_percent
from biasvar.results.rows import flatten_estimates
from biasvar.results.shift_record import SHIFT_COMPONENTS, FeatureShift, ShiftRecord, ShiftRow
from biasvar.utils.errors import Note, format_list

# Without targets, extrapolation may cost from nothing to this many times its estimate, or this many
# times the old error on each row that is outside the support.
MAX_EXTRAPOLATION_RATIO, MAX_OUTSIDE_RATIO = 4.0, 1.0


def build_record(
    model: DeployedModel,
    explanation: ShiftExplanation,
    features: Sequence[FeatureShift],
    remedies: RankedRemedies,
    output_index: int | None,
) -> ShiftRecord:
    tables, comparison = model.tables, model.tables.comparison
    estimates = _estimate_components(explanation)
    _, remainder_low, remainder_high = map(float, estimates.pop("remainder"))
    values: dict[str, Any] = {key: float(x) for key, x in flatten_estimates(estimates).items()}
    if not tables.has_new_targets:
        values |= dict.fromkeys(["concept_shift", "concept_shift_low", "concept_shift_high"])
    splitting = explanation.inputs.old_errors.folds.description
    run = describe_table_run(comparison, "diagnose_shift", splitting, model.log)
    if tables.old.labels is not None and output_index is not None:
        run = replace(run, positive=tables.old.labels[output_index])
    rows = tuple(_build_rows(model, explanation, estimates, output_index))
    notes = [
        *_build_notes(explanation, features),
        *collect_input_notes(comparison),
        *tables.notes,
        *model.build_notes(),
    ]
    return ShiftRecord(
        loss=comparison.loss.name,
        rows=rows,
        notes=sort_alerts_first(notes),
        run=run,
        baseline=comparison.baseline,
        verdict=explanation.verdict,
        **values,
        remainder_low=remainder_low,
        remainder_high=remainder_high,
        outside_fraction=explanation.outside_fraction,
        features=tuple(features),
        advice=tuple(remedies.advice),
        unhelpful=tuple(remedies.unhelpful),
    )


def _estimate_components(explanation: ShiftExplanation) -> dict[str, Estimate]:
    has_targets, estimate = explanation.rows.has_new_targets, explanation.raw_rows.design.estimate
    statistics = {name: effect.plain for name, effect in explanation.causes.items()}
    container = "concept_shift" if has_targets else "covariate_shift"
    statistics["remainder"] = statistics[container]
    statistics[container] += statistics["data_quality"]
    statistics["error"], statistics["increase"] = explanation.error, explanation.increase.plain
    statistics["error_new"] = explanation.new_error
    estimates = {name: estimate(statistic) for name, statistic in statistics.items()}
    if not has_targets:
        value = estimates["extrapolation"].value
        unseen = MAX_OUTSIDE_RATIO * explanation.outside_fraction * explanation.error.value
        high = max(MAX_EXTRAPOLATION_RATIO * value, value + unseen)
        estimates["extrapolation"] = Estimate(value, 0.0, high)
        for name in ("increase", "error_new"):
            estimates[name] = estimates[name].add(Estimate(0.0, -value, high - value))
    elif explanation.overlap is None:  # any component could be the whole increase
        _, low, high = estimates["increase"]
        for name in (*SHIFT_COMPONENTS, "remainder"):
            value = estimates[name].value
            estimates[name] = Estimate(value, min(low, value, 0.0), max(high, value, 0.0))
    for name in ("error", "error_new"):
        value, low, high = estimates[name]
        # Symmetric on the log scale below the value, so that it stays positive.
        estimates[name] = Estimate(value, Estimate.from_log_scale(value, value - low).low, high)
    return estimates


def _build_rows(
    model: DeployedModel,
    explanation: ShiftExplanation,
    estimates: dict[str, Estimate],
    output_index: int | None,
) -> Iterator[ShiftRow]:
    tables, rows = model.tables, explanation.raw_rows
    design, labels = rows.design, tables.old.labels
    columns = {}
    if output_index is not None:
        predicted = rows.response if labels is None else rows.response[:, output_index]
        columns = {
            "mean_actual": predicted + rows.residuals[:, output_index],
            "mean_predicted": predicted,
        }
    if labels is not None:
        votes = model.predict(tables.new.X, OutputSpec(labels)).argmax(axis=1)
        old_votes = explanation.inputs.old_errors.predictions.y_pred
        columns["accuracy"] = (np.concatenate([old_votes, votes]) == rows.y) * 1.0
    for table, data, weights, error in (
        ("old", tables.old, design.old_weights, estimates["error"]),
        ("new", tables.new, design.new_weights, estimates["error_new"]),
    ):
        means = {
            name: Statistic.from_mean(values, weights).value
            for name, values in columns.items()
            if table == "old" or tables.has_new_targets or name == "mean_predicted"
        }
        label = model.factory.label
        yield ShiftRow(label, None, len(tables.old), *error, table, len(data), **means)


def _build_notes(explanation: ShiftExplanation, features: Sequence[FeatureShift]) -> Iterator[Note]:
    if explanation.overlap is None and explanation.verdict != "none":
        yield Note(
            "no_overlap",
            f"{format_percent(explanation.outside_fraction)} of the new rows are unlike any old "
            "row, so the causes cannot be separated. The increase is counted as extrapolation, but "
            "the relation between the features and the target may have changed too.",
        )
        return
    inputs, listed = explanation.inputs, {feature.column for feature in features}
    changed = dict.fromkeys([*inputs.moved_columns, *(issue.column for issue in inputs.lost)])
    if harmless := format_list(name for name in changed if name not in listed):
        message = f"Changed in distribution, but not found to raise the error: {harmless}."
        yield Note("harmless_shift", message)
