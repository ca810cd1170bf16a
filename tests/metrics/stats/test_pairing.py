"""Paired comparisons against the paired t test."""

import numpy as np
import pytest
from helpers import FOLDS, make_linear_data, predict_out_of_fold
from scipy import stats
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.metrics.stats.pairing import BucketLosses, sum_by_bucket

X, Y = make_linear_data(n=300)


def test_ties_follow_the_paired_t_test():
    alphas = [1, 4, 6, 8, 10, 12, 14, 16]
    X, y = make_linear_data(3, 1000)
    selection = bv.select(bv.vary(Ridge(), alpha=alphas), X, y, FOLDS)
    losses = [(predict_out_of_fold(Ridge(alpha), X, y) - y) ** 2 for alpha in alphas]
    lowest = min(losses, key=np.mean)
    is_tied = [
        row_losses is lowest or stats.ttest_rel(row_losses, lowest).pvalue > 0.05
        for row_losses in losses
    ]
    assert [row.model in selection.tied for row in selection.rows] == is_tied


def test_buckets_give_the_standard_error_of_many_rows():
    differences = np.random.default_rng(0).normal(size=50_000)
    for z, is_significant in [(1.8, False), (2.15, True)]:
        losses = np.stack(
            [
                differences - differences.mean() + z * stats.sem(differences),
                np.zeros(len(differences)),
            ]
        )
        sums = {
            "buckets": sum_by_bucket(losses, None, np.arange(len(differences)), len(differences))
        }
        first, second = (BucketLosses.from_summary(sums, index) for index in (0, 1))
        assert first.is_significantly_worse(second, 0) == is_significant


def test_excess_error_has_a_paired_interval():
    result = bv.cross_validate(bv.polynomials([0, 1]), X, Y)
    constant_losses, linear_losses = (result.predictions(row.model).loss for row in result.rows)
    paired, row = (
        stats.ttest_rel(constant_losses, linear_losses).confidence_interval(),
        result.rows[0],
    )
    assert row.excess == pytest.approx((constant_losses - linear_losses).mean())
    assert 1 < (row.excess_high - row.excess_low) / (paired.high - paired.low) < 2
    assert result.rows[1].excess == result.rows[1].excess_high == 0
    assert "degree 1 is significantly better than degree 0" in str(result)
    assert "may be better" in str(bv.decompose(bv.polynomials([1, 2]), X, Y, noise=0.25))
