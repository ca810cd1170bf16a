"""What the proposals know about the table and the budget."""

from dataclasses import dataclass
from typing import Any

from biasvar.data.dataset import Dataset
from biasvar.metrics.losses.base import Loss


@dataclass(frozen=True, eq=False)
class ProposalContext:
    data: Dataset
    loss: Loss
    # The name of the metric to optimize, or "" for the loss.
    metric_name: str
    # Whether the model's variance exceeds its bias².
    is_overfitting: bool
    # Whether its fits are known to be quick, so that the search can afford more and longer ones.
    is_fast: bool


def is_from_modules(estimator: Any, *modules: str) -> bool:
    return any(base_class.__module__.startswith(modules) for base_class in type(estimator).__mro__)


def round_to_two_digits(value: float) -> float:
    return float(f"{value:.2g}")
