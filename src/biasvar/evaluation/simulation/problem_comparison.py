"""A known problem and the candidates to compare on it: the input of every simulation."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from biasvar.data.columns.profiles import profile_columns
from biasvar.data.containers import as_table, get_column_names
from biasvar.data.dataset import Dataset
from biasvar.data.problems.distributions import DISTRIBUTIONS
from biasvar.data.problems.named_problems import as_problem
from biasvar.data.problems.problem import Problem
from biasvar.data.splitters.round_sampler import RoundSampler
from biasvar.evaluation.candidate_set import TASKS, CandidateSet, has_builtin, resolve_task
from biasvar.evaluation.job_runner import run_jobs
from biasvar.evaluation.outcomes import collect_successful_scores
from biasvar.evaluation.result_rows import build_simulation_row
from biasvar.evaluation.run_description import describe_run
from biasvar.evaluation.simulation.pointwise_profile import PLOTTED_ROUND_COUNT, is_plottable
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.execution.job import FIRST_STAGE
from biasvar.fitting.jobs.round_accumulator import RoundAccumulator, RoundComponents
from biasvar.fitting.jobs.round_job import RoundJob
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.intervals import Z_95, Estimate
from biasvar.models.model_resolution import resolve_grids
from biasvar.results.rows import ComponentsRow
from biasvar.results.run_info import RunInfo
from biasvar.utils import limits
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.checks import check_integer
from biasvar.utils.errors import InputError, format_list
from biasvar.utils.options import Options

DEFAULT_TRAIN_SIZE = 30


@dataclass(frozen=True, eq=False)
class ProblemComparison:
    problem: Problem
    candidates: CandidateSet
    # The test points, with the noise-free truth as their target.
    test_data: Dataset
    # Whether the test points are a random sample, whose sampling error widens the intervals.
    has_random_points: bool
    pointwise_noise: Floats

    @classmethod
    def from_problem(
        cls, models: object, problem_or_name: Problem | str, x_test: Table, options: Options
    ) -> ProblemComparison:
        problem, grids = as_problem(problem_or_name), resolve_grids(models)
        resolve_task(grids, options.loss, TASKS[problem.labels is not None])
        if x_test is None:
            X_test, has_random_points = problem.make_test_points(options.seed)
        else:
            X_test, has_random_points = as_table(x_test, "x_test"), False
        columns = None
        if has_builtin(grids):
            # The user's `x_test` may be too small to profile the features.
            X = X_test if x_test is None else problem.make_test_points(options.seed)[0]
            columns = profile_columns(X, non_id_names=get_column_names(X))
        test_data = Dataset(X_test, problem.truth(X_test), labels=problem.labels)
        candidates = CandidateSet.from_grids(
            grids, test_data, columns, options, is_training_data=False
        )
        limits.PREDICTIONS.check(test_data.y.size * len(candidates))
        pointwise_noise = _compute_pointwise_noise(problem, candidates.loss, test_data)
        return cls(problem, candidates, test_data, has_random_points, pointwise_noise)

    @cached_property
    def noise(self) -> Estimate:
        if np.ptp(self.pointwise_noise) == 0:
            return Estimate.from_exact(float(self.pointwise_noise[0]))
        half_width = 0.0
        if self.has_random_points:
            half_width = Z_95 * float(self.pointwise_noise.std()) / math.sqrt(len(self.test_data))
        return Estimate.from_half_width(float(self.pointwise_noise.mean()), half_width)

    @property
    def baseline(self) -> float:
        return self.candidates.loss.compute_baseline(self.test_data.y, self.noise.value)

    def build_sampler(self, n_train: int | None, n_rounds: int) -> RoundSampler:
        """Validate the size and number of the training sets, and build their sampler."""
        design_size = self.problem.design_row_count
        if n_train is None:
            n_train = design_size or DEFAULT_TRAIN_SIZE
        n_train = check_integer(n_train, "n_train", 1)
        if design_size and n_train % design_size:
            raise InputError(
                f"The design has {design_size:,} rows, so a training set is that or a multiple, "
                f"and not {n_train:,}. Drop the size, or change the design."
            )
        n_rounds = check_integer(n_rounds, "n_rounds", 2)
        limits.ROUNDS.check(n_rounds)
        limits.TABLE_VALUES.check(n_train * math.prod(self.test_data.X.shape[1:]))
        sampler = RoundSampler(self.problem, n_train, n_rounds, self.candidates.options.seed)
        if (shape := sampler.first.X[0].shape[1:]) != self.test_data.X.shape[1:]:
            raise InputError(f"x_test needs {math.prod(shape)} columns, as the problem has.")
        return sampler

    def run_rounds(
        self, samplers: list[RoundSampler], n_seeds: int = 1
    ) -> tuple[list[dict[str, RoundComponents]], BlockLog]:
        """Return, for each sampler, the components of the candidates that never failed on it."""
        engines = self.candidates.engines
        accumulator = self._build_accumulator(samplers[0].n_rounds, n_seeds)
        jobs = [
            RoundJob(engine, sampler, self.test_data, accumulator)
            for sampler in samplers
            for engine in engines
        ]
        get_identity = partial(self._get_identity, samplers, n_seeds)
        results = run_jobs(self.candidates, jobs, FIRST_STAGE, get_identity)
        log = BlockLog()
        by_sampler = []
        for start in range(0, len(jobs), len(engines)):
            span = slice(start, start + len(engines))
            components = collect_successful_scores(jobs[span], results[span], log)
            by_sampler.append(self.candidates.sort_by_candidate(components))
        return by_sampler, log

    def _build_accumulator(self, n_rounds: int, n_seeds: int) -> RoundAccumulator:
        X = self.test_data.X
        return RoundAccumulator(
            self.candidates.loss,
            self.test_data.y,
            n_rounds,
            n_retained_rounds=PLOTTED_ROUND_COUNT if is_plottable(X) and X.shape[1] == 1 else 0,
            has_sampled_points=self.has_random_points,
            n_seeds=n_seeds,
        )

    def _get_identity(self, samplers: list[RoundSampler], n_seeds: int) -> dict[str, object]:
        # Functions cannot be compared, so a problem is identified by its output.
        test_data = self.test_data
        identity: dict[str, object] = {
            "the problem": (
                self.problem.sample(200),
                test_data.X,
                test_data.y,
                self.pointwise_noise,
            ),
            "n_train": format_list((sampler.n_train for sampler in samplers), 1000),
            "n_rounds": samplers[0].n_rounds,
        }
        return identity | {"n_seeds": n_seeds} if n_seeds > 1 else identity

    def build_row(self, label: str, n_train: int, components: RoundComponents) -> ComponentsRow:
        return build_simulation_row(self.candidates[label], n_train, components, self.noise)

    def build_run_record(self, entry_point: str, splitting: str, log: BlockLog) -> RunInfo:
        labels = self.problem.labels
        return replace(
            describe_run(self.candidates, entry_point, splitting, log),
            problem=self.problem.name,
            test_points=len(self.test_data),
            classes=None if labels is None else tuple(labels.tolist()),
        )


def _compute_pointwise_noise(problem: Problem, loss: Loss, test_data: Dataset) -> Floats:
    noise_std = problem.compute_noise_std(test_data.X)
    if problem.distribution == "normal" or loss.is_quadratic:
        return loss.compute_noise(test_data.y, noise_std)
    if problem.distribution == "poisson":
        loss.check_target(np.array([0.0, 1.0]))
    return DISTRIBUTIONS[problem.distribution].compute_expected_score(
        loss.compute_losses, test_data.y, noise_std
    )
