"""The gamma deviance, for positive amounts. The central prediction is the harmonic mean."""

import numpy as np

from biasvar.metrics.losses.deviance import PositiveDeviance
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.errors import InputError


class Gamma(PositiveDeviance):
    name = "gamma"
    title = "gamma deviance"

    def check_target(self, y: Array) -> None:
        if y.min() <= 0:
            raise InputError(
                f"The gamma deviance needs a target above 0, but its minimum is {y.min():g}. Leave "
                "out such rows, or use the loss poisson, which takes zeros."
            )

    def apply_link(self, predictions: Floats) -> Floats:
        return 1 / predictions

    def apply_inverse_link(self, mean: Floats) -> Floats:
        return 1 / mean

    def compute_excess(self, predictions: Floats, truth: Floats) -> Floats:
        ratios = truth / predictions
        return np.maximum(2 * (ratios - 1 - np.log(ratios)), 0)
