"""Leakage detection on real tables, with planted leaking and legitimate features.

python benchmarks/accuracy/leaks.py [--tuning] [--tables N]
"""

import argparse
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from biasvar.data.columns.profiles import profile_columns
from biasvar.data.dataset import Dataset
from biasvar.diagnostics.data_quality.leakage import find_leaking_features

TUNING_COUNT = 450
# A table is a series or a panel if its target has this autocorrelation along the rows.
MIN_AUTOCORRELATION = 0.9


def build_columns(y, rng):
    """Return the features to plant, by kind."""
    row_count, addend = len(y), rng.normal(0, y.std(), len(y))
    return {
        "leak: other units": {"p": 1.07 * y + 3},
        "leak: logarithm": {"p": np.log(y - y.min() + y.std() / 10)},
        "leak: 1% noise": {"p": y + rng.normal(0, 0.01 * y.std(), row_count)},
        "leak: 5% noise": {"p": y + rng.normal(0, 0.05 * y.std(), row_count)},
        "leak: sum": {"p": y - addend, "q": addend},
        "legitimate: rising": {"p": rng.gamma(5, size=row_count).cumsum()},
        "legitimate: random walk": {"p": rng.normal(0.3, size=row_count).cumsum()},
        "legitimate: lag": {"p": pd.Series(y).shift().bfill().to_numpy()},
        "legitimate: past mean": {"p": pd.Series(y).shift().rolling(3).mean().bfill().to_numpy()},
    }


def score_case(case, rng):
    X, y = case.frame.drop(columns=case.target), case.frame[case.target].to_numpy(float)
    is_series = pd.Series(y).rank().autocorr() > MIN_AUTOCORRELATION
    scores = {"table": "series or panel" if is_series else "ordinary"}
    scores["as it is"] = bool(find_leaking_features(Dataset(X, y), profile_columns(X, y)))
    for kind, columns in build_columns(y, rng).items():
        planted = X.assign(**{f"planted_{name}": values for name, values in columns.items()})
        scores[kind] = "planted_p" in find_leaking_features(
            Dataset(planted, y), profile_columns(planted, y)
        )
    return scores


def main():
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tables"))
    from cases import iter_cases

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning tables")
    parser.add_argument("--tables", type=int, default=450)
    options = parser.parse_args()
    start, rng = 0 if options.tuning else TUNING_COUNT, np.random.default_rng(0)
    selected_cases = islice(iter_cases(), start, start + options.tables)
    scores = pd.DataFrame(
        score_case(case, rng) for case in selected_cases if not case.is_classification
    )
    by_table = scores.groupby("table")
    print(f"Tables with an alarm\n{by_table.sum().assign(tables=by_table.size()).T}")


if __name__ == "__main__":
    main()
