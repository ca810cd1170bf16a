"""The metrics that one call measures beside the loss."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.metrics.base import Metric
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers.metric_lookup import (
    DEFAULT_BINARY_METRICS,
    collect_metrics_by_name,
    get_metric_name,
    infer_positive_class,
    resolve_metric,
)
from biasvar.metrics.scorers.within_folds import has_unequal_base_rates
from biasvar.results.run_info import RunInfo

PROBED_ROW_COUNT = 2000


@dataclass(frozen=True, eq=False)
class MetricSet:
    metrics: tuple[Metric, ...] = ()
    # The one among them that selects a candidate, or None if the loss does.
    selection_metric: Metric | None = None
    # In binary classification, the index of the positive class.
    positive_index: int | None = None

    @classmethod
    def from_arguments(
        cls, comparison: TableComparison, requested: object, by: object = None
    ) -> MetricSet:
        """Resolve an entry point's `metrics` (here `requested`) and `by` arguments."""
        data = comparison.data
        positive_index = infer_positive_class(data.y, data.labels)
        if requested is None:
            has_probabilities = comparison.candidates.output_spec.probabilities
            requested = DEFAULT_BINARY_METRICS * (positive_index is not None and has_probabilities)
        specs = collect_metrics_by_name(requested)
        selection_name = ""
        if by is not None and by not in ("error", comparison.loss.name):
            selection_name = next(
                (n for n, spec in specs.items() if spec is by), get_metric_name(by)
            )
            specs.setdefault(selection_name, by)
        if not specs:
            return cls()
        perfect = _build_perfect_predictions(data, positive_index)
        metrics = {name: resolve_metric(name, spec, perfect) for name, spec in specs.items()}
        return cls(tuple(metrics.values()), metrics.get(selection_name), positive_index)

    def drop_metrics(self, dropped: Collection[Metric]) -> MetricSet:
        metrics = tuple(metric for metric in self.metrics if metric not in dropped)
        selection_metric = None if self.selection_metric in dropped else self.selection_metric
        return replace(self, metrics=metrics, selection_metric=selection_metric)

    def prepare_candidates(self, candidates: CandidateSet) -> CandidateSet:
        """Switch to engines that give ranking scores, if a metric needs what 0-1 loss omits."""
        output_spec = candidates.output_spec
        lacks_scores = output_spec.labels is not None and not output_spec.probabilities
        if lacks_scores and any(metric.needs_scores for metric in self.metrics):
            return candidates.with_scores()
        return candidates

    def prepare_comparison(self, comparison: TableComparison) -> TableComparison:
        """Apply `prepare_candidates` to the candidates of `comparison`."""
        candidates = self.prepare_candidates(comparison.candidates)
        if candidates is comparison.candidates:
            return comparison  # with its cached properties
        return replace(comparison, candidates=candidates)

    def select_per_fold(self, predictions: PredictionSet) -> list[Metric]:
        """Return the metrics that are averaged over folds, and not pooled.

        Predicted classes are comparable between folds unless the folds' base rates differ.
        """
        metrics = [metric for metric in self.metrics if metric.compares_rows]
        if predictions.labels is None or all(metric.needs_scores for metric in metrics):
            return metrics
        assert predictions.fold_ids is not None
        if has_unequal_base_rates(predictions.fold_ids, predictions.y_true):
            return metrics
        return [metric for metric in metrics if metric.needs_scores]

    def annotate_run(self, run: RunInfo, data: Dataset) -> RunInfo:
        """Add the metrics' names and the positive class to `run`."""
        if not self.metrics:
            return run
        run = replace(run, metrics=tuple(metric.name for metric in self.metrics))
        if data.labels is None or self.positive_index is None:
            return run
        return replace(run, positive=data.labels[self.positive_index])


NO_METRICS = MetricSet()


def _build_perfect_predictions(data: Dataset, positive_index: int | None) -> PredictionSet:
    """Build exact predictions for a sample with every class, on which to probe a user's metric."""
    rows = np.arange(0, len(data), len(data) // PROBED_ROW_COUNT + 1)
    if data.labels is not None:
        rows = np.union1d(rows, np.unique(data.y, return_index=True)[1])
    return replace(PredictionSet.from_targets(data, rows), positive_class=positive_index)
