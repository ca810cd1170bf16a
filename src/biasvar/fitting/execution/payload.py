"""Serializing jobs so that a worker runs the code that the caller has in memory.

User code is pickled by value, with the globals that it names. Libraries are pickled by name, with
signatures from which a worker can tell whether its own are the same.
"""

import functools
import importlib
import inspect
import io
import os
import pickle
import socket
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, nullcontext, suppress
from pathlib import Path
from pkgutil import resolve_name
from types import FunctionType, LazyImportType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import cloudpickle

from biasvar.fitting.execution import user_code
from biasvar.fitting.execution.block_queue import BlockQueue, WorkerFallback
from biasvar.fitting.execution.job import Batch, Block, Jobs, run_batch
from biasvar.fitting.execution.process_state import IMPORT_LOCK, SharedContext, configure_fits

_CACHED_FUNCTION_TYPE = type(functools.cache(int))
_LOCK_FACTORIES = {type(create()): create for create in (threading.Lock, threading.RLock)}
# cloudpickle gives all of a module's functions one copy of its globals. A function with this code
# serves as a handle on that copy.
_HANDLE_CODE = compile("", "<module>", "exec")
# A worker may have inherited a variable that the caller has since removed.
_known_variables = set(os.environ)
# This process's own runs on a cluster, by payload key. Dask workers can be threads of the caller,
# where unpickling would overwrite the caller's classes with their copies.
LOCAL_QUEUES: WeakValueDictionary[str, BlockQueue] = WeakValueDictionary()
_loaded: WeakKeyDictionary[Payload, tuple[Jobs, dict[str, ModuleCopy]]] = WeakKeyDictionary()
_caller_state = SharedContext()


def serialize_jobs(jobs: Jobs, thread_count: int, for_cluster: bool, retries: int = 2) -> Payload:
    try:
        with IMPORT_LOCK:
            return Payload(jobs, thread_count, for_cluster)
    except Exception as error:  # Pickling runs user code, which may raise anything.
        # The calling thread is fitting, and may resize a cache while it is being pickled.
        if retries and isinstance(error, RuntimeError):
            return serialize_jobs(jobs, thread_count, for_cluster, retries - 1)
        raise WorkerFallback.from_error("the models cannot be sent to workers", error) from error


class Payload:
    """Jobs and the caller's environment, as they are sent once to each worker."""

    def __init__(self, jobs: Jobs, thread_count: int, for_cluster: bool) -> None:
        scan = user_code.CodeScanner({"": [(j.engine, j.problem, j.callbacks) for j in jobs]})
        self.key, self.thread_count = uuid.uuid4().hex, thread_count
        self.has_user_code = bool(scan.user_module_names)
        # A user module that has no file is only found by the scan.
        modules = {name: sys.modules[name] for name in scan.user_module_names & sys.modules.keys()}
        modules |= user_code.get_user_modules(list(sys.modules))
        modules.pop("__main__", None)
        self.module_names = [*modules, "__main__"]
        self.content = _dump(jobs, modules, scan)
        self.signatures = {key: _get_signature(v) for key, v in scan.library_items.items()}
        _known_variables.update(os.environ)
        # A cluster gets only the variables that the code names, since others may be secrets.
        names = _known_variables & scan.names if for_cluster else _known_variables.copy()
        self.variables = {name: os.environ.get(name) for name in names}
        self.host, self.directory, self.path = socket.gethostname(), Path.cwd(), sys.path.copy()

    def run(self, blocks: list[Block]) -> Batch:
        """In a worker, compute `blocks` as the caller would, and restore the worker's state."""
        queue = LOCAL_QUEUES.get(self.key)
        state = nullcontext() if queue else _caller_state.join(self._apply_caller_state, self)
        with state, configure_fits(self.thread_count):
            return run_batch(queue.jobs if queue else _loaded[self][0], blocks)

    @contextmanager
    def _apply_caller_state(self) -> Iterator[None]:
        with ExitStack() as stack:
            for name, value in self.variables.items():
                if (original := os.environ.get(name)) != value:
                    stack.callback(_set_variable, name, original)
                    _set_variable(name, value)
            if self.host == socket.gethostname() and self.directory.is_dir():
                stack.enter_context(chdir(self.directory))
                stack.callback(setattr, sys, "path", sys.path)
                sys.path = list(dict.fromkeys([*self.path, *sys.path]))
            if self not in _loaded:
                _loaded[self] = self._load()
            with _install_modules(_loaded[self][1]):
                yield

    def _load(self) -> tuple[Jobs, dict[str, ModuleCopy]]:
        importlib.invalidate_caches()
        # With empty modules, a user object that is pickled by name fails instead of loading a file.
        with _install_modules({name: ModuleType(name) for name in self.module_names}):
            jobs, modules, named_globals = pickle.loads(self.content)
        for handle, name, value in named_globals:
            handle.__globals__[name] = value
        resolve_owner = functools.cache(resolve_name)
        for (owner, name), expected in self.signatures.items():
            with suppress(ImportError, AttributeError):  # A fit fails if it uses what is missing.
                actual = _get_signature(inspect.getattr_static(resolve_owner(owner), name))
                if actual != expected and LazyImportType.__name__ not in (actual, expected):
                    raise WorkerFallback(f"{owner}.{name} is not the same on the workers")
        return jobs, modules


