"""Proposing the remedies that suit a shift and its broken inputs, and completing the advice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.data.splitters.splits import FoldSplitter
from biasvar.diagnostics.remedies.operating_point import has_operating_point
from biasvar.diagnostics.shift.explanation import ShiftExplanation
from biasvar.diagnostics.shift.imputation import fit_imputer
from biasvar.diagnostics.shift.model_fits import DeployedModel
from biasvar.diagnostics.shift.ranking import RankedRemedies, forecast_repair, rank_remedies
from biasvar.diagnostics.shift.remedies import (
    RECALIBRATE,
    REPAIR,
    RETRAIN,
    RETRAIN_ON_NEW,
    ShiftRemedy,
    evaluate_remedies,
)
from biasvar.evaluation.final_estimator.repairs import Drop, Repair
from biasvar.results.advice_record import Advice
from biasvar.results.shift_record import SHIFT_COMPONENTS, FeatureShift
from biasvar.utils.errors import format_list

MAX_IMPUTED_COLUMNS = 5
LABEL_ROWS = Advice.from_message(
    "label_rows",
    "Obtain the target for a random sample of the new rows, a few hundred if you can, and run this "
    "again. Only targets can show a concept shift, or test a remedy.",
)
KEEP_MODEL = Advice.from_message("keep_model", "Keep the model, and check it again on later rows.")
MORE_ROWS = Advice.from_message(
    "more_rows", "Collect more new rows with their targets, and run this again to compare remedies."
)
EVALUATE_REMEDIES = Advice.from_message(
    "evaluate_remedies", "Run this again with remedies, to compare retraining and recalibration."
)
BETTER_FEATURES = Advice.from_message(
    "better_columns",
    "No remedy here removes most of the increase, so the new rows are harder to predict from these "
    "features. Look for features that explain them, and check how their target was recorded.",
)
RESTORE_SOURCE = "Restore {} at the source. No remedy here recovers the information that was lost."


@dataclass(frozen=True, eq=False)
class ShiftAdviser:
    model: DeployedModel
    explanation: ShiftExplanation
    features: Sequence[FeatureShift]
    # They divide the new rows, for the remedies that learn from them.
    folds: FoldSplitter

    def advise(self, should_evaluate: bool) -> RankedRemedies:
        has_targets = self.model.tables.has_new_targets
        is_exact = self.explanation.new_error.value <= self.explanation.rounding_error
        if has_targets and should_evaluate and not is_exact:
            losses = evaluate_remedies(self.model, list(self._propose_remedies()), self.folds)
            ranked = rank_remedies(losses, self.explanation, self.folds)
        else:
            ranked = forecast_repair(replace(REPAIR, repairs=self._repairs), self.explanation)
        advice = list(ranked.advice)
        if self._lost_columns:
            message = RESTORE_SOURCE.format(format_list(self._lost_columns))
            advice.append(Advice.from_message("restore_source", message))
        elif has_targets and should_evaluate and self._is_mostly_irreducible(ranked):
            advice.append(BETTER_FEATURES)
        if not has_targets:
            advice.append(LABEL_ROWS)
        fallback = MORE_ROWS if should_evaluate else EVALUATE_REMEDIES
        is_stable = self.explanation.verdict == "none"
        return replace(ranked, advice=advice or [KEEP_MODEL if is_stable else fallback])

    def _is_mostly_irreducible(self, ranked: RankedRemedies) -> bool:
        """Return whether the best remedy leaves most of a significant increase."""
        explanation = self.explanation
        increase = explanation.increase.plain.value
        gain = max((advice["gain"] for advice in ranked.advice), default=0.0)
        removed = gain * explanation.new_error.value
        return explanation.verdict not in ("none", "unclear") and removed < increase / 2

    @cached_property
    def _lost_columns(self) -> list[str]:
        return [f.column for f in self.features if f.kind in ("missing", "constant")]

    @cached_property
    def _conversions(self) -> tuple[Repair, ...]:
        named = {feature.column for feature in self.features}
        repairs = (issue.repair for issue in self.explanation.inputs.miscodings)
        return tuple(repair for repair in repairs if repair.column in named)

    @cached_property
    def _repairs(self) -> tuple[Repair, ...]:
        """The conversions of miscoded columns, and the imputers of those that lost values."""
        markers = {issue.column: issue.marker for issue in self.explanation.inputs.lost}
        names = self._lost_columns[:MAX_IMPUTED_COLUMNS]
        imputers = (fit_imputer(self.model.tables, name, markers[name], markers) for name in names)
        return (*self._conversions, *filter(None, imputers))

    def _propose_remedies(self) -> Iterator[ShiftRemedy]:
        explanation, repairs = self.explanation, self._repairs
        if repairs:
            yield replace(REPAIR, repairs=repairs)
        yield replace(RETRAIN, repairs=repairs)
        if drops := self._propose_drops():
            yield ShiftRemedy("drop_column", "refit", (*self._conversions, *drops), "old")
        has_other_causes = any(map(explanation.is_significant, SHIFT_COMPONENTS))
        if explanation.verdict == "data_quality" and not has_other_causes:
            return
        if self._can_recalibrate():
            yield replace(RECALIBRATE, repairs=repairs)
        if explanation.verdict != "none":
            yield replace(RETRAIN_ON_NEW, repairs=repairs)
        overlap = explanation.overlap
        if (
            overlap
            and explanation.is_significant("covariate_shift")
            and self.model.factory.weight_routing.keyword
        ):
            old_rows = explanation.inputs.old_errors.predictions.row_indices
            # Only tested rows have a density ratio. Its root trades some bias for less variance.
            weights = np.ones(len(self.model.tables.old))
            weights[old_rows] = np.sqrt(overlap.density_ratios[: len(old_rows)])
            step = "refit with more weight on the old rows that resemble the new ones"
            yield ShiftRemedy("reweight", step, repairs, "old", weights / weights.mean())

    def _propose_drops(self) -> list[Drop]:
        """Drop the columns that lost values, or else the first feature whose effect changed."""
        columns = self.model.tables.codec.columns if self.model.tables.codec else {}
        names = self._lost_columns or [
            feature.column
            for feature in self.features[:1]
            if feature.kind != "covariate_shift" and not self._conversions
        ]
        drops = [Drop(name, columns[name].fill_value) for name in names if name in columns]
        return drops if len(drops) < len(columns) else []

    def _can_recalibrate(self) -> bool:
        """Recalibration needs a probability for every class, and would undo a chosen threshold."""
        tables = self.model.tables
        if tables.old.labels is None:
            return True
        counts = np.bincount(tables.old.y, minlength=len(tables.old.labels))
        if not (tables.comparison.loss.needs_probabilities and counts.all()):
            return False
        predictions = self.explanation.inputs.old_errors.predictions
        return not has_operating_point(self.model.factory.model, predictions, int(counts.argmax()))
