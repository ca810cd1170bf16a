"""The choice of executor, and progress."""

import subprocess
import sys
import threading

import pytest
from helpers import make_linear_data
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.utils.threads import THREADS


def test_an_error_in_another_thread_is_raised():
    caller, has_failed = threading.current_thread(), threading.Event()

    def compute_truth(x):
        if threading.current_thread() is not caller:
            has_failed.set()
            raise ZeroDivisionError
        # Within the run, give the other thread time to take a block.
        assert THREADS.get() is None or has_failed.wait(60)
        return x

    problem = bv.Problem(compute_truth, 1.0, (0, 1))
    with pytest.raises(ZeroDivisionError):
        bv.simulate(bv.polynomials([1, 2]), problem, n_rounds=2000, n_jobs=2)


def test_small_polynomial_blocks_do_not_import_joblib():
    script = """
import sys, time, biasvar as bv
X, y = bv.PROBLEMS["cubic"].sample(100)
bv.cross_validate(bv.polynomials(2), X, y, 30, n_jobs=2, progress=lambda *_: time.sleep(0.01))
assert not {"joblib", "sklearn"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_progress_counts_every_block():
    calls = []
    bv.cross_validate(Ridge(), *make_linear_data(), progress=lambda *counts: calls.append(counts))
    assert calls == [(done, 5) for done in range(1, 6)]
