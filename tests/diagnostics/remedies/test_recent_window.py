"""Training on recent rows, and the size of the drift, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from fake_clock import CLOCK, TimedRidge
from helpers import get_note_codes
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv

pytestmark = pytest.mark.usefixtures("small_diagnosis")

ROW_COUNT, FOLD_SIZE = 360, 60
TIME = np.arange(ROW_COUNT)
RNG = np.random.default_rng(3)
X = RNG.normal(size=(ROW_COUNT, 2))
STATIONARY = X[:, 0] + RNG.normal(0, 0.5, ROW_COUNT)
DRIFTING = STATIONARY + TIME / 60


def diagnose_series(y, model, features=X, **options):
    return bv.diagnose(features, y, model, **{"time": TIME, "noise": 0.25, "n_jobs": 1} | options)


def test_the_window_is_evaluated_before_the_gap_and_applied_to_the_model():
    weights = 1.0 + TIME % 3
    result = diagnose_series(DRIFTING, LinearRegression(), gap=5, sample_weight=weights)
    advice = result.advice[0]
    assert (advice.code, advice.tried, result.verdict) == ("recent_window", True, "bias")
    row_count = advice.window.rows
    assert advice.window.start == ROW_COUNT - row_count

    def fit_rows(rows):
        return LinearRegression().fit(X[rows], DRIFTING[rows], weights[rows])

    starts = range(FOLD_SIZE, ROW_COUNT, FOLD_SIZE)
    predicted = [fit_rows(TIME[: s - 5][-row_count:]).predict(X[s : s + FOLD_SIZE]) for s in starts]
    losses = (np.concatenate(predicted) - DRIFTING[FOLD_SIZE:]) ** 2
    error = np.average(losses, weights=weights[FOLD_SIZE:])
    row = result.rows[0]
    assert advice.gain == pytest.approx(1 - error / row.error)
    expected = fit_rows(TIME[-row_count:]).predict(X[-9:])
    np.testing.assert_allclose(result.model.predict(X[-9:]), expected)
    np.testing.assert_allclose(result.tuned_model.predict(X[-9:]), expected)

    lags = [TIME[s : s + FOLD_SIZE] - TIME[: s - 5].mean() for s in starts]
    assert result.drift_low < np.mean(np.square(lags)) / 60**2 < result.drift_high
    assert result.drift <= row.bias_sq
    assert row.bias_sq + row.variance + row.noise == pytest.approx(row.error)
    page = result._repr_html_()
    assert "The error over time" in page
    assert "drift" in [bars.get_label() for bars in result.plot(view="split").containers]


def test_a_stationary_series_gets_no_window_and_no_drift():
    result = diagnose_series(STATIONARY, LinearRegression())
    assert not any(advice.window for advice in (*result.advice, *result.unhelpful))
    assert (result.drift, result.drift_low) == (0, 0)
    assert "The model beats every naive forecast" in str(result)


def test_a_window_is_combined_with_a_recipe_and_named_in_its_snippet():
    y, model = DRIFTING + 2 * X[:, 1] ** 2, LinearRegression()
    result = diagnose_series(y, model)
    advice = next(advice for advice in result.advice if advice.snippet)
    assert f"a time of {advice.window.start} or later" in advice.snippet
    variables = {"model": model}
    exec(advice.snippet, variables)
    rows = advice.window.start <= TIME
    expected = variables["improved_model"].fit(X[rows], y[rows]).predict(X)
    np.testing.assert_allclose(result.tuned_model.predict(X), expected)


def test_the_blend_gets_a_window_as_a_candidate():
    result = diagnose_series(DRIFTING, "blend")
    assert result.advice[0].code == "recent_window"
    assert abs(np.mean(result.model.predict(X[-20:]) - DRIFTING[-20:])) < 0.6


def test_a_classifier_follows_a_drifting_base_rate():
    y = np.where(DRIFTING - 3 + RNG.logistic(size=ROW_COUNT) > 0, "yes", "no")
    result = diagnose_series(y, LogisticRegression(), noise=0.1)
    rows = slice(result.advice[0].window.start, None)
    probabilities = result.model.predict_proba(X[rows])[:, 1]
    assert probabilities.mean() == pytest.approx(np.mean(y[rows] == "yes"), abs=0.05)


def test_a_late_period_is_not_advised_to_get_an_indicator():
    features = pd.DataFrame({"x": X[:, 0], "day": TIME})
    y = STATIONARY + 4 * (TIME >= 300)
    result = diagnose_series(y, DecisionTreeRegressor(max_depth=3), features, remedies=False)
    assert result.segments[0].conditions[0].column == "day"
    assert "bias from drift" in result.segments[0].message
    assert "indicator" not in str(result)


def test_a_checkpoint_and_an_ample_time_limit_do_not_change_the_result(tmp_path):
    model = TimedRidge(fixed=1)
    expected = diagnose_series(DRIFTING, model, checkpoint=tmp_path)
    assert expected.advice[0].window
    resumed = diagnose_series(
        DRIFTING, model, time_limit=CLOCK.start_deadline(1e6), checkpoint=tmp_path
    )
    assert "time_limit" not in get_note_codes(resumed)
    assert resumed.advice == expected.advice
    limited = diagnose_series(DRIFTING, model, time_limit=CLOCK.start_deadline(50))
    assert "time_limit" in get_note_codes(limited)
    assert CLOCK.time <= 50
