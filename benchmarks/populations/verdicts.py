"""Verdicts and remedies for users' models on real populations. About 15 minutes on two cores.

python benchmarks/populations/verdicts.py [--tuning] [--draw N]
"""

import argparse
import warnings

import faulty_models
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from populations import HELD_OUT, SIZES, TUNING
from sklearn.base import clone
from truths import LabelledModel, compute_true_error, compute_true_variance

import biasvar as bv

QUIET = {"n_jobs": 1, "progress": False}
# Models with a larger and with a smaller true reducible fraction are scored separately.
LARGE_GAIN, SMALL_GAIN = 0.2, 0.04
SKORE_VERDICTS = {"SKD001": "variance", "SKD002": "bias"}


def fit_plainly(model, population, X, y):
    """Fit a clone, with the classes as numbers for XGBoost."""
    labels, codes = np.unique(y, return_inverse=True)
    return LabelledModel(clone(model).fit(X, codes if population.is_classification else y), labels)


def run_skore(model, population, X, y):
    """Return the verdicts of skore's checks for overfitting and underfitting."""
    import skore

    y = np.unique(y, return_inverse=True)[1] if population.is_classification else y
    report = skore.evaluate(model, X, y, splitter=0.2)
    ignored = [check.split()[0] for check in report.checks.available()]
    ignored = [code for code in ignored if code not in SKORE_VERDICTS]
    issues = report.checks.summarize(ignore=ignored).frame(section="issue")
    return " and ".join(SKORE_VERDICTS[code] for code in issues["code"]) or "noise"


def score_sample(population, index, draw):
    """Diagnose a model of each kind on one sample."""
    n = SIZES[(index + draw) % len(SIZES)]
    X, y = population.sample(n, draw)
    other_samples = [population.sample(n, draw + 100 * k) for k in (1, 2, 3)]
    blend = bv.diagnose(X, y, "blend", task=population.task, remedies=False, **QUIET).model
    blend_error = compute_true_error(blend, population)
    blend_variance = compute_true_variance([blend, clone(blend).fit(*other_samples[0])], population)
    for kind in faulty_models.FAULTS:
        model = faulty_models.build_model(kind, population.is_classification, index // 3)
        if model is None:
            continue
        fits = [fit_plainly(model, population, *sample) for sample in [(X, y), *other_samples]]
        error = compute_true_error(fits[0], population)
        result = bv.diagnose(X, y, model, **QUIET)
        gain, tuned_gain = (
            1 - compute_true_error(one, population) / error
            for one in (result.model, result.tuned_model)
        )
        best_gain = max(gain, tuned_gain, 1 - blend_error / error, 0)
        removed_variance = compute_true_variance(fits, population) - blend_variance
        first = next((advice for advice in result.advice if advice.tried), None)
        yield {
            "table": population.name,
            "rows": n,
            "kind": kind,
            "model": type(model[-1]).__name__,
            "best gain": best_gain,
            "truth": "variance" if removed_variance > best_gain * error / 2 else "bias",
            "verdict": result.verdict,
            "skore": run_skore(model, population, X, y),
            "reducible": result.reducible,
            "covers": result.reducible_low <= best_gain <= result.reducible_high,
            "first": first and ("tuned" if first.snippet else "blend"),
            "first helps": first and gain > 0,
            "first covers": first and first.gain_low <= gain <= first.gain_high,
        }


def list_scores(*arguments):
    with warnings.catch_warnings(action="ignore"):
        return list(score_sample(*arguments))


def print_summary(frame):
    large, small = frame[frame["best gain"] > LARGE_GAIN], frame[frame["best gain"] < SMALL_GAIN]
    improved = frame[frame["first"].notna()]
    counts = {}
    for judge in ("verdict", "skore"):
        counts[f"{judge}: right, with much reducible"] = large[judge] == large["truth"]
        counts[f"{judge}: a fault, with little reducible"] = small[judge].str.contains(
            "bias|variance"
        )
    counts |= {
        "The verdict is unclear": frame["verdict"] == "unclear",
        "The interval of reducible covers the best gain": frame["covers"],
        "The first remedy is the tuned model": improved["first"] == "tuned",
        "It lowers the true error": improved["first helps"],
        "Its interval covers the true gain": improved["first covers"],
    }
    for name, flags in counts.items():
        print(f"{name}: {flags.sum()} of {len(flags)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning populations")
    parser.add_argument("--draw", type=int, default=4, help="which sample of each population")
    options = parser.parse_args()
    populations = enumerate(TUNING if options.tuning else HELD_OUT)
    batches = Parallel(-1, batch_size=1)(
        delayed(list_scores)(population, index, options.draw) for index, population in populations
    )
    frame = pd.DataFrame(record for batch in batches for record in batch)
    print(frame.round(3).to_string())
    print_summary(frame)


if __name__ == "__main__":
    main()
