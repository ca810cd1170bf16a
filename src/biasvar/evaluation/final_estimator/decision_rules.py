"""Rules that convert class probabilities to predicted classes."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from biasvar.utils.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class DecisionRule(ABC):
    labels: tuple[Hashable, ...]

    @abstractmethod
    def predict_indices(self, probabilities: Floats) -> Ints:
        """Return indices into `labels`, which also orders the columns of `probabilities`."""

    def predict_labels(self, probabilities: Floats, classes: Array) -> Array:
        """Return the labels for a model with these `classes`, which may lack some of `labels`."""
        indices = [self.labels.index(label) for label in classes.tolist()]
        aligned = np.zeros((len(probabilities), len(self.labels)))
        aligned[:, indices] = probabilities
        dtype = classes.dtype if len(indices) == len(self.labels) else object
        return np.asarray(np.array(self.labels, dtype)[self.predict_indices(aligned)])


@dataclass(frozen=True)
class ThresholdRule(DecisionRule):
    """Predicts the class `positive_index` if its probability is at least `threshold`."""

    positive_index: int
    threshold: float

    def predict_indices(self, probabilities: Floats) -> Ints:
        is_positive = probabilities[:, self.positive_index] >= self.threshold
        return np.where(is_positive, self.positive_index, 1 - self.positive_index)


@dataclass(frozen=True)
class MinimumCostRule(DecisionRule):
    """Predicts the class with the lowest expected cost under `costs[actual][predicted]`."""

    costs: tuple[tuple[float, ...], ...]

    def predict_indices(self, probabilities: Floats) -> Ints:
        return np.asarray((probabilities @ np.array(self.costs)).argmin(axis=1))
