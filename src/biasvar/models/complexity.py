"""Ordering a hyperparameter's values by model complexity, from its meaning in each library."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

from biasvar.models.inspection import get_library, is_booster
from biasvar.models.parameters import XGBOOST_DEFAULTS

# fmt: off
_SIMPLER_WHEN_LOW = {
    "C", "degree", "depth", "gamma", "hidden_layer_sizes", "iterations", "k", "learning_rate",
    "max_bin", "max_bins", "max_depth", "max_iter", "max_leaf_nodes", "max_leaves", "n_bins",
    "n_components", "n_estimators", "n_features_to_select", "n_knots", "n_nonzero_coefs",
    "num_leaves", "percentile",
}
_SIMPLER_WHEN_HIGH = {
    "alpha", "ccp_alpha", "l2_regularization", "min_child_samples", "min_child_weight",
    "min_impurity_decrease", "min_samples_leaf", "min_samples_split", "min_split_gain",
    "n_neighbors", "radius", "reg_alpha", "reg_lambda", "reg_param", "var_smoothing",
}
# Classes, including their subclasses, in which the parameter has another meaning.
_CLASS_OVERRIDES = {
    ("_BaseFilter", "alpha"): "low",  # a significance level
    ("BaseGradientBoosting", "alpha"): None,  # a quantile
    ("LGBMModel", "alpha"): None,
    ("XGBModel", "gamma"): "high",  # a penalty, not a kernel's width
    ("Isomap", "n_neighbors"): None,
    ("_BaseFilter", "param"): "low",
}
# fmt: on
# Where None means "no limit".
_UNLIMITED = {"max_depth", "max_leaf_nodes", "n_components", "max_features", "max_samples"}
# For these, a float is a fraction of the rows or features, and an integer is a count.
_FRACTION_OR_COUNT = {
    "max_features", "max_samples", "min_samples_leaf", "min_samples_split", "n_components",
    "n_features_to_select",
}  # fmt: skip


def get_simpler_end(owner: object, parameter: str) -> str | None:
    """Return "low" or "high" for the values of `parameter` that give a simpler `owner`, or None."""
    for base_class in type(owner).__mro__:
        if (base_class.__name__, parameter) in _CLASS_OVERRIDES:
            return _CLASS_OVERRIDES[base_class.__name__, parameter]
    if parameter in _SIMPLER_WHEN_LOW:
        return "low"
    return "high" if parameter in _SIMPLER_WHEN_HIGH else None


def compute_complexities(
    owner: object, parameter: str, values: Sequence[object], simpler: str | None
) -> tuple[float, ...] | None:
    """Return a number for each of `values` that grows with complexity, or None if unknown."""
    if parameter in _FRACTION_OR_COUNT and any(isinstance(value, Integral) for value in values):
        # Of all fractions, only 1.0 can be compared with a count.
        if any(isinstance(value, float) and value != 1 for value in values):
            return None
        values = [math.inf if isinstance(value, float) else value for value in values]
    sizes = [
        size for value in values if (size := _convert_to_size(owner, parameter, value)) is not None
    ]
    if simpler is None or len(sizes) < len(values):
        return None
    return tuple(size if simpler == "low" else -size for size in sizes)


def _convert_to_size(owner: object, parameter: str, value: object) -> float | None:
    """Return `value` as a number, which is infinite for "no limit", or None if it has no order."""
    if value is None and get_library(owner) == "xgboost":
        value = XGBOOST_DEFAULTS.get(parameter)
    if value is None:
        return math.inf if parameter in _UNLIMITED or parameter == "max_leaves" else None
    if isinstance(value, str):
        return math.inf if (parameter, value) == ("k", "all") else None
    if isinstance(value, tuple | list) and all(isinstance(element, Real) for element in value):
        return float(max(value) if parameter == "degree" else sum(value))
    if not isinstance(value, Real):
        return None
    if is_booster(owner) and parameter in ("max_depth", "max_leaves"):
        is_unlimited = float(value) <= 0
    else:
        is_unlimited = parameter == "max_iter" and float(value) < 0
    return math.inf if is_unlimited else float(value)
