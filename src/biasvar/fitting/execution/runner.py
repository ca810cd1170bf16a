"""The entry point of execution: run jobs to completion, and merge their blocks in order."""

import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from itertools import chain, groupby
from pathlib import Path

from biasvar.fitting.execution.block_queue import BlockQueue
from biasvar.fitting.execution.job import Block, BlockResult, Jobs, Receiver, Results
from biasvar.fitting.execution.process_state import resolve_n_jobs
from biasvar.utils.errors import Note
from biasvar.utils.options import Options
from biasvar.utils.timing.schedule import Increment, Schedule
lazy from biasvar.fitting.execution.checkpoint import Checkpoint
lazy from biasvar.fitting.execution.cluster import count_cluster_threads, run_on_cluster
lazy from biasvar.fitting.execution.processes import run_on_processes

# Threads contend for the GIL unless each numpy call is at least this large.
MIN_VALUES_FOR_THREADS = 20_000


class _OrderedMerger:
    """Merges each job's blocks in index order, so that rounding does not depend on timing."""

    def __init__(self, jobs: Jobs, restored: Results) -> None:
        # Blocks are popped from `restored` as they are merged, which frees their memory.
        self._jobs, self._unmerged = jobs, restored
        self._next_indices = [0] * len(jobs)
        self.totals: dict[int, BlockResult] = {}
        self.add(restored)

    def add(self, results: Results) -> None:
        self._unmerged |= results
        for index in {block.job_index for block in results}:
            while result := self._unmerged.pop(Block(index, self._next_indices[index]), None):
                if total := self.totals.get(index):
                    total.log.merge(result.log)
                    summary = self._jobs[index].merge(total.summary, result.summary)
                    result = BlockResult(summary, total.log)
                self.totals[index] = result
                self._next_indices[index] += 1

    def add_renumbered(self, results: Results) -> None:
        """Merge the only blocks that there will be, whose indices may have gaps."""
        for job_index, blocks in groupby(sorted(results), key=lambda block: block.job_index):
            self.add({Block(job_index, i): results[block] for i, block in enumerate(blocks)})


def _schedule_all_blocks(jobs: Jobs, finished: Results) -> Schedule[Block]:
    """Each job's first unfinished block goes first, since the time left needs all their times."""
    by_job = [[Block(i, j) for j in range(len(job))] for i, job in enumerate(jobs)]
    first = {next((block for block in blocks if block not in finished), None) for blocks in by_job}
    blocks = sorted(chain.from_iterable(by_job), key=lambda block: block not in first)
    return Schedule([Increment(blocks)], lambda block: jobs[block[0]].get_block_size(block[1]))


class Runner:
    """Runs jobs as the options `n_jobs`, `client`, `checkpoint` and `progress` specify."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def count_workers(self) -> int:
        """Return the number of blocks that can run at once, if all workers are ready."""
        if self.options.client is not None:
            return max(count_cluster_threads(self.options.client), 1)
        return min(resolve_n_jobs(self.options.n_jobs), resolve_n_jobs(None))

    def run(
        self,
        jobs: Jobs,
        stage: str,
        get_identity: Callable[[], Mapping[str, object]],
        schedule: Schedule[Block] | None = None,
        finished: Results | None = None,
    ) -> list[BlockResult]:
        """Return each job's merged result. The first one's log gets the notes about the run.

        With a `schedule`, only its `complete_blocks` are merged, and a job with none is omitted.
        The blocks in `finished` are not computed again.
        """
        notes: list[Note] = []
        checkpoint, results = None, dict(finished or {})
        if self.options.checkpoint is not None:
            checkpoint = Checkpoint(Path(self.options.checkpoint), stage, jobs, get_identity())
            results |= checkpoint.restore(lambda *args: self._run(jobs, notes, *args))
        may_stop_early = schedule is not None
        schedule = schedule or _schedule_all_blocks(jobs, results)
        schedule.finish_blocks(results)
        blocks = [block for block in schedule.blocks if block not in results]
        done_count, meter = len(results), self.options.meter
        merger = _OrderedMerger(jobs, {} if may_stop_early else results)

        def receive(batch: Results) -> None:
            nonlocal done_count
            if checkpoint:
                checkpoint.add(batch)
            if may_stop_early:  # It is not yet known which increments will be complete.
                results.update(batch)
            else:
                merger.add(batch)
            done_count += len(batch)
            remark = ", not saved" if checkpoint and checkpoint.failure else ""
            meter.update(done_count, len(schedule.blocks), schedule.estimate_time_left, remark)

        try:
            self._run(jobs, notes, blocks, receive, schedule)
            if done_count < len(schedule.blocks):
                meter.update(done_count, done_count, lambda: 0.0)
        finally:
            meter.clear_line()
            if checkpoint:
                checkpoint.close()
        if may_stop_early:
            merger.add_renumbered({block: results[block] for block in schedule.complete_blocks})
        totals = [merger.totals[index] for index in sorted(merger.totals)]
        for total in totals[:1]:
            for note in (checkpoint.notes if checkpoint else []) + notes:
                total.log.add_note(note)
        return totals

    def _run(
        self,
        jobs: Jobs,
        notes: list[Note],
        blocks: list[Block],
        receive: Receiver,
        schedule: Schedule[Block] | None = None,
    ) -> None:
        """Pass the results of `blocks` to `receive`, and add any fallback to `notes`."""
        with closing(BlockQueue(jobs, blocks, receive, schedule)) as queue:
            if blocks and self.options.client is not None:
                run_on_cluster(queue, self.options.client)
            elif blocks:
                self._run_locally(queue)
        prefix = "Blocks ran in the calling process, not on workers"
        notes += [Note("worker_fallback", f"{prefix}: {cause}.") for cause in queue.fallback_causes]

    def _run_locally(self, queue: BlockQueue) -> None:
        n_jobs, core_count = resolve_n_jobs(self.options.n_jobs), resolve_n_jobs(None)
        # The thread count can change rounding, so it must not depend on the blocks restored.
        thread_count = max(min(n_jobs, core_count) // sum(map(len, queue.jobs)), 1)
        worker_count = min(n_jobs, queue.block_count)
        releases_gil = all(job.engine.releases_gil for job in queue.jobs)
        is_large = all(job.values_per_block >= MIN_VALUES_FOR_THREADS for job in queue.jobs)
        if worker_count > 1 and releases_gil and is_large:
            threads = [queue.start_thread(queue.run, thread_count) for _ in range(worker_count - 1)]
            queue.run(thread_count)
            for thread in threads:  # The last one to finish restores the process's settings.
                thread.join()
        # Without joblib, no scikit-learn model is loaded, and small curve fits need no workers.
        elif worker_count == 1 or (releases_gil and "joblib" not in sys.modules):
            queue.run(thread_count)
        else:
            run_on_processes(queue, worker_count, thread_count)
