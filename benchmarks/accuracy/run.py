"""Accuracy of the decomposition from one table. Takes about an hour on two cores.

python benchmarks/accuracy/run.py [regression] [classification] [deviances] [verdicts]
    [--tuning] [--cache DIR] [--quick]
"""

import argparse
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import trials
from joblib import Memory, Parallel, delayed

COMPONENTS = ("bias_sq", "variance", "noise")
# How many tables are sampled from each problem, by row count.
TABLES = {500: 3, 100: 4, 2000: 2}
CLASS_TABLES, VERDICT_TABLES = {500: 3, 100: 3}, 2


def is_covered(row, name, value):
    return row[f"{name}_low"] <= value <= row[f"{name}_high"]


def score_decomposition(row, true):
    total = true["error"]
    estimated, exact = (
        np.array([source[component] for component in COMPONENTS]) for source in (row, true)
    )
    two_component_error = abs(row["variance"] - exact[1]) + abs(
        row["error"] - row["variance"] - total + exact[1]
    )
    has_clear_largest = np.diff(np.sort(exact))[-1] >= total / 10
    scores = {
        "two-component error": two_component_error / total,
        "three-component error": np.abs(estimated - exact).sum() / total,
        "largest component named": float(estimated.argmax() == exact.argmax())
        if has_clear_largest
        else np.nan,
    }
    for name in (*COMPONENTS, "error"):
        scores[f"coverage of {name}"] = is_covered(row, name, true[name])
        scores[f"width of {name}"] = (row[f"{name}_high"] - row[f"{name}_low"]) / total
    return scores


def score_table(cached, with_mlxtend, key, n, loss, table):
    true = cached(trials.compute_truth)(key, n, loss, True)
    true_at_fold_size = cached(trials.compute_truth)(key, n * 4 // 5, loss, False)
    scores = []
    for row, forecast, validated in zip(
        *cached(trials.run_biasvar)(key, n, loss, table), strict=True
    ):
        model, total = row["model"], true[row["model"]]["error"]
        score = {"problem": trials.get_problem(key).name, "learner": model, "loss": loss, "rows": n}
        score |= score_decomposition(row, true[model])
        score["coverage of cross_validate"] = is_covered(
            validated, "error", true_at_fold_size[model]["error"]
        )
        score["width of cross_validate"] = (
            validated["error_high"] - validated["error_low"]
        ) / total
        if loss == "squared":
            ratio = cached(trials.compute_truth)(key, 4 * n, loss, False)[model]["error"] / total
            score["forecast error"] = abs(forecast["ratio"] - ratio)
            score["error of 'no change'"] = abs(1 - ratio)
            score["coverage of forecast"] = is_covered(forecast, "ratio", ratio)
        if loss == "squared" and with_mlxtend:
            bias_plus_noise, variance = cached(trials.run_mlxtend)(key, n, table)[model]
            exact = true[model]["variance"]
            absolute_error = abs(variance - exact) + abs(bias_plus_noise - total + exact)
            score["mlxtend's two-component error"] = absolute_error / total
        scores.append(score)
    return scores


def score_verdict(cached, key, table):
    best, verdict, advice = cached(trials.run_default_diagnosis)(key, table)
    true = cached(trials.compute_builtin_truth)(key, best)
    # Better features cannot be simulated.
    first = next((code for code in advice if code != "better_columns"), None)
    after = np.nan if first is None else cached(trials.compute_error_after_advice)(key, best, first)
    score = {
        "problem": trials.get_problem(key).name,
        "best": best,
        "verdict": verdict,
        "advice": first,
    }
    score["task"] = "regression" if trials.get_problem(key).labels is None else "classification"
    score["verdict given"] = verdict != "unclear"
    score["advice lowers the error"] = np.nan if first is None else float(after < true["error"])
    return [score | {"error after advice, over before": after / true["error"]}]


def print_summary(title, scores, by):
    frame = pd.DataFrame([score for table in scores for score in table])
    numeric_scores = frame.drop(columns="rows", errors="ignore").select_dtypes(["number", "bool"])
    aggregations = {
        name: "median" if name.startswith("width") else "mean" for name in numeric_scores
    }
    summary = frame.groupby(by).agg(aggregations).assign(trials=frame.groupby(by).size())
    print(f"\n{title}\n{summary.T.round(3).to_string()}", flush=True)
    return frame


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", default=["regression", "classification", "deviances", "verdicts"]
    )
    parser.add_argument("--tuning", action="store_true", help="use the tuning problems")
    parser.add_argument("--cache", help="keep trials here; empty it after changing the method")
    parser.add_argument("--quick", action="store_true", help="leave out mlxtend: half of the time")
    options = parser.parse_args()
    group = "tuning" if options.tuning else "held-out"
    keys = [(group, index) for index in range(len(trials.PROBLEMS[group]))]
    regression_keys = [key for key in keys if trials.get_problem(key).labels is None]
    # Even a single run reuses each truth for several tables.
    with TemporaryDirectory() as cache_directory, Parallel(-1, batch_size=1) as parallel:
        cached = Memory(options.cache or cache_directory, verbose=0).cache
        score = partial(delayed(score_table), cached, not options.quick)
        if "regression" in options.sections:
            jobs = [
                (k, n, "squared", t)
                for n in TABLES
                for t in range(TABLES[n])
                for k in regression_keys
            ]
            scores = parallel(score(*job) for job in jobs)
            frame = print_summary("Squared loss, by rows", scores, "rows")
            print(frame.pivot_table("three-component error", "problem", "rows").round(3))
        if "classification" in options.sections:
            losses, classification_keys = (
                ("brier", "log", "zero_one"),
                [k for k in keys if k not in regression_keys],
            )
            for n, count in CLASS_TABLES.items():
                jobs = [
                    (k, n, loss, t)
                    for t in range(count)
                    for loss in losses
                    for k in classification_keys
                ]
                print_summary(
                    f"Classification at {n} rows", parallel(score(*job) for job in jobs), "loss"
                )
        if "deviances" in options.sections:
            problems = enumerate(trials.PROBLEMS[kind := f"{group}, positive"])
            jobs = [
                ((kind, i), 500, p.distribution, t) for i, p in problems for t in range(TABLES[500])
            ]
            frame = print_summary(
                "Deviances at 500 rows", parallel(score(*job) for job in jobs), "loss"
            )
            print(frame.pivot_table("three-component error", "problem", "learner").round(3))
        if "verdicts" in options.sections:
            jobs = [(key, table) for table in range(VERDICT_TABLES) for key in keys]
            scores = parallel(delayed(score_verdict)(cached, *job) for job in jobs)
            print(print_summary("The default diagnosis at 500 rows", scores, "task").to_string())


if __name__ == "__main__":
    main()
