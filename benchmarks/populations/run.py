"""Accuracy of the default diagnosis on real populations. Takes about 15 minutes on two cores.

python benchmarks/populations/run.py [--tuning] [--cache DIR] [--peer FILE.json]
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import truths
from joblib import Memory, Parallel, delayed
from populations import HELD_OUT, SIZES, TUNING

import biasvar as bv

QUIET = {"n_jobs": 1, "progress": False}


def score_default_diagnosis(population, n):
    result = bv.diagnose(*population.sample(n), task=population.task, **QUIET)
    return {
        "table": population.name,
        "rows": n,
        "best": result.best,
        "verdict": result.verdict,
        "first": result.advice[0].code,
        "noise_low": result.row(result.best).noise_low,
        "error": truths.compute_true_error(result.model, population),
    }


def print_noise_summary(frame, peers):
    removed = 1 - frame["reached"] / frame["error"]
    frame["removed"] = removed
    print(frame.round(4).to_string())
    counts = {
        "The noise's lower bound is above the error reached": frame["noise_low"] > frame["reached"],
        "Better features first, though more rows remove over a quarter": (
            (frame["first"] == "better_columns") & (removed > 0.25)
        ),
        "  (tables where they remove over a quarter)": removed > 0.25,
        "The verdict is noise, where more rows remove under a tenth": (
            frame["verdict"][removed < 0.1] == "noise"
        ),
    }
    for name, flags in counts.items():
        print(f"{name}: {flags.sum()} of {len(flags)}")
    ours = frame[frame["rows"] == 1000].set_index("table")["error"]
    for path in peers:
        ratios = ours / pd.Series(json.loads(Path(path).read_text()))
        print(
            f"True error over {Path(path).stem}'s: {np.exp(np.log(ratios).mean()):.3f} "
            f"({ratios.min():.2f} to {ratios.max():.2f}), lower on {(ratios < 1).sum()}"
        )
        # A target that is nearly a function of the features would dominate the mean.
        moderate_ratios = ratios[ratios > 0.25]
        print(
            f"  on the {len(moderate_ratios)} tables above 0.25: "
            f"{np.exp(np.log(moderate_ratios).mean()):.3f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning populations")
    parser.add_argument("--cache", help="keep the errors reached with more rows here")
    parser.add_argument("--peer", action="append", default=[], help="what peers.py printed")
    options = parser.parse_args()
    populations = TUNING if options.tuning else HELD_OUT
    with TemporaryDirectory() as cache_directory, Parallel(-1, batch_size=1) as parallel:
        compute_min_error = Memory(options.cache or cache_directory, verbose=0).cache(
            truths.compute_min_error
        )
        min_errors = np.repeat(parallel(map(delayed(compute_min_error), populations)), len(SIZES))
        records = parallel(
            delayed(score_default_diagnosis)(p, n) for p in populations for n in SIZES
        )
        print_noise_summary(pd.DataFrame(records).assign(reached=min_errors), options.peer)


if __name__ == "__main__":
    main()
