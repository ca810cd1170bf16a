"""Models that predict each row's loss, and which table it is from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from sklearn.ensemble import HistGradientBoostingRegressor
lazy from sklearn.tree import DecisionTreeRegressor

from biasvar.diagnostics.shift.features import PooledFeature
from biasvar.diagnostics.shift.pooled_rows import PooledRows
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.seeds import derive_seed, make_rng
lazy from biasvar.models.blend.packed_forest import fit_forest

PART_COUNT, TREE_COUNT, MAX_TREE_ROWS, MIN_LEAF_ROWS = 4, 16, 2000, 8
# A forest gets at most this many features: those that are most associated with its target.
MAX_FEATURES = 24


class Propensities(NamedTuple):
    # Each row's probability of being new, if both tables were equally large.
    probabilities: Floats
    # By feature title, its fraction of the forest's reduction in impurity.
    importances: dict[str, float]


def predict_losses(rows: PooledRows) -> Floats:
    """Predict each row's loss from the old rows of other clusters.

    The first column estimates its mean. The second is the square of its mean root, which is lower,
    but far less noisy if the losses are heavy-tailed.
    """
    X, losses = _build_loss_inputs(rows)
    targets = np.column_stack([losses, np.sqrt(losses)])
    stds = targets[~rows.design.is_new].std(axis=0) + 1e-300
    predictions, _ = _cross_fit(rows, X, targets / stds, rows.design.old_weights, "loss forest")
    return np.asarray((predictions * stds) ** [1, 2] * rows.old_error)


def predict_new_error(rows: PooledRows) -> float:
    """Predict the new rows' mean loss by boosting, which shrinks less than the forest does."""
    X, losses = _build_loss_inputs(rows)
    design, is_new = rows.design, rows.design.is_new
    booster = HistGradientBoostingRegressor(
        learning_rate=0.15,
        max_iter=50,
        early_stopping=False,
        random_state=derive_seed(rows.seed, "booster"),
    )
    weights = design.weights[~is_new] * (~is_new).sum()
    booster.fit(X[~is_new], losses[~is_new], weights if np.ptp(weights) else None)
    return float(design.weights[is_new] @ booster.predict(X[is_new]).clip(0)) * rows.old_error


def _build_loss_inputs(rows: PooledRows) -> tuple[Floats, Floats]:
    """Return the predictors of the loss, and the old losses relative to their mean."""
    losses = np.where(rows.design.is_new, 0.0, rows.losses / (rows.old_error or 1.0)).clip(0)
    features = _screen_features(rows.features, np.sqrt(losses), rows.design.old_weights)
    scores = rows.prediction_columns - rows.prediction_columns.mean(axis=0)
    scores /= np.abs(scores).max(axis=0) + 1e-300
    return np.column_stack([scores, *(feature.to_matrix() for feature in features)]), losses


def predict_propensities(rows: PooledRows, features: Sequence[PooledFeature]) -> Propensities:
    is_new, weights = rows.design.is_new, rows.design.weights
    if not (features := _screen_features(features, is_new, weights)):
        return Propensities(np.full(len(is_new), 0.5), {})
    blocks = [feature.to_matrix() for feature in features]
    predictions, importances = _cross_fit(rows, np.hstack(blocks), is_new * 1.0, weights, "domain")
    by_block = np.split(importances, np.cumsum([block.shape[1] for block in blocks])[:-1])
    by_title = {f.title: float(part.sum()) for f, part in zip(features, by_block, strict=True)}
    return Propensities(predictions[:, 0], by_title)


def _screen_features(
    features: Sequence[PooledFeature], target: Array, weights: Floats
) -> Sequence[PooledFeature]:
    if len(features) <= MAX_FEATURES:
        return features
    centered = target - np.average(target, weights=weights)
    chance = (weights * centered**2).sum() * np.square(weights).sum() / weights.sum() ** 2

    def compute_score(feature: PooledFeature) -> float:
        sums, totals = feature.sum_by_bin(centered * weights), feature.sum_by_bin(weights)
        explained = (sums[totals > 0] ** 2 / totals[totals > 0]).sum()
        return float(explained - chance * len(totals))

    return sorted(features, key=compute_score, reverse=True)[:MAX_FEATURES]


def _cross_fit(
    rows: PooledRows, X: Floats, targets: Floats, weights: Floats, purpose: str
) -> tuple[Floats, Floats]:
    """Return each row's prediction by a forest of the other parts, and the mean importances."""
    design, rng = rows.design, make_rng(rows.seed, purpose)
    parts = np.zeros(len(X), int)
    for mask in (design.is_new, ~design.is_new):
        ids = np.unique(design.cluster_ids[mask], return_inverse=True)[1]
        parts[mask] = rng.permutation(ids.max() + 1)[ids] % PART_COUNT
    predictions = np.zeros((len(X), targets.size // len(X)))
    importances = np.zeros(X.shape[1])
    tree = DecisionTreeRegressor(min_samples_leaf=MIN_LEAF_ROWS, max_features=0.4)
    for part in np.unique(parts):
        training = rng.permutation(np.flatnonzero((parts != part) & (weights > 0)))
        training = training[: 4 * MAX_TREE_ROWS]
        forest, part_importances = fit_forest(
            tree,
            X[training],
            targets[training],
            weights[training] / weights[training].mean(),
            tree_count=TREE_COUNT,
            sample_count=min(len(training) // 2 + 1, MAX_TREE_ROWS),
            seed=derive_seed(rows.seed, purpose, part),
        )
        predictions[parts == part] = forest.predict(X[parts == part])
        importances += part_importances / PART_COUNT
    return predictions, importances
