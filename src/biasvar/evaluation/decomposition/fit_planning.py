"""Choosing the rows, candidates and base estimators that can be fitted by a deadline.

The candidates and the reference ensemble are two workloads. Each has a list of configurations, from
its cheapest models to all of them. Pilot fits decide which one is used, and on how many rows. A
plan needs time only for the first folds, so an error in it changes the number of folds that finish.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.splits import count_rows
from biasvar.evaluation.decomposition.fit_plan import FitPlan
from biasvar.evaluation.decomposition.noise_planning import build_reference_job
from biasvar.evaluation.decomposition.subset_splits import build_splitter
from biasvar.evaluation.noise.reference_ensemble import find_reference_candidates
from biasvar.evaluation.noise.sources import plan_given_noise
from biasvar.evaluation.pilot_fits import FitTimer, TableSampler
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.execution.job import Jobs
from biasvar.fitting.execution.runner import Runner
from biasvar.fitting.jobs.shared_subset_job import SharedSubsetJob
from biasvar.models.builtin import BLEND, DEFAULT_MODELS
from biasvar.models.compute_budget import DEFAULT_BUDGET
from biasvar.utils.timing.deadline import Deadline
lazy from biasvar.models.blend.stacking import select_base_estimators

# Fractions of the remaining time: for the pilots, for the planned folds, and for any fit.
PILOT_FRACTION, TARGET_FRACTION, DEADLINE_FRACTION = 0.25, 0.85, 0.92
# The planned folds' fraction, if remedies will refit a candidate afterwards.
REFIT_TARGET_FRACTION = 0.72
# The candidates' fraction of the time for fits, if the reference ensemble can use all the rest.
CANDIDATE_FRACTION = 0.6
# The reference ensemble's fraction, if even the candidates' smallest plan needs all the time.
MIN_REFERENCE_FRACTION = 0.1
# The first fold must fit even if it takes this many times as long as predicted.
SAFETY_FACTOR = 1.1
# With fewer rows, a plan needs time for two folds.
MIN_SINGLE_FOLD_ROWS = 2500
# A worker's speed relative to the calling process, and the time after the call when it is ready.
WORKER_EFFICIENCY, WORKER_STARTUP_SECONDS = 0.7, 2.5
# Models are left out only to avoid a sample below these sizes: any model, and the blend's second
# stage where the blend only estimates the noise, or is a candidate.
MIN_MODEL_ROWS, MIN_NOISE_ROWS, MIN_BLEND_ROWS = 300, 500, 2000
# Until it is timed, each further base estimator is assumed to multiply the time by this factor.
BASE_ESTIMATOR_COST_FACTOR = 2.5


class Configuration(NamedTuple):
    # The labels of the candidates, or the names of the base estimators, that it leaves out.
    excluded: tuple[str, ...]
    # The assumed time, relative to the other configurations.
    relative_cost: float
    # If it allows fewer rows than this, the previous configuration is used.
    min_row_count: int


class Selection(NamedTuple):
    excluded: tuple[str, ...]
    row_count: int
    # The fraction of the time for fits that it needs.
    load: float
    timer: FitTimer


@dataclass(frozen=True, eq=False)
class LoadModel:
    """Converts the time of one fit to the fraction of the available time that a run needs."""

    # The splits of a sample, whose proportions hold for any number of rows.
    splitter: SharedSubsetSplitter
    target: Deadline
    worker_count: int

    def to_table_rows(self, train_row_count: float) -> float:
        """Return the size of the table whose first fold has `train_row_count` training rows."""
        first_fold_rows = count_rows(self.splitter.folds.splits[0].train)
        return train_row_count * len(self.splitter.data) / first_fold_rows

    def estimate_load(self, predict_seconds: Callable[[float], float], row_count: int) -> float:
        """`predict_seconds(row_count)` is the time of the first fold's fit to a table that size."""
        splitter, scale = self.splitter, row_count / len(self.splitter.data)

        def list_seconds(fold_count: int) -> list[float]:
            sets = splitter.truncate(fold_count).training_sets
            return [predict_seconds(self.to_table_rows(scale * count_rows(one))) for one in sets]

        fold_count = splitter.min_fold_count + (row_count < MIN_SINGLE_FOLD_ROWS)
        if splitter.data.time is not None:  # The first folds describe only the earliest period.
            fold_count = len(splitter.folds.splits)
        seconds = list_seconds(fold_count)
        total_seconds = max(
            SAFETY_FACTOR * sum(list_seconds(splitter.min_fold_count)), sum(seconds)
        )
        available = max(self.target.remaining_seconds, 1e-9)
        startup_seconds = max(WORKER_STARTUP_SECONDS - self.target.elapsed_seconds, 0.0)
        worker_seconds = (self.worker_count - 1) * max(available - startup_seconds, 0.0)
        capacity = available + WORKER_EFFICIENCY * worker_seconds
        return max(total_seconds / capacity, SAFETY_FACTOR * max(seconds) / available)


