"""Prediction intervals, inversion and known sigma, compared with the textbook formulas."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_note_codes, get_note_text
from numpy.testing import assert_allclose
from scipy import stats

import biasvar as bv

X = np.arange(0.0, 60, 10)
Y = 0.03 * X + np.array([0.012, -0.02, 0.004, 0.017, -0.009, -0.002])
LINE = bv.polynomials(1)


@pytest.mark.parametrize("count", [3, 6])
@pytest.mark.parametrize("n_readings", [1, 3])
def test_a_lines_intervals_are_students_and_fiellers(count, n_readings):
    x, y = X[:count], Y[:count]
    fit, line = bv.select(LINE, x, y).model, stats.linregress(x, y)
    squares = np.sum((x - x.mean()) ** 2)
    sd, t = line.stderr * squares**0.5, stats.t.ppf(0.975, count - 2)
    variance_factor = 1 / n_readings + 1 / count
    half_width = t * sd * np.sqrt(variance_factor + (13 - x.mean()) ** 2 / squares)
    predicted = line.intercept + 13 * line.slope
    assert_allclose(
        fit.predict_interval(13, n_readings=n_readings),
        [predicted - half_width, predicted + half_width],
    )
    assert fit.residual_sd_ == pytest.approx(sd)

    y_offset = 0.4 - y.mean()
    terms = [line.slope**2 - (t * sd) ** 2 / squares, -2 * line.slope * y_offset]
    bounds = np.sort(np.roots([*terms, y_offset**2 - (t * sd) ** 2 * variance_factor])) + x.mean()
    inverse = fit.invert(0.4, n_readings=n_readings)
    assert_allclose(inverse, [(0.4 - line.intercept) / line.slope, *bounds], rtol=1e-7)
    assert all(type(value) is float for value in inverse)


def test_known_errors_give_the_weighted_fit_and_its_chi_square():
    sigma = 0.008 + X / 4000
    values, covariance = np.polyfit(X, Y, 2, w=1 / sigma, cov="unscaled")
    result = bv.select(bv.polynomials(2), X, Y, sigma=sigma)
    assert_allclose(result.model.coef_, values[::-1])
    assert_allclose(result.model.covariance_, covariance[::-1, ::-1])
    chi_sq = np.sum(((np.polyval(values, X) - Y) / sigma) ** 2)
    assert result.fit.reduced_chi_sq == pytest.approx(chi_sq / 3)


def test_a_sigma_that_the_residuals_reject_sets_only_the_weights():
    result = bv.select(LINE, X, Y, sigma=1e-4)
    assert result.model.coef_stderr_[1] == pytest.approx(stats.linregress(X, Y).stderr)
    assert "sigma is too small" in str(result).replace("\n", " ")


@pytest.mark.parametrize("sigma_source", ["replicates", "known"])
def test_a_weighted_quadratics_intervals_cover(sigma_source):
    rng, x, is_covered = np.random.default_rng(2), X.repeat(3), []
    truth = np.polynomial.Polynomial([0.02, 0.031, -1.2e-4])
    std = 0.004 + 0.02 * truth
    for _ in range(60):
        y, new = rng.normal(truth(x), std(x)), rng.uniform(3, 47, 50)
        sigma = std(x) if sigma_source == "known" else sigma_source
        fit = bv.select(bv.polynomials(2), x, y, sigma=sigma).model
        readings = rng.normal(truth(new), std(new)).clip(truth(1), truth(48.5))
        low, high = fit.predict_interval(new)
        is_covered.append((low < readings) & (readings < high))
    assert 0.93 <= np.mean(is_covered) <= 0.975


def test_a_reading_outside_the_range_warns():
    fit = bv.select(LINE, X, Y).model
    with pytest.warns(UserWarning, match="Reading 3: outside the calibrated range"):
        assert fit.invert([0.5, 3]).x == pytest.approx([16.7, 100], rel=0.02)


def test_a_reading_that_the_curve_gives_twice_has_no_single_x():
    fit = bv.select(bv.polynomials(2), X, (X - 25) ** 2 + Y).model
    with pytest.warns(UserWarning, match="not monotone"):
        inverse = fit.invert(100)
    assert np.isnan(inverse.x)
    assert (inverse.low, inverse.high) == pytest.approx((15, 35), abs=0.2)


@pytest.mark.parametrize(("sigma", "message"), [(-X, "above 0"), ("replicates", "repeated values")])
def test_a_bad_sigma_names_its_cause(sigma, message):
    with pytest.raises(bv.InputError, match=message):
        bv.select(LINE, X, Y, sigma=sigma)


def test_dates_and_durations_keep_their_type_when_inverted():
    durations = pd.to_timedelta(X, unit="D")
    expected = bv.select(LINE, X, Y).model.invert(0.4)
    for zero in (pd.Timestamp("2024-01-01"), pd.Timedelta(0)):
        result = bv.select(LINE, pd.Series(zero + durations), Y)
        days = [(end - zero) / pd.Timedelta(days=1) for end in result.model.invert(0.4)]
        assert days == pytest.approx(expected, abs=1e-4)
        assert "days" in get_note_text(result, "dates")
        assert list(result.model.params_) == ["1", "x"]
    dated = bv.select(LINE, pd.Timestamp("2024-01-01") + durations, Y).model
    assert dated.predict("2024-01-11") == pytest.approx(np.polyval(np.polyfit(X, Y, 1), 10))


def test_from_replicates_the_interval_at_a_precise_blank_is_the_narrowest():
    x = np.geomspace(0.05, 12.5, 8).repeat(2)
    truth, rng, widths = 2.4 / (1 + 4.5 / x), np.random.default_rng(0), []
    for _ in range(15):
        y = rng.normal(truth, 0.002 + 0.015 * truth)
        low, high = bv.select(bv.law("logistic4"), x, y, sigma="replicates").model.predict_interval(
            x
        )
        widths.append((high - low) / 4 / (0.002 + 0.015 * truth))
    assert np.median(widths, axis=0).max() < 2.2


def test_a_mistyped_reading_is_noted_as_an_outlier():
    x = X.repeat(3)
    y = np.random.default_rng(0).normal(0.01 * x, 0.002 + x / 5000)
    assert "outlier" not in get_note_codes(bv.select(LINE, x, y))
    y[7] *= 10
    assert "outlier" in get_note_codes(bv.select(LINE, x, y))
