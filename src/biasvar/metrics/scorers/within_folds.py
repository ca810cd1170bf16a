"""Average over folds the metrics that compare rows with each other, such as AUC.

Each fold's model has its own intercept. In pooled predictions, those intercepts would affect the
ranking of the rows.
"""

import math
from contextlib import suppress

import numpy as np

from biasvar.metrics.base import Measurement, Metric
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.utils.arrays import Floats, Ints

NO_COMPARABLE_ROWS = "no test set has the different classes or values that it compares"


def measure_within_folds(metric: Metric, rows: PredictionSet) -> Measurement:
    """Return the mean over the folds in which the metric is defined, or NaN if there is none."""
    if metric.averages_folds:
        return metric.measure(rows)
    results = []
    for fold in rows.fold_subsets:
        if fold.labels is None or fold.y_true.min() < fold.y_true.max():
            # scikit-learn's multi-class scorers raise for a fold that lacks any class.
            with suppress(ValueError):
                if math.isfinite((result := metric.measure(fold)).value):
                    results.append((fold, result))
    if not results:
        return Measurement.make_undefined(NO_COMPARABLE_ROWS)
    mean = math.fsum(result.value for _, result in results) / len(results)
    influence = np.zeros(len(results[0][1].influence))
    for fold, result in results:
        influence += result.influence + (result.value - mean) * _get_fractions(fold, len(influence))
    return Measurement(mean, influence / len(results), fold_count=len(results))


def _get_fractions(fold: PredictionSet, bucket_count: int) -> Floats:
    """Return each bucket's fraction of the fold's rarest class.

    Influence within a fold sums to 0 over each class, so it lacks the variance of a class that has
    one row or group there. The fold's deviation from the mean restores it.
    """
    rows = fold.rarest_class_mask
    totals = np.bincount(
        fold.group_ids[rows] % bucket_count, fold.effective_weights[rows], bucket_count
    )
    return np.asarray(totals / totals.sum())


def has_unequal_base_rates(folds: Ints, classes: Ints) -> bool:
    """Return whether class frequencies differ between folds, by a χ² test at the 0.1% level."""
    class_count = classes.max() + 1
    flat_counts = np.bincount(
        folds * class_count + classes, minlength=(folds.max() + 1) * class_count
    )
    counts = flat_counts.reshape(-1, class_count)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    dof = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    if dof == 0:
        return False
    variance = 2 / (9 * dof)  # Wilson and Hilferty's approximation, as scipy is slow to import
    critical_value = dof * (1 - variance + 3.09 * math.sqrt(variance)) ** 3
    return bool(((counts - expected) ** 2 / expected).sum() > critical_value)
