"""How often a useless feature is significant, and a weak one is found, beside a peer.

python benchmarks/importance/simulated.py [--tuning] [--trials N] [--models linear forest ...]

Of 10 features, one is a useless proxy that correlates at 0.9 with a useful one, five are useless
and independent, and one is worth 10% of the error. The default models run through `diagnose`. The
others are cross-validated here, so that `permutation_importance` reads the same fits.
"""

import argparse

import numpy as np
from scipy import optimize, special, stats
from sklearn import ensemble, linear_model
from sklearn.inspection import permutation_importance
from threadpoolctl import threadpool_limits

import biasvar as bv
from biasvar.data.columns.profiles import profile_columns
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.fold_splitter import build_default_splitter
from biasvar.data.splitters.splits import concatenate_rows
from biasvar.diagnostics.importance.estimation import ImportanceEstimator
from biasvar.metrics.losses import LOSSES
from biasvar.metrics.prediction_set import PredictionSet

FEATURE_COUNT, PROXY, WEAK, INDEPENDENT = 10, 1, 2, slice(5, None)
WEAK_IMPORTANCE = 0.1
SHAPES = (
    lambda x, _: np.sin(2 * x),
    lambda x, _: np.abs(x),
    lambda x, _: x**2,
    lambda x, _: 1.0 * (x > 0.3),
    lambda x, other: x * other,
    lambda x, other: x * (other > 0),
)
FOREST = {"n_estimators": 30, "min_samples_leaf": 3, "max_features": 0.4, "random_state": 0}
BOOSTING = {"max_iter": 50, "max_leaf_nodes": 8, "max_bins": 63}
# A regressor and a classifier.
MODELS = {
    "linear": lambda: (linear_model.LinearRegression(), linear_model.LogisticRegression()),
    "forest": lambda: (
        ensemble.RandomForestRegressor(**FOREST),
        ensemble.RandomForestClassifier(**FOREST),
    ),
    "boosting": lambda: (
        ensemble.HistGradientBoostingRegressor(**BOOSTING),
        ensemble.HistGradientBoostingClassifier(**BOOSTING),
    ),
}


def simulate_problem(rng, is_linear, is_classification, has_linear_model):
    """Return X and y. A linear model's weak feature is linear, or it would be worth nothing."""
    X = rng.normal(size=(20_000, FEATURE_COUNT))
    X[:, PROXY] = 0.9 * X[:, 0] + np.sqrt(1 - 0.9**2) * X[:, PROXY]

    def draw_effect(index, other_index, is_linear):
        shape = SHAPES[rng.integers(len(SHAPES))]
        return stats.zscore(X[:, index] if is_linear else shape(X[:, index], X[:, other_index]))

    curved = 0.7 * (draw_effect(0, 3, is_linear) + draw_effect(4, 3, is_linear))
    strong = 0.7 * (X[:, 0] + X[:, 3]) + curved
    weak = draw_effect(WEAK, 3, is_linear or has_linear_model)
    if is_classification:
        scale = optimize.brentq(
            lambda scale: compute_brier_rise(strong, scale * weak) - WEAK_IMPORTANCE, 0.01, 5
        )
        y = 1 * (rng.random(len(X)) < special.expit(strong + scale * weak))
    else:
        unexplained = np.linalg.lstsq(X, curved)[1][0] / len(X) * has_linear_model
        y = strong + np.sqrt(WEAK_IMPORTANCE * (1 + unexplained)) * weak + rng.normal(size=len(X))
    row_count = rng.integers(500, 1001)
    return X[:row_count], y[:row_count]


def compute_brier_rise(strong, weak):
    """Return the relative rise in the Bayes error if `weak` is unknown, and independent."""
    full = special.expit(strong[:2000] + weak[:2000])
    reduced = special.expit(strong[:2000, None] + weak[-200:]).mean(axis=1)
    return np.mean((full - reduced) ** 2) / np.mean(full * (1 - full))


def find_significant_features(X, y, name, is_classification):
    """Return which features biasvar calls significant, and which the peer does."""
    if name == "default":
        entries = bv.diagnose(X, y, remedies=False, n_jobs=1).importance
        peer = np.full(FEATURE_COUNT, np.nan)
    else:
        entries, peer = cross_validate(X, y, MODELS[name]()[is_classification], is_classification)
    lows = {entry.column: entry.importance_low for entry in entries}
    return [lows[profile.name] > 0 for profile in profile_columns(X)], peer


def cross_validate(X, y, model, is_classification):
    labels = np.arange(2) if is_classification else None
    data = Dataset(X, y, labels=labels)
    splits = build_default_splitter(data, 5, 0).splits
    outputs = np.zeros(len(y))
    for split in splits:
        train = concatenate_rows(split.train)
        model.fit(X[train], y[train])
        test = X[split.test]
        outputs[split.test] = (
            model.predict_proba(test)[:, 1] if labels is not None else model.predict(test)
        )
    # As in scikit-learn's user guide: on held-out rows, with the mean above 2 standard deviations.
    scoring = "neg_brier_score" if is_classification else "neg_mean_squared_error"
    peer = permutation_importance(model, test, y[split.test], scoring=scoring, random_state=0)
    predictions = PredictionSet.from_arrays(y, y, labels=labels).with_response(
        np.column_stack([1 - outputs, outputs]) if is_classification else outputs
    )
    loss = LOSSES["brier" if is_classification else "squared"]
    profiles = dict(enumerate(profile_columns(X)))
    entries = ImportanceEstimator(data, profiles, predictions, loss, splits, 0).estimate()
    return entries, peer.importances_mean > 2 * peer.importances_std


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--models", nargs="+", default=[*MODELS, "default"])
    arguments = parser.parse_args()
    print("significant: biasvar (permutation_importance)")
    for model_index, name in enumerate([*MODELS, "default"]):
        for is_linear in (True, False) if name in arguments.models else ():
            outcomes = []
            for trial in range(arguments.trials):
                rng = np.random.default_rng([arguments.tuning, model_index, is_linear, trial])
                is_classification = trial % 3 == 2
                X, y = simulate_problem(rng, is_linear, is_classification, name == "linear")
                outcomes.append(find_significant_features(X, y, name, is_classification))
            ours, peer = np.mean(outcomes, axis=0)
            cells = (
                f"{title} {np.mean(ours[index]):.1%} ({np.mean(peer[index]):.1%})"
                for title, index in (("independent", INDEPENDENT), ("proxy", PROXY), ("weak", WEAK))
            )
            truth = "linear" if is_linear else "non-linear"
            print(f"{name} model, {truth} truth:", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
