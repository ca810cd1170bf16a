"""A result's out-of-fold predictions match scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import ENTRY_POINTS, FOLDS, make_linear_data, predict_out_of_fold
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, LeaveOneOut, cross_val_predict
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.data.splitters import shared_subset_splitter
from biasvar.evaluation import retention

pytestmark = pytest.mark.usefixtures("small_diagnosis")

X, Y = make_linear_data()
LABELS = np.where(Y > 1, "yes", "no")


def predict_by_refitting(model, X, y, folds):
    expected = np.empty(len(y))
    for fold in np.unique(folds):
        test = np.asarray(folds == fold)
        expected[test] = model.fit(X[~test], y[~test]).predict(X[test])
    return expected


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_every_entry_point_predicts_each_row_from_the_other_folds(entry_point):
    index = pd.Index([f"r{i}" for i in range(len(Y))][::-1], name="visit")
    y = pd.Series(Y, index).mask(np.arange(len(Y)) == 7)
    actual = ENTRY_POINTS[entry_point](LinearRegression(), pd.DataFrame(X, index), y).predictions()
    assert actual.index.equals(index)
    assert actual.iloc[7].isna().all()
    assert ("variance" in actual) == (entry_point not in ("cross_validate", "select"))
    actual, has_target = actual.dropna(), y.notna().to_numpy()
    expected = predict_by_refitting(LinearRegression(), X[has_target], Y[has_target], actual.fold)
    np.testing.assert_allclose(actual.predicted, expected)
    np.testing.assert_allclose(actual.actual, Y[has_target])
    np.testing.assert_allclose(actual.loss, (expected - Y[has_target]) ** 2)


@pytest.mark.parametrize("max_value_count", [0, 10**6])
@pytest.mark.parametrize("cv", [FOLDS, "loo"])
def test_retained_and_recomputed_predictions_are_by_candidate(cv, max_value_count, monkeypatch):
    monkeypatch.setattr(retention, "MAX_PREDICTION_VALUES_WITH_SHORTCUTS", max_value_count)
    X_small, y = X[:40], Y[:40]
    result = bv.select(bv.vary(Ridge(), alpha=[1, 300]), X_small, y, cv)
    splitter = LeaveOneOut() if cv == "loo" else cv
    for row in result.rows:
        actual = result.predictions(row.model)
        expected = cross_val_predict(Ridge(row.value), X_small, y, cv=splitter)
        np.testing.assert_allclose(actual.predicted, expected)
        assert actual.loss.mean() == pytest.approx(row.error)
    assert result.predictions().equals(result.predictions(result.best))
    with pytest.raises(bv.InputError, match="No candidate is labelled 'other'"):
        result.predictions("other")


@pytest.mark.parametrize("entry_point", ["decompose", "diagnose"])
def test_a_large_table_has_the_rest_of_its_rows_predicted_on_demand(entry_point, monkeypatch):
    expected = ENTRY_POINTS[entry_point](DecisionTreeRegressor(max_depth=3), X, Y).predictions()
    monkeypatch.setattr(retention, "MAX_PREDICTION_VALUES", 0)
    monkeypatch.setattr(shared_subset_splitter, "SUFFICIENT_TEST_ROWS", 70)
    monkeypatch.setattr(shared_subset_splitter, "SUFFICIENT_TEST_CLUSTERS", 0)
    result = ENTRY_POINTS[entry_point](DecisionTreeRegressor(max_depth=3), X, Y)
    with pytest.raises(bv.InputError, match="Run it again"):
        pickle.loads(pickle.dumps(result)).predictions()
    actual = result.predictions()
    pd.testing.assert_frame_equal(
        actual.drop(columns="variance"), expected.drop(columns="variance")
    )
    assert np.corrcoef(actual.variance, expected.variance)[0, 1] > 0.999


@pytest.mark.slow
def test_blend_of_a_large_table_predicts_every_row_on_demand(monkeypatch):
    monkeypatch.setattr(shared_subset_splitter, "SUFFICIENT_TEST_ROWS", 30)
    monkeypatch.setattr(shared_subset_splitter, "SUFFICIENT_TEST_CLUSTERS", 0)
    result = bv.diagnose(X[:100], Y[:100])
    for model in ("blend", "linear"):
        actual = result.predictions(model)
        assert not actual.isna().any(axis=None)
        assert 0.15 < actual.loss.mean() < 0.6


def test_a_rows_variance_is_that_of_least_squares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 6)) * np.where(np.arange(600) < 60, 3, 1)[:, None]
    weights = rng.uniform(0.9, 1.1, 600)
    result = bv.decompose(
        LinearRegression(), X, rng.normal(size=600), sample_weight=weights, noise=1
    )
    actual = result.predictions().variance.to_numpy()
    assert np.average(actual, weights=weights) == pytest.approx(result.rows[0].variance)
    design = np.column_stack([X, np.ones(600)])
    leverage = (design * np.linalg.pinv(design).T).sum(axis=1)
    ratios = [values[:60].mean() / values[60:].mean() for values in (actual, leverage)]
    assert ratios[0] == pytest.approx(ratios[1], rel=0.3)


def test_classes_keep_their_labels_and_the_models_own_threshold():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.9)
    actual = bv.cross_validate(model, X, LABELS, FOLDS).predictions()
    assert list(actual) == ["predicted", "actual", "loss", "fold", "p_no", "p_yes"]
    assert actual.predicted.tolist() == predict_out_of_fold(model, X, LABELS).tolist()
    assert actual.actual.tolist() == LABELS.tolist()
    np.testing.assert_allclose(
        actual[["p_no", "p_yes"]], predict_out_of_fold(model, X, LABELS, "predict_proba")
    )
    without_probabilities = bv.diagnose(
        X, LABELS, LinearSVC(), noise=0.1, remedies=False
    ).predictions()
    assert "p_yes" not in without_probabilities
    assert (without_probabilities.loss == (without_probabilities.predicted != LABELS)).all()


def test_start_of_a_time_series_is_never_predicted():
    actual = bv.cross_validate("linear", X, 1 * (Y > 0), time=-np.arange(200)).predictions()
    assert actual.predicted.isna().tolist() == [False] * 167 + [True] * 33
    assert actual.predicted.dtype.kind == actual.actual.dtype.kind == "i"


def test_the_diagnosis_without_a_leak_is_aligned_too():
    y = np.where(np.arange(200) < 5, np.nan, Y)
    result = bv.diagnose(np.column_stack([X, 2 * Y]), y, "linear", remedies=False, noise=0.0)
    actual = result.leak_free().predictions()
    np.testing.assert_array_equal(actual.actual, y)
    assert 0.2 < actual.loss.mean() < 0.35


def test_only_a_live_result_holds_rows(tmp_path):
    result = ENTRY_POINTS["diagnose"]("linear", X, Y)
    result.save(tmp_path / "saved.json")
    assert not any(repr(value) in result.to_json() for value in [*Y.tolist(), *X.ravel().tolist()])
    assert pickle.loads(pickle.dumps(result)).predictions().equals(result.predictions())
    for without_rows in (
        bv.load(tmp_path / "saved.json"),
        bv.simulate("linear", "sine", n_rounds=5),
    ):
        with pytest.raises(bv.InputError, match="Only a result that was computed from a table"):
            without_rows.predictions()
