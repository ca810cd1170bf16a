"""Leakage, undeclared groups and a time order are detected."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import biasvar as bv
from biasvar.data.columns.profiles import profile_columns
from biasvar.data.dataset import Dataset
from biasvar.diagnostics.data_quality.leakage import find_leaking_features
from biasvar.diagnostics.data_quality.row_dependence import check_row_dependence

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(200, 4)), columns=list("abcd"))
NOISE = stats.zscore(RNG.normal(size=200))


@pytest.mark.parametrize(
    ("extra_columns", "y", "expected"),
    [
        ({}, TABLE.a + TABLE.c, ["a", "c"]),
        ({"log": NOISE}, np.exp(3 * NOISE), ["log"]),
        ({}, TABLE.a + NOISE / 3, []),
        ({"code": np.where(NOISE > 0, "p", "q")}, NOISE > 0, ["code"]),
        ({"paid": np.where(NOISE > 0, TABLE.a, np.nan)}, NOISE > 0, ["paid"]),
        ({}, TABLE.a + NOISE / 3 > 0, []),
    ],
)
def test_leaking_features(extra_columns, y, expected):
    X, y = TABLE.assign(**extra_columns), np.asarray(y)
    labels = np.array([False, True]) if y.dtype == bool else None
    assert find_leaking_features(Dataset(X, y * 1, labels=labels), profile_columns(X)) == expected


def test_groups_and_time_order_are_reported():
    X = TABLE.assign(patient=np.arange(200) // 8, seen=pd.date_range("2024-01-01", periods=200))
    groups, time = check_row_dependence(Dataset(X, NOISE), profile_columns(X))
    assert "--groups patient" in groups.message
    assert "--time seen" in time.message
    assert check_row_dependence(Dataset(TABLE, NOISE), profile_columns(TABLE)) == []


@pytest.mark.usefixtures("small_ensembles")
def test_bike_counts_leak_and_shuffled_folds_are_optimistic(reference_data):
    table = bv.read_table(reference_data / "bike_day.csv")
    X, y = table.drop(columns="cnt"), table.cnt.to_numpy(float)
    assert find_leaking_features(Dataset(X, y), profile_columns(X)) == ["casual", "registered"]
    X = X.drop(columns=["casual", "registered"])
    shuffled, forward = (
        bv.cross_validate("forest", X, y, time=time).rows[0] for time in (None, X.dteday)
    )
    assert 1.3 * shuffled.error**0.5 < forward.error**0.5
