"""Early stopping for LightGBM and XGBoost, on a validation set taken from the training set."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.data.containers import take_rows
from biasvar.models.inspection import get_library, is_booster
from biasvar.utils.arrays import Array, Floats, Ints, Table

VALIDATION_FRACTION = 0.15
_STOPPING_PARAMETERS = (
    "early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change",
)  # fmt: skip


def has_early_stopping(estimator: Any) -> bool:
    """Return whether `estimator` needs a validation set. scikit-learn's models make their own."""
    if not is_booster(estimator) or not hasattr(estimator, "get_params"):
        return False
    parameters = estimator.get_params()
    callbacks = parameters.get("callbacks") or ()
    return any((parameters.get(name) or 0) > 0 for name in _STOPPING_PARAMETERS) or any(
        base.__name__ == "EarlyStopping" for callback in callbacks for base in type(callback).mro()
    )


def has_early_stopping_in_search(estimator: Any) -> bool:
    """Return whether `estimator` is a hyperparameter search that may enable early stopping."""
    grid = getattr(estimator, "param_grid", getattr(estimator, "param_distributions", ""))
    return any(name in str(grid) for name in _STOPPING_PARAMETERS)


@dataclass(frozen=True, eq=False)
class ValidationSplitter:
    """Selects validation rows, given the sorted `time` and the `group_ids` of the training set."""

    seed: int
    time: Array | None
    group_ids: Ints | None

    def compute_mask(self, y: Array, is_classification: bool) -> Array:
        """Mark the latest rows of a time series, and otherwise random groups or random rows."""
        if self.time is not None:
            ranks = _rank_rows(self.time, len(y))
        else:
            ranks = _rank_rows(self.group_ids, len(y))
            ranks = np.random.default_rng(self.seed).permutation(ranks.max() + 1)[ranks]
        first_rank = int(np.quantile(ranks, 1 - VALIDATION_FRACTION, method="higher"))
        mask = ranks >= max(first_rank, 1)
        if is_classification:  # a booster cannot be evaluated on a class that it has never seen
            mask &= ~np.isin(ranks, ranks[mask & ~np.isin(y, y[~mask])])
        return np.asarray(mask)


def _rank_rows(keys: Array | None, row_count: int) -> Ints:
    """Return the dense rank of each row's key, or the row indices if the keys do not apply.

    A meta-estimator may pass on a subset of the training set, of which only the order is known.
    """
    if keys is None or len(keys) != row_count:
        return np.arange(row_count)
    return np.unique(keys, return_inverse=True)[1]


def fit_with_validation(
    booster: Any, X: Table, y: Array, weights: Floats | None, mask: Array, **fit_parameters: Any
) -> None:
    """Fit `booster` to the rows outside `mask`, with early stopping on the rows inside it."""
    train = np.flatnonzero(~mask)
    validation = np.flatnonzero(mask) if mask.any() else train
    X_validation, y_validation = take_rows(X, validation), y[validation]
    keywords: dict[str, Any] = {"eval_set": [(X_validation, y_validation)]}
    if "eval_X" in inspect.signature(booster.fit).parameters:  # LightGBM deprecates `eval_set`
        keywords = {"eval_X": X_validation, "eval_y": y_validation}
    is_xgboost = get_library(booster) == "xgboost"
    if weights is not None:
        name = "sample_weight_eval_set" if is_xgboost else "eval_sample_weight"
        keywords |= {"sample_weight": weights[train], name: [weights[validation]]}
    if is_xgboost:
        keywords["verbose"] = False
    booster.fit(take_rows(X, train), y[train], **keywords | fit_parameters)
