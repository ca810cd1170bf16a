"""Validating and decomposing predictions that the user made with several training sets."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

import numpy as np

from biasvar.data.containers import as_column
from biasvar.data.target import (
    as_finite_numbers,
    as_labels,
    as_probabilities,
    check_no_missing,
    encode_labels,
)
from biasvar.data.values.operations import encode_values, infer_objects
from biasvar.fitting.jobs.round_accumulator import RoundAccumulator, RoundComponents
from biasvar.fitting.jobs.round_job import MAX_PREDICTIONS_PER_BLOCK
from biasvar.metrics.losses import BRIER, SQUARED, ZERO_ONE, get_loss
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.intervals import Estimate
from biasvar.utils import limits
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.errors import InputError, Note, format_list


def flatten_seed_axis(array: Array, n_points: int, loss_name: str | None) -> tuple[Array, int]:
    """Reshape (n_sets, n_seeds, n_points, ...) to (n_rounds, n_points, ...), and return n_seeds.

    An array without a seed axis is returned unchanged, with 1.
    """
    has_seeds = array.ndim == 4
    if array.ndim == 3 and array.shape[2] == n_points:
        # With as many seeds as points, the shape could be (n_rounds, n_points, n_classes).
        is_regression = loss_name is not None and get_loss(loss_name).task == "regression"
        has_seeds = array.shape[1] != n_points or (
            n_points > 1 and (is_regression or not _is_in_unit_interval(array))
        )
    if not has_seeds or len(array) < 2:
        return array, 1
    return array.reshape(-1, *array.shape[2:]), array.shape[1]


def _is_in_unit_interval(array: Array) -> bool:
    return array.dtype.kind in "biuf" and bool(((array >= 0) & (array <= 1)).all())


def validate_predictions(
    array: Array, y: Array, loss_name: str | None, classes: object
) -> tuple[Loss, Floats, Floats]:
    """Return the loss, the truth and the predictions in the form that the accumulator takes.

    In classification, both arrays get a last axis of class probabilities or one-hot votes.
    """
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if array.ndim not in (2, 3) or len(array) < 2 or array.shape[1] != len(y) or len(y) == 0:
        raise InputError(
            f"predictions must be at least 2 rounds by the {len(y):,} points of y_true, but its "
            f"shape is {array.shape}. Stack one row for each fit, or give sets by seeds by "
            "points."
        )
    limits.TABLE_VALUES.check(array.size)
    flat = infer_objects(array.ravel())
    default_loss = BRIER if array.ndim == 3 else SQUARED if flat.dtype.kind in "iuf" else ZERO_ONE
    loss = get_loss(loss_name) if loss_name else default_loss
    if loss.task == "regression":
        if array.ndim == 3:
            raise InputError(
                f"The {loss.title} needs rounds by points. For probabilities, use 'brier'."
            )
        values = as_finite_numbers(flat, "predictions").reshape(array.shape)
        truth = as_finite_numbers(as_column(y, "y_true"), "y_true")
        return loss.bind_target(truth), truth, values

    if array.ndim == 2 and not loss.needs_probabilities:
        return loss, *_encode_predicted_labels(flat, array.shape, y)
    if array.ndim == 2:  # the probability of the second of two classes
        positive_probability = as_finite_numbers(flat, "predictions").reshape(array.shape)
        array = np.stack([1 - positive_probability, positive_probability], axis=-1)
    array = as_probabilities(array, "predictions")
    if y.shape == array.shape[1:]:
        return loss, as_probabilities(y, "y_true"), array
    return loss, _encode_one_hot(as_column(y, "y_true"), classes, array.shape[2]), array


def _encode_predicted_labels(
    predicted: Array, shape: tuple[int, ...], y: Array
) -> tuple[Floats, Array]:
    """One-hot encode `y` and the flat `predicted`, which is then reshaped to `shape`."""
    labels = np.concatenate([as_column(y, "y_true").astype(object), predicted.astype(object)])
    check_no_missing(labels, "y_true or predictions")
    codes = encode_values(labels)
    class_count = codes.max() + 1
    limits.CLASSES.check(class_count)
    limits.TABLE_VALUES.check(predicted.size * class_count)
    true_codes, predicted_codes = codes[: len(y)], codes[len(y) :]
    if not np.isin(predicted_codes, true_codes).any():
        raise InputError("No predicted label occurs in y_true. Give both the same labels.")
    one_hot = np.eye(class_count, dtype=bool)
    return one_hot[true_codes] * 1.0, one_hot[predicted_codes].reshape(*shape, -1)


def _encode_one_hot(y: Array, classes: object, class_count: int) -> Floats:
    check_no_missing(y, "y_true")
    if classes is not None and (isinstance(classes, str) or not isinstance(classes, Iterable)):
        raise InputError(f"classes must list the class of each column, not be {classes!r}.")
    labels = np.sort(as_labels(set(y.tolist()))) if classes is None else as_labels(classes)
    is_incomplete = classes is None and len(labels) < class_count
    if is_incomplete and set(labels.tolist()) <= set(range(class_count)):
        labels = np.arange(class_count)  # the labels are column indices
    if len(labels) != class_count:
        raise InputError(
            f"predictions has {class_count} columns of probabilities, for the classes "
            f"{format_list(labels)}. Name each column's class with classes=."
        )
    return np.eye(class_count)[encode_labels(y, labels)]


def decompose_predictions(
    loss: Loss, truth: Floats, predictions: Floats, n_seeds: int
) -> RoundComponents:
    """Decompose `predictions`, whose first axis has each training set's `n_seeds` fits in turn."""
    round_count = len(predictions) // n_seeds
    accumulator = RoundAccumulator(
        loss, truth, round_count, has_sampled_points=True, n_seeds=n_seeds
    )
    block_size = max(MAX_PREDICTIONS_PER_BLOCK // (truth.size * n_seeds), 1)
    blocks = (range(round_count)[i : i + block_size] for i in range(0, round_count, block_size))
    summaries = (
        accumulator.update(
            block, predictions[block.start * n_seeds : block.stop * n_seeds, None] * 1.0
        )
        for block in blocks
    )
    [components] = accumulator.finish(reduce(accumulator.merge, summaries))
    return components


def remove_noise(
    components: RoundComponents, noise: float, label: str, notes: list[Note]
) -> RoundComponents:
    """Subtract `noise` from bias², down to 0. If it exceeds bias², append a note to `notes`."""
    if noise > components.bias_sq.value:
        message = (
            f"{label}: the given noise is above the central prediction's total loss, "
            f"{components.bias_sq.value:.4g}, so bias² is 0 and the error is variance plus that "
            "noise. Check that noise is a variance, and that y_true holds noisy observations."
        )
        notes.append(Note("noise_too_high", message))
    subtracted = min(noise, components.bias_sq.value)
    excess = Estimate(*(value - subtracted for value in components.excess))
    bias_sq = Estimate(*(max(value - subtracted, 0.0) for value in components.bias_sq))
    median_excess = components.median_excess - subtracted
    return replace(components, excess=excess, bias_sq=bias_sq, median_excess=median_excess)
