"""Timing fits to random samples of a table, to predict their time on more rows."""

import sys
from collections.abc import Callable
from functools import cached_property

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.row_order import sample_rows
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.fitting.execution.job import Block, Jobs, Results, run_batch
from biasvar.fitting.execution.process_state import configure_fits
from biasvar.utils.errors import InputError
from biasvar.utils.seeds import make_rng
from biasvar.utils.timing.cost_curve import CostCurve
from biasvar.utils.timing.deadline import Deadline

MIN_SAMPLE_ROWS = 100
# A sample is expected to hold this many rows whose target is not the most common value.
MIN_MINORITY_ROWS = 10
# Small samples of a large table are drawn from one sample of this size, which saves shuffling it.
INTERMEDIATE_ROWS = 20_000


class TableSampler:
    """Draws samples of `data` that can be decomposed. Each depends only on its size and `seed`."""

    def __init__(self, data: Dataset, seed: int) -> None:
        self.data, self.seed = data, seed
        self._samples = {len(data): data}

    def draw_sample(self, row_count: int) -> Dataset:
        if row_count not in self._samples:
            is_small = 2 * row_count <= INTERMEDIATE_ROWS < len(self.data)
            source = self.draw_sample(INTERMEDIATE_ROWS) if is_small else self.data
            rows = sample_rows(make_rng(self.seed, "time limit"), source, row_count)
            self._samples[row_count] = source.take_subset(rows)
        return self._samples[row_count]

    @cached_property
    def min_row_count(self) -> int:
        """The size of the smallest usable sample, or of the table if that is under twice it."""
        data = self.data
        minority_count = max(int(np.count_nonzero(data.y != np.median(data.y))), 1)
        row_count = max(MIN_SAMPLE_ROWS, MIN_MINORITY_ROWS * len(data) // minority_count)
        while 2 * row_count < len(data):
            try:
                SharedSubsetSplitter.from_dataset(self.draw_sample(row_count), self.seed, 1)
            except InputError:  # too few groups or times
                row_count *= 2
            else:
                return row_count
        return len(data)


class FitTimer:
    """Times the first block of each job that `build_jobs(row_count)` returns for a sample."""

    def __init__(
        self, build_jobs: Callable[[int], Jobs], min_row_count: int, deadline: Deadline
    ) -> None:
        self._build_jobs, self._deadline = build_jobs, deadline
        # The smallest pilot on which no more candidates failed than on any other, and its results.
        self.min_row_count = min_row_count
        self.min_results: Results = {}
        self.curve = CostCurve(self._run_pilot, min_row_count)

    def _run_pilot(self, row_count: int) -> float:
        results, seconds = time_first_blocks(self._build_jobs(row_count), self._deadline)
        if not self.min_results or _count_failures(results) < _count_failures(self.min_results):
            self.min_row_count, self.min_results = row_count, results
        return seconds


def time_first_blocks(jobs: Jobs, deadline: Deadline) -> tuple[Results, float]:
    """Compute block 0 of each job in this thread, and return the results and the total seconds."""
    blocks = [Block(index, 0) for index in range(len(jobs))]
    for _ in range(2):
        module_count = len(sys.modules)
        with configure_fits(thread_count=1):
            batch = run_batch(jobs, blocks, deadline.clock)
        seconds = batch.seconds_per_block * len(blocks)
        # The time of an import says nothing about later fits, so the pilot is then repeated.
        if len(sys.modules) == module_count or not deadline.allows(4 * seconds):
            break
    return batch.results, seconds


def _count_failures(results: Results) -> int:
    return sum(len(result.log.failures) for result in results.values())
