"""Estimating bias², variance and noise from the scores on subsets of a table."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.data.splitters.subset_splitter import FOLD_LEVEL
from biasvar.evaluation.decomposition import extrapolation
from biasvar.evaluation.decomposition.extrapolation import ErrorAtSize
from biasvar.evaluation.decomposition.forecast import forecast_errors
from biasvar.evaluation.decomposition.residual_bias import compute_components, limit_noise
from biasvar.evaluation.decomposition.shared_fits import SharedFits
from biasvar.evaluation.decomposition.truncation import Truncation
from biasvar.evaluation.noise.estimation import NoiseEstimate
from biasvar.fitting.jobs.subset_accumulator import SubsetScores
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.intervals import ErrorComponents, Estimate
from biasvar.results.decomposition_record import NoiseSource
from biasvar.results.rows import Forecast

MIN_PAIRED_ROWS = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class ComponentEstimator:
    """Reads no rows and fits no model, so benchmarks/calibration can rerun it on saved scores."""

    scores: Mapping[str, SubsetScores]
    loss: Loss
    # The training size at which the components are reported.
    n_train: float
    measured_noise: NoiseEstimate
    noise_source: NoiseSource
    # By label: the standard error of the candidate's error minus the noise, on the same rows.
    paired_standard_errors: Mapping[str, float]
    is_time_series: bool = False
    is_drifting: bool = False
    # What a deadline left out, if anything.
    truncation: Truncation | None = None

    @classmethod
    def from_fits(cls, fits: SharedFits, scores: Mapping[str, SubsetScores]) -> ComponentEstimator:
        """Build the estimator of `scores`, which were measured on the folds of `fits`."""
        is_time_series = fits.data.time is not None
        truncation = Truncation.from_splitter(fits.splitter)
        # A time series may drift, so its errors are not extrapolated beyond the folds' size.
        can_extrapolate = not is_time_series and (truncation is None or truncation.has_halves)
        return cls(
            scores=scores,
            loss=fits.loss,
            n_train=len(fits.data) if can_extrapolate else fits.folds.n_train,
            measured_noise=fits.measured_noise,
            noise_source=fits.noise_source,
            paired_standard_errors={
                label: _compute_paired_standard_error(fits, scores[label]) for label in scores
            },
            is_time_series=is_time_series,
            is_drifting=fits.drift is not None,
            truncation=truncation,
        )

    @cached_property
    def at_full_size(self) -> dict[str, ErrorAtSize]:
        """Each candidate's error and variance at `n_train` rows."""
        return {label: self._extrapolate(label, self.n_train) for label in self.scores}

    @cached_property
    def noise(self) -> NoiseEstimate:
        """The noise that all candidates share. The lowest error may lower its estimate."""
        if self.noise_source in ("given", "unknown"):
            return self.measured_noise
        lowest_label = min(self.scores, key=lambda label: self.at_full_size[label].error.value)
        noise = limit_noise(
            self.measured_noise,
            self.at_full_size[lowest_label],
            self.paired_standard_errors[lowest_label],
        )
        if self.is_time_series:
            return noise.remove_lower_bound("recent rows may predict a part of it")
        return noise

    @cached_property
    def components(self) -> dict[str, ErrorComponents]:
        """Each candidate's components at `n_train` rows."""
        return {
            label: compute_components(at_size, self.noise, self.paired_standard_errors[label])
            for label, at_size in self.at_full_size.items()
        }

    def estimate_at_level(self, label: str, subset_level: int) -> ErrorComponents:
        """Estimate the components at the training size of a subset level."""
        scores = self.scores[label]
        at_size = extrapolation.estimate_at_level(scores, subset_level, self.loss, self.is_drifting)
        standard_errors = scores.error_standard_errors
        increase = max(standard_errors[subset_level] - standard_errors[FOLD_LEVEL], 0.0)
        at_size = self._apply_margins(at_size)
        return self._add_bias_and_noise(at_size, self.paired_standard_errors[label] + increase)

    def extrapolate_to_size(self, label: str, n_train: float) -> ErrorComponents:
        """Estimate the components at a size between the folds' and the table's."""
        return self._add_bias_and_noise(
            self._extrapolate(label, n_train), self.paired_standard_errors[label]
        )

    def forecast(self, label: str) -> Iterator[Forecast]:
        components = self.components[label]
        current = replace(
            self.at_full_size[label], error=components.error, variance=components.variance
        )
        return forecast_errors(
            label,
            self.scores[label],
            current,
            self.noise.estimate,
            self.loss,
            n_train=self.n_train,
            is_time_series=self.is_time_series,
        )

    def _extrapolate(self, label: str, n_train: float) -> ErrorAtSize:
        at_size = extrapolation.extrapolate_to_size(
            self.scores[label], n_train, self.loss, self.is_drifting
        )
        return self._apply_margins(at_size)

    def _apply_margins(self, at_size: ErrorAtSize) -> ErrorAtSize:
        if self.truncation:
            at_size = self.truncation.widen_intervals(at_size, self.n_train)
        if not self.is_time_series:
            return at_size
        return extrapolation.extend_time_series_intervals(at_size, self.is_drifting)

    def _add_bias_and_noise(
        self, at_size: ErrorAtSize, paired_standard_error: float
    ) -> ErrorComponents:
        """Add bias² and noise to the error and variance. Both are NaN if the noise is unknown."""
        components = compute_components(at_size, self.noise, paired_standard_error)
        if self.noise_source != "unknown":
            return components
        unknown = Estimate.from_exact(math.nan)
        return components._replace(bias_sq=unknown, noise=unknown)


def _compute_paired_standard_error(fits: SharedFits, scores: SubsetScores) -> float:
    """Compute the standard error of a candidate's error minus the noise, on the same rows."""
    error_se = float(scores.error_standard_errors[FOLD_LEVEL])
    if (noise_losses := fits.measured_noise.out_of_fold) is None:
        return error_se
    rows, losses, reference_losses = scores.out_of_fold.align_losses(noise_losses)
    if len(rows) < MIN_PAIRED_ROWS:
        return error_se
    values = np.stack([losses - reference_losses, reference_losses])
    difference_se, noise_se = fits.compute_means(rows, values).standard_error
    # Sampling errors cancel only on the rows that both were tested on.
    shared_fraction = min(len(rows) / len(fits.data), 1.0)
    unpaired_variance = error_se**2 + noise_se**2
    return math.sqrt(shared_fraction * difference_se**2 + (1 - shared_fraction) * unpaired_variance)
