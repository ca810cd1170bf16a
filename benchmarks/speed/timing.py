"""Timing biasvar and a peer in the same run."""

import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

BUDGET_SECONDS = 4


@dataclass(frozen=True)
class Comparison:
    """`peers` are settings of one peer, such as its `n_jobs`. The fastest of them counts."""

    target: float | None
    peer: str
    ours: Callable[[], object]
    peers: tuple[Callable[[], object], ...]


def measure_seconds(work, budget=BUDGET_SECONDS):
    """Return the minimum time of the runs that fit in `budget`, and of at least two under 8 s."""
    times = []
    while len(times) < 200 and (sum(times) < budget or (len(times) < 2 and times[0] < 8)):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def make_process_runner(*command):
    return lambda: subprocess.run(command, check=True, capture_output=True)
