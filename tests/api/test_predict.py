"""`predict` on a selection and a diagnosis, against the known distribution of new targets."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv
from biasvar.evaluation.prediction_intervals import quantile_forest

pytestmark = pytest.mark.usefixtures("one_thread", "small_diagnosis")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (3000, 2)), columns=["a", "b"])
NOISE = RNG.normal(size=len(X))
LINEAR = X["a"] + 0.1 * NOISE


def select_rows(y, row_count, model=None, **options):
    return bv.select(model or LinearRegression(), X[:row_count], y[:row_count], **options)


def compute_coverage(frame, y):
    return np.mean((frame["predicted_low"] <= y) & (y <= frame["predicted_high"]))


def compute_widths(frame):
    return frame["predicted_high"] - frame["predicted_low"]


def test_width_and_skew_follow_the_row(monkeypatch):
    monkeypatch.setattr(quantile_forest, "TREE_COUNT", 40)
    is_noisy = X["b"] > 0
    y = X["a"] + np.where(is_noisy, RNG.exponential(size=len(X)) - 1, 0.1 * NOISE)
    selection = select_rows(y, 800)
    frame = selection.predict(X[800:], level=0.9)
    assert list(frame) == ["predicted", "predicted_low", "predicted_high", "remark"]
    assert frame.index.equals(X.index[800:])
    with pytest.warns(bv.ExtrapolationWarning):
        np.testing.assert_array_equal(frame["predicted"], selection.model.predict(X[800:]))
    noisy, quiet = frame[is_noisy[800:]], frame[~is_noisy[800:]]
    for rows in (noisy, quiet):
        assert compute_coverage(rows, y[rows.index]) == pytest.approx(0.9, abs=0.06)
    assert compute_widths(noisy).median() > 4 * compute_widths(quiet).median()
    upper_fractions = (noisy["predicted_high"] - noisy["predicted"]) / compute_widths(noisy)
    assert upper_fractions.median() > 0.6
    assert frame.attrs["coverage_low"] < 0.9 < frame.attrs["coverage_high"]
    assert frame.attrs["coverage_rows"] == 800


def test_bounds_keep_the_sign_and_contain_the_prediction():
    y = (X["a"] + NOISE).clip(0)
    frame = select_rows(y, 300).predict(X[300:])
    assert frame["predicted_low"].min() == 0
    assert compute_coverage(frame, frame["predicted"]) == 1
    assert compute_coverage(frame, y[300:]) == pytest.approx(0.95, abs=0.035)


def test_coverage_holds_for_new_groups_that_the_features_identify():
    groups = np.arange(len(X)) // 6
    features = X.iloc[groups].reset_index(drop=True)
    y = NOISE[groups] + 0.1 * NOISE
    selection = bv.select(KNeighborsRegressor(3), features[:600], y[:600], groups=groups[:600])
    frame = selection.predict(features[600:], level=0.8)
    assert compute_coverage(frame, y[600:]) == pytest.approx(0.8, abs=0.08)


def test_weights_say_which_rows_the_level_applies_to():
    is_noisy = np.arange(len(X)) % 2 == 0
    y = np.where(is_noisy, 10, 0.1) * NOISE
    selection = select_rows(y, 300, sample_weight=np.where(is_noisy, 1e-3, 1)[:300])
    assert compute_widths(selection.predict(X[:50], level=0.9)).median() < 1


def test_coverage_over_time_is_measured_on_later_rows():
    y = NOISE[:400] * np.exp(np.arange(400) / 80)
    attrs = select_rows(y, 400, time=np.arange(400)).predict(X[:1], level=0.8).attrs
    assert attrs["coverage_high"] < 0.8


@pytest.mark.parametrize(
    ("row_count", "options"), [(12, {}), (200, {"groups": np.arange(200) % 5})]
)
def test_too_few_independent_rows_give_infinite_bounds(row_count, options):
    selection = select_rows(LINEAR + np.arange(len(X)) % 5, row_count, **options)
    frame = selection.predict(X[:2])
    assert (frame["predicted_high"] == np.inf).all()
    assert (frame["remark"] == "too few independent training rows for a 95% interval").all()
    assert frame.attrs["coverage"] is None
    assert np.isfinite(compute_widths(selection.predict(X[:2], frame.attrs["max_level"]))).all()


def test_a_diagnosis_uses_the_residuals_of_its_remedy():
    y = 5 * X["a"] ** 2 + 0.1 * NOISE
    diagnosis = bv.diagnose(X[:200], y[:200], LinearRegression(), noise=0.01)
    frame = diagnosis.predict(X[200:], level=0.9)
    assert compute_widths(frame).median() < 0.5
    assert compute_coverage(frame, y[200:]) == pytest.approx(0.9, abs=0.07)


def test_a_diagnosis_predicts_without_the_leak():
    y = X["a"] + NOISE
    features = X.assign(copy=2 * y)[:200]
    diagnosis = bv.diagnose(features, y[:200], LinearRegression(), noise=1.0, remedies=False)
    frame = diagnosis.predict(X[200:], level=0.9)
    assert compute_coverage(frame, y[200:]) == pytest.approx(0.9, abs=0.07)


def test_an_extrapolated_row_has_a_remark_and_an_interval_that_follows_it():
    frame = select_rows(LINEAR, 300).predict({"a": [0.0, 1.5], "b": [0.0, 0.0]}, level=0.9)
    assert frame["remark"].tolist() == ["", "a is outside the training range"]
    assert 1.1 < frame["predicted_low"][1] < 1.5 < frame["predicted_high"][1]


def test_sparse_rows_and_a_pickled_result_predict():
    features = sparse.csr_array(X[:100].to_numpy())
    selection = bv.select(LinearRegression(), features, LINEAR[:100])
    copy = pickle.loads(pickle.dumps(selection))
    pd.testing.assert_frame_equal(copy.predict(features), selection.predict(features))


def test_a_curve_keeps_its_least_squares_intervals():
    selection = bv.select(bv.polynomials(1), X["a"][:30], LINEAR[:30])
    frame = selection.predict(X["a"][5:9], level=0.8)
    expected = selection.model.predict_interval(X["a"][5:9], level=0.8)
    np.testing.assert_allclose(frame[["predicted_low", "predicted_high"]].T, expected)
    assert frame.index.tolist() == [5, 6, 7, 8]


def test_a_classifier_gives_labels_and_probabilities():
    selection = select_rows(np.where(LINEAR > 0, "up", "down"), 100, LogisticRegression())
    frame = selection.predict(X[:5])
    assert list(frame) == ["predicted", "p_down", "p_up", "remark"]
    np.testing.assert_array_equal(frame["predicted"], selection.model.predict(X[:5]))
    np.testing.assert_allclose(frame[["p_down", "p_up"]], selection.model.predict_proba(X[:5]))


def test_an_invalid_level_and_a_loaded_result_are_refused(tmp_path):
    selection = select_rows(LINEAR, 30)
    with pytest.raises(bv.InputError, match="between 0 and 1"):
        selection.predict(X, level=90)
    selection.save(tmp_path / "result.json")
    with pytest.raises(bv.InputError, match="loaded result holds no model"):
        bv.load(tmp_path / "result.json").predict(X)
