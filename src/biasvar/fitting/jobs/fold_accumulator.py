"""The accumulator for cross-validation."""

import math
from dataclasses import dataclass

import numpy as np

from biasvar.fitting.jobs.out_of_fold import BatchOutputs, OutOfFoldLosses
from biasvar.fitting.jobs.row_accumulator import RowAccumulator
from biasvar.metrics.stats import moments
from biasvar.metrics.stats.moments import Summary
from biasvar.metrics.stats.pairing import BucketLosses
from biasvar.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class FoldScores:
    """One candidate's cross-validation results."""

    error: float
    standard_error: float
    # The effective sample size, allowing for weights and clusters.
    effective_count: float
    train_error: float
    accuracy: float | None
    paired: BucketLosses | None
    out_of_fold: OutOfFoldLosses

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.error + self.standard_error)


class FoldAccumulator(RowAccumulator):
    def update(
        self, rows: Ints, outputs: BatchOutputs, losses: Floats, fold_ids: int | Ints
    ) -> Summary:
        """Summarize the test `rows`, whose `losses` have shape (n_candidates, n_rows)."""
        if outputs.zero_one_losses is None:
            return self._summarize(rows, losses[None], outputs, fold_ids)
        return self._summarize(rows, np.stack([losses, outputs.zero_one_losses]), outputs, fold_ids)

    @staticmethod
    def add_train_error(summary: Summary, weighted_error: Floats) -> Summary:
        """Add a block's term of each candidate's training error. Merging sums the terms."""
        return {**summary, "train_errors": weighted_error}

    def finish(self, summary: Summary) -> list[FoldScores]:
        means = moments.finalize_moments(summary, self.n_test_clusters)
        errors, *error_rates = means.mean.tolist()
        standard_errors = means.standard_error[0].tolist()
        out_of_fold = self._extract_out_of_fold(summary, len(errors))
        return [
            FoldScores(
                errors[candidate_index],
                standard_errors[candidate_index],
                means.effective_count,
                train_error,
                1 - error_rates[0][candidate_index] if error_rates else None,
                BucketLosses.from_summary(summary, candidate_index),
                out_of_fold[candidate_index],
            )
            for candidate_index, train_error in enumerate(summary["train_errors"].tolist())
        ]
