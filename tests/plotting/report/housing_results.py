"""Diagnoses with long names, large numbers and every optional section, for testing layout."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import biasvar as bv

STYLES = [
    "Two_Story_1946_and_Newer",
    "Two_Story_PUD_1946_and_Newer",
    "One_and_Half_Story_Finished_All_Ages",
    "One_and_Half_Story_Unfinished_All_Ages",
]
AREA = "Above_Ground_Living_Area_in_Square_Feet"
ROW_COUNT = 400


@cache
def make_houses():
    """Return features and prices. The squared errors lie on both sides of 1e9."""
    rng = np.random.default_rng(0)
    styles, area = rng.integers(4, size=ROW_COUNT), rng.uniform(500, 6000, ROW_COUNT)
    year = rng.integers(1900, 2010, ROW_COUNT)
    X = pd.DataFrame({AREA: area, "Year_Built": year, "Dwelling": np.take(STYLES, styles)})
    signal = 0.009 * (area - 3000) ** 2 + 500 * (year - 1955) * (styles - 1.5)
    noise = rng.normal(size=ROW_COUNT) * np.where(styles == 1, 30_000, 6_000)
    return X, pd.Series(300_000 + 40 * area + 0.7 * signal + noise, name="Sale_Price")


def diagnose_prices_over_time():
    X, y = make_houses()
    dates = pd.date_range("2008-08-01", periods=ROW_COUNT, freq="3D")
    return bv.diagnose(X, y, "linear", time=dates, noise=1e8, remedies=False, n_jobs=1)


def diagnose_sales_with_costs():
    X, y = make_houses()
    return bv.diagnose(
        (X[[AREA, "Year_Built"]] - [3000, 1955]) / [1500, 30],
        np.where(y > y.quantile(0.6), *STYLES[:2]),
        LogisticRegression(C=0.01),
        groups=np.arange(ROW_COUNT) % 12,
        costs={"false_negative": 10, "false_positive": 1},
        noise=0.01,
        n_jobs=1,
    )


def diagnose_predicted_prices():
    X, y = make_houses()
    return bv.diagnose_predictions(X, y, 315_000 + 45 * X[AREA])
