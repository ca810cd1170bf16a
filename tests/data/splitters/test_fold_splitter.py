"""Default folds have no leakage."""

import numpy as np
import pytest
from helpers import ENTRY_POINTS, Spy, compute_cv_error, get_note_text
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * RNG.normal(size=120)


def record_splits(entry_point, first_column, y, **options):
    Spy.calls = []
    table = np.column_stack([first_column, np.cos(first_column * 1.7)])
    ENTRY_POINTS[entry_point](Spy(), table, y, n_jobs=1, **options)
    assert len(Spy.calls) >= 5
    return Spy.calls


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_no_group_time_or_duplicate_is_on_both_sides_of_a_split(entry_point):
    rows, groups, time = np.arange(120), RNG.integers(25, size=120), RNG.integers(40, size=120)
    for train, test, weights in record_splits(
        entry_point, rows, Y, groups=groups, sample_weight=rows + 1
    ):
        assert not set(groups[train.astype(int)]) & set(groups[test.astype(int)])
        assert (weights == train + 1).all()
    for train, test, _ in record_splits(entry_point, rows, Y, time=time):
        assert time[train.astype(int)].max() < time[test.astype(int)].min()
        assert (np.diff(time[train.astype(int)]) >= 0).all()
    for train, test, _ in record_splits(entry_point, rows % 40, Y[rows % 40]):
        assert not set(train) & set(test)
    for train, test, _ in record_splits(entry_point, rows, Y):
        assert len(set(train)) == len(train), "duplicates would be on both sides of inner folds"
        assert not set(train) & set(test)


def test_groups_and_time_together():
    groups, time = np.arange(120) % 12, np.arange(120) // 12
    for train, test, _ in record_splits(
        "cross_validate", np.arange(120), Y, groups=groups, time=time
    ):
        train, test = train.astype(int), test.astype(int)
        assert time[train].max() < time[test].min()
        assert not set(groups[train]) & set(groups[test])


def test_sorted_rows_are_shuffled_unless_a_splitter_says_otherwise():
    x = np.linspace(0, 10, 200)
    assert (
        compute_cv_error(KNeighborsRegressor(), x, x**2)
        < 1
        < compute_cv_error(KNeighborsRegressor(), x, x**2, KFold())
    )


@pytest.mark.parametrize("grouped", [False, True])
def test_folds_are_stratified(grouped):
    # The prior is the same in every fold only if each holds the same fraction of each class.
    y, groups = np.repeat(["a", "b", "c"], [80, 30, 10]), np.arange(120) // 2
    result = bv.cross_validate(DummyClassifier(), X, y, groups=groups if grouped else None)
    assert result.rows[0].error == pytest.approx(result.baseline, rel=1e-12)


def test_rare_classes_keep_their_probability_columns():
    y = np.array(["once"] + ["thrice"] * 3 + ["usual"] * 116)
    result = bv.cross_validate({"prior": DummyClassifier(), "fit": LogisticRegression()}, X, y)
    assert result.rows[0].error == pytest.approx(result.baseline, rel=0.02)
    assert "once: 1, thrice: 3)" in get_note_text(result, "rare_class")
    assert np.isfinite(compute_cv_error(LogisticRegression(), X, y == "once"))
