"""Validate scalar arguments. Each check returns the value, or raises `InputError`."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from biasvar.utils.errors import InputError, format_list

DEFAULT_LEVEL = 0.95


def check_integer(value: object, name: str, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(value)


def check_non_negative(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r}.")
    return float(value)


def check_level(level: object) -> float:
    if not isinstance(level, float) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return level


def check_choice(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Use one of: {format_list(choices, 20)}.")
    return value