class ModuleCopy:
    """A user module's named globals. Unlike a real module, it can share its functions' globals."""

    __slots__ = ("__all_names", "__dict__", "__weakref__")

    def __init__(self, handle: FunctionType, all_names: frozenset[str]) -> None:
        self.__dict__, self.__all_names, self.__spec__ = handle.__globals__, all_names, None

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__") and {name, "__getattr__"} & self.__all_names:
            raise WorkerFallback(f"the code reads {self.__name__}.{name} by a computed name")
        raise AttributeError(f"module {vars(self).get('__name__')!r} has no attribute {name!r}")


@contextmanager
def _install_modules(modules: dict[str, Any]) -> Iterator[None]:
    """Make imports find `modules`, and afterwards unload any user module imported from disk."""
    original = sys.modules.copy()
    sys.modules.update(modules)
    try:
        yield
    finally:
        for name in {*modules, *user_code.get_user_modules(sys.modules.keys() - original.keys())}:
            sys.modules.pop(name, None)
        sys.modules.update({name: original[name] for name in modules.keys() & original.keys()})


def _dump(jobs: Jobs, modules: dict[str, ModuleType], scan: user_code.CodeScanner) -> bytes:
    values = [(FunctionType(_HANDLE_CODE, ns), n, ns[n]) for (_, n), ns in scan.globals.items()]
    with io.BytesIO() as file, ExitStack() as stack:
        for name in modules.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, modules[name])
        _Pickler(file).dump((jobs, modules, values))
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if id(value) in user_code.SINGLETONS:
            return resolve_name, (user_code.SINGLETONS[id(value)],)
        if type(value) in _LOCK_FACTORIES:
            return _LOCK_FACTORIES[type(value)], ()
        namespace = user_code.get_namespace(value)
        if namespace and user_code.is_user_module(namespace.get("__name__")):
            return ModuleCopy, (FunctionType(_HANDLE_CODE, namespace), frozenset(namespace))
        if isinstance(value, _CACHED_FUNCTION_TYPE) and user_code.is_user_module(value.__module__):
            return functools.lru_cache(**value.cache_parameters()), (value.__wrapped__,)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple) and reduced[2:]:  # By value.
            return _create_empty_class, reduced[:2], *reduced[2:]
        return reduced


def _create_empty_class(create: Any, arguments: tuple[object, ...]) -> object:
    # cloudpickle reuses the class of an earlier payload, with attributes that may be deleted now.
    cls = create(*arguments)
    for name, _ in () if hasattr(cls, "__members__") else user_code.get_defined_items(vars(cls)):
        delattr(cls, name)  # An enum's members cannot be deleted.
    return cls


def _get_signature(value: Any) -> str:
    value = value.fget if isinstance(value, property) else value
    if isinstance(value, FunctionType):
        # A wrapper may take the name of what it replaces, but its code object keeps its own.
        return f"{value.__globals__.get('__name__')} {value.__code__.co_qualname}"
    if isinstance(value, str | int | float):
        return repr(value)
    return str(getattr(value, "__name__", "")) if callable(value) else type(value).__name__


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
