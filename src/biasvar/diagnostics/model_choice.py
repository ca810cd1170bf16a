"""The model that a diagnosis returns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.ranking import RankedRemedy
from biasvar.evaluation.decomposition.shared_fits import SharedFits
from biasvar.evaluation.final_estimator.final_fit import FinalFit
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.models.builtin import BLEND
from biasvar.models.model_resolution import resolve_grids


def build_candidate_fit(comparison: TableComparison, fits: SharedFits, best: str) -> FinalFit:
    """Return the fit of the candidate `best`, without any remedy."""
    # A time limit's sample does not apply, since the model is fitted after the call.
    final_fit = FinalFit.from_comparison(
        comparison.original, comparison.candidates.extract_grid(best)
    )
    if fits.reference_names.get(best) != BLEND or not fits.reference_ensemble:
        return final_fit
    # Its ensemble weights are already fitted, so the final fit needs no cross-validation.
    return _build_blend_fit(comparison, fits.reference_ensemble.build_blend())


def build_final_fits(
    comparison: TableComparison, fits: SharedFits, best: str, remedies: Sequence[RankedRemedy]
) -> tuple[FinalFit, FinalFit | None]:
    """Return the fit of the first remedy. If that is the blend, also return the tuned model's."""
    improvements = [entry.remedy for entry in remedies if entry.is_improvement]
    tuned_fit = build_candidate_fit(comparison, fits, best)
    # The decision rule alone may follow a better version of the user's model.
    if remedy := next((one for one in improvements if not one.is_blend), None):
        if remedy.recipe:
            [grid] = resolve_grids(remedy.build_model())
            tuned_fit = replace(tuned_fit, grid=grid, decision_weights=remedy.decision_weights)
        tuned_fit = _apply_window_and_rule(tuned_fit, remedy)
    if not improvements or not improvements[0].is_blend:
        return tuned_fit, None
    blend_fit = _build_blend_fit(comparison, improvements[0].build_model())
    blend_fit = replace(blend_fit, decision_weights=improvements[0].decision_weights)
    return _apply_window_and_rule(blend_fit, improvements[0]), tuned_fit


def _apply_window_and_rule(final_fit: FinalFit, remedy: Remedy) -> FinalFit:
    window_fraction = remedy.window.fraction if remedy.window else None
    return replace(final_fit, window_fraction=window_fraction, decision_rule=remedy.decision_rule)


def _build_blend_fit(comparison: TableComparison, blend: Any) -> FinalFit:
    final_fit = FinalFit.from_comparison(comparison.original, resolve_grids(blend)[0])
    data_with_text, _ = comparison.table.restore_text_columns(final_fit.data)
    return replace(final_fit, data=data_with_text)
