"""The jobs of cross-validation: k-fold and leave-one-out."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.splits import FoldSplitter, Partition
from biasvar.fitting.engines.base import Engine, Fit
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.callbacks import FitCallback, FittedSplit
from biasvar.fitting.jobs.fold_accumulator import FoldAccumulator, FoldScores
from biasvar.fitting.jobs.out_of_fold import BatchOutputs, RowRetention
from biasvar.fitting.jobs.table_job import TableJob
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.moments import Summary
from biasvar.utils.arrays import Floats, Ints
from biasvar.utils.seeds import derive_seed


class ValidationJob(TableJob[FoldScores]):
    accumulator: FoldAccumulator

    def finish(self, summary: Summary) -> list[FoldScores]:
        return self.accumulator.finish(summary)


class FoldJob(ValidationJob):
    """Cross-validation with one block per fold."""

    # The training error is measured on at most this many rows, or on all if it is None.
    max_train_error_rows: int | None = None

    def __init__(
        self,
        engine: Engine,
        data: Dataset,
        loss: Loss,
        seed: int,
        folds: FoldSplitter,
        retention: RowRetention,
        callbacks: Sequence[FitCallback] = (),
    ) -> None:
        super().__init__(engine, data, loss, seed, callbacks)
        self.folds = folds
        self.accumulator = FoldAccumulator(
            data, folds.cluster_ids, folds.n_test_clusters, retention
        )

    def __len__(self) -> int:
        return len(self.folds.splits)

    def compute(self, block_index: int, log: BlockLog) -> Summary:
        split = self.folds.splits[block_index]
        log.location = f"fold {block_index + 1}"
        fit = self.fit(split.train, derive_seed(self.seed, "fit", block_index), log)
        fitted = FittedSplit(self.engine, self.data, fit, split.train, split.test)
        # A cluster must not be split between chunks.
        has_clusters = self.folds.cluster_ids is not None
        chunks = [slice(None)] if has_clusters else fitted.make_chunks(len(split.test))
        summaries = (self._score_rows(fit, split.test[chunk], block_index, log) for chunk in chunks)
        summary = reduce(self.merge, summaries)
        train_error = fitted.compute_train_error(self.loss, self.max_train_error_rows)
        summary = self.accumulator.add_train_error(summary, train_error / len(self))
        return {**summary, **self.run_callbacks(fitted)}

    def _score_rows(self, fit: Fit, rows: Ints, fold_index: int, log: BlockLog) -> Summary:
        sample = self.data.take(rows)
        predictions = fit.predict(sample.X)
        outputs = self.collect_outputs(fit, sample, predictions)
        losses = self.compute_losses(predictions, sample.y, log)
        return self.accumulator.update(rows, outputs, losses, fold_index)


class LeaveOneOutJob(ValidationJob):
    """Leave-one-out cross-validation with a range of test rows per block."""

    def __init__(
        self,
        engine: Engine,
        data: Dataset,
        loss: Loss,
        seed: int,
        retention: RowRetention,
        callbacks: Sequence[FitCallback] = (),
    ) -> None:
        super().__init__(engine, data, loss, seed, callbacks)
        self.accumulator = FoldAccumulator(data, None, len(data), retention)

    def __len__(self) -> int:
        return -(-len(self.data) // self.prepared.rows_per_block)

    def compute(self, block_index: int, log: BlockLog) -> Summary:
        size = self.prepared.rows_per_block
        row_range = range(len(self.data))[block_index * size : (block_index + 1) * size]
        rows = np.arange(row_range.start, row_range.stop)
        outputs, callback_arrays = self._predict_rows(row_range, log)
        losses = self.compute_losses(outputs.predictions, self.data.y[rows], log)
        summary = self.accumulator.update(rows, outputs, losses, rows)
        # The training error is that of one fit to all rows, which the first block contributes.
        train_error = np.zeros(len(losses)) if block_index else self._score_full_fit(log)
        return {**self.accumulator.add_train_error(summary, train_error), **callback_arrays}

    def _predict_rows(self, rows: range, log: BlockLog) -> tuple[BatchOutputs, Summary]:
        """Return the out-of-fold outputs for `rows`, and the callbacks' arrays."""
        if self.data.labels is None and not self.callbacks:
            # An engine may compute these in closed form, without a fit per row.
            return BatchOutputs(self.prepared.predict_leave_one_out(rows, self.seed, log)), {}
        outputs = []
        callback_arrays: list[Summary] = []
        fits = self.prepared.fit_leave_one_out(rows, self.seed, log)
        for row, (X, fit) in zip(rows, fits, strict=True):
            outputs.append(self.collect_outputs(fit, Sample(X, self.data.y[[row]]), fit.predict(X)))
            if self.callbacks:
                training = (Partition(np.delete(np.arange(len(self.data)), row)),)
                fitted = FittedSplit(self.engine, self.data, fit, training, np.array([row]))
                callback_arrays.append(self.run_callbacks(fitted))
        merged = reduce(self.merge, callback_arrays) if callback_arrays else {}
        return BatchOutputs.concatenate(outputs), merged

    def _score_full_fit(self, log: BlockLog) -> Floats:
        log.location = "the fit to all rows"
        all_rows = (Partition(np.arange(len(self.data))),)
        fit = self.fit(all_rows, derive_seed(self.seed, "whole"), log)
        return self.compute_train_error(fit, all_rows)
