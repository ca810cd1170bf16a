"""Running blocks on local worker processes, which are reused and never outlive the program.

The calling thread always computes, and a worker joins once it is ready. joblib's `Parallel` cannot
do that: it has at least two workers, holds up exit until a starting one has imported scikit-learn,
and adds over 10 ms to a lone task. Importing `loky` breaks the memory mapping of the user's joblib.
"""

import atexit
import multiprocessing
import os
import pickle
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from queue import Empty, SimpleQueue
from subprocess import PIPE, Popen
from typing import Any

from biasvar.fitting.execution.block_queue import BlockQueue, WorkerFallback
from biasvar.fitting.execution.job import Batch, Block
from biasvar.fitting.execution.payload import Payload, serialize_jobs
from biasvar.utils.startup import configure_interpreter

POLL_SECONDS = 0.004
# Workers start once runs have had work for them for this long, summed over the process's life.
STARTUP_DELAY_SECONDS = 0.2
IDLE_TIMEOUT = 300
MAX_TOTAL_PAYLOAD_BYTES = 8 * 10**9  # Each worker holds a copy of the table.
_demand_seconds = 0.0


def run_on_processes(queue: BlockQueue, process_count: int, thread_count: int) -> None:
    """Compute the queue's blocks in at most `process_count` processes, including this one."""
    queue.start_thread(_start_workers, queue, process_count, thread_count)
    try:
        queue.run(thread_count)
    finally:
        queue.close()
        # After an error or a deadline, workers may hold blocks that are no longer needed.
        if queue.finished_count + len(queue.unclaimed) < queue.block_count:
            kill_workers(queue)


def prestart_workers(worker_count: int, module_names: Sequence[str]) -> None:
    """Start workers that import `module_names`, without waiting for them or for any demand."""
    global _demand_seconds
    with suppress(WorkerFallback):  # The first run tries again, and reports the cause.
        for index in range(worker_count):
            _workers[index].prestart(module_names)
            _demand_seconds = max(_demand_seconds, STARTUP_DELAY_SECONDS)


def _start_workers(queue: BlockQueue, process_count: int, thread_count: int) -> None:
    global _demand_seconds
    start_time = time.perf_counter()
    while not queue.closed.wait(POLL_SECONDS):
        seconds_per_block = (time.perf_counter() - start_time) / (queue.finished_count + 0.5)
        has_demand = seconds_per_block * len(queue.unclaimed) > 3 * POLL_SECONDS
        _demand_seconds += POLL_SECONDS * has_demand
        if has_demand and _demand_seconds > STARTUP_DELAY_SECONDS:
            payload = serialize_jobs(queue.jobs, thread_count, for_cluster=False)
            max_copies = max(MAX_TOTAL_PAYLOAD_BYTES // len(payload.content), 1)
            for index in range(min(process_count - 1, max_copies, len(queue.unclaimed))):
                queue.start_thread(_workers[index].run, queue, payload, process_count)
            return


class _Worker:
    """A subprocess that runs `run_worker`, for one run at a time."""

    def __init__(self) -> None:
        self.process: Any = None
        self.queue: BlockQueue | None = None  # Set while the process computes its blocks.
        self._lock = threading.Lock()

    def prestart(self, module_names: Sequence[str]) -> None:
        if self._lock.acquire(blocking=False):  # Otherwise another run is using the process.
            try:
                self._start(module_names)
            finally:
                self._lock.release()

    def run(self, queue: BlockQueue, payload: Payload, process_count: int) -> None:
        with self._lock:  # The process may still be starting for an earlier run.
            if queue.closed.is_set():
                return
            self._start()
            in_flight: deque[list[Block]] = deque()
            try:
                self._send(payload, [])
                self._receive()  # Claim no block until the process has loaded the payload.
                self.queue = queue
                while True:
                    # A second batch keeps the process busy while this thread waits for the GIL.
                    depth = 2 if len(queue.unclaimed) > 2 * process_count else 1
                    while len(in_flight) < depth and (blocks := queue.take(process_count)):
                        in_flight.append(blocks)
                        self._send(blocks)
                    if not in_flight:
                        return
                    queue.submit_remote(self._receive(), payload.has_user_code)
                    in_flight.popleft()
            finally:
                self.queue = None
                self._send(None)
                if in_flight:
                    self.kill()
                    queue.release(block for blocks in in_flight for block in blocks)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            with suppress(OSError):
                self.process.stdin.close()

    def _start(self, module_names: Sequence[str] = ()) -> None:
        if self.process and self.process.poll() is None:
            return
        if multiprocessing.current_process().daemon:
            raise WorkerFallback("this process is a pool's worker, and cannot start its own")
        script = f"from {__name__} import run_worker; run_worker({list(module_names)})"
        command = [sys.executable, "-Pc", script]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        try:
            # A process in its own session does not receive the terminal's Ctrl-C.
            self.process = Popen(command, stdin=PIPE, stdout=PIPE, env=env, start_new_session=True)
        except OSError as error:
            raise WorkerFallback.from_error("a worker could not start", error) from error

    def _send(self, *requests: Payload | list[Block] | None) -> None:
        with suppress(OSError, ValueError):  # `_receive` reports a dead process.
            self.process.stdin.writelines(map(pickle.dumps, requests))
            self.process.stdin.flush()

    def _receive(self) -> Batch:
        try:
            reply: Batch | WorkerFallback = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.kill()
            raise WorkerFallback("a worker died, perhaps for lack of memory") from error
        if isinstance(reply, WorkerFallback):
            raise reply
        return reply


_workers: defaultdict[int, _Worker] = defaultdict(_Worker)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.clear)


@atexit.register
def kill_workers(queue: BlockQueue | None = None) -> None:
    """Kill the workers that are computing the blocks of `queue`, or by default all of them."""
    for worker in list(_workers.values()):
        if queue in (None, worker.queue):
            worker.kill()


def run_worker(module_names: Sequence[str]) -> None:
    """Answer each run's pickled requests: a payload, then lists of blocks, and finally None."""
    configure_interpreter()
    os.chdir(os.sep)  # The caller's working directory may be deleted later.
    # Keep the two pipes away from models that read standard input or print.
    null = os.open(os.devnull, os.O_RDWR)
    request_pipe, reply_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(null, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    requests: SimpleQueue[Any] = SimpleQueue()

    def read_requests() -> None:
        with suppress(Exception):
            while True:
                requests.put(pickle.load(request_pipe))
        os._exit(0)  # The pipe closes when the caller exits or is killed, even during a fit.

    threading.Thread(target=read_requests, daemon=True).start()
    with suppress(ImportError):  # It recurs when a payload is loaded, and is reported then.
        for name in module_names:
            import_module(name)
    with suppress(Empty, OSError):
        while payload := requests.get(timeout=IDLE_TIMEOUT):
            for blocks in iter(requests.get, None):
                try:
                    reply: object = payload.run(blocks)
                except (Exception, WorkerFallback) as error:  # The caller recomputes the blocks.
                    reply = WorkerFallback.from_error("a worker could not run the job", error)
                pickle.dump(reply, reply_pipe)
                reply_pipe.flush()
            del payload  # Free its copy of the table.
    os._exit(0)
