"""Conformalized quantiles: a mixture of three estimates of the bounds, plus a calibrated margin."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from biasvar.evaluation.prediction_intervals.quantile_forest import ForestOutput, QuantileForest
from biasvar.evaluation.prediction_intervals.residuals import ResidualSample
from biasvar.utils.arrays import Floats

# The candidate weights of the estimates in `_estimate_bounds`, in steps of 1/4.
MIXTURES = np.array([steps for steps in product(range(5), repeat=3) if sum(steps) == 4]) / 4
# With fewer rows expected outside their interval, choosing a mixture would overfit those rows.
MIN_EXPECTED_MISSES = 10
BATCH_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class ConformalIntervals:
    sample: ResidualSample
    forest: QuantileForest
    out_of_bag: ForestOutput
    # The lowest and highest possible target.
    limits: tuple[float, float]

    @classmethod
    def fit(
        cls, sample: ResidualSample, limits: tuple[float, float], seed: int
    ) -> ConformalIntervals:
        return cls(sample, *QuantileForest.fit(sample, seed), limits)

    @property
    def max_level(self) -> float:
        """The highest level with finite bounds: a new row may exceed all the calibration rows."""
        count = self.sample.effective_count
        return count / (count + 1)

    def predict_bounds(self, X: Floats, y_pred: Floats, level: float) -> Floats:
        """Return the lower and the upper bounds, in an array of shape (2, rows)."""
        if level > self.max_level:
            return np.repeat(np.array(self.limits)[:, None], len(y_pred), axis=1)
        tails = np.array([1 - level, 1 + level]) / 2
        pooled = self._compute_quantile(self.sample.residuals / self.out_of_bag.scales, tails)
        estimates = self._estimate_bounds(self.out_of_bag, self.sample.y_pred, tails, pooled)
        mixture = self._select_mixture(estimates, level)
        margin = self._calibrate_margin(np.tensordot(mixture, estimates, 1), level)
        bounds = np.empty((2, len(y_pred)))
        for start in range(0, len(y_pred), BATCH_ROWS):
            rows = slice(start, start + BATCH_ROWS)
            output = self.forest.predict(X[rows])
            estimates = self._estimate_bounds(output, y_pred[rows], tails, pooled)
            margins = np.outer([-margin, margin], output.scales)
            bounds[:, rows] = np.tensordot(mixture, estimates, 1) + margins
        low, high = bounds.clip(*self.limits)
        return np.array([np.minimum(low, y_pred), np.maximum(high, y_pred)])

    def _compute_quantile(self, values: Floats, probabilities: Floats | float) -> Floats:
        weights = self.sample.weights
        return np.asarray(
            np.quantile(values, probabilities, weights=weights, method="inverted_cdf")
        )

    def _estimate_bounds(
        self, output: ForestOutput, y_pred: Floats, tails: Floats, pooled: Floats
    ) -> Floats:
        """Return three estimates of the quantiles `tails`, in an array of shape (3, 2, rows)."""
        # The forest cannot follow a prediction beyond those that it was fitted to.
        extrapolation = y_pred - y_pred.clip(self.sample.y_pred.min(), self.sample.y_pred.max())
        return np.array(
            [
                y_pred + np.outer(pooled, output.scales),
                y_pred + output.residuals.compute_quantiles(tails),
                extrapolation + output.targets.compute_quantiles(tails),
            ]
        )

    def _select_mixture(self, estimates: Floats, level: float) -> Floats:
        """Return the weights with the lowest out-of-bag interval score."""
        if self.sample.effective_count * (1 - level) < MIN_EXPECTED_MISSES:
            return np.array([1.0, 0.0, 0.0])
        low, high = np.tensordot(MIXTURES, estimates, 1).clip(*self.limits).swapaxes(0, 1)
        y = self.sample.data.y
        scores = high - low + 2 / (1 - level) * ((low - y).clip(0) + (y - high).clip(0))
        return np.asarray(MIXTURES[(scores @ self.sample.weights).argmin()])

    def _calibrate_margin(self, bounds: Floats, level: float) -> float:
        """Return the multiple of each row's scale by which `bounds` must widen to reach `level`."""
        y, residuals = self.sample.data.y, self.sample.residuals
        # An interval always contains its prediction, so only the bound on the target's side counts.
        distances = np.select(
            [residuals < 0, residuals > 0], [bounds[0] - y, y - bounds[1]], -np.inf
        )
        return float(
            self._compute_quantile(distances / self.out_of_bag.scales, level / self.max_level)
        )
