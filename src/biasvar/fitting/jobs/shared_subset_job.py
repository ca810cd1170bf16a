"""The job that fits each training set of a `SharedSubsetSplitter` once, with its accumulator."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.data.splitters.shared_subset_splitter import CYCLIC_OVERLAP_RATIO, SharedSubsetSplitter
from biasvar.data.splitters.splits import count_rows
from biasvar.data.splitters.subset_splitter import FIXED_LEVEL_COUNT, FOLD_LEVEL, OVERLAP_LEVEL
from biasvar.fitting.engines.base import Engine
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.callbacks import FitCallback, FittedSplit, TrainErrorCallback
from biasvar.fitting.jobs.out_of_fold import BatchOutputs, RowRetention
from biasvar.fitting.jobs.subset_accumulator import (
    SubsetAccumulator,
    SubsetMeasurements,
    SubsetScores,
)
from biasvar.fitting.jobs.table_job import TableJob
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.moments import Summary
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.seeds import derive_seed

_TRAIN_ERROR_NAME = "full_fit_train_error"


@dataclass(frozen=True, eq=False)
class SubsetPredictions:
    """Some candidates' out-of-fold predictions for `splitter.test_indices`."""

    splitter: SharedSubsetSplitter
    # For each subset level, an array of shape (n_sets, n_candidates, n_rows[, n_classes]).
    subset_levels: list[Floats]
    # These two describe the fits to the folds' full training sets.
    outputs: BatchOutputs
    train_errors: Floats

    def select_candidates(self, candidate_indices: slice) -> SubsetPredictions:
        arrays: list[Any] = [
            None if array is None else array[candidate_indices]
            for array in vars(self.outputs).values()
        ]
        subset_levels = [predictions[:, candidate_indices] for predictions in self.subset_levels]
        train_errors = self.train_errors[candidate_indices]
        return SubsetPredictions(self.splitter, subset_levels, BatchOutputs(*arrays), train_errors)

    @np.errstate(all="ignore")  # The NaN of a failed candidate propagates through the sums.
    def compute_scores(self, loss: Loss) -> list[SubsetScores]:
        data, folds = self.splitter.data, self.splitter.folds
        retention = RowRetention.from_row_count(len(data), pairing=True)
        accumulator = SubsetAccumulator(data, folds.cluster_ids, folds.n_test_clusters, retention)
        test_counts = [len(split.test) for split in folds.splits]
        fold_ids = np.repeat(np.arange(len(test_counts)), test_counts)
        summary = accumulator.update(self.splitter.test_indices, self._measure(loss), fold_ids)
        return accumulator.finish(summary)

    def _measure(self, loss: Loss) -> SubsetMeasurements:
        """Compute the errors and disagreements, with NaN for the levels that were not fitted."""
        splitter = self.splitter
        sizes = [
            float(np.mean([count_rows(training) for sets in by_fold for training in sets]))
            for by_fold in zip(*splitter.subset_levels, strict=True)
        ]
        missing_count = FIXED_LEVEL_COUNT - len(self.subset_levels)
        measurements = SubsetMeasurements.from_predictions(
            self.subset_levels + [np.full_like(self.subset_levels[0], np.nan)] * missing_count,
            splitter.data.y[splitter.test_indices],
            loss,
            sizes + [np.nan] * missing_count,
            [self.train_errors] + [self.train_errors * np.nan] * (FIXED_LEVEL_COUNT - 1),
            self.outputs,
        )
        if splitter.is_cyclic:
            measurements.disagreements[OVERLAP_LEVEL] *= CYCLIC_OVERLAP_RATIO
        return measurements


