"""Fitting the candidates and the reference ensemble to folds, halves and quarters.

The reference ensemble holds the predictions of the blend's base estimators, and the blend is their
weighted combination. It may use fewer repeats and rows than the candidates.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.subset_splitter import OVERLAP_LEVEL, QUARTER_LEVEL, SubsetSplitter
from biasvar.evaluation.decomposition.fit_plan import UNLIMITED_PLAN, FitPlan
from biasvar.evaluation.decomposition.noise_planning import build_reference_job, plan_noise
from biasvar.evaluation.decomposition.shared_fits import SharedFits
from biasvar.evaluation.decomposition.subset_schedule import build_schedule, list_extents
from biasvar.evaluation.decomposition.subset_splits import build_exhaustive_splitter, build_splitter
from biasvar.evaluation.job_runner import get_data_identity, run_jobs
from biasvar.evaluation.noise.drift import Drift, detect_drift
from biasvar.evaluation.noise.reference_ensemble import (
    ReferenceEnsemble,
    ReferenceJob,
    find_reference_candidates,
)
from biasvar.evaluation.noise.sources import (
    NoisePlan,
)
from biasvar.evaluation.outcomes import (
    NON_FINITE_CAUSE,
    collect_successful_scores,
    convert_log_to_notes,
)
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.execution.job import FIRST_STAGE, Block, BlockResult, FitJob
from biasvar.fitting.jobs.callbacks import TrainErrorCallback
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.fitting.jobs.shared_subset_job import SharedSubsetJob, SubsetPredictions
from biasvar.fitting.jobs.subset_accumulator import SubsetScores
from biasvar.fitting.jobs.training_size_job import TrainingSizeJob
from biasvar.models.builtin import BLEND
from biasvar.models.compute_budget import ComputeBudget
from biasvar.utils.arrays import Floats
from biasvar.utils.timing.schedule import Schedule

MIN_SUBSET_TABLE_ROWS = 20
_CURVE_TRAIN_ERROR = "curve_train_error"

type ResultsByJob = Mapping[FitJob[object], BlockResult]


@dataclass(frozen=True, eq=False)
class SubsetFitter:
    """The splits and jobs behind `decompose`, `diagnose` and `learning_curve` on one table."""

    comparison: TableComparison
    splitter: SharedSubsetSplitter
    drift: Drift | None
    # The candidates that reuse the fits of `reference_job`: by label, their names in its ensemble.
    # It is empty unless the blend is a candidate.
    reference_names: dict[str, str]
    # One for each engine of the other candidates.
    candidate_jobs: list[SharedSubsetJob]
    # The reference ensemble on the candidates' folds, if it is to be fitted.
    reference_job: ReferenceJob | None
    noise_plan: NoisePlan
    for_learning_curve: bool
    plan: FitPlan

    @classmethod
    def from_comparison(
        cls,
        comparison: TableComparison,
        user_noise: float | None,
        *,
        with_blend: bool = False,
        for_learning_curve: bool = False,
        plan: FitPlan = UNLIMITED_PLAN,
    ) -> SubsetFitter:
        """Build the splits and jobs, without fitting a candidate.

        `for_learning_curve` adds training errors at each subset level, and omits the noise
        estimate on a large table.
        """
        # The reference ensemble's blend is cross-fitted, so it has no training error.
        reference_names: dict[str, str] = {}
        if not for_learning_curve:
            reference_names = find_reference_candidates(comparison.candidates.grids, plan.budget)
        drift = None
        if comparison.data.time is not None:
            drift = detect_drift(comparison.data, comparison.table.get_profiles(), comparison.seed)
        has_blend = bool(reference_names)
        splitter = build_splitter(
            comparison, drift, uses_reference_fits=has_blend, has_blend_candidate=has_blend
        )
        loss = comparison.loss
        callbacks = [TrainErrorCallback(_CURVE_TRAIN_ERROR, loss)] if for_learning_curve else []
        candidate_jobs = [
            SharedSubsetJob(engine, splitter, loss, comparison.seed, callbacks)
            for engine in comparison.candidates.engines
            if engine.grid.labels[0] not in reference_names
        ]

        noise_plan, reference_job = plan_noise(
            comparison,
            user_noise,
            drift,
            plan,
            shared_splitter=splitter if reference_names else None,
            with_blend=with_blend or bool(reference_names),
            for_learning_curve=for_learning_curve,
        )
        return cls(
            comparison,
            splitter,
            drift,
            reference_names,
            candidate_jobs,
            reference_job,
            noise_plan,
            for_learning_curve,
            plan,
        )

    def fit(self, stage: str = FIRST_STAGE, extra_sizes: tuple[int, ...] = ()) -> SharedFits:
        """Run the jobs. Each of `extra_sizes`, in rows, adds a subset level to the scores."""
        size_jobs = self._build_size_jobs(extra_sizes)
        jobs: list[FitJob[object]] = [*self.candidate_jobs, *size_jobs, *self.reference_jobs]
        results = self._run_jobs(jobs, stage, extra_sizes)
        return self._collect_fits(dict(zip(jobs, results, strict=True)), size_jobs)

    def fit_until_deadline(self, stage: str) -> SharedFits:
        """Run the jobs fold by fold, and return the folds that finish within the plan's time."""
        jobs = [*self.candidate_jobs, *self.reference_jobs]
        schedule = build_schedule(jobs, self.plan)
        results = self._run_jobs(jobs, stage, (), schedule)
        extent = list_extents(jobs)[schedule.complete_count - 1]
        truncated: dict[Any, Any] = {job: job.truncate(*extent) for job in jobs}
        noise = self.noise_plan.estimate_or_job
        fitter = replace(
            self,
            splitter=self.splitter.truncate(*extent),
            candidate_jobs=[truncated[job] for job in self.candidate_jobs],
            reference_job=truncated.get(self.reference_job),
            noise_plan=replace(self.noise_plan, estimate_or_job=truncated.get(noise, noise)),
        )
        fits = fitter._collect_fits(dict(zip(truncated.values(), results, strict=True)), [])
        seconds = [schedule.estimate_seconds(Block(i, 0)) for i in range(len(self.candidate_jobs))]
        return replace(fits, fit_seconds=sum(seconds) / len(self.comparison.candidates))

    def _collect_fits(
        self, results: ResultsByJob, size_jobs: Sequence[TrainingSizeJob]
    ) -> SharedFits:
        ensembles = {job: job.build_ensemble(results[job].summary) for job in self.reference_jobs}
        reference_ensemble = ensembles[self.reference_job] if self.reference_job else None
        log = BlockLog()
        scores = self._collect_scores(results, reference_ensemble, log)
        scores |= _append_size_levels(scores, size_jobs, results, log)
        notes = convert_log_to_notes(log, bool(scores))

        estimate_or_job = self.noise_plan.estimate_or_job
        if isinstance(estimate_or_job, ReferenceJob):
            noise_ensemble = ensembles[estimate_or_job]
            noise = noise_ensemble.estimate_noise()
            lacks_levels = len(noise_ensemble.splitter.subset_levels[0]) <= QUARTER_LEVEL
            if lacks_levels or self.plan.budget.excluded_estimators:
                noise = noise.remove_lower_bound("the time limit left out fits that estimate it")
        else:
            noise_ensemble, noise = None, estimate_or_job
        predict_all_rows = partial(
            _predict_all_rows, self.comparison, self.reference_names, self.drift, self.plan.budget
        )
        return SharedFits(
            splitter=self.splitter,
            loss=self.comparison.loss,
            output_spec=self.comparison.candidates.output_spec,
            scores=scores,
            level_train_errors=self._collect_train_errors(scores, results),
            measured_noise=noise,
            noise_source=self.noise_plan.source,
            drift=self.drift,
            reference_ensemble=reference_ensemble,
            drift_ensemble=noise_ensemble if self.drift else None,
            reference_names=self.reference_names,
            prediction_loaders=self._build_prediction_loaders(results),
            predict_all_rows=predict_all_rows if self.splitter.is_test_subsampled else None,
            log=log,
            notes=(*notes, self.noise_plan.note),
        )

    @property
    def reference_jobs(self) -> list[ReferenceJob]:
        jobs = dict.fromkeys([self.reference_job, self.noise_plan.estimate_or_job])
        return [job for job in jobs if isinstance(job, ReferenceJob)]

    def _build_size_jobs(self, sizes: tuple[int, ...]) -> list[TrainingSizeJob]:
        if not sizes:
            return []
        comparison = self.comparison
        block_length = self.drift.block_length if self.drift else None
        splitter = SubsetSplitter(
            comparison.data, self.splitter.folds, comparison.seed, sizes, block_length
        )
        engines = comparison.candidates.engines
        return [TrainingSizeJob(engine, splitter, comparison.loss) for engine in engines]

    def _run_jobs(
        self,
        jobs: Sequence[FitJob[object]],
        stage: str,
        sizes: tuple[int, ...],
        schedule: Schedule[Block] | None = None,
    ) -> list[BlockResult]:
        def get_identity() -> dict[str, object]:
            return get_data_identity(self.comparison.data) | {
                "splitting": f"shared subsets of {self.splitter.folds.description}",
                "sizes": str(sizes),
                "noise": self.noise_plan.source,
                "training errors": self.for_learning_curve,
            }

        finished = self.plan.finished_blocks
        return run_jobs(self.comparison.candidates, jobs, stage, get_identity, schedule, finished)

    def _collect_scores(
        self, results: ResultsByJob, ensemble: ReferenceEnsemble | None, log: BlockLog
    ) -> dict[str, SubsetScores]:
        """Return the successful candidates' scores, and record the failures in `log`."""
        jobs = self.candidate_jobs
        scores = collect_successful_scores(jobs, [results[job] for job in jobs], log)
        if not jobs:  # notes on the run itself are in its first result
            first_log = next(iter(results.values())).log
            log.notes = {note: [] for note, labels in first_log.notes.items() if not labels}
        for label, name in self.reference_names.items():
            if ensemble and ensemble.scores[name].is_finite:
                scores[label] = ensemble.scores[name]
            else:
                log.failures[label] = NON_FINITE_CAUSE
        return self.comparison.candidates.sort_by_candidate(scores)

    def _collect_train_errors(
        self, scores: Mapping[str, SubsetScores], results: ResultsByJob
    ) -> dict[str, Floats]:
        if not self.for_learning_curve:
            return {}
        train_errors = {}
        for job in self.candidate_jobs:
            by_candidate = job.get_callback_array(results[job].summary, _CURVE_TRAIN_ERROR)
            for label, by_fit in zip(job.engine.grid.labels, by_candidate, strict=True):
                if label in scores:
                    train_errors[label] = scores[label].train_errors.copy()
                    train_errors[label][:OVERLAP_LEVEL] = _compute_level_means(
                        self.splitter, by_fit
                    )
        return train_errors

    def _build_prediction_loaders(
        self, results: ResultsByJob
    ) -> dict[str, Callable[[], SubsetPredictions]]:
        return {
            label: partial(job.collect_predictions, results[job].summary, slice(index, index + 1))
            for job in self.candidate_jobs
            for index, label in enumerate(job.engine.grid.labels)
        }


