"""A fitted model that cannot be reset is rejected, since it would leak the test rows."""

import numpy as np
import pytest
from helpers import (
    FOLDS,
    compute_cv_error,
    make_linear_data,
    predict_out_of_fold,
)
from sklearn import ensemble
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv

X, Y = make_linear_data(n=120)


class ForestWrapper:
    def __init__(self):
        self.forest = ensemble.RandomForestRegressor(5, warm_start=True, random_state=0)

    def fit(self, X, y):
        self.forest.fit(X, y)

    def predict(self, X):
        return self.forest.predict(X)


class Memorizer:
    """Stores its training rows in an attribute without a trailing underscore."""

    def __init__(self):
        self.memory = {}

    def fit(self, X, y):
        self.memory.update(zip(X[:, 0], y, strict=True))

    def predict(self, X):
        return np.array([self.memory.get(x, 0.0) for x in X[:, 0]])


class GoodInitialSlope:
    """Predicts well from its starting value, and so looks fitted."""

    def __init__(self, slope=1.8):
        self.slope, self.lambda_ = slope, 0.1

    def fit(self, X, y):
        self.slope = y @ X[:, 0] / (X[:, 0] @ X[:, 0])

    def predict(self, X):
        return self.slope * X[:, 0]


@pytest.mark.parametrize("model_class", [ForestWrapper, Memorizer])
def test_fitted_object_is_rejected_and_builder_is_accepted(model_class):
    fitted = model_class()
    fitted.fit(X, Y)
    with pytest.raises(bv.InputError, match=r"already fitted.*lambda: "):
        bv.cross_validate(fitted, X, Y)
    with pytest.raises(bv.InputError, match="same object"):
        bv.cross_validate(lambda: fitted, X, Y)
    assert (
        compute_cv_error(lambda: model_class(), X, Y)
        == compute_cv_error(model_class(), X, Y)
        > 0.25
    )


def test_fitted_object_is_rejected_inside_a_pipeline():
    fitted = ForestWrapper()
    fitted.fit(X[:, :1], Y)
    with pytest.raises(bv.InputError, match="already fitted"):
        bv.simulate(make_pipeline(StandardScaler(), fitted), "sine")


def test_good_initial_values_are_accepted():
    predictions = predict_out_of_fold(LinearRegression(fit_intercept=False), X[:, :1], Y)
    expected = np.mean((predictions - Y) ** 2)
    assert compute_cv_error(GoodInitialSlope(), X, Y, FOLDS) == pytest.approx(expected)
