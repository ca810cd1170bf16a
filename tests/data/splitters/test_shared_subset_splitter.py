"""Training subsets that several folds share."""

from itertools import combinations

import numpy as np
import pytest
from helpers import Spy
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.splits import concatenate_rows
from biasvar.data.splitters.subset_splitter import HALF_LEVEL, QUARTER_LEVEL

pytestmark = pytest.mark.usefixtures("small_ensembles")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("max_row_count", [10**6, 50])
def test_training_sets_are_disjoint_and_exclude_test_groups(seed, max_row_count):
    group_ids = np.unique(np.random.default_rng(seed).integers(40, size=200), return_inverse=True)[
        1
    ]
    data = Dataset(np.zeros((200, 1)), np.zeros(200), groups=group_ids, group_ids=group_ids)
    splitter = SharedSubsetSplitter.from_dataset(data, seed, repeat_count=2).subsample_rows(
        seed, max_row_count, max_row_count
    )
    assert len(splitter.training_sets) == 2 * 20
    for split, levels in zip(splitter.folds.splits, splitter.subset_levels, strict=True):
        groups = [[set(group_ids[concatenate_rows(subset)]) for subset in sets] for sets in levels]
        assert not any(subset & set(group_ids[split.test]) for sets in groups for subset in sets)
        for level in (HALF_LEVEL, QUARTER_LEVEL):
            assert not any(first & second for first, second in combinations(groups[level], 2))


def test_diagnosis_tests_no_training_row():
    Spy.calls.clear()
    X = np.arange(100.0)[:, None] + 0.5
    bv.diagnose(X, np.sin(X[:, 0]), Spy(), noise=0.1, remedies=False, n_jobs=1)
    assert len(Spy.calls) >= 80
    assert not any(
        np.isin(test_values, train_values).any() for train_values, test_values, _ in Spy.calls
    )


def test_shared_subsets_give_the_closed_form_variance_of_least_squares():
    variances = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 20))
        y = X.sum(axis=1) + rng.normal(size=400)
        variances.append(bv.decompose(Ridge(1e-9), X, y, noise=0.8, n_jobs=1).rows[0].variance)
    assert np.mean(variances) == pytest.approx(21 / (400 - 22), rel=0.2)
