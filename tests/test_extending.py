"""A toy loss, candidate grid and shortcut, each added as the code map says."""

import numpy as np
import pytest
from helpers import FOLDS, get_column, make_linear_data, predict_out_of_fold
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.fitting.engines import dispatch
from biasvar.fitting.engines.base import Fit
from biasvar.fitting.engines.shortcuts.base import NeedsRefit, Shortcut
from biasvar.metrics.losses import LOSSES
from biasvar.metrics.losses.base import RegressionLoss
from biasvar.models.candidate_grid import Candidate, CandidateGrid, Complexity
from biasvar.models.estimator_grid import EstimatorGrid

pytestmark = pytest.mark.usefixtures("small_diagnosis")

X, Y = make_linear_data(n=120)


class Exponential(RegressionLoss):
    """The deviance that e^y generates, which is asymmetric."""

    name, title = "exponential", "exponential deviance"

    def compute_excess(self, predictions, truth):
        return np.exp(truth) - np.exp(predictions) * (1 + truth - predictions)

    def apply_link(self, predictions):
        return np.exp(predictions)

    def apply_inverse_link(self, mean):
        return np.log(mean)

    def compute_noise(self, truth, std=0.0):
        return np.exp(truth) * np.expm1(std**2 / 2)


def compute_deviance(predictions, y):
    return np.mean(np.exp(y) - np.exp(predictions) - np.exp(predictions) * (y - predictions))


@pytest.fixture
def loss(monkeypatch):
    monkeypatch.setitem(LOSSES, Exponential.name, Exponential())
    return Exponential.name


def test_new_loss_is_not_treated_as_squared_error(loss):
    y = Y / 4
    result = bv.cross_validate(Ridge(), X, y, FOLDS, loss=loss)
    train_errors = [
        compute_deviance(Ridge().fit(X[train], y[train]).predict(X[train]), y[train])
        for train, _ in FOLDS.split(X)
    ]
    assert result.run.engine == "ridge path"
    assert result.rows[0].error == pytest.approx(
        compute_deviance(predict_out_of_fold(Ridge(), X, y), y)
    )
    assert result.rows[0].train_error == pytest.approx(np.mean(train_errors))
    assert result.baseline == pytest.approx(compute_deviance(y.mean(), y))
    assert "exponential deviance" in str(result)
    assert "RMSE" not in str(result)


def test_new_loss_is_decomposed(loss, tmp_path):
    problem = bv.Problem(np.sin, 0.3, (-2, 2))
    model = DummyRegressor(strategy="constant", constant=1)
    row = bv.simulate(model, problem, n_rounds=3, loss=loss, x_test=[0.0]).rows[0]
    assert row.error == pytest.approx(
        compute_deviance(1, np.random.default_rng(0).normal(0, 0.3, 10**6)), 0.01
    )
    assert row.bias_sq == pytest.approx(compute_deviance(1, 0))

    diagnosis = bv.diagnose(X, Y / 4, Ridge(), loss=loss)
    row = diagnosis.rows[0]
    assert row.bias_sq + row.variance + row.noise == pytest.approx(row.error)
    assert row.noise_low < compute_deviance(X[:, 0] / 2, Y / 4) < row.noise_high
    diagnosis.save(tmp_path / "page.html")
    assert "exponential deviance" in (tmp_path / "page.html").read_text()


class StepFunction(RegressorMixin, BaseEstimator):
    def __init__(self, n_steps):
        self.n_steps = n_steps

    def fit(self, X, y):
        self.means_ = np.bincount(self.find_bins(X), y) / np.bincount(self.find_bins(X))
        return self

    def predict(self, X):
        return self.means_[self.find_bins(X)]

    def find_bins(self, X):
        return (X[:, 0] * self.n_steps).astype(int).clip(max=self.n_steps - 1)


class StepGrid(CandidateGrid):
    task = "regression"

    def build_estimator(self, candidate_index):
        return StepFunction(self.values[candidate_index])


def make_step_grid(counts):
    return StepGrid(
        tuple(Candidate(f"{n} steps", {"n": n}, Complexity("steps", n)) for n in counts)
    )


def test_new_grid_works_in_select_simulate_and_diagnose():
    problem = bv.Problem(lambda x: 1.0 * (x >= 0.5), 0.1, (0, 1))
    x, y = problem.sample(200)
    selection = bv.select(
        {"steps": make_step_grid([4, 1, 2]), "line": bv.polynomials(1)}, x, y, FOLDS
    )
    assert selection.best == "steps, 2 steps"
    assert selection.rows[2].error == pytest.approx(
        np.mean((predict_out_of_fold(StepFunction(2), x, y) - y) ** 2)
    )
    assert selection.model.predict(np.array([[0.9]])) == pytest.approx(1, abs=0.05)
    simulated = bv.simulate(make_step_grid([1, 2]), problem, n_rounds=50)
    assert get_column(simulated, "bias_sq") == pytest.approx([0.25, 0], abs=0.01)
    assert bv.diagnose(x, y, make_step_grid([1, 2]), remedies=False, noise=0.01).best == "2 steps"


class QuantilePath(Shortcut):
    name = "quantile path"

    def fit_shared(self, sample, seed, log):
        if len(sample) < 10:
            raise NeedsRefit("too few rows")
        predictions = np.quantile(sample.y, self.grid.values)
        return Fit(lambda X: np.outer(predictions, np.ones(len(X))))


def find_engine(grid, output_spec, data):
    is_supported = type(grid.estimator) is DummyRegressor and grid.parameter == "quantile"
    return (
        QuantilePath(grid, output_spec, "one sort gives every quantile") if is_supported else None
    )


@pytest.fixture
def quantiles(monkeypatch):
    monkeypatch.setattr(
        dispatch, "SHORTCUTS", [*dispatch.SHORTCUTS, (EstimatorGrid, f"{__name__}:find_engine")]
    )
    return bv.vary(DummyRegressor(strategy="quantile"), quantile=[0.2, 0.5])


@pytest.mark.falls_back("too few rows")
@pytest.mark.parametrize(
    ("row_count", "fallbacks"), [(120, None), (10, ("quantile path: too few rows",))]
)
def test_new_shortcut_equals_refitting_and_records_fallbacks(quantiles, row_count, fallbacks):
    actual, expected = (
        bv.cross_validate(quantiles, X[:row_count], Y[:row_count], engine=engine)
        for engine in ("auto", "refit")
    )
    assert (actual.run.engine, actual.run.fallbacks) == ("quantile path", fallbacks)
    assert get_column(actual, "error") == pytest.approx(get_column(expected, "error"))


@pytest.mark.falls_back("weights")
def test_weights_force_a_refit_by_default(quantiles):
    weights = np.exp(X[:, 0])
    actual, expected = (
        bv.cross_validate(quantiles, X, Y, sample_weight=weights, engine=engine)
        for engine in ("auto", "refit")
    )
    assert actual.run.fallbacks == ("quantile path: weights",)
    assert get_column(actual, "error") == pytest.approx(get_column(expected, "error"))


def test_bug_in_a_shortcut_propagates(quantiles, monkeypatch):
    monkeypatch.setattr(QuantilePath, "fit_shared", lambda *_: undefined_name)  # noqa: F821
    with pytest.raises(NameError):
        bv.cross_validate(quantiles, X, Y)
