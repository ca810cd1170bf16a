"""Memory, growth, workers and the cost of a cluster's scheduler."""

import subprocess
import sys
from functools import partial

from comparisons import make_table
from distributed import Client
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor
from timing import measure_seconds

import biasvar as bv
from biasvar.fitting.execution import block_queue

GRID = bv.polynomials(range(1, 13))


def measure_peak_megabytes(work):
    """Return a new process's peak memory after its imports, and after `work`."""
    script = f"""
import numpy as np, biasvar as bv
def peak(): return next(int(l.split()[1]) for l in open("/proc/self/status") if "VmHWM" in l) / 1e3
rng = np.random.default_rng(0)
bv.cross_validate(bv.polynomials(1), rng.random(20), rng.random(20))
before = peak()
{work}
print(before, peak())
"""
    return map(float, subprocess.check_output([sys.executable, "-c", script]).split())


def measure_memory():
    for rounds in (2000, 20_000, 200_000):
        _, peak = measure_peak_megabytes(
            f"bv.simulate(bv.polynomials(range(1, 13)), 'sine', 30, {rounds})"
        )
        yield f"peak of {rounds:,} rounds of 12 degrees: {peak:.0f} MB (target: under 500)"
    for cv in (5, "loo"):
        work = f"bv.cross_validate(bv.polynomials(range(9)), *rng.random((2, 10**7)), {cv!r})"
        imports, peak = measure_peak_megabytes(work)
        times = (peak - imports) / 160
        yield f"10 million rows, cv={cv}: {times:.2f} times the input, itself included (target: 3)"


def measure_growth():
    small, large = (
        measure_seconds(partial(bv.simulate, GRID, "sine", 30, n), 1) for n in (20_000, 200_000)
    )
    yield f"20,000 to 200,000 rounds: {small:.2f} s to {large:.2f} s, {large / small:.1f} times"
    tables = (bv.PROBLEMS["cubic"].sample(n) for n in (10**6, 10**7))
    small, large = (measure_seconds(partial(bv.cross_validate, GRID, *data), 1) for data in tables)
    yield f"1 to 10 million rows: {small:.2f} s to {large:.2f} s, {large / small:.1f} times"


def measure_workers():
    slow = partial(bv.cross_validate, GradientBoostingRegressor(), *make_table(1500, 10), 20)
    one, two = (measure_seconds(partial(slow, n_jobs=n)) for n in (1, 2))
    yield f"slow fits, two local workers over one: {one / two:.2f} (target: 1.8)"
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        two = measure_seconds(partial(slow, client=client))
        yield f"slow fits, two cluster workers over one local: {one / two:.2f}"
        # Each empty block is sent on its own, as slow blocks are.
        block_queue.BATCH_SECONDS, blocks = 0, 499
        empty = partial(bv.simulate, DummyRegressor(), "sine", 30, blocks)
        cost = measure_seconds(partial(empty, client=client)) / blocks
        yield (
            f"scheduler and client, for each block: at most {1e3 * cost:.1f} ms, so blocks of one "
            f"second keep about {1 / cost:.0f} workers busy"
        )


CHECKS = {"memory": measure_memory, "growth": measure_growth, "workers": measure_workers}
