"""Finding and hashing the user's code that a job depends on, with the globals that it names."""

import dis
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from pkgutil import resolve_name
from types import CodeType, FunctionType, LazyImportType, MethodType, ModuleType
from typing import Any

import numpy as np

from biasvar.data.fingerprint import Hasher, get_closure, get_pickle_state

# These count as libraries even in an editable install.
LIBRARIES = {"biasvar", "joblib", "numpy", "pandas", "scipy", "sklearn", "threadpoolctl"}
_LIBRARY_DIRECTORIES = ("site-packages", "dist-packages", str(Path(os.__file__).parent))
_DESCRIPTOR_FIELDS = ("__func__", "__self__", "fget", "fset", "func")
# Every process uses its own instance of these, so they are neither hashed nor sent.
_SINGLETON_NAMES = ("os:environ", "random:random.__self__", "numpy.random:normal.__self__")
SINGLETONS = {id(resolve_name(name)): name for name in _SINGLETON_NAMES}


def is_user_module(name: object) -> bool:
    """Return whether `name` is that of a script or of any other module that is not installed."""
    if not isinstance(name, str) or name == "__main__":
        return True
    if (package := name.partition(".")[0]) in LIBRARIES:
        return False
    if path := _get_path(sys.modules.get(name)):
        return _is_user_path(path)
    return is_user_module(package) if package != name else name not in sys.stdlib_module_names


def get_user_modules(names: Iterable[str]) -> dict[str, ModuleType]:
    """Return the modules among `names` that were imported from the user's files."""
    modules = [(name, sys.modules.get(name)) for name in names if is_user_module(name)]
    return {n: m for n, m in modules if m and _get_path(m) and get_namespace(m)["__name__"] == n}


def get_namespace(module: object) -> dict[str, Any]:
    """Return `vars(module)` without loading a lazy module."""
    return object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}


