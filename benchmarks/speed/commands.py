"""Every entry point, through Python and as a command that reads a file and writes a report."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
from comparisons import make_table
from sklearn.tree import DecisionTreeRegressor
from timing import make_process_runner

import biasvar as bv

ROWS = (50, 2000, 20_000)
ENTRY_POINTS = {
    "cv": bv.cross_validate,
    "select": bv.select,
    "decompose": bv.decompose,
    "curve": bv.learning_curve,
    "diagnose": bv.diagnose,
}


def measure_once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure_commands():
    yield f"a tree on {ROWS} rows by 8 columns: seconds in Python / as a command with a report"
    with tempfile.TemporaryDirectory() as directory:
        for name, entry_point in ENTRY_POINTS.items():
            cells = []
            for rows in ROWS:
                (X, y), path = make_table(rows, 8), Path(directory) / f"{rows}.csv"
                pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False)
                call = partial(entry_point, models=DecisionTreeRegressor(), X=X, y=y)
                python_seconds = measure_once(call)
                options = ["--target", "y", "--model", "tree", "--out", path.with_suffix(".html")]
                command_seconds = measure_once(
                    make_process_runner(sys.executable, "-m", "biasvar", name, path, *options)
                )
                cells.append(f"{python_seconds:6.2f} / {command_seconds:5.1f}")
            yield f"{name:10} {'   '.join(cells)}"


def measure_large_diagnosis():
    seconds = measure_once(lambda: bv.diagnose(*make_table(100_000, 10)))
    yield f"the default diagnosis of 100,000 rows by 10: {seconds:.0f} s"


CHECKS = {"commands": measure_commands, "large diagnosis": measure_large_diagnosis}
