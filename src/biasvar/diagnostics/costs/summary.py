"""The realized cost of out-of-fold decisions, and its comparison with other policies."""

import math
from dataclasses import dataclass

import numpy as np

from biasvar.diagnostics.costs.cost_matrix import CostMatrix
from biasvar.diagnostics.remedies.ranking import MeanEstimator
from biasvar.metrics.base import FOLD_OVERLAP_INFLATION
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import Estimate, get_t_quantile
from biasvar.results.advice_record import MetricEffect
from biasvar.results.cost_records import (
    CONSTANT,
    COST_METRIC,
    CURRENT,
    RECOMMENDED,
    CostSummary,
    Policy,
    ThresholdCurve,
)
from biasvar.utils.arrays import Floats, Ints

# The curve has a threshold at each of so many quantiles of all rows and of the positive rows.
CURVE_QUANTILE_COUNT = 50


@dataclass(frozen=True, eq=False)
class CostMeter:
    """Measures decisions against `current`. Every prediction set has one prediction per row."""

    costs: CostMatrix
    # The best candidate's own predictions.
    current: PredictionSet
    compute_means: MeanEstimator

    def measure_effect(self, decisions: PredictionSet) -> MetricEffect:
        decisions, current_classes = self._align(decisions)
        values, rows = self.costs.values, decisions.row_indices
        before, after = (values[decisions.y_true, y] for y in (current_classes, decisions.y_pred))
        means = self.compute_means(rows, np.stack([before, after])).mean.tolist()
        change = Estimate.from_half_width(*self._estimate_mean(rows, after - before), -math.inf)
        return MetricEffect(COST_METRIC, means[0], means[1], *change)

    def summarize(
        self, decisions: PredictionSet, own: PredictionSet | None, threshold: Estimate | None
    ) -> CostSummary:
        """`own` has the probabilities that the model's rule reads, or is None without a rule."""
        costs, effect = self.costs, self.measure_effect(decisions)
        decisions, current_classes = self._align(decisions)
        order, positive = costs.sorted_indices, costs.positive_index
        if positive is not None:
            order = [positive, 1 - positive]
        names = [str(costs.labels[index]) for index in order]
        policies = [
            self._build_policy(RECOMMENDED, decisions, decisions.y_pred, order),
            self._build_policy(CURRENT, decisions, current_classes, order),
        ]
        for index, name in zip(order, names, strict=True):
            y_pred = np.full(len(decisions), index)
            policies.append(self._build_policy(CONSTANT, decisions, y_pred, order, name))
        return CostSummary(
            classes=tuple(names),
            matrix=_reorder_matrix(costs.values, order),
            rows=len(decisions),
            cost=policies[0].cost,
            cost_low=policies[0].cost_low,
            cost_high=policies[0].cost_high,
            saving=-effect.change,
            saving_low=-effect.change_high,
            saving_high=-effect.change_low,
            policies=tuple(policies),
            has_rule=own is not None,
            positive=None if positive is None else names[0],
            bayes_threshold=None if positive is None else costs.bayes_threshold,
            threshold=threshold.value if threshold else None,
            curve=self._build_curve(own, threshold.value) if own and threshold else None,
        )

    def _align(self, decisions: PredictionSet) -> tuple[PredictionSet, Ints]:
        """Return `decisions` on the rows that `current` has too, and its classes for them."""
        _, indices, current_indices = np.intersect1d(
            decisions.row_indices, self.current.row_indices, return_indices=True
        )
        return decisions.take(indices), self.current.y_pred[current_indices]

    def _estimate_mean(self, rows: Ints, values: Floats) -> tuple[float, float]:
        """Return the mean, and the half width of its confidence interval."""
        means = self.compute_means(rows, values)
        quantile = get_t_quantile(means.effective_count - 1)
        return float(means.mean), float(quantile * FOLD_OVERLAP_INFLATION * means.standard_error)

    def _build_policy(
        self,
        name: str,
        rows: PredictionSet,
        y_pred: Ints,
        order: list[int],
        label: str | None = None,
    ) -> Policy:
        row_costs = self.costs.values[rows.y_true, y_pred]
        cost = Estimate.from_log_scale(*self._estimate_mean(rows.row_indices, row_costs))
        confusion = np.zeros_like(self.costs.values)
        np.add.at(confusion, (rows.y_true, y_pred), rows.effective_weights)
        return Policy(name, *cost, _reorder_matrix(confusion / confusion.sum(), order), label)

    def _build_curve(self, predictions: PredictionSet, threshold: float) -> ThresholdCurve | None:
        positive = self.costs.positive_index
        assert positive is not None
        probabilities = predictions.response[:, positive]
        weights = predictions.effective_weights / predictions.effective_weights.sum()
        positive_weights = weights * (predictions.y_true == positive)
        if not positive_weights.any():
            return None
        levels = np.linspace(0, 1, CURVE_QUANTILE_COUNT + 1)
        samples = probabilities, probabilities[positive_weights > 0]
        quantiles = [np.quantile(sample, levels, method="lower") for sample in samples]
        thresholds = np.unique(np.concatenate([*quantiles, [0.0, threshold]]))
        order = np.argsort(-probabilities)
        flagged_counts = np.searchsorted(-probabilities[order], -thresholds, side="right")
        flagged_costs, unflagged_costs = (
            weights * self.costs.values[predictions.y_true, index]
            for index in (positive, 1 - positive)
        )
        flagged, caught, added_cost = (
            np.append(0.0, values[order].cumsum())[flagged_counts]
            for values in (weights, positive_weights, flagged_costs - unflagged_costs)
        )
        columns = (
            thresholds,
            (unflagged_costs.sum() + added_cost).clip(0),
            np.divide(caught, flagged, out=np.zeros_like(caught), where=flagged > 0),
            caught / positive_weights.sum(),
        )
        return ThresholdCurve(*(tuple(column.tolist()) for column in columns))


def _reorder_matrix(matrix: Floats, order: list[int]) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, matrix[np.ix_(order, order)].tolist()))
