"""Poisson and gamma deviance, against scikit-learn and brute force."""

import numpy as np
import pytest
from helpers import FOLDS, get_note_codes, predict_out_of_fold
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import GammaRegressor, LinearRegression, PoissonRegressor

import biasvar as bv
from biasvar.data.splitters.round_sampler import RoundSampler

pytestmark = pytest.mark.usefixtures("small_ensembles")


def compute_rate(x):
    return np.exp(1 + np.sin(2 * x))


def compute_noise_std(x):
    return 0.7 * compute_rate(x)


COUNTS = bv.Problem(compute_rate, x_range=(0, 3), distribution="poisson")
AMOUNTS = bv.Problem(compute_rate, compute_noise_std, (0, 3), distribution="gamma")
# The problem, a model, the deviance and the mean that is central under it.
CASES = {
    "poisson": (COUNTS, PoissonRegressor(alpha=0), metrics.mean_poisson_deviance, stats.gmean),
    "gamma": (AMOUNTS, GammaRegressor(alpha=0), metrics.mean_gamma_deviance, stats.hmean),
}


@pytest.mark.parametrize("loss", CASES)
def test_components_equal_brute_force(loss):
    problem, model, deviance, compute_center = CASES[loss]
    x, rounds = np.linspace(0, 3, 100)[:, None], 20
    [row] = bv.simulate(model, problem, 40, rounds, loss=loss, n_jobs=1).rows
    draws = RoundSampler(problem, 40, rounds, 0).draw(range(rounds))
    fits = np.array([model.fit(*table).predict(x) for table in zip(draws.X, draws.y, strict=True)])
    variance = (
        np.mean([deviance(compute_center(fits), fit) for fit in fits]) * rounds / (rounds - 1)
    )
    assert row.variance == pytest.approx(variance)
    assert row.error - row.noise == pytest.approx(
        np.mean([deviance(compute_rate(x[:, 0]), f) for f in fits])
    )
    assert row.bias_sq + row.variance + row.noise == pytest.approx(row.error)


@pytest.mark.parametrize(
    ("loss", "options", "distribution"),
    [
        ("poisson", {"distribution": "poisson"}, stats.poisson(0.05)),
        ("poisson", {"distribution": "poisson"}, stats.poisson(7)),
        ("poisson", {"distribution": "poisson"}, stats.poisson(2000)),
        ("squared", {"distribution": "poisson"}, stats.poisson(7)),
        ("gamma", {"distribution": "gamma", "noise_std": 6}, stats.gamma(0.25, scale=12)),
        ("poisson", {"distribution": "gamma", "noise_std": 1}, stats.gamma(9, scale=1 / 3)),
        ("gamma", {"noise_std": 1}, stats.truncnorm(-6, 9, loc=8)),
    ],
)
def test_noise_is_the_expected_loss_of_the_truth(loss, options, distribution):
    mean, power = distribution.mean(), ["squared", "poisson", "gamma"].index(loss)
    problem = bv.Problem(lambda x: mean, x_range=(0, 1), **options)
    loss_function = {
        0: lambda y: (y - mean) ** 2,
        1: lambda y: 2 * (y * np.log(np.maximum(y, 1e-300) / mean) - y + mean),
        2: lambda y: 2 * (y / mean - 1 - np.log(y / mean)),
    }[power]
    expected = distribution.expect(
        loss_function, **({"maxcount": 9000} if hasattr(distribution, "pmf") else {})
    )
    actual = bv.simulate("baseline", problem, 200, 2, loss=loss).rows[0].noise
    assert actual == pytest.approx(expected, rel=1e-4)
    assert problem.sample(20_000)[1].std() == pytest.approx(distribution.std(), rel=0.06)


def test_exposure_is_a_weight():
    X, _ = COUNTS.sample(300)
    exposure = np.random.default_rng(0).uniform(0.1, 2, 300)
    y, model = (
        np.random.default_rng(1).poisson(exposure * compute_rate(X[:, 0])) / exposure,
        PoissonRegressor(),
    )
    [row] = bv.cross_validate(model, X, y, FOLDS, loss="poisson", sample_weight=exposure).rows
    expected = predict_out_of_fold(model, X, y, sample_weight=exposure)
    assert row.error == pytest.approx(
        metrics.mean_poisson_deviance(y, expected, sample_weight=exposure)
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::biasvar.ExtrapolationWarning")
@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("loss", CASES)
def test_builtin_models_match_the_loss(loss):
    problem = CASES[loss][0]
    X, y = problem.sample(300)
    result = bv.diagnose(X, 1e-6 * y, loss=loss, n_jobs=1)
    truth = bv.simulate("baseline", problem, 30, 2, loss=loss).rows[0].noise
    truth *= 1e-6 if loss == "poisson" else 1
    assert result.rows[0].noise == pytest.approx(truth, rel=0.2)
    assert not {"clipped", "left_out", "warning"} & set(get_note_codes(result))
    assert result.row("blend").error < 0.85 * result.row("linear").error
    assert result.model.predict(np.array([[-50.0], [1.0], [50.0]])).min() > 0
    assert "D²" in str(result)


def test_values_that_a_deviance_cannot_score_are_reported():
    X, y = COUNTS.sample(100)
    with pytest.raises(bv.InputError, match="needs a target above 0"):
        bv.cross_validate("linear", X, y, loss="gamma")
    with pytest.raises(bv.InputError, match="none negative"):
        bv.cross_validate("linear", X, y - 1, loss="poisson")
    with pytest.raises(bv.InputError, match="can give negative targets"):
        bv.simulate("linear", bv.Problem(compute_rate, 1, (0, 3)), loss="poisson")
    assert "clipped" in get_note_codes(
        bv.cross_validate(LinearRegression(), X, y * (X[:, 0] < 1), loss="poisson")
    )


def test_external_predictions_are_decomposed():
    fits, y = np.array([[1.0, 4.0], [4.0, 9.0]]), np.array([0.0, 6.0])
    [row] = bv.from_predictions(fits, y, loss="poisson").rows
    assert row.error == pytest.approx(np.mean([metrics.mean_poisson_deviance(y, f) for f in fits]))
