"""Planted regions are detected with their cause, and a uniform error gives no segment."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv
from biasvar.diagnostics.error_analysis.analysis import analyze_errors
from biasvar.diagnostics.error_analysis.binning import TableBinner
from biasvar.metrics.losses import BRIER, SQUARED
from biasvar.metrics.prediction_set import PredictionSet

pytestmark = pytest.mark.usefixtures("small_ensembles")

ROW_COUNT = 1500


def make_table(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(0, 100, (ROW_COUNT, 4)), columns=list("abcd"))
    X["shop"] = rng.choice(["Ayr", "Bath", "Cork", None, *"UVWXYZ"], ROW_COUNT)
    X["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 365, ROW_COUNT), "D")
    X["sale"] = rng.random(ROW_COUNT) < 0.1
    X["income"] = np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.normal(5e4, 1e4, ROW_COUNT))
    return X, (X.a - X.b).to_numpy() / 20, rng


def diagnose(X, y, model="linear", **options):
    return bv.diagnose(X, y, model, remedies=False, noise=0.01, **options)


def match_segment(segment, X):
    mask = np.ones(len(X), bool)
    for condition in segment.conditions:
        values = X[condition["column"]]
        if "values" in condition:
            mask &= values.isin(condition.values) | (values.isna() & (None in condition.values))
        else:
            mask &= values.notna() if condition["low"] is None else values >= condition.low
            mask &= values.notna() if condition["high"] is None else values < condition.high
    return np.asarray(mask)


def compute_jaccard_index(segment, X, expected_mask):
    mask = match_segment(segment, X)
    return (mask & expected_mask).sum() / (mask | expected_mask).sum()


def analyze_linear_model(X, y, groups=None):
    """Analyze scikit-learn's predictions, which is much faster than a diagnosis."""
    numeric = X[list("abcd")]
    cv = KFold(5, shuffle=True, random_state=0) if groups is None else GroupKFold(5)
    if y.dtype == bool:
        y_proba = cross_val_predict(LogisticRegression(), numeric, y, cv=cv, method="predict_proba")
        y_pred, labels, loss = y_proba[:, 1] > 0.5, [False, True], BRIER
    else:
        y_pred = cross_val_predict(LinearRegression(), numeric, y, groups=groups, cv=cv)
        y_proba, labels, loss = None, None, SQUARED
    predictions = PredictionSet.from_arrays(
        y, y_pred, y_proba=y_proba, labels=labels, groups=groups
    )
    return analyze_errors(TableBinner().fit_transform(X), predictions, loss)


@pytest.mark.parametrize(
    ("select_region", "description"),
    [
        (lambda X: X.c >= 90, "c ≥ 90"),
        (lambda X: X.c.between(40, 50), "40 ≤ c < 50"),
        (lambda X: X.shop == "Bath", "shop is Bath"),
        (lambda X: X.shop.isna(), "shop is missing"),
        (lambda X: X.sale, "sale is True"),
        (lambda X: X.income.isna(), "income is missing"),
        (lambda X: X.day >= "2021-11-25", "day ≥ 2021-11-2"),
    ],
)
def test_segment_is_described_in_the_users_units(select_region, description):
    X, signal, rng = make_table()
    mask = select_region(X).to_numpy()
    [segment] = analyze_linear_model(
        X, signal + rng.normal(size=ROW_COUNT) * (1 + 3 * mask)
    ).segments
    assert segment.message.startswith(f"Where {description}")
    assert compute_jaccard_index(segment, X, mask) > 0.8


def test_noisy_segment_matches_the_predictions_and_survives_saving(tmp_path):
    X, signal, rng = make_table()
    planted = ((X.c < 30) & (X.d >= 70)).to_numpy()
    weights = rng.uniform(0.5, 2, ROW_COUNT)
    y = signal + rng.normal(size=ROW_COUNT) * (1 + 3 * planted)
    result = diagnose(X, y, sample_weight=weights)
    [segment] = result.segments
    assert segment.cause == "noise"
    assert "Where c < 30 and d ≥ 70" in str(result)
    mask, losses = match_segment(segment, X), result.predictions().loss * weights
    assert segment.rows_share == pytest.approx(np.average(mask, weights=weights))
    assert segment.error_share == pytest.approx(losses[mask].sum() / losses.sum())
    assert segment.error_share_low < 16 / (16 + 9) < segment.error_share_high + 0.05
    result.save(tmp_path / "saved.json")
    reopened = bv.load(tmp_path / "saved.json")
    assert reopened.segments == result.segments
    assert str(reopened) == str(result)
    [saved, *_] = json.loads(result.to_json())["segments"][0]["conditions"]
    assert set(saved) == {"column", "low", "high"}


