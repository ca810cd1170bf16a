"""Adapt scikit-learn scorers and users' functions to `Metric`."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from biasvar.metrics.base import Metric, MetricScale, encode_scores
from biasvar.metrics.prediction_set import (
    DECISION_FUNCTION,
    PREDICT,
    PREDICT_PROBA,
    SCORE_METHODS,
    PredictionSet,
)
from biasvar.metrics.scorers.jackknife import (
    MetricFunction,
    evaluate_or_nan,
    measure_by_jackknife,
    suppress_metric_warnings,
)
from biasvar.metrics.scorers.probing import infer_compares_rows, infer_ideal, infer_scaling
from biasvar.utils.arrays import Array, Floats

_PROPORTION_PREFIXES = (
    "accuracy",
    "top_k",
    "f1",
    "precision",
    "recall",
    "roc_auc",
    "jaccard",
    "average_prec",
)


class _PrecomputedEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator to pass to a scorer. It returns the stored out-of-fold predictions."""

    def __init__(self, rows: PredictionSet, labels: Array | None) -> None:
        self.rows, self.labels = rows, labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.labels is None else "classifier"
        return tags

    @property
    def classes_(self) -> Array:
        assert self.labels is not None
        return np.sort(self.labels)

    def decode_labels(self, values: Array) -> Array:
        return values.copy() if self.labels is None else np.asarray(self.labels[values])

    def predict(self, X: object) -> Array:
        return self.decode_labels(self.rows.y_pred)

    def get_scores(self) -> Floats:
        """Return a column for each of `classes_`."""
        assert self.rows.y_score is not None
        assert self.labels is not None
        return self.rows.y_score[:, np.argsort(self.labels)]

    @available_if(lambda self: self.rows.response_method == PREDICT_PROBA)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: object) -> Floats:
        return self.get_scores()

    @available_if(lambda self: self.rows.response_method == DECISION_FUNCTION)  # type: ignore[untyped-decorator]
    def decision_function(self, X: object) -> Floats:
        scores = self.get_scores()
        return scores[:, 1] if scores.shape[1] == 2 else scores


def build_scorer_metric(
    name: str, scorer: Any, perfect: PredictionSet, *, is_named: bool
) -> Metric:
    """Adapt a scorer. One that `is_named` assumes `pos_label=1`, so its classes are re-encoded."""
    defaults = _get_defaults(scorer._score_func) | scorer._kwargs
    is_numbered = is_named or _needs_numbered_classes(defaults, perfect)
    labels = _encode_classes(perfect) if is_numbered else perfect.labels

    def compute_value(rows: PredictionSet) -> float:
        estimator = _PrecomputedEstimator(rows, labels)
        return float(
            scorer(
                estimator,
                rows.group_ids,
                estimator.decode_labels(rows.y_true),
                **_get_weights(defaults, rows),
            )
        )

    scale: MetricScale = "any"
    if is_named and name.startswith((*_PROPORTION_PREFIXES, "neg_")) and "likelihood" not in name:
        scale = "positive" if name.startswith("neg_") else "proportion"
    methods = scorer._response_method
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    return _build_metric(name, compute_value, methods, perfect, scale, math.inf)


def build_function_metric(
    name: str, function: Callable[..., Any], perfect: PredictionSet
) -> Metric:
    """Adapt `function(y_true, y_pred)`. Values nearer to its value on `perfect` are better."""
    defaults = _get_defaults(function)
    is_numbered = _needs_numbered_classes(defaults, perfect)
    labels = _encode_classes(perfect) if is_numbered else perfect.labels
    classes = [] if labels is None else np.sort(labels).tolist()
    pos_label = defaults.get("pos_label")
    if len(classes) == 2 and pos_label not in (None, *classes) and not is_numbered:
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels {classes}")
    positive_column = 0 if classes and pos_label == classes[0] else 1

    def compute_value(rows: PredictionSet) -> float:
        estimator = _PrecomputedEstimator(rows, labels)
        response = estimator.predict(None) if rows.y_score is None else estimator.get_scores()
        if rows.y_score is not None and len(classes) == 2:
            response = response[:, positive_column]
        return float(
            function(estimator.decode_labels(rows.y_true), response, **_get_weights(defaults, rows))
        )

    methods = _get_response_methods(function) if classes else (PREDICT,)
    metric = _build_metric(name, compute_value, methods, perfect, "any", None)
    is_ranking = metric.compares_rows and methods == (PREDICT_PROBA,)
    return replace(metric, response_methods=SCORE_METHODS) if is_ranking else metric


def _build_metric(
    name: str,
    function: MetricFunction,
    methods: tuple[str, ...],
    perfect: PredictionSet,
    scale: MetricScale,
    ideal: float | None,
) -> Metric:
    if perfect.labels is not None and methods[0] != PREDICT:
        scores = encode_scores(np.eye(len(perfect.labels))[perfect.y_true], methods[0])
        perfect = replace(perfect, y_score=scores, response_method=methods[0])
    with suppress_metric_warnings():
        scaling = infer_scaling(function, perfect)
        compares_rows = infer_compares_rows(function, perfect)
        ideal = infer_ideal(function, perfect) if ideal is None else ideal
    measure = partial(measure_by_jackknife, function, scaling)
    return Metric(
        name,
        measure,
        ideal,
        scale,
        methods,
        compares_rows,
        is_sum=scaling == "sum",
        value_function=suppress_metric_warnings()(partial(evaluate_or_nan, function)),
    )


def _get_response_methods(function: Callable[..., Any]) -> tuple[str, ...]:
    """Infer the response methods from the name of the function's second parameter."""
    name = "".join([*inspect.signature(function).parameters][1:2])
    if "decision" in name:
        return (DECISION_FUNCTION,)
    if "prob" in name:
        return (PREDICT_PROBA,)
    return SCORE_METHODS if "score" in name else (PREDICT,)


def _get_defaults(function: Callable[..., Any]) -> dict[str, Any]:
    """Return each parameter's default, or None, with the keywords of a `functools.partial`."""
    parameters = inspect.signature(function).parameters.values()
    defaults = {p.name: None if p.default is p.empty else p.default for p in parameters}
    return defaults | getattr(function, "keywords", {})


def _get_weights(defaults: Mapping[str, Any], rows: PredictionSet) -> dict[str, Floats]:
    if rows.weights is None or "sample_weight" not in defaults:
        return {}
    return {"sample_weight": rows.weights}


def _needs_numbered_classes(defaults: Mapping[str, Any], rows: PredictionSet) -> bool:
    """Return whether `pos_label` has scikit-learn's default, 1 or None, and no label is 1."""
    if rows.labels is None or 1 in rows.labels.tolist() or defaults.get("labels") is not None:
        return False
    return "pos_label" in defaults and defaults["pos_label"] in (1, None)


def _encode_classes(rows: PredictionSet) -> Array | None:
    """Return 1 for the positive class and 0 for the other; of more classes, their sorted index."""
    if rows.labels is None:
        return None
    if rows.positive_class is None:
        return np.argsort(np.argsort(rows.labels))
    return (np.arange(2) == rows.positive_class) * 1
