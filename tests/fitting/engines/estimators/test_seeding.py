"""One seed determines every source of randomness in a user's model, splitter or sampler."""

import random

import numpy as np
import pytest
from helpers import (
    FOLDS,
    compute_cv_error,
    make_linear_data,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
)
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv

X, Y = make_linear_data(n=120)


class GlobalRngRegressor:
    def fit(self, X, y):
        self.offset = np.random.normal() + random.random()  # noqa: NPY002

    def predict(self, X):
        return self.offset + np.random.normal(size=len(X))  # noqa: NPY002


class GlobalRngSplitter:
    def split(self, X, y, groups):
        yield np.split(np.random.permutation(len(y)), 2)  # noqa: NPY002


@pytest.mark.parametrize(
    ("model", "cv"),
    [
        (Ridge(), KFold(3, shuffle=True)),
        (Ridge(), ShuffleSplit(2, random_state=np.random.RandomState(0))),
        (Ridge(), GlobalRngSplitter()),
        (GlobalRngRegressor(), FOLDS),
        (GridSearchCV(DecisionTreeRegressor(), {"max_depth": [3, 4]}, cv=ShuffleSplit(1)), FOLDS),
    ],
)
def test_seed_determines_the_result_and_preserves_global_rngs(model, cv):
    rng_states = np.random.get_state()[1].copy(), random.getstate()  # noqa: NPY002
    first = compute_cv_error(model, X, Y, cv, seed=1)
    assert (np.random.get_state()[1] == rng_states[0]).all()  # noqa: NPY002
    assert random.getstate() == rng_states[1]
    np.random.random(), random.random()  # noqa: NPY002
    assert compute_cv_error(model, X, Y, cv, seed=1) == first


def test_a_sampler_may_ignore_its_generator():
    problem = bv.Problem(np.sin, 0.1, sampler=lambda _, n: np.random.normal(size=n))  # noqa: NPY002
    first, repeated, other = (bv.simulate(Ridge(), problem, 20, 5, seed=s) for s in (1, 1, 2))
    assert first == repeated
    assert first.rows != other.rows
