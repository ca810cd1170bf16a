"""Per-fit callbacks: measuring each model of a table job before it is discarded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.splits import TrainingSet, concatenate_rows
from biasvar.fitting.engines.base import Engine, Fit
from biasvar.metrics.losses.base import Loss
from biasvar.utils.arrays import Array, Floats, Ints, iter_chunks


@dataclass(frozen=True, eq=False)
class FittedSplit:
    """An engine's candidates fitted to one training set. Indices refer to the rows of `data`."""

    engine: Engine
    # `fit.predict` takes tables like `data.X`, which is a float matrix if the engine needs one.
    data: Dataset
    fit: Fit
    training: TrainingSet
    test_indices: Ints
    # False for a fit to only a subset of a fold's training rows.
    is_fold_fit: bool = True

    @property
    def train_indices(self) -> Ints:
        return concatenate_rows(self.training)

    def compute_train_error(self, loss: Loss, max_rows: int | None = None) -> Floats:
        """Return each candidate's mean loss on up to `max_rows` evenly spaced training rows."""
        if self.fit.squared_train_error is not None and loss.is_quadratic:
            return self.fit.squared_train_error
        rows = self.train_indices
        if max_rows is not None:
            rows = rows[:: len(rows) // max_rows + 1]
        weighted_loss = np.zeros(len(self.engine.grid))
        total_weight = 0.0
        for chunk in self.make_chunks(len(rows)):
            sample = self.data.take(rows[chunk])
            weights = np.ones(len(sample)) if sample.weights is None else sample.weights
            losses = loss.compute_losses(loss.prepare(self.fit.predict(sample.X)), sample.y)
            weighted_loss += losses @ weights
            total_weight += weights.sum()
        return weighted_loss / total_weight

    def make_chunks(self, n_rows: int) -> list[slice]:
        """Return slices that divide `n_rows` rows into chunks to predict one at a time."""
        candidate_count = len(self.engine.grid)
        if self.engine.needs_numeric_input:
            return list(iter_chunks(n_rows, candidate_count + self.data.X.shape[1]))
        # A call to an estimator's `predict` has a fixed cost, so only memory limits a chunk.
        return list(iter_chunks(n_rows, candidate_count // 8))


# Called after each fit, wherever the block runs. It must be deterministic and picklable, and return
# numeric arrays under the same names each time. The job concatenates them along their last axis,
# in block order, and saves them in checkpoints.
type FitCallback = Callable[[FittedSplit], Mapping[str, Array]]


@dataclass(frozen=True)
class TrainErrorCallback:
    """Returns training errors under `name`, with shape (n_candidates, n_fits) once merged."""

    name: str
    loss: Loss
    max_rows: int | None = None
    fold_fits_only: bool = False

    def __call__(self, split: FittedSplit) -> Mapping[str, Array]:
        if self.fold_fits_only and not split.is_fold_fit:
            return {self.name: np.zeros((len(split.engine.grid), 0))}
        return {self.name: split.compute_train_error(self.loss, self.max_rows)[:, None]}
