"""Learning curves against closed forms."""

import numpy as np
import pytest
from helpers import get_column, get_note_codes
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv

LINE = bv.Problem(lambda x: 2 * x, 1.0, (-2, 2))


def test_the_learning_curve_of_least_squares_follows_its_closed_form():
    problem = bv.Problem(lambda X: X.sum(axis=1), 1.0, sampler=lambda r, n: r.normal(size=(n, 20)))
    curve = bv.learning_curve(
        LinearRegression(), *problem.sample(1200), sizes=[60, 200, 800], noise=1
    )
    sizes = get_column(curve, "n_train")
    assert list(sizes) == [60, 200, 800]
    for row in curve.rows:
        assert row.variance_low < 21 / (row.n_train - 22) < row.variance_high
    np.testing.assert_allclose(get_column(curve, "train_error"), 1 - 21 / sizes, rtol=0.15)
    forecast = curve.forecast[1]
    assert forecast.ratio_low < (1 + 21 / 4778) / (1 + 21 / 1178) < forecast.ratio_high


def test_sizes_too_small_for_a_model_are_left_out():
    curve = bv.learning_curve(KNeighborsRegressor(30), *LINE.sample(100), noise=1)
    assert list(get_column(curve, "n_train")) == [40, 80]
    assert "sizes_left_out" in get_note_codes(curve)
    with pytest.raises(bv.InputError, match="100 rows"):
        bv.learning_curve(Ridge(), *LINE.sample(100), sizes=[500])


def test_a_large_curve_shows_bias_and_noise_together():
    curve = bv.learning_curve(LinearRegression(), *LINE.sample(30_000))
    last = curve.to_dict()["rows"][-1]
    assert (last["bias_sq"], last["noise"]) == (None, None)
    assert last["bias_sq_plus_noise"] == pytest.approx(1, abs=0.03)
