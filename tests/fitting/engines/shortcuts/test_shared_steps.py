"""A pipeline's earlier steps are fitted once, and draw the same random numbers as in a refit."""

import numpy as np
import pytest
from helpers import (
    make_linear_data,
)
from refit_oracle import assert_equals_refitting
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

import biasvar as bv

X, Y = make_linear_data(n=120)


class CountingScaler(StandardScaler):
    fit_count = 0

    def fit(self, X, y=None):
        CountingScaler.fit_count += 1
        return super().fit(X, y)


def test_earlier_steps_are_fitted_once_per_training_set():
    grid = bv.vary(make_pipeline(CountingScaler(), PCA(), Ridge()), n_components=[1, 2])
    bv.cross_validate(grid, X, Y, cv=4, n_jobs=1)
    assert CountingScaler.fit_count == 4
    assert_equals_refitting(bv.cross_validate, grid, X, Y, engine="shared steps")


def add_jitter(X):
    return X + np.random.normal(size=X.shape)  # noqa: NPY002


@pytest.mark.parametrize(
    "first_step",
    [
        make_column_transformer((GaussianRandomProjection(2), [0, 1])),
        make_pipeline(GaussianRandomProjection(2), GaussianRandomProjection(2)),
        FunctionTransformer(add_jitter),
    ],
)
def test_shared_steps_equal_refitting_with_nested_unseeded_components(first_step):
    pipeline = make_pipeline(first_step, ensemble.RandomForestRegressor())
    grid = bv.vary(pipeline, n_estimators=[2, 4])
    assert_equals_refitting(bv.cross_validate, grid, X, Y, 3, engine="shared steps")
