"""The forecast agrees with the noise, the variance and the training error."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_note_codes
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv


@pytest.mark.parametrize("noise", [0.5, 1.0, 2.0])
@pytest.mark.falls_back("ill-conditioned")
def test_the_forecast_stays_above_the_noise(noise):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_t(2, size=(150, 60)) * (rng.random((150, 60)) < 0.1))
    y = table.sum(axis=1) + rng.normal(size=150)
    result = bv.learning_curve(LinearRegression(), table, y, [150], noise=noise, n_jobs=1)
    assert "unstable" in get_note_codes(result)
    assert all(noise <= entry.error_low <= entry.error > noise for entry in result.forecast)


def test_least_squares_on_auto_can_lose_only_its_variance(reference_data):
    table = pd.read_csv(reference_data / "Auto.csv")
    x, y = table["horsepower"], table["mpg"]
    forecast = bv.learning_curve(bv.polynomials(5), x, y, n_jobs=1).forecast[-1]
    assert forecast.error > np.mean((np.polynomial.Polynomial.fit(x, y, 5)(x) - y) ** 2)
    assert 0.97 < forecast.ratio < 1


def test_the_forecast_of_least_squares_follows_its_closed_form():
    ratios = []
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(200, 31))
        y = X.sum(axis=1)  # the last column is withheld, and so is the noise
        result = bv.learning_curve(LinearRegression(), X[:, :30], y, [200], noise=0.5, n_jobs=1)
        ratios.append(result.forecast[-1].ratio)
    assert np.mean(ratios) == pytest.approx((1 + 31 / 768) / (1 + 31 / 168), abs=0.04)


def test_a_bias_that_falls_with_the_rows_is_forecast_too():
    problem = bv.Problem(lambda X: X.sum(axis=1), 0.1, [(0, 1)] * 4)
    model, (X_test, y_test) = KNeighborsRegressor(20), problem.sample(1000, seed=9)
    errors = [
        np.mean((model.fit(*problem.sample(count, seed=1)).predict(X_test) - y_test) ** 2)
        for count in (300, 1200)
    ]
    result = bv.learning_curve(model, *problem.sample(300), [300], noise=0.01, n_jobs=1)
    forecast, row = result.forecast[-1], result.rows[0]
    assert forecast.ratio == pytest.approx(errors[1] / errors[0], abs=0.12)
    assert 1 - forecast.ratio > row.variance / row.error
