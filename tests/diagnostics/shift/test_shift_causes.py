"""The verdict, components and features of planted shifts, against closed forms and refitting."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from shift_problems import draw_rows
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv

X, Y = draw_rows(500, 0)
X_NEW, Y_NEW = draw_rows(500, 1)
NUMBERS = ["size", "age", "unused"]


def diagnose(X_new, y_new=None, **options):
    return bv.diagnose_shift(X, Y, X_new, y_new, "linear", **{"remedies": False} | options)


def assert_components_add_up(shift):
    total = shift.covariate_shift + (shift.concept_shift or 0) + shift.extrapolation
    assert total == pytest.approx(shift.error_new - shift.error)


def test_both_errors_equal_plain_refitting_with_weights():
    weights, new_weights = np.random.default_rng(0).uniform(0.5, 2, (2, 500))
    model = LinearRegression()
    shift = bv.diagnose_shift(
        X[NUMBERS], Y, X_NEW[NUMBERS[::-1]], Y_NEW, model,
        sample_weight=weights, sample_weight_new=new_weights,
    )  # fmt: skip
    residuals = Y_NEW - model.fit(X[NUMBERS], Y, weights).predict(X_NEW[NUMBERS])
    assert shift.error_new == pytest.approx(np.average(residuals**2, weights=new_weights))
    folds = bv.cross_validate(LinearRegression(), X[NUMBERS], Y, cv=10, sample_weight=weights)
    assert shift.error == pytest.approx(folds.rows[0].error)
    assert_components_add_up(shift)


@pytest.mark.parametrize("y_new", [Y_NEW, None])
def test_a_shifted_column_that_the_model_does_not_use_raises_no_alarm(y_new):
    shift = diagnose(X_NEW.assign(unused=X_NEW["unused"] + 6), y_new)
    assert (shift.verdict, shift.features) == ("none", ())
    assert any(note.code == "harmless_shift" and "unused" in note.message for note in shift.notes)


def test_more_hard_rows_are_covariate_shift_with_and_without_targets():
    X_new, y_new = draw_rows(500, 2, hard_fraction=0.7)
    labelled, unlabelled = diagnose(X_new, y_new), diagnose(X_new)
    for shift in (labelled, unlabelled):
        assert (shift.verdict, shift.features[0].column) == ("covariate_shift", "hard")
        assert shift.covariate_shift_low < 0.5 * (9 - 1) < shift.covariate_shift_high
        assert_components_add_up(shift)
    assert labelled.concept_shift_low < 0 < labelled.concept_shift_high
    assert unlabelled.concept_shift is None
    assert unlabelled.error_new_low < labelled.error_new < unlabelled.error_new_high
    assert "hard is yes" in labelled.features[0].message


def test_a_changed_slope_is_concept_shift_even_beside_dates_that_all_moved():
    dates = pd.date_range("2020-01-01", periods=1000)
    X_old, X_new = X.assign(day=dates[:500]), X_NEW.assign(day=dates[500:])
    shift = bv.diagnose_shift(X_old, Y, X_new, Y_NEW + 0.2 * (X_NEW["age"] - 40), "ridge")
    assert (shift.verdict, shift.features[0].column) == ("concept_shift", "age")
    assert shift.concept_shift == pytest.approx(shift.increase, rel=0.1)
    assert shift.advice[0].code == "retrain_recent"


@pytest.mark.parametrize(
    ("change", "columns", "phrase"),
    [
        (3.0, ["price"], "higher on average"),
        (np.random.default_rng(3).normal(0, 3, 500), ["price"], "harder to predict"),
        (0.5 * (X_NEW["age"] - 40) * (X_NEW["size"] - 2), ["age", "size"], "interaction"),
    ],
    ids=["level", "noise", "interaction"],
)
def test_a_concept_shift_is_described_by_its_form(change, columns, phrase):
    shift = diagnose(X_NEW, Y_NEW + change)
    features = shift.features[: len(columns)]
    assert (shift.verdict, sorted(f.column for f in features)) == ("concept_shift", columns)
    assert phrase in features[0].message


def test_rows_beyond_the_old_range_are_extrapolation():
    shift = diagnose(*draw_rows(500, 4, size_range=(1, 5)))
    assert (shift.verdict, shift.features[0].column) == ("extrapolation", "size")
    # Half of the rows overshoot by 4 times a uniform distance of up to 2.
    assert shift.extrapolation == pytest.approx(0.5 * 16 * 4 / 3, rel=0.35)
    assert shift.outside_fraction == pytest.approx(0.5, abs=0.06)
    assert_components_add_up(shift)


def test_a_tail_beyond_the_old_range_is_not_taken_for_another_unit():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-1, 1, 850), rng.uniform(1.2, 2.2, 150)]
    y = 2 * x - x**2 + rng.normal(size=1000)
    shift = bv.diagnose_shift(x[:500], y[:500], x[500:], y[500:], "linear", remedies=False)
    assert (shift.verdict, shift.data_quality) == ("extrapolation", 0)


def test_tables_without_overlap_leave_the_components_open():
    shift = diagnose(*draw_rows(200, 5, size_range=(4, 5)))
    assert shift.verdict == "extrapolation"
    assert "no_overlap" in [note.code for note in shift.notes]
    assert shift.concept_shift_high >= shift.increase


def test_new_combinations_of_old_values_are_extrapolation():
    rng = np.random.default_rng(0)
    first = rng.uniform(-1, 1, 1000)
    second = np.r_[first[:500] + rng.normal(0, 0.05, 500), rng.uniform(-1, 1, 500)]
    table, y = np.column_stack([first, second]), 5 * (first - second) ** 2 + rng.normal(size=1000)
    shift = bv.diagnose_shift(table[:500], y[:500], table[500:], y[500:], "linear", remedies=False)
    assert shift.verdict == "extrapolation"


def test_a_shift_of_group_effects_alone_raises_no_alarm():
    groups = np.arange(500) // 50
    effects = np.random.default_rng(0).normal(size=10), np.random.default_rng(3).normal(size=10)
    arguments = X, Y + 3 * effects[0][groups], X_NEW, Y_NEW + 3 * effects[1][groups], "linear"
    assert bv.diagnose_shift(*arguments, remedies=False).verdict == "concept_shift"
    grouped = bv.diagnose_shift(*arguments, groups=groups, groups_new=groups, remedies=False)
    assert grouped.verdict in ("none", "unclear")


def test_a_sparse_classifier_with_a_class_that_only_the_new_rows_have():
    old, new = (sparse.csr_matrix(table[NUMBERS].to_numpy()) for table in (X, X_NEW))
    y, y_new = (np.where(values > 18, "high", "low").astype(object) for values in (Y, Y_NEW))
    y_new[X_NEW["unused"] > 0.3] = "other"
    shift = bv.diagnose_shift(old, y, new, y_new, LogisticRegression(max_iter=500))
    assert shift.verdict == "concept_shift"
    assert "x2" in [feature.column for feature in shift.features[:2]]
    assert np.mean(shift.model.predict(new) == y_new) > 0.7


def test_the_rounding_error_of_an_exact_fit_raises_no_alarm():
    table = np.random.default_rng(0).normal(size=(200, 2))
    y = table @ [1, 2]
    shift = bv.diagnose_shift(table[:100], y[:100], table[100:], y[100:], "linear")
    assert (shift.verdict, shift.advice[0].code) == ("none", "keep_model")


def test_the_units_of_the_target_change_no_conclusion():
    X_new, y_new = draw_rows(200, 2, hard_fraction=0.7)
    plain = diagnose(X_new, y_new)
    scaled = bv.diagnose_shift(X, Y * 1e-9, X_new, y_new * 1e-9, "linear", remedies=False)
    assert scaled.verdict == plain.verdict
    assert scaled.covariate_shift == pytest.approx(plain.covariate_shift * 1e-18, rel=0.05, abs=0)


@pytest.mark.parametrize(
    ("X_new", "y_new", "message"),
    [
        (X_NEW.drop(columns=["age", "kind"]), Y_NEW, "new table.*lacks columns.*age, kind"),
        (X_NEW.assign(age="old"), Y_NEW, "new table.*Column age holds numbers"),
        (X_NEW, Y_NEW[:10], "new table.*500 rows"),
        (X_NEW[:5], None, "Too few rows: 5"),
    ],
    ids=["absent", "text", "length", "short"],
)
def test_a_mismatched_table_is_refused_by_name(X_new, y_new, message):
    with pytest.raises(bv.InputError, match=message):
        diagnose(X_new, y_new)


def test_groups_that_both_tables_share_are_not_held_out_of_the_old_folds():
    groups = np.arange(500) // 25
    effects = 10 * np.random.default_rng(0).normal(size=20)[groups]
    X_old, X_new = (table.assign(site=[f"site {g}" for g in groups]) for table in (X, X_NEW))
    arguments = X_old, Y + effects, X_new, Y_NEW + effects + 3, "linear"
    shift = bv.diagnose_shift(*arguments, groups=groups, groups_new=groups, remedies=False)
    assert shift.verdict == "concept_shift"
    assert shift.error == pytest.approx(0.2 * 9 + 0.8, rel=0.3)


def test_the_old_rows_of_a_cumulative_export_are_left_out():
    alone = diagnose(X_NEW[:100], Y_NEW[:100] + 3)
    cumulative = diagnose(pd.concat([X, X_NEW[:100]]), np.r_[Y, Y_NEW[:100] + 3])
    assert cumulative.error_new == pytest.approx(alone.error_new)
    identical = diagnose(X, Y)
    assert (identical.verdict, identical.notes[0].code) == ("none", "in_sample")


@pytest.mark.parametrize(
    ("slope", "step", "verdict"), [(0.02, 0, "extrapolation"), (0.0, 6, "concept_shift")]
)
def test_later_dates_are_extrapolation_only_if_their_trend_explains_the_error(slope, step, verdict):
    days = np.arange(600)
    y = 4 * np.cos(days / 20) + slope * days + step * (days >= 300)
    y += np.random.default_rng(0).normal(size=600)
    table = np.column_stack([days, np.cos(days / 20)])
    model = DecisionTreeRegressor(min_samples_leaf=5)
    arguments = table[:300], y[:300], table[300:], y[300:], model
    shift = bv.diagnose_shift(*arguments, time=days[:300], time_new=days[300:], remedies=False)
    assert shift.verdict == verdict


@pytest.mark.parametrize("seed", range(8))
def test_small_damaged_tables_give_consistent_results(seed):
    rng = np.random.default_rng(seed)
    (X_old, y_old), (X_new, y_new) = (draw_rows(rng.integers(20, 60), seed + k) for k in (10, 20))
    if seed % 2:
        y_old, y_new = y_old > 18, y_new > 17
    edits = {
        "size": rng.choice([1, 1000, np.nan, 0]) * X_new["size"],
        "age": X_new["age"].mask(rng.random(len(X_new)) < rng.random(), rng.choice([np.nan, -999])),
        "kind": X_new["kind"].str.upper() if rng.random() < 0.5 else "fir",
    }
    X_new = X_new.assign(**edits)
    shift = bv.diagnose_shift(X_old, y_old, X_new, y_new if seed % 3 else None, "linear")
    assert_components_add_up(shift)
    for name in ("error", "error_new", "covariate_shift", "extrapolation", "data_quality"):
        assert shift[f"{name}_low"] <= shift[name] <= shift[f"{name}_high"]
    with warnings.catch_warnings(action="ignore", category=bv.ExtrapolationWarning):
        assert np.isfinite(shift.model.predict(X_new)).all()
