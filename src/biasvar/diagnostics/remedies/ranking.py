"""Each remedy's gain over the best candidate, from a paired comparison on the same rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.metric_effects import compute_metric_gain, measure_effects
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.stats.intervals import MAX_LOG_HALF_WIDTH, Estimate, get_t_quantile
from biasvar.metrics.stats.moments import MeanEstimate
from biasvar.results.advice_record import MetricEffect
from biasvar.utils.arrays import Floats, Ints

# Tuned by benchmarks/calibration. They scale three sources of uncertainty: the test rows, whose
# folds have training rows in common; the refit to all rows; and the change of a gain between a
# fold's training size and the table's.
TEST_ERROR_FACTOR, REFIT_ERROR_FACTOR, SIZE_UNCERTAINTY = 1.52, 0.3, 0.1
# A remedy that removes a smaller fraction of the error is not recommended.
MIN_USEFUL_GAIN = 0.01
# A gain is likely if it is at least the first, and the second times its interval's lower width.
MIN_LIKELY_GAIN, LIKELY_FRACTION = 0.02, 0.3

# Takes row indices and values whose last axis is those rows. It applies weights and clusters.
MeanEstimator = Callable[[Ints, Floats], MeanEstimate]


@dataclass(frozen=True)
class PairedRatio:
    """The ratio of a remedy's error to the best candidate's, with its standard errors."""

    ratio: float
    log_ratio_standard_error: float
    # Of the errors' difference and of the candidate's error, both relative to the latter.
    difference_standard_error: float
    candidate_standard_error: float
    effective_row_count: float

    @classmethod
    def from_losses(
        cls,
        new: OutOfFoldLosses,
        old: OutOfFoldLosses,
        compute_means: MeanEstimator,
    ) -> PairedRatio:
        rows, new_losses, old_losses = new.align_losses(old)
        errors = compute_means(rows, np.stack([new_losses, old_losses]))
        new_error, old_error = errors.mean.tolist()
        if not (new_error > 0 and old_error > 0):
            return cls(float(new_error >= old_error), 0.0, 0.0, 0.0, len(rows))
        contrasts = [
            new_losses / new_error - old_losses / old_error,
            (new_losses - old_losses) / old_error,
            old_losses / old_error,
        ]
        means = compute_means(rows, np.stack(contrasts))
        of_log_ratio, of_difference, of_baseline = means.standard_error.tolist()
        return cls(
            ratio=new_error / old_error,
            log_ratio_standard_error=of_log_ratio,
            difference_standard_error=of_difference,
            candidate_standard_error=of_baseline,
            effective_row_count=means.effective_count,
        )

    def estimate_gain(self) -> Estimate:
        """Return 1 - `ratio`, with a confidence interval."""
        if self.ratio == 0:
            return Estimate.from_exact(1.0)
        log_half_width = self._compute_half_width(self.log_ratio_standard_error)
        value, low, high = (1 - self.ratio * math.exp(s * log_half_width) for s in (0, 1, -1))
        # An outlier that both models miss makes the ratio uncertain, but not the difference.
        min_difference = value - self._compute_half_width(self.difference_standard_error)
        if min_difference > 0:
            shrinkage = math.exp(-self._compute_half_width(self.candidate_standard_error))
            low = max(low, min_difference * shrinkage)
        return Estimate(value, low, high)

    def _compute_half_width(self, standard_error: float) -> float:
        quantile = get_t_quantile(self.effective_row_count - 1)
        refit_error = REFIT_ERROR_FACTOR * math.sqrt(standard_error / self.effective_row_count**0.5)
        sampling_error = math.hypot(TEST_ERROR_FACTOR * standard_error, refit_error)
        size_error = SIZE_UNCERTAINTY * math.log(self.ratio)
        return min(math.hypot(quantile * sampling_error, size_error), MAX_LOG_HALF_WIDTH)


@dataclass(frozen=True, eq=False)
class RankedRemedy:
    """A remedy, compared with the best candidate on the same rows."""

    remedy: Remedy
    paired: PairedRatio
    # The fraction of the best candidate's error that it removes.
    gain: Estimate
    # The same for what the remedies are ranked by: the error, or the shortfall of a metric.
    merit: Estimate
    effects: tuple[MetricEffect, ...] = ()
    # With costs: whether a significant gain in the loss confirms a `merit` that may be noise.
    is_confirmed: bool = False

    @property
    def is_improvement(self) -> bool:
        """Whether it is recommended. A step that the search did not use never is."""
        remedy = self.remedy
        if remedy.is_rule_only:  # the user's costs ask for it
            return True
        if remedy.is_step or (remedy.recipe and not remedy.recipe.change_count):
            return False
        if self.is_confirmed:
            return True
        # Keeping the user's kind of model costs them little, so a likely gain is enough.
        is_own_model = remedy.recipe or (remedy.window and not remedy.is_blend)
        return is_likely(self.merit) if is_own_model else is_significant(self.merit)


@dataclass(frozen=True, eq=False)
class RemedyRanker:
    # The best candidate's.
    original: OutOfFoldLosses
    compute_means: MeanEstimator
    metrics: MetricSet
    has_probabilities: bool

    def rank_remedies(self, remedies: Sequence[Remedy]) -> list[RankedRemedy]:
        """Return the recommended remedies first.

        Of those, the user's own model leads, unless the blend is significantly better than it.
        """
        ranked = [self.compare(remedy) for remedy in remedies]
        ranked.sort(key=lambda entry: (not entry.is_improvement, entry.remedy.is_blend))
        if len(ranked) > 1 and ranked[1].is_improvement:
            tuned, blend = ranked[:2]
            if is_significant(self._compare(blend.remedy, tuned.remedy.out_of_fold).merit):
                ranked[:2] = blend, tuned
        return ranked

    def compare(self, remedy: Remedy) -> RankedRemedy:
        """Compare a step with the model that it was added to, and any other with the candidate."""
        return self._compare(remedy, remedy.reference or self.original)

    def _compare(self, remedy: Remedy, old: OutOfFoldLosses) -> RankedRemedy:
        new = remedy.out_of_fold
        paired = PairedRatio.from_losses(new, old, self.compute_means)
        gain = merit = paired.estimate_gain()
        effects = tuple(
            measure_effects(
                self.metrics, new.get_predictions(), old.get_predictions(), self.has_probabilities
            )
        )
        if metric := self.metrics.selection_metric:
            gains = (compute_metric_gain(metric, e) for e in effects if e.metric == metric.name)
            merit = next(gains, Estimate.from_exact(0.0))
        return RankedRemedy(remedy, paired, gain, merit, effects)


def is_likely(gain: Estimate) -> bool:
    """Return whether `gain` is significant, or large for the width of its interval."""
    min_gain = max(MIN_LIKELY_GAIN, LIKELY_FRACTION * (gain.value - gain.low))
    return gain.value >= min_gain or is_significant(gain)


def is_significant(gain: Estimate) -> bool:
    """Return whether `gain` is both significant and large enough to matter."""
    return gain.low > 0 and gain.value >= MIN_USEFUL_GAIN
