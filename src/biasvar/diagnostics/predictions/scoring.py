"""The error and the metrics of given predictions, and paired comparisons with other predictions."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from biasvar.data.splitters.splits import FoldSplitter, Split
from biasvar.diagnostics.predictions.inputs import PredictedTable
from biasvar.diagnostics.remedies.ranking import PairedRatio
from biasvar.evaluation.baseline import compute_baseline_losses
from biasvar.evaluation.scoring.metric_evaluation import MetricEvaluator, check_response_method
from biasvar.evaluation.scoring.metric_notes import build_result_notes
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.scoring.responses import split_by_method
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import Estimate, compute_error_interval
from biasvar.metrics.stats.moments import MeanEstimate, estimate_mean
from biasvar.results.findings_record import BaselineGain
from biasvar.results.prediction_record import GIVEN_LABEL
from biasvar.results.rows import Row
from biasvar.utils.arrays import Floats, Ints
from biasvar.utils.errors import Note


def score_predictions(table: PredictedTable, metrics: MetricSet) -> tuple[Row, Sequence[Note]]:
    """Return the row of the error and `metrics`, and notes on any that are undefined."""
    predictions, loss = table.predictions, table.comparison.loss
    means = compute_means(predictions, predictions.row_indices, predictions.compute_losses(loss))
    error = compute_error_interval(
        float(means.mean),
        float(means.standard_error),
        means.effective_count,
        0.0,
        loss.misclassification_cost,
    )
    row = Row(GIVEN_LABEL, None, None, *error)
    if predictions.labels is not None:
        is_correct = predictions.y_pred == predictions.y_true
        row = row.with_values(accuracy=np.average(is_correct, weights=predictions.weights))

    responses = split_by_method(predictions, table.format.has_probabilities)
    one_test_set = FoldSplitter((Split((), predictions.row_indices),), "", None, len(predictions))
    data = table.comparison.data
    evaluator = MetricEvaluator(data, one_test_set, metrics.positive_index, (), GIVEN_LABEL)
    measurements = {}
    for metric in metrics.metrics:
        check_response_method(metric, {GIVEN_LABEL: responses})
        measurements[metric.name], estimate = evaluator.measure(metric, [responses])
        row = row.with_estimates({metric.name: estimate})
    return row, build_result_notes(metrics.metrics, one_test_set, {GIVEN_LABEL: measurements})


def score_baseline(table: PredictedTable) -> tuple[float, BaselineGain]:
    """Return the error of the best constant, and the fraction that the predictions remove."""
    predictions, loss = table.predictions, table.comparison.loss
    losses = compute_baseline_losses(table.comparison.data, loss, slice(None))
    gain = _estimate_gain_over(predictions, losses, loss)
    return float(np.average(losses, weights=predictions.weights)), BaselineGain(*gain)


def estimate_gain(new: PredictionSet, old: PredictionSet, loss: Loss) -> Estimate:
    """Return the fraction of the error of `old` that `new` removes, on the same rows."""
    return _estimate_gain_over(new, old.compute_losses(loss), loss)


def _estimate_gain_over(new: PredictionSet, old_losses: Floats, loss: Loss) -> Estimate:
    new_losses = OutOfFoldLosses.from_predictions(new, loss)
    old = OutOfFoldLosses(new.row_indices, old_losses)
    return PairedRatio.from_losses(new_losses, old, partial(compute_means, new)).estimate_gain()


def compute_means(predictions: PredictionSet, rows: Ints, values: Floats) -> MeanEstimate:
    """Average `values` at `rows`, with the weights and groups of the sorted `predictions`."""
    subset = predictions.take(np.searchsorted(predictions.row_indices, rows))
    return estimate_mean(values, subset.weights, subset.groups)
