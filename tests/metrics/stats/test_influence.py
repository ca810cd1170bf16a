"""Two-sample intervals against Welch's t interval, and overlap influences against the jackknife."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from biasvar.diagnostics.shift.decomposition import Overlap
from biasvar.metrics.stats.influence import TwoSampleDesign


def build_design(old_count, new_count):
    is_new = np.arange(old_count + new_count) >= old_count
    weights = np.where(is_new, 1 / new_count, 1 / old_count)
    return TwoSampleDesign(is_new, weights, np.arange(len(is_new)))


def test_symmetric_samples_get_welchs_interval():
    old, new = np.linspace(-1, 1, 12), np.linspace(-2, 4, 30)
    design = build_design(12, 30)
    estimate = design.estimate(design.compute_difference(np.r_[old, new]))
    expected = stats.ttest_ind(new, old, equal_var=False).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected), rel=1e-3)


def test_repeating_each_row_within_its_cluster_changes_nothing():
    values, design = np.random.default_rng(0).exponential(size=40), build_design(20, 20)
    repeated = replace(build_design(60, 60), cluster_ids=np.arange(120) // 3)
    expected = design.estimate(design.compute_difference(values))
    assert repeated.estimate(repeated.compute_difference(values.repeat(3))) == pytest.approx(
        expected
    )


def test_an_overlap_influence_is_the_effect_of_upweighting_its_row():
    rng, design = np.random.default_rng(0), build_design(150, 150)
    x = rng.normal(size=300) + design.is_new
    basis, losses = np.column_stack([np.ones(300), x]), 3 * x + rng.normal(size=300)

    def compute_difference(design):
        rows = SimpleNamespace(design=design, pair_count=75)
        overlap = Overlap.fit(rows, SimpleNamespace(is_outside=np.zeros(300, bool)), basis)
        return overlap.compute_difference(losses)

    difference = compute_difference(design)
    for row in (3, 70, 160, 280):
        changed = replace(design, weights=design.weights * (1 + 0.5 * (np.arange(300) == row)))
        effect = 2 * (compute_difference(changed).value - difference.value)
        assert difference.influences[row] == pytest.approx(effect, rel=0.15, abs=5e-4)
