"""The views that each kind of result has."""

from biasvar.plotting.simulation.candidate_profile import CandidateProfile
from biasvar.plotting.view import View
from biasvar.results.base import AnyResult
from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.lab_record import LabRecord
from biasvar.results.learning_curve_record import LearningCurveRecord
from biasvar.results.prediction_record import PredictionRecord
from biasvar.results.shift_record import ShiftRecord
from biasvar.results.validation_record import SelectionRecord, ValidationRecord
lazy from biasvar.plotting.candidates.error_components import (
    build_components_view,
    build_model_components_view,
)
lazy from biasvar.plotting.candidates.fitted_curve import build_curve_view
lazy from biasvar.plotting.candidates.grid_comparison import (
    build_grid_comparison_view,
    should_draw_lines,
)
lazy from biasvar.plotting.candidates.grid_heatmaps import build_heatmap_views
lazy from biasvar.plotting.candidates.learning_curves import build_learning_curve_views
lazy from biasvar.plotting.candidates.validation_error import (
    build_metric_view,
    build_validation_view,
)
lazy from biasvar.plotting.diagnosis.breakdown_plots import build_breakdown_views
lazy from biasvar.plotting.diagnosis.correction_gains import build_correction_views
lazy from biasvar.plotting.diagnosis.cost_plots import build_cost_views
lazy from biasvar.plotting.diagnosis.error_views import build_error_views
lazy from biasvar.plotting.diagnosis.importance_plot import build_importance_views
lazy from biasvar.plotting.diagnosis.remedy_gains import build_remedy_views
lazy from biasvar.plotting.lab_plots import build_lab_views
lazy from biasvar.plotting.shift.shift_views import build_shift_views
lazy from biasvar.plotting.simulation.profile_views import build_profile_views
lazy from biasvar.results.text.diagnosis_text import DiagnosisText

# The views that are still informative when the fit is exact.
EXACT_FIT_VIEWS = ("fit", "fits", "calibration", "confusion")


def build_views(result: AnyResult, model: str | None = None) -> dict[str, View]:
    """Return the views of `result` by name, with the main view first.

    Views of a single candidate show the one labelled `model`, by default the primary model.
    """
    if isinstance(result, LabRecord):
        return {view.name: view for view in build_lab_views(result, model)}
    if isinstance(result, PredictionRecord):
        views = [*build_correction_views(result), *build_error_views(result, result.primary_model)]
    elif isinstance(result, ShiftRecord):
        views = build_shift_views(result)
    else:
        views = _build_candidate_views(result, model or result.primary_model)
    if candidate := CandidateProfile.from_result(result, model):
        views += build_profile_views(candidate)
    return {view.name: view for view in views}


def build_export_views(result: AnyResult) -> dict[str, View]:
    """Return the views for a file or notebook: those not redundant and not just rounding error."""
    views = build_views(result)
    views.pop("predicted", None)  # it exists only beside "fit", which shows more
    if isinstance(result, SelectionRecord) and len(result.rows) == 1 and "fit" in views:
        return {"fit": views["fit"]}
    if isinstance(result, LabRecord | ShiftRecord):
        return views
    if not result.is_exact(result.row(result.primary_model)):
        return views
    main_name = next(iter(views))
    names = EXACT_FIT_VIEWS
    if not all(map(result.is_exact, result.rows)):
        return {name: view for name, view in views.items() if name in (main_name, *names)}
    informative = {name: view for name, view in views.items() if name in names}
    return informative or {main_name: views[main_name]}


def resolve_displayed_result(result: AnyResult) -> tuple[AnyResult, str]:
    """Return the result whose figures are exported, and the names of what it leaves out.

    After suspected leakage or missing-value codes, that is the cleaned diagnosis.
    """
    if isinstance(result, DiagnosisRecord) and (cleaned := result.get_cleaned()):
        return cleaned, DiagnosisText(result).exclusion_text
    return result, ""


def _build_candidate_views(result: AnyResult, label: str) -> list[View]:
    heatmaps = build_heatmap_views(result)
    if isinstance(result, DiagnosisRecord):
        return [
            *heatmaps,
            *_build_decomposition_views(result, label),
            *build_remedy_views(result),
            *build_cost_views(result.costs),
            *build_learning_curve_views(result, label),
            *build_error_views(result, label),
            *build_breakdown_views(result),
            *build_importance_views(result),
        ]
    curves = [view] if (view := build_curve_view(result, label)) else []
    match result:
        case SelectionRecord():
            metrics = [build_metric_view(result, result.by)] if result.by and not heatmaps else []
            return [*curves, *heatmaps, *metrics, _build_validation_view(result)]
        case ValidationRecord():
            return [*heatmaps, _build_validation_view(result), *curves]
        case DecompositionRecord():
            return [*heatmaps, *_build_decomposition_views(result, label), *curves]
        case LearningCurveRecord():
            return [*build_learning_curve_views(result, label), *curves]
    raise TypeError(f"{type(result).__name__} has no views.")


def _build_validation_view(result: ValidationRecord) -> View:
    if should_draw_lines(result):
        return build_grid_comparison_view("validation", result)
    return build_validation_view(result)


def _build_decomposition_views(result: DecompositionRecord, label: str) -> list[View]:
    views = [build_components_view(result), build_model_components_view(result, label)]
    if should_draw_lines(result):
        views.append(build_grid_comparison_view("families", result))
    return views
