"""The two estimators of the noise: from replicates, and from the blend's out-of-fold error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.splitters.subset_splitter import FOLD_LEVEL, HALF_LEVEL, QUARTER_LEVEL
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.fitting.jobs.subset_accumulator import SubsetScores
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats import learning_progress
from biasvar.metrics.stats.intervals import MAX_LOG_HALF_WIDTH, Estimate, get_t_quantile
from biasvar.utils.arrays import Floats, Ints
from biasvar.utils.errors import format_list

# benchmarks/calibration sets the constants of this group.
# The blend's excess error, relative to the noise, at 400 training rows and a disagreement between
# its half-size fits of a fifth of its error. Then the exponents of the disagreement and the size.
EXCESS_FACTOR, DISAGREEMENT_POWER, SIZE_POWER = 0.28, 1.2, 0.26
# The lower margin of the confidence interval, on the log scale: with a flat learning curve, and the
# most that a falling one adds. It adds tanh(improvement / IMPROVEMENT_SCALE) of that.
FLAT_LOWER_MARGIN, IMPROVING_LOWER_MARGIN, IMPROVEMENT_SCALE = 0.35, 0.2, 0.112
# The upper margin, as a fraction of the log excess.
UPPER_MARGIN_FACTOR = 0.8
STANDARD_ERROR_INFLATION = 1.15

# These two are not calibrated. Above this improvement, more rows are advised before more features.
MIN_IMPROVEMENT = 0.07
# The relative uncertainty of the noise where x has no replicates. No tuning problem has that case.
UNREPLICATED_UNCERTAINTY = 0.15


@dataclass(frozen=True, eq=False)
class NoiseEstimate:
    estimate: Estimate
    # How far the true noise may lie below the estimate for reasons other than sampling error.
    systematic_uncertainty: float = 0.0
    # The row losses behind the estimate. They correlate with any candidate's, so they are paired.
    out_of_fold: OutOfFoldLosses | None = None
    # The blend's measured error.
    reference_error: float | None = None
    # Why the noise has only an upper bound; empty if it has both.
    no_lower_bound_reason: str = ""
    # Whether the blend's learning curve falls enough that more rows could lower the estimate.
    is_improving: bool = False

    def remove_lower_bound(self, reason: str) -> NoiseEstimate:
        """Extend the interval down to 0, because the blend may have missed signal."""
        return replace(
            self,
            estimate=self.estimate._replace(low=0.0),
            systematic_uncertainty=self.estimate.value,
            no_lower_bound_reason=self.no_lower_bound_reason or reason,
            is_improving=True,
        )


def estimate_from_replicates(
    rows: Ints, replicate_ids: Ints, targets: Floats, loss: Loss, coverage: float
) -> NoiseEstimate:
    """Return the pooled variance of `targets` among rows that share a replicate id.

    The three arrays run over the replicated rows, which are the fraction `coverage` of the table.
    """
    counts = np.bincount(replicate_ids)
    sums = np.zeros((len(counts), *targets.shape[1:]))
    np.add.at(sums, replicate_ids, targets)
    row_counts = counts[replicate_ids]
    means = (sums[replicate_ids].T / row_counts).T
    losses = loss.compute_excess(means, targets) * row_counts / (row_counts - 1)
    value = float(losses.mean())

    dof = len(replicate_ids) - int(np.count_nonzero(counts))
    standard_error = float(losses.std()) / math.sqrt(dof)
    sampling_error = STANDARD_ERROR_INFLATION * get_t_quantile(dof) * standard_error
    uncertainty = UNREPLICATED_UNCERTAINTY * (1 - coverage) * value
    estimate = Estimate.from_log_scale(value, math.hypot(sampling_error, 2 * uncertainty))
    return NoiseEstimate(estimate, uncertainty, OutOfFoldLosses(rows, losses))


def estimate_from_reference(
    scores: SubsetScores,
    quadratic_scores: SubsetScores,
    is_classification: bool,
    unread_columns: Sequence[str] = (),
) -> NoiseEstimate:
    """Return the blend's error less its estimated excess over the noise.

    `quadratic_scores` scores the same predictions by squared error, the Brier score or the blend's
    deviance. `unread_columns` names text columns that the blend could not use.
    """
    reference_error = float(scores.errors[FOLD_LEVEL])
    full_error, quarter_error = quadratic_scores.errors[[FOLD_LEVEL, QUARTER_LEVEL]].tolist()
    # The rule of three bounds the rate of a misclassification that was never observed.
    zero_count_bound = 3 / scores.effective_count if is_classification else 0.0
    if not (reference_error > 0 and full_error > 0):
        estimate = Estimate(0.0, 0.0, zero_count_bound)
        return NoiseEstimate(estimate, 0.0, scores.out_of_fold, reference_error)

    log_excess = _estimate_log_excess(quadratic_scores)
    log_improvement = math.log(max(1.0, quarter_error / full_error))
    improvement = log_improvement + log_excess
    # Even a flat learning curve may fall again once there are enough rows to resolve finer
    # structure. On real tables a steep one hides no more than a mild one, after the excess.
    saturation = math.tanh(improvement / IMPROVEMENT_SCALE)
    lower_margin = FLAT_LOWER_MARGIN + IMPROVING_LOWER_MARGIN * saturation
    value = reference_error * math.exp(-log_excess)
    low, high = _compute_interval(value, scores, lower_margin, UPPER_MARGIN_FACTOR * log_excess)
    noise = NoiseEstimate(
        Estimate(value, low, max(high, value + zero_count_bound)),
        systematic_uncertainty=-value * math.expm1(-lower_margin),
        out_of_fold=scores.out_of_fold,
        reference_error=reference_error,
        is_improving=improvement > MIN_IMPROVEMENT,
    )
    if unread_columns:
        return noise.remove_lower_bound(f"no model could use {format_list(unread_columns)}")
    if log_improvement > learning_progress.MAX_BOUNDED_IMPROVEMENT:
        return noise.remove_lower_bound("the blend's learning curve is still falling steeply")
    return noise


def _estimate_log_excess(scores: SubsetScores) -> float:
    """Return log(error / noise) for the blend, from the disagreement of its half-size fits."""
    disagreement = scores.disagreements[HALF_LEVEL] / scores.errors[FOLD_LEVEL]
    disagreement_term = (5 * float(np.nan_to_num(disagreement, nan=1.0))) ** DISAGREEMENT_POWER
    size_term = (400 / scores.sizes[FOLD_LEVEL]) ** SIZE_POWER
    return math.log1p(EXCESS_FACTOR * disagreement_term * size_term)


def _compute_interval(
    value: float, scores: SubsetScores, lower_margin: float, upper_margin: float
) -> tuple[float, float]:
    """Add the sampling error of `scores` to each margin, in quadrature on the log scale."""
    relative_error = float(scores.error_standard_errors[FOLD_LEVEL] / scores.errors[FOLD_LEVEL])
    quantile = get_t_quantile(scores.effective_count - 1)
    sampling_error = quantile * STANDARD_ERROR_INFLATION * relative_error
    below = math.hypot(sampling_error, lower_margin)
    above = min(math.hypot(sampling_error, upper_margin), MAX_LOG_HALF_WIDTH)
    return value * math.exp(-below), value * math.exp(above)
