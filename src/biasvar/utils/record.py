"""Immutable, typed records that are also dicts, and their conversion to and from JSON."""

import math
from annotationlib import Format, get_annotations
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from operator import methodcaller
from types import NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    NoReturn,
    Self,
    TypeAliasType,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

from biasvar.utils.arrays import Array, Floats

_SCALAR_TYPES = {float, int, str, bool}


@dataclass_transform(frozen_default=True)
class Record(dict[str, Any]):
    """An immutable dict with dataclass-style fields: `row.error` is also `row["error"]`.

    A field that defaults to None is a key only when it has a value.
    """

    _is_optional: ClassVar[dict[str, bool]] = {}

    def __init_subclass__(cls, kw_only: bool = False) -> None:
        dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
        cls._is_optional = {f.name: f.default is None for f in fields(cls)}  # type: ignore[arg-type]
        for name in get_annotations(cls, format=Format.FORWARDREF):
            setattr(cls, name, property(methodcaller("get", name)))

    def __init__(self, *args: object, **kwargs: object) -> None:
        is_optional = self._is_optional
        super().__init__(zip(is_optional, args, strict=False), **kwargs)
        for key in [key for key, value in self.items() if type(value) not in _SCALAR_TYPES]:
            if self[key] is None and is_optional[key]:
                dict.__delitem__(self, key)
            else:
                dict.__setitem__(self, key, freeze(self[key]))

    @classmethod
    def from_mapping(cls, contents: Mapping[str, object]) -> Self:
        """Build a record with exactly these keys, whether or not they are declared fields."""
        record = cls.__new__(cls)
        dict.update(record, {key: freeze(value) for key, value in contents.items()})
        return record

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_mapping, (dict(self),)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def _reject_mutation(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("A result cannot be changed. Work on a copy from to_dict().")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = (
        _reject_mutation
    )

    if not TYPE_CHECKING:  # or type checkers would accept misspelled fields
        __setattr__ = _reject_mutation

        def __getattr__(self, name):
            if name not in self:
                raise AttributeError(name)
            return self[name]


def freeze(value: Any) -> Any:
    """Convert `value` recursively to records, tuples, read-only arrays and Python scalars."""
    if value is None or type(value) in _SCALAR_TYPES or isinstance(value, Record):
        return value
    if isinstance(value, dict):
        return Record.from_mapping(value)
    if isinstance(value, list | tuple):
        return tuple(map(freeze, value))
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value.item() if isinstance(value, np.generic) else value


def to_json_value(value: Any) -> Any:
    """Convert `value` recursively to dicts, lists and scalars. A non-finite float becomes None."""
    if isinstance(value, dict):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(map(to_json_value, value))
    if isinstance(value, np.ndarray):
        return value.tolist()
    if is_dataclass(value):
        return value.to_dict()  # type: ignore[union-attr]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def from_json_value(annotation: Any, value: Any) -> Any:
    """Convert a JSON value to the type `annotation`. Raise `KeyError` for a missing field."""
    if value is None:
        return None
    if annotation in (Array, Floats):
        return np.array(value)
    annotation = annotation.__value__ if isinstance(annotation, TypeAliasType) else annotation
    origin, type_args = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return from_json_value(_select_union_member(type_args, value), value)
    if origin is tuple:
        return tuple(from_json_value(type_args[0], item) for item in value)
    if origin is Mapping:
        return {key: from_json_value(type_args[1], item) for key, item in value.items()}
    if isinstance(annotation, type) and is_dataclass(annotation):
        return _build_dataclass(annotation, value)
    return value


def _select_union_member(members: tuple[Any, ...], value: Any) -> Any:
    """Return the first dataclass whose required fields `value` has, or else the last member."""
    *others, last = (member for member in members if member is not NoneType)
    for member in others:
        if is_dataclass(member) and _get_required_fields(member) <= value.keys():
            return member
    return last


def _build_dataclass(record_type: type, value: Mapping[str, Any]) -> Any:
    if missing_fields := _get_required_fields(record_type) - value.keys():
        raise KeyError(missing_fields)
    field_types = _get_field_types(record_type)
    contents = {key: from_json_value(field_types.get(key), item) for key, item in value.items()}
    if issubclass(record_type, Record):
        return record_type.from_mapping(contents)
    # A result saves these two class attributes beside its fields.
    contents.pop("kind", None)
    contents.pop("format", None)
    return record_type(**contents)


@cache
def _get_field_types(record_type: type) -> dict[str, object]:
    hints = get_type_hints(record_type)
    return {field.name: hints[field.name] for field in fields(record_type)}


def _get_required_fields(record_type: Any) -> set[str]:
    return {
        name
        for name, hint in _get_field_types(record_type).items()
        if NoneType not in get_args(hint)
    }
