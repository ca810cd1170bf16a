"""The job that fits candidates to fresh training sets drawn from a problem."""

import math

import numpy as np

from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.round_sampler import RoundBatch, RoundSampler
from biasvar.fitting.engines.base import Engine, Fit, RoundPredictions
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.execution.job import FitJob
from biasvar.fitting.jobs.clipping import MIN_CLASS_PROBABILITY, report_clipping
from biasvar.fitting.jobs.round_accumulator import RoundAccumulator, RoundComponents
from biasvar.metrics.stats.moments import Summary
from biasvar.utils.arrays import Floats
from biasvar.utils.seeds import derive_seed

MAX_PREDICTIONS_PER_BLOCK = 2**19
# The limit for a batch predictor, whose predictions are rarely computed one by one.
MAX_BATCH_PREDICTIONS = 2**22


class RoundJob(FitJob[RoundComponents]):
    """Each block draws a range of rounds, fits them and predicts at the fixed test `points`."""

    def __init__(
        self, engine: Engine, draws: RoundSampler, points: Dataset, accumulator: RoundAccumulator
    ) -> None:
        self.engine = engine
        self.draws = draws
        self.accumulator = accumulator
        self.problem = draws.problem
        self.X = (points.numeric if engine.needs_numeric_input else points).X
        is_quadratic = accumulator.loss.is_quadratic
        self.batch_predictor = engine.make_batch_predictor(self.X) if is_quadratic else None
        predictions_per_candidate = math.prod(accumulator.truth.shape) * accumulator.n_seeds
        self.predictions_per_round = len(engine.grid) * predictions_per_candidate
        max_predictions = (
            MAX_BATCH_PREDICTIONS if self.batch_predictor else MAX_PREDICTIONS_PER_BLOCK
        )
        max_rounds = max(max_predictions // self.predictions_per_round, 1)
        rounds_per_block = min(engine.get_rounds_per_block(draws.n_rounds), max_rounds)
        self.blocks = draws.split_rounds(rounds_per_block)

    def __len__(self) -> int:
        return len(self.blocks)

    @property
    def values_per_block(self) -> int:
        return len(self.blocks[0]) * (self.predictions_per_round + self.draws.n_train)

    def compute(self, block_index: int, log: BlockLog) -> Summary:
        batch = self.draws.draw(self.blocks[block_index])
        if self.batch_predictor:
            return self._summarize_batch(batch.rounds, self.batch_predictor(batch, log))
        predictions, score_sums = self._fit_rounds(batch, log)
        self._report_clipping(predictions, log)
        return {**self.accumulator.update(batch.rounds, predictions), **score_sums}

    def _summarize_batch(self, rounds: range, fits: RoundPredictions) -> Summary:
        n_seeds = self.accumulator.n_seeds
        # Coefficients are faster than predictions if there are far fewer terms than this.
        size = min(len(rounds), len(self.X))
        if n_seeds == 1 and fits.terms is not None and 2 * len(fits.terms) < size:
            summary = self.accumulator.update_linear(rounds, fits.coefficients, fits.terms)
        else:
            predictions = fits.compute_predictions()
            if n_seeds > 1:  # These fits use no seed, so every seed gives the same predictions.
                predictions = predictions.repeat(n_seeds, 0)
            summary = self.accumulator.update(rounds, predictions)
        return {**summary, "train_error": fits.squared_train_errors.sum(axis=0)}

    def _fit_rounds(self, batch: RoundBatch, log: BlockLog) -> tuple[Floats, dict[str, Floats]]:
        """Fit each round with each seed. Return the predictions, and the scores' sums."""
        n_seeds = self.accumulator.n_seeds
        seeds = [self.draws.seed]
        seeds += [derive_seed(self.draws.seed, "seed", index) for index in range(1, n_seeds)]
        predictions = []
        scores = []
        for seed in seeds:
            for sample, fit in self.engine.fit_draws(batch, seed, log):
                predictions.append(fit.predict(self.X))
                scores.append(self._score_fit(sample, fit, predictions[-1]))
        # The accumulator expects the seeds of a round to be adjacent.
        order = np.arange(len(predictions)).reshape(n_seeds, -1).T.flat
        score_sums = {
            key: np.sum([score[key] for score in scores], axis=0) / n_seeds for key in scores[0]
        }
        return np.stack([predictions[index] for index in order]), score_sums

    def _score_fit(self, sample: Sample, fit: Fit, test_predictions: Floats) -> Summary:
        """Return each candidate's training error, and for classification its test accuracy."""
        loss = self.accumulator.loss
        train_error = fit.squared_train_error
        if train_error is None or not loss.is_quadratic:
            train_error = loss.compute_losses(loss.prepare(fit.predict(sample.X)), sample.y).mean(
                axis=1
            )
        scores = {"train_error": train_error}
        if self.engine.output_spec.labels is not None:
            votes = self.engine.predict_votes(fit, self.X, test_predictions)
            scores["accuracy"] = np.vecdot(votes, self.accumulator.truth).mean(axis=-1)
        return scores

    def _report_clipping(self, predictions: Floats, log: BlockLog) -> None:
        loss = self.accumulator.loss
        if loss.needs_positive:
            report_clipping(predictions.min(axis=0), loss, self.engine, log)
        elif loss.min_probability:
            can_occur = self.accumulator.truth > MIN_CLASS_PROBABILITY
            report_clipping(predictions.min(axis=0)[:, can_occur], loss, self.engine, log)

    def merge(self, first: Summary, second: Summary) -> Summary:
        return self.accumulator.merge(first, second)

    def finish(self, summary: Summary) -> list[RoundComponents]:
        return self.accumulator.finish(summary)
