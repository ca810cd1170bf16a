"""Verdicts and advice, and the handling of raw columns by the built-in models."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_note_codes, get_note_text
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from slow_models import Slow

import biasvar as bv
from biasvar.data.columns.profiles import profile_columns
from biasvar.models.preprocessing.column_encoder import ColumnEncoder, FeatureLayout

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_ensembles")]

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(200, 4)), columns=list("abcd"))
NOISE = stats.zscore(RNG.normal(size=200))


@pytest.mark.parametrize(
    ("model", "y", "noise", "verdict", "advice"),
    [
        (LinearRegression(), 3 * TABLE.a**2 + NOISE / 2, 0.25, "bias", {"more_flexible"}),
        (LinearRegression(), TABLE.a + NOISE, 1, "noise", {"better_columns"}),
        (KNeighborsRegressor(1), TABLE.a + NOISE, 1, "unclear", {"more_rows", "simpler"}),
        (Slow(0), NOISE / 3, 1 / 9, "variance", {"more_rows", "simpler"}),
    ],
)
def test_verdicts_and_first_advice(model, y, noise, verdict, advice):
    result = bv.diagnose(TABLE, y, model, noise=noise, remedies=False)
    assert not any(remedy.tried for remedy in result.advice)
    assert result.verdict == verdict
    assert result.advice[0].code in advice


def test_default_models_handle_categories_ids_and_missing_values():
    X = TABLE[:60].assign(town=RNG.choice(["Bern", "Genf"], 60), row_id=np.arange(60), unit="kg")
    y = (X.a + 3 * (X.town == "Bern") + NOISE[:60] / 2).rename("price")
    X.loc[:5, "b"], y[7] = np.nan, np.nan
    result = bv.diagnose(X, y, noise=0.25)
    assert [row.model for row in result.rows] == [
        "baseline",
        "linear",
        "neighbours",
        "forest",
        "boosting",
        "blend",
    ]
    assert (result.run.rows, result.run.target) == (59, "price")
    assert result.best in ("linear", "blend")
    assert result.gain.gain == pytest.approx(
        1 - result.row(result.best).error / result.rows[0].error
    )
    roles = {column.name: column.role for column in result.columns}
    assert (roles["town"], roles["row_id"], roles["unit"]) == ("category", "id", "constant")
    assert "1 of 60 rows without a target" in get_note_text(result, "rows_left_out")


def test_an_id_over_sorted_rows_is_left_out():
    X, y = TABLE.assign(record=np.arange(200) + 5000), np.sort(NOISE)
    result = bv.cross_validate("tree", X, y)
    assert result.rows[0].error > result.baseline
    assert "record (left out: looks like an ID)" in get_note_text(result, "columns_left_out")
    X.attrs["not_ids"] = ["record"]
    assert bv.cross_validate("tree", X, y).rows[0].error < 0.1


def test_the_encoder_learns_from_training_rows_only():
    train = pd.DataFrame({"x": [1.0, 3.0, np.nan, 2.0] * 2, "kind": ["a", "b", "a", None] * 2})
    encoder = ColumnEncoder(FeatureLayout(profile_columns(train))).fit(train)
    encoded = encoder.transform(pd.DataFrame({"kind": ["new", "b"], "x": [np.nan, 102.0]}))
    np.testing.assert_allclose(encoded, [[0, 1, 0, 0, 0], [100 / 0.5**0.5, 0, 0, 1, 0]])


def test_dates_are_encoded_with_their_season():
    day = pd.Series(pd.date_range("2020-01-01", periods=200, freq="5D"), name="day")
    y = np.cos(2 * np.pi * day.dt.day_of_year / 365.25) + NOISE / 10
    assert bv.cross_validate("linear", day, y, time=day, cv=2).rows[0].error < 0.4


@pytest.mark.usefixtures("small_diagnosis")
def test_leakage_is_reported_first_even_if_the_model_needs_those_features():
    selector = make_column_transformer(("passthrough", ["a", "c"]))
    X = TABLE[:24]
    result = bv.diagnose(X, X.a + X.c, make_pipeline(selector, LinearRegression()), remedies=False)
    assert result.notes[0].code == "leak"
    assert str(result).split("\n\n")[1].startswith("Suspected leakage: a, c")
    assert result.rows[0].error < 1e-20 < 1 < result.leak_free().rows[1].error


@pytest.mark.usefixtures("small_diagnosis")
def test_penguins_keep_every_row_with_a_target(reference_data):
    table = bv.read_table(reference_data / "penguins_raw.csv")
    result = bv.diagnose(
        table.drop(columns="Body Mass (g)"),
        table["Body Mass (g)"],
        "linear",
        noise=7e4,
        remedies=False,
    )
    assert result.run.rows == 342
    assert len(result.columns) == 16
    assert result.rows[0].error < 0.17 * result.baseline
    assert "leak" not in get_note_codes(result)
