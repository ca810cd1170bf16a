"""Each row's loss and residuals under a loss function: the input of the searches."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.metrics.losses.base import Loss, normalize_probabilities
from biasvar.metrics.prediction_set import PredictionSet, average_repeats, find_first_repeats
from biasvar.metrics.stats import moments
from biasvar.utils.arrays import Array, Floats, Ints

# In a multiclass problem, only the residuals of this many of the largest classes are searched.
MAX_SEARCHED_CLASSES = 3
# Regression losses and residuals are clipped at this quantile, so that outliers steer no search.
WINSORIZE_QUANTILE = 0.98
# A correction leaves each probability or rate at least this fraction of its original value.
MIN_CORRECTED_FRACTION = 0.25


@dataclass(frozen=True, eq=False)
class AuxiliaryPredictions:
    """Optional predictions of the same table, which help to find the cause of an error."""

    # The central prediction of the model's fits to many training sets. It has less variance than
    # one fit and nearly the same bias.
    central: PredictionSet | None = None
    # A flexible model, whose loss minus its variance estimates the irreducible error.
    reference: PredictionSet | None = None
    # The reference model fitted to a quarter of the training rows.
    reference_on_quarter: PredictionSet | None = None


NO_AUXILIARY_PREDICTIONS = AuxiliaryPredictions()


@dataclass(frozen=True, eq=False)
class RowErrors:
    """A `PredictionSet` scored by `loss`, with one element per row: the mean over its repeats."""

    loss: Loss
    # Sorted by row. The weights have a mean of 1 over the full set.
    predictions: PredictionSet
    is_time_series: bool
    losses: Floats
    # The loss in the first repeat, which `result.predictions()` shows and messages must match.
    first_losses: Floats
    # The rest come from `AuxiliaryPredictions`, and are NaN for the rows that those lack.
    central_losses: Floats | None = None
    reference_losses: Floats | None = None
    # The reference model's loss minus its variance.
    reference_noise: Floats | None = None
    reference_quarter_losses: Floats | None = None

    @classmethod
    def from_predictions(
        cls,
        predictions: PredictionSet,
        loss: Loss,
        auxiliary: AuxiliaryPredictions = NO_AUXILIARY_PREDICTIONS,
        is_time_series: bool = False,
    ) -> RowErrors:
        row_indices = predictions.row_indices
        losses = predictions.compute_losses(loss)
        by_row = _average_predictions(predictions)

        def align_losses(other: PredictionSet | None) -> Floats | None:
            return None if other is None else compute_row_losses(other, loss, by_row.row_indices)

        reference = auxiliary.reference
        reference_losses = reference_noise = align_losses(reference)
        if reference and reference.variances is not None and reference_losses is not None:
            variances = _align_values(reference, reference.variances, by_row.row_indices)
            reference_noise = reference_losses - variances
        return cls(
            loss,
            by_row,
            is_time_series,
            losses=average_repeats(row_indices, losses),
            first_losses=losses[find_first_repeats(row_indices)],
            central_losses=align_losses(auxiliary.central),
            reference_losses=reference_losses,
            reference_noise=reference_noise,
            reference_quarter_losses=align_losses(auxiliary.reference_on_quarter),
        )

    def __len__(self) -> int:
        return len(self.losses)

    def take(self, mask: Array) -> RowErrors:
        arrays: dict[str, Any] = {
            field.name: values[mask]
            for field in fields(self)
            if isinstance(values := getattr(self, field.name), np.ndarray)
        }
        return replace(self, predictions=self.predictions.take(mask), **arrays)

    def select_reference_rows(self) -> RowErrors | None:
        """Return the rows that the reference model predicted, or None if there are none."""
        if self.reference_noise is None:
            return None
        mask = np.isfinite(self.reference_noise)
        if self.reference_quarter_losses is not None:
            mask &= np.isfinite(self.reference_quarter_losses)
        if mask.all():
            return self
        return self.take(mask) if mask.any() else None

    @property
    def weights(self) -> Floats:
        return self.predictions.effective_weights

    @property
    def residuals(self) -> Floats:
        return self.predictions.residuals

    @property
    def mean_residual(self) -> Floats:
        return np.asarray(self.weights @ self.residuals / self.weights.sum())

    @property
    def cluster_ids(self) -> Ints | None:
        return None if self.predictions.groups is None else self.predictions.group_ids

    @property
    def is_classification(self) -> bool:
        return self.predictions.labels is not None

    @cached_property
    def searched_outputs(self) -> Ints:
        """The columns of `residuals` to search. Those of two classes differ only in sign."""
        if (labels := self.predictions.labels) is None:
            return np.zeros(1, int)
        class_sizes = np.bincount(self.predictions.y_true, minlength=len(labels))
        by_size = np.argsort(-class_sizes, stable=True)
        return by_size[1:] if len(labels) == 2 else by_size[:MAX_SEARCHED_CLASSES]

    def winsorize(self, values: Floats) -> Floats:
        """Clip `values` for regression only, as a rare class has all its error in a few rows."""
        if self.is_classification:
            return values
        limit = np.quantile(np.abs(values), WINSORIZE_QUANTILE) or np.inf
        return np.asarray(values.clip(-limit, limit))

    def compute_mean(self, values: Floats) -> float:
        return float(self.weights @ values / self.weights.sum())

    def estimate_means(self, values: Floats) -> moments.MeanEstimate:
        """Return weighted means over the last axis, with cluster-robust standard errors."""
        return moments.estimate_mean(values, self.weights, self.cluster_ids)

    def compute_error_fraction(self, mask: Array) -> float:
        """Return the fraction of the total error that the rows in `mask` have."""
        total = self.compute_mean(self.first_losses)
        return self.compute_mean(self.first_losses * mask) / (total or 1)

    def correct(self, corrections: Floats) -> RowErrors:
        """Add `corrections` to the predictions. The stored losses do not change."""
        corrected = add_corrections(self.predictions.response, corrections, self.loss)
        return replace(self, predictions=self.predictions.with_response(corrected))

    def compute_gains(self, corrected: RowErrors) -> Floats:
        """Return the reduction of each row's loss by the predictions of `corrected`."""
        before = self.predictions.compute_losses(self.loss)
        return before - corrected.predictions.compute_losses(self.loss)

    def compute_intercept_gain(self) -> float:
        """Return the reduction of the mean loss when the mean residual is added to each row."""
        return self.compute_mean(self.compute_gains(self.correct(self.mean_residual)))


