"""The report's slider, which steps through the candidates from the simplest to the most flexible.

The figures of every stop are rendered in advance, and the page's script only switches between them.
"""

from dataclasses import dataclass

from biasvar.plotting.candidates.complexity_order import sort_by_complexity
from biasvar.plotting.catalog import build_views
from biasvar.plotting.primitives.marks import select_even_indices
from biasvar.plotting.report.svg import FrameRenderer, SvgFigure
from biasvar.plotting.simulation.candidate_profile import CandidateProfile
from biasvar.plotting.view import View
from biasvar.results.base import AnyResult
from biasvar.results.formatting import COMPONENT_NAMES, TextTable, format_number
from biasvar.results.text.curve_fit_text import build_equation_table
from biasvar.results.validation_record import SelectionRecord
lazy from biasvar.plotting.candidates.fitted_curve import find_equation, find_full_fits

# The views that change with the slider. The first that a result has is drawn large.
SLIDER_VIEWS = ("fit", "fits", "where", "bias_map", "variance_map")
# These limits keep a page to about 2 MB and a few seconds of rendering.
MAX_FIGURES = 40
MAX_MARKUP_LENGTH = 1_500_000
MIN_STOPS = 12
# The approximate length of one tooltip's markup.
HOTSPOT_LENGTH = 150
# A stop for a model that is not a curve costs one fit to all rows, so larger tables get none.
MAX_REFIT_ROWS = 20_000


@dataclass(frozen=True)
class ComponentBar:
    key: str
    name: str
    text: str
    # The length relative to a full bar. It can exceed 1.
    fraction: float


@dataclass(frozen=True)
class SliderStop:
    label: str
    figures: list[SvgFigure]
    bars: list[ComponentBar]
    equation: TextTable | None


@dataclass(frozen=True)
class Slider:
    view_names: list[str]
    stops: list[SliderStop]
    initial_index: int
    n_candidates: int


def build_slider(result: AnyResult, views: dict[str, View]) -> Slider | None:
    """Return the slider of a simulation or selection that has any of `SLIDER_VIEWS`, else None."""
    candidate = CandidateProfile.from_result(result)
    view_names = [name for name in SLIDER_VIEWS if name in views]
    if not view_names or not (candidate or isinstance(result, SelectionRecord)):
        return None
    initial_label = candidate.label if candidate else result.primary_model
    renderers = {name: FrameRenderer(views[name].height) for name in view_names}
    initial_figures = _render_frames(renderers, views, "")
    order = sort_by_complexity(result, candidate.profile if candidate else None)
    eligible_labels = [
        label
        for label in order
        if candidate or label == initial_label or _is_cheap_to_draw(result, label)
    ]
    labels = _subsample_labels(eligible_labels, initial_label, _compute_max_stops(initial_figures))
    stops = []
    for index, label in enumerate(labels):
        figures = initial_figures
        if label != initial_label:
            figures = _render_frames(renderers, build_views(result, label), str(index))
        bars = _build_component_bars(result, label, order[0])
        stops.append(SliderStop(label, figures, bars, _find_equation_table(result, label)))
    return Slider(view_names, stops, labels.index(initial_label), len(order))


def _is_cheap_to_draw(result: AnyResult, label: str) -> bool:
    if (full_fits := find_full_fits(result, label)) is None:
        return False
    return full_fits.is_curve(label) or len(full_fits.data) <= MAX_REFIT_ROWS


def _compute_max_stops(figures: list[SvgFigure]) -> int:
    """Compute how many stops fit in the page, given the `figures` of one."""
    length = sum(len(figure.markup) + HOTSPOT_LENGTH * len(figure.hotspots) for figure in figures)
    return max(min(MAX_FIGURES // len(figures), MAX_MARKUP_LENGTH // length), MIN_STOPS)


def _subsample_labels(labels: list[str], required_label: str, max_count: int) -> list[str]:
    indices = {*select_even_indices(len(labels), max_count), labels.index(required_label)}
    return [labels[index] for index in sorted(indices)]


def _render_frames(
    renderers: dict[str, FrameRenderer], views: dict[str, View], id_suffix: str
) -> list[SvgFigure]:
    return [
        renderer.render_frame(views[name], f"{name}{id_suffix}-")
        for name, renderer in renderers.items()
    ]


def _find_equation_table(result: AnyResult, label: str) -> TextTable | None:
    equation = None
    if isinstance(result, SelectionRecord) and label == result.best:
        equation = result.equation
    elif full_fits := find_full_fits(result, label):
        equation = find_equation(full_fits, label)
    return build_equation_table(equation) if equation else None


def _build_component_bars(result: AnyResult, label: str, simplest_label: str) -> list[ComponentBar]:
    if (candidate := CandidateProfile.from_result(result, label)) is None:
        return []
    errors = {name: model.parts.total for name, model in candidate.profile.models.items()}
    # An extreme error overflows its bar, so that the others stay long enough to compare.
    max_scale = max(errors[simplest_label], 3 * candidate.min_error)
    scale = min(max(errors.values()), max_scale) or 1.0
    bars = []
    for key, value in {**candidate.model.parts, "error": errors[label]}.items():
        name = COMPONENT_NAMES.get(key, key)
        if key == "bias_sq" and candidate.is_unresolved:
            bars.append(ComponentBar(key, name, "unknown", 0))
        else:
            bars.append(ComponentBar(key, name, format_number(value), max(value, 0) / scale))
    return bars
