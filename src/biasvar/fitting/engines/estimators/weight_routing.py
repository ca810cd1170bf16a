"""Passing `sample_weight` to a model's `fit`, through any pipelines and meta-estimators."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sklearn
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from biasvar.fitting.engines.estimators.model_errors import wrap_model_errors
from biasvar.models.inspection import get_final_step, get_sklearn_name, is_pipeline, list_components

WEIGHT_KEYWORD = "sample_weight"
# These meta-estimators forward any keyword to the inner model. The others need metadata routing.
_FORWARDING_SUFFIXES = ("SearchCV", "TransformedTargetRegressor", "RFE")


@dataclass(frozen=True)
class WeightRouting:
    """How to pass sample weights to a model's `fit`."""

    # None if `fit` does not accept weights.
    keyword: str | None
    # Whether scikit-learn's metadata routing must be on.
    uses_metadata_routing: bool


class _NeedsRouting(Exception):
    """A meta-estimator forwards weights only through metadata routing."""


def resolve_weight_routing(model: Any) -> WeightRouting:
    """Return how `model` accepts weights. Any missing routing requests are set on it in place."""
    if not has_weight_requests(model):
        try:
            return WeightRouting(_find_weight_keyword(model), uses_metadata_routing=False)
        except _NeedsRouting:
            _set_weight_requests(model)
    with wrap_model_errors():
        try:
            consumed = get_routing_for_object(model).consumes("fit", [WEIGHT_KEYWORD])
        except NotImplementedError:  # a component does not support metadata routing
            return WeightRouting(None, uses_metadata_routing=False)
    return WeightRouting(WEIGHT_KEYWORD if consumed else None, uses_metadata_routing=True)


def has_weight_requests(model: Any) -> bool:
    """Return whether metadata routing is enabled and the user has set a request for weights."""
    return sklearn.get_config()["enable_metadata_routing"] and any(
        map(_has_weight_request, list_components(model))
    )


def _has_weight_request(component: Any) -> bool:
    if not _supports_weights(component) or not hasattr(component, "get_metadata_routing"):
        return False
    with wrap_model_errors():
        try:
            routing = component.get_metadata_routing()
        except NotImplementedError:
            return False
    # A meta-estimator lists its own requests among those of its components.
    if isinstance(routing, MetadataRouter) and (self_request := dict(routing).get("$self_request")):
        routing = self_request.router
    fit_request = getattr(routing, "fit", None)
    return fit_request is not None and fit_request.requests.get(WEIGHT_KEYWORD) is not None


def _supports_weights(component: Any, method: str = "fit") -> bool:
    has_method = not isinstance(component, type) and callable(getattr(component, method, None))
    return has_method and WEIGHT_KEYWORD in _get_signature_parameters(getattr(component, method))


def _get_signature_parameters(method: Any) -> Mapping[str, inspect.Parameter]:
    with wrap_model_errors():  # a compiled method may have no signature
        return inspect.signature(method).parameters


def _find_weight_keyword(model: Any) -> str | None:
    """Return the `fit` keyword for weights, such as "model__sample_weight", or None if there is
    none.
    """
    if is_pipeline(model):
        name, final_step = model.steps[-1]
        inner_keyword = _find_weight_keyword(final_step)
        return inner_keyword and f"{name}__{inner_keyword}"
    if not hasattr(model, "fit"):
        return None
    if get_sklearn_name(model).startswith(("Voting", "Stacking")):
        estimators = (estimator for _, estimator in model.estimators if estimator != "drop")
        if any(_find_weight_keyword(estimator) != WEIGHT_KEYWORD for estimator in estimators):
            raise _NeedsRouting
        return WEIGHT_KEYWORD
    parameters = _get_signature_parameters(model.fit)
    if WEIGHT_KEYWORD in parameters:
        return WEIGHT_KEYWORD
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    if get_sklearn_name(model) and not get_sklearn_name(model).endswith(_FORWARDING_SUFFIXES):
        raise _NeedsRouting
    wrapped = getattr(model, "estimator", getattr(model, "regressor", None))
    return WEIGHT_KEYWORD if wrapped is None else _find_weight_keyword(wrapped)


def _set_weight_requests(model: Any) -> None:
    """Request weights for the predictors in the final step only, as happens without routing."""
    final_ids = set(map(id, list_components(get_final_step(model))))
    with sklearn.config_context(enable_metadata_routing=True):
        for component in list_components(model):
            is_requested = hasattr(component, "predict") and id(component) in final_ids
            _set_method_requests(component, is_requested)
            if get_sklearn_name(component) and hasattr(component, "cv"):
                _set_scorer_request(component, is_requested)


def _set_method_requests(component: Any, is_requested: bool) -> None:
    for method in ("fit", "score"):
        setter_name = f"set_{method}_request"
        if _supports_weights(component, method) and hasattr(component, setter_name):
            with wrap_model_errors():
                getattr(component, setter_name)(sample_weight=is_requested)


def _set_scorer_request(component: Any, is_requested: bool) -> None:
    """Set the request on the scorer of a `component` that cross-validates internally."""
    if get_sklearn_name(component) == "RFECV" and component.scoring is None:
        # Its default, named so that there is a scorer to carry the request.
        component.scoring = "accuracy" if is_classifier(component) else "r2"
    if not getattr(component, "scoring", None):
        return
    with wrap_model_errors():
        scorer = get_scorer(component.scoring)
    if hasattr(scorer, "set_score_request"):
        component.scoring = scorer.set_score_request(sample_weight=is_requested)
