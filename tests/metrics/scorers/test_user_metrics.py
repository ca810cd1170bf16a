"""Users' functions and scorers: positive labels, response methods, sums and extremes."""

from functools import partial

import numpy as np
import pytest
from helpers import (
    FOLDS,
    get_note_text,
    make_linear_data,
)
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedKFold, cross_val_score

import biasvar as bv

pytestmark = pytest.mark.usefixtures("small_diagnosis")

X, Y = make_linear_data(n=120)
IS_HIGH = Y + np.random.default_rng(1).normal(size=120) > 1
HINGE = metrics.make_scorer(
    metrics.hinge_loss, response_method="decision_function", greater_is_better=False
)


def compute_expected(scorer, y):
    return cross_val_score(LogisticRegression(), X, y, cv=FOLDS, scoring=scorer).mean()


def compute_profit(actual, predicted):
    return np.sum(predicted * np.where(actual == 1, 10, -2))


def compute_margin(actual, score, pos_label="a"):
    return np.mean(np.where(actual == pos_label, score, -score))


@pytest.mark.parametrize(
    ("labels", "function"),
    [
        ((1, 2), metrics.average_precision_score),
        ((3, 2), partial(metrics.brier_score_loss, pos_label=2)),
        (("a", "b"), compute_margin),
        (("b", "a"), partial(compute_margin, pos_label="b")),
    ],
)
def test_function_gets_the_probability_of_its_pos_label(labels, function):
    y, scorer = (
        np.where(IS_HIGH, *labels),
        metrics.make_scorer(function, response_method="predict_proba"),
    )
    specs = {"function": function, "scorer": scorer}
    [row] = bv.cross_validate(LogisticRegression(), X, y, FOLDS, metrics=specs).rows
    assert [row.function, row.scorer] == pytest.approx([compute_expected(scorer, y)] * 2)


def test_unknown_pos_label_is_rejected():
    with pytest.raises(bv.InputError, match="pos_label='a' is not one of"):
        bv.cross_validate("linear", X, np.where(IS_HIGH, "x", "y"), metrics=compute_margin)


@pytest.mark.parametrize("loss", ["brier", "zero_one"])
def test_scorer_gets_its_response_method(loss):
    y, methods = np.where(IS_HIGH, "a", "b"), ("decision_function", "predict_proba")
    scorers = {
        "hinge": HINGE,
        "decisions": metrics.make_scorer(compute_margin, response_method=methods),
        "probabilities": metrics.make_scorer(compute_margin, response_method=methods[::-1]),
    }
    specs = scorers | {"function": metrics.hinge_loss}
    [row] = bv.cross_validate(LogisticRegression(), X, y, FOLDS, metrics=specs, loss=loss).rows
    expected = [compute_expected(scorer, y) for scorer in scorers.values()]
    assert [row[name] for name in scorers] == pytest.approx(expected)
    assert row.function == pytest.approx(-row.hinge)


def test_decision_function_is_used_in_outer_folds_and_diagnoses():
    models = {"constant": DummyClassifier(), "linear": LogisticRegression()}
    options = {"metrics": {"hinge": HINGE}, "time": np.arange(120), "n_jobs": 1}
    splits = [(np.arange(start), np.arange(start, start + 20)) for start in range(20, 120, 20)]
    expected = cross_val_score(models["linear"], X, IS_HIGH, cv=splits, scoring=HINGE).mean()
    diagnosis = bv.diagnose(X, IS_HIGH, models, remedies=False, noise=0.1, **options)
    assert diagnosis.row("linear").hinge == pytest.approx(expected)
    assert "constant, as the model has no decision_function" in get_note_text(
        diagnosis, "undefined_metric"
    )
    selection = bv.select(models["linear"], X, IS_HIGH, 2, outer_cv=5, **options)
    assert selection.outer.hinge == pytest.approx(expected)
    with pytest.raises(bv.InputError, match="needs decision_function"):
        bv.cross_validate(models["constant"], X, IS_HIGH, metrics=HINGE)


@pytest.mark.parametrize("row_count", [410, 8000])
def test_interval_of_a_sum_matches_its_binomial_standard_error(row_count):
    rng = np.random.default_rng(row_count)
    x, y = rng.normal(size=row_count), 1 * (rng.random(row_count) < 0.3)
    model = DummyClassifier(strategy="constant", constant=1)
    [row] = bv.cross_validate(model, x, y, metrics={"profit": compute_profit}).rows
    standard_error = 12 * (row_count * 0.3 * 0.7) ** 0.5
    assert row.profit == 12 * y.sum() - 2 * row_count
    assert 1.96 < (row.profit_high - row.profit) / standard_error < 4


def test_sum_counts_each_row_once_under_repeated_folds():
    model, splitter = DummyClassifier(strategy="constant", constant=1), RepeatedKFold(n_repeats=3)
    [row] = bv.cross_validate(model, X, 1 * IS_HIGH, splitter, metrics=compute_profit).rows
    assert row.compute_profit == pytest.approx(12 * IS_HIGH.sum() - 2 * 120)


def test_sum_in_a_diagnosis_that_tests_a_sample_is_scaled_to_the_table():
    x = np.random.default_rng(0).normal(size=21_000)
    model, y = DummyClassifier(strategy="constant", constant=1), np.arange(21_000) % 2
    result = bv.diagnose(x, y, model, metrics=compute_profit, remedies=False, noise=0.1, n_jobs=1)
    assert "out-of-fold rows" in get_note_text(result, "subsample")
    assert result.rows[0].compute_profit == pytest.approx(4 * 21_000, rel=0.01)


def test_selection_by_a_sum_maximizes_it_on_a_large_table():
    y = np.arange(9000) % 2
    constants = bv.vary(DummyClassifier(strategy="constant"), constant=[0, 1])
    models = {"constants": constants, "linear": LogisticRegression()}
    x = y + np.random.default_rng(0).normal(0, 0.1, 9000)
    assert bv.select(models, x, y, 2, by=compute_profit, n_jobs=1).best == "linear"


def test_interval_of_a_maximum_matches_its_standard_deviation():
    """The largest of n unit exponentials has a standard deviation near π/√6, whatever n is."""
    y = np.random.default_rng(0).exponential(size=6000)
    model = DummyRegressor(strategy="constant", constant=0)
    [row] = bv.cross_validate(model, np.arange(6000) % 77, y, metrics=metrics.max_error).rows
    assert row.max_error == y.max()
    assert 1.5 < (row.max_error_high - row.max_error) / (np.pi / 6**0.5) < 5
