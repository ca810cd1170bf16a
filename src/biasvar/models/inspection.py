"""Finding the components of a user's model, and the properties that affect how it is fitted."""

import operator
from collections.abc import Callable, Iterator, Mapping
from numbers import Number
from typing import Any

import numpy as np

MAX_DEPTH = 16
# Their classes run no user code, and draw random numbers only from their `random_state`.
_KNOWN_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "biasvar")
_LEAF_TYPES = (str, bytes, Number, type(None), np.generic, np.ndarray, np.dtype, range, slice)
# fmt: off
_ARGMAX_CLASSIFIERS = {
    "BaggingClassifier", "DecisionTreeClassifier", "ExtraTreesClassifier",
    "GradientBoostingClassifier", "HistGradientBoostingClassifier", "KNeighborsClassifier",
    "LogisticRegression", "RandomForestClassifier",
}
# fmt: on


def list_components(model: Any) -> list[Any]:
    """Return `model` and every object inside it, depth first, with pipeline steps in order."""
    return list(
        {id(component): component for component in _iter_components(model, MAX_DEPTH)}.values()
    )


def _iter_components(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, _LEAF_TYPES) or depth == 0:
        return
    children: Any = ()
    if isinstance(value, Mapping):
        children = value.values()
    elif isinstance(value, list | tuple):
        children = value
    elif isinstance(value, type):
        if not issubclass(value, _LEAF_TYPES):
            yield value
    else:
        yield value
        if hasattr(value, "fit") and get_sklearn_name(value) != "FrozenEstimator":
            children = getattr(value, "__dict__", {}).values()
    for component in children:
        yield from _iter_components(component, depth - 1)


def replace_components(model: Any, find_replacement: Callable[[Any], Any]) -> Any:
    """Replace components of `model` in place, and return the model or its replacement.

    Where `find_replacement(component)` returns None, the component's children are visited.
    """
    visited: dict[int, tuple[Any, Any]] = {}

    def visit_component(component: Any) -> Any:
        if (
            isinstance(component, (*_LEAF_TYPES, type))
            or get_sklearn_name(component) == "FrozenEstimator"
        ):
            return component
        if id(component) not in visited:
            visited[id(component)] = component, component  # breaks cycles, and pins the id
            replacement = find_replacement(component)
            visited[id(component)] = (
                component,
                visit_children(component) if replacement is None else replacement,
            )
        return visited[id(component)][1]

    def visit_children(component: Any) -> Any:
        if type(component) is tuple:
            children = tuple(map(visit_component, component))
            return (
                component if all(map(operator.is_, children, component, strict=True)) else children
            )
        if isinstance(component, list | dict):
            for key, child in list(
                component.items() if isinstance(component, dict) else enumerate(component)
            ):
                if (replacement := visit_component(child)) is not child:
                    component[key] = replacement
        elif hasattr(component, "fit") or hasattr(component, "predict_proba"):
            visit_children(getattr(component, "__dict__", {}))
        return component

    return visit_component(model)


def get_library(component: Any) -> str | None:
    """Return the known library that defines the class of `component` or a base class, or None."""
    packages = [base_class.__module__.partition(".")[0] for base_class in type(component).__mro__]
    return next((package for package in packages if package in _KNOWN_LIBRARIES), None)


def get_sklearn_name(component: Any) -> str:
    """Return the class name if scikit-learn defines the class, or "". This imports nothing."""
    return type(component).__name__ if type(component).__module__.startswith("sklearn.") else ""


def is_user_code(component: Any) -> bool:
    """Return whether `component` can run arbitrary code: a function, or an unknown class."""
    return type(component).__module__.partition(".")[0] not in _KNOWN_LIBRARIES


def is_booster(component: Any) -> bool:
    """Return whether `component` is from LightGBM or XGBoost, or derives from such a class."""
    return get_library(component) in ("lightgbm", "xgboost")


def is_pipeline(model: Any) -> bool:
    """Return whether `steps` is a list of pairs. Other models use that name for numbers."""
    steps = getattr(model, "steps", None)
    return isinstance(steps, list | tuple) and bool(steps) and isinstance(steps[-1], list | tuple)


def get_final_step(model: Any) -> Any:
    return get_final_step(model.steps[-1][1]) if is_pipeline(model) else model


def can_select_columns(components: list[Any]) -> bool:
    """Return whether a model with these `components` may select columns by name or position."""
    return any(
        is_user_code(component) or get_sklearn_name(component) == "ColumnTransformer"
        for component in components
        # These two functions keep every column.
        if not isinstance(component, np.ufunc)
        if getattr(component, "__qualname__", None) != "DataFrame.eval"
    )


def get_estimator_tags(model: Any) -> Any:
    try:
        return model.__sklearn_tags__()
    except AttributeError:
        return None


def is_pairwise(model: Any) -> bool:
    """Return whether `model` takes a precomputed kernel or distance matrix as X."""
    return (tags := get_estimator_tags(model)) is not None and bool(tags.input_tags.pairwise)


def is_argmax_classifier(model: Any) -> bool:
    """Return whether `predict` is known to return the argmax of `predict_proba`."""
    if get_sklearn_name(model) == "Pipeline":
        return is_argmax_classifier(model.steps[-1][1])
    return get_sklearn_name(model) in _ARGMAX_CLASSIFIERS
