"""A quantile regression forest of a model's residuals and of its target."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse, special
lazy from sklearn.tree import ExtraTreeRegressor

from biasvar.evaluation.prediction_intervals.residuals import ResidualSample
from biasvar.utils.arrays import Array, Floats, Ints

TREE_COUNT = 100
MIN_LEAF_ROWS, MAX_LEAF_COUNT = 5, 250
# A leaf stores a distribution function at these quantiles, which are denser in the tails.
KNOT_LEVELS = np.array([0, *special.ndtr(np.linspace(-3, 3, 38)), 1])
WINSORIZED_FRACTION = 0.01
# The smallest scale of a row, as a fraction of the mean scale.
MIN_RELATIVE_SCALE = 0.02


class Distributions(NamedTuple):
    """A distribution function for each row, evaluated at `knots`."""

    knots: Floats
    cdf: Floats

    def compute_quantiles(self, probabilities: Floats) -> Floats:
        """Return an array of shape (probabilities, rows), interpolated between the knots."""
        rows, quantiles = np.arange(len(self.cdf)), []
        for probability in probabilities:
            upper = (self.cdf[:, :-1] < probability).sum(axis=1)
            lower = (upper - 1).clip(0)
            start, stop = self.cdf[rows, lower], self.cdf[rows, upper]
            fraction = ((probability - start) / (stop - start).clip(1e-9)).clip(0, 1)
            quantiles.append(self.knots[lower] + fraction * (self.knots[upper] - self.knots[lower]))
        return np.array(quantiles)


class ForestOutput(NamedTuple):
    # The expected absolute residual, which is positive.
    scales: Floats
    residuals: Distributions
    targets: Distributions


@dataclass(frozen=True, eq=False)
class QuantileForest:
    trees: list[Any]
    # For each node of each tree, the mean of its rows' statistics. The last is that of all rows.
    node_means: Floats
    residual_knots: Floats
    target_knots: Floats
    mean_scale: float

    @classmethod
    def fit(cls, sample: ResidualSample, seed: int) -> tuple[QuantileForest, ForestOutput]:
        """Return the forest, and each row's output from the trees that lack all its clusters."""
        X = np.ascontiguousarray(sample.data.X, np.float32)
        y, residuals, weights = sample.data.y, sample.residuals, sample.weights
        sizes = _winsorize(np.abs(residuals))
        mean_scale = float(np.average(sizes, weights=weights)) or 1.0
        knots = [np.unique(np.quantile(v, KNOT_LEVELS, method="nearest")) for v in (residuals, y)]
        statistics = np.column_stack(
            [sizes / mean_scale, residuals[:, None] <= knots[0], y[:, None] <= knots[1]]
        )
        # A split may separate rows by their target, or by the sign or the size of their residual.
        outputs = np.column_stack([_standardize(_winsorize(v)) for v in (y, residuals, sizes)])
        leaf_rows = max(MIN_LEAF_ROWS, len(X) // (2 * MAX_LEAF_COUNT))

        rng = np.random.default_rng(seed)
        trees, node_means, out_of_bag_masks = [], [], []
        for rows, out_of_bag_mask in _draw_bags(sample.list_clusterings(), rng):
            tree = ExtraTreeRegressor(min_samples_leaf=leaf_rows, random_state=rng.integers(2**31))
            tree.fit(X[rows], outputs[rows], weights[rows], check_input=False)
            leaves, shape = tree.apply(X[rows], check_input=False), (tree.tree_.node_count, len(X))
            leaf_weights = weights[rows] / np.bincount(leaves, weights[rows])[leaves]
            means = sparse.csr_array((leaf_weights, (leaves, rows)), shape=shape) @ statistics
            trees.append(tree)
            node_means.append(means.astype(np.float32))
            out_of_bag_masks.append(out_of_bag_mask)
        node_means.append(np.average(statistics, axis=0, weights=weights).astype(np.float32))
        forest = cls(trees, np.vstack(node_means), knots[0], knots[1], mean_scale)
        return forest, forest.predict(X, np.reshape(out_of_bag_masks, (len(trees), len(X))).T)

    def predict(self, X: Array, tree_masks: Array | None = None) -> ForestOutput:
        """Average each row's leaves, in the trees that `tree_masks` selects for it, or in all."""
        X = np.ascontiguousarray(X, np.float32)
        offsets = np.cumsum([0, *(tree.tree_.node_count for tree in self.trees)])
        leaves = [tree.apply(X, check_input=False) for tree in self.trees]
        nodes = np.array([*leaves, np.zeros(len(X), int)]).T + offsets
        weights = np.ones(nodes.shape, np.float32)
        if tree_masks is not None:
            weights[:, :-1] = tree_masks
        weights[:, -1] = ~weights[:, :-1].any(axis=1)  # a row without a tree gets the overall mean
        weights /= weights.sum(axis=1, keepdims=True)
        row_starts = np.arange(len(X) + 1) * len(offsets)
        membership = sparse.csr_array(
            (weights.ravel(), nodes.ravel(), row_starts), shape=(len(X), len(self.node_means))
        )
        scales, residual_cdf, target_cdf = np.split(
            membership @ self.node_means, [1, 1 + len(self.residual_knots)], axis=1
        )
        return ForestOutput(
            (scales[:, 0].astype(float) + MIN_RELATIVE_SCALE) * self.mean_scale,
            Distributions(self.residual_knots, residual_cdf),
            Distributions(self.target_knots, target_cdf),
        )


def _draw_bags(clusterings: list[Ints], rng: np.random.Generator) -> Iterator[tuple[Ints, Array]]:
    """Yield the rows of half of the clusters, and a mask of the rows that share none with them."""
    for _ in range(TREE_COUNT // 2):
        is_drawn = np.array([rng.permutation(ids.max() + 1)[ids] % 2 for ids in clusterings], bool)
        first, second = is_drawn.all(axis=0), ~is_drawn.any(axis=0)
        if first.any() and second.any():
            yield np.flatnonzero(first), second
            yield np.flatnonzero(second), first


def _winsorize(values: Floats) -> Floats:
    low, high = np.quantile(values, [WINSORIZED_FRACTION, 1 - WINSORIZED_FRACTION])
    return np.asarray(values.clip(low, high))


def _standardize(values: Floats) -> Floats:
    scaled = (values - values.mean()) / (np.ptp(values) or 1.0)  # so that no square overflows
    return np.asarray(scaled / (scaled.std() or 1.0))
