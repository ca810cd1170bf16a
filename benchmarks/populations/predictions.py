"""Diagnoses of given predictions on real populations. About 5 minutes on one core.

python benchmarks/populations/predictions.py [--tuning] [--every N]
python benchmarks/populations/predictions.py --shape ROWS COLUMNS
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from faulty_models import GENTLE, build_encoder
from lightgbm import LGBMClassifier, LGBMRegressor
from populations import HELD_OUT, TUNING
from sklearn import ensemble, linear_model, tree
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold

import biasvar as bv

QUIET = {"n_jobs": 1, "progress": False}
SIZES = (300, 1000)
# A model is faulty if a simple one of as many rows removes the first fraction of its true error.
# A model of ten times the rows is good.
LARGE_GAIN, MIN_REPORTED_GAIN = 0.2, 0.05
# In-sample predictions matter if their error is below this fraction of the true error.
MAX_OPTIMISTIC_RATIO = 0.5
BOOSTER = {"verbose": -1, "n_jobs": 1}
FOREST = {"n_estimators": 20, "max_features": 0.5, "random_state": 0}
# For each name: a regressor and a classifier.
MODELS = {
    "stump": (tree.DecisionTreeRegressor(max_depth=1), tree.DecisionTreeClassifier(max_depth=1)),
    "linear": (linear_model.Ridge(), linear_model.LogisticRegression()),
    "gentle": (LGBMRegressor(**GENTLE), LGBMClassifier(**GENTLE)),
    "boosting": (LGBMRegressor(**BOOSTER), LGBMClassifier(**BOOSTER)),
    "forest": (ensemble.RandomForestRegressor(**FOREST), ensemble.RandomForestClassifier(**FOREST)),
    "tree": (
        tree.DecisionTreeRegressor(random_state=0),
        tree.DecisionTreeClassifier(random_state=0),
    ),
}


class Experiment:
    """The user's table is the first `row_count` test rows. The other test rows give the truth."""

    def __init__(self, population, row_count):
        self.task, self.row_count = population.task, row_count
        X_pool, y_pool = (values[: 10 * row_count] for values in population.get_training_pool())
        self.X, y = population.get_test_set()
        self.class_count = 0
        if population.is_classification:
            labels = np.unique(pd.concat([y_pool, y]))
            self.class_count = len(labels)
            y_pool, y = np.searchsorted(labels, y_pool), np.searchsorted(labels, y)
        encoder = build_encoder().fit(X_pool)
        self.pool = encoder.transform(X_pool), np.asarray(y_pool)
        self.encoded, self.y = encoder.transform(self.X), np.asarray(y)

    def predict_test_rows(self, name, X_train, y_train):
        model = clone(MODELS[name][self.class_count > 0]).fit(X_train, y_train)
        if not self.class_count:
            return model.predict(self.encoded)
        return model.predict_proba(self.encoded) @ np.eye(self.class_count)[model.classes_]

    def predict_from_pool(self, name, factor=1):
        return self.predict_test_rows(name, *(a[: factor * self.row_count] for a in self.pool))

    def predict_from_table(self, name, rows):
        return self.predict_test_rows(name, self.encoded[rows], self.y[rows])

    def predict_out_of_fold(self, name):
        y_pred = self.predict_from_table(name, slice(self.row_count))
        for train, test in KFold(5).split(range(self.row_count)):
            y_pred[test] = self.predict_from_table(name, train)[test]
        return y_pred

    def miscalibrate(self, y_pred):
        if not self.class_count:
            return y_pred.mean() + 2 * (y_pred - y_pred.mean())
        return y_pred**3 / (y_pred**3).sum(axis=1, keepdims=True)

    def compute_error(self, y_pred, rows):
        targets = np.eye(self.class_count)[self.y] if self.class_count else self.y
        return np.mean((y_pred - targets[rows]) ** 2)

    def score_predictions(self, y_pred, simple_error):
        given, other = slice(self.row_count), slice(self.row_count, None)
        wrap = pd.DataFrame if self.class_count else np.asarray
        X, y = self.X[given], self.y[given]
        start_time = time.process_time()
        result = bv.diagnose_predictions(X, y, wrap(y_pred[given]), task=self.task, **QUIET)
        seconds = time.process_time() - start_time
        true_error = self.compute_error(y_pred[other], other)
        scores = {
            "seconds": seconds,
            "attainable": 1 - simple_error / true_error,
            "optimism": self.compute_error(y_pred[given], given) / true_error,
            "reducible": result.reducible,
            "first": result.correction and result.correction.code,
            "in_sample": any(note.code == "in_sample" for note in result.notes),
            "misaligned": any(note.code == "misaligned" for note in result.notes),
        }
        if (first := result.best_remedy) is None:
            return scores
        corrected = result.correct(self.X[other], wrap(y_pred[other]))
        # A class that neither the rows nor their predictions have gets no column.
        if self.class_count:
            corrected = corrected.reindex(columns=range(self.class_count), fill_value=0).to_numpy()
        gain = 1 - self.compute_error(corrected, other) / true_error
        return scores | {"gain": gain, "covers": first.gain_low <= gain <= first.gain_high}