class SharedSubsetJob(TableJob[SubsetScores]):
    """Block i fits `splitter.training_sets[i]`, and predicts for every fold that uses that set.

    Every array of a summary has the rows or fits on its last axis, so merging is concatenation.
    """

    # Enough training rows to detect overfitting, where the training error itself is not reported.
    max_train_error_rows = 2000

    def __init__(
        self,
        engine: Engine,
        splitter: SharedSubsetSplitter,
        loss: Loss,
        seed: int,
        callbacks: Sequence[FitCallback] = (),
    ) -> None:
        train_error = TrainErrorCallback(
            _TRAIN_ERROR_NAME, loss, self.max_train_error_rows, fold_fits_only=True
        )
        super().__init__(engine, splitter.data, loss, seed, (train_error, *callbacks))
        self.splitter = splitter

    def __len__(self) -> int:
        return len(self.splitter.training_sets)

    def get_block_size(self, block_index: int) -> float:
        return count_rows(self.splitter.training_sets[block_index])

    def find_blocks(self, truncated: SharedSubsetSplitter) -> list[int]:
        """Return the indices of the blocks that `truncated`, a part of `splitter`, needs."""
        needed = set(truncated.training_sets)
        return [i for i, training in enumerate(self.splitter.training_sets) if training in needed]

    def truncate(self, fold_count: int, level_count: int) -> Self:
        """Return a job that only finishes the merged blocks of these leading folds and levels."""
        truncated = copy(self)
        truncated.splitter = self.splitter.truncate(fold_count, level_count)
        return truncated

    def compute(self, block_index: int, log: BlockLog) -> Summary:
        splits = self.splitter.folds.splits
        training = self.splitter.training_sets[block_index]
        fold_indices = self.splitter.find_folds(training)
        test_indices = np.concatenate([splits[index].test for index in fold_indices])
        is_fold_fit = block_index < len(splits)
        log.location = f"fold {fold_indices[0] + 1}"
        # A model that fails on a small subset may still work on the full training set.
        fit_log = log if is_fold_fit else BlockLog(notes=log.notes)
        fit = self.fit(training, derive_seed(self.seed, "fit", block_index), fit_log)
        fitted = FittedSplit(self.engine, self.data, fit, training, test_indices, is_fold_fit)
        return self._predict(fitted, self.data.take(test_indices), log) | self.run_callbacks(fitted)

    def _predict(self, fitted: FittedSplit, test: Sample, log: BlockLog) -> dict[str, Array]:
        """Return the predictions, and for a full fit also any predicted classes and scores."""
        predictions = fitted.fit.predict(test.X)
        empty = np.zeros((len(predictions), 0), int)
        arrays = {"predictions": predictions, "zero_one_losses": empty, "predicted_classes": empty}
        if fitted.fit.rank:
            arrays["scores"] = predictions[:, :0]
        if fitted.is_fold_fit:
            self.report_clipping(predictions, test.y, log)
            outputs = self.collect_outputs(fitted.fit, test, predictions)
            arrays |= {name: array for name, array in vars(outputs).items() if array is not None}
        return {name: np.moveaxis(array, 1, -1) for name, array in arrays.items()}

    def merge(self, first: Summary, second: Summary) -> Summary:
        return {key: np.concatenate([first[key], second[key]], axis=-1) for key in first}

    def collect_predictions(
        self, summary: Summary, candidate_indices: slice = slice(None)
    ) -> SubsetPredictions:
        """Arrange the merged `summary` by subset level, for the given candidates."""

        def get_array(name: str) -> Array:
            return np.moveaxis(summary[name][candidate_indices], -1, 1)

        subset_levels = self._group_by_level(get_array("predictions"))
        outputs = BatchOutputs(subset_levels[FOLD_LEVEL][0])
        if self.splitter.data.labels is not None:
            outputs = replace(
                outputs,
                zero_one_losses=get_array("zero_one_losses"),
                predicted_classes=get_array("predicted_classes"),
                scores=get_array("scores") if "scores" in summary else None,
            )
        train_errors = self.get_callback_array(summary, _TRAIN_ERROR_NAME)[candidate_indices]
        return SubsetPredictions(self.splitter, subset_levels, outputs, train_errors.mean(axis=1))

    def _group_by_level(self, predictions: Floats) -> list[Floats]:
        """Rearrange `predictions` from block order into one array per subset level."""
        splitter = self.splitter
        # Each block predicted for all the folds that were planned, even if they did not finish.
        planned, fitted_sets = splitter.untruncated or splitter, set(splitter.training_sets)
        pairs = [
            (training, fold_index)
            for training in planned.training_sets
            if training in fitted_sets
            for fold_index in planned.find_folds(training)
        ]
        ends = np.cumsum([len(planned.folds.splits[fold_index].test) for _, fold_index in pairs])
        by_pair = dict(zip(pairs, np.split(predictions, ends[:-1], axis=1), strict=True))
        subset_levels = []
        for sets_by_fold in zip(*splitter.subset_levels, strict=True):
            by_fold = [
                [by_pair[training, fold_index] for training in training_sets]
                for fold_index, training_sets in enumerate(sets_by_fold)
            ]
            subset_levels.append(np.concatenate(by_fold, axis=2))
        return subset_levels

    def finish(self, summary: Summary) -> list[SubsetScores]:
        return self.collect_predictions(summary).compute_scores(self.loss)
