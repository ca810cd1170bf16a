"""Boosters, forests and estimators that copy their parameters work inside any wrapper."""

import copy
import pickle

import numpy as np
import pytest
from helpers import compute_cv_error, get_column
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from xgboost import XGBClassifier, XGBRegressor

import biasvar as bv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = 2 * X[:, 0] + X[:, 1] + RNG.normal(0, 0.5, 120)
LABELS = np.where(Y > 0, "yes", "no")
FOLDS = KFold(2)
STOPPING = {"n_estimators": 5, "early_stopping_rounds": 2, "learning_rate": 0.5, "n_jobs": 1}
LIGHTGBM = STOPPING | {"min_child_samples": 4, "verbose": -1}
pytestmark = pytest.mark.usefixtures("one_thread")


def compute_mse(model, X):
    return np.mean((cross_val_predict(model, X, Y, cv=FOLDS) - Y) ** 2)


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("a", "b")])
@pytest.mark.parametrize("weighted_index", [0, 1])
def test_class_weight_names_the_class(labels, weighted_index):
    """On a constant column, the booster predicts the weighted frequency of its training rows."""
    y = np.tile(labels, 60)
    model = LGBMClassifier(class_weight={labels[weighted_index]: 9}, **LIGHTGBM)
    fitted = bv.select(model, np.c_[np.arange(120) // 2 % 2], y, FOLDS, n_jobs=1).model
    assert fitted.predict_proba([[0]])[0, weighted_index] == pytest.approx(0.9, abs=0.03)
    assert fitted.predict([[0]])[0] == labels[weighted_index]
    assert clone(fitted.estimator_).class_weight == model.class_weight


def test_wrappers_of_xgboost_see_the_users_labels():
    def build_model(positive_label):
        booster = XGBClassifier(n_estimators=3, n_jobs=1)
        return FixedThresholdClassifier(booster, threshold=0.25, pos_label=positive_label)

    expected = np.mean(cross_val_predict(build_model(1), X, 1 * (Y > 0), cv=FOLDS) != (Y > 0))
    for y, label in [(LABELS, "yes"), (1 + (Y > 0), 2)]:
        assert compute_cv_error(build_model(label), X, y, FOLDS, loss="zero_one") == pytest.approx(
            expected
        )


WRAPPED = {
    "calibrated": CalibratedClassifierCV(LGBMClassifier(**LIGHTGBM), cv=2),
    "threshold": FixedThresholdClassifier(XGBClassifier(**STOPPING), pos_label="yes"),
    "voting": ensemble.VotingClassifier(
        [("a", XGBClassifier(**STOPPING)), ("b", LogisticRegression())], voting="soft"
    ),
    "target": TransformedTargetRegressor(XGBRegressor(**STOPPING), transformer=StandardScaler()),
    "bagging": ensemble.BaggingRegressor(LGBMRegressor(**LIGHTGBM), 2),
    "search": GridSearchCV(
        make_pipeline(StandardScaler(), LGBMRegressor(**LIGHTGBM | {"early_stopping_rounds": 0})),
        {"lgbmregressor__early_stopping_rounds": [2]},
        cv=2,
    ),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_early_stopping_inside_a_wrapper(name):
    model = WRAPPED[name]
    y = LABELS if is_classifier(model) else Y
    result = bv.select(model, X, y, FOLDS, sample_weight=np.linspace(1, 2, 120), n_jobs=1)
    assert result.rows[0].error < 0.65 * result.baseline
    predicted = pickle.loads(pickle.dumps(result.model)).predict(X)
    assert np.mean((predicted == "yes" if is_classifier(model) else predicted > 0) == (Y > 0)) > 0.8


def test_a_wrapped_booster_stops_on_its_latest_training_rows(monkeypatch):
    calls, fit = [], XGBRegressor.fit

    def record_fit(self, X, y, *, eval_set, verbose):
        calls.append((X[:, 0], eval_set[0][0][:, 0]))
        return fit(self, X, y, eval_set=eval_set, verbose=verbose)

    monkeypatch.setattr(XGBRegressor, "fit", record_fit)
    time = np.random.default_rng(1).permutation(120)
    model = GridSearchCV(XGBRegressor(**STOPPING), {"max_depth": [1]}, cv=2)
    folds = bv.cross_validate(model, np.c_[time, X], Y, 2, time=time, n_jobs=1).predictions().fold
    assert len(calls) == 2 * 3
    for index, (train, validation) in enumerate(calls):
        test = time[(folds == index // 3).fillna(False)]
        assert train.max() < validation.min() <= validation.max() < test.min()


class CopyingRegressor(RegressorMixin, BaseEstimator):
    """Keeps its parameters in a dict and returns copies of them, as CatBoost does."""

    def __init__(self, columns=None, alpha=None, random_seed=None):
        arguments = {"columns": columns, "alpha": alpha}
        self._parameters = {name: value for name, value in arguments.items() if value is not None}
        self._parameters["random_seed"] = random_seed

    def get_params(self, deep=True):
        return copy.deepcopy(self._parameters)

    def fit(self, X, y):
        ridge = Ridge(self._parameters.get("alpha", 0))
        self.ridge_ = ridge.fit(X[:, self._parameters["columns"]], y)
        self.offset_ = 1e-9 * np.random.default_rng(self._parameters["random_seed"]).random()
        return self

    def predict(self, X):
        return self.ridge_.predict(X[:, self._parameters["columns"]]) + self.offset_


@pytest.mark.parametrize(
    "wrap", [lambda model: model, make_pipeline, TransformedTargetRegressor], ids=range(3)
)
def test_an_estimator_that_copies_its_parameters(wrap):
    grid = bv.vary(wrap(CopyingRegressor([2])), columns=[[0], [0, 1]])
    result, repeated = (bv.select(grid, X, Y, FOLDS, n_jobs=1) for _ in range(2))
    expected = [compute_mse(LinearRegression(), X[:, :width]) for width in (1, 2)]
    assert get_column(result, "error") == pytest.approx(expected)
    assert list(get_column(result, "error")) == list(get_column(repeated, "error"))
    np.testing.assert_allclose(
        result.model.predict(X), LinearRegression().fit(X[:, :2], Y).predict(X[:, :2]), atol=1e-6
    )


def test_constructor_that_changes_a_parameter_is_rejected():
    class DoublingRidge(Ridge):
        def __init__(self, alpha=1.0):
            super().__init__(2 * alpha)

    with pytest.raises(bv.InputError, match="changes its parameter 'alpha'"):
        bv.cross_validate(DoublingRidge(), X, Y)


@pytest.mark.parametrize(
    "encoder", [TargetEncoder(), make_column_transformer((TargetEncoder(), [0]), n_jobs=2)]
)
@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_target_encoder_is_reproducible(encoder, engine):
    grid = bv.vary(make_pipeline(encoder, Ridge()), alpha=[1, 2])
    first, repeated, other = (
        compute_cv_error(grid, X[:, :1].round(1), Y, FOLDS, seed=seed, engine=engine)
        for seed in (0, 0, 1)
    )
    assert first == repeated != other
