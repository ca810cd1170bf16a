"""The intervals of the mean loss in subgroups."""

import numpy as np
import pytest

from biasvar.metrics.stats.subgroup_means import Subgroups


@pytest.mark.parametrize("dof", [3, 1000])
def test_error_intervals_cover_under_light_and_heavy_tails(dof):
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(600), 20)
    scales = rng.lognormal(0, 0.5, 600)
    losses = (scales[ids] * rng.standard_t(dof, len(ids))) ** 2
    estimates = Subgroups(ids, np.ones(len(ids))).estimate_errors(losses, np.arange(600), 0.0)
    _, low, high = np.transpose(estimates)
    expected = scales**2 * dof / (dof - 2)
    assert 0.92 < np.mean((low <= expected) & (expected <= high)) < 0.99
