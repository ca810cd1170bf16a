"""Compare `importance` with refitting the model without each feature, on real tables.

python benchmarks/importance/refitting.py [--tuning] [--models linear boosting] [--step N]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import biasvar as bv

sys.path.insert(0, str(Path(__file__).parents[1] / "populations"))
from populations import HELD_OUT, TUNING

ROW_COUNT, MAX_FEATURES = 1000, 15
# Relative differences are reported for the features that are worth at least this.
MIN_LARGE_IMPORTANCE = 0.05


def compare_with_refits(population, model):
    """Return a row for each group of features: the estimate, its bounds and the refitted value."""
    X, y = population.sample(ROW_COUNT)
    options = {"task": population.task, "n_jobs": 1}
    diagnosis = bv.diagnose(X, y, model, noise=0, remedies=False, **options)
    if diagnosis.importance is None:
        return np.zeros((0, 4))

    def compute_error(features):
        return bv.cross_validate(model, features, y, cv=5, **options).rows[0].error

    error = compute_error(X)
    return np.array(
        [
            [*entry.estimate, compute_error(X.drop(columns=list(entry.members))) / error - 1]
            for entry in diagnosis.importance
            if entry.is_first_of_group
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--models", nargs="+", default=["linear", "boosting"])
    parser.add_argument("--step", type=int, default=1, help="use every N-th table")
    arguments = parser.parse_args()
    populations = (TUNING if arguments.tuning else HELD_OUT)[:: arguments.step]
    populations = [one for one in populations if one.sample(1)[0].shape[1] <= MAX_FEATURES]
    for model in arguments.models:
        tables = []
        for population in populations:
            tables.append(table := compare_with_refits(population, model))
            cells = (f"{value:.2f} ({refitted:.2f})" for value, *_, refitted in table[:6])
            print(f"{population.name}:", *cells, flush=True)
        value, low, high, refitted = np.concatenate(tables).T
        is_large = refitted >= MIN_LARGE_IMPORTANCE
        leading = [t for t in tables if len(t) and t[:, 3].max() >= MIN_LARGE_IMPORTANCE]
        print(
            f"{model}: {len(tables)} tables, {len(value)} features, {is_large.sum()} large.",
            f"Median absolute difference {np.median(np.abs(value - refitted)):.3f}.",
            f"Within the interval {np.mean((low <= refitted) & (refitted <= high)):.0%}.",
            f"Large: found {np.mean(low[is_large] > 0):.0%}, within the interval",
            f"{np.mean(((low <= refitted) & (refitted <= high))[is_large]):.0%}, ratio quartiles",
            np.quantile(value[is_large] / refitted[is_large], [0.25, 0.5, 0.75]).round(2),
            f"Same first feature {sum(t[:, 3].argmax() == 0 for t in leading)} of {len(leading)}.",
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
