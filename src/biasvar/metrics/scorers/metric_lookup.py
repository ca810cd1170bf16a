"""Resolve and validate the `metrics` argument, before any model is fitted."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
lazy from sklearn.metrics import get_scorer, get_scorer_names

from biasvar.metrics.base import Metric
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers.builtin_metrics import CLASSIFICATION_METRICS, REGRESSION_METRICS
from biasvar.utils.arrays import Array
from biasvar.utils.errors import InputError, format_list
lazy from biasvar.metrics.scorers.user_metrics import build_function_metric, build_scorer_metric

DEFAULT_BINARY_METRICS = ("roc_auc", "average_precision")
_POSITIVE_LABELS = ("1", "1.0", "true", "yes", "y", "positive", "pos")
# The keys that a result row already has.
_RESERVED_NAMES = (
    "model", "value", "params", "n_train", "error", "train_error", "excess", "bias_sq", "variance",
    "noise",
)  # fmt: skip


def infer_positive_class(y: Array, labels: Array | None) -> int | None:
    """Return the index of the positive class of two: one such as 1 or "yes", or else the rarer."""
    if labels is None or len(labels) != 2:
        return None
    matches = [
        i for i, label in enumerate(labels) if str(label).strip().lower() in _POSITIVE_LABELS
    ]
    return matches[0] if len(matches) == 1 else int(np.bincount(y, minlength=2).argmin())


def get_metric_name(metric: Any) -> str:
    inner = getattr(metric, "func", getattr(metric, "_score_func", metric))
    name = metric if isinstance(metric, str) else getattr(inner, "__name__", type(inner).__name__)
    return "metric" if name == "<lambda>" else str(name)


def collect_metrics_by_name(metrics: object) -> dict[str, Any]:
    if isinstance(metrics, Mapping):
        return {str(name): metric for name, metric in metrics.items()}
    metrics_by_name: dict[str, Any] = {}
    specs = metrics if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    for metric in specs:
        if metrics_by_name.setdefault(name := get_metric_name(metric), metric) != metric:
            raise InputError(f"Two metrics are called {name}. Pass a dict of name -> metric.")
    return metrics_by_name


def resolve_metric(name: str, spec: Any, perfect: PredictionSet) -> Metric:
    """Build the metric for `spec`: a name, a scikit-learn scorer or a function.

    `perfect` holds perfect predictions for some of the table's rows, on which `spec` is tried.
    """
    if name.removesuffix("_low").removesuffix("_high") in _RESERVED_NAMES:
        raise InputError(f"A metric cannot be called {name}. Pass a dict of name -> metric.")
    is_classification = perfect.labels is not None
    task = "classification" if is_classification else "regression"
    builtin_metrics = CLASSIFICATION_METRICS if is_classification else REGRESSION_METRICS
    if isinstance(spec, str):
        if spec in builtin_metrics:
            return replace(builtin_metrics[spec], name=name)
        _check_scorer_name(spec, builtin_metrics, task)
    elif not callable(spec):
        raise InputError(f"A metric is a name or a function of (actual, predicted), not {spec!r}.")
    try:
        metric = _build_user_metric(name, spec, perfect)
    except (AttributeError, TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        if is_classification and f"{spec}_macro" in get_scorer_names():
            cause += f" Try {spec}_macro."
        raise InputError(f"The metric {name} fails on this {task} target: {cause}") from error
    if metric.scale == "proportion" and not is_classification:
        return replace(metric, scale="any")
    return metric


def _check_scorer_name(name: str, builtin_names: Collection[str], task: str) -> None:
    if name in CLASSIFICATION_METRICS | REGRESSION_METRICS:
        raise InputError(f"{name} is not a {task} metric. Use another, or set the task.")
    if name not in get_scorer_names():
        close_matches = difflib.get_close_matches(name, [*builtin_names, *get_scorer_names()])
        suggestions = format_list(dict.fromkeys([*close_matches, *builtin_names]))
        raise InputError(
            f"There is no metric {name!r}. Use {suggestions}, a scorer's name from scikit-learn, "
            "or a function."
        )


def _build_user_metric(name: str, spec: Any, perfect: PredictionSet) -> Metric:
    if isinstance(spec, str):
        metric = build_scorer_metric(spec, get_scorer(spec), perfect, is_named=True)
        return replace(metric, name=name)
    if hasattr(spec, "_score_func"):
        return build_scorer_metric(name, spec, perfect, is_named=False)
    return build_function_metric(name, spec, perfect)
