"""Validating an estimator's output, and converting it to the layout of an `OutputSpec`."""

from typing import Any

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.data.target import as_probabilities, encode_labels
from biasvar.fitting.engines.base import OutputSpec
from biasvar.fitting.engines.estimators.model_errors import wrap_model_errors, wrap_output_errors
from biasvar.utils.arrays import Array, Floats, Ints, Table


def align_predictions(
    output: Any, model: Any, n_points: int, sample: Sample, output_spec: OutputSpec
) -> Floats:
    """Convert the `output` of `predict` or `predict_proba` to (n_points, *output_spec.shape).

    `model` was fitted to `sample`. Raises `ModelError` if the output is invalid.
    """
    labels = output_spec.labels
    if labels is None:
        return _validate_regression_output(output, n_points)
    if output_spec.probabilities:
        return _align_probabilities(output, model, n_points, sample, labels)
    return np.eye(len(labels))[_encode_predicted_labels(output, n_points, labels)]


def compute_decision_scores(model: Any, X: Table, sample: Sample, labels: Array) -> Floats:
    """Return `decision_function` with a column for each of `labels`, or NaN if `model` lacks it.

    A class that is absent from the training `sample` gets a score below all the others.
    """
    if not hasattr(model, "decision_function"):
        return np.full((X.shape[0], len(labels)), np.nan)
    output = np.asarray(model.decision_function(X), float)
    if output.ndim == 1:
        output = np.column_stack([-output, output])
    train_classes = np.unique(sample.y)
    scores = np.full((len(output), len(labels)), output.min() - 1)
    label_order = np.argsort(labels[train_classes])
    columns = train_classes[label_order]
    scores[:, columns] = output
    return scores


def _validate_regression_output(output: Any, n_points: int) -> Floats:
    with wrap_model_errors():
        predictions: Floats = np.asarray(output, dtype=float).reshape(n_points)
        if not np.isfinite(predictions).all():
            raise ValueError("the model predicted NaN or infinity")
    return predictions


def _align_probabilities(
    output: Any, model: Any, n_points: int, sample: Sample, labels: Array
) -> Floats:
    """Order the columns as `labels`, with probability 0 for classes absent from `sample`."""
    with wrap_model_errors():
        classes = model.classes_ if hasattr(model, "classes_") else np.unique(labels[sample.y])
        if np.shape(output) != (n_points, len(classes)):
            raise ValueError(
                f"predict_proba must return a column for each of the {len(classes)} classes, "
                f"but its output has shape {np.shape(output)}"
            )
        probabilities = np.asarray(output, dtype=float)
    columns = _encode_predicted_labels(classes, len(classes), labels)
    aligned = np.zeros((n_points, len(labels)))
    with wrap_output_errors():
        aligned[:, columns] = as_probabilities(probabilities, "predict_proba's values")
    return aligned


def _encode_predicted_labels(output: Any, count: int, labels: Array) -> Ints:
    """Return the index in `labels` of each of the `count` labels in `output`."""
    with wrap_model_errors():
        predicted_labels = np.reshape(output, count)
        if labels.dtype.kind != "U" and object in (predicted_labels.dtype, labels.dtype):
            # Raises for a value that cannot be compared with the labels, such as None.
            np.less(predicted_labels, labels[0])
    with wrap_output_errors():
        return encode_labels(predicted_labels, labels)
