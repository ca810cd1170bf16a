"""Meta-estimators that adapt a fitted model to new rows: they repair inputs and recalibrate."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from biasvar.data.schema.converted_table import ConvertedTable
from biasvar.data.schema.frame_codec import FrameCodec
from biasvar.data.schema.table_schema import TableSchema
from biasvar.evaluation.final_estimator.repairs import Repair, apply_repairs
from biasvar.utils.arrays import Array, Floats

MIN_PROBABILITY = 1e-4
# The weight, in rows, of the prior that probabilities need no correction.
PRIOR_ROW_COUNT = 1.0


class Recalibration:
    """An affine map of predicted values, or a temperature and intercepts for probabilities."""

    slope: float
    intercepts: Floats
    # A regression target that was never negative stays so.
    minimum = -np.inf

    def fit(self, response: Floats, y: Array, weights: Floats) -> Self:
        """Fit to predicted values and their targets, or to probabilities and class indices."""
        weights = weights / weights.mean()
        if response.ndim == 2:
            return self._fit_probabilities(response, y, weights)
        center, mean = np.average(response, weights=weights), np.average(y, weights=weights)
        scatter = weights @ (response - center) ** 2
        self.slope = float(weights @ ((response - center) * (y - mean)) / scatter) if scatter else 1
        self.intercepts = np.array([mean - self.slope * center])
        self.minimum = max(y.min(), 0.0) / 2 if y.min() >= 0 else -np.inf
        return self

    def _fit_probabilities(self, response: Floats, y: Array, weights: Floats) -> Self:
        scores = np.log(response.clip(MIN_PROBABILITY))
        indicators = np.eye(response.shape[1])[y]

        def compute_objective(change: Floats) -> tuple[float, Floats]:
            probabilities = softmax(scores * (1 + change[0]) + change[1:], axis=1)
            residuals = (probabilities - indicators) * weights[:, None]
            loss = -weights @ np.log(probabilities[np.arange(len(y)), y] + 1e-300)
            gradient = np.array([(residuals * scores).sum(), *residuals.sum(axis=0)])
            return loss + PRIOR_ROW_COUNT * change @ change / 2, gradient + PRIOR_ROW_COUNT * change

        change = minimize(compute_objective, np.zeros(response.shape[1] + 1), jac=True).x
        self.slope, self.intercepts = 1 + change[0], change[1:]
        return self

    def transform(self, response: Floats) -> Floats:
        if response.ndim == 1:
            return np.maximum(response * self.slope + self.intercepts, self.minimum)
        scores = np.log(response.clip(MIN_PROBABILITY))
        return np.asarray(softmax(scores * self.slope + self.intercepts, axis=1))


class _AdaptedModel(BaseEstimator):  # type: ignore[misc]
    """A model that repairs its input, and may recalibrate its output.

    Parameters
    ----------
    estimator : estimator
        The unfitted model.
    codec : FrameCodec, optional
        Converts the input to a frame. It is required if there are `repairs`.
    repairs : tuple of Repair, default=()
        The repairs to apply, in order.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model, which takes repaired rows.
    recalibration_ : Recalibration or None
        The correction of its predictions. `fit` removes it, as it refits the model.
    """

    def __init__(
        self, estimator: Any, codec: FrameCodec | None = None, repairs: tuple[Repair, ...] = ()
    ) -> None:
        self.estimator = estimator
        self.codec = codec
        self.repairs = repairs

    def attach_fit(self, fitted: Any, recalibration: Recalibration | None) -> Self:
        self.estimator_, self.recalibration_ = fitted, recalibration
        return self

    def fit(self, X: Any, y: Any, **parameters: Any) -> Self:
        return self.attach_fit(clone(self.estimator).fit(self.repair(X), y, **parameters), None)

    @property
    def schema_(self) -> TableSchema:
        """The columns that the model takes. A repair may read some that `estimator_` ignores."""
        return self.codec.writer if self.codec else self.estimator_.schema_

    def repair(self, X: Any) -> Any:
        """Return the rows of `X` with their broken inputs repaired."""
        if self.codec is None:
            return X
        frame = apply_repairs(self.codec.to_frame(X), self.repairs)
        return self.codec.to_table(frame).get_input()

    def _recalibrate(self, response: Floats) -> Floats:
        return self.recalibration_.transform(response) if self.recalibration_ else response


class AdaptedRegressor(RegressorMixin, _AdaptedModel):  # type: ignore[misc]
    __doc__ = _AdaptedModel.__doc__

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._recalibrate(self.estimator_.predict(self.repair(X)))

    def predict_with_anomalies(self, X: Any) -> tuple[Floats, ConvertedTable]:
        """Return the predictions and the repaired table with its anomalies, without warning."""
        predictions, table = self.estimator_.predict_with_anomalies(self.repair(X))
        return self._recalibrate(predictions), table


class AdaptedClassifier(ClassifierMixin, _AdaptedModel):  # type: ignore[misc]
    __doc__ = _AdaptedModel.__doc__

    @property
    def classes_(self) -> Array:
        return np.asarray(self.estimator_.classes_)

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        if self.recalibration_:
            return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
        return np.asarray(self.estimator_.predict(self.repair(X)))

    def predict_with_anomalies(self, X: Any) -> tuple[Array, ConvertedTable]:
        """Return the predictions and the repaired table with its anomalies, without warning."""
        labels, table = self.estimator_.predict_with_anomalies(self.repair(X))
        if self.recalibration_:
            labels = self.classes_[self.predict_proba_converted(table).argmax(axis=1)]
        return labels, table

    def predict_proba_converted(self, table: ConvertedTable) -> Floats:
        """Return the probabilities for the table that `predict_with_anomalies` returned."""
        return self._recalibrate(self.estimator_.predict_proba_converted(table))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._recalibrate(self.estimator_.predict_proba(self.repair(X)))
