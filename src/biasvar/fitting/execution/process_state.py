"""The process-wide state that fits run under: thread limits and warning filters."""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController
lazy import joblib

from biasvar.fitting.engines.block_log import BlockLog
from biasvar.utils.errors import Note
from biasvar.utils.threads import THREADS

MAX_WARNINGS_PER_BLOCK = 5
# The log that receives the current thread's warnings, and the labels of the candidates.
WARNING_TARGET: ContextVar[tuple[BlockLog, tuple[str, ...]]] = ContextVar("warning_target")
# Held by a background thread that may import. threadpoolctl's scan of the loaded libraries takes
# the dynamic loader's lock and then the GIL, so it can deadlock with an import.
IMPORT_LOCK = threading.Lock()


class SharedContext:
    """A process-wide context that the first thread enters and the last thread exits."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._stack = ExitStack()
        self._keys: list[object] = []  # One for each thread inside.

    @contextmanager
    def join(self, create: Callable[[], Any], key: object) -> Iterator[None]:
        """Share the context from `create`, after waiting for the users of any other `key`."""
        with self._condition:
            self._condition.wait_for(lambda: not self._keys or key in self._keys)
            if not self._keys:
                self._stack.enter_context(create())
            self._keys.append(key)
        try:
            yield
        finally:
            with self._condition:
                self._keys.pop()
                if not self._keys:
                    self._condition.notify_all()
                    self._stack.close()


_shared_settings = SharedContext()
_thread_pools: dict[str, ThreadpoolController] = {}
_scanned_module_count = 0
_count_quota_cores = cache(lambda: int(joblib.cpu_count()))


def has_new_modules() -> bool:
    """Return whether a library may have been loaded that the thread limits do not cover."""
    return _scanned_module_count != len(sys.modules)


def count_cores() -> int:
    # joblib knows container quotas, but importing it would double a polynomial run's startup.
    return _count_quota_cores() if "joblib" in sys.modules else os.process_cpu_count() or 1


def resolve_n_jobs(n_jobs: int | None) -> int:
    """Return the number of processes or threads that the option `n_jobs` allows."""
    # A run nested in another run's fit stays within that fit's thread limit.
    core_count = THREADS.get() or count_cores()
    n_jobs = int(n_jobs or core_count)
    return n_jobs if n_jobs > 0 else max(core_count + 1 + n_jobs, 1)


@contextmanager
def configure_fits(thread_count: int) -> Iterator[None]:
    """Limit this thread's fits to `thread_count` threads, and turn their warnings into notes."""
    with ExitStack() as stack:
        stack.enter_context(_shared_settings.join(lambda: _apply_settings(thread_count), None))
        # The limits of OpenMP and joblib are per thread, unlike that of BLAS.
        stack.enter_context(_thread_pools["openmp"].limit(limits=thread_count))
        stack.enter_context(THREADS.set(thread_count))
        if "joblib" in sys.modules and (thread_count == 1 or thread_count < count_cores()):
            stack.enter_context(joblib.parallel_config(backend="sequential"))
        yield


@contextmanager
def _apply_settings(thread_count: int) -> Iterator[None]:
    global _scanned_module_count
    # No other thread is fitting here. A scan takes milliseconds, so its result is reused.
    if not _thread_pools or (has_new_modules() and not IMPORT_LOCK.locked()):
        with IMPORT_LOCK:
            pools = ThreadpoolController()
        _thread_pools.update({api: pools.select(user_api=api) for api in ("blas", "openmp")})
        _scanned_module_count = len(sys.modules)
    with _thread_pools["blas"].limit(limits=thread_count), warnings.catch_warnings(action="always"):
        warnings.showwarning = _log_warning
        yield


def _log_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    log, labels = WARNING_TARGET.get((BlockLog(), ()))
    is_relevant = not issubclass(category, ResourceWarning | ImportWarning)
    if is_relevant and len(log.notes) < MAX_WARNINGS_PER_BLOCK:
        first_line = str(message).strip().split("\n")[0].rstrip(":")[:200]
        log.add_note(Note("warning", f"{category.__name__}: {first_line}"), *labels)
