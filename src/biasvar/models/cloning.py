"""Cloning users' estimators, including those that `sklearn.base.clone` rejects."""

import copy
import re
from pickle import PicklingError
from typing import Any

lazy from sklearn.base import clone

from biasvar.models.inspection import is_user_code
from biasvar.utils.errors import InputError

# The attributes, other than parameters, that `sklearn.base.clone` preserves.
_CONFIG_ATTRIBUTES = ("_metadata_request", "_sklearn_output_config", "_skl_callbacks")


def clone_estimator(estimator: Any) -> Any:
    """Return an unfitted copy with the same parameters, or a deep copy if it lacks `get_params`.

    Unlike `sklearn.base.clone`, this accepts a constructor or a `get_params` that copies the
    parameters, as CatBoost's does, at any depth of a pipeline or meta-estimator.
    """
    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # scikit-learn requires get_params to return the very same objects
        if type(estimator) is dict:
            return {key: clone_estimator(value) for key, value in estimator.items()}
        if type(estimator) in (list, tuple, set, frozenset):
            return type(estimator)(map(clone_estimator, estimator))
        if not hasattr(estimator, "get_params"):
            raise
    return _rebuild_estimator(estimator)


def is_rejected_by_clone(component: Any) -> bool:
    """Return whether `sklearn.base.clone` rejects `component` because it copies its parameters."""
    if (
        not is_user_code(component)
        or not hasattr(component, "get_params")
        or isinstance(component, type)
    ):
        return False
    try:
        clone(component)
    except RuntimeError:
        return True
    except AttributeError, TypeError, PicklingError:  # `clone_estimator` would fail as well
        return False
    return False


def _rebuild_estimator(estimator: Any) -> Any:
    parameters = clone_estimator(dict(estimator.get_params(deep=False)))
    rebuilt = type(estimator)(**parameters)
    stored = rebuilt.get_params(deep=False)
    for name, value in parameters.items():
        if format_value(stored.get(name)) != format_value(value):
            raise InputError(
                f"The constructor of {type(estimator).__name__} changes its parameter {name!r}, "
                "so a copy would be a different model. Store the parameter as it is passed."
            )
    for name in _CONFIG_ATTRIBUTES:
        if hasattr(estimator, name):
            setattr(rebuilt, name, copy.deepcopy(getattr(estimator, name)))
    return rebuilt


def format_value(value: object) -> str:
    """Return the `repr` without memory addresses, which is the same for a value and its copy."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
