"""Inverse prediction (calibration): estimating x from a new reading of y.

The interval contains every x whose prediction interval contains the reading. For a line, this is
Fieller's exact interval. It is unbounded if the reading is consistent with a plateau of the curve.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from biasvar.models.curves.inference.uncertainty import CurveFit
from biasvar.utils.arrays import Array, Floats, Ints

OUT_OF_RANGE = "outside the calibrated range"
NO_SOLUTION = "outside the calibrated range, and the curve never gives it"
MULTIPLE_SOLUTIONS = "the curve is not monotone, and gives it at several x"
NEAR_TURNING_POINT = "the curve is not monotone, and another branch comes within the interval"
UNBOUNDED = "the curve is too flat there to bound x"
# The distances searched beyond each end of the training range, in multiples of that range.
_EXTRAPOLATION_OFFSETS = np.geomspace(1e-3, 1e3, 80)
BISECTION_STEPS = 22
BATCH_SIZE = 2000


@dataclass(frozen=True, eq=False)
class InversePrediction:
    x: Floats
    low: Floats
    high: Floats
    # A warning for each reading, or "".
    remarks: Array


@dataclass(frozen=True, eq=False)
class _Brackets:
    """The position of each reading's interval on the search grid."""

    # The indices of the nearest points outside the interval: -1 or the grid's length if none.
    below: Ints
    above: Ints
    is_empty: Array
    # Whether the interval spans points that are inconsistent with the reading.
    has_gap: Array


@dataclass(frozen=True, eq=False)
class Inverter:
    fit: CurveFit
    n_readings: int = 1
    level: float = 0.95

    @np.errstate(all="ignore")
    def invert(self, y: Floats, sigma: Floats | None = None) -> InversePrediction:
        x, is_in_range = self._build_search_grid()
        batches = [slice(at, at + BATCH_SIZE) for at in range(0, len(y) or 1, BATCH_SIZE)]
        results = [
            self._invert_batch(x, is_in_range, y[b], None if sigma is None else sigma[b])
            for b in batches
        ]
        return InversePrediction(*map(np.concatenate, zip(*results, strict=True)))

    def _predict(self, x: Floats) -> Floats:
        return self.fit.curve.predict(x[:, None])

    def _compute_half_width(self, x: Floats, sigma: Floats | None) -> Floats:
        return self.fit.compute_uncertainty(x[:, None], sigma).compute_prediction_half_width(
            self.n_readings, self.level
        )

    def _build_search_grid(self) -> tuple[Floats, Array]:
        """Return the x values to search, and a mask of those in the training range.

        They extend beyond each end of that range until the curve turns or is undefined.
        """
        training_grid = self.fit.grid
        interior = np.interp(
            np.arange(4 * len(training_grid) - 3) / 4, np.arange(len(training_grid)), training_grid
        )
        sides = []
        for end, before, sign in ((interior[0], interior[1], -1), (interior[-1], interior[-2], 1)):
            extension = end + sign * np.ptp(training_grid) * _EXTRAPOLATION_OFFSETS
            if sign < 0 < end:  # the domain of many laws ends at 0
                extension = np.sort([*extension, *(end * np.geomspace(1e-6, 0.9, 30)), 0.0])[::-1]
            steps = np.diff(self._predict(np.array([before, end, *extension])))
            sides.append(extension[np.logical_and.accumulate(steps * steps[0] >= 0)[1:]])
        x = np.concatenate([sides[0][::-1], interior, sides[1]])
        return x, (x >= training_grid[0]) & (x <= training_grid[-1])

    def _invert_batch(
        self, x: Floats, is_in_range: Array, y: Floats, sigma: Floats | None
    ) -> tuple[Floats, Floats, Floats, Array]:
        differences = self._predict(x) - y[:, None]
        crosses, has_crossing_in_range = _find_crossings(differences, is_in_range)
        count = crosses.sum(axis=1)
        segment = crosses.argmax(axis=1)
        root = _find_roots(lambda at: self._predict(at) - y, x[segment], x[segment + 1])
        root = np.where(count == 1, root, np.nan)

        half_widths = self._compute_half_width(x, None if sigma is None else sigma[:, None])
        brackets = _find_brackets(crosses, np.abs(differences) <= half_widths, is_in_range)
        low, high = self._refine_bounds(x, y, sigma, root, brackets)

        margin = 1e-9 * np.ptp(self.fit.grid)
        is_outside = (root < self.fit.grid[0] - margin) | (root > self.fit.grid[-1] + margin)
        # The first condition that holds selects the remark.
        cases = [
            (np.isnan(y), ""),
            (count == 0, NO_SOLUTION),
            ((count > 1) & has_crossing_in_range, MULTIPLE_SOLUTIONS),
            ((count > 1) | is_outside, OUT_OF_RANGE),
            (brackets.has_gap, NEAR_TURNING_POINT),
            (np.isinf(high - low), UNBOUNDED),
        ]
        remarks = np.select([mask for mask, _ in cases], [remark for _, remark in cases], "")
        low, high = (np.where(brackets.is_empty, np.nan, bound) for bound in (low, high))
        return root, low, high, remarks

    def _refine_bounds(
        self, x: Floats, y: Floats, sigma: Floats | None, root: Floats, brackets: _Brackets
    ) -> tuple[Floats, Floats]:
        """Return the x on each side of `root` at which `y` leaves the prediction interval."""

        def compute_excess(at: Floats) -> Floats:
            return np.abs(self._predict(at) - y) - self._compute_half_width(at, sigma)

        below, above = brackets.below, brackets.above
        padded = np.concatenate([x, [np.nan, np.nan]])
        low = _find_roots(compute_excess, padded[below], np.fmin(padded[below + 1], root))
        high = _find_roots(compute_excess, np.fmax(padded[above - 1], root), padded[above])
        low = np.where(below < 0, 0.0 if x[0] == 0 else -np.inf, low)
        return low, np.where(above == len(x), np.inf, high)


