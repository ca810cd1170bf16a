"""A model's decision rule under a cost matrix, and its out-of-fold decisions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from biasvar.diagnostics.costs.cost_matrix import CostMatrix
from biasvar.diagnostics.costs.platt_scaling import PlattScaling
from biasvar.diagnostics.remedies.search.objective import CROSS_FIT_PART_COUNT, assign_parts
from biasvar.evaluation.final_estimator.decision_rules import (
    DecisionRule,
    MinimumCostRule,
    ThresholdRule,
)
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import Estimate
from biasvar.utils.arrays import Array, Floats, Ints

# The smoothed cost is a mean over so many cost matrices, whose rows are scaled by log-normal
# factors. SMOOTHING_STD is the standard deviation of their logarithms.
SMOOTHING_COUNT, SMOOTHING_STD = 32, 1.0


@dataclass(frozen=True, eq=False)
class DecisionMaker:
    """Decides by `costs`. With two classes, the probabilities are calibrated first."""

    costs: CostMatrix
    # The time of each row of the table, if it is a time series.
    time: Array | None = None

    def fit_threshold(self, predictions: PredictionSet) -> Estimate | None:
        """Return the model's own probability that is calibrated to the Bayes threshold."""
        if (index := self.costs.positive_index) is None:
            return None
        threshold = PlattScaling.fit(predictions, index).invert(self.costs.bayes_threshold)
        return Estimate(*map(round_threshold, threshold))

    def build_rule(self, threshold: Estimate | None) -> DecisionRule:
        costs = self.costs
        if threshold is None or costs.positive_index is None:
            order = costs.sorted_indices
            values = costs.values[np.ix_(order, order)].tolist()
            return MinimumCostRule(tuple(costs.labels[i] for i in order), tuple(map(tuple, values)))
        return ThresholdRule(costs.labels, costs.positive_index, threshold.value)

    def cross_fit_calibration(self, predictions: PredictionSet) -> PredictionSet:
        """Return the decisions and the probabilities of calibrations that other rows fitted."""
        costs, probabilities = self.costs, predictions.response.copy()
        if (index := costs.positive_index) is None:
            y_pred = (probabilities @ costs.values).argmin(axis=1)
            return replace(predictions, y_pred=y_pred, y_proba=probabilities)
        for is_train, is_test in self._iter_splits(predictions):
            if is_train.any():
                scaling = PlattScaling.fit(predictions.take(is_train), index)
                probabilities[is_test, index] = scaling.transform(probabilities[is_test, index])
        probabilities[:, 1 - index] = 1 - probabilities[:, index]
        rule = ThresholdRule(costs.labels, index, round_threshold(costs.bayes_threshold))
        y_pred = rule.predict_indices(probabilities)
        return replace(predictions, y_pred=y_pred, y_proba=probabilities)

    def compute_smoothed_costs(self, calibrated: PredictionSet) -> OutOfFoldLosses:
        """Return each row's mean cost under matrices near `costs`, each with its own decisions.

        Like the cost itself, this is a proper scoring rule. It is less noisy, since a row near the
        threshold does not switch between the full cost of an error and none.
        """
        losses = np.zeros(len(calibrated))
        for factors in self._class_factors:
            values = self.costs.values * factors[:, None]
            losses += values[calibrated.y_true, (calibrated.response @ values).argmin(axis=1)]
        return OutOfFoldLosses(calibrated.row_indices, losses / SMOOTHING_COUNT)

    @cached_property
    def _class_factors(self) -> Floats:
        """A Latin hypercube sample with a column for each class. Two classes get opposite ones."""
        quantiles = ndtri((np.arange(SMOOTHING_COUNT) + 0.5) / SMOOTHING_COUNT)
        rng, class_count = np.random.default_rng(0), len(self.costs.labels)
        if class_count == 2:
            logs = np.column_stack([quantiles, -quantiles]) / np.sqrt(2)
        else:
            logs = np.column_stack([rng.permutation(quantiles) for _ in range(class_count)])
        return np.asarray(np.exp(SMOOTHING_STD * logs))

    def _iter_splits(self, predictions: PredictionSet) -> Iterator[tuple[Array, Array]]:
        """Yield masks of training and test rows. In a time series, the former are earlier."""
        parts = (
            assign_parts(predictions) if self.time is None else self._assign_periods(predictions)
        )
        for part in np.unique(parts):
            yield (parts != part if self.time is None else parts < part), parts == part

    def _assign_periods(self, predictions: PredictionSet) -> Ints:
        assert self.time is not None
        times = self.time[predictions.row_indices]
        return np.asarray(np.sort(times).searchsorted(times) * CROSS_FIT_PART_COUNT // len(times))


def round_threshold(value: float) -> float:
    """Keep three digits of the distance from 0 or 1, so that the printed value is the one used."""
    if value > 1:
        return value
    distance = float(f"{min(value, 1 - value):.3g}")
    return distance if value < 0.5 else round(1 - distance, 15)
