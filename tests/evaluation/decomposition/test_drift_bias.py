"""Drift is bias and is named, against series whose components are known."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_note_codes, get_note_text
from scipy import signal, special
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.data.splitters.interleave import interleave_blocks
from biasvar.evaluation.noise.drift import LEVEL_THRESHOLD, MAX_BINS
from biasvar.metrics.stats.stationarity import compute_drift_evidence, estimate_correlation_length
from biasvar.results.text import build_text

pytestmark = pytest.mark.usefixtures("small_ensembles")

ROW_COUNT, NOISE = 360, 0.25
TIME = np.arange(ROW_COUNT)
RNG = np.random.default_rng(3)
X = RNG.normal(size=(ROW_COUNT, 2))
STATIONARY = X[:, 0] + RNG.normal(0, NOISE**0.5, ROW_COUNT)
TREND = TIME / 60


def compute_lag_bias(level):
    """The mean squared difference between each test row's level and its training rows' mean."""
    periods = level.reshape(6, -1)
    return np.mean([(periods[k] - periods[:k].mean()) ** 2 for k in range(1, 6)])


def decompose_series(y, model=None, features=X, **options):
    options = {"time": TIME, "noise": NOISE, "n_jobs": 1} | options
    return bv.decompose(model or LinearRegression(), features, y, **options)


def test_a_trend_is_bias_and_neither_variance_nor_noise():
    result = bv.diagnose(
        X, STATIONARY - TREND, LinearRegression(), time=TIME, remedies=False, n_jobs=1
    )
    row = result.rows[0]
    assert row.bias_sq == pytest.approx(compute_lag_bias(TREND), rel=0.1)
    assert row.noise == pytest.approx(NOISE, rel=0.3)
    assert row.variance < 0.02 * row.error
    assert result.verdict == "bias"
    assert "level of y falls" in get_note_text(result, "drift")
    assert get_note_text(result, "drift") in build_text(result).explanation
    assert str(result).count("Drift:") == 1
    assert [step.code for step in result.advice] == ["follow_drift", "lag_target"]


@pytest.mark.parametrize(
    ("level", "options", "direction"),
    [
        (3.0 * (TIME > 200), {}, "rises over"),
        (-4 * np.sin(TIME / ROW_COUNT * np.pi), {}, "falls and then rises"),
        (np.random.default_rng(1).normal(0, 0.3, ROW_COUNT).cumsum(), {}, "over time"),
        (TREND, {"sample_weight": 1.0 + TIME % 3}, "rises over"),
        (-TREND, {"groups": TIME // 4}, "falls over"),
        (1.0 * (TIME // 60), {"time": TIME // 60}, "rises over"),
    ],
)
def test_each_kind_of_drift_is_bias(level, options, direction):
    result = decompose_series(STATIONARY + level, **options)
    assert direction in get_note_text(result, "drift")
    assert result.rows[0].bias_sq == pytest.approx(compute_lag_bias(level), rel=0.2)
    assert result.rows[0].variance < 0.05 * result.rows[0].error


def test_a_drifting_slope_is_named_on_a_learning_curve():
    y = STATIONARY + TREND * X[:, 1]
    result = bv.learning_curve(LinearRegression(), X, y, time=TIME, noise=NOISE, n_jobs=1)
    assert "slope of y on x1 rises" in " ".join(str(result).split())
    assert result.rows[-1].bias_sq == pytest.approx(compute_lag_bias(TREND), rel=0.3)
    assert result.forecast[-1].ratio > 0.95


def test_a_drifting_base_rate_is_named_for_the_positive_class():
    rate = special.expit(X[:, 0] + 3 - TREND)
    y = np.where(np.random.default_rng(0).random(ROW_COUNT) < rate, "yes", "no")
    result = decompose_series(y, LogisticRegression(), noise=np.mean((rate * (1 - rate))[60:]))
    assert "base rate of class yes falls" in get_note_text(result, "drift")
    assert result.rows[0].variance < 0.05 * result.rows[0].error


def test_a_model_that_follows_the_trend_is_not_named():
    models = {"line": LinearRegression(), "stump": DecisionTreeRegressor(max_depth=1)}
    features = pd.DataFrame({"x": X[:, 0], "elapsed": TREND})
    assert "bias² for stump." in get_note_text(
        decompose_series(STATIONARY + TREND, models, features), "drift"
    )


def test_a_stationary_series_has_no_drift():
    assert "drift" not in get_note_codes(decompose_series(STATIONARY))


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_autocorrelated_noise_seldom_passes_for_drift(correlation):
    shocks = np.random.default_rng(0).normal(size=(60, ROW_COUNT + 100))
    evidence = [
        compute_drift_evidence(values, np.ones(ROW_COUNT), TIME * MAX_BINS // ROW_COUNT)
        for values in signal.lfilter([1], [1, -correlation], shocks)[:, 100:]
    ]
    assert np.mean(np.array(evidence) > LEVEL_THRESHOLD) <= 0.05


def test_the_correlation_length_of_an_autoregression():
    values = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=50_000))
    assert estimate_correlation_length(values) == pytest.approx((1 + 0.8) / (1 - 0.8), rel=0.15)


@pytest.mark.parametrize("block_length", [None, 1, 5])
def test_quarters_have_the_same_mean_time(block_length):
    time = np.random.default_rng(0).permutation(320)
    order = interleave_blocks(np.random.default_rng(0), time, None, block_length)
    assert sorted(order.rows) == list(range(320))
    np.testing.assert_allclose(time[order.rows].reshape(4, -1).mean(axis=1), time.mean())


def test_a_wild_extrapolation_in_time_is_variance_and_not_drift():
    # The polynomial contains the true line, so it has no bias.
    result = decompose_series(STATIONARY - X[:, 0] + TREND, bv.polynomials(5), TREND)
    assert result.rows[0].variance > 0.5 * result.rows[0].error
    assert "drift" not in get_note_codes(result)


def test_drift_is_not_named_if_the_noise_leaves_no_bias():
    result = decompose_series(STATIONARY - TREND / 3, noise=0.85)
    assert result.rows[0].bias_sq == 0 < result.rows[0].bias_sq_high
    assert "drift" not in get_note_codes(result)
