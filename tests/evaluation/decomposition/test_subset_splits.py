"""How many rows a decomposition tests."""

import numpy as np
import pytest

from biasvar.evaluation.decomposition.subset_splits import build_splitter
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.utils.options import Options

RNG = np.random.default_rng(0)
X = RNG.normal(size=(5000, 2))
NORMAL = RNG.normal(size=5000)


def build_table_splitter(y, has_blend_candidate=True, **options):
    comparison = TableComparison.from_table("linear", X, y, Options(**options))
    return build_splitter(
        comparison, None, uses_reference_fits=True, has_blend_candidate=has_blend_candidate
    )


@pytest.mark.parametrize(
    ("y", "options", "expected"),
    [
        (NORMAL, {}, 3),
        (NORMAL > 0, {}, 3),
        (NORMAL, {"has_blend_candidate": False}, 5),
        (np.exp(NORMAL), {}, 5),
        (NORMAL > 2, {}, 5),
        (NORMAL, {"sample_weight": np.exp(X[:, 0])}, 5),
        (NORMAL, {"groups": np.arange(5000) // 5}, 5),
        (NORMAL > 0, {"groups": np.arange(5000).clip(2)}, 3),
    ],
    ids=["normal", "balanced", "no blend", "heavy tail", "rare", "weights", "groups", "a group"],
)
def test_folds_stop_only_where_the_error_is_precise(y, options, expected):
    splitter = build_table_splitter(y, **options)
    assert len(splitter.folds.splits) == expected
    assert splitter.is_test_subsampled == (expected < 5)


def test_a_second_subsample_reaches_its_own_limits():
    splitter = build_table_splitter(NORMAL, False).subsample_rows(0, 2000, 2500)
    smaller = splitter.subsample_rows(0, 1000, 1000)
    assert smaller.folds.n_train == pytest.approx(1000, rel=0.1)
    assert len(smaller.test_indices) == pytest.approx(1000, rel=0.1)
    assert np.isin(smaller.test_indices, splitter.test_indices).all()
