"""Each job through biasvar's public functions, and through its peer."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from mlxtend.evaluate import bias_variance_decomp
from sklearn import ensemble, model_selection
from sklearn.base import clone
from sklearn.linear_model import (
    Lasso,
    LassoCV,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from timing import Comparison, make_process_runner

import biasvar as bv
from biasvar.labs import tradeoff

FOLDS = model_selection.KFold(5, shuffle=True, random_state=0)
SCORING = "neg_mean_squared_error"
PENALTIES = np.logspace(-3, 3, 50)
DEGREES = range(1, 13)


def make_table(rows, columns):
    rng = np.random.default_rng(rows + columns)
    X = rng.normal(size=(rows, columns))
    signal = X @ rng.normal(size=columns) / columns**0.5 + np.sin(2 * X[:, 0]) * X[:, -1]
    return X, signal + 0.5 * rng.normal(size=rows)


def build_polynomial(degree=1):
    return make_pipeline(PolynomialFeatures(degree), LinearRegression())


def run_simulation(rows=30, rounds=200):
    return bv.simulate(bv.polynomials(DEGREES), "sine", rows, rounds)


def run_polyfit_loop(rows=30, rounds=200):
    predictions = np.empty((len(DEGREES), rounds, 100))
    for seed in range(rounds):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-3, 3, rows)
        y = np.sin(1.5 * x) + 0.5 * x + rng.normal(0, 0.5, rows)
        for degree in DEGREES:
            predictions[degree - 1, seed] = np.polyval(np.polyfit(x, y, degree), tradeoff.X_TEST)
    return predictions.mean(axis=1), predictions.var(axis=1)


def compare_simulation_with_mlxtend():
    (X, y), (X_test, y_test) = bv.PROBLEMS["sine"].sample(30), bv.PROBLEMS["sine"].sample(100, 1)

    def run_peer():
        return [
            bias_variance_decomp(build_polynomial(d), X, y, X_test, y_test, "mse") for d in DEGREES
        ]

    return Comparison(1000, "bias_variance_decomp", run_simulation, (run_peer,))


def compare_polynomials(peer):
    X, y = bv.PROBLEMS["cubic"].sample(10**6)
    ours = partial(bv.cross_validate, bv.polynomials(range(9)), X, y)
    if peer == "validation_curve":
        grid = {"param_name": "polynomialfeatures__degree", "param_range": range(9)}
        return Comparison(
            30,
            peer,
            ours,
            (partial(model_selection.validation_curve, build_polynomial(), X, y, **grid),),
        )

    def solve_from_gram_matrices():
        """Subtract each fold's cross-products from those of all rows."""
        design, errors = np.vander(X[:, 0], 9, increasing=True), []
        total_gram, total_moments = design.T @ design, design.T @ y
        fold_ids = np.random.default_rng(0).permutation(10**6) % 5
        for fold_id in range(5):
            rows = np.flatnonzero(fold_ids == fold_id)
            test_design, test_y = design[rows], y[rows]
            gram = total_gram - test_design.T @ test_design
            moments = total_moments - test_design.T @ test_y
            coefficients = np.zeros((9, 9))
            for size in range(1, 10):
                coefficients[size - 1, :size] = np.linalg.solve(gram[:size, :size], moments[:size])
            errors.append(((coefficients @ test_design.T - test_y) ** 2).mean(axis=1))
        return errors

    return Comparison(2, peer, ours, (solve_from_gram_matrices,))


def compare_splines():
    X, y = bv.PROBLEMS["sine"].sample(100_000)
    model = make_pipeline(SplineTransformer(knots="quantile"), LinearRegression())
    grid = {"param_name": "splinetransformer__n_knots", "param_range": range(2, 12), "cv": FOLDS}
    peer = partial(model_selection.validation_curve, model, X, y, **grid, scoring=SCORING)
    ours = partial(bv.select, bv.splines(range(4, 14)), X, y)
    return Comparison(20, "validation_curve", ours, (peer, partial(peer, n_jobs=-1)))


def evaluate_decay(x, amplitude, rate, offset):
    return amplitude * np.exp(-rate * x) + offset


def compare_simulated_law(model, rounds=500):
    import lmfit

    problem = bv.Problem(lambda x: evaluate_decay(x, 3, 0.8, 0.5), noise_std=0.1, x_range=(0, 5))

    def run_peer():
        law, rng, at = lmfit.Model(evaluate_decay), np.random.default_rng(0), np.linspace(0, 5, 100)
        start, predictions = law.make_params(amplitude=2, rate=1, offset=1), []
        for x in rng.uniform(0, 5, (rounds, 30)):
            predictions.append(law.fit(rng.normal(problem.f(x), 0.1), start, x=x).eval(x=at))
        return np.mean(predictions, axis=0), np.var(predictions, axis=0)

    return Comparison(2, "lmfit", partial(bv.simulate, model, problem, 30, rounds), (run_peer,))


