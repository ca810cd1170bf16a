"""Coverage of the confidence intervals of metrics and of `excess`.

python benchmarks/intervals/run.py [--tuning] [--tables 60] [--jobs 1]

The truth is the mean over fresh training sets of the folds' size, each on 5,000 fresh rows.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import linear_model, metrics, neighbors, tree
from sklearn.base import clone

import biasvar as bv

TRUE_FITS, TEST_ROWS = 60, 5000
CLASSIFIERS = {
    "linear": linear_model.LogisticRegression(),
    "penalised": linear_model.LogisticRegression(alpha=10),
    "balanced": linear_model.LogisticRegression(class_weight="balanced"),
    "tree": tree.DecisionTreeClassifier(max_depth=4, min_samples_leaf=3),
}
REGRESSORS = {
    "linear": linear_model.LinearRegression(),
    "penalised": linear_model.Ridge(30),
    "neighbours": neighbors.KNeighborsRegressor(),
    "tree": tree.DecisionTreeRegressor(),
}
CLASSIFICATION_ORACLES = {
    "roc_auc": lambda y, y_pred, y_score: metrics.roc_auc_score(y, y_score),
    "average_precision": lambda y, y_pred, y_score: metrics.average_precision_score(y, y_score),
    "f1": lambda y, y_pred, y_score: metrics.f1_score(y, y_pred),
    "balanced_accuracy": lambda y, y_pred, y_score: metrics.balanced_accuracy_score(y, y_pred),
    "recall": lambda y, y_pred, y_score: metrics.recall_score(y, y_pred),
}
REGRESSION_ORACLES = {
    "mae": lambda y, y_pred, y_score: metrics.mean_absolute_error(y, y_pred),
    "r2": lambda y, y_pred, y_score: metrics.r2_score(y, y_pred),
}
# These are not means over rows, so their truth is their mean over test sets of the same size.
CLASSIFICATION_FUNCTIONS = {
    "profit": lambda y, predicted: np.sum(predicted * np.where(y == 1, 10, -2))
}
REGRESSION_FUNCTIONS = {
    "total": lambda y, predicted: np.abs(y - predicted).sum(),
    "norm": lambda y, predicted: np.linalg.norm(y - predicted),
    "median": lambda y, predicted: np.median(np.abs(y - predicted)),
    "p95": lambda y, predicted: np.quantile(np.abs(y - predicted), 0.95),
    "maximum": lambda y, predicted: np.abs(y - predicted).max(),
    "correlation": lambda y, predicted: np.corrcoef(y, predicted)[0, 1],
}


class Setting(NamedTuple):
    rows: int
    columns: int
    # The fraction of positives, or None for regression.
    positives: float | None
    group_size: int = 1
    # "time" has a falling base rate, and "loo" leaves out one group at a time.
    splitting: str = "shuffled"

    def draw(self, rng, rows, period=(0, 1)):
        groups = np.arange(rows) // self.group_size
        shared = rng.normal(size=(groups[-1] + 1, self.columns + 1))[groups]
        X = 0.7 * (rng.normal(size=(rows, self.columns)) + shared[:, 1:])
        value = 1.5 * X[:, 0] + X[:, 1] * (1 + 0.5 * X[:, 2]) + shared[:, 0] + rng.normal(size=rows)
        if self.splitting == "time":
            value += 2 - 4 * np.linspace(*period, rows)
        if self.positives:
            value = 1 * (value > {0.03: 4.55, 0.05: 3.9, 0.3: 1.15, 0.5: 0}[self.positives])
        return X, value, groups if self.group_size > 1 else None


TUNING = [
    Setting(150, 4, 0.5), Setting(600, 6, 0.05), Setting(500, 4, 0.3, 20), Setting(100, 5, None),
    Setting(600, 4, 0.5, 1, "time"), Setting(60, 3, 0.3, 3, "loo"), Setting(5000, 3, None),
]  # fmt: skip
HELD_OUT = [
    Setting(300, 8, 0.3), Setting(1000, 5, 0.03), Setting(3000, 5, 0.03, 10),
    Setting(600, 5, 0.5, 10), Setting(8000, 3, 0.3), Setting(1200, 5, 0.3, 1, "time"),
    Setting(80, 4, 0.5, 4, "loo"), Setting(300, 10, None), Setting(800, 4, None, 16),
]  # fmt: skip


def draw_training_and_test(setting, rng, index):
    """Return a fresh training set, fresh test rows, and the number of rows that the folds test."""
    if setting.splitting != "time":
        size = setting.rows - setting.group_size * (setting.splitting == "loo")
        size = size * 4 // 5 if setting.splitting == "shuffled" else size
        return (
            setting.draw(rng, size),
            setting.draw(rng, max(TEST_ROWS, setting.rows)),
            setting.rows,
        )
    start = (index % 5 + 1) / 6
    training = setting.draw(rng, round(setting.rows * start), (0, start))
    return training, setting.draw(rng, TEST_ROWS, (start, start + 1 / 6)), setting.rows * 5 // 6


def compute_true_metrics(setting, models, oracles, functions, rng):
    records = []
    for index in range(TRUE_FITS):
        (X, y, _), (X_test, y_test, _), row_count = draw_training_and_test(setting, rng, index)
        count = len(y_test) // row_count
        sets = np.arange(count * row_count).reshape(count, row_count)
        # Under time, every set must span the period.
        sets = rng.permutation(len(y_test))[sets] if setting.splitting == "time" else sets
        for name, model in models.items():
            y_pred = y_score = (fitted := clone(model).fit(X, y)).predict(X_test)
            y_score = fitted.predict_proba(X_test)[:, 1] if setting.positives else y_score
            scores = {key: oracle(y_test, y_pred, y_score) for key, oracle in oracles.items()}
            for key, function in functions.items():
                scores[key] = np.mean([function(y_test[rows], y_pred[rows]) for rows in sets])
            records.append({"model": name, "error": np.mean((y_test - y_score) ** 2), **scores})
    return pd.DataFrame(records).groupby("model").mean()


def measure_coverage(setting, table_count):
    warnings.simplefilter("ignore")
    rng, covered = np.random.default_rng([setting.columns, setting.rows, setting.group_size]), []
    models, oracles, functions = (
        (CLASSIFIERS, CLASSIFICATION_ORACLES, CLASSIFICATION_FUNCTIONS)
        if setting.positives
        else (REGRESSORS, REGRESSION_ORACLES, REGRESSION_FUNCTIONS)
    )
    if setting.splitting == "time":  # a pooled ratio is not a mean over periods
        oracles = {key: oracle for key, oracle in oracles.items() if key not in ("f1", "recall")}
    truth = compute_true_metrics(setting, models, oracles, functions, rng)
    options = {"time": {"time": np.arange(setting.rows)}, "loo": {"cv": "loo"}}.get(
        setting.splitting, {}
    )
    options["metrics"] = {key: key for key in oracles} | functions
    for seed in range(table_count):
        X, y, groups = setting.draw(rng, setting.rows)
        result = bv.cross_validate(models, X, y, groups=groups, seed=seed, n_jobs=1, **options)
        for row in result.rows:
            true = truth.loc[row.model].drop("error").to_dict()
            if row.model != result.primary_model:
                true["excess"] = truth.error[row.model] - truth.error[result.primary_model]
            covered.append(
                {k: 1.0 * (row[f"{k}_low"] <= v <= row[f"{k}_high"]) for k, v in true.items()}
            )
    return pd.DataFrame(covered).mean().rename(str(tuple(setting)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--tables", type=int, default=60)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    jobs = (
        delayed(measure_coverage)(setting, arguments.tables)
        for setting in (TUNING if arguments.tuning else HELD_OUT)
    )
    print("By rows, columns, fraction of positives, rows in a group and splitting")
    print(pd.DataFrame(Parallel(arguments.jobs)(jobs)).round(2).to_string(na_rep=""))