def score_population(population, index):
    row_count = SIZES[index % len(SIZES)]
    experiment = Experiment(population, row_count)
    linear, gentle = map(experiment.predict_from_pool, ("linear", "gentle"))
    other = slice(row_count, None)
    simple_error = min(experiment.compute_error(one[other], other) for one in (linear, gentle))
    larger = [experiment.predict_from_pool(name, 10) for name in ("gentle", "boosting")]
    cases = {
        "stump": experiment.predict_from_pool("stump"),
        "linear": linear,
        "miscalibrated": experiment.miscalibrate(gentle),
        "good": min(larger, key=lambda one: experiment.compute_error(one[other], other)),
        "out-of-fold forest": experiment.predict_out_of_fold("forest"),
    }
    for name in ("forest", "boosting", "tree"):
        cases[f"in-sample {name}"] = experiment.predict_from_table(name, slice(row_count))
    start_time = time.process_time()
    bv.diagnose(experiment.X[:row_count], experiment.y[:row_count], task=population.task, **QUIET)
    diagnose_seconds = time.process_time() - start_time
    for kind, y_pred in cases.items():
        scores = experiment.score_predictions(y_pred, simple_error)
        time_ratio = scores.pop("seconds") / diagnose_seconds
        yield {
            "table": population.name,
            "rows": row_count,
            "kind": kind,
            "time": time_ratio,
        } | scores


def print_summary(frame):
    is_in_sample = frame["kind"].str.startswith("in-sample")
    honest, in_sample = frame[~is_in_sample], frame[is_in_sample]
    is_reported = honest["first"].notna() & (honest["reducible"] >= MIN_REPORTED_GAIN)
    is_faulty, is_good = honest["attainable"] > LARGE_GAIN, honest["kind"] == "good"
    corrected = honest.dropna(subset="gain")
    counts = {
        f"A fault is reported, {kind}": is_reported[is_faulty & (honest["kind"] == kind)]
        for kind in ("stump", "miscalibrated")
    }
    for kind in ("linear", "good"):
        is_kind = honest["kind"] == kind
        counts[f"A fault is reported, any {kind} model"] = is_reported[is_kind]
        counts[f"That fault is real, {kind}"] = honest["gain"][is_reported & is_kind] > 0
    miscalibrated = honest[is_reported & (honest["kind"] == "miscalibrated")]
    optimistic = in_sample[in_sample["optimism"] < MAX_OPTIMISTIC_RATIO]
    counts |= {
        "Recalibration leads, where that is reported": miscalibrated["first"] == "recalibrate",
        "The first correction lowers the true error": corrected["gain"] > 0,
        "Its interval covers the true gain": corrected["covers"],
        "In-sample warning, where the error is under half of the truth": optimistic["in_sample"],
        "In-sample warning, any in-sample predictions": in_sample["in_sample"],
        "In-sample warning, honest predictions": honest["in_sample"],
        "In-sample warning, ten times the rows": honest["in_sample"][is_good],
        "Alignment warning": frame["misaligned"],
    }
    for name, flags in counts.items():
        print(f"{name}: {flags.astype(bool).sum()} of {len(flags)}")
    print(f"Median reducible of a good model: {honest['reducible'][is_good].median():.3f}")
    ratios = frame["time"]
    print(f"Time relative to diagnose: {ratios.median():.2f}, at most {ratios.max():.2f}")


def compare_times(row_count, column_count):
    X, y = make_friedman1(row_count, column_count, noise=1.0, random_state=0)
    y_pred = (
        linear_model.Ridge().fit(*make_friedman1(1000, column_count, random_state=1)).predict(X)
    )
    bv.diagnose_predictions(X[:50], y[:50], y_pred[:50])  # imports the libraries
    for function, arguments in ((bv.diagnose_predictions, (X, y, y_pred)), (bv.diagnose, (X, y))):
        start_time = time.process_time()
        function(*arguments, **QUIET)
        print(f"{function.__name__}: {time.process_time() - start_time:.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning populations")
    parser.add_argument("--every", type=int, default=1, help="use every N-th population")
    parser.add_argument("--shape", type=int, nargs=2, help="only time a simulated table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.shape:
        compare_times(*options.shape)
        return
    populations = list(enumerate(TUNING if options.tuning else HELD_OUT))[:: options.every]
    frame = pd.DataFrame(
        record for index, one in populations for record in score_population(one, index)
    )
    print(frame.round(2).to_string())
    print_summary(frame)


if __name__ == "__main__":
    main()
