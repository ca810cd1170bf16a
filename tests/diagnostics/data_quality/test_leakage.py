"""A feature that determines the target is leakage. One that only shares its trend is not."""

import numpy as np
import pandas as pd
import pytest

from biasvar.data.columns.profiles import profile_columns
from biasvar.data.dataset import Dataset
from biasvar.diagnostics.data_quality.leakage import find_leaking_features

ROW_COUNT = 600
RNG = np.random.default_rng(5)
TIME = np.arange(ROW_COUNT)
RISING = RNG.gamma(4, size=ROW_COUNT).cumsum()
CYCLE = 50 + 10 * np.sin(TIME / 40) + RNG.normal(0, 0.1, ROW_COUNT).cumsum()
GROWTH = 100 + RNG.normal(1, 2, ROW_COUNT).cumsum()
OTHER_GROWTH = RNG.normal(1, 1, ROW_COUNT).cumsum()
UNRELATED = RNG.normal(size=ROW_COUNT)
ERRORS = RNG.normal(size=ROW_COUNT)


def find_leaking_columns(y, columns, rows=slice(None), **options):
    X = pd.DataFrame({"unrelated": UNRELATED, **columns}).iloc[rows]
    labels = np.array([False, True]) if y.dtype == bool else None
    return find_leaking_features(
        Dataset(X, (y * 1)[rows], labels=labels, **options), profile_columns(X)
    )


@pytest.mark.parametrize("time", [None, TIME])
@pytest.mark.parametrize(
    ("y", "column"),
    [
        (CYCLE, RISING),
        (GROWTH, RISING),
        (GROWTH, OTHER_GROWTH),
        (np.sort(GROWTH), OTHER_GROWTH),
        (GROWTH, np.append(np.nan, GROWTH[:-1])),
        (GROWTH, np.char.add("period ", (TIME // 20).astype(str))),
        (TIME > 250, RISING),
    ],
)
def test_a_common_trend_or_a_lag_is_no_leak(y, column, time):
    assert find_leaking_columns(y, {"column": column}, time=time) == []


def test_shuffled_time_series_gives_no_false_positive():
    rows = np.random.default_rng(0).permutation(ROW_COUNT)
    assert find_leaking_columns(CYCLE, {"column": RISING}, rows) == []
    assert find_leaking_columns(GROWTH, {"column": RISING}, rows, time=rows) == []


def test_subject_level_feature_in_panel_data_is_no_leak():
    subject = TIME // 30
    y = 20 * UNRELATED[subject] + ERRORS / 10
    assert (
        find_leaking_columns(y, {"area": ERRORS[subject], "name": subject.astype(str) + "a"}) == []
    )


@pytest.mark.parametrize("y", [CYCLE, GROWTH, np.sort(GROWTH), np.exp(ERRORS)])
def test_leaks_are_detected_beside_an_increasing_feature(y):
    noisy = y * (1 + 0.01 * y.std() / y.mean() * np.roll(ERRORS, 1))
    for leak in (1.2 * y + 5, np.log(y), noisy):
        assert find_leaking_columns(y, {"rising": RISING, "leak": leak}) == ["leak"]
    summand = y.std() * np.roll(UNRELATED, 1)
    assert find_leaking_columns(y, {"rising": RISING, "a": y - summand, "b": summand}) == ["a", "b"]


def test_a_thresholded_series_and_a_signed_copy_are_leaks():
    assert find_leaking_columns(CYCLE > 50, {"level": CYCLE, "rising": RISING}) == ["level"]
    assert find_leaking_columns(np.abs(ERRORS), {"signed": ERRORS}) == ["signed"]
