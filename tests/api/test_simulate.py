"""Simulated components and their intervals, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_column, get_note_text
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv

COMPONENTS = ("bias_sq", "variance", "noise")


def is_covered(row, name, truth):
    return row[f"{name}_low"] <= truth <= row[f"{name}_high"]


def test_intervals_cover_the_closed_form_of_a_mean():
    # The mean of n draws of x + noise, for x uniform on [-1, 1].
    problem, x = bv.Problem(lambda x: x, 0.5, (-1, 1)), np.linspace(-1, 1, 100)
    truth = {"bias_sq": np.mean(x**2), "variance": (1 / 3 + 0.25) / 10}
    truth["error"] = sum(truth.values()) + 0.25
    rows = [bv.simulate(bv.polynomials(0), problem, 10, 100, seed=s).rows[0] for s in range(500)]
    for name, value in truth.items():
        assert np.mean([is_covered(row, name, value) for row in rows]) >= 0.91
        assert np.mean([row[name] for row in rows]) == pytest.approx(value, rel=0.03)


def test_bias_is_corrected_for_finite_rounds():
    problem = bv.Problem(lambda x: x**2, 3.0, sampler=lambda rng, n: np.linspace(-1, 1, n))
    x = np.linspace(-1, 1, 9)
    rows = [
        bv.simulate(bv.polynomials(1), problem, 900, 4, x_test=x, seed=s).rows[0]
        for s in range(300)
    ]
    plug_in_excess = np.mean([row.variance for row in rows]) / 4
    exact = np.mean((x**2 - np.mean(np.linspace(-1, 1, 900) ** 2)) ** 2)
    assert abs(np.mean([row.bias_sq for row in rows]) - exact) < plug_in_excess / 2


def test_a_fixed_design_has_the_textbook_variance():
    design = np.linspace(0, 1, 20)
    problem = bv.Problem(lambda x: 1 + x, 2.0, sampler=lambda rng, n: design)
    result = bv.simulate(bv.polynomials([1, 4]), problem, 20, 3000, x_test=design)
    np.testing.assert_allclose(get_column(result, "variance"), [4 * 2 / 20, 4 * 5 / 20], rtol=0.06)


@pytest.mark.parametrize("name", bv.PROBLEMS)
def test_named_problems_add_up(name):
    result = bv.simulate({"linear": "linear", "tree": "tree"}, name, 60, 8)
    np.testing.assert_allclose(
        sum(get_column(result, p) for p in COMPONENTS), get_column(result, "error")
    )
    assert all(
        is_covered(row, key, row[key]) for row in result.rows for key in (*COMPONENTS, "error")
    )


def test_the_pointwise_variance_follows_heteroscedastic_noise():
    result = bv.simulate(bv.polynomials(5), "uneven", 200, 300)
    x, variance = result.profile.x[:, 0], result.profile.models["degree 5"].variance
    assert result.rows[0].noise == pytest.approx(np.mean((0.1 + 0.15 * (x + 3)) ** 2))
    assert variance.mean() == pytest.approx(result.rows[0].variance)
    assert variance[-10:].mean() > 5 * variance[:10].mean()


def test_a_heavy_tail_is_flagged_and_its_interval_covers_the_longer_run():
    result = bv.simulate(bv.polynomials([2, 12]), "sine", 30, 200)
    longer = bv.simulate(bv.polynomials(12), "sine", 30, 2000)
    assert "degree 12" in get_note_text(result, "unstable")
    assert "degree 2" not in get_note_text(result, "unstable")
    assert is_covered(result.rows[1], "variance", longer.rows[0].variance)
    assert result.rows[1].typical_error < result.rows[1].error / 100


def test_a_sampler_may_give_frames_with_text():
    def sample_frame(rng, n):
        return pd.DataFrame({"dose": rng.normal(size=n), "arm": rng.choice(["a", "b"], n)})

    problem = bv.Problem(lambda X: X.dose + 3.0 * (X.arm == "b"), 1.0, sampler=sample_frame)
    row = bv.simulate("linear", problem, 100, 40).rows[0]
    assert row.bias_sq < 0.01
    assert row.variance == pytest.approx(3 / 100, rel=0.4)


def test_the_curve_of_a_problem_follows_the_closed_form():
    problem = bv.Problem(lambda x: 0 * x, 1.0, (0, 1))
    curve = bv.learning_curve(bv.polynomials(0), problem, sizes=[2, 5], n_rounds=1500)
    np.testing.assert_allclose(get_column(curve, "variance"), [1 / 2, 1 / 5], rtol=0.12)
    np.testing.assert_allclose(get_column(curve, "train_error"), [1 / 2, 4 / 5], rtol=0.12)
    assert is_covered(curve.forecast[1], "ratio", (1 + 1 / 20) / (1 + 1 / 5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bv.Problem(np.sin, 0.5), "x_range or sampler"),
        (lambda: bv.Problem(np.sin, -1, (0, 1)), "noise_std"),
        (lambda: bv.Problem(np.sin, 1, (1, 0)), "low below high"),
        (lambda: bv.simulate(LinearRegression(), "nope"), "friedman1"),
        (lambda: bv.simulate(LinearRegression(), "wave"), "classification"),
        (lambda: bv.simulate(LinearRegression(), "sine", n_rounds=1), "n_rounds"),
        (lambda: bv.simulate(KNeighborsRegressor(50), "sine", 30, 3), "round 1"),
        (lambda: bv.simulate(LinearRegression(), bv.Problem(lambda x: x[:3], 1, (0, 1))), "shape"),
        (lambda: bv.from_predictions([[1, 2]], [1, 2]), "at least 2 rounds"),
        (lambda: bv.from_predictions([[1, np.nan], [1, 2]], [1, 2]), "NaN"),
        (lambda: bv.from_predictions(np.ones((2, 2, 2)), [0, 1]), "summing to 1"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(bv.InputError, match=message):
        call()
