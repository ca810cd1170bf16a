"""The error and the mean residual in subgroups of the rows, such as periods or groups."""

from dataclasses import dataclass

import numpy as np

from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.subgroup_means import Subgroups
from biasvar.utils.arrays import Floats, Ints

# The fields of a `SubgroupError`.
type SubgroupFields = tuple[int, float, float, float, float, float, float]


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """One prediction for each tested row, with its loss and its residual."""

    predictions: PredictionSet
    loss: Loss
    losses: Floats
    residuals: Floats
    # In classification, the class whose indicator minus its probability is the residual.
    residual_class: str | None

    @classmethod
    def from_predictions(cls, predictions: PredictionSet, loss: Loss) -> ScoredRows:
        losses, residuals = predictions.compute_losses(loss), predictions.residuals
        if (labels := predictions.labels) is None:
            return cls(predictions, loss, losses, residuals[:, 0], None)
        # The positive one of two classes, or else the one with the largest residuals.
        order = np.argsort(labels if len(labels) <= 2 else np.square(residuals).sum(axis=0))
        class_index = int(order[-1])
        return cls(predictions, loss, losses, residuals[:, class_index], str(labels[class_index]))

    def summarize(self, subgroups: Subgroups, indices: Ints) -> list[SubgroupFields]:
        """Return the row count, error and mean residual of the subgroups `indices`."""
        errors = subgroups.estimate_errors(self.losses, indices, self.loss.misclassification_cost)
        residuals = subgroups.estimate_means(self.residuals, indices)
        row_counts = subgroups.row_counts[indices].tolist()
        return [
            (row_count, *error, *residual)
            for row_count, error, residual in zip(row_counts, errors, residuals, strict=True)
        ]
