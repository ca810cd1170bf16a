"""A fitted curve's new rows: names, types, ranges, and the width of their intervals."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import get_note_codes
from numpy.testing import assert_allclose
from scipy import stats

import biasvar as bv

PLANE = bv.polynomials(1)
RNG = np.random.default_rng(5)
X = pd.DataFrame(RNG.uniform(1, 10, (300, 2)), columns=["dose", "heat"])
SIGMA = 0.1 * X["heat"].to_numpy()
Y = 1 + 2 * X["dose"] - X["heat"] + RNG.normal(0, SIGMA)
NEW = pd.DataFrame({"dose": [5.0, 5.0, 3.0], "heat": [2.0, 9.0, 5.0]})
DESIGN, NEW_DESIGN = (np.column_stack([np.ones(len(frame)), frame]) for frame in (X, NEW))
COEF = np.linalg.lstsq(DESIGN, Y)[0]


@pytest.fixture(scope="module")
def model():
    return bv.select(PLANE, X, Y).model


def test_columns_are_matched_by_name_and_converted(model):
    reordered = NEW[["heat", "dose"]].assign(label="a")
    for rows in (reordered, reordered.astype(str), pl.from_pandas(reordered), NEW.to_numpy()):
        assert_allclose(model.predict(rows), NEW_DESIGN @ COEF)
        assert_allclose(np.mean(model.predict_interval(rows), axis=0), NEW_DESIGN @ COEF)


@pytest.mark.parametrize("rows", [NEW[["dose"]], NEW.assign(heat="warm")])
def test_absent_or_unconvertible_column_is_refused_by_name(model, rows):
    with pytest.raises(bv.InputError, match="heat"):
        model.predict(rows)


@pytest.mark.parametrize("name", ["dose", "heat"])
def test_each_column_is_checked_for_range_and_never_clipped(model, name):
    rows = NEW.assign(**{name: 1e4})
    with pytest.warns(UserWarning, match=f"training range: {name} "):
        assert_allclose(model.predict(rows), COEF[0] + rows @ COEF[1:])


@pytest.mark.filterwarnings("error")
def test_one_column_takes_any_container():
    line, expected = bv.select(PLANE, X[["dose"]], Y).model, np.polyfit(X["dose"], Y, 1)
    for rows in (NEW, NEW["dose"].rename("other"), ["5", "5", "3"], pd.DataFrame([5, 5, 3])):
        assert_allclose(line.predict(rows), np.polyval(expected, [5, 5, 3]))
    with pytest.raises(bv.InputError, match="dose"):
        line.predict(NEW[["heat"]])


def test_dates_may_be_text_or_days():
    days = np.arange(20_000, 20_040)
    frame = pd.DataFrame({"day": pd.to_datetime(days, unit="D")})
    line = bv.select(PLANE, frame, 3.0 * days).model
    assert line.predict(pd.DataFrame({"day": ["14/10/2024"]})) == pytest.approx([3 * 20_010])
    assert line.predict(20_010) == pytest.approx(3 * 20_010)


def test_interval_with_known_sigma_is_the_textbook_one():
    model, sigma = bv.select(PLANE, X, Y, sigma=SIGMA).model, 0.1 * NEW["heat"]
    covariance = np.linalg.inv((DESIGN.T / SIGMA**2) @ DESIGN)
    variance = sigma**2 + np.vecdot(NEW_DESIGN, NEW_DESIGN @ covariance)
    expected = 2 * stats.norm.ppf(0.975) * np.sqrt(variance)
    assert_allclose(np.ptp(model.predict_interval(NEW, sigma=sigma), axis=0), expected, rtol=1e-6)
    assert_allclose(np.ptp(model.predict_interval(NEW), axis=0), expected, rtol=0.03)


def test_refuted_sigma_is_rescaled_for_new_rows_too():
    model = bv.select(PLANE, X, Y, sigma=SIGMA / 5).model
    widths = np.ptp(model.predict_interval(NEW, sigma=0.02 * NEW["heat"]), axis=0)
    assert_allclose(widths, 2 * 1.96 * 0.1 * NEW["heat"], rtol=0.1)


def test_interval_follows_residuals_that_grow_along_the_second_column(model):
    widths = np.ptp(model.predict_interval(NEW), axis=0)
    assert_allclose(widths, 2 * 1.96 * 0.1 * NEW["heat"], rtol=0.35)


@pytest.mark.parametrize(
    ("law", "origin", "is_identified"),
    [
        (bv.law(lambda x, level, curvature: level + curvature * x**2), 0, True),
        (bv.law(lambda x, level, slope: level + slope * x), 2000, True),
        (bv.law("exponential2"), 0, True),
        (bv.law(lambda x, a, b: a * b + 0 * x), 0, False),
        (bv.law(lambda x, a, b, c: a + b * x + c * (x + 1e-7 * x**2)), 0, False),
    ],
)
def test_parameter_at_zero_is_determined(law, origin, is_identified):
    x = np.linspace(0, 5, 20)
    # Residuals orthogonal to every quadratic leave all but the level at 0.
    residuals = np.sin(7 * x) - np.polyval(np.polyfit(x, np.sin(7 * x), 2), x)
    result = bv.select(law, origin + x, 4 + 0.01 * residuals)
    assert ("unsettled_fit" not in get_note_codes(result)) == is_identified
