"""Hashes of data and parameters that, unlike pickles, are the same in every process."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from biasvar.data.containers import extract_columns, get_column_names, is_frame, is_sparse
from biasvar.data.values.operations import infer_objects

MAX_DEPTH = 60


def compute_fingerprint(value: object) -> str:
    return Hasher().hash(value).hex()


class Hasher:
    """Hashes an estimator by its parameters, a function by its name and a frame by its values."""

    def __init__(self) -> None:
        # Each value is stored with its digest, so that no other object can reuse its id.
        self._memo: dict[int, tuple[object, bytes]] = {}

    def hash(self, value: Any, depth: int = 0) -> bytes:
        if value is None or type(value) in (str, bool, int, float, complex):
            return ascii(value).encode()
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).digest()
        if isinstance(value, np.ndarray) and value.dtype.kind not in "OTV":
            digest = hashlib.sha256(np.ascontiguousarray(value).ravel().view(np.uint8).data)
            return f"{value.shape} {value.dtype.str} {digest.hexdigest()}".encode()
        if id(value) not in self._memo and depth < MAX_DEPTH:
            self._memo[id(value)] = (value, b"cycle")
            digests = [self.hash(child, depth + 1) for child in self.get_children(value)]
            if isinstance(value, set | frozenset | Mapping):
                digests.sort()
            content = b"\0".join([_get_type_name(type(value)).encode(), *digests])
            self._memo[id(value)] = (value, hashlib.sha256(content).digest()[:12])
        return self._memo.get(id(value), (None, b"too deep"))[1]

    def get_children(self, value: Any) -> Iterable[object]:
        """Return the objects whose digests make up that of `value`."""
        match value:
            case np.ndarray() if value.dtype.names:  # The padding between fields is arbitrary.
                return [value[name] for name in value.dtype.names]
            case np.ndarray():
                return [value.shape, *value.ravel().tolist()]
            case list() | tuple() | set() | frozenset():
                return list(value)
            case Mapping():
                return list(value.items())
            case ModuleType():
                return [value.__name__]
            case type():
                return [_get_type_name(value)]
            case FunctionType():
                # Functions from one factory differ only in the constants that they enclose.
                enclosed = get_closure(value).values()
                return [value.__name__, *(v for v in enclosed if isinstance(v, int | float | str))]
        if is_sparse(value):
            return [value.shape, value.data, value.indices, value.indptr]
        if is_frame(value) and hasattr(value, "shape"):
            return [get_column_names(value), *map(infer_objects, extract_columns(value))]
        if hasattr(value, "get_params"):
            return [value.get_params(deep=False)]
        return get_pickle_state(value)


def get_pickle_state(value: Any) -> list[object]:
    """Return what pickle would save, which includes compiled state such as a fitted tree."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # An unpicklable object may raise anything.
        return [type(value), getattr(value, "__dict__", None)]
    if isinstance(reduced, str):
        return [reduced, getattr(value, "__wrapped__", None)]
    return [type(value), *(list(item) if isinstance(item, Iterator) else item for item in reduced)]


def _get_type_name(cls: type) -> str:
    # Renaming one of biasvar's classes must not change the identity of a run.
    return "" if str(cls.__module__).startswith("biasvar.") else cls.__qualname__


def get_closure(function: FunctionType) -> dict[str, object]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != CellType()}
