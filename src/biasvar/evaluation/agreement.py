"""The calibration curve and the confusion matrix of a `PredictionSet`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats import moments
from biasvar.metrics.stats.intervals import Estimate, compute_wilson_interval, get_t_quantile
from biasvar.results.error_patterns import Agreement
from biasvar.utils.arrays import Array, Floats

MAX_BIN_COUNT, MIN_BIN_SIZE, MAX_CLASS_COUNT = 10, 8, 12


def compute_agreement(predictions: PredictionSet) -> Agreement:
    """Compare predicted with actual values. `predictions` must have one prediction per row.

    A classifier gets a confusion matrix, and a calibration curve only if it has `y_proba`.
    """
    labels, weights = predictions.labels, predictions.effective_weights
    if labels is None:
        return _compute_calibration_curve(
            predictions.y_pred, predictions.y_true, weights, is_probability=False
        )
    quantity, probabilities, occurred = _select_event(predictions, labels)
    classes, confusion = _compute_confusion_matrix(predictions, labels)
    if predictions.y_proba is None:
        return Agreement(quantity, (), (), (), (), classes, confusion)
    curve = _compute_calibration_curve(probabilities, occurred * 1.0, weights, is_probability=True)
    return replace(curve, quantity=quantity, classes=classes, confusion=confusion)


def _select_event(predictions: PredictionSet, labels: Array) -> tuple[str, Floats, Array]:
    """Return the name of the event whose calibration is shown, its probability and its outcome."""
    probabilities, y_true = predictions.response, predictions.y_true
    if len(labels) == 2:
        last = int(np.argsort(labels)[1])
        return str(labels[last]), probabilities[:, last], y_true == last
    return "the likeliest class", probabilities.max(axis=1), y_true == probabilities.argmax(axis=1)


def _compute_calibration_curve(
    predicted: Floats, actual: Floats, weights: Floats, *, is_probability: bool
) -> Agreement:
    """Return the mean of `actual`, with a confidence interval, in each bin of `predicted`."""
    points = []
    for mask in _generate_bin_masks(predicted, is_probability):
        means = moments.estimate_mean(np.stack([predicted, actual])[:, mask], weights[mask], None)
        mean_predicted, mean_actual = means.mean.tolist()
        if is_probability:
            interval = compute_wilson_interval(mean_actual, means.effective_count)
        else:
            half_width = get_t_quantile(means.effective_count - 1) * float(means.standard_error[1])
            interval = Estimate.from_half_width(mean_actual, half_width, -np.inf)
        points.append((mean_predicted, *interval))
    centers, actual_means, lows, highs = zip(*points, strict=True)
    return Agreement("", centers, actual_means, lows, highs, (), ())


def _generate_bin_masks(predicted: Floats, is_probability: bool) -> Iterator[Array]:
    """Yield the rows of each bin. A bin with under `MIN_BIN_SIZE` rows joins its neighbor."""
    bin_count = min(MAX_BIN_COUNT, max(len(predicted) // (2 * MIN_BIN_SIZE), 1))
    fractions = np.arange(1, bin_count) / bin_count
    # With quantile bins, a rare class would have no point beyond its lowest probabilities.
    is_uniform = is_probability and bin_count == MAX_BIN_COUNT
    edges = fractions * predicted.max() if is_uniform else np.quantile(predicted, fractions)
    bin_indices = np.searchsorted(edges, predicted)
    first_bin = 0
    for last_bin in range(bin_count):
        mask = (bin_indices >= first_bin) & (bin_indices <= last_bin)
        remaining_count = np.count_nonzero(bin_indices > last_bin)
        if mask.any() and (not remaining_count or min(mask.sum(), remaining_count) >= MIN_BIN_SIZE):
            yield mask
            first_bin = last_bin + 1


def _compute_confusion_matrix(
    predictions: PredictionSet, labels: Array
) -> tuple[tuple[str, ...], tuple[tuple[int, ...], ...]]:
    """Return class names, and counts by actual and predicted class. The rarest may be merged."""
    by_size = np.argsort(-np.bincount(predictions.y_true, minlength=len(labels)), kind="stable")
    named_classes = by_size[: MAX_CLASS_COUNT - (len(labels) > MAX_CLASS_COUNT)]
    named_classes = named_classes[np.argsort(labels[named_classes])]
    names = [str(label) for label in labels[named_classes]]
    if len(named_classes) < len(labels):
        names.append(f"{len(labels) - len(named_classes):,} others")
    matrix_indices = np.full(len(labels), len(named_classes))
    matrix_indices[named_classes] = np.arange(len(named_classes))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (matrix_indices[predictions.y_true], matrix_indices[predictions.y_pred]), 1)
    return tuple(names), tuple(map(tuple, counts.tolist()))
