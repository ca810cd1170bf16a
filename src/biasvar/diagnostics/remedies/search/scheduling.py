"""Choosing the trials that can be cross-validated by a deadline."""

from collections.abc import Mapping
from functools import partial

from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.splits import FoldSplitter, count_rows
from biasvar.diagnostics.remedies.search.candidates import Trial
from biasvar.diagnostics.stages import record_skipped_remedies
from biasvar.evaluation.fold_runner import build_fold_jobs
from biasvar.evaluation.pilot_fits import FitTimer, TableSampler
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.execution.job import Block, Jobs
from biasvar.fitting.execution.runner import Runner
from biasvar.fitting.jobs.out_of_fold import NO_RETENTION
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.utils.timing.cost_curve import CostCurve
from biasvar.utils.timing.deadline import Deadline
from biasvar.utils.timing.schedule import Increment, Schedule

# The fraction of the remaining time for which one trial's pilot fits may run.
PILOT_FRACTION = 0.15


def schedule_trials(
    grids: Mapping[Trial, CandidateGrid],
    comparison: TableComparison,
    folds: FoldSplitter,
    fit_seconds: float,
    deadline: Deadline,
) -> tuple[list[Trial], Schedule[Block]]:
    """Time pilot fits, and return the trials to try, with one increment for each.

    `fit_seconds` is the time of one fit of the original model.
    """
    sampler = TableSampler(comparison.data, comparison.seed)

    def build_jobs(trial: Trial, row_count: int) -> Jobs:
        sample = comparison.reduce_to(sampler.draw_sample(row_count)).with_models(grids[trial])
        sample_folds = SharedSubsetSplitter.from_dataset(sample.data, sample.seed, 1).folds
        return build_fold_jobs(sample.candidates, sample.data, sample_folds, NO_RETENTION)

    # Expanding windows grow, so each is timed as the first fold of a table of this many rows.
    train_counts = [count_rows(split.train) for split in folds.splits]
    sizes = [len(comparison.data) * count / train_counts[0] for count in train_counts]
    selected: list[Trial] = []
    seconds: list[list[float]] = []
    for trial in grids:
        # The trials that are selected already must not lose their time to further pilots.
        free = deadline.reserve_seconds(sum(map(sum, seconds)))
        if not free.allows(trial.relative_cost * fit_seconds):
            continue
        curve = FitTimer(partial(build_jobs, trial), sampler.min_row_count, free).curve
        fold_seconds = _predict_fold_seconds(curve, sizes, free)
        if free.allows(max(fold_seconds)):
            selected.append(trial)
            seconds.append(fold_seconds)
    record_skipped_remedies(len(grids) - len(selected), deadline)
    increments = [
        Increment([Block(index, fold) for fold in range(len(sizes))], deadline)
        for index in range(len(selected))
    ]
    worker_count = Runner(comparison.candidates.options).count_workers()
    return selected, Schedule(
        increments, lambda block: seconds[block[0]][block[1]], deadline, worker_count
    )


def _predict_fold_seconds(curve: CostCurve, sizes: list[float], deadline: Deadline) -> list[float]:
    """Run the pilots that show whether the folds end by `deadline`, and predict each one's time."""

    def estimate_load(row_count: int) -> float:
        return deadline.compute_load(len(sizes) * curve.predict_seconds(row_count))

    pilot_deadline = deadline.take_fraction(PILOT_FRACTION)
    curve.find_affordable_rows(round(max(sizes)), estimate_load, pilot_deadline)
    return [curve.predict_seconds(size) for size in sizes]