@dataclass(frozen=True, eq=False)
class Workload:
    configurations: Sequence[Configuration]
    # Returns the timer of the configuration with these exclusions. The first call runs a pilot.
    get_timer: Callable[[tuple[str, ...]], FitTimer]
    load_model: LoadModel
    pilot_deadline: Deadline
    # The number of runs like the timed one that it consists of.
    run_count: int = 1

    def select_configuration(self, max_row_count: int, max_load: float) -> Selection:
        """Select the most models that leave enough rows, and then the most rows."""
        for configuration in reversed(self.configurations[: self._find_last_index(max_load) + 1]):
            selection = self._select_rows(configuration, max_row_count, max_load)
            has_rows = selection.row_count >= min(configuration.min_row_count, max_row_count)
            if has_rows and selection.load <= max_load:
                break
        return selection

    def _find_last_index(self, max_load: float) -> int:
        """Return the index of the last configuration whose smallest pilot is worth running."""
        index, configurations = 0, self.configurations
        while True:
            timer = self.get_timer(configurations[index].excluded)
            load = self._estimate_load(timer, timer.min_row_count)
            # The assumed costs are rough, and so are given the benefit of a factor of 2.
            max_cost = configurations[index].relative_cost * 2 * max_load / max(load, 1e-9)
            last = sum(other.relative_cost <= max_cost for other in configurations) - 1
            if last <= index or load > max_load:
                return index
            index = last

    def _select_rows(
        self, configuration: Configuration, max_row_count: int, max_load: float
    ) -> Selection:
        timer = self.get_timer(configuration.excluded)
        row_count = timer.curve.find_affordable_rows(
            max_row_count,
            lambda size: self._estimate_load(timer, size) / max_load,
            self.pilot_deadline,
        )
        row_count = min(max(row_count, timer.min_row_count), max_row_count)
        load = self._estimate_load(timer, row_count)
        return Selection(configuration.excluded, row_count, load, timer)

    def _estimate_load(self, timer: FitTimer, row_count: int) -> float:
        return self.run_count * self.load_model.estimate_load(
            timer.curve.predict_seconds, row_count
        )


