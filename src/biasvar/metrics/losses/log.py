"""The log loss, in nats. The central prediction is the normalized geometric mean."""

import math

import numpy as np

from biasvar.metrics.losses.base import (
    ClassificationLoss,
    compute_class_dot,
    normalize_probabilities,
)
from biasvar.utils.arrays import Floats


class LogLoss(ClassificationLoss):
    name = "log"
    title = "log loss"
    min_probability = 1e-6
    misclassification_cost = -math.log(min_probability) / 4

    def prepare(self, predictions: Floats) -> Floats:
        return normalize_probabilities(np.maximum(predictions, self.min_probability))

    def apply_link(self, predictions: Floats) -> Floats:
        return np.log(predictions)

    def apply_inverse_link(self, mean: Floats) -> Floats:
        return normalize_probabilities(np.exp(mean))

    def compute_excess(self, predictions: Floats, truth: Floats) -> Floats:
        return -compute_class_dot(truth, np.log(predictions)) - self.compute_noise(truth)

    def compute_noise(self, truth: Floats, std: Floats | float = 0.0) -> Floats:
        return -compute_class_dot(truth, np.log(np.maximum(truth, np.finfo(float).tiny)))
