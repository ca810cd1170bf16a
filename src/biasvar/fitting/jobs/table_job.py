"""The base class of the jobs that fit and score training sets of one table."""

from collections.abc import Sequence

import numpy as np

from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.splits import TrainingSet, count_rows
from biasvar.fitting.engines.base import Engine, Fit
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.execution.job import FitJob
from biasvar.fitting.jobs.callbacks import FitCallback, FittedSplit
from biasvar.fitting.jobs.clipping import report_clipping
from biasvar.fitting.jobs.out_of_fold import BatchOutputs
from biasvar.fitting.jobs.row_accumulator import RowAccumulator
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.moments import Summary
from biasvar.utils.arrays import Array, Floats

# Separates the callbacks' arrays from the accumulator's in a summary.
_CALLBACK_PREFIX = "callback."


class TableJob[Scores](FitJob[Scores]):
    callbacks: Sequence[FitCallback]

    def __init__(
        self,
        engine: Engine,
        data: Dataset,
        loss: Loss,
        seed: int,
        callbacks: Sequence[FitCallback] = (),
    ) -> None:
        self.engine = engine
        self.loss = loss
        self.seed = seed
        self.callbacks = callbacks
        self.prepared = engine.prepare(data)
        self.data = self.prepared.data
        self.X = self.data.X

    @property
    def values_per_block(self) -> int:
        return len(self.data) * (len(self.engine.grid) + int(self.X.shape[-1])) // 5

    def merge(self, first: Summary, second: Summary) -> Summary:
        callback_arrays = {
            key: np.concatenate([first[key], second[key]], axis=-1)
            for key in first
            if key.startswith(_CALLBACK_PREFIX)
        }
        return {**RowAccumulator.merge(first, second), **callback_arrays}

    def run_callbacks(self, split: FittedSplit) -> dict[str, Array]:
        """Return the callbacks' arrays for one fit, as entries of a summary."""
        return {
            _CALLBACK_PREFIX + name: np.asarray(array)
            for callback in self.callbacks
            for name, array in callback(split).items()
        }

    @staticmethod
    def get_callback_array(summary: Summary, name: str) -> Array:
        """Return what a callback gave under `name`, concatenated over the fits in block order."""
        return summary[_CALLBACK_PREFIX + name]

    def fit(self, training: TrainingSet, seed: int, log: BlockLog) -> Fit:
        if count_rows(training):
            return self.prepared.fit(training, seed, log)
        for label in self.engine.grid.labels:
            log.record_failure(label, "no row is left to train on")
        train_errors = np.full(len(self.engine.grid), np.nan)
        return Fit(lambda X: self.engine.allocate_predictions(X.shape[0]), train_errors)

    def report_clipping(self, predictions: Floats, y: Array, log: BlockLog) -> None:
        if self.loss.needs_positive:
            report_clipping(predictions, self.loss, self.engine, log)
        elif self.loss.min_probability:
            report_clipping(predictions[:, np.arange(len(y)), y], self.loss, self.engine, log)

    def compute_losses(self, predictions: Floats, y: Array, log: BlockLog) -> Floats:
        """Return the losses with shape (n_candidates, n_test_rows), and report any clipping."""
        self.report_clipping(predictions, y, log)
        return self.loss.compute_losses(self.loss.prepare(predictions), y)

    def collect_outputs(self, fit: Fit, test: Sample, predictions: Floats) -> BatchOutputs:
        """Return `predictions`, and for classification also the predicted classes and scores."""
        if self.data.labels is None:
            return BatchOutputs(predictions)
        votes = self.engine.predict_votes(fit, test.X, predictions)
        scores = fit.rank(test.X) if fit.rank else None
        return BatchOutputs.from_votes(predictions, votes, test.y, scores)

    def compute_train_error(self, fit: Fit, training: TrainingSet) -> Floats:
        """Return each candidate's mean loss on the rows of `training`."""
        split = FittedSplit(self.engine, self.data, fit, training, np.zeros(0, int))
        return split.compute_train_error(self.loss)
