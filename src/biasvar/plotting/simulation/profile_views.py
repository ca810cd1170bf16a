"""The views of a simulation, with titles and captions that follow from the components."""

from dataclasses import replace
from functools import partial

from biasvar.plotting.candidates.complexity_order import sort_by_complexity
from biasvar.plotting.simulation.candidate_profile import CandidateProfile
from biasvar.plotting.simulation.pointwise_curves import draw_fits, draw_pointwise_components
from biasvar.plotting.view import View
lazy from biasvar.plotting.simulation.component_maps import draw_component_map

# A candidate whose error exceeds the lowest by at most this fraction is "nearly as good".
NEAR_BEST_TOLERANCE = 0.05


def build_profile_views(candidate: CandidateProfile) -> list[View]:
    if len(candidate.profile.columns) == 2:
        return [
            _build_map_view("bias_map", "Bias²", "bias_sq", candidate),
            _build_map_view("variance_map", "Variance", "variance", candidate),
        ]
    order = sort_by_complexity(candidate.result, candidate.profile)
    views = [_build_pointwise_view(candidate)]
    if order[0] != candidate.lowest_error_label:
        views.append(_build_fits_view("fits_simple", replace(candidate, label=order[0]), order))
    views.append(replace(_build_fits_view("fits", candidate, order), model=candidate.label))
    if order[-1] != candidate.lowest_error_label:
        views.append(_build_fits_view("fits_flexible", replace(candidate, label=order[-1]), order))
    return views


def _build_map_view(name: str, title: str, key: str, candidate: CandidateProfile) -> View:
    caption = "The stronger the colour, the larger the component. Both maps share a scale."
    draw = partial(draw_component_map, candidate=candidate, key=key)
    return View(name, f"{title} of {candidate.label}", caption, draw, model=candidate.label)


def _build_pointwise_view(candidate: CandidateProfile) -> View:
    label = candidate.label
    caption = "Each component of the error at each test point."
    if candidate.is_unresolved:
        caption += " These rounds cannot resolve its bias²."
    draw = partial(draw_pointwise_components, candidate=candidate)
    return View("where", f"Components along x: {label}", caption, draw, model=label)


def _build_fits_view(name: str, candidate: CandidateProfile, order: list[str]) -> View:
    caption = "Each thin line is fitted to a new training set. Their spread is the variance"
    if candidate.is_unresolved:
        caption += ". It is so wide that their centre is off by chance, which is not bias."
    elif candidate.model.bias_sq_below is not None:
        caption += ". Their centre lies on the truth, as far as these rounds can tell."
    else:
        caption += ", and the gap between their centre and the truth is the bias."
    title = f"{_classify_candidate(candidate, order)}: {candidate.label}"
    return View(name, title, caption, partial(draw_fits, candidate=candidate))


def _classify_candidate(candidate: CandidateProfile, order: list[str]) -> str:
    """Name how the candidate differs from the one with the lowest error.

    `order` has all labels, from the simplest to the most flexible.
    """
    best_label = candidate.lowest_error_label
    if candidate.label == best_label:
        return "Lowest error" if len(order) > 1 else "Fits"
    best_components = candidate.profile.models[best_label].parts
    excess_bias = candidate.model.parts.bias_sq - best_components.bias_sq
    excess_variance = candidate.model.parts.variance - best_components.variance
    if excess_bias + excess_variance <= NEAR_BEST_TOLERANCE * candidate.min_error:
        return "Nearly as good"
    is_simpler = order.index(candidate.label) < order.index(best_label)
    components = candidate.model.parts
    is_mostly_bias = components.bias_sq > components.variance and not candidate.is_unresolved
    has_excess_bias = excess_bias > excess_variance and not candidate.is_unresolved
    # A name such as "Underfitting" must not contradict the candidate's own components.
    if is_mostly_bias != has_excess_bias:
        return "More bias² than variance" if is_mostly_bias else "More variance than bias²"
    if is_mostly_bias:
        return "Underfitting" if is_simpler else "High bias"
    return "High variance" if is_simpler else "Overfitting"
