"""Every block runs the code that the caller has, on warm workers of both kinds.

The truth is 0 and each model predicts a constant, so the error less the noise is its square.
A single block of other code would show in that, and in the variance.
"""

import importlib
import os
import sys

import cloudpickle
import numpy as np
import pytest
from helpers import get_note_text
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from slow_models import make_importable, read_fit_pids, require_workers, start_cluster

import biasvar as bv
from biasvar.fitting.execution import block_queue

pytestmark = pytest.mark.xdist_group("payload")
ZERO = bv.Problem(lambda x: 0 * x, 1.0, (0, 1))
MODEL = """
import dataclasses, enum, functools, importlib, os, pathlib, threading
import numpy as np
{header}
def log_fit():
    (pathlib.Path({fit_log!r}) / str(os.getpid())).touch()
class Base:
    level = 1
class Model(Base):
    def fit(self, X, y):
        log_fit()
        {setup}
        self.constant = {level}
    def predict(self, X):
        return np.full(len(X), self.constant)
"""


class UserProject:
    """Writes the user's modules, and runs their models with `options`."""

    def __init__(self, write_module, fit_log, options):
        self.write_module, self.fit_log, self.options = write_module, fit_log, options

    def write_model(self, level, header="", setup="pass"):
        source = MODEL.format(level=level, header=header, setup=setup, fit_log=str(self.fit_log))
        self.write_module("my_model", source)

    def import_model(self, *arguments, **keywords):
        self.write_model(*arguments, **keywords)
        return importlib.import_module("my_model")

    def measure_level(self, model, problem=ZERO, fallback=None):
        """Return the constant that `model` predicts on workers, or after the expected fallback."""
        for path in self.fit_log.iterdir():
            path.unlink()
        result = bv.simulate(model, problem, n_rounds=3, **self.options)
        if fallback:
            assert fallback in get_note_text(result, "worker_fallback")
        else:
            assert get_note_text(result, "worker_fallback") == ""
            assert set(read_fit_pids(self.fit_log)) - {os.getpid()}
        assert result.rows[0].variance == pytest.approx(0, abs=1e-12)
        return round((result.rows[0].error - 1) ** 0.5, 6)


@pytest.fixture(scope="module")
def client():
    with start_cluster(1) as (client, _):
        yield client


@pytest.fixture(params=["local", "dask"])
def user(request, tmp_path, monkeypatch):
    is_local = request.param == "local"
    options = {"n_jobs": 2} if is_local else {"client": request.getfixturevalue("client")}
    (tmp_path / "fits").mkdir()
    # These tests are about what is sent, so by default no block is recomputed as a check.
    monkeypatch.setattr(block_queue, "FAST_BLOCK_SECONDS", 0)
    with make_importable(tmp_path) as write_module, require_workers():
        yield UserProject(write_module, tmp_path / "fits", options)


def test_an_edit_counts_once_it_is_reloaded(user):
    module = user.import_model(1)
    assert user.measure_level(module.Model()) == 1
    user.write_model(2)
    assert user.measure_level(module.Model()) == 1
    assert user.measure_level(importlib.reload(module).Model()) == 2


@pytest.mark.parametrize(
    ("header", "setup", "level"),
    [
        ("import my_tools.levels", "pass", "my_tools.levels.get()"),
        ("", "from my_tools import levels", "levels.get()"),
        ("", "from my_tools.levels import LEVEL", "LEVEL"),
        ("", "import my_tools.outer", "my_tools.outer.get()"),
        ("import my_tools.levels", "pass", "importlib.import_module('my_tools.levels').LEVEL"),
    ],
)
def test_helper_modules(user, header, setup, level):
    # The generator cannot be sent, and need not be.
    helper = "UNUSED = (n for n in [1])\nLEVEL = {}\ndef get(): return LEVEL"
    user.write_module("my_tools.levels", helper.format(1))
    user.write_module("my_tools.outer", "def get():\n from . import levels\n return levels.get()")
    model = user.import_model(level, header, setup).Model()
    assert user.measure_level(model) == 1
    user.write_module("my_tools.levels", helper.format(2))
    assert user.measure_level(model) == 1
    levels = importlib.reload(sys.modules["my_tools.levels"])
    assert user.measure_level(model) == 2
    levels.LEVEL = 3
    assert user.measure_level(model) == 3


def test_globals_class_attributes_and_patches(user):
    module = user.import_model("self.level * SCALE[0] * one()", "SCALE = [1]\ndef one(): return 1")
    model = module.Model()
    assert user.measure_level(model) == 1
    module.SCALE[0] = 2
    module.one = lambda: 3
    assert user.measure_level(model) == 6
    module.Model.level = 5
    assert user.measure_level(model) == 30
    module.Model.level = 1
    assert user.measure_level(model) == 6
    module.Model.level = 7
    assert user.measure_level(model) == 42
    del module.Model.level
    assert user.measure_level(model) == 6


def test_code_that_is_hard_to_copy(user):
    user.write_module("my_state", "LEVEL = 0\ndef put(level):\n global LEVEL\n LEVEL = level")
    header = """
import my_state
SCALE = 1
class Kind(enum.Enum): ONE = 1
@dataclasses.dataclass(frozen=True)
class Setting: kind: Kind = Kind.ONE
@functools.cache
def scale(): return globals()["SC" + "ale".upper()] * Setting().kind.value
"""
    module = user.import_model("my_state.LEVEL", header, "my_state.put(scale())")
    assert user.measure_level(module.Model()) == 1
    module.SCALE = 2
    module.scale.cache_clear()
    assert user.measure_level(module.Model()) == 2


