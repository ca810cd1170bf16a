"""Inferring the seasons of a time series from the spacing of its times."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from biasvar.data.values.operations import as_numbers
from biasvar.utils.arrays import Array, Floats, Ints

DAYS_PER_YEAR = 365.25
# The lengths in days of the calendar's cycles.
CYCLES = {"1 day": 1.0, "1 week": 7.0, "1 year": DAYS_PER_YEAR}
# A cycle is a season if it has this many steps, and the series covers this many cycles.
MIN_STEP_COUNT, MAX_STEP_COUNT, MIN_CYCLE_COUNT = 2, 7 * 24 * 12, 3
# Times are regular if over half of the steps are within this fraction of the median step.
STEP_TOLERANCE = 0.11
# Numbers in this range with a fractional step are years, as in R's time series.
MIN_YEAR, MAX_YEAR = 1500, 2200
# Times that only count steps have no calendar, so these lengths are tested on the target.
COMMON_STEP_COUNTS = (4, 7, 12, 24, 48, 52, 96, 168)
# The target must differ less across such a season than this fraction of it across half a season.
MAX_DIFFERENCE_RATIO = 0.7
# In a shorter series, chance alone often meets that.
MIN_TESTED_TIMES = 60


class Season(NamedTuple):
    name: str
    # The position of each distinct time within the season.
    phases: Ints


def infer_seasons(times: Array, mean_targets: Floats | None) -> list[Season]:
    """Return the seasons of the sorted, distinct `times`, shortest first.

    `mean_targets` has the mean target at each time, or is None in classification.
    """
    numbers = as_numbers(times)
    assert numbers is not None
    steps = np.diff(numbers)
    step = float(np.median(steps))
    if not np.mean(np.abs(steps - step) <= STEP_TOLERANCE * step) > 0.5:
        return []
    if times.dtype.kind in "mM":
        return list(_generate_calendar_seasons(numbers, step))
    if 1 / 367 < step < 1 and MIN_YEAR <= numbers[0] < numbers[-1] <= MAX_YEAR:
        return list(_generate_calendar_seasons(numbers * DAYS_PER_YEAR, step * DAYS_PER_YEAR))
    if mean_targets is None or not (step_count := _find_season_length(mean_targets)):
        return []
    positions = np.rint((numbers - numbers[0]) / step).astype(int)
    return [Season(f"{step_count} steps", positions % step_count)]


def _generate_calendar_seasons(days: Floats, step: float) -> Iterator[Season]:
    elapsed = days - days[0]
    for name, length in CYCLES.items():
        step_count = round(length / step)
        if (
            MIN_STEP_COUNT <= step_count <= MAX_STEP_COUNT
            and elapsed[-1] >= MIN_CYCLE_COUNT * length
        ):
            # Months differ in length, so they are counted by their mean length.
            unit = length / step_count if step > 27 else step
            yield Season(name, np.rint(elapsed / unit).astype(int) % step_count)


def _find_season_length(values: Floats) -> int | None:
    """Return the common length at which `values` repeat best, if any."""

    def compute_difference(lag: int) -> float:
        return float(np.mean(np.square(values[lag:] - values[:-lag])))

    lengths = [
        length
        for length in COMMON_STEP_COUNTS
        if len(values) >= max(MIN_CYCLE_COUNT * length, MIN_TESTED_TIMES)
        if compute_difference(length) < MAX_DIFFERENCE_RATIO * compute_difference(length // 2)
    ]
    return min(lengths, key=compute_difference, default=None)
