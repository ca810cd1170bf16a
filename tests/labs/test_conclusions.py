"""The labs' conclusions follow their data, and their text defines its terms."""

import numpy as np
import pytest
from scipy import stats

from biasvar.labs import kfold, slope, tradeoff


@pytest.mark.parametrize(
    ("size", "degrees", "expected"),
    [
        (30, [3, 8], "With 30 samples, high degrees overfit. From degree 3 to 8"),
        (300, [1, 3, 8], "With 300 samples, degrees 3 to 8 are about equally good."),
        (30, [0, 1, 2], "Every degree that was tried underfits"),
        (30, [1, 3], "With 30 samples, degree 3 has the lowest median 5-fold loss"),
    ],
)
def test_the_kfold_headline_follows_the_losses(size, degrees, expected):
    lab = kfold.report([size], degrees, n_rounds=5)
    assert lab.conclusions[0].startswith(expected)
    assert ("was not tried" in lab.conclusions[-1]) == (3 not in degrees)
    assert ("chance decides" in lab.conclusions[-1]) == (8 in degrees)
    assert "x - x³" in str(lab)


@pytest.mark.parametrize(
    ("degrees", "n_train", "expected"),
    [
        ([1, 5, 12], 30, ["Degree 5 has the lowest", "Degree 1 underfits", "Degree 12 overfits"]),
        ([5, 8], 1000, ["Degree 8 has the lowest", "Degree 5 is nearly as", "No degree above 8"]),
        ([5, 12], 30, ["Degree 5 has the lowest", "No degree below 5", "Degree 12 overfits"]),
        ([2], 30, ["Degree 2 has a test error of"]),
    ],
)
def test_the_tradeoff_conclusions_follow_the_components(degrees, n_train, expected):
    conclusions = tradeoff.report(degrees, 20, n_train).conclusions
    for conclusion, prefix in zip(conclusions, expected, strict=True):
        assert conclusion.startswith(prefix)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"m": 6}, "(noise variance) / (m - 2) = 0.25"),
        ({"m": 2}, "its variance is infinite"),
        ({"m": 1}, "has no mean"),
        ({"m": 1, "noise_std": 0}, "so it is unbiased. Its variance is 0."),
        ({"n_rounds": 2, "seed": 10}, "unusually far off"),
    ],
)
def test_the_slope_headline_follows_the_data(settings, expected):
    assert expected in slope.report(**{"n_rounds": 100} | settings).conclusions[0]


def test_the_slope_text_defines_its_symbols_before_its_results():
    definitions, _, results = str(slope.report(n_rounds=100)).partition("The fitted slope is")
    for phrase in ("Θ* =", "L_var(Θ*) =", "ξ is", "m is", "θ_best", "unbiased", "variance"):
        assert phrase in definitions
    assert "Var[Θ*] E[X²]" in results


def test_the_slopes_follow_a_t_distribution_whose_variance_falls_with_m():
    distribution = slope.report(theta=-1, m=8, noise_std=2, n_rounds=4000).slope_distribution
    expected = np.diff(stats.t(8, -1, 2 / np.sqrt(8)).cdf(distribution.bin_edges))
    np.testing.assert_allclose(distribution.bin_fractions, expected, atol=0.015)
    assert [row.m for row in distribution.variances] == [5, 8, 10, 20, 50, 100]
    for row in distribution.variances:
        assert row.exact == 4 / (row.m - 2)
        assert abs(row.variance - row.exact) < 4 * row.standard_error
