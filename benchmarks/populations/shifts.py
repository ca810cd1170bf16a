"""`diagnose_shift` on shifts planted in real populations. Takes about 10 minutes for each draw.

python benchmarks/populations/shifts.py [--tuning] [--draws 0 1] [--plants NAME ...] [--out FILE]
"""

import argparse
import warnings
import zlib

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMRegressor
from planted_shifts import PLANTS, compute_losses, encode_for_booster, survey_population
from populations import HELD_OUT, TUNING
from sklearn.base import clone
from sklearn.model_selection import KFold

import biasvar as bv

MODELS = ("boosting", "linear", "boosting", "forest")
MIN_RISE, MIN_ROWS = 1.5, 700
QUIET = {"n_jobs": 1, "progress": False}


def compute_true_error(model, rows):
    return np.average(compute_losses(model, rows.X, rows.y), weights=rows.weights)


def estimate_by_loss_model(model, case):
    """NannyML's direct loss estimation: LightGBM learns the rows' out-of-fold losses."""
    old, new = case.old, case.new

    def predict(fitted, X):
        return (
            fitted.predict_proba(X)[:, 0] if hasattr(fitted, "predict_proba") else fitted.predict(X)
        )

    losses, predictions = np.zeros((2, len(old.y)))
    for train, test in KFold(5, shuffle=True, random_state=0).split(old.X):
        fitted = clone(model).fit(old.X.iloc[train], old.y.iloc[train])
        losses[test] = compute_losses(fitted, old.X.iloc[test], old.y.iloc[test])
        predictions[test] = predict(fitted, old.X.iloc[test])
    X = encode_for_booster(pd.concat([old.X, new.X]))
    X["prediction"] = np.concatenate([predictions, predict(model, new.X)])
    booster = LGBMRegressor(verbose=-1, n_jobs=1).fit(X[: len(losses)], losses)
    return booster.predict(X[len(losses) :]).clip(0).mean()


def score_case(population, plant, draw):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([zlib.crc32(f"{population.name} {plant}".encode()), draw])
    survey = survey_population(population)
    if not survey.numeric_columns:
        return None
    case = PLANTS[plant][0](survey, rng, rng.integers(1000, 2001, 2))
    old, new, name = case.old, case.new, rng.choice(MODELS)
    if min(len(old.y), len(new.y)) < MIN_ROWS or old.y.nunique() < 2:
        return None
    options = {"model": name, "task": population.task, **QUIET}
    deployed = bv.select(name, old.X, old.y, cv=2, task=population.task, **QUIET).model
    # Unlike the result's model, the plain estimator does not clip what it is given.
    errors = [
        compute_true_error(deployed.estimator_, rows) for rows in (case.later_old, case.later_new)
    ]
    score = {"table": population.name, "plant": plant, "draw": draw, "model": name}
    score |= {"rise": errors[1] / errors[0], "column": case.column}
    if plant in ("none", "covariate shift"):
        blind = bv.diagnose_shift(old.X, old.y, new.X, **options)
        score |= {
            "actual": compute_true_error(deployed.estimator_, new),
            "true": errors[1],
            "estimate": blind.error_new,
            "low": blind.error_new_low,
            "high": blind.error_new_high,
            "unchanged": blind.error,
            "peer": estimate_by_loss_model(deployed, case),
            "blind_verdict": blind.verdict,
        }
    is_shift = PLANTS[plant][1] != "none"
    if is_shift and score["rise"] < MIN_RISE:
        return score
    result = bv.diagnose_shift(old.X, old.y, new.X, new.y, remedies=is_shift, **options)
    columns = [feature.column for feature in result.features[:2]]
    score |= {"verdict": result.verdict, "features": " ".join(columns)}
    score |= {"measured": result.error_new / result.error, "found": case.column in columns}
    if is_shift:
        remedied = compute_true_error(result.model, case.later_new)
        score |= {"remedy": result.advice[0].code, "remedied": remedied / errors[1]}
    return score


def print_summary(frame):
    def print_count(name, flags):
        print(f"{name}: {flags.sum()} of {len(flags)}")

    judged = frame.dropna(subset="verdict")
    judged = judged.assign(right=judged["verdict"] == judged["plant"].map(lambda p: PLANTS[p][1]))
    is_shift = ~judged["plant"].isin(["none", "unused column"])
    columns = [
        "table",
        "plant",
        "draw",
        "model",
        "rise",
        "measured",
        "verdict",
        "column",
        "features",
    ]
    is_wrong = ~judged["right"] | is_shift & ~judged["found"].astype(bool)
    print(judged.loc[is_wrong, columns].round(2).to_string())
    for plant, part in judged.groupby("plant"):
        print_count(f"Right verdict, {plant}", part["right"])
    shifted = judged[is_shift]
    print_count("Alarms without a shift", ~judged["verdict"][~is_shift].isin(["none", "unclear"]))
    if len(shifted):
        print_count(f"Right cause, in {shifted['table'].nunique()} tables", shifted["right"])
        print_count("The changed column is among the first two", shifted["found"].astype(bool))
        print_count("The first remedy lowers the true error", shifted["remedied"] < 1 - 1e-9)
    for plant, part in (
        frame.dropna(subset="estimate").groupby("plant") if "estimate" in frame else ()
    ):
        print(f"Without targets, {plant}")
        for truth in ("actual", "true"):
            logs = np.log(part[["estimate", "peer", "unchanged"]].div(part[truth], axis=0))
            print(
                f"  mean absolute log ratio to the {truth} error:",
                logs.abs().mean().round(3).to_dict(),
            )
            print_count(
                f"  covers the {truth} error", part[truth].between(part["low"], part["high"])
            )
        print("  verdicts:", part["blind_verdict"].value_counts().to_dict())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--draws", type=int, nargs="+", default=[0])
    parser.add_argument("--plants", nargs="+", default=list(PLANTS), choices=PLANTS)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", help="Save every case as CSV.")
    arguments = parser.parse_args()
    scores = Parallel(arguments.jobs)(
        delayed(score_case)(population, plant, draw)
        for population in (TUNING if arguments.tuning else HELD_OUT)
        for plant in arguments.plants
        for draw in arguments.draws
    )
    frame = pd.DataFrame(filter(None, scores))
    if arguments.out:
        frame.to_csv(arguments.out, index=False)
    print_summary(frame)


if __name__ == "__main__":
    main()
