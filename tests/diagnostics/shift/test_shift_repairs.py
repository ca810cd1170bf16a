"""Broken inputs are found and repaired, and the returned model applies the first remedy."""

import pickle

import numpy as np
import pytest
from shift_problems import draw_rows
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression

import biasvar as bv
from biasvar.diagnostics.shift.units import find_conversion
from biasvar.evaluation.final_estimator.adapted_estimators import Recalibration

pytestmark = pytest.mark.filterwarnings("ignore::biasvar.ExtrapolationWarning")

X, Y = draw_rows(400, 0)
X_NEW, Y_NEW = draw_rows(400, 1)
X_LATER, Y_LATER = draw_rows(400, 2)
MISCODINGS = {
    "unit": ("size", lambda X: X.assign(size=X["size"] * 2.54)),
    "partly unit": ("age", lambda X: X.assign(age=X["age"].mask(X["unused"] > 0, X["age"] * 365))),
    "swapped": ("size", lambda X: X.assign(size=X["age"], age=X["size"])),
    "respelled new_categories": ("kind", lambda X: X.assign(kind=X["kind"].str.upper())),
}


@pytest.mark.parametrize("name", MISCODINGS)
def test_a_repair_without_targets_restores_the_clean_predictions(name):
    column, edit = MISCODINGS[name]
    shift = bv.diagnose_shift(X, Y, edit(X_NEW), model="linear")
    assert shift.verdict == "data_quality"
    assert (column, name.split()[-1]) in [(f.column, f.kind) for f in shift.features[:2]]
    clean = bv.select("linear", X, Y).model
    model = pickle.loads(pickle.dumps(shift.model))
    np.testing.assert_allclose(model.predict(edit(X_LATER)), clean.predict(X_LATER))
    np.testing.assert_allclose(
        clone(model).fit(edit(X), Y).predict(edit(X)), clean.predict(X), atol=0.3
    )


def test_the_damage_of_another_unit_is_what_its_repair_removes():
    numbers = ["size", "age"]
    broken = X_NEW[numbers].assign(size=X_NEW["size"] * 3.7)
    shift = bv.diagnose_shift(X[numbers], Y, broken, Y_NEW, LinearRegression())
    fitted = LinearRegression().fit(X[numbers], Y)
    before, after = (np.mean((fitted.predict(t) - Y_NEW) ** 2) for t in (broken, X_NEW[numbers]))
    assert shift.error_new == pytest.approx(before)
    assert shift.data_quality == pytest.approx(before - after, rel=0.001)
    [repair] = (advice for advice in shift.advice if advice.code == "repair")
    assert repair.gain == pytest.approx(1 - after / before, abs=0.001)


def test_renamed_categories_are_matched_by_frequency_if_targets_confirm_it():
    names = {"oak": "Quercus", "elm": "Ulmus", "ash": "Fraxinus"}
    shift = bv.diagnose_shift(X, Y, X_NEW.assign(kind=X_NEW["kind"].map(names)), Y_NEW, "linear")
    assert shift.verdict == "data_quality"
    assert "'oak' is now 'Quercus'" in shift.features[0].message


@pytest.mark.parametrize(("marker", "kind"), [(np.nan, "missing"), (2.0, "constant")])
@pytest.mark.parametrize("y_new", [Y_NEW, None], ids=["targets", "no targets"])
def test_lost_values_cost_the_variance_that_the_column_explained(marker, kind, y_new):
    shift = bv.diagnose_shift(X, Y, X_NEW.assign(size=marker), y_new, "linear")
    assert (shift.verdict, shift.features[0].column) == ("data_quality", "size")
    assert shift.features[0].kind == kind
    assert shift.data_quality_low < 4**2 * 2**2 / 12 < shift.data_quality_high


def test_values_that_are_missing_only_when_large_are_still_a_broken_input():
    X_new = X_NEW.assign(age=X_NEW["age"].mask(X_NEW["age"] > 45))
    shift = bv.diagnose_shift(X, Y, X_new, Y_NEW, "linear", remedies=False)
    assert shift.verdict == "data_quality"
    assert shift.data_quality == pytest.approx(shift.increase, rel=0.4)


