"""Predicting the run time on many rows from pilot runs on few."""

import math
from collections.abc import Callable

import numpy as np

from biasvar.utils.timing.deadline import Deadline

# The fraction of the smallest pilot's time that is assumed not to depend on the rows.
FIXED_COST_FRACTION = 0.75
# The bounds on the exponent of the rows in the rest: from a sort to a kernel method.
MIN_EXPONENT, MAX_EXPONENT = 1.05, 2.5
# The bounds on a pilot's rows, relative to the previous pilot's.
MIN_GROWTH, MAX_GROWTH = 1.5, 4
# Pilots stop at this fraction of the rows that will be used.
MAX_PILOT_FRACTION = 1 / 3
# A sample has one of these sizes times a power of 10, and at most this fraction of the rows.
SAMPLE_SIZES, MAX_SAMPLE_FRACTION = (10, 12, 15, 20, 25, 30, 40, 50, 60, 80), 0.85


class CostCurve:
    """Seconds as a function of rows. `run_pilot(row_count)` returns the seconds of one run."""

    def __init__(self, run_pilot: Callable[[int], float], min_row_count: int) -> None:
        self._run_pilot = run_pilot
        self._row_counts = [min_row_count]
        self._seconds = [run_pilot(min_row_count)]

    def predict_seconds(self, row_count: float) -> float:
        """Interpolate between the pilots, or extrapolate a constant plus a power of the rows."""
        counts, seconds = self._row_counts, self._seconds
        if row_count <= counts[-1]:
            return float(np.interp(row_count, counts, seconds))
        fixed, exponent = FIXED_COST_FRACTION * seconds[0], MIN_EXPONENT
        if len(counts) > 1 and seconds[0] > 0:
            growth = (seconds[-1] - fixed) / (seconds[-2] - fixed)
            exponent = min(max(math.log(growth, counts[-1] / counts[-2]), exponent), MAX_EXPONENT)
        return fixed + (seconds[-1] - fixed) * math.pow(row_count / counts[-1], exponent)

    def find_affordable_rows(
        self, max_row_count: int, estimate_load: Callable[[int], float], pilot_deadline: Deadline
    ) -> int:
        """Return the most rows with a load of at most 1, or else the smallest pilot's rows.

        `estimate_load(row_count)` is the predicted time of the real work over the time available.
        Pilots run on more rows until the answer is reliable, or until `pilot_deadline`.
        """
        min_row_count = min(self._row_counts[0], max_row_count)
        sizes = _list_sample_sizes(min_row_count, max_row_count)
        while True:
            pilot_rows = self._row_counts[-1]
            # A larger pilot is pointless if even an exponent higher by 1 would leave enough time.
            if estimate_load(max_row_count) * max(max_row_count / pilot_rows, 1) <= 1:
                return max_row_count
            best = next((size for size in sizes if estimate_load(size) <= 1), min_row_count)
            next_rows = int(min(MAX_GROWTH * pilot_rows, MAX_PILOT_FRACTION * best))
            if len(self._row_counts) == 1:  # One pilot cannot tell a fixed cost from a growing one.
                next_rows = min(MAX_GROWTH * pilot_rows, max_row_count // 2)
            is_useful = next_rows >= MIN_GROWTH * pilot_rows
            if not is_useful or not pilot_deadline.allows(self.predict_seconds(next_rows)):
                return best
            self._add_pilot(next_rows)

    def _add_pilot(self, row_count: int) -> None:
        seconds = self._run_pilot(row_count)
        # A smaller pilot that took longer was delayed by something else.
        self._seconds = [*(min(earlier, seconds) for earlier in self._seconds), seconds]
        self._row_counts.append(row_count)


def run_on_affordable_rows[T](
    run: Callable[[int], T], row_count: int, min_row_count: int, deadline: Deadline
) -> tuple[T, int]:
    """Return `run(n)` and n, for the largest n up to `row_count` that `deadline` allows."""
    if not deadline.is_finite or row_count < 2 * min_row_count:
        return run(row_count), row_count
    results: dict[int, T] = {}

    def run_pilot(pilot_rows: int) -> float:
        start_time = deadline.clock()
        results[pilot_rows] = run(pilot_rows)
        return deadline.clock() - start_time

    def estimate_load(size: int) -> float:
        return deadline.compute_load(curve.predict_seconds(size))

    pilot_deadline = deadline.take_fraction(0.5)
    curve = CostCurve(run_pilot, min_row_count)
    size = curve.find_affordable_rows(row_count, estimate_load, pilot_deadline)
    if size > max(results):
        return run(size), size
    return results[max(results)], max(results)


def _list_sample_sizes(min_row_count: int, max_row_count: int) -> list[int]:
    """List `max_row_count` and the round sizes below it, in descending order."""
    sizes = (size * 10**power for power in range(len(str(max_row_count))) for size in SAMPLE_SIZES)
    smaller = [n for n in sizes if min_row_count < n <= MAX_SAMPLE_FRACTION * max_row_count]
    return [max_row_count, *reversed(smaller)]
