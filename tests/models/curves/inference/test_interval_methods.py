"""The named method of a curve's intervals, and the smoothness of its prediction band."""

import numpy as np
import pytest

import biasvar as bv

X = np.linspace(1, 10, 300)
NOISE = np.random.default_rng(0).normal(size=300)


@pytest.mark.parametrize(
    ("grid", "std", "options", "expected"),
    [
        (bv.polynomials(1), 1, {}, ("classical", "classical", "constant")),
        (bv.polynomials(1), X, {}, ("HC3", "HC3", "residuals")),
        (bv.law("power"), X, {}, ("classical", "HC3", "residuals")),
        (bv.polynomials(1), X, {"sigma": X}, ("known σ", "known σ", "weights")),
        (bv.polynomials(1), 1, {"groups": np.arange(300) % 9}, ("CR2", "CR2", "constant")),
    ],
)
def test_the_result_names_its_estimators(grid, std, options, expected):
    selection = bv.select(grid, X, 5 * X + std * NOISE, cv=2, n_jobs=1, **options)
    method = selection.fit.method
    assert (method.standard_errors, method.band, method.noise) == expected
    text = " ".join(str(selection).split())
    assert f"standard error ({expected[0]})" in text
    assert expected[1] in text
    assert "R's " in text


def test_the_prediction_band_grows_smoothly_with_the_noise():
    model = bv.polynomials(1).build_estimator(0).fit(X, X + X * NOISE)
    low, high = model.predict_interval(X)
    half_widths = (high - low) / 2
    assert (np.diff(half_widths[15:-15]) > 0).all()
    np.testing.assert_allclose(half_widths[30:], 1.96 * X[30:], rtol=0.3)
