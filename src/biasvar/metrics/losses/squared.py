"""The squared error."""

import numpy as np

from biasvar.metrics.losses.base import RegressionLoss
from biasvar.utils.arrays import Floats


class Squared(RegressionLoss):
    name = "squared"
    title = "squared error"
    is_quadratic = True

    def apply_link(self, predictions: Floats) -> Floats:
        return predictions

    def apply_inverse_link(self, mean: Floats) -> Floats:
        return mean

    def compute_excess(self, predictions: Floats, truth: Floats) -> Floats:
        residuals = predictions - truth
        return np.square(residuals, out=residuals)

    def compute_noise(self, truth: Floats, std: Floats | float = 0.0) -> Floats:
        return np.zeros_like(truth) + std**2

    def compute_disagreement(self, first: Floats, second: Floats) -> Floats:
        return self.compute_excess(first, second) / 2
