"""Reading and setting the parameter values that take effect, whatever aliases are in use."""

from collections.abc import Mapping
from typing import Any

from biasvar.models.cloning import format_value
from biasvar.models.inspection import get_library, is_booster, is_user_code
from biasvar.models.parameter_aliases import get_aliases, get_standard_name, list_parameter_names
from biasvar.utils.errors import InputError, format_list

# XGBoost's estimators default to None for these, and the native library then uses these values.
XGBOOST_DEFAULTS = {
    "max_depth": 6, "learning_rate": 0.3, "n_estimators": 100, "min_child_weight": 1,
    "subsample": 1, "colsample_bytree": 1, "reg_lambda": 1, "reg_alpha": 0, "gamma": 0,
    "max_bin": 256, "max_leaves": 0,
}  # fmt: skip


def get_effective_name(estimator: Any, name: str) -> str:
    """Return the alias of `name` that is in effect, under which a new value must be set."""
    return _find_set_alias(estimator, estimator.get_params(deep=False), name)


def _find_set_alias(estimator: Any, parameters: Mapping[str, Any], name: str) -> str:
    aliases = get_aliases(estimator, name)
    set_aliases = (alias for alias in aliases if parameters.get(alias) is not None)
    return next(set_aliases, name)


def get_effective_parameters(estimator: Any) -> dict[str, Any]:
    """Return the value that a fit uses for each parameter, by standard name."""
    parameters = dict(estimator.get_params(deep=False))
    if not is_booster(estimator):
        return parameters
    effective = {
        get_standard_name(estimator, name): parameters[_find_set_alias(estimator, parameters, name)]
        for name in parameters
    }
    defaults = XGBOOST_DEFAULTS if get_library(estimator) == "xgboost" else {}
    return effective | {name: v for name, v in defaults.items() if effective.get(name) is None}


def set_parameters(model: Any, values: Mapping[str, object]) -> None:
    """Set `values` by full name as `set_params` does, but leave no alias to override them."""
    # A step must be replaced before its own parameters are set.
    for full_name in sorted(values, key=lambda name: name.count("__")):
        path, _, name = full_name.rpartition("__")
        _set_parameter(model.get_params()[path] if path else model, name, values[full_name])


def _set_parameter(owner: Any, name: str, value: object) -> None:
    if not hasattr(owner, "set_params"):
        setattr(owner, name, value)
        return
    previous = owner.get_params(deep=False) if hasattr(owner, "get_params") else {}
    aliases = [alias for alias in get_aliases(owner, name) if alias in previous]
    owner.set_params(**dict.fromkeys(aliases or [name], value))
    if name in previous and is_user_code(owner):
        _ensure_parameter(owner, name, value, previous)


def _ensure_parameter(owner: Any, name: str, value: object, previous: Mapping[str, Any]) -> None:
    """Call the constructor again if `set_params` had no effect on what `get_params` returns.

    An inherited `set_params` sets an attribute, which a custom `get_params` may never read.
    """
    stored = format_value(owner.get_params(deep=False).get(name))
    if stored == format_value(previous[name]) != format_value(value):
        owner.__init__(**{**previous, name: value})


def find_parameter(model: Any, requested_name: str) -> tuple[str, Any]:
    """Return the full name that ends in `requested_name`, and the estimator that owns it.

    A name that `get_params` lists is preferred to one that the estimator only accepts.
    """
    parameters = model.get_params() if hasattr(model, "get_params") else vars(model)
    owners = {"": model} | {f"{path}__": component for path, component in parameters.items()}
    accepted = [
        prefix + name
        for prefix, owner in owners.items()
        if hasattr(model, "get_params") and _is_estimator(owner)
        for name in sorted(list_parameter_names(owner))
    ]
    matches = _match_names(list(parameters), requested_name)
    matches = matches or _match_names(accepted, requested_name)
    if len(matches) != 1:
        choices = matches or sorted({name.rpartition("__")[2] for name in parameters})
        cause = "has several parameters" if matches else "has no parameter"
        raise InputError(
            f"The model {cause} {requested_name!r}. Use one of: {format_list(choices, 40)}."
        )
    return matches[0], parameters.get(matches[0].rpartition("__")[0], model)


def _is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _match_names(full_names: list[str], requested_name: str) -> list[str]:
    if requested_name in full_names:
        return [requested_name]
    return [name for name in full_names if name.endswith(f"__{requested_name}")]
