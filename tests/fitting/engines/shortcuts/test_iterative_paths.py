"""The paths of iterative solvers and of boosters equal refitting."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_column
from refit_oracle import assert_equals_refitting
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 5)) + RNG.normal(size=(300, 1))
SIGNAL = X[:, 0] - X[:, 1] + RNG.normal(size=300)
WEIGHTS = RNG.uniform(0.2, 3, 300)
TARGETS = {
    "regression": SIGNAL,
    "counts": RNG.poisson(np.exp(SIGNAL / 3)),
    "binary": np.where(SIGNAL > 1, "b", "a"),
    "multiclass": np.array(["c", "a", "b"])[np.digitize(SIGNAL, [-1, 1])],
}


def assert_same_errors(grid, X, y, engine, tolerance, cv=3, **options):
    keys = {"error", "train_error"}
    return assert_equals_refitting(
        bv.cross_validate, grid, X, y, cv, engine=engine, rtol=tolerance, keys=keys, **options
    )


@pytest.mark.parametrize("target", ["binary", "multiclass"])
@pytest.mark.parametrize(
    ("parameters", "weights", "tolerance"),
    [({}, None, 2e-3), ({"tol": 1e-9}, WEIGHTS, 1e-6), ({"class_weight": "balanced"}, None, 2e-3)],
)
def test_logistic_penalties(target, parameters, weights, tolerance):
    grid = bv.vary(LogisticRegression(**parameters), alpha=[1, 1e3, 1e-4, 20])
    assert_same_errors(grid, X, TARGETS[target], "logistic path", tolerance, sample_weight=weights)


def test_logistic_penalties_given_as_c():
    assert_same_errors(
        bv.vary(LogisticRegression(), C=[1, 1e-3, 1e4]), X, TARGETS["binary"], "logistic path", 2e-3
    )


@pytest.mark.falls_back("may not converge")
def test_logistic_regression_that_reaches_max_iter_is_refitted():
    grid = bv.vary(LogisticRegression(max_iter=8), alpha=[10, 0.1])
    unscaled = X * [1e-2, 1, 1, 1e3, 1] + 50
    actual, expected = (
        bv.cross_validate(grid, unscaled, TARGETS["binary"], 3, engine=engine, n_jobs=1)
        for engine in ("auto", "refit")
    )
    assert "may not converge" in actual.run.fallbacks[0]
    assert get_column(actual, "error") == pytest.approx(get_column(expected, "error"), rel=1e-9)


def test_lasso_that_reaches_max_iter_equals_refitting():
    assert_same_errors(bv.vary(Lasso(max_iter=2), alpha=[1e-3, 0.1]), X, SIGNAL, "lasso path", 1e-9)


@pytest.mark.parametrize("weights", [None, WEIGHTS[:45]])
def test_wide_lasso(weights):
    wide = np.hstack([X[:45], np.random.default_rng(1).normal(size=(45, 70))])
    grid = bv.vary(Lasso(tol=1e-10, max_iter=20_000), alpha=[0.1, 1, 0.3])
    assert_same_errors(grid, wide, SIGNAL[:45], "lasso path", 1e-6, sample_weight=weights)


@pytest.mark.parametrize("decay", [0, 2])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_wide_ridge_with_and_without_lanczos(decay, weights):
    wide = np.random.default_rng(2).normal(size=(300, 3000)) / np.arange(1, 3001) ** (decay / 4)
    grid = bv.vary(Ridge(), alpha=[0.5, 30, 3000])
    assert_same_errors(
        grid, wide + 3, SIGNAL + 9 * wide[:, 0], "ridge path", 1e-8, sample_weight=weights
    )


def build_booster(library, target, **parameters):
    module, is_lightgbm = pytest.importorskip(library), library == "lightgbm"
    suffix = "Regressor" if target in ("regression", "counts") else "Classifier"
    if target == "counts":
        parameters["objective"] = "poisson" if is_lightgbm else "count:poisson"
    parameters |= {"verbose": -1, "subsample_freq": 1} if is_lightgbm else {}
    return getattr(module, ("LGBM" if is_lightgbm else "XGB") + suffix)(
        subsample=0.8, n_jobs=1, **parameters
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_booster_path(library, target):
    grid = bv.vary(build_booster(library, target, max_depth=3), n_estimators=[9, 1, 4])
    table = pd.DataFrame(X).add_prefix("x").assign(kind=np.where(X[:, 1] > 0, "u", "v"))
    # The text column needs an encoding step before the booster.
    result = assert_same_errors(
        grid, table, TARGETS[target], "shared steps", 1e-8, cv=2, sample_weight=WEIGHTS
    )
    assert "boosting path" in result.run.engine_reason
    grid = bv.vary(build_booster(library, target), n_estimators=[9, 4], max_depth=[1, 3])
    loss = "zero_one" if target in ("binary", "multiclass") else None
    assert_same_errors(grid, X, TARGETS[target], "boosting path", 1e-8, cv=2, loss=loss)


def test_dart_is_refitted():
    grid = bv.vary(
        build_booster("lightgbm", "regression", boosting_type="dart"), n_estimators=[2, 9]
    )
    assert bv.cross_validate(grid, X, SIGNAL, 2, n_jobs=1).run.engine == "refit"


@pytest.mark.parametrize("target", ["regression", "multiclass"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.usefixtures("one_thread")
def test_early_stopping_needs_no_validation_set(library, target):
    model = build_booster(
        library, target, n_estimators=500, learning_rate=0.3, early_stopping_rounds=3
    )
    result = bv.select(
        make_pipeline(StandardScaler(), model),
        X,
        TARGETS[target],
        3,
        sample_weight=WEIGHTS,
        n_jobs=1,
    )
    fitted = result.model[-1]
    assert (fitted.best_iteration_ if library == "lightgbm" else fitted.best_iteration) < 50
    assert result.rows[0].error < result.baseline


@pytest.mark.parametrize("structure", ["groups", "time"])
def test_validation_set_is_inside_the_training_set_and_respects_structure(structure, monkeypatch):
    model, calls = (
        build_booster("xgboost", "regression", n_estimators=3, early_stopping_rounds=2),
        [],
    )
    fit = type(model).fit

    def record_fit(self, X, y, *, eval_set, verbose):
        calls.append((X[:, 0], eval_set[0][0][:, 0]))
        return fit(self, X, y, eval_set=eval_set, verbose=verbose)

    monkeypatch.setattr(type(model), "fit", record_fit)
    keys = np.random.default_rng(3).integers(60, size=300)
    result = bv.cross_validate(model, np.c_[keys, X], SIGNAL, n_jobs=1, **{structure: keys})
    folds = result.predictions().fold
    for fold, (train_keys, validation_keys) in enumerate(calls):
        test_keys = keys[(folds == fold).fillna(False)]
        assert not set(validation_keys) & {*train_keys, *test_keys}
        assert (
            structure == "groups"
            or train_keys.max() < validation_keys.min() <= validation_keys.max() < test_keys.min()
        )
    assert len(calls) == 5
