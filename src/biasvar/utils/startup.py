"""Interpreter settings that shorten the imports, which are most of a short command's time.

They affect the whole process, so they are only for the command line and for workers.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import LazyLoader
from types import ModuleType

# SciPy reads every attribute of numpy, which would import these, and with them pytest.
DEFERRED_MODULES = frozenset({"numpy.f2py", "numpy.testing"})
LARGE_PACKAGES = ("biasvar.", "matplotlib.", "pandas.", "scipy.", "sklearn.")
# Most of scikit-learn's import time is in these, which few estimators use. "scipy" is for
# statements such as `from scipy import stats`.
SKLEARN_LAZY_MODULES = frozenset({
    "scipy", "scipy.integrate", "scipy.interpolate", "scipy.io", "scipy.optimize",
    "scipy.optimize._linesearch", "scipy.spatial", "scipy.spatial.distance", "scipy.stats",
    "sklearn.callback._progressbar", "sklearn.impute._iterative", "sklearn.impute._knn",
})  # fmt: skip


def configure_interpreter() -> None:
    sys.meta_path.insert(0, _DeferringFinder())
    atexit.register(gc.freeze)  # skips the garbage collections at exit


class _DeferringFinder:
    """Defers slow imports within other libraries until first use.

    `sys.set_lazy_imports` cannot do that: pandas and matplotlib fail if all imports are lazy, and a
    filter that exempts a module also cancels its own `lazy import` statements.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith(LARGE_PACKAGES):
            gc.freeze()  # Imported objects live until exit, so traversing them is wasted.
        if name not in DEFERRED_MODULES and not name.startswith("sklearn."):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        if name in DEFERRED_MODULES:
            spec.loader = LazyLoader(spec.loader)
        else:
            spec.loader = _SklearnLoader(name, spec.loader.path)
        return spec


class _SklearnLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__lazy_modules__"] = SKLEARN_LAZY_MODULES
        super().exec_module(module)
