"""The accumulator for fits on subsets of each fold."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from biasvar.data.splitters.subset_splitter import (
    FOLD_LEVEL,
    HALF_LEVEL,
    OVERLAP_LEVEL,
    QUARTER_LEVEL,
)
from biasvar.fitting.jobs.out_of_fold import BatchOutputs, OutOfFoldLosses
from biasvar.fitting.jobs.row_accumulator import RowAccumulator
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats import moments
from biasvar.metrics.stats.moments import Summary
from biasvar.metrics.stats.pairing import BucketLosses
from biasvar.utils.arrays import Array, Floats, Ints

# Approximate factors that put each subset level's disagreement on the scale of the halves'.
DISAGREEMENT_SCALES = {HALF_LEVEL: 1.0, QUARTER_LEVEL: 0.5, OVERLAP_LEVEL: 4.0}


@dataclass(frozen=True, eq=False)
class SubsetScores:
    """One candidate's results. Each array has a value per subset level, or NaN if fits failed."""

    sizes: Floats
    errors: Floats
    error_standard_errors: Floats
    disagreements: Floats
    disagreement_standard_errors: Floats
    train_errors: Floats
    # How much the quarters' central prediction improves on a single quarter.
    pooling_gain: float
    pooling_standard_error: float
    # The remaining fields describe the fits to the folds' full training sets.
    misclassification_rate: float
    effective_count: float
    paired: BucketLosses | None
    out_of_fold: OutOfFoldLosses

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.errors[FOLD_LEVEL])


@dataclass(frozen=True, eq=False)
class SubsetMeasurements:
    """Per-row measurements, of shape (n_candidates, n_rows), in lists by subset level."""

    sizes: list[float]
    errors: list[Floats]
    disagreements: list[Floats]
    train_errors: list[Floats]
    pooling_gains: Floats
    # The outputs of the fits to the folds' full training sets.
    outputs: BatchOutputs

    @classmethod
    def from_predictions(
        cls,
        predictions_by_level: list[Floats],
        y: Array,
        loss: Loss,
        sizes: list[float],
        train_errors: list[Floats],
        outputs: BatchOutputs,
    ) -> SubsetMeasurements:
        """Measure predictions of shape (n_sets, n_candidates, n_rows[, n_classes]) per level."""
        prepared = [loss.prepare(predictions) for predictions in predictions_by_level]
        errors = [loss.compute_losses(predictions, y).mean(axis=0) for predictions in prepared]
        disagreements = [_compute_disagreement(predictions, loss) for predictions in prepared]
        central = loss.apply_inverse_link(loss.apply_link(prepared[QUARTER_LEVEL]).mean(axis=0))
        gains = errors[QUARTER_LEVEL] - loss.compute_losses(central, y)
        return cls(sizes, errors, disagreements, train_errors, gains, outputs)

    def combine_disagreements(self) -> Floats:
        """Return the sum of the levels' scaled disagreements, since each rests on few fits."""
        terms = (
            scale * self.disagreements[subset_level]
            for subset_level, scale in DISAGREEMENT_SCALES.items()
        )
        return np.asarray(sum(np.nan_to_num(term, posinf=0.0) for term in terms))


def _compute_disagreement(predictions: Floats, loss: Loss) -> Floats:
    """Return the mean disagreement over all pairs of training sets, or NaN for a single set."""
    pairs = [loss.compute_disagreement(*pair) for pair in combinations(predictions, 2)]
    return np.mean(pairs, axis=0) if pairs else np.full(predictions.shape[1:3], np.nan)


class SubsetAccumulator(RowAccumulator):
    def update(self, rows: Ints, measurements: SubsetMeasurements, fold_ids: Ints) -> Summary:
        outputs = measurements.outputs
        # Regression has no zero-one loss, so the error stands in to keep one layout.
        zero_one_losses = outputs.zero_one_losses
        if zero_one_losses is None:
            zero_one_losses = measurements.errors[FOLD_LEVEL]
        by_level = [*measurements.errors, *measurements.disagreements]
        values = np.stack([*by_level, measurements.pooling_gains, zero_one_losses])
        dispersions = measurements.combine_disagreements()
        return {
            **self._summarize(rows, values, outputs, fold_ids, dispersions),
            "train_errors": np.array(measurements.train_errors),
            "sizes": np.array(measurements.sizes),
        }

    def finish(self, summary: Summary) -> list[SubsetScores]:
        means = moments.finalize_moments(summary, self.n_test_clusters)
        n_levels = len(summary["sizes"])
        values = np.where(np.isfinite(means.mean + means.standard_error), means.mean, np.nan)
        by_candidate = zip(values.T, means.standard_error.T, strict=True)
        # The indices of the measures, in the order in which `update` stacks them.
        errors, disagreements, pooling, zero_one = np.s_[:n_levels, n_levels:-2, -2, -1]
        out_of_fold = self._extract_out_of_fold(summary, values.shape[1])
        return [
            SubsetScores(
                sizes=summary["sizes"],
                errors=value[errors],
                error_standard_errors=standard_error[errors],
                disagreements=value[disagreements],
                disagreement_standard_errors=standard_error[disagreements],
                train_errors=summary["train_errors"][:, candidate_index],
                pooling_gain=float(value[pooling]),
                pooling_standard_error=float(standard_error[pooling]),
                misclassification_rate=float(value[zero_one]),
                effective_count=means.effective_count,
                paired=BucketLosses.from_summary(summary, candidate_index),
                out_of_fold=out_of_fold[candidate_index],
            )
            for candidate_index, (value, standard_error) in enumerate(by_candidate)
        ]
