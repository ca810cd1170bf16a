"""Training error, seeds, fixed designs and minimum-norm fits, against closed forms."""

import numpy as np
import pytest
from helpers import get_column, get_note_codes
from numpy.polynomial import legendre
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import biasvar as bv

DESIGN = np.linspace(-1, 1, 12)
ZERO_FUNCTION = bv.Problem(lambda x: 0 * x, 1.0, design=DESIGN)


class NoisyMean(RegressorMixin, BaseEstimator):
    """Predicts the mean, plus a random offset of variance 0.25."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.mean_ = y.mean() + np.random.default_rng(self.random_state).normal(0, 0.5)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def test_on_a_fixed_design_each_term_adds_variance_and_lowers_the_training_error():
    result = bv.simulate(bv.polynomials([0, 3, 7]), ZERO_FUNCTION, n_rounds=4000, x_test=DESIGN)
    fractions = np.array([1, 4, 8]) / 12
    assert_allclose(get_column(result, "variance"), fractions, rtol=0.06)
    assert_allclose(get_column(result, "train_error"), 1 - fractions, rtol=0.04)


def test_variance_from_the_seed_is_separated_from_that_of_the_data():
    [row] = bv.simulate(NoisyMean(), ZERO_FUNCTION, n_rounds=400, n_seeds=3, n_jobs=1).rows
    assert row.variance_seed_low < 0.25 < row.variance_seed_high < 0.32
    assert row.variance_low < 0.25 + 1 / 12 < row.variance_high


def test_a_seed_that_changes_nothing_is_noted():
    result = bv.simulate(NoisyMean(random_state=0), ZERO_FUNCTION, n_rounds=10, n_seeds=2, n_jobs=1)
    assert (result.rows[0].variance_seed, get_note_codes(result)) == (0, ["same_for_each_seed"])


def test_sets_by_seeds_by_points_give_the_analysis_of_variance():
    rng = np.random.default_rng(0)
    predictions = rng.normal(size=(30, 1, 50)) + rng.normal(0, 0.5, (30, 4, 50)) + 2
    [row] = bv.from_predictions(predictions, np.zeros(50)).rows
    within = predictions.var(axis=1, ddof=1).mean()
    between = predictions.mean(axis=1).var(axis=0, ddof=1).mean() - within / 4
    assert (row.variance_seed, row.variance) == pytest.approx((within, within + between))
    assert row.error == pytest.approx(np.mean(predictions**2))


def test_a_minimum_norm_fit_interpolates_and_shows_double_descent():
    problem = bv.Problem(lambda x: np.sin(3 * x), 0.2, design=DESIGN)
    result = bv.simulate(bv.polynomials([3, 11, 60], min_norm=True), problem)
    assert_allclose(get_column(result, "train_error")[1:], 0, atol=1e-12)
    assert get_column(result, "error").argmax() == 1

    y = problem.sample(12)[1]
    fit, x = (
        bv.polynomials(20, min_norm=True).build_estimator(0).fit(DESIGN, y),
        np.linspace(-1, 1, 31),
    )
    min_norm_coef = np.linalg.pinv(legendre.legvander(DESIGN, 20)) @ y
    assert_allclose(fit.predict(x), legendre.legval(x, min_norm_coef), atol=1e-9)


def test_a_size_that_is_not_a_multiple_of_the_design_is_refused():
    with pytest.raises(bv.InputError, match="The design has 12 rows"):
        bv.simulate(bv.polynomials(1), ZERO_FUNCTION, n_train=30)


def test_the_lower_bound_of_the_error_is_at_least_that_of_its_components():
    regularized = make_pipeline(PolynomialFeatures(10), StandardScaler(), Ridge(100))
    [row] = bv.simulate(regularized, "sine", n_rounds=50, n_jobs=1).rows
    assert row.error_low >= row.bias_sq_low + row.noise
