"""Infer a metric function's properties from its values on synthetic predictions."""

import math
from dataclasses import replace

import numpy as np

from biasvar.metrics.base import encode_scores
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers.jackknife import MetricFunction, Scaling, evaluate_or_nan
from biasvar.utils.arrays import Floats

MAX_PROBED_CLASSES = 20
# A function that takes the top tenth of the rows rounds their number, so it only nearly doubles.
SUM_TOLERANCE = 0.02


def infer_scaling(function: MetricFunction, perfect: PredictionSet) -> Scaling:
    """Infer whether `function` is a mean or a sum over rows. Its exceptions propagate."""
    rows = _add_noise(perfect)
    single, double = function(rows), function(rows.take(np.tile(np.arange(len(rows.y_true)), 2)))
    if single and math.isclose(double, 2 * single, rel_tol=SUM_TOLERANCE):
        return "sum"
    return "mean" if single and math.isclose(double, single, rel_tol=1e-3) else "other"


def infer_compares_rows(function: MetricFunction, perfect: PredictionSet) -> bool:
    """Return whether all constant predictions get one value, as from AUC or a correlation."""
    # Accuracy is also the same for all constants, but only if the classes are balanced.
    for rows in (perfect, _make_imbalanced(perfect)):
        best = evaluate_or_nan(function, rows)
        values = np.nan_to_num(
            [evaluate_or_nan(function, constant) for constant in _build_constants(rows)]
        )
        if not values.max() - values.min() < 1e-9 * abs(best - values[0]):
            return False
    return True


def infer_ideal(function: MetricFunction, perfect: PredictionSet) -> float:
    """Return the value for perfect predictions; or ±inf, if that depends on the rows."""
    best, other = (evaluate_or_nan(function, rows) for rows in (perfect, _make_imbalanced(perfect)))
    if math.isnan(best):
        return 0.0
    if math.isclose(best, other, rel_tol=1e-9, abs_tol=1e-9):
        return best
    return -math.inf if best < evaluate_or_nan(function, _add_noise(perfect)) else math.inf


def _make_imbalanced(rows: PredictionSet) -> PredictionSet:
    return rows.take(
        np.append(np.arange(len(rows.y_true)), np.flatnonzero(rows.y_true > rows.y_true.mean()))
    )


def _add_noise(rows: PredictionSet) -> PredictionSet:
    rng = np.random.default_rng(0)
    if rows.labels is None:
        # Strictly inside the target's range, where every deviance is defined.
        return replace(
            rows, y_pred=(rows.y_true + rng.permutation(rows.y_true) + rows.y_true.mean()) / 3
        )
    odds = np.exp(
        np.eye(len(rows.labels))[rows.y_true]
        + rng.normal(size=(len(rows.y_true), len(rows.labels)))
    )
    return _with_probabilities(rows, odds / odds.sum(axis=1, keepdims=True))


def _build_constants(rows: PredictionSet) -> list[PredictionSet]:
    if rows.labels is None:
        levels = rows.y_true.min(), rows.y_true.mean(), rows.y_true.max()
        return [replace(rows, y_pred=np.full(len(rows.y_true), level)) for level in levels]
    one_hot = np.eye(len(rows.labels))
    constants = [*one_hot[:MAX_PROBED_CLASSES], one_hot.mean(axis=0)]
    return [
        _with_probabilities(rows, np.tile(constant, (len(rows.y_true), 1)))
        for constant in constants
    ]


def _with_probabilities(rows: PredictionSet, probabilities: Floats) -> PredictionSet:
    scores = None if rows.y_score is None else encode_scores(probabilities, rows.response_method)
    return replace(rows, y_pred=probabilities.argmax(axis=1), y_score=scores)
