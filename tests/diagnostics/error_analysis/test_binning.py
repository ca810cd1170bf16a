"""Bins are learned from one table, and mean the same in another."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import biasvar as bv
from biasvar.diagnostics.error_analysis.binned_features import MISSING_BIN
from biasvar.diagnostics.error_analysis.binning import NumericBinner, TableBinner

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "price": RNG.uniform(0, 100, 400),
        "shop": RNG.choice(["Ayr", "Bath", "Cork"], 400, p=[0.2, 0.5, 0.3]),
        "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.integers(0, 90, 400), "D"),
        "constant": 1.0,
    }
)


def test_rows_get_the_same_codes_in_any_table():
    binner = TableBinner()
    fitted = binner.fit_transform(TABLE)
    assert [feature.title for feature in fitted] == ["price", "shop", "day", "the weekday of day"]
    mask = ((TABLE.price > 80) & (TABLE.shop != "Bath")).to_numpy()
    for expected, actual in zip(fitted, binner.transform(TABLE[mask]), strict=True):
        np.testing.assert_array_equal(actual.codes, expected.codes[mask])


def test_values_that_the_first_table_lacks():
    new_table = pd.DataFrame(
        {
            "price": [-5, 500, np.nan],
            "shop": ["Derry", "Bath", None],
            "day": pd.to_datetime(["2030-01-07", None, "2020-01-05"]),
            "constant": [1.0, 2.0, 3.0],
        }
    )
    price, shop, day, weekday = TableBinner().fit(TABLE).transform(new_table)
    assert price.codes.tolist() == [0, len(price.bin_edges), MISSING_BIN]
    assert day.codes.tolist() == [len(day.bin_edges), MISSING_BIN, 0]
    assert shop.categories[:3] == ["Bath", "Cork", "Ayr"]
    assert [shop.categories[code] for code in shop.codes] == ["Derry", "Bath", None]
    assert [weekday.categories[code] for code in weekday.codes] == ["Monday", None, "Sunday"]


def test_sparse_table_is_binned_like_a_dense_one():
    X = RNG.random((200, 3)) * (RNG.random((200, 3)) < 0.3)
    actual = TableBinner().fit(sparse.csr_array(X)).transform(sparse.csr_array(2 * X))
    expected = TableBinner().fit(X).transform(2 * X)
    np.testing.assert_array_equal([f.codes for f in actual], [f.codes for f in expected])


def test_other_columns_are_rejected():
    with pytest.raises(bv.InputError, match=r"columns cost, .* fitted to price, "):
        TableBinner().fit(TABLE).transform(TABLE.rename(columns={"price": "cost"}))


@pytest.mark.parametrize("seed", range(25))
def test_condition_selects_exactly_the_rows_of_its_bins(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(2, 300) * 10.0 ** rng.integers(-9, 12) + rng.choice([0, 1e3, -7])
    values = [values, values.round(), np.sign(values) * (rng.random(300) < 0.1)][seed % 3]
    values = np.where(rng.random(300) < 0.1, np.nan, values)
    feature = NumericBinner.fit("x", values).transform(values)
    first, last = np.sort(rng.choice(np.unique(feature.codes)[:-1], 2))
    condition = feature.build_condition(np.arange(first, last + 1))
    if condition.values is None:
        low = -np.inf if condition.low is None else condition.low
        high = np.inf if condition.high is None else condition.high
        mask = (low <= values) & (values < high)
    else:
        mask = np.isin(values, condition.values)
    np.testing.assert_array_equal(mask, (feature.codes >= first) & (feature.codes <= last))
