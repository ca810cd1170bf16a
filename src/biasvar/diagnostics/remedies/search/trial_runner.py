"""Cross-validating trials on some of the folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from biasvar.data.splitters.splits import FoldSplitter
from biasvar.diagnostics.remedies.recipes.edits import find_final_estimator
from biasvar.diagnostics.remedies.recipes.recipe import Recipe
from biasvar.diagnostics.remedies.search.candidates import Trial
from biasvar.diagnostics.remedies.search.scheduling import schedule_trials
from biasvar.diagnostics.stages import record_skipped_remedies
from biasvar.evaluation.fold_runner import run_fold_jobs
from biasvar.evaluation.job_runner import name_stage
from biasvar.evaluation.outcomes import collect_successful_scores
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.dispatch import select_engines
from biasvar.fitting.engines.shortcuts.base import Shortcut
from biasvar.fitting.jobs.out_of_fold import RowRetention
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.model_resolution import resolve_grids, vary
from biasvar.models.parameters import get_effective_name
from biasvar.utils.timing.deadline import Deadline


class TrialOutput(NamedTuple):
    """The result for one of a trial's recipes."""

    trial: Trial
    recipe: Recipe
    predictions: PredictionSet
    train_error: float


@dataclass(frozen=True, eq=False)
class TrialRunner:
    comparison: TableComparison
    metrics: MetricSet
    # The original model's predictions, sorted by row.
    original: PredictionSet
    # Under a deadline, the time of one fit of the original model.
    fit_seconds: float

    def take_original(self, folds: FoldSplitter) -> PredictionSet:
        """Return the original model's predictions, in the order of those that `run` gives."""
        rows = folds.test_indices
        return self.original.take(np.searchsorted(self.original.row_indices, rows))

    def expand_path(self, trial: Trial) -> list[Trial]:
        """Return `trial` if one fit serves its whole path, and otherwise a trial for each fit."""
        if trial.path is None or self._has_shortcut(trial):
            return [trial]
        name, _, values = trial.path
        recipes = [trial.recipe.with_parameters({name: value}) for value in values]
        return [replace(trial, recipe=recipe, path=None) for recipe in recipes or [trial.recipe]]

    def run(
        self, trials: Sequence[Trial], folds: FoldSplitter, stage: str, deadline: Deadline
    ) -> Iterator[TrialOutput]:
        """Fit `trials`. A failure is omitted without a note, as the user did not ask for it."""
        grids = {trial: _build_grid(trial) for trial in trials}
        schedule = None
        if deadline.is_finite and grids:
            selected, schedule = schedule_trials(
                grids, self.comparison, folds, self.fit_seconds, deadline
            )
            grids = {trial: grids[trial] for trial in selected}
        if not grids:
            return
        comparison = self.comparison.with_models(dict(enumerate(grids.values())))
        candidates = comparison.candidates
        if self.original.y_score is not None:
            candidates = self.metrics.prepare_candidates(candidates)
        retention = RowRetention.from_row_count(len(comparison.data))
        stage = name_stage(stage, deadline)
        jobs, results = run_fold_jobs(
            candidates, comparison.data, folds, stage, retention, schedule
        )
        record_skipped_remedies(len(candidates.engines) - len(jobs), deadline)
        scores = collect_successful_scores(jobs, results, BlockLog())
        fold_ids = self.take_original(folds).fold_ids
        for trial, grid in zip(grids, candidates.grids, strict=True):
            for recipe, label in zip(trial.list_recipes(), grid.labels, strict=True):
                if label in scores:
                    predictions = scores[label].out_of_fold.get_predictions()
                    predictions = replace(predictions, fold_ids=fold_ids)
                    yield TrialOutput(trial, recipe, predictions, scores[label].train_error)

    def _has_shortcut(self, trial: Trial) -> bool:
        """Ignore the option `engine`, which must not change the search."""
        if self.original.y_score is not None:  # no shortcut gives scores beside classes
            return False
        candidates = self.comparison.with_models(_build_grid(trial)).candidates
        engine, *_ = select_engines(
            candidates.grids[0], candidates.output_spec, self.comparison.data, "auto"
        )
        return isinstance(engine, Shortcut) and engine.fit_cost < len(engine.grid) / 2


def _build_grid(trial: Trial) -> CandidateGrid:
    model = trial.recipe.build_model()
    if trial.path is None:
        return resolve_grids(model)[0]
    estimator, prefix, _ = find_final_estimator(model)
    values: dict[str, Any] = {
        prefix + get_effective_name(estimator, trial.path.name): trial.path.values
    }
    return vary(model, **values)
