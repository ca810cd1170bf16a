"""The most common metrics, which compute the influence of every bucket of rows in one pass."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from biasvar.metrics.base import Measurement, Metric
from biasvar.metrics.prediction_set import SCORE_METHODS, PredictionSet
from biasvar.metrics.scorers.ranking import (
    Formula,
    compute_auc,
    compute_average_precision,
    measure_ranking,
)
from biasvar.metrics.stats.pairing import MAX_BUCKET_COUNT
from biasvar.utils.arrays import Floats


def _measure_from_sums(sums: Floats, formula: Callable[[Floats], Floats]) -> Measurement:
    """Jackknife a metric of `sums` by bucket. `formula` is vectorized over its first axis."""
    total = sums.sum(axis=0)
    return Measurement.from_jackknife(float(formula(total[None])[0]), formula(total - sums))


def _count_by_bucket(rows: PredictionSet) -> Floats:
    """Return the weight of true positives, rows and predictions, of shape (buckets, 3, classes)."""
    assert rows.labels is not None
    buckets, bucket_count = rows.assign_buckets(MAX_BUCKET_COUNT)
    class_count = len(rows.labels)
    weights = rows.effective_weights
    terms = (
        (rows.y_true, weights * (rows.y_true == rows.y_pred)),
        (rows.y_true, weights),
        (rows.y_pred, weights),
    )
    sums = [
        np.bincount(buckets * class_count + classes, term_weights, bucket_count * class_count)
        for classes, term_weights in terms
    ]
    return np.array(sums, float).reshape(3, bucket_count, class_count).swapaxes(0, 1)


def _measure_f1(rows: PredictionSet) -> Measurement:
    def compute_f1(totals: Floats) -> Floats:
        scores = 2 * totals[:, 0] / (totals[:, 1] + totals[:, 2])
        if rows.positive_class is None:
            return _compute_finite_mean(scores)
        return scores[:, rows.positive_class]

    return _measure_from_sums(_count_by_bucket(rows), compute_f1)


def _measure_balanced_accuracy(rows: PredictionSet) -> Measurement:
    return _measure_from_sums(
        _count_by_bucket(rows), lambda totals: _compute_finite_mean(totals[:, 0] / totals[:, 1])
    )


def _compute_finite_mean(by_class: Floats) -> Floats:
    is_finite = np.isfinite(by_class)
    return np.asarray(np.where(is_finite, by_class, 0).sum(axis=1) / is_finite.sum(axis=1))


def _measure_residual_norm(power: int, rows: PredictionSet) -> Measurement:
    buckets, bucket_count = rows.assign_buckets(MAX_BUCKET_COUNT)
    errors = np.abs(rows.y_true - rows.y_pred) ** power
    sums = np.array(
        [np.bincount(buckets, rows.effective_weights * v, bucket_count) for v in (errors, 1)], float
    ).T
    return _measure_from_sums(sums, lambda totals: (totals[:, 0] / totals[:, 1]) ** (1 / power))


def _build_ranking_metric(name: str, formula: Formula) -> Metric:
    measure = partial(measure_ranking, formula)
    return Metric(
        name,
        measure,
        math.inf,
        "proportion",
        SCORE_METHODS,
        compares_rows=True,
        averages_folds=True,
    )


CLASSIFICATION_METRICS = {
    "roc_auc": _build_ranking_metric("roc_auc", compute_auc),
    "average_precision": _build_ranking_metric("average_precision", compute_average_precision),
    "f1": Metric("f1", _measure_f1, math.inf, "proportion"),
    "balanced_accuracy": Metric(
        "balanced_accuracy", _measure_balanced_accuracy, math.inf, "proportion", compares_rows=True
    ),
}
REGRESSION_METRICS = {
    "mae": Metric("mae", partial(_measure_residual_norm, 1), 0.0, "positive"),
    "rmse": Metric("rmse", partial(_measure_residual_norm, 2), 0.0, "positive"),
}
