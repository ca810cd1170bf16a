"""The tested old rows and the new rows in one set of arrays, which all estimates are made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.data.values.operations import encode_values
from biasvar.diagnostics.shift.features import PooledFeature
from biasvar.diagnostics.shift.old_errors import OldErrors
from biasvar.diagnostics.shift.tables import ShiftTables, get_weights
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.influence import TwoSampleDesign
from biasvar.metrics.stats.intervals import FOLD_INFLATION
from biasvar.utils.arrays import Array, Floats, Ints

# The robust tests clip the losses at this quantile of the old ones, but no lower than this many
# times the old error, so that the errors on a rare class still count.
CLIP_QUANTILE, MIN_CLIP_RATIO = 0.97, 3.0


@dataclass(frozen=True, eq=False)
class PooledRows:
    """The old rows come first."""

    design: TwoSampleDesign
    loss: Loss
    # Values, or a probability or vote for each class.
    response: Floats
    # Values or class indices. Without `has_new_targets`, those of the new rows are meaningless.
    y: Array
    has_new_targets: bool
    features: list[PooledFeature]
    seed: int

    @classmethod
    def from_predictions(
        cls,
        tables: ShiftTables,
        old_errors: OldErrors,
        new_response: Floats,
        new_cluster_ids: Ints | None,
        features: list[PooledFeature],
    ) -> PooledRows:
        """Pool the rows. `features` have all the rows of both tables."""
        old, loss, new_count = old_errors.damaged, tables.comparison.loss, len(tables.new)
        old_ids = old.row_indices
        if old_errors.folds.cluster_ids is not None:
            old_ids = old_errors.folds.cluster_ids[old_ids]
        new_ids = np.arange(new_count) if new_cluster_ids is None else new_cluster_ids
        weights = old.effective_weights, get_weights(tables.new)
        design = TwoSampleDesign(
            is_new=np.arange(len(old) + new_count) >= len(old),
            weights=np.concatenate([part / part.sum() for part in weights]),
            cluster_ids=encode_values(np.concatenate([old_ids, old_ids.max() + 1 + new_ids])),
            old_inflation=FOLD_INFLATION,
        )
        rows = list_pooled_rows(tables, old_errors)
        if len(rows) < len(tables.old) + new_count:
            features = [feature.take(rows) for feature in features]
        response = np.concatenate([loss.prepare(old.response), new_response])
        y = np.concatenate([old.y_true, tables.new.y])
        return cls(
            design, loss, response, y, tables.has_new_targets, features, tables.comparison.seed
        )

    def without_rows(self, mask: Array) -> PooledRows:
        """Return these rows with a weight of 0 where `mask` is true."""
        old, new = self.design.split_weights(self.design.weights * ~mask)
        return replace(self, design=replace(self.design, weights=old + new))

    @cached_property
    def losses(self) -> Floats:
        """The losses, which are NaN for new rows without targets."""
        with np.errstate(all="ignore"):
            losses = self.loss.compute_losses(self.response, self.y)
        return losses if self.has_new_targets else np.where(self.design.is_new, np.nan, losses)

    @cached_property
    def old_error(self) -> float:
        is_old = ~self.design.is_new
        return float(self.design.weights[is_old] @ self.losses[is_old])

    @cached_property
    def clipped_losses(self) -> Floats:
        limit = float(np.quantile(self.losses[~self.design.is_new], CLIP_QUANTILE))
        return np.minimum(self.losses, max(limit, MIN_CLIP_RATIO * self.old_error) or np.inf)

    @cached_property
    def residuals(self) -> Floats:
        """Actual minus predicted, with a column for each class, or one column for regression."""
        if self.response.ndim == 1:
            return np.asarray(self.y - self.response)[:, None]
        return np.asarray(np.eye(self.response.shape[1])[self.y] - self.response)

    @cached_property
    def loss_per_squared_residual(self) -> float:
        """The factor that converts a mean squared residual to the units of the loss."""
        variance = float(self.design.old_weights @ np.square(self.residuals).sum(axis=1))
        return self.old_error / variance if variance else 1.0

    @cached_property
    def prediction_columns(self) -> Floats:
        """A few columns that summarize the model's output, and so help to predict its loss."""
        if self.response.ndim == 1:
            return self.response[:, None]
        frequent_classes = np.argsort(-self.response.mean(axis=0))[:4][:-1]
        confidence = self.loss.compute_noise(self.response)
        return np.column_stack([confidence, self.response[:, frequent_classes]])

    @property
    def pair_count(self) -> float:
        """The effective sample size of a difference between the tables."""
        old_count, new_count = self.design.effective_counts
        return 1 / (1 / old_count + 1 / new_count)


def list_pooled_rows(tables: ShiftTables, old_errors: OldErrors) -> Ints:
    """Return the indices of the pooled rows among all the rows of both tables."""
    new_rows = len(tables.old) + np.arange(len(tables.new))
    return np.concatenate([old_errors.predictions.row_indices, new_rows])
