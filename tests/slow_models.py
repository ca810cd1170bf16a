"""Models and helpers for the tests of workers and checkpoints."""

import importlib
import os
import subprocess
import sys
import time
import uuid
import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest


class Slow:
    """Sleeps in `fit`, and logs each fit's process id in the directory that FIT_LOG names."""

    def __init__(self, seconds=0.0):
        self.seconds, self.random_state = seconds, None

    def fit(self, X, y):
        if directory := os.environ.get("FIT_LOG"):
            (Path(directory) / f"{os.getpid()}.{uuid.uuid4().hex}").touch()
        warnings.warn("this took a while", stacklevel=1)
        time.sleep(float(os.environ.get("FIT_SECONDS", self.seconds)))
        self.level = np.mean(y) + np.random.default_rng(self.random_state).normal()

    def predict(self, X):
        return np.full(len(X), self.level)


def read_fit_pids(fit_log):
    return [int(path.name.split(".")[0]) for path in fit_log.iterdir()]


def wait_until(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


@contextmanager
def require_workers():
    """Leave all blocks but the first to local workers, until there is a fallback."""
    from biasvar.fitting.execution import processes
    from biasvar.fitting.execution.block_queue import BlockQueue

    take, start_workers = BlockQueue.take, processes._start_workers

    def take_only_first(queue, worker_count=None):
        is_first = len(queue.unclaimed) == queue.block_count
        is_waiting = queue in queues and not (worker_count or is_first or queue.fallback_causes)
        return [] if is_waiting else take(queue, worker_count)

    def start_thread(queue, target, *arguments, original=BlockQueue.start_thread):
        if target is start_workers:
            queues.append(queue)
        return original(queue, target, *arguments)

    queues = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BlockQueue, "take", take_only_first)
        patch.setattr(BlockQueue, "start_thread", start_thread)
        patch.setattr(processes, "STARTUP_DELAY_SECONDS", 0)
        yield


@contextmanager
def start_cluster(worker_count=0):
    """Yield a client of a scheduler in this process, and `worker_count` worker subprocesses."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with ExitStack() as stack:
        cluster = LocalCluster(
            n_workers=0,
            scheduler_kwargs={"dashboard": False},
            threads_per_worker=1,
            processes=False,
            **options,
        )
        stack.enter_context(cluster)
        client = stack.enter_context(Client(cluster, set_as_default=False))
        command = [sys.executable, "-Pm", "dask", "worker", cluster.scheduler_address]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        workers = []
        for _ in range(worker_count):
            worker = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
        if workers:
            client.wait_for_workers(worker_count, timeout=90)
        yield client, workers


@contextmanager
def make_importable(directory):
    """Yield a function that writes a module into `directory`, and unload `my_*` modules after."""

    def write_module(name, source):
        path = directory / f"{name.replace('.', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        importlib.invalidate_caches()

    with pytest.MonkeyPatch.context() as patch:
        # Cached bytecode would hide an edit of the same length within one second.
        patch.setattr(sys, "dont_write_bytecode", True)
        patch.syspath_prepend(directory)
        try:
            yield write_module
        finally:
            for name in [name for name in sys.modules if name.startswith("my_")]:
                del sys.modules[name]
