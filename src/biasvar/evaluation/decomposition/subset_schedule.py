"""Scheduling the fits to subsets fold by fold, so that a run can stop early with a result."""

from collections.abc import Sequence
from typing import NamedTuple

from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT
from biasvar.data.splitters.subset_splitter import FIXED_LEVEL_COUNT
from biasvar.evaluation.decomposition.fit_plan import FitPlan
from biasvar.evaluation.noise.reference_ensemble import ReferenceJob
from biasvar.fitting.execution.job import Block
from biasvar.fitting.jobs.shared_subset_job import SharedSubsetJob
from biasvar.utils.timing.deadline import NO_DEADLINE
from biasvar.utils.timing.schedule import Increment, Schedule


class Extent(NamedTuple):
    """The leading folds and subset levels that are fitted."""

    fold_count: int
    level_count: int = FIXED_LEVEL_COUNT


def list_extents(jobs: Sequence[SharedSubsetJob]) -> list[Extent]:
    """List the extent after each increment: the first fold by level, and then fold by fold."""
    first_count = max(job.splitter.min_fold_count for job in jobs)
    fold_counts = {first_count} | {
        count
        for job in jobs
        for count in range(first_count, len(job.splitter.folds.splits) + 1)
        # A repeat is added whole, so that every row is tested equally often.
        if not job.splitter.is_cyclic
        or count < DEFAULT_FOLD_COUNT
        or not count % DEFAULT_FOLD_COUNT
    }
    extents = [Extent(first_count, level_count) for level_count in range(1, FIXED_LEVEL_COUNT)]
    return extents + [Extent(count) for count in sorted(fold_counts)]


def build_schedule(jobs: Sequence[SharedSubsetJob], plan: FitPlan) -> Schedule[Block]:
    """Return an increment for each of `list_extents(jobs)`. The first one always runs."""
    candidate_count = sum(len(job.engine.grid) for job in jobs if not isinstance(job, ReferenceJob))

    def get_cost(block: Block) -> float:
        job = jobs[block.job_index]
        row_count = job.get_block_size(block.block_index)
        if isinstance(job, ReferenceJob):
            return plan.predict_reference_seconds(row_count)
        return plan.predict_candidate_seconds(row_count) * len(job.engine.grid) / candidate_count

    increments: list[Increment[Block]] = []
    scheduled: set[Block] = set()
    for extent in (extents := list_extents(jobs)):
        blocks = {
            Block(job_index, block_index)
            for job_index, job in enumerate(jobs)
            for block_index in job.find_blocks(job.splitter.truncate(*extent))
        }
        # The first fold's levels matter more than any later stage does.
        deadline = plan.deadline if extent.fold_count == extents[0].fold_count else plan.target
        # The longest blocks go first, so that the workers finish together.
        ordered = sorted(blocks - scheduled, key=lambda block: (-get_cost(block), block))
        increments.append(Increment(ordered, deadline if increments else NO_DEADLINE))
        scheduled |= blocks
    return Schedule(increments, get_cost, plan.deadline, plan.worker_count)
