"""A decision rule as part of a remedy: in its action, and in its snippet."""

from dataclasses import replace

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.diagnostics.remedies.base import RULE_CODE, Remedy
from biasvar.diagnostics.remedies.recipes.edits import wrap_model
from biasvar.diagnostics.remedies.recipes.expressions import Symbol, is_literal
from biasvar.diagnostics.remedies.recipes.recipe import Change, Layer
from biasvar.diagnostics.remedies.search.thresholds import Threshold
from biasvar.evaluation.final_estimator.decision_rules import (
    DecisionRule,
    MinimumCostRule,
    ThresholdRule,
)
from biasvar.results.formatting import to_sentence_case


def attach_rule(remedy: Remedy, rule: DecisionRule, data: Dataset) -> Remedy:
    change = _build_change(rule, data)
    recipe = remedy.recipe
    # Without a change, a recipe only reports that the search found nothing.
    if recipe and not (recipe.change_count or remedy.is_rule_only):
        return remedy
    action = ", and ".join(filter(None, [remedy.action, change.action]))
    return replace(
        remedy,
        action=to_sentence_case(action),
        recipe=recipe and recipe.with_change(change),
        decision_rule=rule,
    )


def _build_change(rule: DecisionRule, data: Dataset) -> Change:
    if isinstance(rule, MinimumCostRule):
        costs = [list(row) for row in rule.costs]
        edit = wrap_model(Symbol("biasvar", "MinimumCostClassifier"), costs=costs)
        action = "predict the class with the lowest expected cost"
        return Change(RULE_CODE, action, Layer.OUTPUT, (edit,))
    assert isinstance(rule, ThresholdRule)
    threshold = Threshold(data, rule.positive_index, rule.threshold)
    change, label = threshold.build_change(), rule.labels[rule.positive_index]
    if not is_literal(label) and rule.positive_index != np.argsort(np.array(rule.labels))[1]:
        # Without `pos_label`, the threshold applies to the other class.
        edits = Threshold(data, 1 - rule.positive_index, 1 - rule.threshold).build_change().edits
        change = replace(change, edits=edits)
    if not 0 < rule.threshold <= 1:
        return replace(change, action=f"{'never' if rule.threshold else 'always'} predict {label}")
    return change
