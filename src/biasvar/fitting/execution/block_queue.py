"""The queue of blocks that threads and workers share, and the check on workers' results."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from biasvar.fitting.execution.job import Batch, Block, Jobs, Receiver, run_batch
from biasvar.fitting.execution.process_state import configure_fits, has_new_modules
from biasvar.utils.timing.schedule import Increment, Schedule

# The target duration of a batch. Sending one to a worker costs about a millisecond.
BATCH_SECONDS = 0.05
# The processors of a cluster may round differently from the caller's.
WORKER_RTOL = 1e-6
BLOCKS_PER_CHECK = 20  # One block in this many may be recomputed as a check.
FAST_BLOCK_SECONDS = 0.1  # One block this fast may be recomputed however short the run.
_MISMATCH_CAUSE = "a worker's result differed from this process's, so a model reads local state"


class WorkerFallback(BaseException):
    """Workers cannot reproduce the caller's results. A model must not be able to catch this."""

    @classmethod
    def from_error(cls, cause: str, error: BaseException) -> WorkerFallback:
        summary = f"{type(error).__name__}: {error}".strip().split("\n")[0][:200]
        return error if isinstance(error, cls) else cls(f"{cause} ({summary})")


class BlockQueue:
    """Hands out `blocks`, and passes their results to `receive`, one batch at a time."""

    def __init__(
        self,
        jobs: Jobs,
        blocks: list[Block],
        receive: Receiver,
        schedule: Schedule[Block] | None = None,
    ) -> None:
        self.jobs, self._receive = jobs, receive
        self.schedule = schedule or Schedule([Increment(blocks)])
        self.unclaimed = deque(blocks)
        self.block_count, self.finished_count = len(blocks), 0
        self.fallback_causes: list[str] = []
        # Each worker's batch that is held back, with the block of it to recompute, if any.
        self.unverified: deque[tuple[Batch, Block | None]] = deque()
        self._verifier = Verifier(jobs)
        self._has_mismatch = False
        self.closed = threading.Event()
        self._changed = threading.Event()  # Wakes a thread that has nothing to claim.
        self._seconds_per_block: dict[int, float] = {}
        self._error: BaseException | None = None
        self._lock = threading.RLock()

    @property
    def is_over(self) -> bool:
        is_finished = self.finished_count == self.block_count
        return is_finished or self.closed.is_set() or self.schedule.is_stopped

    def take(self, worker_count: int | None = None) -> list[Block]:
        """Claim the next block, or a batch of one job's blocks for one of several workers."""
        with self._lock:
            if not self.unclaimed or self.closed.is_set() or (worker_count and self._has_mismatch):
                return []
            if not self.schedule.admit_block(self.unclaimed[0]):
                return []
            job_index, size = self.unclaimed[0].job_index, 1
            if worker_count and (seconds := self._seconds_per_block.get(job_index)):
                size = min(int(BATCH_SECONDS / seconds), len(self.unclaimed) // (2 * worker_count))
            blocks = [self.unclaimed.popleft()]
            while len(blocks) < size and self.unclaimed[0].job_index == job_index:
                blocks.append(self.unclaimed.popleft())
            return blocks

    def release(self, blocks: Iterable[Block]) -> None:
        with self._lock:
            self.unclaimed.extendleft(sorted(blocks, reverse=True))
        self._changed.set()

    def submit(self, batch: Batch) -> None:
        with self._lock:
            if not self.closed.is_set():
                self.schedule.finish_blocks(batch.results, batch.seconds_per_block)
                self._receive(batch.results)
                self._seconds_per_block[min(batch.results).job_index] = batch.seconds_per_block
                self.finished_count += len(batch.results)
        self._changed.set()

    def submit_remote(self, batch: Batch, has_user_code: bool) -> None:
        """Submit a worker's batch, or hold it back while any check is due."""
        with self._lock:
            block = self._verifier.select_block(batch, has_user_code)
            if block or self.unverified or self._has_mismatch:
                self.unverified.append((batch, block))
            else:
                self.submit(batch)
        self._changed.set()

    def verify_next(self) -> None:
        """Check one batch. Only the calling thread may, since models need not be thread-safe."""
        batch, block = self.unverified[0]
        if block and not self._has_mismatch and not self._verifier.is_valid(block, batch):
            self._has_mismatch = True
            self.fallback_causes.append(_MISMATCH_CAUSE)
        self.unverified.popleft()
        if self._has_mismatch:
            self.release(batch.results)
        else:
            self.submit(batch)

    def close(self) -> None:
        with self._lock:
            self.closed.set()

    def start_thread(self, target: Callable[..., None], *args: object) -> threading.Thread:
        """Run `target` in a thread. `run` raises any error but a `WorkerFallback`."""

        def run_target() -> None:
            try:
                target(*args)
            except WorkerFallback as cause:
                if not self.schedule.is_stopped:  # Otherwise the worker was killed on purpose.
                    self.fallback_causes.append(str(cause))
            except BaseException as error:
                self._error = self._error or error
                self.close()

        thread = threading.Thread(target=run_target, daemon=True)
        thread.start()
        return thread

    def run(self, thread_count: int) -> None:
        """Compute blocks in this thread until all are finished, or the schedule stops them."""
        with ExitStack() as stack:
            stack.enter_context(configure_fits(thread_count))
            while not self.is_over:
                if has_new_modules():
                    stack.close()
                    stack.enter_context(configure_fits(thread_count))
                if self.unverified:
                    self.verify_next()
                elif blocks := self.take():
                    self.submit(run_batch(self.jobs, blocks, self.schedule.deadline.clock))
                elif self._changed.wait(timeout=0.05) and not self.is_over:
                    self._changed.clear()
        if self._error is not None:
            raise self._error


class Verifier:
    """Decides which of the workers' blocks the calling process recomputes, and compares them.

    No payload captures everything that user code can read, so a job's first block is checked if
    that is cheap. A failed fit is always checked, since the worker may only lack a file.
    """

    def __init__(self, jobs: Jobs) -> None:
        self._jobs, self._max_checks = jobs, sum(map(len, jobs)) // BLOCKS_PER_CHECK
        self._checked_jobs: set[int] = set()
        self._checked_failures: set[tuple[int, str]] = set()

    def select_block(self, batch: Batch, has_user_code: bool) -> Block | None:
        for block, result in batch.results.items():
            failures = {(block.job_index, label) for label in result.log.failures}
            if not failures <= self._checked_failures:
                self._checked_failures |= failures
                return block
        block = min(batch.results)
        max_checks = max(self._max_checks, batch.seconds_per_block <= FAST_BLOCK_SECONDS)
        is_new = block.job_index not in self._checked_jobs
        if has_user_code and is_new and len(self._checked_jobs) < max_checks:
            self._checked_jobs.add(block.job_index)
            return block
        return None

    def is_valid(self, block: Block, batch: Batch) -> bool:
        actual, expected = batch.results[block], run_batch(self._jobs, [block]).results[block]
        if expected.is_close(actual, WORKER_RTOL):
            return True
        # A nondeterministic model is no evidence against the worker, unless their failures differ.
        repeated = run_batch(self._jobs, [block]).results[block]
        has_same_failures = expected.log.failures.keys() == actual.log.failures.keys()
        return has_same_failures and not expected.is_close(repeated, WORKER_RTOL)
