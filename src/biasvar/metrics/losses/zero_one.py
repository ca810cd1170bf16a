"""The 0-1 loss, decomposed as by James (2003). The central prediction is the mode."""

import numpy as np

from biasvar.metrics.losses.base import (
    ClassificationLoss,
    compute_class_dot,
    normalize_probabilities,
)
from biasvar.utils.arrays import Floats


class ZeroOne(ClassificationLoss):
    name = "zero_one"
    title = "0-1 loss"
    needs_probabilities = False
    variance_is_signed = True

    def prepare(self, predictions: Floats) -> Floats:
        return self.apply_inverse_link(predictions)

    def apply_inverse_link(self, mean: Floats) -> Floats:
        # Tied classes share the vote, so that the order of the labels does not matter.
        top = mean.max(axis=-1, keepdims=True)
        return normalize_probabilities(np.where(np.isnan(top), np.nan, mean >= top - 1e-12))

    def compute_excess(self, predictions: Floats, truth: Floats) -> Floats:
        return np.asarray(truth.max(axis=-1) - compute_class_dot(predictions, truth))

    def compute_noise(self, truth: Floats, std: Floats | float = 0.0) -> Floats:
        return np.asarray(1 - truth.max(axis=-1))

    def compute_disagreement(self, first: Floats, second: Floats) -> Floats:
        return 1 - compute_class_dot(first, second)
