"""A forest of scikit-learn's trees, stored in a few flat arrays.

scikit-learn's forests spend over a millisecond on cloning and dispatching each tree, which is most
of the time on a small table or for one new row. Their nodes are also five times as large.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from biasvar.data.containers import is_sparse
from biasvar.utils.arrays import Array, Floats, Table

# Rows are passed down the trees so many at a time, which keeps the work within the cache.
CHUNK_ROWS = 500


@dataclass(frozen=True, eq=False)
class PackedForest:
    """The nodes of all trees. A reference to a node is its index if it splits, and else ~leaf."""

    # A reference for each tree.
    roots: Array
    # For each split: a position in `columns`, a threshold, and references to the two children.
    features: Array
    thresholds: Array
    children: Array
    # Leaves by outputs.
    values: Array
    # The columns of X that any split reads.
    columns: Array

    @classmethod
    def from_trees(cls, trees: Sequence[Any]) -> Self:
        """Pack the `tree_` attributes of fitted trees, which must have the same outputs."""

        def join(name: str) -> Array:
            return np.concatenate([getattr(tree, name) for tree in trees])

        node_counts = np.array([tree.node_count for tree in trees])
        first_nodes = node_counts.cumsum() - node_counts
        children = np.column_stack([join("children_left"), join("children_right")])
        is_split = children[:, 0] >= 0
        children += np.repeat(first_nodes, node_counts)[:, None]
        references = np.where(is_split, is_split.cumsum() - 1, -(~is_split).cumsum())
        columns, features = np.unique(join("feature")[is_split], return_inverse=True)
        return cls(
            roots=references[first_nodes],
            features=features.astype(np.min_scalar_type(len(columns))),
            thresholds=_round_down(join("threshold")[is_split]),
            children=references[children[is_split]].astype(np.int32),
            values=join("value").reshape(len(is_split), -1)[~is_split].astype(np.float32),
            columns=columns,
        )

    def predict(self, X: Table) -> Floats:
        """Return the mean of the trees' outputs, with shape (rows, outputs)."""
        X = X[:, self.columns]
        outputs = np.empty((X.shape[0], self.values.shape[1]))
        for start in range(0, len(outputs), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            leaves = self._find_leaves(X[rows].toarray() if is_sparse(X) else X[rows])
            outputs[rows] = self.values[leaves].mean(axis=1, dtype=float)
        return outputs

    def _find_leaves(self, X: Floats) -> Array:
        """Return each row's leaf in each tree, descending one level of all trees at a time."""
        row_count, column_count = X.shape
        values, children = X.astype(np.float32).ravel(), self.children.ravel()
        references = np.tile(self.roots, row_count)
        row_offsets = np.repeat(np.arange(row_count) * column_count, len(self.roots))
        active = np.flatnonzero(references >= 0)
        while len(active):
            nodes = references[active]
            is_right = values[row_offsets[active] + self.features[nodes]] > self.thresholds[nodes]
            references[active] = nodes = children[2 * nodes + is_right]
            active = active[nodes >= 0]
        return ~references.reshape(row_count, -1)


def fit_forest(
    tree: Any,
    X: Table,
    y: Array,
    sample_weight: Floats | None,
    *,
    tree_count: int,
    sample_count: int,
    seed: int,
) -> tuple[PackedForest, Floats]:
    """Return a forest of fits of the unfitted `tree`, and its feature importances.

    `X` must be finite. Each tree gets up to `sample_count` rows, drawn without replacement.
    """
    X = X.tocsc().astype(np.float32) if is_sparse(X) else np.asfortranarray(X, np.float32)
    rng = np.random.default_rng(seed)
    tree = clone(tree).set_params(random_state=np.random.RandomState(seed))
    row_weights = np.ones(len(y)) if sample_weight is None else sample_weight
    rows = np.flatnonzero(row_weights)
    trees = []
    with config_context(skip_parameter_validation=True):
        for _ in range(tree_count):
            weights = row_weights.copy()
            weights[rng.permutation(rows)[sample_count:]] = 0
            trees.append(tree.fit(X, y, weights, check_input=False).tree_)
    by_tree = [one.compute_feature_importances(normalize=False) for one in trees]
    importances = np.nan_to_num(by_tree).clip(0).sum(axis=0)
    return PackedForest.from_trees(trees), importances / (importances.sum() or 1)


def _round_down(thresholds: Floats) -> Array:
    """Convert to float32, so that every float32 feature value stays on its side of a threshold."""
    rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, -np.inf), rounded)
