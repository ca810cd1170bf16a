"""Finding every source of randomness in a user's model, so that one seed determines them all."""

from typing import Any

from biasvar.models.inspection import get_library, get_sklearn_name, is_user_code, list_components
from biasvar.models.parameters import set_parameters

_SEED_PARAMETERS = ("random_state", "random_seed", "seed")
# In these scikit-learn modules, an estimator without `random_state` or `cv` is deterministic.
_DETERMINISTIC_MODULES = (
    "calibration", "compose", "discriminant_analysis", "ensemble", "feature_extraction",
    "feature_selection", "impute", "isotonic", "kernel_ridge", "linear_model", "multiclass",
    "naive_bayes", "neighbors", "pipeline", "preprocessing", "svm",
)  # fmt: skip


def find_unseeded(components: list[Any]) -> list[Any]:
    """Return the `components` that have a seed parameter whose value is None."""
    return [component for component in components if _find_seed_parameter(component)]


def set_seed(component: Any, seed: int) -> None:
    """Seed `component`, which `find_unseeded` returned or is a copy of one that it returned."""
    name = _find_seed_parameter(component) or "random_state"
    if is_user_code(component) and name in _read_parameters(component):
        set_parameters(component, {name: seed})
    else:
        setattr(component, name, seed)


def _find_seed_parameter(component: Any) -> str | None:
    """Return the name of the seed parameter of `component`, if its value is None."""
    if isinstance(component, type):
        return None
    if getattr(component, "random_state", 0) is None:
        return "random_state"
    if not (is_user_code(component) and hasattr(component, "fit")):
        return None
    parameters = {**getattr(component, "__dict__", {}), **_read_parameters(component)}
    names = [name for name in _SEED_PARAMETERS if name in parameters]
    return names[0] if names and all(parameters[name] is None for name in names) else None


def _read_parameters(component: Any) -> dict[str, Any]:
    try:
        return dict(component.get_params(deep=False))
    except AttributeError:  # it has no get_params, or does not store a constructor parameter
        return {}


def can_use_global_rng(component: Any) -> bool:
    """Return True unless `component` is known to be deterministic given its `random_state`."""
    if is_user_code(component):
        return True
    if get_library(component) != "sklearn" or not get_sklearn_name(component):
        return False
    if hasattr(component, "cv"):  # it may build a shuffling splitter, as TargetEncoder does
        return True
    if hasattr(component, "random_state"):
        return isinstance(component.random_state, str)  # deprecated, and no longer read
    return type(component).__module__.split(".")[1] not in _DETERMINISTIC_MODULES


def disable_parallel_shuffling(model: Any) -> None:
    """Set `n_jobs=1` around a `TargetEncoder`, since joblib's workers have unseeded global RNGs."""
    for component in list_components(model):
        is_parallel = get_sklearn_name(component) and getattr(component, "n_jobs", None) not in (
            None,
            1,
        )
        if is_parallel and any(map(_is_shuffling_target_encoder, list_components(component))):
            component.n_jobs = 1


def _is_shuffling_target_encoder(component: Any) -> bool:
    return get_sklearn_name(component) == "TargetEncoder" and isinstance(component.cv, int)
