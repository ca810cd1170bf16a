"""Measuring each candidate's metrics on its out-of-fold predictions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.fold_splitter import count_test_rows
from biasvar.data.splitters.merged_folds import merge_folds
from biasvar.data.splitters.splits import FoldSplitter
from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.evaluation.fold_runner import Splitter
from biasvar.evaluation.scoring.metric_notes import (
    build_fold_notes,
    build_refit_notes,
    build_result_notes,
)
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.scoring.responses import ResponseCollector, Responses
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.base import Measurement, Metric
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers.within_folds import measure_within_folds
from biasvar.metrics.stats.intervals import Estimate
from biasvar.metrics.stats.one_standard_error import Choice, Score, choose_candidate
from biasvar.utils.errors import InputError, Note, format_list


@dataclass(frozen=True, eq=False)
class MetricScores:
    """One candidate's metrics, by name."""

    estimates: dict[str, Estimate] = field(default_factory=dict)
    measurements: dict[str, Measurement] = field(default_factory=dict)

    def add(self, metric: Metric, measurement: Measurement, estimate: Estimate) -> None:
        self.measurements[metric.name] = measurement
        self.estimates[metric.name] = estimate

    def to_selection_score(self, metric: Metric, loss_score: Score) -> Score:
        """Return `loss_score` with `metric`, converted so that lower is better, as its error."""
        measurement = self.measurements[metric.name]
        error, paired = metric.to_loss(measurement)
        error = error if math.isfinite(error) else math.inf
        return Score(error, measurement.standard_error, paired, loss_score.complexity)


def select_by_metric(
    metric_scores: Mapping[str, MetricScores], metric: Metric, loss_scores: Mapping[str, Score]
) -> Choice:
    """Select the simplest candidate that ties with the best `metric`."""
    scores = {
        label: metric_scores[label].to_selection_score(metric, loss_score)
        for label, loss_score in loss_scores.items()
    }
    if all(score.error == math.inf for score in scores.values()):
        measurement = next(iter(metric_scores.values())).measurements[metric.name]
        reason = measurement.undefined_reason or "it is not finite"
        raise InputError(
            f"{metric.name} is undefined for every candidate, as {reason}. Choose by another."
        )
    choice = choose_candidate(scores, 0.0)
    best_value = metric_scores[choice.best].estimates[metric.name].value
    return replace(choice, threshold=metric.convert_loss_to_value(choice.threshold, best_value))


def evaluate_metrics(
    metric_set: MetricSet,
    candidates: CandidateSet,
    data: Dataset,
    splitter: Splitter,
    stage: str,
    out_of_fold: Mapping[str, OutOfFoldLosses],
) -> tuple[dict[str, MetricScores], list[Note]]:
    """Return the metrics of each candidate in `out_of_fold`, and notes on them.

    Candidates are refitted if a metric needs decision_function or larger folds.
    """
    scores = {label: MetricScores() for label in out_of_fold}
    if not (metrics := metric_set.metrics):
        return scores, []
    per_fold = metric_set.select_per_fold(next(iter(out_of_fold.values())).get_predictions())
    merged_folds = merge_folds(data, splitter, candidates.options.seed) if per_fold else None
    collector = ResponseCollector(candidates, data, splitter, stage, BlockLog())
    responses = _collect_responses(collector, metrics, per_fold, merged_folds, out_of_fold)
    for metric in metrics:
        check_response_method(metric, responses[metric.name])

    for label, candidate_scores in scores.items():
        evaluator = MetricEvaluator(data, splitter, metric_set.positive_index, per_fold, label)
        for metric in metrics:
            by_method = responses[metric.name].get(label, {})
            candidate_scores.add(metric, *evaluator.measure(metric, [by_method]))
    measurements = {label: scores[label].measurements for label in scores}
    return scores, [
        *build_fold_notes(per_fold, splitter, merged_folds),
        *build_result_notes(metrics, merged_folds or splitter, measurements),
        *build_refit_notes(collector.log, out_of_fold),
    ]


