"""Evaluating the remedies for the best candidate: a search over its own variants, and the blend."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.operating_point import (
    has_operating_point,
    restore_operating_point,
)
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.evaluation.noise.reference_ensemble import ReferenceEnsemble
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.models.builtin import is_blend
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.results.error_patterns import MissedPattern
from biasvar.utils.errors import format_list
from biasvar.utils.timing.deadline import Deadline
lazy from biasvar.diagnostics.remedies.search.objective import Objective
lazy from biasvar.diagnostics.remedies.search.thresholds import can_tune_threshold, tune_threshold
lazy from biasvar.diagnostics.remedies.tuning import tune_candidate

# The description of the blend names the model types with at least this ensemble weight.
MIN_DESCRIBED_WEIGHT = 0.1


def evaluate_remedies(
    decomposition: SubsetDecomposition,
    best: str,
    missed: Sequence[MissedPattern],
    stage: str,
    deadline: Deadline,
    has_costs: bool = False,
) -> list[Remedy]:
    """Return the remedies for the candidate `best`, whose residuals have the patterns `missed`.

    With `has_costs`, their operating points are left for the costs to set.
    """
    fits = decomposition.fits
    remedies = list(evaluate_blend(decomposition, best))
    if best not in fits.reference_names:
        remedies[:0] = tune_candidate(decomposition, best, missed, stage, deadline)
    data, metric = fits.data, decomposition.metrics.selection_metric
    if data.labels is None or has_costs:
        return remedies
    if metric and not metric.needs_scores:  # it sets its own operating point
        return [_tune_decisions(r, decomposition) if r.is_blend else r for r in remedies]
    grid, index = decomposition.comparison.candidates.locate(best)
    model = grid.build_estimator(index) if isinstance(grid, EstimatorGrid) else None
    predictions = fits.scores[best].out_of_fold.get_predictions()
    if not has_operating_point(model, predictions, int(np.bincount(data.y).argmax())):
        return remedies
    return [restore_operating_point(remedy, predictions, data, fits.loss) for remedy in remedies]


def evaluate_blend(decomposition: SubsetDecomposition, best: str) -> Iterator[Remedy]:
    """Yield the remedy of switching to the blend, which the noise estimate has already fitted."""
    comparison, ensemble = decomposition.comparison, decomposition.fits.reference_ensemble
    grid, _ = comparison.candidates.locate(best)
    if is_blend(grid) or grid.requirements.is_pairwise:
        return
    if ensemble is None or not ensemble.blend_scores.is_finite:
        return
    texts = [
        column.name for column in comparison.table.unfiltered_profiles if column.role == "text"
    ]
    yield Remedy(
        "other_model",
        'Switch to the built-in model "blend"',
        ensemble.blend_scores.out_of_fold,
        blend=ensemble.build_blend(),
        detail=_describe_blend(ensemble, texts),
    )


def _tune_decisions(blend: Remedy, decomposition: SubsetDecomposition) -> Remedy:
    """Give the blend the best threshold for the user's metric, as the search gives a recipe."""
    fits = decomposition.fits
    objective = Objective(fits.loss, decomposition.metrics, fits.output_spec.probabilities)
    if not can_tune_threshold(fits.data, objective):
        return blend
    predictions = blend.out_of_fold.get_predictions()
    threshold, predictions = tune_threshold(fits.data, predictions, objective)
    return replace(
        blend,
        out_of_fold=OutOfFoldLosses.from_predictions(predictions, fits.loss),
        detail=f"{blend.detail} It predicts {threshold.describe()}.",
        decision_weights=threshold.decision_weights,
    )


def _describe_blend(ensemble: ReferenceEnsemble, text_names: Sequence[str]) -> str:
    weights = sorted(ensemble.weights_by_model_type.items(), key=lambda item: -item[1])
    terms = (f"{name} ({weight:.0%})" for name, weight in weights if weight >= MIN_DESCRIBED_WEIGHT)
    detail = f" The blend mainly uses {' and '.join(terms)}."
    if text_names:
        names = format_list(text_names)
        detail += f" It also reads the text in {names}, which your model is not given."
    return detail
