"""Built-in models for the Poisson and gamma deviances. All their predictions are positive."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model, neighbors
from sklearn.base import BaseEstimator, RegressorMixin

from biasvar.utils.arrays import Floats

# A category whose counts are all 0 has no finite coefficient, so even "linear" is penalized. Each
# penalty is in units of one row's loss.
PENALTIES = {"linear": 0.1, "ridge": 1.0}
# Newton's method needs a dense Hessian.
MAX_NEWTON_FEATURES = 500
# Smaller leaves would often contain only zero counts.
FOREST_MIN_SAMPLES_LEAF = 5


class LogLinear(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Poisson or gamma regression, whose `alpha` does not depend on the target's units."""

    def __init__(self, loss: str = "poisson", alpha: float = 1.0) -> None:
        self.loss = loss
        self.alpha = alpha

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.mean_ = float(np.average(y, weights=sample_weight))
        regressor_class = (
            linear_model.PoissonRegressor if self.loss == "poisson" else linear_model.GammaRegressor
        )
        solver = "newton-cholesky" if X.shape[1] <= MAX_NEWTON_FEATURES else "lbfgs"
        self.model_ = regressor_class(alpha=self.alpha / len(y), solver=solver, max_iter=300)
        self.model_.fit(X, y / self.mean_ if self.mean_ else np.ones(len(y)), sample_weight)
        fitted = self.model_.predict(X)
        # Clip predictions, since the log link would turn one extreme feature value into a huge one.
        self.range_ = fitted.min() / 10, fitted.max() * 10
        return self

    def predict(self, X: Any) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(self.mean_ * self.model_.predict(X).clip(*self.range_))


class ShrunkNeighbours(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The neighbors' weighted mean, shrunk to the overall mean by a prior of half a row."""

    def __init__(self, n_neighbors: int = 20, algorithm: str = "auto") -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        weights = (
            np.ones(len(y)) if sample_weight is None else sample_weight / np.mean(sample_weight)
        )
        self.totals_ = np.column_stack([weights * y, weights])
        n_neighbors = min(self.n_neighbors, len(y))
        self.search_ = neighbors.NearestNeighbors(n_neighbors=n_neighbors, algorithm=self.algorithm)
        self.search_.fit(X)
        return self

    def predict(self, X: Any) -> Floats:
        neighbor_indices = self.search_.kneighbors(X, return_distance=False)
        prior = self.totals_.mean(axis=0) / 2
        total, weight = (self.totals_[neighbor_indices].sum(axis=1) + prior).T
        return np.asarray(total / weight)


def adapt_to_deviance(name: str, loss: str, model: BaseEstimator) -> BaseEstimator:
    """Return the equivalent for the deviance `loss` of the squared-error built-in `model`."""
    if name in PENALTIES:
        return LogLinear(loss, PENALTIES[name])
    if name == "neighbours":
        return ShrunkNeighbours()
    if name == "boosting":
        return model.set_params(
            loss=loss, learning_rate=0.08, max_leaf_nodes=8, min_samples_leaf=15
        )
    if name in ("tree", "forest"):
        # This criterion never makes a leaf whose mean is 0.
        min_samples_leaf = FOREST_MIN_SAMPLES_LEAF if name == "forest" else 1
        return model.set_params(criterion="poisson", min_samples_leaf=min_samples_leaf)
    return model
