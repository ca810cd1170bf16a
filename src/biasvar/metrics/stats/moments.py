"""Weighted means of row losses and their standard errors, merged pairwise.

Rows of one cluster count as one observation. With `a` a cluster's weighted sum and `b` its weight,
the mean is Σa / Σb and its variance Σ(a - mean·b)² / (Σb)².
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from biasvar.utils.arrays import Array, Floats, Ints

# The result of a block of work. It holds only arrays, so that it can be saved without pickle.
Summary = Mapping[str, Array]


def summarize_moments(values: Floats, weights: Floats | None, cluster_ids: Ints | None) -> Summary:
    """Summarize `values` over their last axis, which indexes rows."""
    if weights is None and cluster_ids is None:
        count = values.shape[-1]
        mean = values.sum(axis=-1) / count
        deviations = values - mean[..., None]
        totals, cross = np.full(3, float(count)), np.zeros_like(mean)
    else:
        sizes = np.ones(values.shape[-1]) if weights is None else weights
        sums = values * sizes
        if cluster_ids is not None:
            order = np.argsort(cluster_ids, kind="stable")
            starts = np.unique(cluster_ids[order], return_index=True)[1]
            sums = np.add.reduceat(sums[..., order], starts, axis=-1)
            sizes = np.add.reduceat(sizes[order], starts)
        mean = sums.sum(axis=-1) / (sizes.sum() or 1.0)
        deviations = sums - mean[..., None] * sizes
        totals, cross = np.array([len(sizes), sizes.sum(), sizes @ sizes]), deviations @ sizes
    # totals holds the number of clusters, Σb and Σb².
    return {
        "totals": totals,
        "mean": mean,
        "cross": cross,
        "scatter": np.vecdot(deviations, deviations),
    }


def merge_moments(first: Summary, second: Summary) -> Summary:
    """Combine the summaries of two sets of rows that share no cluster."""
    totals = first["totals"] + second["totals"]
    second_fraction = second["totals"][1] / (totals[1] or 1.0)
    mean = first["mean"] + second_fraction * (second["mean"] - first["mean"])
    cross = scatter = np.zeros_like(mean)
    for summary in (first, second):
        shift = summary["mean"] - mean
        shifted_cross = summary["cross"] + shift * summary["totals"][2]
        scatter = scatter + summary["scatter"] + shift * (summary["cross"] + shifted_cross)
        cross = cross + shifted_cross
    return {"totals": totals, "mean": mean, "cross": cross, "scatter": scatter}


@dataclass(frozen=True, eq=False)
class MeanEstimate:
    mean: Floats
    standard_error: Floats
    # The effective sample size, given the weights and the clusters.
    effective_count: float


def finalize_moments(summary: Summary, n_test_clusters: int) -> MeanEstimate:
    """Compute the mean and its standard error.

    `n_test_clusters` counts the distinct rows or clusters, as testing one again adds no
    information.
    """
    cluster_count, weight, weight_squares = summary["totals"]
    repeats = max(cluster_count / n_test_clusters, 1.0)
    effective_count = max(weight**2 / weight_squares / repeats, 2.0)
    biased_variance = np.maximum(summary["scatter"], 0) / weight**2 * repeats
    variance = biased_variance * effective_count / (effective_count - 1)
    return MeanEstimate(summary["mean"], np.sqrt(variance), effective_count)


def estimate_mean(values: Floats, weights: Floats | None, cluster_ids: Ints | None) -> MeanEstimate:
    return finalize_moments(summarize_moments(values, weights, cluster_ids), values.shape[-1])
