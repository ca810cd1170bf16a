"""Out-of-fold predictions by response method, with the further fits that some metrics need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.evaluation.fold_runner import Splitter, score_folds
from biasvar.evaluation.retention import limit_retention
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses, RowRetention
from biasvar.metrics.base import Metric
from biasvar.metrics.prediction_set import DECISION_FUNCTION, PREDICT, PREDICT_PROBA, PredictionSet

# By response method. `y_score` holds that method's output, and is None for `predict`.
type Responses = dict[str, PredictionSet]


def split_by_method(predictions: PredictionSet, has_probabilities: bool) -> Responses:
    """`has_probabilities` says whether the scores are those of predict_proba."""
    # Metrics read `y_score`, so the jackknife need not copy `y_proba` for each subset.
    without_scores = replace(predictions, y_proba=None, y_score=None)
    responses = {PREDICT: without_scores}
    scores = predictions.y_proba if predictions.y_score is None else predictions.y_score
    if scores is not None and np.isfinite(scores).all():
        method = PREDICT_PROBA if has_probabilities else DECISION_FUNCTION
        responses[method] = replace(without_scores, y_score=scores, response_method=method)
    return responses


def select_response(
    metric: Metric, predictions: PredictionSet, has_probabilities: bool, positive_class: int | None
) -> PredictionSet | None:
    """Return what `metric` reads, or None if `predictions` lack it."""
    responses = split_by_method(predictions, has_probabilities)
    method = metric.select_response_method(responses)
    return replace(responses[method], positive_class=positive_class) if method else None


@dataclass(frozen=True, eq=False)
class ResponseCollector:
    candidates: CandidateSet
    data: Dataset
    splitter: Splitter
    stage: str
    # Receives the failures and notes of any further fits.
    log: BlockLog

    def collect(
        self, metrics: Sequence[Metric], out_of_fold: Mapping[str, OutOfFoldLosses] | None = None
    ) -> dict[str, Responses]:
        """Return the responses by label. Without `out_of_fold`, the candidates are fitted first."""
        if out_of_fold is None:
            out_of_fold = self._cross_validate(self.candidates, self.stage)
        responses = {
            label: split_by_method(losses.get_predictions(), self._has_probabilities(label))
            for label, losses in out_of_fold.items()
        }
        if labels := [label for label in responses if self.needs_decisions(label, metrics)]:
            for label, decisions in self._predict_decisions(labels).items():
                responses[label][DECISION_FUNCTION] = decisions
        return responses

    def _cross_validate(self, candidates: CandidateSet, stage: str) -> dict[str, OutOfFoldLosses]:
        # Limited for all candidates, so that a subset of them retains the same rows.
        retention = limit_retention(RowRetention.from_row_count(len(self.data)), self.candidates)
        scores = score_folds(candidates, self.data, self.splitter, stage, retention, self.log)
        return {label: fold_scores.out_of_fold for label, fold_scores in scores.items()}

    def _predict_decisions(self, labels: Sequence[str]) -> dict[str, PredictionSet]:
        """Refit these candidates for decision_function's values. Non-finite ones are omitted."""
        candidates = self.candidates.with_decisions(labels)
        decisions = {}
        for label, losses in self._cross_validate(candidates, f"{self.stage}-decisions").items():
            predictions = losses.get_predictions()
            if predictions.y_score is not None and np.isfinite(predictions.y_score).all():
                decisions[label] = replace(
                    predictions, y_proba=None, response_method=DECISION_FUNCTION
                )
        return decisions

    def _has_probabilities(self, label: str) -> bool:
        grid, index = self.candidates.locate(label)
        return self.candidates.output_spec.probabilities or grid.has_predict_proba(index)

    def needs_decisions(self, label: str, metrics: Sequence[Metric]) -> bool:
        """Return whether a metric prefers decision_function to the retained probabilities."""
        if not any(metric.response_methods[0] == DECISION_FUNCTION for metric in metrics):
            return False
        if not self._has_probabilities(label):
            return False  # the first fits retained decision_function's values
        grid, index = self.candidates.locate(label)
        return hasattr(grid.build_estimator(index), DECISION_FUNCTION)
