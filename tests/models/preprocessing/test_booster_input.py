"""LightGBM and XGBoost accept text, dates and any column names."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from xgboost import XGBRegressor

import biasvar as bv

BOOSTERS = [
    LGBMRegressor(n_estimators=30, learning_rate=0.3, min_child_samples=5, verbose=-1, n_jobs=1),
    XGBRegressor(n_estimators=30, n_jobs=1),
]


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("model", BOOSTERS)
def test_boosters_accept_text_dates_and_forbidden_characters(model, frame_class):
    rng = np.random.default_rng(0)
    shop, days = rng.integers(5, size=500), rng.integers(4, size=500)
    table = {"shop [name]": [f"s{code}" for code in shop], "day": days.astype("datetime64[D]")}
    y = np.array([3, -1, 2, 0, 5])[shop] + days + rng.normal(0, 0.1, 500)
    selection = bv.select(model, frame_class(table), y, n_jobs=1)
    assert selection.rows[0].error < 0.02  # the noise is 0.01
    new = pd.DataFrame({"day": np.array([2], "datetime64[D]"), "shop [name]": ["s4"]})
    assert selection.model.predict(new) == pytest.approx(7, abs=0.15)


def test_booster_parses_text_dates_and_ignores_identifiers():
    model = pytest.importorskip("xgboost").XGBRegressor(n_estimators=10, n_jobs=1)
    days = pd.date_range("2020-01-13", periods=120)
    y = np.arange(120) / 30 + np.random.default_rng(0).normal(size=120) / 5
    text_table = pd.DataFrame(
        {"day": days.strftime("%Y-%m-%d"), "title": [f"t{i}" for i in range(120)]}
    )
    [date_row], [text_row] = (
        bv.cross_validate(model, X, y).rows for X in (pd.DataFrame({"day": days}), text_table)
    )
    assert text_row.error == pytest.approx(date_row.error, rel=0.05)
