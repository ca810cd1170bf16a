"""Splines against truncated powers, and their shared fits against refitting."""

import numpy as np
import pytest
from helpers import get_column
from numpy.testing import assert_allclose

import biasvar as bv


def make_data(count):
    rng = np.random.default_rng(count)
    x = rng.uniform(0, 1, count) ** 2
    return x, np.sin(8 * x) + rng.normal(0, 0.2, count), rng.uniform(0.5, 2, count)


@pytest.mark.parametrize("df", [4, 5, 9])
def test_a_spline_is_least_squares_on_truncated_powers(df):
    x, y, weights = make_data(80)
    knots = np.quantile(x, np.linspace(0, 1, df - 2)[1:-1])
    design = np.column_stack([np.vander(x, 4), np.maximum(x[:, None] - knots, 0) ** 3])
    coef = np.linalg.lstsq(design * weights[:, None] ** 0.5, y * weights**0.5)[0]
    fit = bv.select(bv.splines(df), x, y, sample_weight=weights).model
    assert_allclose(fit.predict(x), design @ coef, atol=1e-8)
    assert len(fit.params_) == df


@pytest.mark.filterwarnings("ignore:Values .*outside the training range")
def test_extrapolation_is_linear():
    fit = bv.select(bv.splines(7), *make_data(80)[:2]).model
    assert np.diff(fit.predict([1.5, 2, 2.5]), 2) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("count", [60, 2000])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_shared_fits_equal_refitting(count, is_weighted):
    x, y, weights = make_data(count)
    options = {"sample_weight": weights if is_weighted else None, "n_jobs": 1}
    fast, refitted = (
        bv.cross_validate(bv.splines(range(4, 12)), 1e9 + 1e3 * x, y, engine=engine, **options)
        for engine in ("auto", "refit")
    )
    assert fast.run.engine != refitted.run.engine
    for key in ("error", "train_error"):
        assert_allclose(get_column(fast, key), get_column(refitted, key), rtol=1e-8)


def test_many_knots_equal_refitting_too():
    fast, refitted = (
        bv.cross_validate(bv.splines([70, 71]), *make_data(3000)[:2], engine=engine, n_jobs=1)
        for engine in ("auto", "refit")
    )
    assert_allclose(get_column(fast, "error"), get_column(refitted, "error"), rtol=1e-8)


def test_a_simulation_equals_refitting():
    fast, refitted = (
        bv.simulate(bv.splines([4, 7]), "sine", 40, 12, engine=engine, n_jobs=1)
        for engine in ("auto", "refit")
    )
    for key in ("bias_sq", "variance", "train_error"):
        assert_allclose(get_column(fast, key), get_column(refitted, key), rtol=1e-7)
