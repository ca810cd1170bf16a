"""The units of the search: trials to fit, and the candidates that they yield."""

from dataclasses import dataclass, field

from biasvar.diagnostics.remedies.proposals.settings import Path
from biasvar.diagnostics.remedies.recipes.recipe import Change, Recipe
from biasvar.metrics.prediction_set import PredictionSet


@dataclass(frozen=True, eq=False)
class Trial:
    """A recipe, alone or at each value of a `path`. It takes one fit in each fold."""

    recipe: Recipe
    parent: SearchCandidate = field(repr=False)
    # What it adds to `parent`, or None for new hyperparameters.
    change: Change | None = None
    path: Path | None = None
    # The fit time relative to that of the original model.
    relative_cost: float = 1.0

    def list_recipes(self) -> list[Recipe]:
        if self.path is None:
            return [self.recipe]
        return [self.recipe.with_parameters({self.path.name: value}) for value in self.path.values]


@dataclass(eq=False)
class SearchCandidate:
    """A recipe with its out-of-fold predictions."""

    recipe: Recipe
    # None for the original model.
    trial: Trial | None
    screening: PredictionSet
    train_error: float
    # For a finalist: the predictions for the screening rows, and then for the confirmation rows.
    complete: PredictionSet | None = None

    @property
    def relative_cost(self) -> float:
        return 1.0 if self.trial is None else self.trial.relative_cost
