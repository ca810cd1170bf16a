"""The limits and expected times under which the subsets are fitted."""

from collections.abc import Callable
from dataclasses import dataclass, field

from biasvar.fitting.execution.job import Results
from biasvar.models.compute_budget import DEFAULT_BUDGET, ComputeBudget
from biasvar.utils.timing.deadline import NO_DEADLINE, Deadline


@dataclass(frozen=True, eq=False, kw_only=True)
class FitPlan:
    """The default fits everything, however long it takes. `plan_fits` builds the others."""

    # Further folds start only if they are expected to end by `target`. No fit may pass `deadline`.
    target: Deadline = NO_DEADLINE
    deadline: Deadline = NO_DEADLINE
    worker_count: int = 1
    # These two restrict the reference ensemble.
    budget: ComputeBudget = DEFAULT_BUDGET
    max_reference_train_rows: int | None = None
    # By training rows, the seconds of one fit of all candidates, and of the reference ensemble.
    predict_candidate_seconds: Callable[[float], float] = float
    predict_reference_seconds: Callable[[float], float] = float
    # Blocks of the candidates' jobs that a pilot has computed.
    finished_blocks: Results = field(default_factory=dict)


UNLIMITED_PLAN = FitPlan()
