"""The decomposition of one table, against closed forms and simulations."""

import numpy as np
import pytest
from helpers import get_note_codes, get_note_text
from scipy import signal, sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_ensembles")]

COMPONENTS = ("bias_sq", "variance", "noise")
LINE = bv.Problem(lambda x: 2 * x, 1.0, (-2, 2))


def assert_covers(row, truth):
    assert sum(row[key] for key in COMPONENTS) == pytest.approx(row.error)
    for key in COMPONENTS:
        tolerance = 0.005 * row.error
        assert row[f"{key}_low"] - tolerance <= truth[key] <= row[f"{key}_high"] + tolerance, key


def test_noise_is_not_counted_as_bias():
    models = {"line": LinearRegression(), "nearest": KNeighborsRegressor(1)}
    result = bv.decompose(models, *LINE.sample(600))
    line, nearest = result.rows
    assert_covers(line, {"bias_sq": 0, "variance": 2 / 600, "noise": 1})
    assert_covers(nearest, {"bias_sq": 0, "variance": 1, "noise": 1})
    assert line.bias_sq < 0.03
    assert nearest.variance == pytest.approx(1, abs=0.15)
    assert (result.noise_source, line.n_train, line.noise) == ("estimated", 600, nearest.noise)


@pytest.mark.falls_back("ill-conditioned")
def test_a_model_near_interpolation_gets_no_false_bias():
    coef = np.random.default_rng(0).normal(size=80) / 4
    problem = bv.Problem(lambda X: X @ coef, 1.0, sampler=lambda rng, n: rng.normal(size=(n, 80)))
    result = bv.decompose(LinearRegression(), *problem.sample(120))
    assert_covers(result.rows[0], {"bias_sq": 0, "variance": 80 / 39, "noise": 1})
    assert result.rows[0].bias_sq < 0.2 * result.rows[0].error
    assert "unstable" in get_note_codes(result)


def test_flexible_polynomials_on_few_rows():
    problem = bv.Problem(np.sin, 0.5, sampler=lambda rng, n: rng.uniform(-3, 3, n))
    truth = bv.simulate(bv.polynomials([3, 10]), problem, 100, 500)
    for row, true_row in zip(
        bv.decompose(bv.polynomials([3, 10]), *problem.sample(100)).rows, truth.rows, strict=True
    ):
        assert_covers(row, true_row)
        assert row.variance < 0.4 * row.error


def test_a_sharp_step_with_little_noise():
    problem = bv.Problem(lambda X: 3.0 * (X[:, 0] > 0.3) + X[:, 1], 0.2, [(0, 1)] * 3)
    row = bv.decompose(DecisionTreeRegressor(), *problem.sample(500)).rows[0]
    assert_covers(row, bv.simulate(DecisionTreeRegressor(), problem, 500, 20).rows[0])
    assert row.noise == pytest.approx(0.04, rel=0.35)


@pytest.mark.parametrize("loss", ["brier", "log", "zero_one"])
def test_classification_intervals_cover_the_simulated_components(loss):
    models = {"linear": LogisticRegression(), "near": KNeighborsClassifier(3)}
    truth = bv.simulate(models, "pinwheel", 400, 16, loss=loss)
    result = bv.decompose(models, *bv.PROBLEMS["pinwheel"].sample(400), loss=loss)
    for row, true_row in zip(result.rows, truth.rows, strict=True):
        assert_covers(row, true_row)


def test_a_wide_sparse_table():
    X = sparse.random_array(
        (150, 1200), density=0.02, random_state=np.random.default_rng(0)
    ).tolil()
    X[:, 7] = dense = np.random.default_rng(0).normal(size=(150, 1))
    noise = np.random.default_rng(1).normal(size=150)
    row = bv.decompose(Ridge(), X, 3 * dense[:, 0] + noise / noise.std()).rows[0]
    assert row.noise_low < 1 < row.noise_high < 2.5


def test_time_series_intervals_cover_the_closed_form():
    def decompose_time_series(seed, **options):
        """The errors are autocorrelated, with variance 1."""
        x, innovations = np.random.default_rng(seed).normal(size=(2, 400))
        y = 2 * x + signal.lfilter([0.6], [1, -0.8], innovations)
        return bv.decompose(LinearRegression(), x[100:], y[100:], time=np.arange(300), **options)

    # 9 / n for the intercept and 1 / n for the slope, over the five training sizes.
    variance = np.mean(10 / np.arange(50, 300, 50))
    rows = [decompose_time_series(seed, noise=1).rows[0] for seed in range(30)]
    for name, value in {"variance": variance, "bias_sq": 0, "error": 1 + variance}.items():
        assert np.mean([row[f"{name}_low"] <= value <= row[f"{name}_high"] for row in rows]) >= 0.9
    estimated = decompose_time_series(0)
    assert (estimated.rows[0].n_train, estimated.rows[0].noise_low) == (150, 0)
    assert "drift" in get_note_text(estimated, "time")
