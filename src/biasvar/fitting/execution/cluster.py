"""Running blocks on a Dask cluster."""

import time
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

lazy from distributed import Client, Future, KilledWorker, as_completed

from biasvar.fitting.execution.block_queue import BlockQueue, WorkerFallback
from biasvar.fitting.execution.job import Batch, Block
from biasvar.fitting.execution.payload import LOCAL_QUEUES, Payload, serialize_jobs
from biasvar.fitting.execution.process_state import configure_fits
from biasvar.utils.errors import InputError
from biasvar.utils.timing.deadline import Deadline

CONNECT_TIMEOUT = 10
WORKER_TIMEOUT = 60
MAX_WAIT_FRACTION = 0.25  # Of the time before a deadline.
POLL_SECONDS = 0.01
MAX_SEND_COUNT = 10  # The payload is sent again if every worker that holds it dies.
MAX_BACKLOG_BATCHES = 500


def run_on_cluster(queue: BlockQueue, client: object) -> None:
    """Compute the queue's blocks through `client`, a `Client` or a scheduler's address."""
    try:
        with _connect(client) as connection:
            payload = serialize_jobs(queue.jobs, thread_count=1, for_cluster=True)
            LOCAL_QUEUES[payload.key] = queue
            if not any(_dispatch(queue, connection, payload) for _ in range(MAX_SEND_COUNT)):
                raise InputError("The cluster's workers keep dying. Check their logs and memory.")
    except WorkerFallback as cause:
        queue.fallback_causes.append(str(cause))
    queue.run(thread_count=1)


def count_cluster_threads(client: object) -> int:
    with _connect(client) as connection:
        return int(sum(connection.nthreads().values()))


def _connect(client: Any) -> AbstractContextManager[Client]:
    if hasattr(client, "scatter"):
        return nullcontext(client)
    if not isinstance(client, str):
        raise InputError("client must be a dask.distributed.Client or a scheduler's address.")
    try:
        return Client(client, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except ImportError as error:
        raise InputError('A cluster needs Dask: pip install "dask[distributed]".') from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {client}. Check the address.") from error


def _wait_for_workers(client: Client, deadline: Deadline) -> int:
    """Return the cluster's thread count, once it has a worker."""
    while not (thread_count := sum(client.nthreads().values())):
        timeout = min(WORKER_TIMEOUT, deadline.remaining_seconds * MAX_WAIT_FRACTION + POLL_SECONDS)
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError as error:
            if timeout < WORKER_TIMEOUT:
                raise WorkerFallback("the cluster had no workers within time_limit") from error
            # Requested workers may wait for a long time in a batch system's queue.
            if not getattr(client.cluster, "requested", None):
                raise InputError("The scheduler has no workers. Run `dask worker`.") from error
    return int(thread_count)


def _dispatch(queue: BlockQueue, client: Client, payload: Payload) -> bool:
    """Keep batches in flight until none is left. Return False if the payload is lost first."""
    # An adaptive cluster starts a worker for a task, and keeps it while the future exists.
    _placeholder = client.submit(int, pure=False)
    worker_count = _wait_for_workers(client, queue.schedule.deadline)
    scattered = client.scatter(payload, broadcast=True, hash=False)
    in_flight: dict[Future[Batch], list[Block]] = {}
    completed = as_completed(loop=client.loop, with_results=True, raise_errors=False)
    try:
        while True:
            # A growing backlog occupies workers that join, and makes an adaptive cluster scale up.
            capacity = 2 * worker_count + min(queue.finished_count, MAX_BACKLOG_BATCHES)
            while len(in_flight) < capacity and (blocks := queue.take(worker_count)):
                future = client.submit(Payload.run, scattered, blocks, pure=False)
                in_flight[future] = blocks
                completed.add(future)
            is_limited = queue.schedule.deadline.is_finite
            while is_limited and in_flight and not (completed.has_ready() or queue.is_over):
                time.sleep(POLL_SECONDS)
            if not in_flight or queue.is_over:
                return True
            future, batch = next(completed)
            if isinstance(batch, CancelledError):
                return False
            if future.status == "error":
                if isinstance(error := batch[1], KilledWorker | ModuleNotFoundError):
                    remedy = "Give the workers this machine's packages, and check their logs."
                    raise InputError(f"A worker could not run the job ({error!r}). {remedy}")
                raise WorkerFallback.from_error("a worker could not run the job", error)
            del in_flight[future]
            queue.submit_remote(batch, payload.has_user_code)
            if queue.unverified:
                with configure_fits(thread_count=1):
                    queue.verify_next()
    finally:
        queue.release(block for blocks in in_flight.values() for block in blocks)
        if in_flight and client.status == "running":
            with suppress(OSError):  # A lost connection cancels them too.
                client.cancel(list(in_flight))
