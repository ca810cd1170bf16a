"""Searching for an improved version of the user's model, and describing the outcome as remedies."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from biasvar.data.splitters.subset_splitter import FOLD_LEVEL
from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.proposals.context import ProposalContext
from biasvar.diagnostics.remedies.recipes.origin import build_origin
from biasvar.diagnostics.remedies.recipes.recipe import Recipe
from biasvar.diagnostics.remedies.search.budget import SearchBudget
from biasvar.diagnostics.remedies.search.candidates import SearchCandidate
from biasvar.diagnostics.remedies.search.objective import Objective
from biasvar.diagnostics.remedies.search.staged_search import StagedSearch
from biasvar.diagnostics.remedies.search.trial_runner import TrialRunner
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.results.error_patterns import MissedPattern
from biasvar.results.formatting import to_sentence_case
from biasvar.utils.timing.deadline import Deadline

TUNE = "tune the hyperparameters"
# The action lists up to this many new values. More are listed after the gain.
MAX_ACTION_PARAMETERS = 2


def tune_candidate(
    decomposition: SubsetDecomposition,
    label: str,
    missed: Sequence[MissedPattern],
    stage: str,
    deadline: Deadline,
) -> list[Remedy]:
    """Return the best recipe for the candidate `label`, and then the steps that it does not use."""
    comparison, fits, metrics = decomposition.comparison, decomposition.fits, decomposition.metrics
    if (origin := build_origin(comparison, label)) is None:
        return []
    scores, components = fits.scores[label], decomposition.components[label]
    budget = SearchBudget.from_splitter(
        fits.splitter, origin.estimator, math.prod(fits.output_spec.shape)
    )
    context = ProposalContext(
        fits.data,
        fits.loss,
        metric_name=metrics.selection_metric.name if metrics.selection_metric else "",
        is_overfitting=components.variance.value > components.bias_sq.value,
        is_fast=budget.is_fast,
    )
    objective = Objective(fits.loss, metrics, fits.output_spec.probabilities)
    original = scores.out_of_fold.get_predictions().select_first_repeat()
    runner = TrialRunner(comparison, metrics, original, fits.fit_seconds)
    train_error = float(scores.train_errors[FOLD_LEVEL])
    search = StagedSearch(origin, train_error, context, budget, objective, runner)
    search.run(missed, f"{stage}-search", deadline)
    candidates = search.candidates
    if not any(candidate.complete for candidate in candidates[1:]):
        return []
    best = objective.select_finalist(candidates)
    predictions = objective.cross_fit_choice(candidates, best)
    out_of_fold = OutOfFoldLosses.from_predictions(predictions, fits.loss)
    return [
        _describe_best(best, out_of_fold, objective, len(candidates) - 1),
        *_describe_unused_steps(candidates, best, objective),
    ]


def _describe_best(
    best: SearchCandidate, out_of_fold: OutOfFoldLosses, objective: Objective, setting_count: int
) -> Remedy:
    recipe = best.recipe
    if best.trial is None:
        action = f"Search {setting_count} variants of the model"
        return Remedy("simpler", action, out_of_fold, recipe=recipe)
    clauses = [TUNE] * bool(recipe.parameters) + [change.action for change in recipe.changes]
    action = " and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
    detail = "".join(f" {change.cause}" for change in recipe.changes if change.cause)
    if values := _format_parameters(recipe):
        if len(clauses) == 1 and len(recipe.parameters) <= MAX_ACTION_PARAMETERS:
            action += f": set {values}"
        else:
            detail += f" It sets {values}."
    code = _choose_code(best, objective)
    return Remedy(
        code,
        to_sentence_case(action),
        out_of_fold,
        recipe=recipe,
        detail=detail,
        recipe_predictions=best.complete,
    )


def _format_parameters(recipe: Recipe) -> str:
    """Return the new values, under the names that the user's model has for them."""
    parameters = recipe.qualify_parameters(recipe.parameters)
    if not recipe.origin.has_user_structure:
        parameters = {name.rpartition("__")[2]: value for name, value in parameters.items()}
    return ", ".join(f"{name}={value!r}" for name, value in parameters.items())


def _choose_code(best: SearchCandidate, objective: Objective) -> str:
    """Return the code of the step that gained most, of those that led to `best`."""
    lineage = [best]
    while trial := lineage[-1].trial:
        lineage.append(trial.parent)
    score = objective.score_screening
    child, parent = max(pairwise(lineage), key=lambda pair: score(pair[1]) - score(pair[0]))
    if child.trial and child.trial.change:
        return child.trial.change.code
    return "simpler" if child.train_error > parent.train_error else "more_flexible"


def _describe_unused_steps(
    candidates: Sequence[SearchCandidate], best: SearchCandidate, objective: Objective
) -> Iterator[Remedy]:
    """Yield each other change at its best, beside the model that it was added to."""
    seen = {change.action for change in best.recipe.changes}
    # The best threshold differs between models, and only that of the best is of interest.
    candidates = [c for c in candidates if all(x.code != "threshold" for x in c.recipe.changes)]
    for candidate in sorted(candidates, key=objective.score_screening):
        if not (trial := candidate.trial) or not (change := trial.change):
            continue
        if change.action not in seen:
            seen.add(change.action)
            new, old = (
                OutOfFoldLosses.from_predictions(one.screening, objective.loss)
                for one in (candidate, trial.parent)
            )
            action = to_sentence_case(change.action)
            yield Remedy(change.code, action, new, recipe=candidate.recipe, reference=old)
