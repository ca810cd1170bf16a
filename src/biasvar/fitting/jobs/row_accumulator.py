"""The base class of the accumulators over a table's out-of-fold rows."""

from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.fitting.jobs.out_of_fold import BatchOutputs, OutOfFoldLosses, RowRetention
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats import moments
from biasvar.metrics.stats.moments import Summary
from biasvar.metrics.stats.pairing import sum_by_bucket
from biasvar.utils.arrays import Array, Floats, Ints

# Merging adds the first group of summary arrays, and concatenates the second on the last axis.
SUMMED_KEYS = ("train_errors", "sizes", "buckets")
CANDIDATE_KEYS = ("predictions", "predicted_classes", "dispersions", "scores")
CONCATENATED_KEYS = ("rows", "losses", "fold_ids", *CANDIDATE_KEYS)


@dataclass(frozen=True, eq=False)
class RowAccumulator:
    data: Dataset
    # These two are as in `FoldSplitter`.
    cluster_ids: Ints | None
    n_test_clusters: int
    retention: RowRetention

    def _summarize(
        self,
        rows: Ints,
        values: Floats,
        outputs: BatchOutputs,
        fold_ids: int | Ints,
        dispersions: Floats | None = None,
    ) -> Summary:
        """Summarize `values`, of shape (n_measures, n_candidates, n_rows), with the loss first."""
        weights = None if self.data.weights is None else self.data.weights[rows]
        cluster_ids = None if self.cluster_ids is None else self.cluster_ids[rows]
        summary = dict(moments.summarize_moments(values, weights, cluster_ids))
        if self.retention.pairing:
            summary["buckets"] = self._sum_by_bucket(rows, values[0], weights)
        return summary | self._retain_rows(rows, values[0], outputs, fold_ids, dispersions)

    def _sum_by_bucket(self, rows: Ints, losses: Floats, weights: Floats | None) -> Floats:
        if self.cluster_ids is None:
            return sum_by_bucket(losses, weights, rows, len(self.data))
        cluster_count = int(self.cluster_ids.max()) + 1
        return sum_by_bucket(losses, weights, self.cluster_ids[rows], cluster_count)

    def _retain_rows(
        self,
        rows: Ints,
        losses: Floats,
        outputs: BatchOutputs,
        fold_ids: int | Ints,
        dispersions: Floats | None,
    ) -> dict[str, Array]:
        """Return the per-row arrays that `retention` asks for, with the rows on the last axis."""
        if self.retention.row_mask is None:
            return {}
        is_retained = self.retention.row_mask[rows]
        retained = slice(None) if is_retained.all() else is_retained
        summary: dict[str, Array] = {"rows": rows[retained], "losses": losses[:, retained]}
        if self.retention.predictions:
            summary["fold_ids"] = np.broadcast_to(fold_ids, len(rows))[retained]
            arrays = (outputs.predictions, outputs.predicted_classes, dispersions, outputs.scores)
            for key, array in zip(CANDIDATE_KEYS, arrays, strict=True):
                if array is not None:
                    summary[key] = np.moveaxis(array[:, retained], 1, -1)
        return summary

    @staticmethod
    def merge(first: Summary, second: Summary) -> Summary:
        merged = dict(moments.merge_moments(first, second)) if "mean" in first else {}
        for key in first:
            if key in SUMMED_KEYS:
                merged[key] = first[key] + second[key]
            elif key in CONCATENATED_KEYS:
                merged[key] = np.concatenate([first[key], second[key]], axis=-1)
        return merged

    def _extract_out_of_fold(self, summary: Summary, candidate_count: int) -> list[OutOfFoldLosses]:
        """Return each candidate's retained losses and predictions."""
        if "rows" not in summary:
            return [OutOfFoldLosses(np.zeros(0, int), np.zeros(0))] * candidate_count
        rows = summary["rows"]
        if "predictions" not in summary:
            return [OutOfFoldLosses(rows, losses) for losses in summary["losses"]]
        # All candidates share these arrays of targets, weights and groups.
        targets = PredictionSet.from_targets(self.data, rows, self.cluster_ids)
        out_of_fold = []
        for index, losses in enumerate(summary["losses"]):
            response, classes, dispersions, scores = (
                summary[key][index].T if key in summary else None for key in CANDIDATE_KEYS
            )
            predictions = replace(
                targets,
                y_pred=summary["predictions"][index] if classes is None else classes,
                y_proba=None if classes is None else response,
                y_score=scores,
                fold_ids=summary["fold_ids"],
            )
            out_of_fold.append(OutOfFoldLosses(rows, losses, predictions, dispersions))
        return out_of_fold