def compare_sweep(target, model, parameter, values, shape, is_classification=False):
    X, y = make_table(*shape)
    y, scoring = (y > 0, "neg_brier_score") if is_classification else (y, SCORING)
    grid = {"param_name": parameter, "param_range": values, "cv": FOLDS, "scoring": scoring}
    peer = partial(model_selection.validation_curve, model, X, y, **grid, n_jobs=-1)
    ours = partial(bv.cross_validate, bv.vary(model, **{parameter: values}), X, y)
    return Comparison(target, "validation_curve", ours, (peer,))


def compare_boosters(library):
    if library == "LightGBM":
        from lightgbm import LGBMRegressor

        model = LGBMRegressor(verbose=-1)
    else:
        from xgboost import XGBRegressor

        model = XGBRegressor()
    X, y = make_table(5000, 20)
    grid = {"max_depth": [3, 5, 7], "n_estimators": [2 * count for count in TENS]}
    single = clone(model).set_params(n_jobs=1)
    search = partial(
        model_selection.GridSearchCV, param_grid=grid, cv=FOLDS, scoring=SCORING, refit=False
    )
    peers = (partial(search(single, n_jobs=-1).fit, X, y),)
    return Comparison(3.5, "GridSearchCV", partial(bv.select, bv.vary(model, **grid), X, y), peers)


def make_correlated_table(rows, columns):
    """Return a table in which every pair of features has a correlation of 0.5."""
    X, y = make_table(rows, columns)
    return X + np.random.default_rng(0).normal(size=(rows, 1)), y


def compare_lasso(make):
    (X, y), penalties = make(40_000, 120), np.logspace(-4, 0, 40)
    peers = tuple(partial(LassoCV(alphas=penalties, cv=FOLDS, n_jobs=n).fit, X, y) for n in (1, -1))
    return Comparison(
        2, "LassoCV", partial(bv.select, bv.vary(Lasso(), alpha=penalties), X, y), peers
    )


def compare_logistic(peer, shape=(20_000, 50)):
    (X, y), strengths = make_correlated_table(*shape), np.logspace(4, -2, 20)
    ours = partial(bv.select, bv.vary(LogisticRegression(), alpha=strengths), X, y > 0)
    options = {"cv": FOLDS, "scoring": "neg_brier_score", "refit": False}
    if peer == "GridSearchCV":
        search = model_selection.GridSearchCV(
            LogisticRegression(), {"alpha": strengths}, **options, n_jobs=-1
        )
        return Comparison(5, peer, ours, (partial(search.fit, X, y > 0),))
    searches = (LogisticRegressionCV(alphas=strengths, **options, n_jobs=n) for n in (1, -1))
    return Comparison(1, peer, ours, tuple(partial(search.fit, X, y > 0) for search in searches))


def compare_ridge_leave_one_out():
    X, y = make_table(20_000, 200)
    ours = partial(bv.cross_validate, bv.vary(Ridge(), alpha=PENALTIES), X, y, "loo")
    return Comparison(5, "RidgeCV", ours, (lambda: RidgeCV(PENALTIES).fit(X, y),))


def compare_learning_curve():
    X, y = make_table(100_000, 50)
    peer = partial(
        model_selection.learning_curve, LinearRegression(), X, y, cv=FOLDS, scoring=SCORING
    )
    peers = (partial(peer, n_jobs=1), partial(peer, n_jobs=-1))
    return Comparison(
        5, "learning_curve", partial(bv.learning_curve, LinearRegression(), X, y), peers
    )


def compare_refitting(target, model, shape):
    X, y = make_table(*shape)
    options = {"cv": FOLDS, "scoring": SCORING, "return_train_score": True}
    peers = tuple(
        partial(model_selection.cross_validate, model, X, y, **options, n_jobs=n) for n in (1, -1)
    )
    return Comparison(target, "cross_validate", partial(bv.cross_validate, model, X, y), peers)


def compare_with_mlxtend_forest(target, entry_point, rows):
    X, y = make_table(rows, 10)
    X_train, X_test, y_train, y_test = model_selection.train_test_split(X, y, random_state=0)
    forest = ensemble.RandomForestRegressor()
    peer = partial(bias_variance_decomp, forest, X_train, y_train, X_test, y_test, "mse")
    ours = (
        partial(bv.diagnose, X, y)
        if entry_point == "diagnose"
        else partial(bv.decompose, forest, X, y)
    )
    return Comparison(target, "bias_variance_decomp", ours, (peer,))


def compare_startup():
    lab = make_process_runner(Path(sys.executable).with_name("biasvar"), "lab", "tradeoff")
    return Comparison(
        1,
        "import sklearn.linear_model",
        lab,
        (make_process_runner(sys.executable, "-c", "import sklearn.linear_model"),),
    )


