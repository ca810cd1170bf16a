"""Jobs: numbered blocks of work whose results do not depend on where they run."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from biasvar.data.problems.problem import Problem
from biasvar.fitting.engines.base import Engine
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.execution.process_state import WARNING_TARGET
from biasvar.metrics.stats.moments import Summary
from biasvar.utils.arrays import Table, raise_mmap_threshold
from biasvar.utils.timing.deadline import Clock

# A stage is one `Runner.run` of a call. Later stages follow from the results of this one.
FIRST_STAGE = "main"


class FitJob[Scores](Protocol):
    """One engine fitted to the training sets of one splitter, and reduced by one accumulator."""

    engine: Engine
    # Besides the engine's models, a checkpoint hashes these: `X` by its dtypes and index.
    X: Table
    problem: Problem | None = None
    callbacks: Sequence[object] = ()

    def __len__(self) -> int: ...

    @property
    def values_per_block(self) -> int:
        """The approximate number of array elements that one block processes."""

    def get_block_size(self, block_index: int) -> float:
        """Return a number that is roughly proportional to the block's time, within this job."""
        return 1.0

    def compute(self, block_index: int, log: BlockLog) -> Summary:
        """Compute one block. The summary must depend only on the job and `block_index`."""

    def merge(self, first: Summary, second: Summary) -> Summary: ...

    def finish(self, summary: Summary) -> Sequence[Scores]:
        """Return each candidate's scores from the merged summary of all blocks."""


class Block(NamedTuple):
    job_index: int
    block_index: int


class BlockResult(NamedTuple):
    """The result of one block, or of several consecutive blocks merged."""

    summary: Summary
    log: BlockLog

    def is_close(self, other: BlockResult, rtol: float) -> bool:
        if self.summary.keys() ^ other.summary or self.log.failures.keys() ^ other.log.failures:
            return False
        pairs = [(array, other.summary[key]) for key, array in self.summary.items()]
        is_close = partial(np.allclose, rtol=rtol, atol=0, equal_nan=True)
        return all(np.shape(a) == np.shape(b) and is_close(a, b) for a, b in pairs)


type Jobs = Sequence[FitJob[object]]
type Results = dict[Block, BlockResult]
type Receiver = Callable[[Results], None]


class Batch(NamedTuple):
    results: Results  # All from one job.
    seconds_per_block: float


def run_batch(jobs: Jobs, blocks: list[Block], clock: Clock = time.perf_counter) -> Batch:
    raise_mmap_threshold()
    start, results = clock(), {}
    for block in blocks:
        job, log = jobs[block.job_index], BlockLog()
        # The NaN of a failed candidate propagates through the sums, and `finish` handles it.
        with WARNING_TARGET.set((log, job.engine.grid.labels)), np.errstate(all="ignore"):
            results[block] = BlockResult(job.compute(block.block_index, log), log)
    return Batch(results, (clock() - start) / max(len(blocks), 1))