class FitPlanner:
    """Plans one decomposition. The arguments are those of `decompose_table`."""

    def __init__(
        self, comparison: TableComparison, metrics: MetricSet, with_blend: bool, deadline: Deadline
    ) -> None:
        self._comparison, self._metrics, self._with_blend = comparison, metrics, with_blend
        self._reference_names = find_reference_candidates(comparison.candidates.grids)
        will_refit = with_blend and not self._reference_names
        target_fraction = REFIT_TARGET_FRACTION if will_refit else TARGET_FRACTION
        self._pilot_deadline = deadline.take_fraction(PILOT_FRACTION)
        self._target = deadline.take_fraction(target_fraction)
        self._deadline = deadline.take_fraction(DEADLINE_FRACTION)
        self._sampler = TableSampler(comparison.data, comparison.seed)
        sample = self._sampler.draw_sample(self._sampler.min_row_count)
        splitter = SharedSubsetSplitter.from_dataset(sample, comparison.seed, 1)
        if sample.time is not None:
            splitter = splitter.drop_overlap_level()
        worker_count = Runner(comparison.candidates.options).count_workers()
        self._load_model = LoadModel(splitter, self._target, worker_count)

    def plan_fits(self, user_noise: float | None) -> tuple[TableComparison, FitPlan]:
        """Return the comparison, on a sample or with fewer candidates if need be, and its plan."""
        comparison = self._comparison
        is_noise_given = plan_given_noise(comparison.data, comparison.loss, user_noise) is not None
        needs_reference = self._with_blend or bool(self._reference_names) or not is_noise_given
        candidates, reference = self._select_configurations(needs_reference)
        row_count = candidates.row_count if candidates else len(comparison.data)
        excluded = candidates.excluded if candidates else ()
        worker_count = self._load_model.worker_count
        plan = FitPlan(target=self._target, deadline=self._deadline, worker_count=worker_count)
        if candidates:
            plan = replace(plan, predict_candidate_seconds=self._make_predictor(candidates))
        if reference:
            budget = replace(DEFAULT_BUDGET, excluded_estimators=reference.excluded)
            predictor = self._make_predictor(reference)
            plan = replace(plan, budget=budget, predict_reference_seconds=predictor)
            names = self._reference_names
            excluded += tuple(label for label in names if names[label] in reference.excluded)
            if reference.row_count < min(row_count, self._max_reference_rows):
                if names:  # The blend is compared with the other candidates on the same rows.
                    row_count = reference.row_count
                else:
                    splitter = self._load_model.splitter
                    train_rows = reference.row_count * splitter.folds.n_train / len(splitter.data)
                    plan = replace(plan, max_reference_train_rows=round(train_rows))
        if candidates and candidates.load > 1 and row_count == candidates.timer.min_row_count:
            plan = replace(plan, finished_blocks=candidates.timer.min_results)
        return self._reduce_comparison(excluded, row_count), plan

    def _select_configurations(
        self, needs_reference: bool
    ) -> tuple[Selection | None, Selection | None]:
        """Divide the time between the candidates and the reference ensemble."""
        row_count = len(self._comparison.data)
        candidates = self._build_candidate_workload()
        if not needs_reference:
            assert candidates is not None  # Only the reference ensemble can replace them.
            return candidates.select_configuration(row_count, 1.0), None
        select_reference = self._build_reference_workload().select_configuration
        if candidates is None:
            return None, select_reference(self._max_reference_rows, 1.0)
        first = candidates.select_configuration(row_count, CANDIDATE_FRACTION)
        max_rows = self._max_reference_rows
        reference = select_reference(max_rows, max(1 - first.load, MIN_REFERENCE_FRACTION))
        if self._reference_names and reference.row_count < max_rows:
            row_count = reference.row_count
        max_load = max(1 - reference.load, CANDIDATE_FRACTION)
        return candidates.select_configuration(row_count, max_load), reference

    @cached_property
    def _max_reference_rows(self) -> int:
        """The size of the largest table whose folds the reference ensemble uses in full."""
        data, columns = self._comparison.table.restore_text_columns(self._comparison.data)
        max_train_rows = DEFAULT_BUDGET.get_max_train_rows(len(columns))
        return min(len(data), round(self._load_model.to_table_rows(max_train_rows)))

    def _make_predictor(self, selection: Selection) -> Callable[[float], float]:
        curve = selection.timer.curve
        return lambda train_rows: curve.predict_seconds(self._load_model.to_table_rows(train_rows))

    def _reduce_comparison(self, excluded: Sequence[str], row_count: int) -> TableComparison:
        reduced = self._comparison.reduce_to(self._sampler.draw_sample(row_count), excluded)
        return self._metrics.prepare_comparison(reduced)

    def _build_candidate_workload(self) -> Workload | None:
        """Return None if the reference ensemble includes every candidate."""
        labels = self._comparison.candidates.list_labels_by_priority()
        if not (labels := [label for label in labels if label not in self._reference_names]):
            return None
        # The constant alone would be no diagnosis.
        min_count = 2 if labels[0] == "baseline" else 1
        counts = {min(min_count * 2**power, len(labels)) for power in range(len(labels))}
        configurations = [
            Configuration(tuple(labels[count:]), count, MIN_MODEL_ROWS) for count in sorted(counts)
        ]
        return self._build_workload(configurations, self._build_candidate_jobs)

    def _build_candidate_jobs(self, excluded: tuple[str, ...], row_count: int) -> Jobs:
        sample = self._reduce_comparison(excluded, row_count)
        splitter = build_splitter(sample, None, uses_reference_fits=bool(self._reference_names))
        return [
            SharedSubsetJob(engine, splitter, sample.loss, sample.seed)
            for engine in sample.candidates.engines
            if engine.grid.labels[0] not in self._reference_names
        ]

    def _build_reference_workload(self) -> Workload:
        """The default models are added one by one, from the cheapest, and then all the others."""
        classes = select_base_estimators(DEFAULT_BUDGET)
        classes.sort(key=lambda cls: (cls.name not in DEFAULT_MODELS, cls.relative_cost))
        names = tuple(cls.name for cls in classes)
        default_count = sum(name in DEFAULT_MODELS for name in names)
        configurations = [
            Configuration(names[count:], BASE_ESTIMATOR_COST_FACTOR**count, MIN_MODEL_ROWS)
            for count in range(2, default_count + 1)
        ]
        is_candidate = BLEND in self._reference_names.values()
        full_cost = BASE_ESTIMATOR_COST_FACTOR ** (default_count + 1)
        configurations.append(
            Configuration((), full_cost, MIN_BLEND_ROWS if is_candidate else MIN_NOISE_ROWS)
        )
        workload = self._build_workload(configurations, self._build_reference_jobs)
        splitter = self._load_model.splitter
        # Under drift or on a design, the noise needs a second ensemble with other folds.
        has_two = splitter.data.time is not None or splitter.folds.holds_out_design_points
        load_model = replace(self._load_model, splitter=splitter.drop_overlap_level())
        return replace(workload, load_model=load_model, run_count=1 + has_two)

    def _build_reference_jobs(self, excluded: tuple[str, ...], row_count: int) -> Jobs:
        sample = self._comparison.reduce_to(self._sampler.draw_sample(row_count))
        splitter = build_splitter(sample, None, uses_reference_fits=True)
        budget = replace(DEFAULT_BUDGET, excluded_estimators=excluded)
        return [build_reference_job(sample, splitter, FitPlan(budget=budget))]

    def _build_workload(
        self,
        configurations: Sequence[Configuration],
        build_jobs: Callable[[tuple[str, ...], int], Jobs],
    ) -> Workload:
        @cache
        def get_timer(excluded: tuple[str, ...]) -> FitTimer:
            min_row_count = self._sampler.min_row_count
            return FitTimer(partial(build_jobs, excluded), min_row_count, self._target)

        return Workload(configurations, get_timer, self._load_model, self._pilot_deadline)
