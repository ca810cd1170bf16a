"""The Poisson deviance, for counts and rates. The central prediction is the geometric mean."""

import numpy as np

from biasvar.metrics.losses.deviance import PositiveDeviance
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.errors import InputError


class Poisson(PositiveDeviance):
    name = "poisson"
    title = "Poisson deviance"

    def check_target(self, y: Array) -> None:
        if y.min() < 0 or not y.any():
            raise InputError(
                "The Poisson deviance needs a target of counts or rates, none negative and not "
                f"all 0, but its minimum is {y.min():g}. Correct that, or use the loss squared."
            )

    def apply_link(self, predictions: Floats) -> Floats:
        return np.log(predictions)

    def apply_inverse_link(self, mean: Floats) -> Floats:
        return np.exp(mean)

    def compute_excess(self, predictions: Floats, truth: Floats) -> Floats:
        ratios = np.where(truth > 0, truth, predictions) / predictions
        deviances = 2 * (truth * np.log(ratios) - truth + predictions)
        return np.asarray(np.maximum(deviances, 0))
