"""Estimate the influence of each bucket of rows on an arbitrary metric function."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import numpy as np
import sklearn

from biasvar.metrics.base import Measurement, encode_scores
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.utils.arrays import Array, Floats, Ints

BUCKET_COUNT = 20
MIN_FOLDS = 3
# With buckets this large, batch means replace the jackknife, at a tenth of the cost.
MIN_BATCH_ROWS = 200
MIN_BATCH_CLASS_ROWS = 15
MIN_BATCH_CLUSTERS = 50 * BUCKET_COUNT
# If omitting this fraction of the buckets, one at a time, leaves a metric unchanged, it is an
# extreme value, such as a maximum.
MIN_UNCHANGED_FRACTION = 0.75
MAX_PERTURBED_CLASSES = 10

MetricFunction = Callable[[PredictionSet], float]
# The effect of duplicating every row on a metric: none, doubling, or any other.
Scaling = Literal["mean", "sum", "other"]


@contextmanager
def suppress_metric_warnings() -> Iterator[None]:
    """Suppress the warnings that an undefined metric would issue for each candidate and bucket."""
    with (
        warnings.catch_warnings(action="ignore"),
        sklearn.config_context(enable_metadata_routing=False),
    ):
        yield


def evaluate_or_nan(function: MetricFunction, rows: PredictionSet) -> float:
    try:
        return function(rows)
    except ArithmeticError, IndexError, ValueError:  # the rows lack a class, or are constant
        return math.nan


def measure_by_jackknife(
    function: MetricFunction, scaling: Scaling, rows: PredictionSet
) -> Measurement:
    with suppress_metric_warnings():
        value = function(rows)
        influence = _compute_influence(function, scaling, rows, value)
        is_discrete = rows.labels is not None and (rows.y_score is None or scaling == "sum")
        resolution = _compute_resolution(function, rows, value) if is_discrete else 0.0
    return Measurement(value, influence, resolution)


def _compute_influence(
    function: MetricFunction, scaling: Scaling, rows: PredictionSet, value: float
) -> Floats:
    """Compute each bucket's influence, scaled up if the folds vary more than the buckets."""
    buckets, bucket_count = rows.assign_buckets(BUCKET_COUNT)
    nonempty = np.flatnonzero(np.bincount(buckets))
    influence = np.zeros(bucket_count)
    if len(nonempty) < 2 or not math.isfinite(value):
        return influence
    is_batched = scaling == "mean" and _can_use_batch_means(rows, buckets)
    compute = _compute_batch_influence if is_batched else _compute_jackknife_influence
    influence[nonempty] = compute(function, scaling, rows, [buckets == k for k in nonempty], value)

    fold_ids = rows.fold_ids
    if fold_ids is not None and MIN_FOLDS <= len(folds := np.unique(fold_ids)) <= BUCKET_COUNT:
        # On a large table, an unstable model's fits differ by more than the test rows explain.
        by_fold = compute(function, scaling, rows, [fold_ids == k for k in folds], value)
        row_error = Measurement(value, influence).standard_error
        fold_error = Measurement(value, by_fold).standard_error
        if row_error > 0:
            influence *= max(fold_error / row_error, 1)
    return influence


def _compute_jackknife_influence(
    function: MetricFunction,
    scaling: Scaling,
    rows: PredictionSet,
    masks: list[Array],
    value: float,
) -> Floats:
    values = np.array([evaluate_or_nan(function, rows.take(~mask)) for mask in masks])
    if scaling == "sum":  # the number of rows is fixed, so a bucket's size is no source of variance
        values /= [1 - mask.mean() for mask in masks]
    influence = Measurement.from_jackknife(value, values).influence
    if rows.labels is None and np.mean(values == value) >= MIN_UNCHANGED_FRACTION:
        # An extreme value does not converge as rows are added: it varies as much as one bucket's.
        bucket_values = np.array([evaluate_or_nan(function, rows.take(mask)) for mask in masks])
        deviations = np.nan_to_num(bucket_values - np.nanmean(bucket_values))
        return max(influence, deviations / math.sqrt(len(masks)), key=np.linalg.norm)
    return influence


def _compute_batch_influence(
    function: MetricFunction,
    scaling: Scaling,
    rows: PredictionSet,
    masks: list[Array],
    value: float,
) -> Floats:
    bucket_values = np.array([evaluate_or_nan(function, rows.take(mask)) for mask in masks])
    weights = rows.effective_weights
    fractions = np.array([weights[mask].sum() for mask in masks]) / weights.sum()
    influence = (bucket_values - fractions @ bucket_values) * fractions
    # Batch means are valid only if their mean is near the overall value, unlike for a maximum.
    if abs(fractions @ bucket_values - value) <= np.linalg.norm(influence):
        return np.asarray(influence)
    return _compute_jackknife_influence(function, scaling, rows, masks, value)


def _can_use_batch_means(rows: PredictionSet, buckets: Ints) -> bool:
    if rows.labels is not None:
        class_counts = np.bincount(
            rows.y_true * BUCKET_COUNT + buckets, minlength=len(rows.labels) * BUCKET_COUNT
        )
        if class_counts.min() < MIN_BATCH_CLASS_ROWS:
            return False
    return rows.group_count >= MIN_BATCH_CLUSTERS and bool(
        np.bincount(buckets).min() >= MIN_BATCH_ROWS
    )


def _compute_resolution(function: MetricFunction, rows: PredictionSet, value: float) -> float:
    """Return the largest change in the metric when one row is predicted as another class."""
    assert rows.labels is not None
    class_count, changes = len(rows.labels), [0.0]
    for row in np.unique(rows.y_true, return_index=True)[1][:MAX_PERTURBED_CLASSES]:
        predicted, scores = rows.y_pred.copy(), rows.y_score
        for label in (rows.y_true[row], (rows.y_true[row] + 1) % class_count):
            predicted[row] = label
            if scores is not None:
                scores = scores.copy()
                scores[row] = encode_scores(np.eye(class_count)[label], rows.response_method, 1e-3)
            changed = replace(rows, y_pred=predicted, y_score=scores)
            changes.append(abs(evaluate_or_nan(function, changed) - value))
    return float(np.nanmax(np.nan_to_num(changes, posinf=0.0)))
