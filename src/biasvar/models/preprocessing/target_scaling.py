"""Rescaling the target of a built-in model, so that its units and origin do not matter."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from biasvar.utils.arrays import Floats


class RangeScaler(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Scales to -1 to 1. Unlike scikit-learn's scalers, it also handles a range below 1e-15."""

    def __init__(self, keeps_origin: bool = False) -> None:
        self.keeps_origin = keeps_origin

    def fit(self, X: Floats, y: Any = None) -> Self:
        self.origin_ = 0.0 if self.keeps_origin else float(np.median(X))
        self.scale_ = float(np.abs(X - self.origin_).max()) or 1.0
        return self

    def transform(self, X: Floats) -> Floats:
        return (X - self.origin_) / self.scale_

    def inverse_transform(self, X: Floats) -> Floats:
        return X * self.scale_ + self.origin_


def scale_target(model: Any, keeps_origin: bool) -> Any:
    """Return `model` with its final step fitted to the target scaled to between -1 and 1."""
    if isinstance(model, Pipeline):
        name, final_step = model.steps[-1]
        return Pipeline([*model.steps[:-1], (name, scale_target(final_step, keeps_origin))])
    scaler = RangeScaler(keeps_origin)
    return TransformedTargetRegressor(model, transformer=scaler, check_inverse=False)
