"""How the built-in models encode each kind of column."""

import tracemalloc
from datetime import time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import (
    FOLDS,
    compute_cv_error,
    make_linear_data,
    predict_out_of_fold,
)
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import biasvar as bv

pytestmark = pytest.mark.usefixtures("small_ensembles")

X, Y = make_linear_data()
FRAME = pd.DataFrame(X, columns=["a", "b"])
HOURS = np.random.default_rng(0).integers(1, 24, 200)


def make_category_data(category_count, n, seed=0):
    rng = np.random.default_rng(seed)
    category_ids = rng.integers(category_count, size=n)
    return category_ids, rng.normal(size=category_count)[category_ids] + rng.normal(0, 0.1, n)


def test_linear_model_adds_only_informative_missing_indicators():
    rng = np.random.default_rng(0)
    table = np.column_stack([X, rng.normal(size=(len(X), 20))])
    is_missing = rng.random(table.shape) < 0.2
    y = Y + 3 * is_missing[:, 2]
    table[:, 2:][is_missing[:, 2:]] = np.nan
    reference = make_pipeline(SimpleImputer(strategy="median"), LinearRegression())
    expected = np.mean(
        (predict_out_of_fold(reference, np.column_stack([table, is_missing[:, 2]]), y) - y) ** 2
    )
    assert compute_cv_error("linear", table, y, FOLDS) == pytest.approx(expected, rel=0.08)


def test_missing_values_get_the_training_median():
    table = X + 2000
    table[[7, 50], [0, 1]] = np.nan
    reference = make_pipeline(SimpleImputer(strategy="median"), LinearRegression())
    assert compute_cv_error("linear", table, Y, FOLDS) == pytest.approx(
        np.mean((predict_out_of_fold(reference, table, Y) - Y) ** 2)
    )


@pytest.mark.filterwarnings("ignore::biasvar.ExtrapolationWarning")
@pytest.mark.parametrize("model", ["linear", "neighbours", "tree"])
def test_missing_value_in_a_new_row_gets_the_median(model):
    dated = (FRAME + 2000).assign(day=pd.date_range("2020-01-01", periods=200, freq="400D"))
    fitted = bv.select(model, dated, Y, n_jobs=1).model
    missing, median = (dated[:5].assign(a=value) for value in (np.nan, dated.a.median()))
    np.testing.assert_allclose(fitted.predict(missing), fitted.predict(median))
    assert np.abs(fitted.predict(dated[:5].assign(day=pd.NaT))).max() < 10


def test_missing_marker_among_numbers_is_a_missing_value():
    with_marker = FRAME.assign(a=["?", *map(str, FRAME.a[1:])])
    with_nan = FRAME.assign(a=[np.nan, *FRAME.a[1:]])
    assert compute_cv_error("linear", with_marker, Y) == pytest.approx(
        compute_cv_error("linear", with_nan, Y)
    )


def test_rare_categories_do_not_destabilize_a_linear_model():
    rng = np.random.default_rng(0)
    rare = {name: rng.integers(len(Y) // 2, size=len(Y)).astype(str) for name in ("c", "d")}
    reference = make_pipeline(
        make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["c", "d"]), remainder="passthrough"
        ),
        LinearRegression(),
    )
    table = FRAME.assign(**rare)
    reference_error = np.mean((predict_out_of_fold(reference, table, Y) - Y) ** 2)
    assert compute_cv_error("linear", table, Y, FOLDS) < min(2 * 0.25, 0.8 * reference_error)


def test_every_category_with_enough_rows_is_encoded():
    category_ids, y = make_category_data(200, 3000)
    towns = pd.DataFrame({"town": [f"t{code}" for code in category_ids]})
    for name, model in {"linear": LinearRegression(), "ridge": Ridge()}.items():
        predictions = predict_out_of_fold(make_pipeline(OneHotEncoder(), model), towns, y)
        assert compute_cv_error(name, towns, y, FOLDS) == pytest.approx(
            np.mean((predictions - y) ** 2), rel=0.01
        )
    # The noise is 0.01, and the most frequent 40 towns alone leave about 0.8.
    for name in ("neighbours", "tree", "boosting"):
        assert compute_cv_error(name, towns, y) < 0.04
    assert compute_cv_error("boosting", towns, y > 0) < 0.05


def test_many_uninformative_categories_do_not_mislead_boosting():
    table = FRAME.assign(town=[f"t{code}" for code in make_category_data(70, 200)[0]])
    assert compute_cv_error("boosting", table, Y) < 1.2 * compute_cv_error("boosting", FRAME, Y)


@pytest.mark.parametrize("make_table", [pd.DataFrame, lambda values: [[value] for value in values]])
def test_one_long_string_takes_little_memory(make_table):
    category_ids, y = make_category_data(5, 2000)
    values = ["x" * 500_000, *(f"kind {code}" for code in category_ids[1:])]
    compute_cv_error("ridge", make_table(values[1:]), y[1:])
    tracemalloc.start()
    error = compute_cv_error("ridge", make_table(values), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error < 0.02
    assert peak < 20e6  # padding every string to the longest would take 4 GB


@pytest.mark.parametrize(
    "make_table",
    [
        lambda category_ids: pd.DataFrame({"shop": pd.Categorical(category_ids)}),
        lambda category_ids: pd.DataFrame({"shop_id": category_ids}),
        lambda category_ids: pd.DataFrame(
            {"postcode": [f"{1:0{code + 1}}" for code in category_ids]}
        ),
        lambda category_ids: pd.DataFrame(
            {"account": [10**20 + int(code) for code in category_ids]}
        ),
        lambda category_ids: pd.DataFrame({"card": 10**18 + category_ids}),
        lambda category_ids: pd.DataFrame({"tags": [[code, 1] for code in category_ids]}),
        lambda category_ids: pl.DataFrame(
            {"place": [{"row": int(code), "aisle": 1} for code in category_ids]}
        ),
        lambda category_ids: pa.table({"shop": pa.array(category_ids).dictionary_encode()}),
    ],
)
@pytest.mark.falls_back("ill-conditioned")
def test_codes_are_categories(make_table):
    category_ids, y = make_category_data(8, 300)
    assert compute_cv_error("linear", make_table(category_ids), y) == pytest.approx(
        compute_cv_error(LinearRegression(), np.eye(8)[category_ids], y)
    )


@pytest.mark.parametrize(
    "values",
    [
        [timedelta(hours=int(hour)) for hour in HOURS],
        [time(hour) for hour in HOURS],
        pd.period_range("2020-01-01", periods=24, freq="h")[HOURS],
        [f"2020-01-01 {hour:02}:00:00" for hour in HOURS],
        [str(hour / 4) for hour in HOURS],
        HOURS * 1e160,
        HOURS * 1e-170,
        HOURS + 2.0**50,
    ],
)
def test_durations_periods_and_extreme_numbers_are_numbers(values):
    table, y = FRAME.assign(took=pd.Series(values)), Y + HOURS
    expected = compute_cv_error(LinearRegression(), FRAME.assign(took=HOURS), y)
    assert compute_cv_error("linear", table, y) == pytest.approx(expected, rel=1e-6)
