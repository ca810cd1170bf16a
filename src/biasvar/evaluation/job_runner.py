"""Running the candidates' jobs, with the identity under which a checkpoint saves them."""

import zlib
from collections.abc import Callable, Mapping, Sequence

from biasvar.data.dataset import Dataset
from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.fitting.execution.job import Block, BlockResult, FitJob, Results
from biasvar.fitting.execution.runner import Runner
from biasvar.utils.timing.deadline import Deadline
from biasvar.utils.timing.schedule import Schedule


def run_jobs(
    candidates: CandidateSet,
    jobs: Sequence[FitJob[object]],
    stage: str,
    get_identity: Callable[[], Mapping[str, object]],
    schedule: Schedule[Block] | None = None,
    finished: Results | None = None,
) -> list[BlockResult]:
    """Run `jobs` with the candidates' options, and return each job's merged result.

    Each run within one call needs its own `stage`, the name under which a checkpoint saves it.
    `get_identity` returns what else, besides the models and options, determines the results. It
    is called only if there is a checkpoint. See `Runner.run` for `schedule` and `finished`.
    """

    def get_full_identity() -> dict[str, object]:
        return {
            **candidates.options.get_result_options(),
            "loss": candidates.loss.name,
            "task": None,  # implied by the loss
            "the models": [grid.get_identity() for grid in candidates.grids],
            **get_identity(),
        }

    return Runner(candidates.options).run(jobs, stage, get_full_identity, schedule, finished)


def name_stage(stage: str, deadline: Deadline) -> str:
    """Return a separate stage for reduced work, so that it never replaces the blocks of `stage`."""
    if not deadline.reductions:
        return stage
    return f"{stage}-reduced-{zlib.crc32(ascii(deadline.reductions).encode()):08x}"


def get_data_identity(data: Dataset) -> dict[str, object]:
    """Return the part of a checkpoint's identity that a table determines."""
    return {
        "the data": (data.X, data.y, data.labels),
        "groups": (data.groups,),
        "time": (data.time,),
        "sample_weight": (data.weights,),
        "sigma": None,  # it affects the fits only through the weights
    }
