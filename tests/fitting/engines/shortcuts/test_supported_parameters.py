"""Shortcuts accept only the parameter values that they list, and equal refitting either way."""

import numpy as np
import pytest
from helpers import get_column
from lightgbm import LGBMRegressor
from sklearn import datasets, ensemble
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import biasvar as bv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 5))
Y = 2 * X[:, 0] + X[:, 1] ** 2 + RNG.normal(0, 0.5, 120)
FOLDS = KFold(2, shuffle=True, random_state=0)
pytestmark = pytest.mark.usefixtures("one_thread")


def assert_equals_scikit_learn(model, grid, X, y, scoring, rtol=1e-6, **options):
    result = bv.cross_validate(bv.vary(model, **grid), X, y, FOLDS, n_jobs=1, **options)
    candidates = (clone(model).set_params(**clone(row.params, safe=False)) for row in result.rows)
    scores = [cross_val_score(c, X, y, cv=FOLDS, scoring=scoring).mean() for c in candidates]
    expected = np.subtract(scoring == "accuracy", scores)
    np.testing.assert_allclose(get_column(result, "error"), expected, rtol)
    return result.run


@pytest.mark.parametrize(
    ("model", "engine"),
    [
        (XGBRegressor(max_depth=2, rate_drop=0.4), "refit"),
        (XGBRegressor(max_depth=2, one_drop=1), "refit"),
        (XGBClassifier(max_depth=2, eta=0.1, objective="binary:logitraw"), "refit"),
        (XGBRegressor(max_depth=2, eta=0.1, min_split_loss=1), "boosting path"),
        # Most rounds draw no column whose split outweighs the penalty.
        (LGBMRegressor(feature_fraction=0.2, lambda_l1=15, verbose=-1), "boosting path"),
    ],
)
def test_booster_rounds(model, engine):
    model, grid = clone(model).set_params(random_state=0, n_jobs=1), {"n_estimators": [3, 6, 15]}
    if is_classifier(model):
        run = assert_equals_scikit_learn(model, grid, X, Y > 1, "accuracy", loss="zero_one")
    else:
        run = assert_equals_scikit_learn(model, grid, X, Y, "neg_mean_squared_error")
    assert run.engine == engine


@pytest.mark.falls_back("may not converge")
def test_weak_logistic_penalty_on_separable_classes():
    X, y = datasets.load_iris(return_X_y=True)
    model, grid = LogisticRegression(max_iter=1000), {"alpha": [10, 1e-3, 1e-5]}
    run = assert_equals_scikit_learn(model, grid, X, y, "neg_brier_score", rtol=1e-3)
    assert run.engine == "logistic path"


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Ridge(), "alpha"),
        (Lasso(), "alpha"),
        (LogisticRegression(), "alpha"),
        (KNeighborsRegressor(), "n_neighbors"),
        (ensemble.ExtraTreesRegressor(), "n_estimators"),
        (ensemble.HistGradientBoostingRegressor(), "max_iter"),
        (LGBMRegressor(verbose=-1), "n_estimators"),
        (make_pipeline(StandardScaler(), Ridge()), "alpha"),
    ],
)
def test_unknown_parameter_forces_refitting(model, name, monkeypatch):
    def get_engine():
        y = Y > 1 if is_classifier(model) else Y
        return bv.cross_validate(bv.vary(model, **{name: [1, 2]}), X, y, 2, n_jobs=1).run.engine

    assert get_engine().endswith("path")
    estimator_class = type(model)
    get_params, constructor = estimator_class.get_params, estimator_class.__init__
    # As a later version of the library might add it.
    monkeypatch.setattr(
        estimator_class, "get_params", lambda self, deep=True: get_params(self, deep) | {"new": 1}
    )

    def initialize_estimator(self, *arguments, new=0, **keywords):
        constructor(self, *arguments, **keywords)

    initialize_estimator.__wrapped__ = constructor
    monkeypatch.setattr(estimator_class, "__init__", initialize_estimator)
    assert get_engine() == "refit"


def test_grid_over_a_step_and_its_parameter():
    model = Pipeline([("model", Ridge())])
    steps = [Ridge(fit_intercept=False), Lasso(fit_intercept=False)]
    result = bv.cross_validate(
        bv.vary(model, model=steps, model__alpha=[0.1, 9]), X, Y, FOLDS, n_jobs=1
    )
    candidates = [clone(step).set_params(alpha=alpha) for step in steps for alpha in (0.1, 9)]
    scores = [
        cross_val_score(c, X, Y, cv=FOLDS, scoring="neg_mean_squared_error") for c in candidates
    ]
    np.testing.assert_allclose(get_column(result, "error"), -np.mean(scores, axis=1))
