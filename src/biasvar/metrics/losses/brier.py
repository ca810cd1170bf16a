"""The Brier score: summed over classes, and halved for two classes, as in scikit-learn."""

import numpy as np

from biasvar.metrics.losses.base import ClassificationLoss, compute_class_dot
from biasvar.utils.arrays import Array, Floats


class Brier(ClassificationLoss):
    name = "brier"
    title = "Brier score"
    is_quadratic = True

    def compute_excess(self, predictions: Floats, truth: Floats) -> Floats:
        residuals = predictions - truth
        return compute_class_dot(residuals, residuals) * self._get_scale(truth)

    def compute_losses(self, predictions: Floats, y: Array) -> Floats:
        if predictions.shape[-1] == 2:  # the two residuals differ only in sign
            residuals = predictions[..., 1] - y
            return np.asarray(np.square(residuals))
        return super().compute_losses(predictions, y)

    def compute_noise(self, truth: Floats, std: Floats | float = 0.0) -> Floats:
        return compute_class_dot(truth, 1 - truth) * self._get_scale(truth)

    @staticmethod
    def _get_scale(probabilities: Floats) -> float:
        return 0.5 if probabilities.shape[-1] == 2 else 1.0