def test_a_model_that_rejects_missing_values_is_repaired_from_a_similar_column():
    def add_copy(table):
        return np.column_stack([table["size"], table["size"] + 0.1 * table["unused"], table["age"]])

    new, later = add_copy(X_NEW), add_copy(X_LATER)
    new[::2, 0] = later[::2, 0] = np.nan
    shift = bv.diagnose_shift(add_copy(X), Y, new, Y_NEW, LinearRegression())
    assert "rejected_values" in [note.code for note in shift.notes]
    assert (
        np.mean((shift.model.predict(later) - Y_LATER) ** 2) < 1.2 * shift.error < shift.error_new
    )


def test_a_category_that_fills_the_new_table_is_not_taken_for_a_broken_input():
    X_new, y_new = draw_rows(300, 3, hard_fraction=1.0)
    shift = bv.diagnose_shift(X, Y, X_new, y_new, "linear", remedies=False)
    assert (shift.verdict, shift.data_quality) == ("covariate_shift", 0)


def test_growth_along_the_old_values_is_not_an_evident_change_of_unit():
    rng = np.random.default_rng(0)
    old, new = (np.rint(rng.lognormal(mean, 0.5, 2000)) for mean in (3, 3 + np.log(2.54)))
    assert not find_conversion("disk", old, new).is_evident
    assert find_conversion("disk", old, rng.permutation(old) * 2.54).is_evident
    assert find_conversion("heat", old, rng.permutation(old) * 1.8 + 32).repair.offset == 32


def test_a_conversion_that_restores_the_old_values_is_exact_although_their_mix_moved():
    old = np.random.default_rng(0).normal(44, 5, 300).round(1)
    assert find_conversion("bill", old, old[old < 45] / 10).repair.factor == 0.1


def test_retraining_equals_a_plain_fit_to_the_new_rows():
    numbers = ["size", "age"]
    shift = bv.diagnose_shift(
        X[numbers], Y, X_NEW[numbers], Y_NEW - X_NEW["age"], LinearRegression()
    )
    expected = LinearRegression().fit(X_NEW[numbers], Y_NEW - X_NEW["age"])
    assert shift.advice[0].code == "retrain_recent"
    np.testing.assert_allclose(shift.model.coef_, expected.coef_)


def test_recalibration_follows_the_labels_of_a_classifier():
    def label(values, threshold):
        return np.where(values > threshold, "sold", "kept")[np.argsort(values <= threshold)]

    def sort(table, values, threshold):
        return table.iloc[np.argsort(values <= threshold)]

    X_new, y_new = X_NEW[:40], Y_NEW[:40]
    shift = bv.diagnose_shift(
        sort(X, Y, 18), label(Y, 18), X_new, np.where(y_new > 14.5, "sold", "kept"), "linear"
    )
    assert shift.advice[0].code == "recalibrate"
    predicted = shift.model.predict_proba(X_LATER)[:, list(shift.model.classes_).index("sold")]
    assert predicted.mean() == pytest.approx(np.mean(y_new > 14.5), abs=0.07)


def test_recalibrated_probabilities_equal_logistic_regression_on_their_logits():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=5000)
    y = (rng.random(5000) < 1 / (1 + np.exp(1 - 2 * logits))).astype(int)
    response = 1 / (1 + np.exp(np.column_stack([logits, -logits])))
    expected = LogisticRegression(alpha=1e-9).fit(logits[:, None], y).predict_proba(logits[:, None])
    actual = Recalibration().fit(response, y, np.ones(5000)).transform(response)
    np.testing.assert_allclose(actual, expected, atol=0.003)


@pytest.mark.parametrize("step", [100, 14, 2])
def test_a_sentinel_is_a_broken_input_however_rare_it_is(step):
    X_new = X_NEW.assign(age=X_NEW["age"].mask(X_NEW.index % step == 0, -999))
    shift = bv.diagnose_shift(X, Y, X_new, Y_NEW, "linear", remedies=False)
    assert [(f.column, f.kind) for f in shift.features] == [("age", "constant")]
    assert shift.data_quality == pytest.approx(shift.increase, rel=0.01)
    assert np.mean((shift.model.predict(X_new) - Y_NEW) ** 2) < 2.5 * shift.error
