"""Drift detection and the decomposition on time series whose components are known.

python benchmarks/accuracy/series.py [--tuning] [--tables N] [--noise-tables N] [WORD ...]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import biasvar as bv


def draw_autocorrelated(rng, row_count, correlation):
    """Stationary, with variance 1."""
    shocks = rng.normal(size=row_count + 300)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks)[300:]


def build_series(rng, row_count, kind):
    """X, y, the options of the call, and each row's true noise and expected target."""
    words, t = kind.split(), np.linspace(0, 1, row_count)
    X, options = rng.normal(size=(row_count, 3)), {"time": np.arange(row_count)}
    if "persistent" in words:
        X = np.column_stack([draw_autocorrelated(rng, row_count, 0.9) for _ in range(3)])
    mean = X[:, 0] - 0.5 * X[:, 1] + ("curved" in words) * 2 * np.sin(2 * X[:, 2])
    mean += ("trend" in words) * 3 * (t - 0.5) - ("step" in words) * 2 * (t > rng.uniform(0.3, 0.8))
    mean += ("slope" in words) * 3 * t * X[:, 1] + ("seasonal" in words) * np.sin(50 * t)
    if "walk" in words:
        mean += rng.normal(0, 4 / np.sqrt(row_count), row_count).cumsum()
    if "dated" in words:
        X = np.column_stack([X, t])
    noise = np.full(row_count, 0.5) + ("fanning" in words) * 2 * t
    correlation = next((float(word[3:]) for word in words if word.startswith("ar=")), 0.0)
    errors = draw_autocorrelated(rng, row_count, correlation)
    if "heavy" in words:
        errors = rng.standard_t(3, row_count) / np.sqrt(3)
    if "weights" in words:
        options["sample_weight"] = rng.lognormal(size=row_count)
    if "panel" in words or "cohorts" in words:
        groups = np.arange(row_count) % 30 if "panel" in words else (t * 39.9).astype(int)
        errors = (errors + rng.normal(size=40)[groups]) / np.sqrt(2)
        options["groups"] = groups
    if "yearly" in words:
        options["time"] = (t * 11.9).astype(int)
        errors = (3 * errors + rng.normal(size=12)[options["time"]]) / np.sqrt(10)
    if "classes" in words:
        probability = expit(mean - 3 * ("rare" in words) + (correlation > 0) * errors)
        y = (rng.random(row_count) < probability).astype(int)
        return X, y, options, probability * (1 - probability), probability
    return X, mean + np.sqrt(noise) * errors, options, noise, mean


# fmt: off
TUNING = [
    "white", "ar=0.8", "ar=0.95", "persistent ar=0.8", "fanning", "panel", "classes",
    "dated trend", "trend", "step", "walk", "slope", "trend ar=0.8", "classes trend",
]
HELD_OUT = [
    "ar=0.5 weights", "ar=0.9", "persistent ar=0.9", "heavy", "seasonal", "cohorts", "yearly",
    "curved ar=0.7", "classes rare", "classes ar=0.9", "dated trend ar=0.7",
    "trend weights", "trend panel", "trend cohorts", "trend yearly", "step heavy", "step ar=0.7",
    "walk persistent", "slope ar=0.5", "trend curved", "classes step", "classes slope",
]
# fmt: on


def score_series(seed, row_count, kind, estimate_noise):
    X, y, options, noise, _ = build_series(np.random.default_rng(seed), row_count, kind)
    model = LogisticRegression() if "classes" in kind else LinearRegression()
    true_noise = noise[row_count // 6 :].mean()
    given_noise = None if estimate_noise else true_noise
    result = bv.decompose(model, X, y, noise=given_noise, seed=seed, n_jobs=1, **options)
    row = result.rows[0]
    return {
        "drift": any(note.code == "drift" for note in result.notes),
        "variance / error": row.variance / row.error,
        "noise / truth": row.noise / true_noise if estimate_noise else np.nan,
        "error / true noise": row.error / true_noise,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the kinds that have all these words")
    parser.add_argument("--tuning", action="store_true", help="use the tuning series")
    parser.add_argument("--rows", type=int, default=600)
    parser.add_argument("--tables", type=int, default=40, help="series of each kind")
    parser.add_argument("--noise-tables", type=int, default=2, help="how many estimate the noise")
    options = parser.parse_args()
    for kind in TUNING if options.tuning else HELD_OUT:
        if set(options.words) <= set(kind.split()):
            first_seed = 1000 * (TUNING + HELD_OUT).index(kind)
            scores = pd.DataFrame(
                score_series(first_seed + index, options.rows, kind, index < options.noise_tables)
                for index in range(options.tables)
            )
            print(f"{kind:22}", scores.mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
