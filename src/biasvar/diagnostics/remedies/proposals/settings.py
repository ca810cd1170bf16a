"""A setting of hyperparameters to evaluate."""

from dataclasses import dataclass, field
from typing import NamedTuple

from biasvar.diagnostics.remedies.recipes.recipe import Parameters


class Path(NamedTuple):
    """Values of one hyperparameter, in ascending order, that a shortcut may fit together."""

    name: str
    values: tuple[float, ...]
    # Those to fit separately if no shortcut applies, the most promising first.
    fallback_values: tuple[float, ...] = ()


@dataclass(frozen=True)
class Setting:
    """Values for the final estimator, by standard name."""

    parameters: Parameters = field(default_factory=dict)
    path: Path | None = None
    # The fit time relative to that of the estimator that it was proposed for.
    relative_cost: float = 1.0
