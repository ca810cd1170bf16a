"""The job that measures a learning curve at training sizes other than the shared subsets'."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.data.splitters.splits import TrainingSet, count_rows
from biasvar.data.splitters.subset_splitter import FIXED_LEVEL_COUNT, SubsetSplitter
from biasvar.fitting.engines.base import Engine
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.subset_accumulator import SubsetScores
from biasvar.fitting.jobs.table_job import TableJob
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats import moments
from biasvar.metrics.stats.moments import Summary
from biasvar.utils.arrays import Floats
from biasvar.utils.seeds import derive_seed


@dataclass(frozen=True, eq=False)
class SizeScores:
    """One candidate's measurements by training size, with NaN where its fits failed."""

    sizes: Floats
    errors: Floats
    error_standard_errors: Floats
    disagreements: Floats
    disagreement_standard_errors: Floats
    train_errors: Floats

    def append_to(self, scores: SubsetScores) -> SubsetScores:
        """Return `scores` with these sizes as further subset levels."""
        arrays: dict[str, Any] = {
            name: np.r_[getattr(scores, name), added] for name, added in vars(self).items()
        }
        return replace(scores, **arrays)


class TrainingSizeJob(TableJob[SizeScores]):
    """A block is one fold. Each size has two disjoint training sets, or one if two do not fit."""

    def __init__(self, engine: Engine, splitter: SubsetSplitter, loss: Loss) -> None:
        super().__init__(engine, splitter.data, loss, splitter.seed)
        self.splitter = splitter

    def __len__(self) -> int:
        return len(self.splitter.folds.splits)

    def compute(self, block_index: int, log: BlockLog) -> Summary:
        folds = self.splitter.folds
        rows = folds.splits[block_index].test
        test = self.data.take(rows)
        # A failure at a small size leaves NaN there, and does not exclude the candidate.
        fit_log = BlockLog(notes=log.notes)
        sets_by_size = self.splitter.build_subset_levels(block_index)[FIXED_LEVEL_COUNT:]
        measurements = [
            self._measure_size(training_sets, test, (block_index, level), fit_log)
            for level, training_sets in enumerate(sets_by_size, FIXED_LEVEL_COUNT)
        ]
        losses, disagreements, train_errors = map(np.array, zip(*measurements, strict=True))
        sizes = np.array([np.mean([*map(count_rows, sets)]) for sets in sets_by_size])
        cluster_ids = None if folds.cluster_ids is None else folds.cluster_ids[rows]
        weights = None if self.data.weights is None else self.data.weights[rows]
        return {
            **moments.summarize_moments(np.stack([losses, disagreements]), weights, cluster_ids),
            "train_errors": train_errors / len(self),
            "sizes": sizes / len(self),
        }

    def _measure_size(
        self, training_sets: list[TrainingSet], test: Sample, key: tuple[int, int], log: BlockLog
    ) -> tuple[Floats, Floats, Floats]:
        """Return losses and disagreements by candidate and row, and training errors."""
        fits = [
            self.fit(training, derive_seed(self.seed, "fit", *key, index), log)
            for index, training in enumerate(training_sets)
        ]
        predictions = self.loss.prepare(np.stack([fit.predict(test.X) for fit in fits]))
        losses = self.loss.compute_losses(predictions, test.y).mean(axis=0)
        disagreements = np.full_like(losses, np.nan)
        if len(fits) == 2:
            disagreements = self.loss.compute_disagreement(*predictions)
        return losses, disagreements, self.compute_train_error(fits[0], training_sets[0])

    def finish(self, summary: Summary) -> list[SizeScores]:
        means = moments.finalize_moments(summary, self.splitter.folds.n_test_clusters)
        values = np.where(np.isfinite(means.mean + means.standard_error), means.mean, np.nan)
        errors, disagreements = values
        error_standard_errors, disagreement_standard_errors = means.standard_error
        return [
            SizeScores(
                sizes=summary["sizes"],
                errors=errors[:, index],
                error_standard_errors=error_standard_errors[:, index],
                disagreements=disagreements[:, index],
                disagreement_standard_errors=disagreement_standard_errors[:, index],
                train_errors=summary["train_errors"][:, index],
            )
            for index in range(len(self.engine.grid))
        ]
