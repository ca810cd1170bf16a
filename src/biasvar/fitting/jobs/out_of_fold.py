"""Per-row results of a job: which rows to retain, and the losses that are retained for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.metrics.losses import ZERO_ONE
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet, average_repeats, find_first_repeats
from biasvar.utils.arrays import Array, Floats, Ints

MAX_RETAINED_VALUES = 20_000_000


@dataclass(frozen=True, eq=False)
class RowRetention:
    """What an accumulator retains of the test rows, besides their mean loss."""

    # Loss sums by bucket, which allow paired comparisons on all rows in constant memory.
    pairing: bool = False
    # The rows whose individual losses are retained.
    row_mask: Array | None = None
    # Whether the predictions for those rows are retained too.
    predictions: bool = False

    @classmethod
    def from_row_count(cls, n_rows: int, pairing: bool = False) -> RowRetention:
        """Retain the losses and predictions of all `n_rows` rows."""
        return cls(pairing, np.ones(n_rows, bool), predictions=True)

    def limit_size(self, values_per_row: int) -> RowRetention:
        """Subsample `row_mask` evenly to stay within `MAX_RETAINED_VALUES`."""
        if self.row_mask is None:
            return self
        requested_rows = np.flatnonzero(self.row_mask)
        stride = len(requested_rows) * values_per_row // MAX_RETAINED_VALUES + 1
        row_mask = np.zeros_like(self.row_mask)
        row_mask[requested_rows[::stride]] = True
        return replace(self, row_mask=row_mask)


NO_RETENTION = RowRetention()


@dataclass(frozen=True, eq=False)
class BatchOutputs:
    """An engine's outputs for a batch of test rows, shaped (n_candidates, n_rows[, n_classes])."""

    predictions: Floats
    # For classification: the 0-1 loss of each model's `predict`, and the class that it returned.
    zero_one_losses: Floats | None = None
    predicted_classes: Ints | None = None
    # The scores for ranking metrics, where they differ from `predictions`.
    scores: Floats | None = None

    @classmethod
    def concatenate(cls, batches: Sequence[BatchOutputs]) -> BatchOutputs:
        by_field = zip(*(vars(batch).values() for batch in batches), strict=True)
        arrays: list[Any] = [None if a[0] is None else np.concatenate(a, axis=1) for a in by_field]
        return cls(*arrays)

    @classmethod
    def from_votes(
        cls, predictions: Floats, votes: Floats, y: Array, scores: Floats | None = None
    ) -> BatchOutputs:
        """Build a classifier's outputs. `votes` holds its predicted classes, one-hot encoded."""
        return cls(predictions, ZERO_ONE.compute_losses(votes, y), votes.argmax(axis=-1), scores)


@dataclass(frozen=True, eq=False)
class OutOfFoldLosses:
    """One candidate's losses on the retained rows, for paired comparisons with other candidates.

    A row that was tested in several repeats occurs once for each.
    """

    row_indices: Ints
    losses: Floats
    # The predictions behind the losses, if they were retained.
    predictions: PredictionSet | None = None
    # The disagreement between fits to subsets, which is proportional to the row's variance.
    dispersions: Floats | None = None

    @classmethod
    def from_predictions(cls, predictions: PredictionSet, loss: Loss) -> OutOfFoldLosses:
        return cls(predictions.row_indices, predictions.compute_losses(loss), predictions)

    def get_predictions(self) -> PredictionSet:
        """Return the predictions, which the job must have been asked to retain."""
        assert self.predictions is not None
        return self.predictions

    def select_first_repeat(self) -> OutOfFoldLosses:
        """Return each row's first loss and prediction, sorted by row."""
        indices = find_first_repeats(self.row_indices)
        predictions = None if self.predictions is None else self.predictions.take(indices)
        return OutOfFoldLosses(self.row_indices[indices], self.losses[indices], predictions)

    def aggregate_by_row(self) -> tuple[Ints, Floats]:
        """Return the sorted distinct rows, and each one's mean loss."""
        return np.unique(self.row_indices), average_repeats(self.row_indices, self.losses)

    def align_losses(self, other: OutOfFoldLosses) -> tuple[Ints, Floats, Floats]:
        """Return the rows that both candidates were tested on, and each one's losses there."""
        rows, losses = self.aggregate_by_row()
        other_rows, other_losses = other.aggregate_by_row()
        common_rows, indices, other_indices = np.intersect1d(rows, other_rows, return_indices=True)
        return common_rows, losses[indices], other_losses[other_indices]

    def estimate_row_variances(self, mean_variance: float) -> PredictionSet:
        """Return the predictions with `variances`: the dispersions, scaled to `mean_variance`."""
        assert self.dispersions is not None
        predictions = self.get_predictions()
        _, first_repeats, inverse = np.unique(
            self.row_indices, return_index=True, return_inverse=True
        )
        weights = None if predictions.weights is None else predictions.weights[first_repeats]
        dispersions = average_repeats(self.row_indices, self.dispersions)
        mean_dispersion = np.average(dispersions, weights=weights)
        if 0 < mean_dispersion < np.inf:
            variances = dispersions * (mean_variance / mean_dispersion)
        else:
            variances = np.full_like(dispersions, mean_variance)
        return replace(predictions, variances=variances[inverse])
