"""Single trials: the truth from fresh training sets, and each method's estimate from one table."""

import warnings

import learners
import numpy as np
import problems
from mlxtend.evaluate import bias_variance_decomp
from sklearn import ensemble, linear_model, model_selection, pipeline, preprocessing

import biasvar as bv

PROBLEMS = {
    "held-out": problems.HELD_OUT + problems.HELD_OUT_CLASSES,
    "tuning": problems.TUNING + problems.TUNING_CLASSES,
    "held-out, positive": problems.HELD_OUT_POSITIVE,
    "tuning, positive": problems.TUNING_POSITIVE,
}
TEST_POINTS = 8000


def get_problem(key):
    return PROBLEMS[key[0]][key[1]]


def build_learners(problem):
    if problem.distribution != "normal":
        return learners.build_deviance_regressors(problem.distribution)
    return learners.build_regressors() if problem.labels is None else learners.build_classifiers()


def simulate_rows(models, problem, n, loss, rounds):
    points = problem.sample(TEST_POINTS, seed=10**6)[0]
    result = bv.simulate(models, problem, n, rounds, x_test=points, loss=loss, n_jobs=1)
    return {row["model"]: row for row in result.to_dict()["rows"]}


def compute_truth(key, n, loss, needs_components):
    """Simulate the truth. Large training sets, or the error alone, need fewer rounds."""
    rounds = int(np.clip((800 if needs_components else 330) / np.sqrt(n), 3, 80))
    return simulate_rows(build_learners(get_problem(key)), get_problem(key), n, loss, rounds)


def run_biasvar(key, n, loss, table):
    """Return the decomposition's rows, its forecasts and the cross-validation's rows."""
    problem = get_problem(key)
    X, y = problem.sample(n, seed=n + table)
    options = {"loss": loss, "seed": table, "n_jobs": 1}
    result = bv.diagnose(X, y, build_learners(problem), remedies=False, **options).to_dict()
    validated = bv.cross_validate(build_learners(problem), X, y, **options).to_dict()
    return result["rows"], [f for f in result["forecast"] if f["factor"] == 4], validated["rows"]


def run_mlxtend(key, n, table):
    """Return (bias² plus noise, variance) by learner, from 200 rounds on a 75/25 split."""
    X, y = get_problem(key).sample(n, seed=n + table)
    X, X_test, y, y_test = model_selection.train_test_split(X, y, random_state=table)
    np.random.seed(table)  # noqa: NPY002 (its unseeded models draw from the global generator)
    with warnings.catch_warnings(action="ignore"):
        return {
            name: bias_variance_decomp(model, X, y, X_test, y_test, "mse", random_seed=table)[1:]
            for name, model in learners.build_regressors().items()
        }


def run_default_diagnosis(key, table):
    problem = get_problem(key)
    task = "regression" if problem.labels is None else "classification"
    result = bv.diagnose(*problem.sample(500, seed=8000 + table), task=task, seed=table, n_jobs=1)
    return result.best, result.verdict, [advice.code for advice in result.advice]


def compute_builtin_truth(key, best):
    return simulate_rows(best, get_problem(key), 500, None, 20)[best]


def compute_error_after_advice(key, best, advice):
    """Return the true error after `advice`. Of two more flexible models, the better is used."""
    problem = get_problem(key)
    is_regression = problem.labels is None
    if advice == "more_rows":
        return simulate_rows(best, problem, 2000, None, 6)[best]["error"]
    if advice == "simpler":
        X, y = problem.sample(500)
        task = "regression" if is_regression else "classification"
        bag = ensemble.BaggingRegressor if is_regression else ensemble.BaggingClassifier
        models = {"averaged": bag(bv.select(best, X, y, 2, task=task, n_jobs=1).model, 8)}
    else:
        linear = linear_model.RidgeCV(np.logspace(-2, 3, 6))
        boosting = ensemble.HistGradientBoostingRegressor
        if not is_regression:
            linear = linear_model.LogisticRegression(alpha=1 / 0.3)
            boosting = ensemble.HistGradientBoostingClassifier
        curved = pipeline.make_union(
            preprocessing.SplineTransformer(),
            preprocessing.PolynomialFeatures(interaction_only=True),
        )
        models = {
            "curved": pipeline.make_pipeline(preprocessing.StandardScaler(), curved, linear),
            "boosted": boosting(max_iter=200, learning_rate=0.05, min_samples_leaf=5, max_depth=5),
        }
    return min(row["error"] for row in simulate_rows(models, problem, 500, None, 10).values())
