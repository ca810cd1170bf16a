"""The processor time of `diagnose_shift` as a ratio to the default diagnosis of the old table.

python benchmarks/populations/shift_speed.py [--shapes 1000x10 20000x20 100000x300]

The new table is as large as the old, and has a changed unit, missing values and a concept shift, so
that every step and most remedies run.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import biasvar as bv

QUIET = {"n_jobs": 1, "progress": False}


def draw_table(rng, row_count, column_count):
    X = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    X["x0"] = np.exp(X["x0"] / 2)
    X["x3"] = rng.choice(list("abcdef"), row_count)
    y = 3 * X["x0"] + 2 * np.sin(X["x1"]) + X["x2"] * X["x4"] + (X["x3"] == "a")
    return X, y + rng.normal(size=row_count)


def measure_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments, **QUIET)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=["1000x10", "2000x300", "20000x20"])
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    measure_seconds(bv.diagnose, *draw_table(rng, 100, 5))  # loads the libraries
    for shape in parser.parse_args().shapes:
        old, (X_new, y_new) = (draw_table(rng, *map(int, shape.split("x"))) for _ in range(2))
        y_new += 1.5 * X_new["x2"]
        X_new["x0"] *= 1000
        X_new.loc[::2, "x1"] = np.nan
        shift = measure_seconds(bv.diagnose_shift, *old, X_new, y_new)
        diagnosis = measure_seconds(bv.diagnose, *old)
        print(
            f"{shape}: {shift:.1f} s against {diagnosis:.1f} s, ratio {shift / diagnosis:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