def _find_crossings(differences: Floats, is_in_range: Array) -> tuple[Array, Array]:
    """Return a mask of the grid segments in which each row of `differences` changes sign.

    Also return whether each row has such a segment in the training range. If so, only those count.
    """
    is_above = differences > 0
    is_finite = np.isfinite(differences[:, 1:] + differences[:, :-1])
    crosses = (is_above[:, 1:] != is_above[:, :-1]) & is_finite
    crosses_in_range = crosses & is_in_range[1:] & is_in_range[:-1]
    has_crossing_in_range = np.asarray(crosses_in_range.any(axis=1))
    crosses = np.where(has_crossing_in_range[:, None], crosses_in_range, crosses)
    return crosses, has_crossing_in_range


def _find_brackets(crosses: Array, is_covered: Array, is_in_range: Array) -> _Brackets:
    """Bracket the intervals. `is_covered` marks where a prediction interval contains a reading."""
    point_count = len(is_in_range)
    points, segments = np.arange(point_count), np.arange(point_count - 1)
    # In the training range every covered point counts. Outside it, only contiguous ones do.
    is_covered_inside = is_covered & is_in_range
    first = np.minimum(
        _find_first(crosses, segments, point_count) + 1,
        _find_first(is_covered_inside, points, point_count),
    )[:, None]
    last = np.maximum(_find_last(crosses, segments), _find_last(is_covered_inside, points))[:, None]
    return _Brackets(
        below=_find_last(~is_covered & (points < first), points),
        above=_find_first(~is_covered & (points > last), points, point_count),
        is_empty=last[:, 0] < 0,
        has_gap=(~is_covered & (points > first) & (points < last)).any(axis=1),
    )


def _find_first(mask: Array, indices: Ints, default: int) -> Ints:
    return np.asarray(np.where(mask, indices, default).min(axis=1))


def _find_last(mask: Array, indices: Ints) -> Ints:
    return np.asarray(np.where(mask, indices, -1).max(axis=1))


def _find_roots(function: Callable[[Floats], Floats], left: Floats, right: Floats) -> Floats:
    """Return a root in each bracket [`left`, `right`], by vectorized bisection."""
    left, right = np.nan_to_num(left), np.nan_to_num(right)
    at_left, at_right = function(left), function(right)
    for _ in range(BISECTION_STEPS):
        middle = (left + right) / 2
        at_middle = function(middle)
        moves_left = (at_middle > 0) == (at_left > 0)
        left, at_left = np.where(moves_left, [middle, at_middle], [left, at_left])
        right, at_right = np.where(moves_left, [right, at_right], [middle, at_middle])
    fraction = np.nan_to_num(at_left / (at_left - at_right)).clip(0, 1)
    return np.asarray(left + (right - left) * fraction)
