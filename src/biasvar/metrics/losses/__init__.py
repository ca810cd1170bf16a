"""The losses that can be decomposed, one per module."""

from biasvar.metrics.losses.base import Loss
from biasvar.metrics.losses.brier import Brier
from biasvar.metrics.losses.gamma import Gamma
from biasvar.metrics.losses.log import LogLoss
from biasvar.metrics.losses.poisson import Poisson
from biasvar.metrics.losses.squared import Squared
from biasvar.metrics.losses.zero_one import ZeroOne
from biasvar.utils.checks import check_choice

LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (Squared(), Brier(), LogLoss(), ZeroOne(), Poisson(), Gamma())
}
# The defaults for regression, for predicted probabilities, and for predicted labels.
SQUARED = LOSSES["squared"]
BRIER = LOSSES["brier"]
ZERO_ONE = LOSSES["zero_one"]


def get_loss(name: str) -> Loss:
    return LOSSES[check_choice(name, "loss", LOSSES)]
