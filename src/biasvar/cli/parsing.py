"""Conversion of the text of flags to Python values."""

import ast
import csv
import importlib
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from cyclopts import Parameter, Token

from biasvar.models.model_resolution import is_builder
from biasvar.utils import limits
from biasvar.utils.checks import DEFAULT_LEVEL, check_level
from biasvar.utils.errors import InputError


def parse_integer(_: type, tokens: Sequence[Token]) -> int:
    """Convert an integer flag. Unlike cyclopts' converter, reject a fraction, and do not round."""
    [token] = tokens
    with suppress(InvalidOperation):
        if (number := Decimal(token.value)).is_finite() and number == number.to_integral_value():
            return int(number)
    raise InputError(f"{token.keyword} takes an integer, not {token.value}.")


Integer = Annotated[int, Parameter(converter=parse_integer)]


def parse_integer_ranges(text: str, option: str) -> list[int]:
    """Return the integers in `text`: "1-4,8" gives 1, 2, 3, 4 and 8."""
    numbers: list[int] = []
    for item in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,12})\s*(?:[-–]\s*(\d{1,12})\s*)?", item)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise InputError(f"{option} takes integers and ranges, as in 1-4,8, not {text!r}.")
        limits.CANDIDATES.check(len(numbers) + len(span))
        numbers += span
    return numbers


def parse_literal(text: str) -> object:
    """Return `text` as a Python literal, such as a number, None or a tuple, or else unchanged."""
    text = text.strip()
    try:
        return ast.literal_eval(text.title() if text.lower() in ("none", "true", "false") else text)
    except ValueError, SyntaxError:
        return text


def parse_values(text: str) -> list[Any]:
    """Split `text` at commas outside parentheses, and expand ranges such as 1-30."""
    values: list[Any] = []
    for item in re.split(r",(?![^(]*\))", text):
        if re.fullmatch(r"\s*\d+-\d+\s*", item):
            values += parse_integer_ranges(item, "A range")
        elif item.strip():
            values.append(parse_literal(item))
    return values


def parse_metrics(texts: Sequence[str]) -> list[object] | None:
    return [parse_metric(name.strip()) for text in texts for name in text.split(",")] or None


def parse_metric(name: str) -> object:
    return import_object(name, call=False) if ":" in name else name


def parse_column_names(texts: Sequence[str]) -> list[str]:
    """Split comma-separated names. A name that contains a comma must be in double quotes."""
    rows = (next(csv.reader([text], skipinitialspace=True)) for text in texts)
    return [name for names in rows for name in names if name.strip()]


def import_object(reference: str, *, keep_function: bool = False, call: bool = True) -> object:
    """Return the object named by `module:object` or `file.py:object`.

    If `call`, a class or a function without arguments is called. With `keep_function`, a function
    that builds a model is returned itself, so that it can be called for each fit.
    """
    module_name, _, name = reference.rpartition(":")
    try:
        target = getattr(_import_module(module_name), name)
        if not call:
            return target
        if isinstance(target, type):
            target = target()
        elif is_builder(target):
            built = target()
            target = target if keep_function and hasattr(built, "fit") else built
    except Exception as error:
        raise InputError(
            f"Cannot load {reference}: {type(error).__name__}: {error}. Give module:object, with "
            "the module installed or in the current directory."
        ) from error
    return target


def _import_module(name: str) -> ModuleType:
    file = Path(name).resolve() if name.endswith(".py") else None
    sys.path.insert(0, str(file.parent if file else Path.cwd()))
    if file is None:
        return importlib.import_module(name)
    # A library, or another file with this name, may already be imported.
    name = file.stem
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(file):
        name += "_"
    if name not in sys.modules:
        spec = spec_from_file_location(name, file)
        assert spec and spec.loader  # noqa: PT018 (a .py file has both)
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def resolve_level(level: float | None, new_file: str | None) -> float:
    """Return the value of --level, which applies only to the rows of --new."""
    if level is None:
        return DEFAULT_LEVEL
    if new_file is None:
        raise InputError("--level sets the prediction intervals of new rows, so it needs --new.")
    return check_level(level)
