"""The decision threshold of a binary classifier, evaluated from out-of-fold probabilities."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.diagnostics.remedies.proposals.context import round_to_two_digits
from biasvar.diagnostics.remedies.recipes.edits import wrap_model
from biasvar.diagnostics.remedies.recipes.expressions import Symbol, is_literal
from biasvar.diagnostics.remedies.recipes.recipe import Change, Layer
from biasvar.diagnostics.remedies.search.objective import Objective, assign_parts
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers.metric_lookup import infer_positive_class
from biasvar.utils.arrays import Floats

# The thresholds that are tried predict the rarer class for these multiples of its frequency.
RATE_FACTORS = (0.5, 0.7, 1.0, 1.3, 1.7, 2.3, 3.0, 4.5)
MAX_RATE = 0.9


@dataclass(frozen=True, eq=False)
class Threshold:
    """The class `positive_index` of `data` is predicted if its probability is at least `value`."""

    data: Dataset
    positive_index: int
    value: float

    @classmethod
    def from_weights(cls, data: Dataset, weights: Floats) -> Threshold:
        """Return the threshold that maximizes the probabilities times `weights`, which sum to 1."""
        assert data.labels is not None
        index = infer_positive_class(data.y, data.labels)
        if index is None or not is_literal(data.labels.tolist()[index]):
            index = int(np.argsort(data.labels)[1])  # scikit-learn's default
        value = float(weights[1 - index])
        # Two digits of the distance from 0 or 1, whichever is nearer.
        distance = round_to_two_digits(min(value, 1 - value))
        return cls(data, index, distance if value < 0.5 else round(1 - distance, 12))

    @property
    def labels(self) -> list[Hashable]:
        assert self.data.labels is not None
        return list(self.data.labels.tolist())

    @property
    def decision_weights(self) -> dict[Hashable, float]:
        weights = self.value, 1 - self.value
        return {label: weights[i == self.positive_index] for i, label in enumerate(self.labels)}

    def describe(self) -> str:
        return f"{self.labels[self.positive_index]} if its probability is at least {self.value:g}"

    def apply(self, predictions: PredictionSet) -> PredictionSet:
        is_positive = predictions.response[:, self.positive_index] >= self.value
        y_pred = np.where(is_positive, self.positive_index, 1 - self.positive_index)
        return replace(predictions, y_pred=y_pred)

    def build_change(self) -> Change:
        label = self.labels[self.positive_index]
        edit = wrap_model(
            Symbol("sklearn.model_selection", "FixedThresholdClassifier"),
            threshold=self.value,
            **({"pos_label": label} if is_literal(label) else {}),
            response_method="predict_proba",
        )
        return Change("threshold", f"predict {self.describe()}", Layer.OUTPUT, (edit,))


def can_tune_threshold(data: Dataset, objective: Objective) -> bool:
    """Return whether the objective is a metric of two predicted classes with probabilities."""
    metric = objective.metrics.selection_metric
    is_binary = data.labels is not None and len(data.labels) == 2
    return is_binary and objective.has_probabilities and bool(metric and not metric.needs_scores)


def tune_threshold(
    data: Dataset, predictions: PredictionSet, objective: Objective
) -> tuple[Threshold, PredictionSet]:
    """Return the best threshold, and each part's predictions at the best for the other parts."""
    frequencies = np.bincount(predictions.y_true, minlength=2) / len(predictions)
    rare = int(frequencies.argmin())
    rates = (np.array(RATE_FACTORS) * frequencies[rare]).clip(max=MAX_RATE)
    thresholds = [
        Threshold.from_weights(data, np.roll([1 - value, value], rare))
        for value in np.quantile(predictions.response[:, rare], 1 - rates)
    ]

    def select_threshold(rows: PredictionSet) -> Threshold:
        return min(thresholds, key=lambda one: objective.compute_value(one.apply(rows)))

    best = select_threshold(predictions)
    y_pred, parts = best.apply(predictions).y_pred, assign_parts(predictions)
    for part in np.unique(parts) if np.ptp(parts) else ():
        threshold = select_threshold(predictions.take(parts != part))
        y_pred[parts == part] = threshold.apply(predictions.take(parts == part)).y_pred
    return best, replace(predictions, y_pred=y_pred)