def add_corrections(response: Floats, corrections: Floats, loss: Loss) -> Floats:
    """Add predicted residuals to `response`, keeping it within the domain of `loss`."""
    if response.ndim == 2:
        corrected = np.maximum(response + corrections, MIN_CORRECTED_FRACTION * response)
        return normalize_probabilities(corrected)
    minimum = MIN_CORRECTED_FRACTION * response if loss.needs_positive else -np.inf
    correction = corrections[..., 0]
    corrected = response + correction
    corrected = np.maximum(corrected, minimum)
    return np.asarray(corrected)


def _average_predictions(predictions: PredictionSet) -> PredictionSet:
    """Return one prediction per row, the mean over its repeats, with weights of mean 1."""
    first = predictions.select_first_repeat()
    averaged = first.with_response(average_repeats(predictions.row_indices, predictions.response))
    weights = first.effective_weights
    return replace(averaged, weights=weights / weights.mean(), variances=first.variances)


def compute_row_losses(predictions: PredictionSet, loss: Loss, row_indices: Ints) -> Floats:
    """Return the mean loss at each of `row_indices`, or NaN where there is no prediction."""
    return _align_values(predictions, predictions.compute_losses(loss), row_indices)


def _align_values(predictions: PredictionSet, values: Floats, row_indices: Ints) -> Floats:
    predicted_rows = np.unique(predictions.row_indices)
    by_row = np.full(max(predicted_rows.max(), row_indices.max()) + 1, np.nan)
    by_row[predicted_rows] = average_repeats(predictions.row_indices, values)
    return np.asarray(by_row[row_indices])


def compute_intraclass_correlation(values: Floats, cluster_ids: Ints | None) -> float:
    """Return the correlation of zero-mean `values` within a cluster, clipped to [0, 1]."""
    if cluster_ids is None:
        return 0.0
    pair_count = (np.bincount(cluster_ids) ** 2).sum() - len(values)
    sum_of_squares = values @ values
    if not (pair_count and sum_of_squares):
        return 0.0
    covariance = ((np.bincount(cluster_ids, values) ** 2).sum() - sum_of_squares) / pair_count
    return float(np.clip(covariance * len(values) / sum_of_squares, 0, 1))
