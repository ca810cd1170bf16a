"""Decompose prediction error into bias², variance and noise, and find what to fix."""

import re
from importlib import import_module
from pathlib import Path

# __init__.pyi lists the public names. They load on first use, so that the labs need numpy alone.
_STUB = Path(__file__).with_suffix(".pyi").read_text()
_MODULE_BY_NAME = {name: module for module, name in re.findall(r"from (\S+) import (\w+)", _STUB)}
__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'biasvar' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(_MODULE_BY_NAME[name], __name__), name))


def __dir__() -> list[str]:
    return __all__