def _compute_level_means(splitter: SharedSubsetSplitter, by_fit: Floats) -> Floats:
    """Average a value of each fit over the full training sets, the halves and the quarters."""
    by_training_set = dict(zip(splitter.training_sets, by_fit.tolist(), strict=True))
    values_by_level = (
        [by_training_set[one] for fold in splitter.subset_levels for one in fold[level]]
        for level in range(OVERLAP_LEVEL)
    )
    return np.array([np.mean(values) for values in values_by_level])


def _append_size_levels(
    scores: Mapping[str, SubsetScores],
    size_jobs: Sequence[TrainingSizeJob],
    results: ResultsByJob,
    log: BlockLog,
) -> dict[str, SubsetScores]:
    extended = {}
    for job in size_jobs:
        log.merge(results[job].log)
        by_candidate = job.finish(results[job].summary)
        for label, size_scores in zip(job.engine.grid.labels, by_candidate, strict=True):
            if label in scores:
                extended[label] = size_scores.append_to(scores[label])
    return extended


def _predict_all_rows(
    comparison: TableComparison,
    reference_names: dict[str, str],
    drift: Drift | None,
    budget: ComputeBudget,
    label: str,
) -> OutOfFoldLosses:
    """Refit one candidate on every fold, including those that a large table skipped."""
    single = comparison.select_candidate(label)
    splitter = build_exhaustive_splitter(single, drift, uses_reference_fits=bool(reference_names))
    if reference_names.get(label) == BLEND:
        reference_job = build_reference_job(
            single, splitter, FitPlan(budget=budget), test_all_rows=True
        )
        [result] = run_jobs(single.candidates, [reference_job], FIRST_STAGE, dict)
        return reference_job.build_ensemble(result.summary).blend_scores.out_of_fold
    [engine] = single.candidates.engines
    jobs = [SharedSubsetJob(engine, splitter, single.loss, single.seed)]
    log = BlockLog()
    results = run_jobs(single.candidates, jobs, FIRST_STAGE, dict)
    scores = collect_successful_scores(jobs, results, log)
    convert_log_to_notes(log, bool(scores))  # raises if the candidate failed
    return scores[label].out_of_fold
