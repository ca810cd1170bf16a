"""A remedy's effect on each metric, from a paired comparison on the same rows."""

import math
from collections.abc import Iterator

import numpy as np

from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.scoring.responses import select_response
from biasvar.metrics.base import FOLD_OVERLAP_INFLATION, Measurement, Metric
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers.within_folds import measure_within_folds
from biasvar.metrics.stats.intervals import Estimate, get_t_quantile
from biasvar.results.advice_record import MetricEffect


def measure_effects(
    metrics: MetricSet, new: PredictionSet, old: PredictionSet, has_probabilities: bool
) -> Iterator[MetricEffect]:
    """Yield the effect on each metric that is defined for both, on the rows that both predict."""
    if not metrics.metrics:
        return
    new, old = new.select_first_repeat(), old.select_first_repeat()
    _, new_indices, old_indices = np.intersect1d(
        new.row_indices, old.row_indices, return_indices=True
    )
    old = old.take(old_indices)
    new = old.with_outputs(new.take(new_indices))
    per_fold = metrics.select_per_fold(old)
    for metric in metrics.metrics:
        before, after = (
            _measure_metric(
                metric,
                select_response(metric, one, has_probabilities, metrics.positive_index),
                is_per_fold=metric in per_fold,
            )
            for one in (old, new)
        )
        if math.isfinite(before.value + after.value):
            difference = Measurement(after.value - before.value, after.influence - before.influence)
            quantile = get_t_quantile(len(difference.influence) - 1)
            half_width = quantile * FOLD_OVERLAP_INFLATION * difference.standard_error
            change = Estimate.from_half_width(difference.value, half_width, -math.inf)
            yield MetricEffect(metric.name, before.value, after.value, *change)


@np.errstate(all="ignore")
def _measure_metric(
    metric: Metric, rows: PredictionSet | None, *, is_per_fold: bool
) -> Measurement:
    if rows is None:
        return Measurement.make_undefined("the model lacks its response method")
    try:
        return measure_within_folds(metric, rows) if is_per_fold else metric.measure(rows)
    except ValueError as error:  # these rows may lack a class
        return Measurement.make_undefined(str(error))


def compute_metric_gain(metric: Metric, effect: MetricEffect) -> Estimate:
    """Return the fraction of the metric's shortfall that `effect` removes."""
    before = metric.compute_shortfall(effect.before)
    changes = effect.change, effect.change_low, effect.change_high
    value, *bounds = (
        (before - metric.compute_shortfall(effect.before + change)) / (abs(before) or 1.0)
        for change in changes
    )
    return Estimate(value, min(bounds), max(bounds))
