"""A checkpoint loses no finished block, and gives no stale one."""

import errno
import importlib
import itertools
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import get_note_codes, get_note_text
from scipy.stats import norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor
from slow_models import Slow, make_importable

import biasvar as bv
from biasvar.data.fingerprint import compute_fingerprint
from biasvar.fitting.execution import block_queue, checkpoint
from biasvar.fitting.jobs.fold_job import FoldJob

X, Y = bv.PROBLEMS["friedman1"].sample(100)
FORMATS = Path(__file__).parents[2] / "formats"
SAMPLE = (bv.polynomials([1, 2]), np.arange(20), np.arange(20) ** 2 % 7)
ROWS, ZEROS = np.arange(20.0)[:, None], np.arange(20) % 2 * 2.0 - 1
# With unshuffled folds, only the first block predicts for row 0, and a resume checks the last.
MODEL = """
import numpy as np
import my_helper
LEVELS, FITS, CACHE = [0], [], {}
class Model:
    level = 0
    def fit(self, X, y):
        FITS.append(len(X))
        CACHE.setdefault("key", 1)
    def extra(self):
        import my_late_helper
        return my_late_helper.LEVEL
    def predict(self, X):
        level = LEVELS[0] + self.level + my_helper.level() + self.extra() + np.median([0, 0, 9])
        return level * (np.asarray(X)[:, 0] == 0)
"""


@pytest.fixture
def computed(monkeypatch):
    """The indices of the blocks that the calling process computes."""
    indices, run_batch = [], block_queue.run_batch

    def record_batch(jobs, blocks, *arguments):
        indices.extend(block.block_index for block in blocks)
        return run_batch(jobs, blocks, *arguments)

    monkeypatch.setattr(block_queue, "run_batch", record_batch)
    return indices


@pytest.fixture
def validate(tmp_path):
    def validate(model, X=ROWS, y=ZEROS, cv=KFold(5), **options):  # noqa: B008
        return bv.cross_validate(
            model, X, y, cv, checkpoint=tmp_path / "saved", n_jobs=1, **options
        )

    return validate


def make_interrupter(blocks):
    def report_progress(done, total):
        if done >= blocks:
            raise KeyboardInterrupt

    return report_progress


def drop_resumed_note(result):
    notes = [entry for entry in result.to_dict()["notes"] if entry["code"] != "resumed"]
    return result.to_dict() | {"notes": notes}


@pytest.mark.parametrize(
    "call",
    [
        lambda **options: bv.simulate(bv.polynomials([1, 40]), "sine", n_rounds=300, **options),
        lambda **options: bv.select(
            bv.vary("tree", max_depth=[1, 2]), X, Y > 14, outer_cv=2, **options
        ),
        lambda **options: bv.diagnose(X[:30], Y[:30], Slow(), noise=1, remedies=False, **options),
    ],
)
def test_ctrl_c_loses_no_finished_block(tmp_path, computed, call):
    expected, n_blocks = call(n_jobs=1).to_dict(), len(computed)
    with pytest.raises(KeyboardInterrupt):
        call(n_jobs=1, checkpoint=tmp_path, progress=make_interrupter(1))
    resumed = call(n_jobs=1, checkpoint=tmp_path)
    assert len(computed) == 2 * n_blocks + 1
    assert get_note_text(resumed, "resumed").startswith("Reused 1 of")
    again = call(n_jobs=1, checkpoint=tmp_path)
    assert drop_resumed_note(resumed) == drop_resumed_note(again) == expected


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b.replace(b"\x08@", b"\x09@"), lambda b: b""]
)
def test_a_damaged_block_is_recomputed(tmp_path, validate, computed, damage):
    with pytest.raises(KeyboardInterrupt):
        validate(Ridge(), X[:15], Y[:15], progress=make_interrupter(2))
    expected, first = validate(Ridge(), X[:15], Y[:15]), min(tmp_path.glob("*/*.npz"))
    first.write_bytes(damage(first.read_bytes()))
    computed.clear()
    assert validate(Ridge(), X[:15], Y[:15]).rows == expected.rows
    assert computed == [4, 0, 1]


