"""The search itself: each stage tries changes to the best candidate so far.

All decisions on what to fit are made on the screening folds. Only a few finalists are then fitted
to the confirmation folds.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.diagnostics.remedies.proposals.changes import propose_corrections, propose_structures
from biasvar.diagnostics.remedies.proposals.context import ProposalContext
from biasvar.diagnostics.remedies.proposals.formulas import propose_formulas
from biasvar.diagnostics.remedies.proposals.hyperparameters import (
    build_nearby_path,
    propose_settings,
    refine_settings,
)
from biasvar.diagnostics.remedies.proposals.settings import Setting
from biasvar.diagnostics.remedies.recipes.edits import find_final_estimator
from biasvar.diagnostics.remedies.recipes.recipe import Change, Layer, Origin, Recipe
from biasvar.diagnostics.remedies.search import calibration
from biasvar.diagnostics.remedies.search.budget import SearchBudget
from biasvar.diagnostics.remedies.search.candidates import SearchCandidate, Trial
from biasvar.diagnostics.remedies.search.objective import Objective
from biasvar.diagnostics.remedies.search.thresholds import can_tune_threshold, tune_threshold
from biasvar.diagnostics.remedies.search.trial_runner import TrialRunner
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.models.inspection import is_pairwise
from biasvar.results.error_patterns import MissedPattern
from biasvar.utils.timing.deadline import Deadline

# The fractions of the remaining trials that these stages may use. Later stages get the rest.
CORRECTION_FRACTION, TUNING_FRACTION, STRUCTURE_FRACTION = 0.3, 0.6, 0.7
# Under a time limit, the screening gets this fraction of the time.
SCREENING_TIME_FRACTION = 0.65
# Calibration is refitted, where it must be, only if it promises to remove this much of the error.
MIN_CALIBRATION_GAIN = 0.03
# A finalist's path is cut to this many values on each side of its best.
FINALIST_PATH_RADIUS = 2


class StagedSearch:
    """After `run`, `candidates` holds the original model and then every other that was scored."""

    def __init__(
        self,
        origin: Origin,
        train_error: float,
        context: ProposalContext,
        budget: SearchBudget,
        objective: Objective,
        runner: TrialRunner,
    ) -> None:
        self.context, self.budget, self.objective, self.runner = context, budget, objective, runner
        screening = runner.take_original(budget.screening)
        self.candidates = [SearchCandidate(Recipe(origin), None, screening, train_error)]
        self._allowance = budget.trial_allowance
        self._stage_count = 0

    @property
    def incumbent(self) -> SearchCandidate:
        return min(self.candidates, key=self.objective.score_screening)

    def run(self, missed: Sequence[MissedPattern], stage: str, deadline: Deadline) -> None:
        """`missed` holds the patterns in the original's residuals. `stage` is for a checkpoint."""
        screening_deadline = deadline.take_fraction(SCREENING_TIME_FRACTION)
        for trials, fraction in self._iter_stages(missed):
            self._screen(trials, fraction, stage, screening_deadline)
        self._confirm_finalists(f"{stage}-final", deadline)
        if self.objective.has_probabilities:
            self._postprocess_finalists()

    def _iter_stages(self, missed: Sequence[MissedPattern]) -> Iterator[tuple[list[Trial], float]]:
        """Yield each stage's trials, once those of the previous stage have been screened."""
        context, data = self.context, self.context.data
        # Distances and kernel values are not features, so only hyperparameters can change.
        has_features = not is_pairwise(self._build_incumbent())
        if has_features:
            corrections = list(propose_corrections(self._build_incumbent(), context))
            # Without a path, what a correction gains is not confused with what tuning would.
            trials = [replace(trial, path=None) for trial in self._add_changes(corrections)]
            yield trials, CORRECTION_FRACTION
            yield self._combine_changes(corrections), CORRECTION_FRACTION
        yield self._add_settings(propose_settings(self._get_estimator(), context)), TUNING_FRACTION
        changes: list[Change] = []
        if has_features:
            model = self._build_incumbent()
            if self.budget.confirmation.splits:
                changes += propose_formulas(model, data.X, self.incumbent.screening, missed)
            changes += propose_structures(model, context)
            yield self._add_changes(changes), STRUCTURE_FRACTION
        refinements = self._add_settings(refine_settings(self._get_estimator(), context))
        yield self._combine_changes(changes) + refinements, 1.0
        if self.objective.has_probabilities and not calibration.has_independent_rows(data):
            yield self._add_changes(self._propose_refitted_calibration()), 1.0

    def _build_incumbent(self) -> Any:
        return self.incumbent.recipe.build_model()

    def _get_estimator(self) -> Any:
        return find_final_estimator(self._build_incumbent()).estimator

    def _add_settings(self, settings: Iterable[Setting]) -> list[Trial]:
        parent = self.incumbent
        return [
            Trial(
                parent.recipe.with_parameters(setting.parameters),
                parent,
                path=setting.path,
                relative_cost=parent.relative_cost * setting.relative_cost,
            )
            for setting in settings
        ]

    def _add_changes(self, changes: Iterable[Change]) -> list[Trial]:
        parent, trials = self.incumbent, []
        for change in changes:
            recipe = parent.recipe.with_change(change)
            path = build_nearby_path(
                find_final_estimator(recipe.build_model()).estimator, self.context
            )
            cost = parent.relative_cost * change.relative_cost
            trials.append(Trial(recipe, parent, change, path, cost))
        return trials

    def _combine_changes(self, changes: Sequence[Change]) -> list[Trial]:
        """Return trials that add to the incumbent the other `changes` that helped by themselves."""
        score = self.objective.score_screening
        helpful = [
            trial.change
            for candidate in sorted(self.candidates, key=score)
            if (trial := candidate.trial) and trial.change in changes
            if trial.change and score(candidate) < score(trial.parent)
        ]
        # Two transforms of the target, or two expansions of the features, exclude each other.
        used = {
            (change.code, change.layer == Layer.ENCODED_FEATURES)
            for change in self.incumbent.recipe.changes
        }
        return self._add_changes(
            change
            for change in dict.fromkeys(helpful)
            if (change.code, change.layer == Layer.ENCODED_FEATURES) not in used
        )

    def _propose_refitted_calibration(self) -> list[Change]:
        predictions = self.incumbent.screening
        change = calibration.propose_calibration(self.context.data, predictions)
        if change is None:
            return []
        before = self.objective.compute_value(predictions)
        after = self.objective.compute_value(calibration.cross_fit_calibration(predictions))
        return [change] if after < before - MIN_CALIBRATION_GAIN * abs(before) else []

    def _screen(self, trials: list[Trial], fraction: float, stage: str, deadline: Deadline) -> None:
        """Fit those of `trials` that are new, as far as `fraction` of the allowance pays for."""
        known = {candidate.recipe.key for candidate in self.candidates}
        planned = set(known)
        # Without shortcuts, the first value of each path precedes the second of any.
        ranked = sorted(
            (pair for trial in trials for pair in enumerate(self.runner.expand_path(trial))),
            key=lambda pair: pair[0],
        )
        selected: list[Trial] = []
        limit = fraction * self._allowance
        for _, trial in ranked:
            keys = {recipe.key for recipe in trial.list_recipes()}
            cost = self.budget.compute_cost(trial.relative_cost)
            if not keys <= planned and cost <= (limit if selected else self._allowance):
                selected.append(trial)
                planned |= keys
                limit -= cost
                self._allowance -= cost
        self._stage_count += 1
        stage = f"{stage}-{self._stage_count}"
        for trial, recipe, predictions, train_error in self.runner.run(
            selected, self.budget.screening, stage, deadline
        ):
            if recipe.key not in known:
                self.candidates.append(SearchCandidate(recipe, trial, predictions, train_error))

    def _confirm_finalists(self, stage: str, deadline: Deadline) -> None:
        folds, original = self.budget.confirmation, self.candidates[0]
        if not folds.splits:
            for candidate in self.candidates:
                candidate.complete = candidate.screening
            return
        original.complete = PredictionSet.concatenate(
            [original.screening, self.runner.take_original(folds)]
        )
        by_key = {candidate.recipe.key: candidate for candidate in self.candidates[1:]}
        for _, recipe, predictions, _ in self.runner.run(
            self._select_finalists(), folds, stage, deadline
        ):
            if finalist := by_key.get(recipe.key):
                finalist.complete = PredictionSet.concatenate([finalist.screening, predictions])

    def _select_finalists(self) -> list[Trial]:
        """Return the trials of the best candidates, as far as the remaining fits pay for them."""
        budget = self.budget
        allowance = float(budget.finalist_count)
        allowance += (
            self._allowance * len(budget.screening.splits) / len(budget.confirmation.splits)
        )
        finalists: dict[Trial, Trial] = {}
        for candidate in sorted(self.candidates, key=self.objective.score_screening):
            if (trial := candidate.trial) is None or trial in finalists:
                continue
            allowance -= budget.compute_cost(trial.relative_cost)
            if (finalists and allowance < 0) or len(finalists) == budget.finalist_count:
                break
            finalists[trial] = _shorten_path(trial, candidate.recipe)
        return list(finalists.values())

    def _postprocess_finalists(self) -> None:
        """Add calibrations and thresholds of the original model and of the best finalist."""
        data = self.context.data
        best = self.objective.select_finalist(self.candidates)
        for parent in dict.fromkeys([self.candidates[0], best]):
            predictions = parent.complete
            assert predictions is not None
            change = calibration.propose_calibration(data, predictions)
            if change and calibration.has_independent_rows(data):
                self._add_output_change(
                    parent, change, calibration.cross_fit_calibration(predictions)
                )
            if can_tune_threshold(data, self.objective):
                threshold, thresholded = tune_threshold(data, predictions, self.objective)
                self._add_output_change(parent, threshold.build_change(), thresholded)

    def _add_output_change(
        self, parent: SearchCandidate, change: Change, predictions: PredictionSet
    ) -> None:
        trial = Trial(parent.recipe.with_change(change), parent, change)
        screening = predictions.take(np.arange(len(parent.screening)))
        self.candidates.append(
            SearchCandidate(trial.recipe, trial, screening, parent.train_error, predictions)
        )


def _shorten_path(trial: Trial, best: Recipe) -> Trial:
    if trial.path is None:
        return trial
    index = [recipe.key for recipe in trial.list_recipes()].index(best.key)
    values = trial.path.values[
        max(index - FINALIST_PATH_RADIUS, 0) : index + FINALIST_PATH_RADIUS + 1
    ]
    return replace(trial, path=trial.path._replace(values=values))
