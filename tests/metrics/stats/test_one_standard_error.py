"""Model selection by the one-standard-error rule."""

import numpy as np
import pandas as pd
import pytest
from helpers import FOLDS, get_column, get_note_codes, get_note_text
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * RNG.normal(size=120)


def test_grouping_by_subject_selects_the_linear_model(reference_data):
    sleep = pd.read_csv(reference_data / "sleepstudy.csv")
    arguments = ({"forest": RandomForestRegressor(10), "line": LinearRegression()},)
    arguments += (sleep[["Days", "Subject"]], sleep.Reaction)
    assert bv.select(*arguments, n_jobs=1).best == "forest"
    assert bv.select(*arguments, groups=sleep.Subject, n_jobs=1).best == "line"


def test_best_is_the_simplest_tied_whatever_the_order():
    for depths in ([1, 3, 4, 5, None], [None, 5, 4, 3, 1]):
        selection = bv.select(bv.vary(DecisionTreeRegressor(), max_depth=depths), X, Y, cv=FOLDS)
        tied = [
            row.value or np.inf for row in selection.rows if row.error <= selection.tie_threshold
        ]
        assert selection.model.max_depth == min(tied)
        assert len(selection.tied) == len(tied) > 1


def test_ties_are_within_one_row_standard_error():
    selection = bv.select(bv.vary(Ridge(), alpha=[0.1, 10, 20, 1e4]), X, Y, cv=FOLDS)
    lowest = Ridge(min(selection.rows, key=lambda row: row.error).value)
    losses = (cross_val_predict(lowest, X, Y, cv=FOLDS) - Y) ** 2
    assert selection.tie_threshold == pytest.approx(losses.mean() + stats.sem(losses))
    assert selection.best == "alpha=20"
    np.testing.assert_allclose(selection.model.coef_, Ridge(20).fit(X, Y).coef_)


def test_dict_selects_the_lowest_error_and_an_ordered_grid_the_simplest():
    selection = bv.select({"a": Ridge(20), "b": Ridge(1)}, X, Y, cv=FOLDS)
    assert (selection.best, selection.tied) == ("b", ("a", "b"))
    assert bv.select(bv.vary(Ridge(), simpler="high", tol=[1e-3, 1e-2]), X, Y).best == "tol=0.01"


def test_selection_at_the_edge_of_the_grid_is_noted():
    x, y = bv.PROBLEMS["cubic"].sample(300)
    assert "most flexible" in get_note_text(bv.select(bv.polynomials([1, 2, 3]), x, y), "edge")
    assert "simplest" in get_note_text(bv.select(bv.polynomials([3, 4, 5]), x, y), "edge")
    assert "edge" not in get_note_codes(bv.select(bv.polynomials(range(1, 6)), x, y))


class RandomSignRegressor(DummyRegressor):
    def __init__(self, key=0):
        self.key = key

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.sign(np.sin(1e4 * X[:, 0] * (self.key + 1)))


def test_nested_cross_validation_removes_selection_bias():
    y = np.sign(np.random.default_rng(1).normal(size=120))  # every candidate's true error is 2
    runs = [
        bv.select(
            bv.vary(RandomSignRegressor(), key=range(k, k + 20)), X, y, 2, outer_cv=2, n_jobs=1
        )
        for k in range(0, 100, 20)
    ]
    assert np.mean([get_column(run, "error").min() for run in runs]) < 1.72
    assert np.mean([run.outer.error for run in runs]) == pytest.approx(2, abs=0.2)