def build_scaled_model(factor):
    return make_pipeline(FunctionTransformer(lambda X: X * factor), Ridge())


@pytest.mark.parametrize(
    ("change", "expected_name"),
    [
        ({"X": X + (X > 0.999)}, "the data"),
        ({"models": build_scaled_model(3)}, "the models"),
        ({"models": build_scaled_model(2).set_params(ridge__alpha=2)}, "the models"),
        ({"seed": 1}, r"seed \(was 0, now 1\)"),
        ({"cv": 4}, "splitting"),
        ({"sample_weight": np.arange(1, 101)}, "sample_weight"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused(tmp_path, change, expected_name):
    def get_arguments():
        return {"models": build_scaled_model(2), "X": X.copy(), "y": Y, "checkpoint": tmp_path}

    assert bv.cross_validate(**get_arguments()).rows == bv.cross_validate(**get_arguments()).rows
    with pytest.raises(bv.InputError, match=f"differs in: {expected_name}"):
        bv.cross_validate(**get_arguments() | change)


@pytest.fixture
def module(tmp_path):
    with make_importable(tmp_path) as write_module:
        write_module("my_helper", "def level(): return 0")
        write_module("my_late_helper", "LEVEL = 0")
        write_module("my_model", MODEL)
        yield importlib.import_module("my_model")


@pytest.mark.parametrize(
    ("change", "expected_name"),
    [
        (lambda patch: patch.setattr("my_model.LEVELS", [3]), "my_model.LEVELS"),
        (lambda patch: patch.setattr("my_model.Model.level", 3), "Model.level"),
        (lambda patch: patch.setattr("my_model.Model.extra", lambda _: 3), "Model.extra"),
        (lambda patch: patch.setattr("my_helper.level", lambda: 3), "my_helper.level"),
        (lambda patch: patch.setattr("my_late_helper.LEVEL", 3), "my_late_helper.LEVEL"),
        (lambda patch: patch.setattr(np, "median", lambda v: np.mean(v)), "numpy.median"),
    ],
)
def test_a_change_that_shows_in_one_block_only(
    validate, module, monkeypatch, change, expected_name
):
    assert validate(module.Model()).rows[0].error == pytest.approx(1)
    change(monkeypatch)
    result = validate(module.Model())
    assert result.rows[0].error == pytest.approx((19 + 4**2) / 20)
    assert expected_name in get_note_text(result, "redone")
    assert "resumed" not in get_note_codes(result)


def test_a_lazy_import_is_followed(tmp_path, validate):
    source = (
        "lazy import my_lazy_helper\n"
        "class Model:\n"
        "    def fit(self, X, y): ...\n"
        "    def predict(self, X): return 0 * X[:, 0] + my_lazy_helper.LEVEL * (X[0, 0] > 90)\n"
    )
    with make_importable(tmp_path) as write_module:
        write_module("my_lazy_helper", "LEVEL = 0")
        write_module("my_lazy_model", source)
        module = importlib.import_module("my_lazy_model")
        validate(module.Model())
        assert "Reused 5 of 5" in get_note_text(validate(module.Model()), "resumed")
        importlib.import_module("my_lazy_helper").LEVEL = 3
        assert "my_lazy_helper.LEVEL" in get_note_text(
            validate(importlib.reload(module).Model()), "redone"
        )


def test_counters_caches_and_comments_are_no_change(validate, module):
    validate(module.Model())
    assert "Reused 5 of 5" in get_note_text(validate(module.Model()), "resumed")
    Path(module.__file__).write_text(f"# A comment.\n{MODEL}")
    assert "Reused 5 of 5" in get_note_text(validate(importlib.reload(module).Model()), "resumed")
    assert len(module.FITS) == 1


def test_a_problems_code_counts_and_the_global_generator_does_not(tmp_path):
    def compute_truth(x):
        # The sample that identifies a problem does not reach so far.
        return norm.pdf(x) + np.where(len(x) > 1000, shift[0], 0)

    def call():
        np.random.random()  # noqa: NPY002
        problem = bv.Problem(compute_truth, 0.0, (0, 1))
        return bv.simulate(bv.polynomials(0), problem, n_rounds=257, checkpoint=tmp_path)

    shift = [0]
    call()
    assert "redone" not in get_note_codes(call())
    shift[0] = 1000
    assert call().rows[0].error == pytest.approx(1000**2, rel=0.01)


def test_an_edit_to_predict_proba(validate):
    class Coin:
        def fit(self, X, y): ...
        def predict(self, X):
            return np.ones(len(X), bool)

        def predict_proba(self, X):
            return np.full((len(X), 2), 0.5)

    validate(Coin(), y=ZEROS > 0, loss="log")
    Coin.predict_proba = lambda _, X: np.where(X == 0, [0.25, 0.75], 0.5)
    error = validate(Coin(), y=ZEROS > 0, loss="log").rows[0].error
    assert error == pytest.approx((19 * np.log(2) + np.log(4)) / 20)


def test_a_frozen_estimators_fitted_state(validate):
    def build_frozen(first):
        return FrozenEstimator(DecisionTreeRegressor(random_state=0).fit(ROWS, [first, *ZEROS[1:]]))

    assert validate(build_frozen(-1)).rows[0].error == 0
    assert "redone" not in get_note_codes(validate(build_frozen(-1)))
    assert validate(build_frozen(3)).rows[0].error == pytest.approx(4**2 / 20)


class DtypeReader:
    def fit(self, X, y): ...
    def predict(self, X):
        return np.where(X.x.astype(int) == 0, len(str(X.x.dtype)), 0)


@pytest.mark.parametrize("dtype", ["category", "object"])
def test_a_columns_type(validate, dtype):
    frame = pd.DataFrame({"x": np.arange(20)})
    validate(DtypeReader(), frame)
    error = validate(DtypeReader(), frame.astype(dtype)).rows[0].error
    assert error == pytest.approx((19 + (len(dtype) + 1) ** 2) / 20)


def test_a_fingerprint_is_the_same_in_every_process():
    frame = pd.DataFrame({"n": [1.5, 2], "code": pd.Categorical([3, 4]), "text": ["a", "b"]})
    assert compute_fingerprint([frame, {"a", "b", "c"}]) == "9536a78efa5506f7fc05b553"


def test_a_fingerprint_ignores_the_names_of_our_classes():
    first, second = (type(name, (), {"__module__": "biasvar.models"})() for name in "AB")
    assert compute_fingerprint(first) == compute_fingerprint(second)


def test_a_librarys_version(validate, monkeypatch):
    validate(Ridge())
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    assert "the version of sklearn" in get_note_text(validate(Ridge()), "redone")
    assert "Reused 5 of 5" in get_note_text(validate(Ridge()), "resumed")


class HiddenState:
    """Predicts a level that no fingerprint sees."""

    def fit(self, X, y): ...
    def predict(self, X):
        return np.full(len(X), sys.my_level)


def test_stale_blocks_never_come_back(validate, monkeypatch):
    for level, interrupt_at in [(1, None), (2, 3), (2, None), (3, 2), (1, 4), (3, None), (3, None)]:
        monkeypatch.setattr(sys, "my_level", level, raising=False)
        if interrupt_at:
            with pytest.raises(KeyboardInterrupt):
                validate(HiddenState(), progress=make_interrupter(interrupt_at))
        else:
            assert validate(HiddenState()).rows[0].error == pytest.approx(1 + level**2)


def test_only_the_changed_models_blocks_are_redone(validate, monkeypatch):
    for level in (1, 2):
        monkeypatch.setattr(sys, "my_level", level, raising=False)
        result = validate({"ridge": Ridge(), "mine": HiddenState()})
    assert get_note_text(result, "resumed") == "Reused 5 of 10 blocks from the checkpoint."
    assert get_note_text(result, "redone").startswith("Recomputed 5 saved blocks, for mine.")


def test_an_edit_may_change_the_inner_choices(tmp_path, monkeypatch):
    models = {"ridge": Ridge(), "mine": HiddenState()}
    for level, choice in [(9, "ridge"), (0, "mine")]:
        monkeypatch.setattr(sys, "my_level", level, raising=False)
        result = bv.select(models, ROWS, ZEROS, outer_cv=2, checkpoint=tmp_path, n_jobs=1)
        assert set(result.outer.choices) == {choice}


class Nondeterministic(HiddenState):
    def predict(self, X):
        return np.random.default_rng().normal(size=len(X))


def test_a_model_that_is_not_repeatable_finishes(validate):
    validate(Nondeterministic())
    assert "redone" in get_note_codes(validate(Nondeterministic()))


def copy_sample(version, tmp_path):
    """Return a checkpoint of `SAMPLE` that holds the first three of five blocks."""
    return shutil.copytree(FORMATS / f"checkpoint-{version}", tmp_path / "saved")


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_format_is_recomputed_and_never_refused(tmp_path, version, seed):
    options = {"checkpoint": copy_sample(version, tmp_path), "seed": seed}
    result = bv.cross_validate(*SAMPLE, **options)
    assert result.rows == bv.cross_validate(*SAMPLE, seed=seed).rows
    assert get_note_text(result, "redone").startswith("Recomputed 3 saved blocks")
    assert "the checkpoint format" in get_note_text(result, "redone")
    assert get_note_codes(bv.cross_validate(*SAMPLE, **options)) == ["resumed"]


def test_the_current_format_opens(tmp_path, monkeypatch):
    # Ignore the versions of the libraries that wrote the sample.
    monkeypatch.setattr(checkpoint, "get_versions", dict)
    result = bv.cross_validate(*SAMPLE, checkpoint=copy_sample(3, tmp_path))
    assert result.rows[1].error == pytest.approx(bv.cross_validate(*SAMPLE).rows[1].error)
    # A later change to a job's arrays may make the sample stale, but must not refuse it.
    assert {"resumed", "redone"} & set(get_note_codes(result))


def test_a_newer_format_is_refused(validate, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT_VERSION", 99)
        validate(Ridge())
    with pytest.raises(bv.InputError, match="needs a newer biasvar"):
        validate(Ridge())


def test_blocks_with_other_arrays_are_recomputed(validate, monkeypatch):
    expected, compute = validate(Ridge()), FoldJob.compute
    monkeypatch.setattr(FoldJob, "compute", lambda *args: {**compute(*args), "new": np.zeros(1)})
    result = validate(Ridge())
    assert (result.rows, get_note_codes(result)) == (expected.rows, ["redone"])


@pytest.mark.parametrize("failing", [(os, "fsync", 0), (Path, "touch", 1)])
def test_a_full_disk_loses_no_result(tmp_path, monkeypatch, failing):
    (owner, name, n_allowed), calls = failing, itertools.count()
    expected, original = bv.select(*SAMPLE, outer_cv=2), getattr(owner, name)

    def raise_when_full(*arguments):
        if next(calls) >= n_allowed:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return original(*arguments)

    monkeypatch.setattr(owner, name, raise_when_full)
    result = bv.select(*SAMPLE, outer_cv=2, checkpoint=tmp_path)
    assert (result.rows, result.outer) == (expected.rows, expected.outer)
    if not n_allowed:
        assert "No space left on device. Free some space" in get_note_text(
            result, "checkpoint_unsaved"
        )
        assert list(tmp_path.iterdir()) == []
