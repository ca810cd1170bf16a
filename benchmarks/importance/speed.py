"""The processor time that `importance` and its refit add to the default diagnosis.

python benchmarks/importance/speed.py
"""

import time
from unittest.mock import patch

import numpy as np

import biasvar as bv
from biasvar.diagnostics import diagnosis

# Rows, columns and classes. Five features are useful, so the refit without the others always runs.
SHAPES = ((300, 10, 0), (1000, 20, 3), (5000, 20, 0), (1000, 300, 0))


def measure_overhead(row_count, column_count, class_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, column_count))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + X[:, 4] + rng.normal(size=row_count)
    if class_count:
        y = np.array([*"abcdefgh"])[y.argsort().argsort() * class_count // row_count]
    seconds = []

    def add_timed_importance(*arguments, original=diagnosis.add_importance):
        start_time = time.process_time()
        record = original(*arguments)
        seconds.append(time.process_time() - start_time)
        return record

    with patch.object(diagnosis, "add_importance", add_timed_importance):
        start_time = time.process_time()
        bv.diagnose(X, y, n_jobs=1)
    other_seconds = time.process_time() - start_time - sum(seconds)
    return f"{sum(seconds):.2f} s on {other_seconds:.1f} s: {sum(seconds) / other_seconds:.0%}"


if __name__ == "__main__":
    measure_overhead(100, 6, 0)  # loads the libraries
    for shape in SHAPES:
        print(shape, measure_overhead(*shape), flush=True)
