"""Selecting the features of a wide table that the expensive base estimators get."""

import numpy as np
lazy from sklearn.tree import ExtraTreeRegressor

from biasvar.models.compute_budget import DEFAULT_BUDGET, ComputeBudget
from biasvar.utils.arrays import Floats, Ints, Table
lazy from biasvar.models.blend.packed_forest import fit_forest

# Of the screening forest: the minimum rows in a leaf, and the features that a split tries.
SCREENING_LEAF_ROWS, SCREENING_FEATURES = 10, 60


def select_informative_features(
    X: Floats, targets: Floats, budget: ComputeBudget, seed: int
) -> Ints:
    """Return the features that rank highest by a small forest's importance or by correlation.

    `targets` is standardized, with shape (rows, outputs).
    """
    _, importances = fit_forest(
        ExtraTreeRegressor(min_samples_leaf=SCREENING_LEAF_ROWS, max_features=SCREENING_FEATURES),
        X,
        targets,
        None,
        tree_count=budget.screening_tree_count,
        sample_count=budget.max_screening_rows,
        seed=seed,
    )
    correlations = np.abs(X.T @ targets).max(axis=1) / (X.std(axis=0) + 1e-12)
    ranks = [np.argsort(np.argsort(-scores)) for scores in (importances, correlations)]
    return np.argsort(np.minimum(*ranks), kind="stable")[: budget.max_screened_features]


def select_densest_columns(X: Table, budget: ComputeBudget = DEFAULT_BUDGET) -> Ints:
    """Return the sorted indices of the columns of a CSR matrix that store the most values."""
    nonzero_counts = np.bincount(X.indices, minlength=X.shape[1])
    return np.sort(np.argsort(-nonzero_counts, kind="stable")[: budget.max_densified_columns])