def test_a_worker_uses_its_own_locks_and_global_generator(user):
    header = "from numpy.random import randint\nLOCK = threading.Lock()"
    setup = "with LOCK: np.random.seed(0); level = randint(100)"
    module = user.import_model("level", header, setup)
    assert user.measure_level(module.Model()) == np.random.RandomState(0).randint(100)


def test_functions_in_pipelines_problems_and_samplers(user):
    header = """
from sklearn.base import BaseEstimator
A, B, C = 1, 1, 0
class Estimator(BaseEstimator):
    def fit(self, X, y): self.level_ = log_fit() or X.mean()
    def predict(self, X): return np.full(len(X), self.level_)
def shifted(X): return X + A
def sampler(rng, n): return np.full((n, 1), float(B))
def truth(x): return 0 * x - C
"""
    module = user.import_model(0, header)
    model = make_pipeline(FunctionTransformer(module.shifted), module.Estimator())
    problem = bv.Problem(module.truth, 1.0, sampler=module.sampler)
    assert user.measure_level(model, problem) == 2
    module.A, module.B, module.C = 10, 20, 40
    assert user.measure_level(model, problem) == 70


def test_the_environment_directory_and_import_path(user, tmp_path, monkeypatch):
    level = "int(os.environ.get('MY_LEVEL', 1)) * int(pathlib.Path('level').read_text()) * got"
    setup = "got = importlib.import_module('my_' + os.getcwd()[-1]).LEVEL"
    model = user.import_model(level, setup=setup).Model()
    for name, number in (("a", 2), ("b", 3)):
        user.write_module(f"{name}.my_{name}", f"LEVEL = {number}")
        (tmp_path / name / "level").write_text(str(number))
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.syspath_prepend(tmp_path / name)
        monkeypatch.setenv("MY_LEVEL", str(number))
        assert user.measure_level(model) == number**3
    monkeypatch.delenv("MY_LEVEL")
    assert user.measure_level(model) == 9


@pytest.mark.parametrize("user", ["dask"], indirect=True)
def test_a_cluster_gets_only_the_variables_that_the_code_names(user, monkeypatch):
    monkeypatch.setenv("MY_LEVEL", "2")
    monkeypatch.setenv("MY_SECRET", "3")
    level = "int(os.environ['MY_LEVEL']) * int(os.environ.get('my_secret'.upper(), 1))"
    assert user.measure_level(user.import_model(level).Model()) == 2


@pytest.mark.falls_back("not the same")
def test_a_patched_library_runs_in_the_caller(user, monkeypatch):
    module = user.import_model("np.median([1, 1, 7])")
    assert user.measure_level(module.Model()) == 1
    monkeypatch.setattr(np, "median", np.mean)
    assert user.measure_level(module.Model(), fallback="numpy.median") == 3


@pytest.mark.falls_back("not the same")
def test_a_patched_estimator_runs_in_the_caller(user, monkeypatch):
    log_fit = user.import_model(0).log_fit
    monkeypatch.setattr(DummyRegressor, "predict", lambda _, X: log_fit() or np.full(len(X), 4.0))
    assert user.measure_level(DummyRegressor(), fallback="DummyRegressor.predict") == 4


@pytest.mark.falls_back("cannot be sent")
def test_what_cannot_be_sent_runs_in_the_caller(user):
    module = user.import_model("next(TWOS)", "TWOS = (2 for _ in iter(int, 1))")
    assert user.measure_level(module.Model(), fallback="cannot be sent") == 2


@pytest.mark.falls_back("by a computed name")
def test_a_global_of_a_computed_name_runs_in_the_caller(user):
    user.write_module("my_levels", "LEVEL = 2")
    module = user.import_model("getattr(my_levels, 'level'.upper(), 0)", "import my_levels")
    assert user.measure_level(module.Model(), fallback="my_levels.LEVEL") == 2


@pytest.mark.parametrize("level", ["getattr(sys, 'my_level', 1)", "sys.my_level"])
@pytest.mark.falls_back("differed")
def test_a_check_finds_what_no_payload_captures(user, monkeypatch, level):
    monkeypatch.setattr(block_queue, "FAST_BLOCK_SECONDS", 60 * ("getattr" in level))
    monkeypatch.setattr(sys, "my_level", 2, raising=False)
    assert (
        user.measure_level(user.import_model(level, "import sys").Model(), fallback="differed") == 2
    )


@pytest.mark.falls_back("could not run")
def test_an_object_pickled_by_name_is_not_loaded_from_disk(user):
    header = "class Token:\n level = 2\n def __reduce__(self): return 'TOKEN'\nTOKEN = Token()"
    model = user.import_model("TOKEN.level", header).Model()
    assert user.measure_level(model, fallback="TOKEN") == 2


@pytest.mark.parametrize("user", ["dask"], indirect=True)
def test_workers_and_the_registry_are_restored(user, client):
    module = user.import_model("1")

    def get_state():
        return os.getcwd(), sys.path, "my_model" in sys.modules  # noqa: PTH109

    before, registry = client.run(get_state), cloudpickle.list_registry_pickle_by_value()
    assert user.measure_level(module.Model()) == 1
    assert cloudpickle.list_registry_pickle_by_value() == registry
    assert client.run(get_state) == before
