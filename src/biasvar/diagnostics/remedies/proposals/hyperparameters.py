"""The hyperparameters to evaluate for an estimator, whose kind is recognized by their names."""

import math
from numbers import Integral, Real
from typing import Any

from biasvar.diagnostics.remedies.proposals.boosting import Booster
from biasvar.diagnostics.remedies.proposals.context import (
    ProposalContext,
    is_from_modules,
    round_to_two_digits,
)
from biasvar.diagnostics.remedies.proposals.settings import Path, Setting
from biasvar.diagnostics.remedies.recipes.recipe import Parameters
from biasvar.models.complexity import get_simpler_end
from biasvar.models.parameters import get_effective_parameters

# In order of priority on the tuning populations: `min_samples_leaf` and `max_features`.
FOREST_PORTFOLIO = ((3, 0.5), (12, 0.5), (1, 0.33), (6, 0.8), (1, 1.0), (30, 0.6))
TREE_LEAF_SIZES = (15, 5, 40, 2, 100)
NEIGHBOR_COUNTS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 80)
MIN_FOREST_TREES, MIN_LOGISTIC_PENALTY = 100, 0.1
# The factor by which one step changes each. A kernel's `gamma` moves with the penalty, but less.
_PENALTY_FACTORS = {
    "alpha": 10.0, "C": 10.0, "var_smoothing": 1000.0, "reg_param": 10.0, "gamma": 4.0,
}  # fmt: skip
# The values that remove the other limits on a tree's size.
_NO_TREE_LIMITS = {
    "max_depth": None,
    "max_leaf_nodes": None,
    "ccp_alpha": 0.0,
    "min_samples_split": 2,
}


def is_tunable(estimator: Any) -> bool:
    """Return False for an estimator without parameters, or one that tunes itself."""
    return hasattr(estimator, "get_params") and not hasattr(estimator, "cv")


def propose_settings(estimator: Any, context: ProposalContext) -> list[Setting]:
    """Return settings that span the range of the main hyperparameters, the most promising first."""
    if not is_tunable(estimator):
        return []
    if booster := Booster.from_estimator(estimator):
        return booster.propose_settings(context)
    current, row_count = get_effective_parameters(estimator), len(context.data)
    if "min_samples_leaf" in current:
        return _propose_for_trees(current, row_count)
    if isinstance(current.get("n_neighbors"), Integral):
        return _split_if_slow([Setting(path=_build_neighbors_path(row_count))], context)
    steps = (-1, -2, 1, -3, 2) if context.is_overfitting else (1, 2, -1, 3, -2, 4)
    return _split_if_slow(_propose_penalties(estimator, current, steps), context)


def refine_settings(estimator: Any, context: ProposalContext) -> list[Setting]:
    """Return settings near those of `estimator`, which are the best so far."""
    if not is_tunable(estimator):
        return []
    if booster := Booster.from_estimator(estimator):
        return booster.refine_settings(context)
    current = get_effective_parameters(estimator)
    if isinstance(leaf_size := current.get("min_samples_leaf"), Integral):
        sizes = (math.ceil(factor * int(leaf_size)) for factor in (0.6, 1.6))
        return [Setting({"min_samples_leaf": size}) for size in sizes]
    return _split_if_slow(_propose_penalties(estimator, current, (1, -1)), context)


def build_nearby_path(estimator: Any, context: ProposalContext) -> Path | None:
    """Return the values to score again after another change, provided that they share a fit."""
    if not (is_tunable(estimator) and context.is_fast):
        return None
    if booster := Booster.from_estimator(estimator):
        return booster.build_nearby_path()
    current = get_effective_parameters(estimator)
    if isinstance(current.get("n_neighbors"), Integral):
        return _build_neighbors_path(len(context.data))._replace(fallback_values=())
    paths = (setting.path for setting in _propose_penalties(estimator, current, (1, -2)))
    return next((path._replace(fallback_values=()) for path in paths if path), None)


def _split_if_slow(settings: list[Setting], context: ProposalContext) -> list[Setting]:
    """Avoid a path for a slow model, as its shortcut may fall back to a fit for every value."""
    if context.is_fast or not settings or (path := settings[0].path) is None:
        return settings
    return [Setting({path.name: value}) for value in path.fallback_values]


def _propose_for_trees(current: Parameters, row_count: int) -> list[Setting]:
    shared: dict[str, Any] = {name: v for name, v in _NO_TREE_LIMITS.items() if name in current}
    is_limited = any(current[name] != value for name, value in shared.items())
    cost = 2.0 if is_limited else 0.8
    candidates: list[dict[str, float]]
    if "n_estimators" not in current:
        candidates = [{"min_samples_leaf": size} for size in TREE_LEAF_SIZES]
    else:
        candidates = [{"min_samples_leaf": s, "max_features": f} for s, f in FOREST_PORTFOLIO]
        if (tree_count := current["n_estimators"]) < MIN_FOREST_TREES / 2:
            shared["n_estimators"] = min(3 * tree_count, MIN_FOREST_TREES)
            cost *= shared["n_estimators"] / tree_count
    return [
        Setting(shared | values, relative_cost=cost)
        for values in candidates
        if values["min_samples_leaf"] <= row_count / 6
    ]


def _build_neighbors_path(row_count: int) -> Path:
    counts = tuple(count for count in NEIGHBOR_COUNTS if count <= max(row_count / 5, 2))
    return Path("n_neighbors", counts, tuple(c for c in (12, 30, 3) if c in counts))


def _propose_penalties(
    estimator: Any, current: Parameters, steps: tuple[float, ...]
) -> list[Setting]:
    """Return a setting for each of `steps`, which are positive for a more flexible model."""
    names = [
        name
        for name in _PENALTY_FACTORS
        if isinstance(current.get(name), Real) and 0 < current[name] < math.inf
        if get_simpler_end(estimator, name)
    ]
    if "C" in names and "alpha" in names:  # LogisticRegression accepts only one of them
        names.remove("alpha")

    def scale_penalty(name: str, step: float) -> float:
        sign = 1 if get_simpler_end(estimator, name) == "low" else -1
        # The fit time of a support vector machine is nearly proportional to C.
        factor = 4.0 if "kernel" in current and step > 0 else _PENALTY_FACTORS[name]
        value = round_to_two_digits(float(current[name]) * factor ** (sign * step))
        return min(value, 1.0) if name == "reg_param" else value

    if len(names) == 1 and not {"kernel", "hidden_layer_sizes"} & current.keys():
        [name] = names
        path_steps = [half / 2 for half in range(round(2 * min(steps)), round(2 * max(steps)) + 1)]
        values = {scale_penalty(name, step) for step in path_steps}
        if is_from_modules(estimator, "sklearn.linear_model._logistic"):
            # Its solver is slow at weak penalties, which seldom help.
            limit = min(MIN_LOGISTIC_PENALTY, current[name] ** (-1 if name == "C" else 1))
            values = {v for v in values if v ** (-1 if name == "C" else 1) >= 0.99 * limit}
        fallback_values = tuple(scale_penalty(name, step) for step in steps)
        return [Setting(path=Path(name, tuple(sorted(values)), fallback_values))]
    settings = []
    for step in steps if names else ():
        parameters: dict[str, Any] = {name: scale_penalty(name, step) for name in names}
        cost = 3.0 ** max(step, 0) if "kernel" in current else 1.0
        if step > 0 and {"hidden_layer_sizes", "max_iter"} <= current.keys():
            # A neural network is often stopped before it converges.
            cost = 1 + step
            parameters["max_iter"] = round(current["max_iter"] * cost)
        settings.append(Setting(parameters, relative_cost=cost))
    return settings
