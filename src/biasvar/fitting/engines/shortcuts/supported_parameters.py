"""Allowlists of the parameter values that a shortcut supports. Any other value is refitted."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import is_booster, is_user_code
from biasvar.models.parameter_aliases import get_defaults, get_standard_name
from biasvar.models.parameters import get_effective_parameters

type Predicate = Callable[[Any], bool]
# By standard name. A parameter that is not listed must have its default value.
type SupportedParameters = Mapping[str, Predicate]


def is_supported(estimator: Any, supported: SupportedParameters, **overrides: object) -> bool:
    """Return whether each parameter of `estimator` has a `supported` value or, if unlisted, its
    default.

    `overrides` replace the estimator's own values.
    """
    # scikit-learn's callbacks are not a parameter, but can stop a fit.
    if is_user_code(estimator) or getattr(estimator, "_skl_callbacks", None):
        return False
    defaults = get_defaults(estimator.__class__)
    # A booster's keyword parameter is unset while it is None.
    no_default = None if is_booster(estimator) else object()
    return all(
        supported[name](value)
        if name in supported
        else _is_equal(value, defaults.get(name, no_default))
        for name, value in (get_effective_parameters(estimator) | overrides).items()
    )


def is_grid_supported(
    grid: EstimatorGrid,
    supported_by_class: Mapping[str, SupportedParameters],
    path_parameters: tuple[str | None, ...],
) -> bool:
    """Return whether `grid` varies one of `path_parameters` and all its candidates are supported.

    None in `path_parameters` allows a grid that varies nothing. Only the libraries' own classes
    qualify, since a subclass may fit or predict differently.
    """
    model = grid.estimator
    if (supported := supported_by_class.get(type(model).__name__)) is None:
        return False
    if grid.parameter is None:
        return None in path_parameters and is_supported(model, supported)
    name = get_standard_name(model, grid.parameter)
    return (
        name in path_parameters
        and name in supported
        and all(map(supported[name], grid.values))
        and is_supported(model, supported, **{name: grid.values[0]})
    )


def accept_any(*names: str) -> dict[str, Predicate]:
    """Allow any value for `names`, which the shortcut leaves to the estimator's own `fit`."""
    return dict.fromkeys(names, lambda _: True)


def accept_values(*options: object) -> Predicate:
    return lambda value: any(_is_equal(value, option) for option in options)


def is_boolean(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def is_positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def is_non_negative(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _is_equal(value: object, expected: object) -> bool:
    is_comparable = isinstance(value, str | Real | tuple | np.bool_)
    return value is expected or (is_comparable and bool(value == expected))
