"""Each way of fitting a batch of simulation rounds equals refitting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import biasvar as bv
from biasvar.fitting.engines.curves.nested_polynomials import NestedPolynomials

SINE = bv.PROBLEMS["sine"]
NORMAL_X = bv.Problem(np.sin, 0.3, sampler=lambda rng, n: rng.normal(size=(n, 1)))
# As (problem, n_train, x_test).
CASES = {
    "extreme coefficients": (SINE, 14, None),
    "recurrence": (SINE, 30, None),
    "moments": (SINE, 500, None),
    "low noise": (bv.Problem(np.sin, 1e-3, (2000, 2006)), 100, None),
    "narrow test range": (SINE, 100, np.linspace(0, 0.01, 50)),
    "fewer test points than terms": (SINE, 30, np.array([-2, 0.3, 1])),
    "uneven test points": (NORMAL_X, 200, NORMAL_X.sample(60)[0]),
}


@pytest.mark.parametrize("name", CASES)
def test_a_batch_equals_refitting_and_fits_no_round_separately(monkeypatch, name):
    problem, n_train, x_test = CASES[name]
    arguments = (bv.polynomials([12, 0, 3]), problem, n_train, 28)
    expected = bv.simulate(*arguments, x_test=x_test, engine="refit", n_jobs=1)
    monkeypatch.delattr(NestedPolynomials, "fit")
    result = bv.simulate(*arguments, x_test=x_test, n_jobs=1)
    for row, expected_row in zip(result.rows, expected.rows, strict=True):
        for key in ("error", "error_high", "variance", "typical_error", "train_error"):
            assert row[key] == pytest.approx(expected_row[key], rel=1e-8)
        profile, expected_profile = (one.profile.models[row.model] for one in (result, expected))
        assert_allclose(profile.variance, expected_profile.variance, rtol=1e-7)
        assert_allclose(profile.fits, expected_profile.fits, rtol=1e-8, atol=1e-8)


def test_a_degree_fails_if_repeated_values_do_not_determine_it():
    problem = bv.Problem(np.sin, 0.2, design=np.repeat([0.0, 1, 2, 5], 5))
    result = bv.simulate(bv.polynomials([3, 4]), problem, n_rounds=30)
    assert [row.model for row in result.rows] == ["degree 3"]
