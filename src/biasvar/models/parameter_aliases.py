"""The keyword parameters of LightGBM and XGBoost, and their aliases."""

import inspect
import json
from collections.abc import Iterator
from functools import cache
from typing import Any

lazy import lightgbm
lazy import xgboost

from biasvar.models.inspection import get_library, is_booster

# In order of precedence.
_XGBOOST_ALIASES = (
    ("learning_rate", "eta"),
    ("min_split_loss", "gamma"),
    ("reg_lambda", "lambda"),
    ("reg_alpha", "alpha"),
    ("seed", "random_state"),
    ("nthread", "n_jobs"),
)
# XGBoost lists the parameters of a booster or an objective only when that one is configured.
_XGBOOST_CONFIGS: tuple[dict[str, object], ...] = (
    {"booster": "gblinear"},
    {"objective": "count:poisson"},
    {"objective": "reg:tweedie"},
    {"objective": "reg:pseudohubererror"},
    {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
)
# LightGBM's estimators let any alias override these constructor parameters.
_LOWEST_PRECEDENCE = ("n_estimators", "objective")


def get_aliases(estimator: Any, name: str) -> tuple[str, ...]:
    """Return all the names of a parameter, including `name`. The first that is set takes effect."""
    return _load_aliases(get_library(estimator)).get(name, (name,))


def get_standard_name(estimator: Any, name: str) -> str:
    """Return the parameter's name in the constructor, or else its main name in the library."""
    aliases, defaults = get_aliases(estimator, name), get_defaults(estimator.__class__)
    return next((alias for alias in aliases if alias in defaults), aliases[0])


def list_parameter_names(estimator: Any) -> set[str]:
    """Return every name that `estimator` accepts, including those that `get_params` omits."""
    names = set(estimator.get_params(deep=False))
    if is_booster(estimator):
        return names | set(_load_aliases(get_library(estimator)))
    signature = inspect.signature(type(estimator).__init__).parameters
    return names | (get_defaults(estimator.__class__).keys() & signature.keys())


@cache
def get_defaults(estimator_class: type) -> dict[str, Any]:
    """Return the constructor's defaults, including those of base classes that `**kwargs` reach."""
    return {
        name: parameter.default
        for base in reversed(estimator_class.__mro__)
        if inspect.isfunction(constructor := vars(base).get("__init__"))
        for name, parameter in inspect.signature(constructor).parameters.items()
        if parameter.default is not parameter.empty
    }


@cache
def _load_aliases(library: str | None) -> dict[str, tuple[str, ...]]:
    groups: list[tuple[str, ...]] = []
    if library == "lightgbm":
        # The compiled library's own table, which has no public accessor.
        table = lightgbm.basic._ConfigAliases._get_all_param_aliases()
        groups = [tuple(sorted(g, key=_LOWEST_PRECEDENCE.__contains__)) for g in table.values()]
    elif library == "xgboost":
        with xgboost.config_context(verbosity=0):
            configs = [xgboost.Booster(config).save_config() for config in _XGBOOST_CONFIGS]
        names = (name for config in configs for name in _iter_parameter_names(json.loads(config)))
        groups = [*((name,) for name in names), *_XGBOOST_ALIASES]
    return {name: group for group in groups for name in group}


def _iter_parameter_names(config: object, section: str = "") -> Iterator[str]:
    if isinstance(config, list):
        for entry in config:
            yield from _iter_parameter_names(entry)
    elif isinstance(config, dict):
        if section.endswith("_param"):
            yield from config
        for key, value in config.items():
            yield from _iter_parameter_names(value, key)
