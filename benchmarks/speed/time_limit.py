"""How closely `diagnose` keeps to `time_limit`: the elapsed time over the limit.

    python benchmarks/speed/time_limit.py [--limits 2 5 15 30] [--cases svr groups] [--notes]

The target is a ratio of at most 1.25. A reduced diagnosis should also use most of its time, so its
ratio should not be far below 1. Libraries are imported first, except in the case "command".
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import SVR

import biasvar as bv

MAX_RATIO = 1.25


class SlowLinearRegression(LinearRegression):
    """Takes `seconds` for a fit, whatever the number of rows."""

    def __init__(self, seconds=0.0):
        super().__init__()
        self.seconds = seconds

    def fit(self, X, y):
        time.sleep(self.seconds)
        return super().fit(X, y)


def make_table(row_count, column_count=20, class_count=0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, column_count))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + rng.normal(size=row_count)
    if class_count:
        edges = np.quantile(y, np.arange(1, class_count) / class_count)
        y = np.digitize(y, edges).astype(str)
    return {"X": X, "y": y}


def make_series(row_count):
    table = make_table(row_count, 10)
    table["y"] += np.linspace(0, 3, row_count)
    return table | {"time": np.arange(row_count)}


def make_leaking_table(row_count):
    table = make_table(row_count, 10)
    table["X"][:, -1] = 2 * table["y"]
    return table


def make_coded_table(row_count):
    table = make_table(row_count, 10)
    table["X"][::20, 0] = -999
    return table


def make_design():
    x = np.repeat(np.arange(1.0, 11), 4)
    return {"X": x[:, None], "y": x / (3 + x) + np.random.default_rng(0).normal(0, 0.02, len(x))}


FOREST_GRID = bv.vary(RandomForestRegressor(), max_depth=[2, 3, 4, 6, 8, 12, 16, None])
# By name, a function from the limit to the arguments of `diagnose`.
CASES = {
    "200": lambda _: make_table(200, 10),
    "5000": lambda _: make_table(5000),
    "500000": lambda _: make_table(500_000),
    "classes": lambda _: make_table(20_000, class_count=10),
    "binary": lambda _: make_table(20_000, class_count=2),
    "wide": lambda _: make_table(5000, 300),
    "groups": lambda _: make_table(20_000) | {"groups": np.arange(20_000) // 20},
    "time": lambda _: make_series(10_000),
    "design": lambda _: make_design(),
    "design-forest": lambda _: make_design() | {"models": RandomForestRegressor()},
    "leakage": lambda _: make_leaking_table(5000),
    "codes": lambda _: make_coded_table(5000) | {"models": "boosting"},
    "linear": lambda _: make_table(500_000) | {"models": LinearRegression()},
    "logistic": lambda _: make_table(50_000, class_count=10) | {"models": LogisticRegression()},
    "forest": lambda _: make_table(20_000) | {"models": RandomForestRegressor()},
    "grid": lambda _: make_table(5000) | {"models": FOREST_GRID},
    "svr": lambda _: make_table(50_000) | {"models": SVR()},
    "slow": lambda limit: make_table(2000) | {"models": SlowLinearRegression(limit / 3)},
}


def time_call(name, limit):
    arguments = CASES[name](limit)
    start = time.perf_counter()
    result = bv.diagnose(**arguments, time_limit=limit)
    return time.perf_counter() - start, result


def time_command(limit):
    with tempfile.TemporaryDirectory() as name:
        table, directory = make_table(5000), Path(name)
        pd.DataFrame(table["X"]).add_prefix("x").assign(y=table["y"]).to_csv(directory / "t.csv")
        command = [sys.executable, "-m", "biasvar", "diagnose", "t.csv", "--target", "y"]
        command += ["--time-limit", str(limit), "--out", "r.html", "--out", "r.json"]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, cwd=directory)
        return time.perf_counter() - start, bv.load(directory / "r.json")


def main():
    names = [*CASES, "command"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--limits", nargs="+", type=float, default=[2, 5, 15, 30])
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    parser.add_argument("--notes", action="store_true", help="print what each run left out")
    arguments = parser.parse_args()
    bv.diagnose(**make_table(100, 5), time_limit=5)
    print(f"{'case':<14} {'limit':>5} {'ratio':>6} {'rows':>8}  verdict")
    ratios = []
    for name in arguments.cases:
        for limit in arguments.limits:
            seconds, result = time_command(limit) if name == "command" else time_call(name, limit)
            ratios.append(seconds / limit)
            notes = [note.message for note in result.notes if note.code == "time_limit"]
            remark = "" if notes else " (not reduced)"
            row = f"{name:<14} {limit:>5g} {ratios[-1]:>6.2f} {result.run.rows:>8,}"
            print(f"{row}  {result.verdict}{remark}", flush=True)
            if arguments.notes and notes:
                print(f"    {notes[0]}")
    late_count = sum(ratio > MAX_RATIO for ratio in ratios)
    print(f"{late_count} of {len(ratios)} ratios exceed {MAX_RATIO}. Maximum: {max(ratios):.2f}.")


if __name__ == "__main__":
    main()
