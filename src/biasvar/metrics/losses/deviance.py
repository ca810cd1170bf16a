"""The base class of the Poisson and gamma deviances."""

from typing import Self

import numpy as np

from biasvar.data.problems.distributions import NORMAL
from biasvar.metrics.losses.base import RegressionLoss
from biasvar.utils.arrays import Array, Floats

# A prediction of 0 or less is replaced by this fraction of the target's mean.
FLOOR_FRACTION = 1e-4


class PositiveDeviance(RegressionLoss):
    """A deviance that needs positive predictions, scaled as in scikit-learn."""

    needs_positive = True

    def __init__(self, floor: float = FLOOR_FRACTION) -> None:
        self.floor = floor

    def bind_target(self, y: Array) -> Self:
        self.check_target(y)
        return type(self)(FLOOR_FRACTION * float(y.mean()))

    def prepare(self, predictions: Floats) -> Floats:
        return np.where(predictions <= 0, self.floor, predictions)

    def compute_noise(self, truth: Floats, std: Floats | float = 0.0) -> Floats:
        return NORMAL.compute_expected_score(self.compute_losses, truth, std + np.zeros_like(truth))