def compare_reading():
    directory = tempfile.TemporaryDirectory()
    path = Path(directory.name) / "table.csv"
    pd.DataFrame(make_table(500_000, 10)[0]).add_prefix("x").to_csv(path, index=False)
    peer = partial(pd.read_csv, path, float_precision="round_trip")
    return Comparison(None, "pandas.read_csv", lambda: (bv.read_table(path), directory), (peer,))


TENS, COUNTS, SMALL = list(range(10, 101, 10)), list(range(1, 31)), (3000, 10)
# As (rows, rounds). The lowest ratios are at the fewest rounds, and at the fewest and most rows.
SIMULATION_SIZES = (
    (15, 200), (30, 100), (30, 200), (30, 500), (60, 200), (100, 300), (200, 200), (200, 500),
    (500, 200), (2000, 200),
)  # fmt: skip
COMPARISONS = {
    **{
        f"simulate, 12 degrees by {rounds} rounds of {rows} rows": partial(
            Comparison,
            40,
            "polyfit loop",
            partial(run_simulation, rows, rounds),
            (partial(run_polyfit_loop, rows, rounds),),
        )
        for rows, rounds in SIMULATION_SIZES
    },
    "simulate, the same": compare_simulation_with_mlxtend,
    "the lab's sweep": lambda: Comparison(
        15, "polyfit loop", partial(tradeoff.sweep_degrees, DEGREES, 200, 30), (run_polyfit_loop,)
    ),
    "biasvar lab tradeoff": compare_startup,
    "degrees 0-8, a million rows": partial(compare_polynomials, "validation_curve"),
    "degrees 0-8, the same": partial(compare_polynomials, "Gram matrices"),
    "ridge, 50 penalties, 20,000 by 200": partial(
        compare_sweep, 50, Ridge(), "alpha", PENALTIES, (20_000, 200)
    ),
    "ridge behind a scaler": partial(
        compare_sweep,
        50,
        make_pipeline(StandardScaler(), Ridge()),
        "ridge__alpha",
        PENALTIES,
        (20_000, 200),
    ),
    "ridge, wide: 200 by 20,000": partial(
        compare_sweep, 50, Ridge(), "alpha", PENALTIES, (200, 20_000)
    ),
    "ridge, wide: 1,000 by 4,000": partial(
        compare_sweep, 50, Ridge(), "alpha", PENALTIES, (1000, 4000)
    ),
    "lasso, 40 penalties, 40,000 by 120": partial(compare_lasso, make_table),
    "lasso, related columns": partial(compare_lasso, make_correlated_table),
    "logistic, 20 penalties, 20,000 by 50": partial(compare_logistic, "GridSearchCV"),
    "logistic, the same": partial(compare_logistic, "LogisticRegressionCV"),
    "logistic, 2,000 by 10": partial(compare_logistic, "LogisticRegressionCV", (2000, 10)),
    "LightGBM, 10 lengths by 3 depths": partial(compare_boosters, "LightGBM"),
    "XGBoost, the same": partial(compare_boosters, "XGBoost"),
    "select, 10 splines, 100,000 rows": compare_splines,
    "simulate, a law": partial(compare_simulated_law, bv.law(evaluate_decay, [2, 1, 1])),
    "simulate, a law that finds its start": partial(compare_simulated_law, bv.law("exponential")),
    "ridge, leave-one-out": compare_ridge_leave_one_out,
    "neighbours, 30 counts": partial(
        compare_sweep, 10, KNeighborsRegressor(), "n_neighbors", COUNTS, SMALL
    ),
    "neighbours, classes": partial(
        compare_sweep, 10, KNeighborsClassifier(), "n_neighbors", COUNTS, SMALL, True
    ),
    "forest, 10 sizes": partial(
        compare_sweep, 3.5, ensemble.RandomForestRegressor(), "n_estimators", TENS, (1500, 10)
    ),
    "bagging, 10 sizes": partial(
        compare_sweep, 3.5, ensemble.BaggingRegressor(), "n_estimators", TENS, (1500, 10)
    ),
    "boosting, 10 lengths": partial(
        compare_sweep, 3.5, ensemble.GradientBoostingRegressor(), "n_estimators", TENS, SMALL
    ),
    "histogram boosting, 10 lengths": partial(
        compare_sweep, 3.5, ensemble.HistGradientBoostingRegressor(), "max_iter", TENS, SMALL
    ),
    "learning curve, least squares, 100,000 by 50": compare_learning_curve,
    "any estimator: tiny fits": partial(
        compare_refitting, 2, DecisionTreeRegressor(max_depth=2), (100, 3)
    ),
    "any estimator: 20 ms fits": partial(compare_refitting, 1, DecisionTreeRegressor(), (2000, 10)),
    "any estimator: slow fits": partial(compare_refitting, 1, SVR(), (5000, 10)),
    "decompose, a forest on 2,000 rows": partial(compare_with_mlxtend_forest, 2, "decompose", 2000),
    "diagnose, 1,000 by 10": partial(compare_with_mlxtend_forest, 3, "diagnose", 1000),
    "read_table, 500,000 by 10": compare_reading,
}
