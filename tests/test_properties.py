"""Random shapes, types, scales and losses give consistent results, or an `InputError`.

Arbitrary input is often invalid, so each test also requires a minimum number of accepted examples.
"""

import json
import subprocess
import sys
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import get_column
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import biasvar as bv

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_ensembles")]


def make_settings(example_count):
    return settings(
        max_examples=example_count,
        deadline=None,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
    )


COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-30,
    "offset": lambda rng, n: rng.normal(size=n) + 1e6,
    "huge": lambda rng, n: rng.lognormal(size=n) * 1e30,
    "counts": lambda rng, n: rng.integers(4, size=n),
    "booleans": lambda rng, n: rng.random(n) < 0.2,
    "constant": lambda rng, n: np.ones(n),
    "missing": lambda rng, n: np.where(rng.random(n) < 0.4, np.nan, rng.normal(size=n)),
    "categories": lambda rng, n: rng.choice(["a", "b", "<c>"], n, p=[0.7, 0.25, 0.05]),
    "dates": lambda rng, n: np.datetime64("2020-01-01") + rng.integers(900, size=n).astype("m8[D]"),
}
NUMERIC_KINDS = ["normal", "tiny", "offset", "huge", "counts"]


@st.composite
def draw_table(draw, kinds=tuple(COLUMNS), row_counts=(1, 7, 9, 21, 30, 45)):
    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from(row_counts))
    column_kinds = draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=3))
    X = {f"{kind}{index}": COLUMNS[kind](rng, n) for index, kind in enumerate(column_kinds)}
    container = draw(
        st.sampled_from([pd.DataFrame, pl.DataFrame, lambda X: pd.DataFrame(X).to_numpy()])
    )
    options = {}
    for name in draw(st.sets(st.sampled_from(["groups", "time", "sample_weight"]), max_size=2)):
        options[name] = rng.integers(draw(st.sampled_from([3, 15])), size=n)
    return container(X), COLUMNS[draw(st.sampled_from(kinds))](rng, n), options


def assert_consistent(result):
    contents = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert contents["rows"]
    assert result.rows[0].model in str(result)
    for row in contents["rows"]:
        assert 0 <= row["error_low"] <= row["error"] <= row["error_high"]
        if "variance" in row:
            assert row["bias_sq"] + row["variance"] + row["noise"] == pytest.approx(
                row["error"], rel=1e-9, abs=0
            )
            for component in ("bias_sq", "variance", "noise"):
                assert row[f"{component}_low"] <= row[component] <= row[f"{component}_high"]
                assert row[component] >= 0 or (component, result.loss) == ("variance", "zero_one")
    for entry in contents.get("forecast", ()):
        assert 0 <= entry["ratio_low"] <= entry["ratio"] <= entry["ratio_high"]


MODELS = st.sampled_from([bv.polynomials([0, 2, 6]), "linear", "tree", "neighbours", Ridge()])
LOSSES = st.sampled_from([None, None, None, "brier", "log", "zero_one"])


@st.composite
def draw_valid_call(draw):
    """Draw a table, with a model, loss and options that are valid for it."""
    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from([48, 70]))
    model = draw(MODELS)
    kinds = list(COLUMNS) if isinstance(model, str) else ["normal", "tiny", "offset"]
    column_kinds = ["normal", *draw(st.lists(st.sampled_from(kinds), max_size=2))]
    X = {f"{kind}{index}": COLUMNS[kind](rng, n) for index, kind in enumerate(column_kinds)}
    is_classification = isinstance(model, str) and draw(st.booleans())
    y = COLUMNS[
        draw(
            st.sampled_from(
                ["categories", "booleans"] if is_classification else [*NUMERIC_KINDS, "dates"]
            )
        )
    ]
    options = {"loss": draw(LOSSES) if is_classification else None, "n_jobs": 1}
    if name := draw(st.sampled_from([None, "groups", "time", "sample_weight"])):
        options[name] = rng.permutation(n) % 8
    if model == "neighbours" and name == "time":  # the first fold would have fewer than 10 rows
        del options["time"]
    return model, draw(st.sampled_from([pd.DataFrame, pl.DataFrame]))(X), y(rng, n), options


ENTRY_POINTS = {
    "select": bv.select,
    "learning_curve": partial(bv.learning_curve, noise=0),
    "diagnose": lambda model, X, y, **options: bv.diagnose(X, y, model, **options),
}


