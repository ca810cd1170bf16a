"""The naive forecasts and the periods, against pandas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier

import biasvar as bv
from biasvar.diagnostics.time_series.seasons import infer_seasons

ROW_COUNT = 252
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROW_COUNT, 2))
DAYS = pd.Series(pd.date_range("2021-03-01", periods=ROW_COUNT))
WALK = pd.Series(RNG.normal(size=ROW_COUNT).cumsum())
WEIGHTS = RNG.uniform(0.5, 2, ROW_COUNT)


def diagnose_series(y, model=None, features=X, **options):
    options = {"time": DAYS, "noise": 0.01, "remedies": False, "n_jobs": 1} | options
    return bv.diagnose(features, y, model or LinearRegression(), **options)


@pytest.mark.parametrize(("gap", "lag", "seasonal_lag"), [(None, 1, 7), (3, 4, 7), ("7D", 8, 14)])
def test_forecasts_repeat_the_targets_before_the_gap(gap, lag, seasonal_lag):
    result = diagnose_series(WALK, gap=gap, sample_weight=WEIGHTS)
    tested = result.predictions().dropna()

    def compute_error(forecast):
        return np.average((WALK - forecast)[tested.index] ** 2, weights=WEIGHTS[tested.index])

    last, seasonal = result.naive
    assert last.error == pytest.approx(compute_error(WALK.shift(lag)))
    assert seasonal.season == "1 week"
    assert seasonal.error == pytest.approx(compute_error(WALK.shift(seasonal_lag)))
    frozen = WALK.shift(lag).groupby(tested.fold).transform("first")
    assert last.frozen_error == pytest.approx(compute_error(frozen))
    assert last.gain == pytest.approx(1 - last.error / compute_error(tested.predicted))


def test_a_model_that_loses_is_told_to_add_a_lag_and_then_wins():
    y = WALK + X[:, 0] / 3
    result = diagnose_series(y)
    assert "The model loses to a naive forecast" in str(result)
    assert "lag_target" in [advice.code for advice in result.advice]
    lagged = diagnose_series(y, features=np.column_stack([X, y.shift(1).fillna(0)]))
    assert "loses" not in str(lagged)
    assert "lag_target" not in [advice.code for advice in lagged.advice]


def test_each_group_repeats_its_own_target_in_a_shuffled_table_with_dropped_rows():
    table = pd.DataFrame({"shop": np.arange(ROW_COUNT) % 12, "time": np.arange(ROW_COUNT) // 12})
    table["y"] = (table.shop + X[:, 0] / 5).mask(np.arange(ROW_COUNT) % 29 == 20)
    table["last"] = table.dropna().groupby("shop").y.shift(1)
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    result = diagnose_series(table.y, time=table.time, groups=table.shop)
    tested = table[result.predictions().loss.notna()]
    assert result.naive[0].is_per_group
    assert result.naive[0].error == pytest.approx(((tested.y - tested["last"]) ** 2).mean())
    assert "groups that it has not seen" in " ".join(str(result).split())


def test_a_repeated_class_is_scored_as_a_vote_or_as_a_calibrated_probability():
    y = pd.Series(np.where(np.arange(ROW_COUNT) // 9 % 2, "wet", "dry"))
    change_rate = (y != y.shift(1))[ROW_COUNT // 6 :].mean()
    assert diagnose_series(y, RidgeClassifier()).naive[0].error == pytest.approx(change_rate)
    result = diagnose_series(y, LogisticRegression())
    assert result.naive[0].error == pytest.approx(change_rate * (1 - change_rate), rel=0.02)
    first = result.predictions().iloc[ROW_COUNT // 6 :][: result.periods[0].rows]
    assert result.residual_class == "wet"
    assert result.periods[0].residual == pytest.approx(
        ((first.actual == "wet") - first.p_wet).mean()
    )


def test_periods_partition_the_tested_rows_and_survive_saving(tmp_path):
    result = diagnose_series(WALK, sample_weight=WEIGHTS)
    rows = result.predictions().assign(weight=WEIGHTS)
    assert sum(period.rows for period in result.periods) == rows.loss.count()
    for period in result.periods:
        own = rows[DAYS.between(period.start, period.end)]
        assert (len(own), set(own.fold)) == (period.rows, {period.fold})
        expected = np.average([own.loss, own.actual - own.predicted], axis=1, weights=own.weight)
        assert [period.error, period.residual] == pytest.approx(expected)
    result.save(tmp_path / "result.json")
    assert str(bv.load(tmp_path / "result.json")) == str(result)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (pd.date_range("2020", periods=2000, freq="30min"), {"1 day": 48, "1 week": 336}),
        (pd.bdate_range("2020", periods=200), {"1 week": 5}),
        (pd.date_range("2020", periods=200, freq="W"), {"1 year": 52}),
        (pd.date_range("2000", periods=600, freq="ME"), {"1 year": 12}),
        (pd.date_range("2000", periods=40, freq="QS"), {"1 year": 4}),
        (pd.date_range("1900", periods=90, freq="YS"), {}),
        (2000 + np.arange(90) / 12, {"1 year": 12}),
        (pd.Timestamp("2020") + pd.to_timedelta(RNG.exponential(size=90).cumsum(), "D"), {}),
    ],
)
def test_seasons_follow_from_the_spacing_of_the_times(times, expected):
    seasons = infer_seasons(np.asarray(times), None)
    assert [season.name for season in seasons] == [*expected]
    for name, phases in seasons:
        assert len(set(phases)) == expected[name]
        assert (phases[expected[name] :] == phases[: -expected[name]]).all()


def test_a_counter_has_a_season_only_if_the_target_repeats():
    steps = np.arange(ROW_COUNT)
    [season] = infer_seasons(steps, 9 * np.sin(steps * np.pi / 6) + WALK.to_numpy())
    assert season.name == "12 steps"
    assert infer_seasons(steps, WALK.to_numpy()) == infer_seasons(steps, X[:, 0]) == []
