"""Coverage of the intervals of a shift's components, on simulated problems where they are known.

python benchmarks/populations/shift_coverage.py [--draws 20] [--first-seed 0]

The truth is computed for the fitted model, from 40,000 further rows a side and the true densities.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import biasvar as bv

TRUTH_ROWS, COLUMN_COUNT = 40_000, 6
# By name: the new rows' tilt towards high x0, the size of the concept shift in x1, and the fraction
# of them that lie beyond the old range of x2.
SHIFTS = {
    "none": (0, 0, 0),
    "covariate": (1.5, 0, 0),
    "concept": (0, 1, 0),
    "extrapolation": (0, 0, 0.3),
    "covariate and concept": (1.5, 1, 0),
    "all three": (1.5, 1, 0.2),
}
MODELS = {
    "linear": LinearRegression(),
    "boosting": HistGradientBoostingRegressor(max_iter=40, max_depth=3, learning_rate=0.2),
    "classifier": HistGradientBoostingClassifier(max_iter=25, max_depth=2, learning_rate=0.2),
}
COMPONENTS = ("covariate_shift", "concept_shift", "extrapolation")


def compute_density_ratio(x0, tilt):
    return tilt * np.exp(tilt * x0) / np.sinh(tilt) if tilt else np.ones(len(x0))


def draw_rows(rng, row_count, is_classification, tilt=0, change=0, outside_fraction=0):
    X = rng.uniform(-1, 1, (row_count, COLUMN_COUNT))
    if tilt:
        X[:, 0] = np.log(np.exp(-tilt) + (X[:, 0] + 1) * np.sinh(tilt)) / tilt
    is_outside = rng.random(row_count) < outside_fraction
    X[is_outside, 2] = rng.uniform(1.2, 2.2, is_outside.sum())
    mean = X[:, 0] + np.sin(2 * X[:, 1]) + 2 * X[:, 2] - X[:, 2] ** 2 - 1.5 * change * X[:, 1]
    y = mean + rng.normal(size=row_count) * np.exp(0.8 * X[:, 0])
    return X, y > 0 if is_classification else y


def compute_losses(model, X, y):
    is_classification = y.dtype == bool
    return np.square((model.predict_proba(X)[:, 1] if is_classification else model.predict(X)) - y)


def compute_truth(model, rng, is_classification, shift):
    old, new = (draw_rows(rng, TRUTH_ROWS, is_classification, *s) for s in ((), shift))
    old_losses, new_losses = (compute_losses(model, *rows) for rows in (old, new))
    is_inside = new[0][:, 2] <= 1
    old_ratios, new_ratios = (compute_density_ratio(rows[0][:, 0], shift[0]) for rows in (old, new))
    concept = np.average(new_losses, weights=is_inside / (1 + new_ratios))
    concept -= np.average(old_losses, weights=old_ratios / (1 + old_ratios))
    covariate = (new_losses[is_inside].mean() - old_losses.mean() - concept) * is_inside.mean()
    return covariate, concept, new_losses.mean() - old_losses.mean() - covariate - concept


def score_case(model_name, shift_name, seed):
    rng = np.random.default_rng(
        [seed, list(MODELS).index(model_name), list(SHIFTS).index(shift_name)]
    )
    model, shift, is_classification = (
        MODELS[model_name],
        SHIFTS[shift_name],
        model_name == "classifier",
    )
    old, new = (
        draw_rows(rng, rng.integers(1000, 2001), is_classification, *s) for s in ((), shift)
    )
    result = bv.diagnose_shift(*old, *new, model, remedies=False, n_jobs=1, progress=False)
    truths = list(compute_truth(model.fit(*old), rng, is_classification, shift))
    # A component that was not planted is exactly 0, whatever the error of the truth's sample.
    truths = [truth if size else 0.0 for truth, size in zip(truths, shift, strict=True)]
    covers = {
        name: result[f"{name}_low"] - 1e-9 <= truth <= result[f"{name}_high"] + 1e-9
        for name, truth in zip(COMPONENTS, truths, strict=True)
    }
    return {"model": model_name, "shift": shift_name, **covers}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.draws)
    frame = pd.DataFrame(
        score_case(model, shift, seed) for model in MODELS for shift in SHIFTS for seed in seeds
    )
    for key in ("model", "shift"):
        print(frame.groupby(key, sort=False)[list(COMPONENTS)].mean().round(2))
    print(f"All {len(frame)} cases:", frame[list(COMPONENTS)].mean().round(3).to_dict())


if __name__ == "__main__":
    main()
