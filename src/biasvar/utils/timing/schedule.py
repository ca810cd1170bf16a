"""The order of a run's blocks, the time that they will take, and where a deadline stops them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from biasvar.utils.timing.deadline import NO_DEADLINE, Deadline


class Increment[B](NamedTuple):
    """Blocks that improve a result only if all of them, and all earlier increments, finish."""

    blocks: Sequence[B]
    # It starts only if it is expected to end by then. Without a deadline, it always finishes.
    deadline: Deadline = NO_DEADLINE


class Schedule[B: tuple[int, int]]:
    """Tracks the blocks of one run. A block is a pair of a job index and a block index.

    `get_cost(block)` is a block's expected seconds, which the measured times of its job correct.
    Without a deadline, any unit will do. A started increment is abandoned at `deadline`.
    Up to `worker_count` blocks are assumed to run at once.
    """

    def __init__(
        self,
        increments: Sequence[Increment[B]],
        get_cost: Callable[[B], float] = lambda _: 1.0,
        deadline: Deadline = NO_DEADLINE,
        worker_count: int = 1,
    ) -> None:
        self.deadline, self._worker_count = deadline, worker_count
        self.blocks = [block for increment in increments for block in increment.blocks]
        self.complete_count = 0
        self._increments, self._get_cost = increments, get_cost
        self._indices = {block: i for i, (blocks, _) in enumerate(increments) for block in blocks}
        self._unfinished = [set(increment.blocks) for increment in increments]
        # The increments before the first index have started. Those from the second are cancelled.
        self._started_count, self._end_index = 0, len(increments)
        # By job: the cost of its unfinished blocks, and the cost and seconds of its timed ones.
        self._unfinished_costs: defaultdict[int, float] = defaultdict(float)
        self._timed_costs: defaultdict[int, float] = defaultdict(float)
        self._timed_seconds: defaultdict[int, float] = defaultdict(float)
        self._unfinished_counts = Counter(block[0] for block in self.blocks)
        for block in self.blocks:
            self._unfinished_costs[block[0]] += get_cost(block)
        self._start_time = deadline.clock()

    @property
    def complete_blocks(self) -> list[B]:
        """The blocks of the leading increments that have finished."""
        complete = self._increments[: self.complete_count]
        return list(chain.from_iterable(increment.blocks for increment in complete))

    @property
    def is_stopped(self) -> bool:
        """Whether some blocks are unfinished, and none of them is worth waiting for."""
        if (index := self.complete_count) >= self._end_index:
            return index < len(self._increments)
        is_optional = self._increments[index].deadline.is_finite
        return is_optional and not self.deadline.allows(0)

    def admit_block(self, block: B) -> bool:
        """Return whether `block` may start. If not, cancel its increment and the later ones."""
        index = self._indices[block]
        if index >= self._end_index:
            return False
        if (start_deadline := self._increments[index].deadline).is_finite:
            is_late = not self.deadline.allows(self.estimate_seconds(block))
            if index >= self._started_count:
                seconds = [*map(self.estimate_seconds, self._unfinished[index])]
                duration = max(*seconds, sum(seconds) / self._worker_count)
                is_late |= not start_deadline.allows(duration)
            if is_late:
                self._end_index = index
                return False
        self._started_count = max(self._started_count, index + 1)
        return True

    def finish_blocks(self, blocks: Iterable[B], seconds_per_block: float | None = None) -> None:
        """Record finished blocks, with their time unless they were computed earlier."""
        for block in blocks:
            job_index, cost = block[0], self._get_cost(block)
            self._unfinished[self._indices[block]].discard(block)
            self._unfinished_costs[job_index] -= cost
            self._unfinished_counts[job_index] -= 1
            if seconds_per_block is not None:
                self._timed_costs[job_index] += cost
                self._timed_seconds[job_index] += seconds_per_block
        while self._unfinished[self.complete_count : self.complete_count + 1] == [set()]:
            self.complete_count += 1

    def estimate_seconds(self, block: B) -> float:
        return self._get_cost(block) * self._get_seconds_per_cost(block[0])

    def estimate_time_left(self) -> float | None:
        """Return the seconds to the end of the run, or None until each job has been timed."""
        job_indices = [index for index, count in self._unfinished_counts.items() if count]
        if not all(index in self._timed_seconds for index in job_indices):
            return None
        seconds = sum(
            self._unfinished_costs[i] * self._get_seconds_per_cost(i) for i in job_indices
        )
        elapsed = self.deadline.clock() - self._start_time
        parallelism = sum(self._timed_seconds.values()) / elapsed if elapsed else 1.0
        return min(seconds / max(parallelism, 1.0), self.deadline.remaining_seconds)

    def _get_seconds_per_cost(self, job_index: int) -> float:
        cost = self._timed_costs.get(job_index)
        return self._timed_seconds[job_index] / cost if cost else 1.0
