"""The training range of a feature or target, and how far beyond it a value is still plausible."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from biasvar.utils.arrays import Floats

# A plausible limit is the extreme expected in a sample this many times as large.
SAMPLE_FACTOR = 100
MIN_TAIL_COUNT = 5
# A cap, so that a few data entry errors among the training values do not remove the limit.
MAX_TAIL_INDEX = 1.0
# An exponential tail is estimated at about 0.25, and a lognormal one at 0.4.
MIN_HEAVY_TAIL_INDEX = 0.3


@dataclass(frozen=True)
class Tail:
    """The values on one side of the median."""

    median: float
    extreme: float
    # The farthest plausible value.
    limit: float
    is_heavy: bool

    @classmethod
    def from_values(cls, ordered: Floats, sign: int, min_margin: float) -> Self:
        """Estimate from values `ordered` towards the tail: the upper one if `sign` is 1."""
        median, extreme = float(np.median(ordered)), float(ordered[-1])
        tail_index = _estimate_tail_index(sign * (ordered - median))
        margin = abs(extreme - median) * (math.pow(SAMPLE_FACTOR, tail_index) - 1)
        limit = extreme + sign * max(margin, min_margin)
        return cls(median, extreme, limit, tail_index >= MIN_HEAVY_TAIL_INDEX)

    def get_limit(self, row_scales: Floats) -> Floats | float:
        if not self.is_heavy:
            return self.limit
        return self.median + (self.limit - self.median) * row_scales

    def compute_scales(self, values: Floats) -> Floats:
        """Compute each value's distance from the median, relative to that of `extreme`.

        The result is at least 1, and is always 1 if the tail is not heavy.
        """
        if not self.is_heavy:
            return np.ones(len(values))
        return np.fmax((values - self.median) / (self.extreme - self.median), 1.0)


@dataclass(frozen=True)
class ValueRange:
    lower: Tail
    upper: Tail

    @classmethod
    def from_values(cls, values: Floats, min_margin: float) -> Self:
        """Estimate from finite `values`, with limits at least `min_margin` widths beyond them."""
        ordered = np.sort(values)
        margin = min_margin * float(ordered[-1] - ordered[0])
        return cls(
            Tail.from_values(ordered[::-1], -1, margin), Tail.from_values(ordered, 1, margin)
        )

    @property
    def minimum(self) -> float:
        return self.lower.extreme

    @property
    def maximum(self) -> float:
        return self.upper.extreme

    @property
    def width(self) -> float:
        return self.maximum - self.minimum


def _estimate_tail_index(distances: Floats) -> float:
    """Apply Hill's estimator to sorted distances from the median."""
    tail_count = max(math.isqrt(len(distances)) // 2, MIN_TAIL_COUNT)
    tail = distances[distances > 0][-tail_count - 1 :]
    return min(float(np.log(tail[1:] / tail[0]).mean()), MAX_TAIL_INDEX) if len(tail) > 1 else 0.0
