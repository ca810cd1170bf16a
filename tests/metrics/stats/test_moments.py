"""Means and intervals against their formulas."""

import numpy as np
import pytest
from scipy import stats

from biasvar.metrics.stats import moments
from biasvar.metrics.stats.intervals import get_t_quantile

RNG = np.random.default_rng(0)


def test_moments_merge_to_the_cluster_formula():
    values, weights, cluster_ids = (
        1e6 + RNG.normal(size=60),
        RNG.uniform(size=60),
        np.arange(60) // 5,
    )
    halves = [
        moments.summarize_moments(values[s], weights[s], cluster_ids[s])
        for s in (np.s_[:25], np.s_[25:])
    ]
    actual = moments.finalize_moments(moments.merge_moments(*halves), 12)
    mean = np.average(values, weights=weights)
    sums = np.bincount(cluster_ids, weights * (values - mean))
    expected = (
        np.sqrt(sums @ sums * actual.effective_count / (actual.effective_count - 1)) / weights.sum()
    )
    assert (actual.mean, actual.standard_error) == pytest.approx((mean, expected), rel=1e-8)


@pytest.mark.parametrize("dof", [1, 2, 3, 5, 19, 1000])
def test_t_quantile_is_within_one_percent(dof):
    assert get_t_quantile(dof) == pytest.approx(stats.t.ppf(0.975, dof), rel=0.01)
