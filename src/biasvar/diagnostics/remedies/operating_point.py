"""Preserving a classifier's operating point when a remedy changes its probabilities.

A decision threshold or class weights express how often the user wants each class predicted. With
calibrated probabilities, a remedy would predict the most probable class, and a rare one almost
never.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.diagnostics.remedies.base import Remedy
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.models.inspection import list_components
from biasvar.utils.arrays import Array, Floats
lazy from biasvar.diagnostics.remedies.search.thresholds import Threshold

# Parameters that shift the probabilities towards some classes when they are set.
_CLASS_WEIGHT_PARAMETERS = (
    "class_weight", "class_weights", "auto_class_weights", "scale_pos_weight", "pos_weight",
    "is_unbalance", "unbalance", "unbalanced_sets", "priors", "class_prior", "sampling_strategy",
)  # fmt: skip
# Class weighting that no parameter reveals is inferred if a mean probability differs from the
# class's frequency by this many standard errors, and by this fraction of the frequency.
MIN_SHIFT_Z, MIN_RELATIVE_SHIFT = 4.0, 0.25
# A recipe needs no threshold if it predicts each class about as often, to this fraction.
MAX_FREQUENCY_CHANGE = 0.1
SWEEP_COUNT, MIN_PROBABILITY = 20, 1e-300


def has_operating_point(model: Any, predictions: PredictionSet, majority_class: int) -> bool:
    """Return whether `model` is set up to predict something other than the most probable class."""
    if any(map(_has_class_weights, list_components(model))):
        return True
    probabilities = predictions.response
    predicted_probabilities = probabilities[np.arange(len(predictions)), predictions.y_pred]
    if (predicted_probabilities < probabilities.max(axis=1) - 1e-6).any():
        return True
    # Any classifier may favor the majority class, but only a weighted one favors the others.
    return bool(_compute_shifts(predictions)[majority_class] < 0)


def _has_class_weights(estimator: Any) -> bool:
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        return False
    parameters = estimator.get_params(deep=False)
    values = (parameters.get(name) for name in _CLASS_WEIGHT_PARAMETERS)
    # scale_pos_weight=1 is no weighting, but is_unbalance=True is.
    is_set = any(v is True or not (v is None or np.array_equal(v, 1) or v is False) for v in values)
    return is_set or parameters.get("fit_prior") is False


def _compute_shifts(predictions: PredictionSet) -> Floats:
    """Return each class's mean probability minus its frequency, or 0 where that is small."""
    residuals = predictions.residuals
    shifts = -np.average(residuals, axis=0, weights=predictions.weights)
    standard_errors = residuals.std(axis=0) / np.sqrt(len(np.unique(predictions.row_indices)))
    frequencies = np.bincount(predictions.y_true, minlength=len(shifts)) / len(predictions)
    scales = np.minimum(frequencies, 1 - frequencies)
    limits = np.maximum(MIN_SHIFT_Z * standard_errors, MIN_RELATIVE_SHIFT * scales)
    return np.where(np.abs(shifts) > limits, shifts, 0.0)


def restore_operating_point(
    remedy: Remedy, original: PredictionSet, data: Dataset, loss: Loss
) -> Remedy:
    """Return `remedy` so changed that it predicts each class as often as `original` does."""
    if remedy.recipe is None:
        return _weight_decisions(remedy, original, data, loss)
    # Without probabilities, a recipe keeps the hyperparameters that set its decisions.
    if remedy.recipe_predictions is None or not loss.needs_probabilities:
        return remedy
    assert data.labels is not None
    own = remedy.recipe_predictions.select_first_repeat()
    frequencies = _compute_decision_rates(original, own)
    if np.allclose(
        _compute_decision_rates(own, own), frequencies, rtol=MAX_FREQUENCY_CHANGE, atol=0
    ):
        return remedy
    weights = fit_decision_weights(own.response, frequencies)
    if len(weights) == 2:
        threshold = Threshold.from_weights(data, weights)
        y_pred = threshold.apply(own).y_pred
        remedy = replace(remedy, recipe=remedy.recipe.with_change(threshold.build_change()))
    else:
        y_pred = (own.response * weights).argmax(axis=1)
        remedy = replace(remedy, decision_weights=_key_by_label(weights, data.labels))
    scored = remedy.out_of_fold.get_predictions()
    scored = replace(scored, y_pred=y_pred[np.searchsorted(own.row_indices, scored.row_indices)])
    return replace(
        remedy,
        out_of_fold=OutOfFoldLosses.from_predictions(scored, loss),
        detail=remedy.detail + _describe_operating_point(weights, data),
    )


def _weight_decisions(blend: Remedy, original: PredictionSet, data: Dataset, loss: Loss) -> Remedy:
    assert data.labels is not None
    predictions = blend.out_of_fold.get_predictions()
    weights = fit_decision_weights(
        predictions.response, _compute_decision_rates(original, predictions)
    )
    predictions = replace(predictions, y_pred=(predictions.response * weights).argmax(axis=1))
    if not loss.needs_probabilities:  # the loss scores the decisions, which have changed
        predictions = replace(predictions, y_proba=None, y_score=predictions.y_proba)
    return replace(
        blend,
        out_of_fold=OutOfFoldLosses.from_predictions(predictions, loss),
        detail=blend.detail + _describe_operating_point(weights, data),
        decision_weights=_key_by_label(weights, data.labels),
    )


def _compute_decision_rates(predictions: PredictionSet, rows: PredictionSet) -> Floats:
    """Return how often `predictions` has each class, as a fraction of the rows of `rows`."""
    y_pred = predictions.y_pred[np.isin(predictions.row_indices, rows.row_indices)]
    return np.bincount(y_pred, minlength=predictions.response.shape[1]) / len(y_pred)


def _key_by_label(weights: Floats, labels: Array) -> dict[Hashable, float]:
    return dict(zip(labels.tolist(), weights.tolist(), strict=True))


def _describe_operating_point(weights: Floats, data: Dataset) -> str:
    if len(weights) > 2:
        return (
            " To keep your operating point, .model.predict weights the classes. Plain predictions "
            "are the most probable class."
        )
    threshold = Threshold.from_weights(data, weights)
    return (
        f" To keep your operating point, it predicts {threshold.describe()}. For accuracy, use a "
        "threshold of 0.5; for another metric, tune by it."
    )


def fit_decision_weights(probabilities: Floats, frequencies: Floats) -> Floats:
    """Return class weights under which argmax(probabilities * weights) has these `frequencies`."""
    logs = np.log(np.maximum(probabilities, MIN_PROBABILITY))
    row_count, class_count = logs.shape
    offsets = np.zeros(class_count)
    # Coordinate descent: with the others fixed, a class's offset is a threshold on its margin.
    for index in list(range(class_count)) * (SWEEP_COUNT if class_count > 2 else 1):
        margins = logs[:, index] - np.delete(logs + offsets, index, axis=1).max(axis=1)
        offsets[index] = -_find_threshold(margins, frequencies[index] * row_count)
    weights = np.exp((offsets - offsets.max()).clip(np.log(MIN_PROBABILITY)))
    return np.asarray(weights / weights.sum())


def _find_threshold(values: Floats, expected_count: float) -> float:
    """Return a threshold that as nearly as possible `expected_count` of `values` exceed."""
    distinct, counts = np.unique(values, return_counts=True)
    counts_above = np.append(counts[::-1].cumsum()[::-1], 0)
    edges = np.concatenate([distinct[:1] - 1, distinct, distinct[-1:] + 1])
    index = np.abs(counts_above - expected_count).argmin()
    return float(edges[index : index + 2].mean())
