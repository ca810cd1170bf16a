"""Rejecting a model that is already fitted and cannot be reset.

scikit-learn can make an unfitted clone of any object with `get_params`. Other objects can only be
copied with their fitted state, which would leak the test rows into every fit.
"""

import copy
import inspect
import warnings
from typing import Any

import numpy as np

from biasvar.data.containers import copy_for_model
from biasvar.data.dataset import Dataset, Sample
from biasvar.models.inspection import get_sklearn_name, list_components
from biasvar.utils.arrays import Array
from biasvar.utils.errors import InputError
from biasvar.utils.seeds import seed_global_rngs

PROBE_ROW_COUNT = 500
# A model beats a constant if its error is below this fraction of the constant's.
MAX_ERROR_RATIO = 0.9


def reject_fitted_model(model: Any, data: Dataset | None) -> None:
    """Raise `InputError` if the cloned `model` contains an object that is still fitted.

    With `data`, a `model` without `get_params` is also tested by its predictions.
    """
    for component in filter(_is_unclonable_estimator, list_components(model)):
        if _has_fitted_state(component) or (
            component is model and data is not None and _has_seen_data(component, data)
        ):
            name = type(component).__name__
            raise InputError(
                f"This {name} is already fitted, and without get_params it cannot be reset, so "
                "test rows would leak into every fit. Pass an unfitted one, or a function that "
                f"builds the model, such as `lambda: {name}()`."
            )


def _is_unclonable_estimator(component: Any) -> bool:
    is_estimator = hasattr(component, "fit") and not isinstance(component, type)
    return is_estimator and not hasattr(component, "get_params")


def _has_fitted_state(model: Any) -> bool:
    """Return whether `model`, or an estimator inside it, has attributes that come from a fit."""
    for component in list_components(model)[1:]:
        is_frozen = get_sklearn_name(component) == "FrozenEstimator"
        if hasattr(component, "get_params") and not is_frozen and _get_fitted_attributes(component):
            return True
    if not (fitted_attributes := _get_fitted_attributes(model)):
        return False
    # The constructor may also set attributes with a trailing underscore, such as `lambda_`.
    parameter_names = set(inspect.signature(type(model)).parameters)
    return bool(fitted_attributes - parameter_names - _get_fitted_attributes(_try_rebuild(model)))


def _get_fitted_attributes(component: Any) -> set[str]:
    """Return the non-empty attributes that, by scikit-learn's convention, are set by `fit`."""
    return {
        name
        for name, value in getattr(component, "__dict__", {}).items()
        if (name.endswith("_") and not name.startswith("_")) or name == "_Booster"
        if value is not None and not (isinstance(value, list | dict) and not value)
    }


def _has_seen_data(model: Any, data: Dataset) -> bool:
    """Return whether `model` beats a constant before any fit, unlike a newly constructed one."""
    sample = data.take(np.arange(0, len(data), len(data) // PROBE_ROW_COUNT + 1))
    predictions = _try_predict(model, sample)
    if predictions is None or not _is_better_than_constant(predictions, sample.y, data.labels):
        return False
    new_predictions = _try_predict(_try_rebuild(model), sample)
    if new_predictions is None:
        return True
    return not np.array_equal(predictions, new_predictions, equal_nan=predictions.dtype.kind == "f")


def _is_better_than_constant(predictions: Array, y: Array, labels: Array | None) -> bool:
    if labels is not None:
        error_rate = 1 - np.mean(predictions.astype(object) == labels[y].astype(object))
        return bool(error_rate < MAX_ERROR_RATIO * (1 - np.bincount(y).max() / len(y)))
    if predictions.dtype.kind not in "iuf":
        return False
    return bool(np.mean((predictions - y) ** 2) < MAX_ERROR_RATIO * y.var())


def _try_predict(model: Any, sample: Sample) -> Array | None:
    try:
        with seed_global_rngs(0), warnings.catch_warnings(action="ignore"):
            return np.reshape(copy.deepcopy(model).predict(copy_for_model(sample.X)), len(sample))
    except Exception:  # an unfitted model may raise anything
        return None


def _try_rebuild(model: Any) -> Any:
    """Return a new instance with the same constructor parameters, or None if that fails."""
    try:
        names = inspect.signature(type(model)).parameters
        parameters = {name: getattr(model, name) for name in names if hasattr(model, name)}
        with seed_global_rngs(0):
            return type(model)(**copy.deepcopy(parameters))
    except Exception:  # the user's constructor may raise anything
        return None
