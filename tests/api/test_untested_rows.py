"""Splits that test only some rows: the note with their count, and a comparable baseline."""

import numpy as np
import pytest
from helpers import ENTRY_POINTS, get_note_codes, get_note_text, make_linear_data
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit, cross_val_score

import biasvar as bv

X, Y = make_linear_data(n=240)
TIME = np.arange(240)


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_note_counts_the_rows_tested_under_groups_time_and_gap(entry_point):
    result = ENTRY_POINTS[entry_point](
        LinearRegression(), X, Y, time=TIME, groups=TIME % 20, gap=3, n_jobs=1
    )
    tested_count = result.predictions().predicted.count()
    assert tested_count < 120
    assert f"test {tested_count} of the 240 rows" in get_note_text(result, "untested_rows")


def test_note_counts_the_distinct_rows_of_a_splitter():
    splitter = ShuffleSplit(3, test_size=0.2, random_state=0)
    expected = len({row for _, test in splitter.split(X) for row in test})
    result = bv.cross_validate(LinearRegression(), X, Y, splitter)
    assert f"test {expected} of the 240 rows" in get_note_text(result, "untested_rows")
    assert "untested_rows" not in get_note_codes(bv.cross_validate(LinearRegression(), X, Y))


def compute_constant_error(y):
    scoring = "neg_mean_squared_error"
    return -cross_val_score(DummyRegressor(), X, y, cv=TimeSeriesSplit(5), scoring=scoring).mean()


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_baseline_under_time_uses_the_same_splits(entry_point):
    y = Y + TIME / 20
    result = ENTRY_POINTS[entry_point](LinearRegression(), X, y, time=TIME, n_jobs=1)
    assert result.baseline == pytest.approx(compute_constant_error(y))


def test_baseline_follows_a_splitter_that_tests_only_some_rows():
    y = Y + TIME / 20
    result = bv.cross_validate(LinearRegression(), X, y, TimeSeriesSplit(5))
    assert result.baseline == pytest.approx(compute_constant_error(y))