@pytest.mark.parametrize(
    ("name", "example_count"), [("select", 45), ("learning_curve", 9), ("diagnose", 6)]
)
def test_valid_input_is_never_rejected(name, example_count):
    @make_settings(example_count)
    @given(draw_valid_call())
    def check_call(call):
        *arguments, options = call
        assert_consistent(ENTRY_POINTS[name](*arguments, **options))

    check_call()


def count_accepted(check_example, example_count, *strategies):
    """Return how many random examples `check_example` accepts. It may raise only `InputError`."""
    accepted_examples = []

    @make_settings(example_count)
    @given(st.tuples(*strategies))
    def try_example(example):
        with suppress(bv.InputError):
            check_example(*example)
            accepted_examples.append(example)

    try_example()
    return len(accepted_examples)


def test_select_on_arbitrary_tables():
    def check_example(table, model, loss, cv):
        X, y, options = table
        assert_consistent(bv.select(model, X, y, cv, loss=loss, n_jobs=1, **options))

    cv = st.sampled_from([2, 5, "loo"])
    assert count_accepted(check_example, 60, draw_table(), MODELS, LOSSES, cv) >= 6


@pytest.mark.parametrize(("name", "example_count"), [("learning_curve", 18), ("diagnose", 12)])
def test_decomposition_on_arbitrary_tables(name, example_count):
    def check_example(table, model, loss):
        X, y, options = table
        assert_consistent(ENTRY_POINTS[name](model, X, y, loss=loss, n_jobs=1, **options))

    strategies = draw_table(row_counts=(21, 30)), MODELS, LOSSES
    assert count_accepted(check_example, example_count, *strategies) >= 2


def test_from_predictions_on_arbitrary_values():
    def check_example(n_rounds, n_points, kind, loss, noise):
        values = COLUMNS[kind](np.random.default_rng(n_rounds), (n_rounds + 1) * n_points)
        values = values.reshape(-1, n_points)
        assert_consistent(bv.from_predictions(values[1:], values[0], loss=loss, noise=noise))

    shapes = st.integers(1, 30), st.integers(1, 6)
    kinds, noises = st.sampled_from(list(COLUMNS)), st.sampled_from([None, 0.1])
    assert count_accepted(check_example, 100, *shapes, kinds, LOSSES, noises) >= 20


def test_polynomial_engine_equals_refitting():
    def check_example(table, cv):
        X, y, options = table
        grid = bv.polynomials([1, 2])
        cross_validate = partial(bv.cross_validate, grid, X, y, cv, n_jobs=1, **options)
        results = []
        for engine in ("auto", "refit"):
            with suppress(bv.InputError):
                results.append(cross_validate(engine=engine))
        if not results:
            raise bv.InputError("Both engines reject this table.")
        assert [result.run.engine for result in results] == ["least squares", "refit"]
        np.testing.assert_allclose(*(get_column(result, "error") for result in results), rtol=1e-6)

    strategies = draw_table(NUMERIC_KINDS, (16, 21)), st.sampled_from([3, "loo"])
    assert count_accepted(check_example, 36, *strategies) >= 9


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_input_over_a_limit_is_rejected_under_a_memory_cap(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 10**9)
    script = """
import itertools, resource
import numpy as np, biasvar as bv
x, line = np.arange(50.0), bv.polynomials(1)
bv.cross_validate(line, x, x**2), bv.read_table
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 5 * 10**8,) * 2)
for call in [
    lambda: bv.read_table("huge.csv"),
    lambda: bv.cross_validate(line, np.broadcast_to(0.0, (10**6, 10**4)), x),
    lambda: bv.polynomials(10**6),
    lambda: bv.learning_curve(line, x, x**2, sizes=range(10**10)),
    lambda: bv.learning_curve(line, "sine", sizes=itertools.count(5)),
    lambda: bv.Problem(np.sin, x_range=(0, 1), classes=10**9),
    lambda: bv.from_predictions(np.full((2, 50, 2), 0.5), x, classes=range(10**30)),
    lambda: bv.polynomials(range(10**12)),
    lambda: bv.vary("ridge", alpha=itertools.count()),
    lambda: bv.cross_validate(bv.polynomials(30), np.eye(50), x),
    lambda: bv.cross_validate(line, x, x**2, cv=10**9),
    lambda: bv.simulate(line, "sine", n_rounds=10**12),
    lambda: bv.simulate(line, "sine", n_train=10**12),
    lambda: bv.from_predictions(np.broadcast_to(0.0, (10**9, 50)), x),
]:
    try:
        call()
    except bv.InputError as error:
        print("limit" in str(error))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=120)
    assert output.split() == [b"True"] * 14
