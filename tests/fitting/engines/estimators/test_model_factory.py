"""A user's model gives the same results as it does in scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import (
    FOLDS,
    compute_cv_error,
    get_column,
    make_linear_data,
    predict_out_of_fold,
)
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBClassifier

import biasvar as bv

X, Y = make_linear_data(n=120)


def compute_expected_mse(predictions):
    return pytest.approx(np.mean((predictions - Y) ** 2))


@pytest.mark.parametrize("cv", [FOLDS, "loo"])
@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.02),
        make_pipeline(
            StandardScaler(), FixedThresholdClassifier(LogisticRegression(), threshold=0.9)
        ),
        KNeighborsClassifier(2),
    ],
)
def test_accuracy_uses_predict(model, cv):
    y = np.where(Y[:20] > 0, "up", "down")
    predicted = cross_val_predict(model, X[:20], y, cv=KFold(20) if cv == "loo" else cv)
    expected = np.mean(predicted == y)
    result = bv.cross_validate(model, X[:20], y, cv, n_jobs=1)
    assert (result.loss, result.rows[0].accuracy) == ("brier", pytest.approx(expected))


def test_decision_threshold_applies_in_decompose_and_simulate():
    always_positive = FixedThresholdClassifier(LogisticRegression(), threshold=0.0)
    grid = bv.vary(make_pipeline(StandardScaler(), always_positive), threshold=[0.0, 1e-30])
    decomposition = bv.decompose(grid, X, Y > 1, noise=0, groups=np.arange(120) % 8, n_jobs=1)
    assert get_column(decomposition, "accuracy") == pytest.approx(np.mean(Y > 1))
    wave = bv.PROBLEMS["wave"]
    points = wave.sample(50)[0]
    simulated = bv.simulate(always_positive, wave, 40, 3, x_test=points, n_jobs=1)
    assert simulated.rows[0].accuracy == pytest.approx(wave.truth(points)[:, 0].mean())


def test_default_stacking():
    final_estimator = sklearn.linear_model.RidgeCV()
    stacks = [
        ensemble.StackingRegressor([("a", Ridge())], estimator)
        for estimator in (None, final_estimator)
    ]
    assert compute_cv_error(stacks[0], X, Y, FOLDS) == compute_expected_mse(
        predict_out_of_fold(stacks[1], X, Y)
    )
    assert stacks[0].final_estimator is None
    stack = make_pipeline(ensemble.StackingClassifier([("a", LogisticRegression())]))
    assert bv.cross_validate(stack, X, Y > 0, n_jobs=1).loss == "brier"


@pytest.mark.parametrize(
    ("pairwise_model", "matrix", "feature_model"),
    [
        (KNeighborsRegressor(metric="precomputed"), euclidean_distances(X), KNeighborsRegressor()),
        (SVR(kernel="precomputed", tol=1e-9), rbf_kernel(X, gamma=1), SVR(gamma=1, tol=1e-9)),
    ],
)
def test_precomputed_matrix_equals_features(pairwise_model, matrix, feature_model):
    options = {"noise": 0.2, "sample_weight": np.arange(120) % 9 > 0, "n_jobs": 1}
    result, expected = (
        bv.decompose(pairwise_model, matrix, Y, **options),
        bv.decompose(feature_model, X, Y, **options),
    )
    for key in ("error", "variance"):
        assert result.rows[0][key] == pytest.approx(expected.rows[0][key], rel=1e-4)
    assert compute_cv_error(pairwise_model, matrix, Y, FOLDS) == compute_expected_mse(
        predict_out_of_fold(pairwise_model, matrix, Y)
    )
    with pytest.raises(bv.InputError, match="square"):
        bv.cross_validate(pairwise_model, X, Y)


def test_xgboost_accepts_string_labels_and_absent_classes():
    labels, model = np.where(Y > 0, "up", "down"), XGBClassifier(n_estimators=5)
    probabilities = predict_out_of_fold(model, X, Y > 0, "predict_proba")[:, 1]
    assert compute_cv_error(model, X, labels, FOLDS) == pytest.approx(
        np.mean((probabilities - (Y > 0)) ** 2)
    )
    labels[0] = "rare"
    selection = bv.select(bv.vary(model, max_depth=[1, 2]), X, labels, n_jobs=1)
    assert np.mean(pickle.loads(pickle.dumps(selection.model)).predict(X) == labels) > 0.85


@pytest.mark.parametrize("n_jobs", [None, -1, 8])
def test_lightgbm_obeys_n_jobs(monkeypatch, n_jobs):
    threads, fit = [], LGBMClassifier.fit
    monkeypatch.setattr(
        LGBMClassifier, "fit", lambda self, X, y: threads.append(self.n_jobs) or fit(self, X, y)
    )
    compute_cv_error(
        make_pipeline(LGBMClassifier(n_estimators=2, n_jobs=n_jobs, verbose=-1)), X, Y > 0
    )
    assert threads == [1] * 5


@pytest.mark.parametrize(
    "model", [Ridge(0.01), make_pipeline(StandardScaler(with_mean=False), Ridge(0.01))]
)
@pytest.mark.falls_back("not finite float64")
def test_sparse_frame_equals_scikit_learn(model):
    table = sparse.random(120, 30, density=0.2, random_state=0).toarray()
    frame = pd.DataFrame(table).astype(pd.SparseDtype(float, 0.0))
    expected = np.mean((predict_out_of_fold(model, frame, Y) - Y) ** 2)
    for models in (model, bv.vary(model, alpha=[0.01, 1])):
        assert compute_cv_error(models, frame, Y, FOLDS) == pytest.approx(expected, rel=1e-8)
