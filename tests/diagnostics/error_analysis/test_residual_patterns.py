"""Missed patterns are named, and their gain is that of refitting with the missing term."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

import biasvar as bv
from biasvar.diagnostics.error_analysis.analysis import analyze_errors
from biasvar.diagnostics.error_analysis.binning import TableBinner
from biasvar.metrics.losses import SQUARED
from biasvar.metrics.prediction_set import PredictionSet

pytestmark = pytest.mark.usefixtures("small_ensembles")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1500, 6)), columns=list("abcdef"))
X["f"] = 0.8 * X.a + 0.6 * X.f
NOISE = RNG.normal(size=1500)


def diagnose(X, y, model="linear"):
    return bv.diagnose(X, y, model, remedies=False, noise=0.01)


@pytest.mark.parametrize(
    ("term", "columns", "shape"),
    [
        (X.a**2, ("a",), "a U-shaped curve"),
        (-(X.b**2), ("b",), "an arch"),
        (2 * np.sin(3 * X.b), ("b",), "a curve"),
        (X.b * X.c, ("b", "c"), "an interaction"),
        (X.a * X.f, ("a", "f"), "an interaction"),
    ],
)
def test_gain_is_that_of_adding_the_term(term, columns, shape):
    y = X.sum(axis=1) + term + NOISE
    predictions = PredictionSet.from_arrays(y, cross_val_predict(LinearRegression(), X, y))
    first = analyze_errors(TableBinner().fit_transform(X), predictions, SQUARED).missed[0]
    assert (first.columns, first.shape) == (columns, shape)
    corrected_error = bv.cross_validate(LinearRegression(), X.assign(term=term), y).rows[0].error
    error = predictions.compute_losses(SQUARED).mean()
    assert first.gain == pytest.approx(1 - corrected_error / error, abs=0.06)
    assert first.gain_low < first.gain < first.gain_high


def test_patterns_are_sorted_by_gain_and_two_curves_are_no_interaction():
    result = diagnose(X, X.a**2 + 0.7 * X.f**2 + 2.5 * X.b * X.c + NOISE)
    missed = result.missed
    assert missed[0].message in " ".join(str(result).split())
    assert [pattern.columns for pattern in missed] == [("b", "c"), ("a",), ("f",)]
    assert sum(pattern.gain for pattern in missed) < 1


def test_a_slope_that_differs_by_category():
    tariff = RNG.choice(["basic", "plus", "full"], 1500)
    first = diagnose(X.assign(plan=tariff), 2 * X.b * (tariff == "full") + NOISE).missed[0]
    assert first.columns == ("b", "plan")
    assert "plan is full" in first.message


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_weekday_that_the_model_is_not_given(zone):
    class SingleFeatureRegression(LinearRegression):
        def fit(self, X, y):
            return super().fit(X[["a"]], y)

        def predict(self, X):
            return super().predict(X[["a"]])

    days = pd.date_range("2020-01-01", periods=1500, tz=zone)
    [missed] = diagnose(
        X.assign(day=days), NOISE - 4 * (days.day_of_week == 6), SingleFeatureRegression()
    ).missed
    assert missed.columns == ("day",)
    assert "too high where the weekday of day is Sunday" in missed.message


@pytest.mark.parametrize("loss", ["brier", "log"])
def test_missed_pattern_of_a_classifier(loss):
    y = np.where(2 * X.b * X.c + NOISE > 0, "up", np.where(X.d > 0, "down", "flat"))
    result = bv.diagnose(X, y, "linear", remedies=False, noise=0.01, loss=loss)
    assert result.missed[0].columns == ("b", "c")
    assert result.missed[0].quantity == "the probability of up"
    counts = pd.crosstab(y, result.predictions().predicted)
    assert result.agreement.classes == tuple(counts.index)
    assert result.agreement.confusion == tuple(map(tuple, counts.to_numpy()))