@pytest.mark.parametrize(
    ("make_term", "expected_text"),
    [(lambda X: 3, "too low there"), (lambda X: (X.a - 50) / 10, "Try a term in a that")],
)
def test_missing_term_is_bias(make_term, expected_text):
    X, signal, rng = make_table(1)
    mask = ((X.c > 70) & X.shop.isin(["Ayr", "Bath", "Cork"])).to_numpy()
    first = diagnose(X, signal + mask * make_term(X) + rng.normal(size=ROW_COUNT)).segments[0]
    assert first.cause == "bias"
    assert expected_text in first.message


def test_sparse_region_of_a_steep_function_is_variance():
    rng = np.random.default_rng(2)
    mask = rng.random(ROW_COUNT) < 0.1
    X = np.where(mask[:, None], rng.uniform(10, 60, (ROW_COUNT, 2)), rng.random((ROW_COUNT, 2)))
    [segment] = diagnose(
        X, 2 * X[:, 0] + rng.normal(size=ROW_COUNT), KNeighborsRegressor(1)
    ).segments
    assert segment.cause == "variance"
    assert compute_jaccard_index(segment, pd.DataFrame(X).add_prefix("x"), mask) > 0.8


@pytest.mark.falls_back("ill-conditioned")
def test_the_halves_of_a_region_are_merged():
    X, signal, rng = make_table(3)
    mask = ((X.c > 68) & (X.d > 68)).to_numpy()
    extra = pd.DataFrame(rng.normal(size=(ROW_COUNT, 75)) * mask[:, None]).add_prefix("extra")
    X = X[list("abcd")].join(extra)
    [segment] = diagnose(X, signal + rng.normal(size=ROW_COUNT), LinearRegression()).segments
    assert segment.cause == "variance"
    assert compute_jaccard_index(segment, X, mask) > 0.7


def test_separate_regions_each_have_a_segment():
    X, signal, rng = make_table(4)
    y = signal + rng.normal(size=ROW_COUNT) * (1 + 4 * (X.c < 10) + 2 * X.sale)
    columns = [[c.column for c in segment.conditions] for segment in diagnose(X, y).segments]
    assert columns == [["c"], ["sale"]]


def test_classes_overlap_in_a_region():
    X, signal, rng = make_table(5)
    y = np.where(X.shop == "Cork", rng.random(ROW_COUNT) < 0.5, signal > 0)
    first = diagnose(X, np.where(y, "won", "lost"), "boosting").segments[0]
    assert "shop is Cork" in first.message
    assert first.cause == "noise"


def test_late_period_of_a_time_series_is_a_segment():
    X, signal, rng = make_table(6)
    y = signal + rng.normal(size=ROW_COUNT) * (1 + 3 * (X.day >= "2021-11-25"))
    first = diagnose(X, y, time=X.day).segments[0]
    assert compute_jaccard_index(first, X, (X.day >= "2021-11-25").to_numpy()) > 0.7


def test_a_sparse_table_is_searched():
    rng = np.random.default_rng(7)
    X = rng.random((ROW_COUNT, 20)) * (rng.random((ROW_COUNT, 20)) < 0.1)
    y = rng.normal(size=ROW_COUNT) * (1 + 3 * (X[:, 12] > 0))
    [segment] = diagnose(sparse.csr_array(X), y, LinearRegression()).segments
    assert compute_jaccard_index(segment, pd.DataFrame(X).add_prefix("x"), X[:, 12] > 0) > 0.8


@pytest.mark.parametrize("kind", ["normal", "heavy", "groups", "rare class"])
def test_even_error_has_no_segment_and_no_pattern(kind):
    for seed in range(6):
        X, signal, rng = make_table(10 + seed)
        noise = rng.standard_t(2.5, ROW_COUNT) if kind == "heavy" else rng.normal(size=ROW_COUNT)
        y, groups = signal + noise, None
        if kind == "groups":
            groups = rng.integers(30, size=ROW_COUNT)
            X["age"] = rng.normal(size=30)[groups]
            y += 1.5 * rng.normal(size=30)[groups]
        elif kind == "rare class":
            y = rng.random(ROW_COUNT) < 0.05
        analysis = analyze_linear_model(X, y, groups)
        assert (analysis.segments, analysis.missed) == ((), ())
    # A diagnosis also searches the variances.
    result = diagnose(X[X.columns.difference(["shop", "day"])], y, groups=groups)
    assert (result.segments, result.missed) == ((), ())
    # The groups' offsets make their errors differ, although no feature shows that.
    assert ("No segment of" if kind == "groups" else "error is uniform") in str(result)
