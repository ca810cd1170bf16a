"""Changes to a table that must not affect the errors. Every table here is valid input."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_column
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import biasvar as bv

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_ensembles")]

property_settings = settings(
    max_examples=7, deadline=None, derandomize=True, database=None, phases=[Phase.generate]
)
# These are deterministic, so their errors can be compared closely.
DETERMINISTIC_MODELS = {name: name for name in ("linear", "ridge", "neighbours")}
# fmt: off
NAMES = [
    "heat index", "NO", "Reynolds number", "key", "row", "school", "index", "größe", "a, b", "2",
    "year", "model", "columns",
]
# fmt: on


@st.composite
def draw_table(draw):
    """Draw a table of mixed types with only informative features, for either task."""
    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from([80, 150]))
    X = pd.DataFrame(
        {
            "level": rng.normal(size=n) + draw(st.sampled_from([0, 3000])),
            "count": rng.integers(10, 300, n),
            "skewed": rng.lognormal(size=n),
            "kind": rng.choice(["north", "south", "east"], n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 6, n), "D"),
        }
    )
    y = X.level - X.level.mean() + X["count"] / 80 + np.log(X.skewed) + (X.kind == "east")
    y = (y + X.day.dt.day / 3 + rng.normal(size=n)).to_numpy()
    if n_classes := draw(st.sampled_from([0, 0, 2, 3])):
        y = np.asarray(pd.qcut(y, n_classes, list("pqr"[:n_classes])), dtype=object)
    return X, y


def compute_errors(X, y, models=DETERMINISTIC_MODELS, **options):
    result = bv.cross_validate(models, X, y, 2, n_jobs=1, **options)
    assert len(result.rows) == len(models)
    return get_column(result, "error")


def assert_same(first, second):
    # Logistic regression stops at its own tolerance.
    np.testing.assert_allclose(first, second, rtol=2e-3)


@property_settings
@given(draw_table(), st.integers(0, 79), st.integers(0, 4))
def test_one_missing_value(table, row, column_index):
    X, y = table
    with_missing = X.mask((np.arange(len(X)) == row)[:, None] & (np.arange(5) == column_index))
    np.testing.assert_allclose(compute_errors(with_missing, y), compute_errors(X, y), rtol=0.15)


@property_settings
@given(draw_table(), st.permutations(range(5)))
def test_column_order(table, order):
    X, y = table
    assert_same(compute_errors(X.iloc[:, order], y), compute_errors(X, y))


@property_settings
@given(
    draw_table(),
    st.sampled_from([1e-170, 1e-3, -2.54, 1000, 1e160]),
    st.sampled_from([0, 273, 1e7]),
)
def test_feature_units_and_origin(table, unit, origin):
    X, y = table
    rescaled = X.assign(
        **{name: (X[name] + origin) * unit for name in ("level", "count", "skewed")}
    )
    assert_same(compute_errors(rescaled, y), compute_errors(X, y))


@property_settings
@given(draw_table(), st.permutations(NAMES))
def test_column_and_category_names(table, names):
    X, y = table
    renamed = X.replace({"north": "z", "east": "01"}).set_axis(names[:5], axis=1)
    models = DETERMINISTIC_MODELS | {"tree": "tree"}
    assert_same(compute_errors(renamed, y, models), compute_errors(X, y, models))


@property_settings
@given(draw_table(), st.sampled_from(["csv", "parquet", "frame"]))
def test_saved_index(tmp_path_factory, table, file_format):
    frame = table[0].assign(y=table[1]).sort_values("y", ignore_index=True)
    # Few digits, which every parser reads exactly.
    frame = frame.round({"level": 6, "skewed": 6, "y": 6}).sample(frac=0.8, random_state=0)
    path = tmp_path_factory.getbasetemp() / "saved"
    frame.to_parquet(path) if file_format == "parquet" else frame.to_csv(path)
    loaded = pd.read_csv(path) if file_format == "frame" else bv.read_table(path)
    models = {"linear": "linear", "tree": "tree"}
    assert_same(*(compute_errors(t.drop(columns="y"), t.y, models) for t in (loaded, frame)))


@property_settings
@given(draw_table(), st.integers(0, 99), st.booleans())
def test_rows_with_zero_weight(table, seed, is_nonuniform):
    (X, y), rng = table, np.random.default_rng(seed)
    weights = (rng.random(len(y)) < 0.8) * (rng.uniform(1, 3, len(y)) if is_nonuniform else 1.0)
    is_weighted = weights > 0
    corrupted_X = X.assign(
        level=X.level.where(is_weighted, 1e9), kind=X.kind.where(is_weighted, "outlier")
    )
    corrupted_y = np.where(is_weighted, y, "outlier" if y.dtype == object else -1e6)
    models = DETERMINISTIC_MODELS | {"tree": "tree"}
    actual = compute_errors(corrupted_X, corrupted_y, models, sample_weight=weights)
    assert list(actual) == list(
        compute_errors(X[is_weighted], y[is_weighted], models, sample_weight=weights[is_weighted])
    )


@property_settings
@given(
    draw_table().filter(lambda table: table[1].dtype == object),
    st.sampled_from([["z", "a", "m"], [1, 0, 7], ["10", "9", "250.10"], [0.5, -1.5, 2.0]]),
    st.sampled_from(["brier", "zero_one"]),
)
def test_label_names(table, names, loss):
    X, y = table
    renamed = [names["pqr".index(label)] for label in y]
    models = DETERMINISTIC_MODELS | {"tree": "tree"}
    first, second = (bv.cross_validate(models, X, t, 2, loss=loss, n_jobs=1) for t in (y, renamed))
    # A label of 1 is always the positive class, so renaming can change which class that is.
    ignored_prefixes = ("roc_auc", "average_precision") if 1 in names else ()
    keys = [key for key in first.rows[0] if not key.startswith(ignored_prefixes)]
    for first_row, second_row in zip(first.rows, second.rows, strict=True):
        assert [first_row[key] for key in keys] == [second_row[key] for key in keys]


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_target_units(unit):
    X, y = bv.PROBLEMS["friedman1"].sample(100)
    assert_same(compute_errors(X, (y + 1e4) * unit), compute_errors(X, y) * unit**2)