def find_refitting_metrics(
    metric_set: MetricSet,
    candidates: CandidateSet,
    data: Dataset,
    splitter: Splitter,
    out_of_fold: Mapping[str, OutOfFoldLosses],
) -> list[Metric]:
    """Return the metrics for which `evaluate_metrics` would refit candidates."""
    per_fold = metric_set.select_per_fold(next(iter(out_of_fold.values())).get_predictions())
    is_merged = bool(per_fold and merge_folds(data, splitter, candidates.options.seed))
    collector = ResponseCollector(candidates, data, splitter, "", BlockLog())
    return [
        metric
        for metric in metric_set.metrics
        if (is_merged and metric in per_fold)
        or any(collector.needs_decisions(label, [metric]) for label in out_of_fold)
    ]


def _collect_responses(
    collector: ResponseCollector,
    metrics: Sequence[Metric],
    per_fold: Sequence[Metric],
    merged_folds: FoldSplitter | None,
    out_of_fold: Mapping[str, OutOfFoldLosses],
) -> dict[str, dict[str, Responses]]:
    """Return responses by metric name and label. Those of `per_fold` use any `merged_folds`."""
    unmerged = [metric for metric in metrics if not (merged_folds and metric in per_fold)]
    by_label = collector.collect(unmerged, out_of_fold)
    responses = {metric.name: by_label for metric in unmerged}
    if merged_folds:
        collector = replace(collector, splitter=merged_folds, stage=f"{collector.stage}-merged")
        by_label = collector.collect(per_fold)
        responses |= {metric.name: by_label for metric in per_fold}
    return responses


def check_response_method(metric: Metric, by_label: Mapping[str, Responses]) -> None:
    if by_label and not any(map(metric.select_response_method, by_label.values())):
        methods = " or ".join(metric.response_methods)
        raise InputError(f"{metric.name} needs {methods}, which {format_list(by_label)} lacks.")


@dataclass(frozen=True, eq=False)
class MetricEvaluator:
    """Measures the metrics of one candidate, which `label` names in error messages."""

    data: Dataset
    splitter: Splitter
    positive_index: int | None
    per_fold_metrics: Sequence[Metric]
    label: str
    # Metrics that read the same responses share one PredictionSet, which caches its sort order.
    _concatenated: dict[tuple[PredictionSet, ...], PredictionSet] = field(default_factory=dict)

    def measure(
        self, metric: Metric, fold_responses: Sequence[Responses]
    ) -> tuple[Measurement, Estimate]:
        """Measure `metric`. `fold_responses` cover separate folds, possibly of different models."""
        if (predictions := self._select_predictions(metric, fold_responses)) is None:
            reason = f"the model has no {' or '.join(metric.response_methods)}"
            return Measurement.make_undefined(reason), Estimate.from_exact(math.nan)
        is_per_fold = metric in self.per_fold_metrics
        try:
            with np.errstate(all="ignore"):
                if is_per_fold:
                    measurement = measure_within_folds(metric, predictions)
                else:
                    measurement = metric.measure(predictions)
        except (AttributeError, ValueError) as error:  # what scikit-learn's scorers raise
            reason = str(error).strip().partition("\n")[0].replace("_Replay", "The model")
            message = f"{metric.name} cannot be measured for {self.label}: {reason}"
            raise InputError(message) from error
        if metric.is_sum:  # count each test row once, despite repeated splits or a subsample
            row_count = len(predictions) / (len(predictions.fold_subsets) if is_per_fold else 1)
            measurement = measurement.scale(count_test_rows(self.data, self.splitter) / row_count)
        return measurement, metric.compute_interval(measurement, predictions)

    def _select_predictions(
        self, metric: Metric, fold_responses: Sequence[Responses]
    ) -> PredictionSet | None:
        """Concatenate the responses that `metric` reads. Return None if a fold lacks them."""
        key = tuple(
            responses[method]
            for responses in fold_responses
            if (method := metric.select_response_method(responses))
        )
        if len(key) < len(fold_responses):
            return None
        if key not in self._concatenated:
            predictions = PredictionSet.concatenate(key)
            self._concatenated[key] = replace(predictions, positive_class=self.positive_index)
        return self._concatenated[key]
