"""The blend's base estimators, cross-validated on shared subsets of one table.

One set of fits gives the reference for the noise, the blend's weights, and the scores of the
default models.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.subset_splitter import FOLD_LEVEL
from biasvar.evaluation.noise.estimation import NoiseEstimate, estimate_from_reference
from biasvar.fitting.engines.base import OutputSpec
from biasvar.fitting.jobs.out_of_fold import BatchOutputs
from biasvar.fitting.jobs.shared_subset_job import SharedSubsetJob, SubsetPredictions
from biasvar.fitting.jobs.subset_accumulator import SubsetScores
from biasvar.metrics.losses import BRIER, SQUARED
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.moments import Summary
from biasvar.models.builtin import BLEND, DEFAULT_MODELS, BuiltinGrid, is_blend
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.compute_budget import DEFAULT_BUDGET, ComputeBudget
from biasvar.utils.arrays import Array, Floats
lazy from biasvar.fitting.engines.blend import BaseEstimatorEngine
lazy from biasvar.models.blend import stacking
lazy from biasvar.models.blend.ensemble_weights import combine_predictions, fit_ensemble_weights
lazy from biasvar.models.preprocessing.column_encoder import FeatureLayout, get_columns_by_name
lazy from biasvar.models.preprocessing.text_encoding import compute_vocabulary_coverage

# A text column with less vocabulary coverage than this counts as unread.
MIN_VOCABULARY_COVERAGE = 0.5


def find_reference_candidates(
    grids: Iterable[CandidateGrid], budget: ComputeBudget = DEFAULT_BUDGET
) -> dict[str, str]:
    """Map the label of each candidate that needs no fits but a `ReferenceJob`'s to its name there.

    These are the blend and, beside it, the candidates that are its base estimators.
    """
    builtins = [grid for grid in grids if isinstance(grid, BuiltinGrid) and not grid.parameters]
    if not any(map(is_blend, builtins)):
        return {}
    base_names = {one.name for one in stacking.select_base_estimators(budget)}
    return {
        grid.labels[0]: grid.name
        for grid in builtins
        if is_blend(grid) or (grid.is_in_blend and grid.name in base_names)
    }


class ReferenceJob(SharedSubsetJob):
    """Fits the base estimators to the training sets of `splitter`, subsampled to fit `budget`.

    `data` has the rows of `splitter.data`, and any further columns that the blend may read.
    `for_noise_only` selects the lower limit on training rows, and `test_all_rows` lifts the limit
    on test rows.
    """

    # Every base estimator predicts them, although only the default models' errors are used.
    max_train_error_rows = 500

    def __init__(
        self,
        data: Dataset,
        columns: tuple[ColumnProfile, ...],
        splitter: SharedSubsetSplitter,
        loss: Loss,
        seed: int,
        *,
        budget: ComputeBudget = DEFAULT_BUDGET,
        for_noise_only: bool = False,
        test_all_rows: bool = False,
    ) -> None:
        self.budget = budget
        deviance = loss.name if loss.needs_positive else ""
        self.layout = FeatureLayout(columns, data.labels is not None, deviance)
        output_spec = OutputSpec(data.labels, probabilities=True)
        max_train_rows = budget.get_max_train_rows(len(columns), for_noise_only=for_noise_only)
        if test_all_rows:
            max_test_rows = len(splitter.test_indices)
        else:
            max_test_rows = budget.get_max_test_rows(math.prod(output_spec.shape))
        splitter = replace(splitter.drop_overlap_level(), data=replace(splitter.data, X=data.X))
        splitter = splitter.subsample_rows(seed, max_train_rows, max_test_rows)
        engine = BaseEstimatorEngine(output_spec, self.layout, budget)
        super().__init__(engine, splitter, loss, seed)

    def build_ensemble(self, summary: Summary) -> ReferenceEnsemble:
        predictions = self.collect_predictions(summary)
        names = self.engine.grid.labels
        return ReferenceEnsemble(names, predictions, self.loss, self.layout, self.budget)


@dataclass(frozen=True, eq=False)
class ReferenceEnsemble:
    """The out-of-fold predictions of the base estimators, and what follows from them."""

    # Of the base estimators, in the order of `base_predictions`.
    names: tuple[str, ...]
    base_predictions: SubsetPredictions
    loss: Loss
    layout: FeatureLayout
    budget: ComputeBudget

    @property
    def splitter(self) -> SharedSubsetSplitter:
        return self.base_predictions.splitter

    @cached_property
    def weights(self) -> dict[str, float]:
        """The weight of each base estimator in a blend that is fitted to all rows."""
        all_rows = np.ones(len(self.splitter.test_indices), bool)
        weights = self._fit_weights(self.base_predictions.subset_levels[FOLD_LEVEL], all_rows)
        return dict(zip(self.names, weights.tolist(), strict=True))

    @property
    def weights_by_model_type(self) -> dict[str, float]:
        """The same, summed over the base estimators that have one description."""
        totals: dict[str, float] = defaultdict(float)
        for estimator_class in stacking.select_base_estimators(self.budget):
            totals[estimator_class.description] += self.weights[estimator_class.name]
        return dict(totals)

    @cached_property
    def blend(self) -> SubsetPredictions:
        """The blend's predictions. Each subset level has its own weights."""
        levels = [self._combine_level(level) for level in self.base_predictions.subset_levels]
        full_predictions, data = levels[FOLD_LEVEL][0], self.splitter.data
        if data.labels is None:
            outputs = BatchOutputs(full_predictions)
        else:
            votes = OutputSpec(data.labels).to_votes(full_predictions)
            y_true = data.y[self.splitter.test_indices]
            outputs = BatchOutputs.from_votes(full_predictions, votes, y_true)
        # The blend's training error does not follow from those of its base estimators.
        train_errors = np.full(1, np.nan)
        return SubsetPredictions(self.splitter, levels, outputs, train_errors)

    @cached_property
    def blend_scores(self) -> SubsetScores:
        return self.blend.compute_scores(self.loss)[0]

    @cached_property
    def scores(self) -> dict[str, SubsetScores]:
        """The scores of the default models and of the blend, by name."""
        # The default models come first among the base estimators.
        names = [name for name in self.names if name in DEFAULT_MODELS]
        predictions = self.base_predictions.select_candidates(slice(len(names)))
        scores = dict(zip(names, predictions.compute_scores(self.loss), strict=True))
        return scores | {BLEND: self.blend_scores}

    def get_predictions(self, name: str) -> SubsetPredictions:
        """Return the predictions of the blend or of one base estimator."""
        if name == BLEND:
            return self.blend
        index = self.names.index(name)
        return self.base_predictions.select_candidates(slice(index, index + 1))

    def build_blend(self) -> Any:
        """Return the unfitted blend with `weights`, which spare it an inner cross-validation."""
        return stacking.build_blend(self.layout, self.weights, self.budget)

    def estimate_noise(self) -> NoiseEstimate:
        is_classification = self.layout.is_classification
        quadratic_loss = BRIER if is_classification else SQUARED
        if self.loss is quadratic_loss or self.layout.deviance:
            quadratic_scores = self.blend_scores
        else:
            [quadratic_scores] = self.blend.compute_scores(quadratic_loss)
        return estimate_from_reference(
            self.blend_scores, quadratic_scores, is_classification, self.find_unread_columns()
        )

    def find_unread_columns(self) -> list[str]:
        """Return the names of the text columns in which the encoder finds too few usable words."""
        text_names = [column.name for column in self.layout.columns if column.role == "text"]
        if not text_names:
            return []
        names = [column.name for column in self.layout.columns]
        values = get_columns_by_name(self.splitter.data.X, names, text_names)
        return [
            name
            for name in text_names
            if compute_vocabulary_coverage(values[name]) < MIN_VOCABULARY_COVERAGE
        ]

    def _combine_level(self, predictions: Floats) -> Floats:
        """Combine `predictions`, of shape (training sets, estimators, rows[, classes]).

        The weights are cross-fitted, as the error on the rows that chose them would be too low.
        """
        blended = np.empty_like(predictions[:, :1])
        for is_held_out in self.splitter.build_cross_fitting_masks():
            weights = self._fit_weights(predictions, ~is_held_out)
            by_estimator = predictions[:, :, is_held_out].swapaxes(0, 1)
            blended[:, 0, is_held_out] = combine_predictions(by_estimator, weights)
        return blended

    def _fit_weights(self, predictions: Floats, row_mask: Array) -> Floats:
        """Fit one set of weights to the masked rows, pooled over the training sets of a level."""
        data = self.splitter.data
        rows = np.tile(self.splitter.test_indices[row_mask], len(predictions))
        pooled = np.concatenate(predictions[:, :, row_mask], axis=1)
        sample_weight = None if data.weights is None else data.weights[rows]
        return fit_ensemble_weights(pooled, data.y[rows], sample_weight, self.layout.deviance)
