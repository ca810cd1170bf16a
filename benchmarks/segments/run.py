"""Accuracy of the error analysis, compared with sliceline. About 20 minutes on two cores.

python benchmarks/segments/run.py [uniform] [segments] [patterns] [real] [time]
    [--tuning] [--no-peer]
"""

import argparse
import os
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import planted
from joblib import Parallel, delayed

import biasvar as bv
from biasvar.diagnostics import diagnosis, subset_findings
from biasvar.diagnostics.candidate_errors import analyze_candidate_errors
from biasvar.evaluation.agreement import compute_agreement

QUIET = {"n_jobs": 1, "progress": False, "remedies": False}
SECTIONS = ("uniform", "segments", "patterns", "real", "time")
SIZES = ((1000, 10), (1000, 300), (5000, 50), (20_000, 10), (10_000, 300), (100_000, 10))


def get_segment_mask(segment, X):
    """Return the mask of the rows that meet the conditions of `segment`, as a user would."""
    inside = np.ones(len(X), bool)
    for condition in segment.conditions:
        values = X[condition.column]
        if condition.values is not None:
            inside &= values.isin(condition.values) | (values.isna() & (None in condition.values))
            continue
        if isinstance(condition.low or condition.high, str):
            values = pd.to_datetime(values).dt.tz_localize(None)
        inside &= values.notna() if condition.low is None else values >= condition.low
        inside &= values.notna() if condition.high is None else values < condition.high
    return np.asarray(inside)


def diagnose_table(table, **options):
    with warnings.catch_warnings(action="ignore"):
        return bv.diagnose(table.X, table.y, table.model, **table.options, **QUIET, **options)


def find_peer_slice(with_peer, result, X, fresh=None):
    if not with_peer:
        return None
    import peer

    return peer.find_best_slice(X, result.predictions()["loss"], fresh)


def compute_jaccard(mask, truth):
    return 0.0 if mask is None else (mask & truth).sum() / (mask | truth).sum()


def score_uniform_table(group, with_peer, kind, draw):
    # The estimate of the noise affects only a segment's cause, which is not scored here.
    result = diagnose_table(table := planted.make_uniform_table(group, kind, draw), noise=0.01)
    return {
        "kind": kind,
        "a segment": bool(result.segments),
        "a missed pattern": bool(result.missed),
        "sliceline": find_peer_slice(with_peer, result, table.X) is not None,
    }


def score_planted_segment(group, with_peer, kind, cause, draw):
    result = diagnose_table(table := planted.make_segment_table(group, kind, cause, draw))
    first = result.segments[0] if result.segments else None
    is_recovered = compute_jaccard(first and get_segment_mask(first, table.X), table.truth) >= 0.6
    return {
        "kind": cause,
        "region": kind,
        "reported cause": first and first.cause,
        "first": is_recovered,
        "first, with its cause": is_recovered and first.cause == planted.TRUE_CAUSES[cause],
        "sliceline": compute_jaccard(find_peer_slice(with_peer, result, table.X), table.truth)
        >= 0.6,
    }


def score_planted_pattern(group, with_peer, kind, draw):
    result = diagnose_table(table := planted.make_pattern_table(group, kind, draw), noise=0.01)
    return {
        "kind": kind,
        "first": bool(result.missed) and set(result.missed[0].columns) == table.truth,
    }


def score_population(population, with_peer, model):
    X, y = population.sample(planted.ROWS)
    table = planted.Table(X, y, model, {"task": population.task})
    result, (X_test, y_test) = diagnose_table(table), population.get_test_set()
    if population.is_classification:
        residuals = result.model.predict_proba(X_test) - (
            y_test.to_numpy()[:, None] == result.model.classes_
        )
        losses = (residuals**2).sum(axis=1)
    else:
        losses = (y_test.to_numpy() - result.model.predict(X_test)) ** 2

    def is_confirmed(inside):
        return inside.any() and losses[inside].mean() > 1.2 * losses[~inside].mean()

    peer_mask = find_peer_slice(with_peer, result, X, X_test)
    return {
        "kind": model or "default models",
        "table": population.name,
        "has one": bool(result.segments),
        "segments": len(result.segments),
        "that hold": sum(
            is_confirmed(get_segment_mask(segment, X_test)) for segment in result.segments
        ),
        "sliceline has one": peer_mask is not None,
        "it holds": peer_mask is not None and is_confirmed(peer_mask),
    }


