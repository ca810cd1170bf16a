"""Recalibrating a classifier, which its out-of-fold probabilities suffice to evaluate."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
lazy from sklearn.calibration import CalibratedClassifierCV
lazy from sklearn.frozen import FrozenEstimator

from biasvar.data.dataset import Dataset
from biasvar.diagnostics.remedies.recipes.edits import replace_final_estimator, wrap_model
from biasvar.diagnostics.remedies.recipes.expressions import Symbol
from biasvar.diagnostics.remedies.recipes.recipe import Change, Layer
from biasvar.diagnostics.remedies.search.objective import assign_parts
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers.metric_lookup import infer_positive_class
from biasvar.utils.arrays import Array, Floats

CALIBRATION_FOLD_COUNT = 5
CALIBRATE = "recalibrate the probabilities"
# A class whose mean probability differs from its frequency by less is not called too high
# or too low.
MIN_FREQUENCY_GAP = 0.02


class _Identity(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose features are its probabilities."""

    def fit(self, X: Floats, y: Array) -> Self:
        self.classes_ = np.arange(X.shape[1])
        return self

    def predict_proba(self, X: Floats) -> Floats:
        return X

    def predict(self, X: Floats) -> Array:
        return np.asarray(X.argmax(axis=1))


def has_independent_rows(data: Dataset) -> bool:
    """Return whether CalibratedClassifierCV's inner folds are like those of the diagnosis."""
    return data.group_ids is None and data.time is None


def propose_calibration(data: Dataset, predictions: PredictionSet) -> Change | None:
    """Return the change that calibrates a model with these `predictions`, if every class allows."""
    assert data.labels is not None
    if np.bincount(data.y, minlength=len(data.labels)).min() < 2 * CALIBRATION_FOLD_COUNT:
        return None
    # The other methods, and `ensemble=False`, encode the labels, which a class weight may name.
    keywords: dict[str, Any] = {}
    if has_independent_rows(data):
        splitter = Symbol("sklearn.model_selection", "StratifiedKFold")
        keywords["cv"] = splitter.call(CALIBRATION_FOLD_COUNT, shuffle=True, random_state=0)
    calibrator = Symbol("sklearn.calibration", "CalibratedClassifierCV")
    edit = wrap_model(calibrator, **keywords)
    if data.weights is not None:  # CalibratedClassifierCV passes no weights to a pipeline
        edit = replace_final_estimator(lambda estimator: calibrator.call(estimator, **keywords))
    return Change(
        "recalibrate",
        CALIBRATE,
        Layer.OUTPUT,
        (edit,),
        cause=f"The probabilities are {describe_miscalibration(predictions)}.",
        relative_cost=CALIBRATION_FOLD_COUNT,
    )


def cross_fit_calibration(predictions: PredictionSet) -> PredictionSet:
    """Calibrate each part of the rows on the other parts, where those have every class."""
    probabilities, y = predictions.response, predictions.y_true
    calibrated, parts = probabilities.copy(), assign_parts(predictions)
    identity = FrozenEstimator(_Identity().fit(probabilities, y))
    for part in np.unique(parts):
        train = np.flatnonzero(parts != part)
        if np.bincount(y[train], minlength=probabilities.shape[1]).min():
            everything = np.arange(len(train))
            calibrator = CalibratedClassifierCV(identity, cv=[(everything, everything)])
            with warnings.catch_warnings(action="ignore"):  # the identity takes no weights
                calibrator.fit(probabilities[train], y[train], predictions.effective_weights[train])
            calibrated[parts == part] = calibrator.predict_proba(probabilities[parts == part])
    return predictions.with_response(calibrated)


def describe_miscalibration(predictions: PredictionSet) -> str:
    probabilities = predictions.response
    is_correct = probabilities.argmax(axis=1) == predictions.y_true
    gap = np.average(probabilities.max(axis=1) - is_correct, weights=predictions.weights)
    residuals = np.average(predictions.residuals, axis=0, weights=predictions.weights)
    if np.abs(residuals).max() > max(abs(gap) / 2, MIN_FREQUENCY_GAP):
        assert predictions.labels is not None
        index = infer_positive_class(predictions.y_true, predictions.labels)
        if index is None:
            index = int(np.abs(residuals).argmax())
        direction = "low" if residuals[index] > 0 else "high"
        return f"too {direction} for class {predictions.labels[index]}"
    return "overconfident" if gap > 0 else "underconfident"
