"""Sample weights reach the same components as they do in scikit-learn."""

import numpy as np
import pytest
import sklearn
from helpers import (
    FOLDS,
    compute_cv_error,
    get_note_codes,
    make_linear_data,
    predict_out_of_fold,
)
from sklearn import ensemble
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv

X, Y = make_linear_data(n=120)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 5, 120)


def compute_expected_mse(predictions, weights=None):
    return pytest.approx(np.average((predictions - Y) ** 2, weights=weights))


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("weights_scaler", [True, False])
@pytest.mark.parametrize("weights_ridge", [True, False])
def test_weights_follow_routing_requests(engine, weights_scaler, weights_ridge):
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=weights_scaler)
        model = make_pipeline(scaler, Ridge(50).set_fit_request(sample_weight=weights_ridge))
        fit_parameters = {"sample_weight": WEIGHTS} if weights_scaler or weights_ridge else {}
        grid = bv.vary(model, alpha=[50, 1])
        actual = compute_cv_error(grid, X, Y, FOLDS, sample_weight=WEIGHTS, engine=engine)
        assert actual == compute_expected_mse(
            predict_out_of_fold(model, X, Y, **fit_parameters), WEIGHTS
        )


@pytest.mark.parametrize("model", ["ridge", Ridge(), make_pipeline(StandardScaler(), Ridge())])
def test_routing_without_requests_changes_nothing(model):
    expected = compute_cv_error(model, X, Y, sample_weight=WEIGHTS)
    with sklearn.config_context(enable_metadata_routing=True):
        assert compute_cv_error(model, X, Y, sample_weight=WEIGHTS) == expected


def build_scorer(is_requested):
    return get_scorer("accuracy").set_score_request(sample_weight=True) if is_requested else None


def set_weight_requests(model, is_requested):
    if is_requested:
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    return model


@pytest.mark.parametrize(
    "build",
    [
        lambda is_requested: OneVsRestClassifier(
            set_weight_requests(LogisticRegression(), is_requested)
        ),
        lambda is_requested: RFECV(
            set_weight_requests(LogisticRegression(), is_requested),
            cv=2,
            scoring=build_scorer(is_requested),
        ),
        lambda is_requested: ensemble.VotingClassifier(
            [
                ("a", set_weight_requests(LogisticRegression(), is_requested)),
                ("b", KNeighborsClassifier()),
            ],
            voting="soft",
        ),
    ],
)
def test_meta_estimators_receive_weights(build):
    result = bv.cross_validate(build(False), X, Y > 0, FOLDS, sample_weight=WEIGHTS, n_jobs=1)
    with sklearn.config_context(enable_metadata_routing=True):
        model = build(True)
        probabilities = predict_out_of_fold(
            model, X, Y > 0, "predict_proba", sample_weight=WEIGHTS
        )[:, 1]
    assert result.rows[0].error == pytest.approx(
        np.average((probabilities - (Y > 0)) ** 2, weights=WEIGHTS)
    )
    assert "weights_unused" not in get_note_codes(result)


def test_integer_steps_attribute_is_not_a_pipeline():
    class Stepper:
        steps = 100

        def fit(self, X, y, sample_weight=None):
            self.mean = np.average(y, weights=sample_weight)

        def predict(self, X):
            return np.full(len(X), self.mean)

    X, y = bv.PROBLEMS["sine"].sample(40)
    models = {"user": Stepper(), "constant": "baseline"}
    user_row, baseline_row = bv.cross_validate(models, X, y, sample_weight=np.arange(1, 41)).rows
    assert user_row.error == pytest.approx(baseline_row.error)
    assert bv.cross_validate(Stepper(), X, y).rows[0].model == "Stepper"
