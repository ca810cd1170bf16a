"""The tuned model against Optuna's TPE sampler. Takes about 40 minutes on two cores.

python benchmarks/populations/tuning.py [--tuning] [--cache DIR]

Both sides get the same numeric table and one core. Times are processor times.
"""

import argparse
import time
import warnings
from tempfile import TemporaryDirectory

import numpy as np
import optuna
import pandas as pd
from faulty_models import build_encoder
from joblib import Memory, Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from populations import HELD_OUT, SIZES, TUNING
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_predict
from truths import LabelledModel, compute_true_error
from xgboost import XGBClassifier, XGBRegressor

import biasvar as bv

TRIAL_COUNT = 40
# A regressor and a classifier, at their default hyperparameters.
MODELS = {
    "LightGBM": [model(verbose=-1, n_jobs=1) for model in (LGBMRegressor, LGBMClassifier)],
    "XGBoost": [model(n_jobs=1) for model in (XGBRegressor, XGBClassifier)],
    "forest": [model(random_state=0) for model in (RandomForestRegressor, RandomForestClassifier)],
}


def suggest_parameters(trial, kind):
    if kind == "forest":
        return {
            "n_estimators": trial.suggest_int("n_estimators", 50, 200),
            "min_samples_leaf": trial.suggest_int("min_samples_leaf", 1, 40, log=True),
            "max_features": trial.suggest_float("max_features", 0.1, 1),
            "max_samples": trial.suggest_float("max_samples", 0.4, 1),
        }
    shared = {
        "n_estimators": trial.suggest_int("n_estimators", 50, 600, log=True),
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
        "subsample": trial.suggest_float("subsample", 0.5, 1),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.3, 1),
        "reg_lambda": trial.suggest_float("reg_lambda", 0.01, 50, log=True),
    }
    if kind == "XGBoost":
        return shared | {
            "max_depth": trial.suggest_int("max_depth", 1, 8),
            "min_child_weight": trial.suggest_float("min_child_weight", 0.5, 30, log=True),
        }
    return shared | {
        "num_leaves": trial.suggest_int("num_leaves", 2, 64, log=True),
        "min_child_samples": trial.suggest_int("min_child_samples", 2, 60, log=True),
        "subsample_freq": 1,
    }


def load_sample(population, n):
    """Return the encoded sample with classes as numbers, and a function that scores a fit."""
    X, y = population.sample(n, draw=2)
    encode, labels = build_encoder().fit(X).transform, None
    if population.is_classification:
        labels, y = np.unique(y, return_inverse=True)

    def score_model(model):
        return compute_true_error(LabelledModel(model, labels), population, encode)

    return encode(X), np.asarray(y), score_model


def run_optuna(population, n, kind):
    X, y, score_model = load_sample(population, n)
    model = MODELS[kind][population.is_classification]
    method = "predict_proba" if population.is_classification else "predict"
    targets = np.eye(y.max() + 1)[y] if population.is_classification else y

    def build_model(trial):
        return clone(model).set_params(**suggest_parameters(trial, kind))

    def compute_objective(trial):
        folds = KFold(5, shuffle=True, random_state=0)
        predictions = cross_val_predict(build_model(trial), X, y, cv=folds, method=method)
        return np.mean((predictions - targets) ** 2)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    start = time.process_time()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(compute_objective, TRIAL_COUNT)
    tuned = build_model(study.best_trial).fit(X, y)
    seconds = time.process_time() - start
    return score_model(tuned), seconds, score_model(clone(model).fit(X, y))


def run_diagnosis(population, n, kind):
    X, y, score_model = load_sample(population, n)
    start = time.process_time()
    model = MODELS[kind][population.is_classification]
    tuned = bv.diagnose(X, y, model, n_jobs=1, progress=False).tuned_model
    seconds = time.process_time() - start
    return score_model(tuned), seconds


def list_cases(populations):
    """Every population gets LightGBM, and either XGBoost or a forest at another size."""
    return [
        (population, SIZES[(index + shift) % len(SIZES)], kind)
        for index, population in enumerate(populations)
        for shift, kind in enumerate(["LightGBM", ("XGBoost", "forest")[index % 2]])
    ]


def compare_tuners(case, run_peer):
    population, n, kind = case
    with warnings.catch_warnings(action="ignore"):
        peer_error, peer_seconds, default_error = run_peer(*case)
        error, seconds = run_diagnosis(*case)
    return {
        "table": population.name,
        "rows": n,
        "model": kind,
        "default over Optuna": default_error / peer_error,
        "tuned over Optuna": error / peer_error,
        "time over Optuna": seconds / peer_seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning populations")
    parser.add_argument("--cache", help="keep Optuna's results here")
    options = parser.parse_args()
    cases = list_cases(TUNING if options.tuning else HELD_OUT)
    with TemporaryDirectory() as cache_directory:
        run_peer = Memory(options.cache or cache_directory, verbose=0).cache(run_optuna)
        records = Parallel(-1, batch_size=1)(delayed(compare_tuners)(c, run_peer) for c in cases)
    frame = pd.DataFrame(records)
    print(frame.round(3).to_string())
    logs = np.log(frame[frame.columns[-3:]])
    print("Geometric means", np.exp(logs.groupby(frame["model"]).mean()).round(3), sep="\n")
    print(pd.DataFrame({"mean": np.exp(logs.mean()), "median": np.exp(logs.median())}).round(3))


if __name__ == "__main__":
    main()