def measure_added_time(n_rows, n_columns, model):
    rng, durations = np.random.default_rng(0), []
    X = rng.normal(size=(n_rows, n_columns))
    noise = rng.normal(size=n_rows) * (1 + (X[:, 0] > 1) + (X[:, 4] > 1) + (X[:, 5] < -1))
    y = X[:, :5].sum(axis=1) + X[:, 1] ** 2 + X[:, 2] * X[:, 3] + np.sin(3 * X[:, 6]) + noise

    def wrap_with_timer(function):
        def call(*arguments, **keywords):
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            durations.append(time.perf_counter() - start)
            return result

        return call

    with (
        mock.patch.object(
            subset_findings, "analyze_candidate_errors", wrap_with_timer(analyze_candidate_errors)
        ),
        mock.patch.object(diagnosis, "compute_agreement", wrap_with_timer(compute_agreement)),
    ):
        wrap_with_timer(lambda: bv.diagnose(X, y, model, progress=False))()
    *ours, total_seconds = durations
    added = sum(ours) / (total_seconds - sum(ours))
    print(
        f"{n_rows:,} by {n_columns}, {model or 'default'}: {total_seconds:.1f} s, {added:.1%} added"
    )


def print_summary(title, scores):
    frame = pd.DataFrame(scores)
    sums = frame.select_dtypes(["number", "bool"]).assign(tables=1).groupby(frame["kind"]).sum()
    print(f"\n{title}\n{pd.concat([sums, sums.sum().to_frame('all').T]).to_string()}", flush=True)
    return frame


def main():
    # The workers need this directory too.
    sys.path.append(str(Path(__file__).resolve().parents[1] / "populations"))
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    from populations import HELD_OUT, TUNING

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS)
    parser.add_argument("--tuning", action="store_true", help="use the tuning tables")
    parser.add_argument("--no-peer", action="store_true", help="leave out sliceline")
    options = parser.parse_args()
    group, with_peer = "tuning" if options.tuning else "held-out", not options.no_peer
    jobs = {
        ("uniform", score_uniform_table): [
            (k, draw) for k in planted.UNIFORM_KINDS for draw in range(8 if "panel" in k else 20)
        ],
        ("segments", score_planted_segment): [
            (kind, cause, draw)
            for kind in planted.REGIONS
            for cause in planted.CAUSES
            for draw in range(1 if options.tuning else 3)
        ],
        ("patterns", score_planted_pattern): [
            (kind, draw) for kind in planted.SHAPES for draw in range(16)
        ],
    }
    with Parallel(-1, batch_size=1) as parallel:
        for (section, score), cases in jobs.items():
            if section in options.sections:
                records = parallel(delayed(score)(group, with_peer, *case) for case in cases)
                frame = print_summary(section, records)
                if section == "segments":
                    print(frame[~frame["first, with its cause"]].to_string())
        if "real" in options.sections:
            populations = TUNING if options.tuning else HELD_OUT
            cases = [(one, with_peer, model) for one in populations for model in (None, "linear")]
            frame = print_summary(
                "real", parallel(delayed(score_population)(*case) for case in cases)
            )
            print(frame[frame["that hold"] < frame["segments"].clip(1)].to_string())
    if "time" in options.sections:
        bv.diagnose(*bv.PROBLEMS["friedman1"].sample(1000), progress=False)  # starts the workers
        for size in SIZES:
            for model in (None, "linear"):
                measure_added_time(*size, model)


if __name__ == "__main__":
    main()
