"""Nested cross-validation: the error of a selection, on folds that took no part in it."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from biasvar.data.splitters.fold_splitter import build_default_splitter
from biasvar.data.splitters.merged_folds import merge_folds
from biasvar.data.splitters.splits import FoldSplitter, Split, concatenate_rows
from biasvar.evaluation.cross_validation import CrossValidationResults
from biasvar.evaluation.fold_runner import run_fold_jobs
from biasvar.evaluation.outcomes import convert_log_to_notes
from biasvar.evaluation.retention import build_selection_retention
from biasvar.evaluation.scoring.metric_evaluation import MetricEvaluator
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.scoring.responses import ResponseCollector, Responses
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.fold_accumulator import FoldScores
from biasvar.fitting.jobs.out_of_fold import NO_RETENTION, RowRetention
from biasvar.metrics.prediction_set import PREDICT, PredictionSet
from biasvar.metrics.stats.intervals import (
    DEFAULT_OVERFIT_FRACTION,
    Estimate,
    compute_error_interval,
)
from biasvar.results.rows import flatten_estimates
from biasvar.results.validation_record import NestedCVError
from biasvar.utils.seeds import derive_seed


class _OuterResults(NamedTuple):
    scores: FoldScores
    # By outer fold. `responses` is empty without metrics.
    selected_labels: list[str]
    responses: list[Responses]


def estimate_outer_error(
    comparison: TableComparison, cv: object, n_folds: int, metrics: MetricSet
) -> NestedCVError:
    """Repeat the selection by `cv` inside `n_folds` outer folds, and score it on their tests."""
    folds = build_default_splitter(comparison.data, n_folds, derive_seed(comparison.seed, "outer"))
    scores, selected_labels, responses = _run_outer_folds(comparison, cv, folds, metrics)
    error = compute_error_interval(
        scores.error,
        scores.standard_error,
        scores.effective_count,
        DEFAULT_OVERFIT_FRACTION,
        comparison.loss.misclassification_cost,
    )
    outer_error = NestedCVError(*error, tuple(selected_labels))
    if not metrics.metrics:
        return outer_error
    estimates = _estimate_metrics(comparison, cv, folds, metrics, responses)
    return NestedCVError.from_mapping({**outer_error, **flatten_estimates(estimates)})


def _estimate_metrics(
    comparison: TableComparison,
    cv: object,
    folds: FoldSplitter,
    metrics: MetricSet,
    responses: list[Responses],
) -> dict[str, Estimate]:
    predictions = PredictionSet.concatenate([by_method[PREDICT] for by_method in responses])
    per_fold = metrics.select_per_fold(predictions)
    per_fold_responses = responses
    if per_fold and (merged := merge_folds(comparison.data, folds, comparison.seed)):
        per_fold_responses = _run_outer_folds(comparison, cv, merged, metrics, "merged-").responses
    evaluator = MetricEvaluator(
        comparison.data, folds, metrics.positive_index, per_fold, "the selection"
    )
    estimates = {}
    for metric in metrics.metrics:
        metric_responses = per_fold_responses if metric in per_fold else responses
        _, estimates[metric.name] = evaluator.measure(metric, metric_responses)
    return estimates


def _run_outer_folds(
    comparison: TableComparison,
    cv: object,
    folds: FoldSplitter,
    metrics: MetricSet,
    stage_prefix: str = "",
) -> _OuterResults:
    data = comparison.data
    retention = RowRetention.from_row_count(len(data)) if metrics.metrics else NO_RETENTION
    selected_labels, summaries, responses = [], [], []
    meter, fold_count = comparison.candidates.options.meter, len(folds.splits)
    meter.expect_stages(fold_count)
    for index, split in enumerate(folds.splits):
        meter.start_stage(f"Outer fold {index + 1} of {fold_count}", weight=1)
        best = _select_on_split(comparison, cv, split, metrics, f"{stage_prefix}inner-{index}")
        selected_labels.append(best)
        selected = metrics.prepare_candidates(comparison.candidates.select_candidate(best, data))
        outer_fold = replace(folds, splits=(split,))
        stage = f"{stage_prefix}outer-{index}"
        [job], [result] = run_fold_jobs(selected, data, outer_fold, stage, retention)
        convert_log_to_notes(result.log, has_successes=not result.log.failures)
        summaries.append(result.summary)
        if metrics.metrics:
            out_of_fold = {best: job.finish(result.summary)[0].out_of_fold}
            collector = ResponseCollector(selected, data, outer_fold, stage, BlockLog())
            by_label = collector.collect(metrics.metrics, out_of_fold)
            responses.append(_set_fold_id(by_label[best], index))
    [scores] = job.finish(reduce(job.merge, summaries))
    return _OuterResults(scores, selected_labels, responses)


def _select_on_split(
    comparison: TableComparison, cv: object, split: Split, metrics: MetricSet, stage: str
) -> str:
    """Return the label of the candidate that `cv` selects on the training rows of `split`."""
    selection_metrics = (metrics.selection_metric,) if metrics.selection_metric else ()
    metrics = replace(metrics, metrics=selection_metrics)
    training_data = comparison.data.take_subset(concatenate_rows(split.train))
    inner = metrics.prepare_comparison(replace(comparison, data=training_data))
    retention = build_selection_retention(comparison.candidates)
    return CrossValidationResults.compute(inner, cv, stage, retention, metrics).select_best().best


def _set_fold_id(responses: Responses, fold_id: int) -> Responses:
    """Renumber an outer fold's predictions, as each is run separately as fold 0."""
    return {
        method: replace(predictions, fold_ids=np.full(len(predictions), fold_id))
        for method, predictions in responses.items()
    }
