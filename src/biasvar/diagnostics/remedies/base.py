"""A remedy: a changed model, with its out-of-fold losses."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from biasvar.evaluation.final_estimator.decision_rules import DecisionRule
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.results.advice_record import RecentWindow
lazy from biasvar.diagnostics.remedies.recipes.recipe import Recipe

# The code of a change to the decisions alone.
RULE_CODE = "threshold"


@dataclass(frozen=True, eq=False)
class Remedy:
    """The result of `action`. `code` is the code of its advice."""

    code: str
    action: str
    # With the predictions.
    out_of_fold: OutOfFoldLosses
    _: KW_ONLY
    # A change to the user's model has a recipe. The blend is an unfitted estimator.
    recipe: Recipe | None = None
    blend: Any = None
    # Sentences that follow the gain in the advice.
    detail: str = ""
    # For one step of the search, the model that it was added to. Otherwise that is the candidate.
    reference: OutOfFoldLosses | None = None
    # The recipe's own predictions. Those of `out_of_fold` mix several, to avoid selection bias.
    recipe_predictions: PredictionSet | None = None
    # By label, the weights that preserve the candidate's operating point.
    decision_weights: Mapping[Hashable, float] | None = None
    # The only rows that the model is fitted to. Without a recipe or a blend, it is the candidate.
    window: RecentWindow | None = None
    # With costs, what converts its probabilities to classes. A recipe's last change does the same.
    decision_rule: DecisionRule | None = None
    # Whether it is the candidate, with nothing changed but what that rule needs.
    is_rule_only: bool = False

    def build_model(self) -> Any:
        """Return the unfitted model, without `decision_rule`."""
        if self.recipe is None:
            return self.blend
        changes = self.recipe.changes[:-1] if self.decision_rule else self.recipe.changes
        return replace(self.recipe, changes=changes).build_model()

    @property
    def is_blend(self) -> bool:
        return self.blend is not None

    @property
    def is_step(self) -> bool:
        return self.reference is not None