def get_defined_items(namespace: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Return a class's or module's attributes without those that Python maintains, often lazily."""
    items = [(n, v) for n, v in list(namespace.items()) if not n.startswith(("__annot", "_abc_"))]
    return [(name, value) for name, value in items if callable(value) or not name.startswith("__")]


def _get_path(module: object) -> str:
    namespace = get_namespace(module)
    return str(namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), ""))


@cache
def _is_user_path(path: str) -> bool:
    is_installed = any(directory + os.sep in path for directory in _LIBRARY_DIRECTORIES)
    # An extension module can be neither copied nor reloaded.
    return not is_installed and not path.endswith(tuple(EXTENSION_SUFFIXES))


class CodeScanner(Hasher):
    """Walks from `roots` to all their state and code, and on to the globals that the code names.

    Each root, global, class attribute and library patch has its own entry in `digests`, so that a
    note can say what changed. Code is hashed as it is in memory, whatever is on disk.
    """

    def __init__(self, roots: Mapping[str, object]) -> None:
        super().__init__()
        # Every global, attribute, module or environment variable that the code may look up.
        self.names: set[str] = set()
        # The `__module__` of each user class and function.
        self.user_module_names: set[str] = set()
        # The namespaces, by id, that the code reaches through a user module or `globals()`.
        self.namespaces: dict[int, dict[str, Any]] = {}
        self._library_modules: list[ModuleType] = []
        self._library_classes: set[type] = set()
        # The namespace of each global that the code names, by the namespace's id and the name.
        self.globals: dict[tuple[int, str], dict[str, Any]] = {}
        self.digests: dict[str, int] = {}
        self._pending = list(roots.items())
        while self._pending:
            name, value = self._pending.pop()
            # Several values may share a name. Addition makes their order irrelevant.
            self.digests[name] = self.digests.get(name, 0) + int.from_bytes(self.hash([value]))
            if not self._pending:
                self._resolve_names()

    def get_children(self, value: Any) -> Iterable[object]:
        match value:
            case ModuleType():
                return [self._add_module(value)]
            case type():
                return self._scan_class(value)
            case FunctionType():
                return self._scan_function(value)
            case CodeType():
                self.names.update(value.co_names)
                return [value.co_code, value.co_consts, value.co_names]
            case MethodType() | property() | cached_property() | classmethod() | staticmethod():
                return [getattr(value, name, None) for name in _DESCRIPTOR_FIELDS]
            case np.ndarray():
                return super().get_children(value)
        if type(value) not in (list, tuple, set, frozenset, dict):
            return [] if id(value) in SINGLETONS else get_pickle_state(value)
        # A string may name a module, a global or an environment variable.
        self.names.update(item for item in list(value) if isinstance(item, str))
        return super().get_children(value)

    def _iter_library_items(self) -> Iterator[tuple[tuple[str, str], object]]:
        """Yield ((owner, name), value) for each library attribute that the code may use."""
        for module in self._library_modules:  # The list grows with the submodules named.
            namespace = get_namespace(module)
            for name in namespace.keys() & self.names - {"__file__", "__doc__"}:
                if isinstance(value := namespace[name], ModuleType):
                    self._add_module(value)
                elif isinstance(value, type):
                    self._library_classes.update(value.__mro__)
                yield (namespace["__name__"], name), value
        owners: dict[str, Mapping[str, Any]] = {}
        for cls in self._library_classes:
            home, package = cls.__module__, cls.__module__.partition(".")[0]
            if not is_user_module(home) and package not in sys.stdlib_module_names:
                owners[f"{home}.{cls.__name__}"] = vars(cls)
                owners[home] = get_namespace(sys.modules.get(home))
                yield (package, "__version__"), getattr(sys.modules.get(package), "__version__", "")
        for owner, attributes in owners.items():
            for name, value in get_defined_items(attributes):
                if callable(value) or isinstance(value, property) or name.isupper():
                    yield (owner, name), value

    def _scan_class(self, cls: type) -> list[object]:
        if is_user_module(cls.__module__):
            self.user_module_names.add(cls.__module__)
            for name, value in get_defined_items(vars(cls)):
                self._pending.append((f"{cls.__qualname__}.{name}", value))
            return [cls.__qualname__, cls.__bases__]
        if hasattr(cls, "fit") or cls.__name__ in self.names:
            self._library_classes.update(cls.__mro__)
        return [cls.__qualname__]

    def _scan_function(self, function: FunctionType) -> list[object]:
        namespace, qualname = function.__globals__, function.__qualname__
        if not _is_user_function(function):  # A library's decorator may wrap a user function.
            return [function.__module__, qualname, getattr(function, "__wrapped__", None)]
        self.user_module_names.add(function.__module__)
        global_names, imports = _parse_bytecode(function.__code__)
        if not global_names.isdisjoint({"globals", "eval", "exec"}):
            self.namespaces[id(namespace)] = namespace
            self.names.update(namespace)
        self._add_globals(namespace, global_names)
        for name in imports:
            # `from a import b` may name no module. The function itself reports any other error.
            with suppress(Exception, SystemExit):
                self._add_module(_load_module(name, namespace.get("__package__")))
        self._pending += [(f"{k} in {qualname}", v) for k, v in get_closure(function).items()]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)]

    def _add_module(self, module: ModuleType) -> object:
        namespace = get_namespace(module)
        if is_user_module(namespace.get("__name__")):
            self.namespaces[id(namespace)] = namespace
        elif module not in (sys, *self._library_modules):  # `sys` holds per-process state.
            self._library_modules.append(module)
        return namespace.get("__name__")

    def _add_globals(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        for name in sorted(namespace.keys() & names):
            if not name.startswith("__") and (id(namespace), name) not in self.globals:
                self.globals[id(namespace), name] = namespace
                if isinstance(namespace[name], LazyImportType):
                    with suppress(Exception, SystemExit):
                        namespace[name] = namespace[name].resolve()
                self._pending.append((f"{namespace.get('__name__')}.{name}", namespace[name]))

    def _resolve_names(self) -> None:
        imports_any = not self.names.isdisjoint({"import_module", "__import__"})
        module_names = set(sys.modules) if imports_any else self.names & sys.modules.keys()
        for module in get_user_modules(module_names - {"__main__"}).values():
            self._add_module(module)
        self.library_items = dict(self._iter_library_items())
        for (owner, name), value in self.library_items.items():
            if name == "__version__":
                self.digests[f"the version of {owner}"] = int.from_bytes(self.hash([value]))
            elif _is_user_function(value) and f"{owner}.{name}" not in self.digests:
                self._pending.append((f"{owner}.{name}", value))
        for namespace in self.namespaces.values():
            self._add_globals(namespace, self.names)


def _is_user_function(value: object) -> bool:
    return isinstance(value, FunctionType) and is_user_module(value.__globals__.get("__name__"))


@lru_cache(maxsize=4096)
def _parse_bytecode(code: CodeType) -> tuple[set[str], list[str]]:
    """Return the globals that `code` and its nested code read, and the modules they may import."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    global_names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    imports = []
    # The level and the names of an import are loaded just before it.
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            name = "." * level.argval + step.argval
            submodules = [f"{name}.{m}" if step.argval else name + m for m in members.argval or ()]
            imports += [name, *(submodules or [name.partition(".")[0]])]
    for nested in (constant for constant in code.co_consts if isinstance(constant, CodeType)):
        global_names |= _parse_bytecode(nested)[0]
        imports += _parse_bytecode(nested)[1]
    return global_names, imports


def _load_module(name: str, package: str | None) -> ModuleType:
    """Import a user module. Raise KeyError for a library that is not imported yet."""
    name = importlib.util.resolve_name(name, package)
    top_level = name.partition(".")[0]
    spec = None if top_level in sys.modules else importlib.util.find_spec(top_level)
    is_user = _is_user_path(spec.origin or "") if spec else is_user_module(top_level)
    return importlib.import_module(name) if is_user else sys.modules[name]
