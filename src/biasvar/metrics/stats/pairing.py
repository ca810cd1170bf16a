"""Paired comparisons of candidates on the same rows, in which shared sampling error cancels.

Rows, or clusters of rows, are assigned to a bounded number of buckets. The buckets are independent
too, so their sums give the standard error of any difference without storing each row's loss.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from biasvar.metrics.stats.intervals import Estimate, get_t_quantile
from biasvar.metrics.stats.moments import Summary
from biasvar.utils.arrays import Floats, Ints

MAX_BUCKET_COUNT = 2039  # prime, so that buckets do not align with a periodic row order
# Calibrated by benchmarks/intervals. They widen a difference's interval, as folds share rows.
TEST_ERROR_FACTOR = 1.3
TRAIN_ERROR_FACTOR = 0.27


def sum_by_bucket(
    losses: Floats, weights: Floats | None, cluster_ids: Ints, n_clusters: int
) -> Floats:
    """Return a row of weighted losses by bucket for each candidate, and a last row of weights.

    `cluster_ids` holds each row's cluster or its own index, so a row tested twice keeps its bucket.
    """
    buckets = cluster_ids % MAX_BUCKET_COUNT
    bucket_count = min(n_clusters, MAX_BUCKET_COUNT)
    weighted = losses if weights is None else losses * weights
    return np.array(
        [np.bincount(buckets, values, bucket_count) for values in (*weighted, weights)], float
    )


@dataclass(frozen=True, eq=False)
class BucketLosses:
    """One candidate's sum of weighted losses, and the sum of weights, in each bucket."""

    losses: Floats
    weights: Floats

    @classmethod
    def from_summary(cls, summary: Summary, candidate_index: int) -> BucketLosses | None:
        sums = summary.get("buckets")
        return None if sums is None else cls(sums[candidate_index], sums[-1])

    def compute_difference(self, other: BucketLosses) -> tuple[float, float, float]:
        """Return this error minus `other`'s, its standard error, and the effective sample size."""
        total_weight = self.weights.sum()
        differences = self.losses - other.losses
        excess = differences.sum() / total_weight
        effective_count = max(total_weight**2 / (self.weights @ self.weights), 2.0)
        correction = (effective_count / (effective_count - 1)) ** 0.5
        residual_norm = np.linalg.norm(differences - excess * self.weights)
        standard_error = residual_norm / total_weight * correction
        return float(excess), float(standard_error), float(effective_count)

    def is_significantly_worse(self, other: BucketLosses, tolerance: float) -> bool:
        """Return whether the 95% interval of this error minus `other`'s lies above `tolerance`."""
        excess, standard_error, effective_count = self.compute_difference(other)
        return excess - get_t_quantile(effective_count - 1) * standard_error > tolerance


def estimate_excess_errors(
    errors: Mapping[str, float], bucket_losses: Mapping[str, BucketLosses | None]
) -> dict[str, Estimate]:
    """Estimate, by label, each error minus the lowest, with a paired confidence interval."""
    lowest = min(errors, key=errors.__getitem__)
    excess_errors = {lowest: Estimate.from_exact(0.0)}
    if (best := bucket_losses[lowest]) is None:
        return excess_errors
    _, best_standard_error, _ = best.compute_difference(BucketLosses(0 * best.losses, best.weights))
    for label, error in errors.items():
        if label == lowest or (candidate := bucket_losses[label]) is None:
            continue
        excess = error - errors[lowest]
        _, standard_error, effective_count = candidate.compute_difference(best)
        # For similar models, sampling the training rows adds more variance than the test rows do.
        train_term = TRAIN_ERROR_FACTOR * math.sqrt(standard_error * best_standard_error)
        # With a rare class, the difference depends on the same few rows as the error.
        proportional_term = excess * best_standard_error / (errors[lowest] or 1)
        total = math.hypot(TEST_ERROR_FACTOR * standard_error, train_term, proportional_term)
        half_width = get_t_quantile(effective_count - 1) * total
        excess_errors[label] = Estimate.from_half_width(excess, half_width, -math.inf)
    return excess_errors
