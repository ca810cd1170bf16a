"""Fits use no more threads than `n_jobs` allows, and setting the limits cannot deadlock."""

import sys
import threading
from types import ModuleType

import joblib
import pytest
from helpers import get_note_codes, make_linear_data
from slow_models import Slow, require_workers
from threadpoolctl import threadpool_info, threadpool_limits

import biasvar as bv
from biasvar.fitting.execution import payload, process_state, processes
from biasvar.utils import threads

pytestmark = pytest.mark.xdist_group("payload")


class ThreadCounter(Slow):
    """Predicts the largest number of threads that any library may use."""

    def fit(self, X, y):
        limits = [pool["num_threads"] for pool in threadpool_info()]
        self.level = max(threads.THREADS.get(), joblib.effective_n_jobs(-1), *limits)
        assert min(limits) <= threads.THREADS.get()


def count_fit_threads(n_rounds, n_jobs):
    problem = bv.Problem(lambda x: 0 * x, 1.0, (0, 1))
    result = bv.simulate(ThreadCounter(), problem, n_rounds=n_rounds, n_jobs=n_jobs)
    assert "worker_fallback" not in get_note_codes(result)
    return (result.rows[0].error - 1) ** 0.5


@pytest.mark.parametrize(("n_jobs", "expected"), [(1, 1), (2, 1), (4, 2), (-12, 2), (None, 8)])
def test_n_jobs_limits_the_cores_that_fits_use(monkeypatch, n_jobs, expected):
    monkeypatch.setattr(process_state, "count_cores", lambda: 16)
    with threadpool_limits(16):
        before = threadpool_info()
        assert count_fit_threads(2, n_jobs) == pytest.approx(expected)
        assert (threadpool_info(), threads.THREADS.get()) == (before, None)


def test_a_workers_fits_get_one_thread():
    with require_workers():
        assert count_fit_threads(4, n_jobs=2) == pytest.approx(1)


def test_thread_pools_are_not_scanned_while_another_thread_may_import(monkeypatch):
    is_serializing, finished_blocks, scans = threading.Event(), threading.Semaphore(0), []
    scan = process_state.ThreadpoolController

    def create_payload_slowly(*arguments):
        is_serializing.set()
        monkeypatch.setitem(sys.modules, "just_imported", ModuleType("just_imported"))
        for _ in range(3):
            assert finished_blocks.acquire(timeout=30)
        is_serializing.clear()
        raise KeyboardInterrupt  # This ends the run.

    def record_scan():
        scans.append(is_serializing.is_set())
        return scan()

    def report_progress(done, total):
        if is_serializing.is_set():
            finished_blocks.release()

    monkeypatch.setattr(processes, "STARTUP_DELAY_SECONDS", 0)
    monkeypatch.setattr(payload, "Payload", create_payload_slowly)
    monkeypatch.setattr(process_state, "ThreadpoolController", record_scan)
    with pytest.raises(KeyboardInterrupt):
        bv.cross_validate(Slow(0.02), *make_linear_data(), 100, n_jobs=2, progress=report_progress)
    assert True not in scans
