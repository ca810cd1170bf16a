"""With costs, the returned models decide by them, and the reported cost is the true one."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv
from biasvar.diagnostics.costs.cost_matrix import CostMatrix
from biasvar.diagnostics.costs.decisions import DecisionMaker
from biasvar.metrics.prediction_set import PredictionSet

pytestmark = [
    pytest.mark.usefixtures("one_thread", "small_diagnosis"),
    pytest.mark.filterwarnings("ignore::biasvar.ExtrapolationWarning"),
]

RNG = np.random.default_rng(0)
X = RNG.normal(size=(5000, 2))
TRUE_PROBABILITIES = expit(1.5 * X[:, 0] - 1.5)
IS_POSITIVE = RNG.random(5000) < TRUE_PROBABILITIES
# The positive class is first in sorted order, unlike scikit-learn's default.
Y = np.where(IS_POSITIVE, "churn", "stay")
SAMPLE_SIZE = 400
COSTS = {"false_negative": 9, "false_positive": 1}
MATRIX = CostMatrix((0, 1), np.array([[0.0, 1], [9, 0]]), 1)
# With a known noise and no remedies, the blend is not fitted.
QUICK = {"remedies": False, "noise": 0.1, "n_jobs": 1}


def build_predictions(probabilities):
    y_proba = np.column_stack([1 - probabilities, probabilities])
    y_true = IS_POSITIVE.astype(int)
    return PredictionSet.from_arrays(y_true, y_proba.argmax(axis=1), y_proba=y_proba, labels=[0, 1])


def compute_true_cost(model):
    is_flagged, is_positive = model.predict(X[SAMPLE_SIZE:]) == "churn", IS_POSITIVE[SAMPLE_SIZE:]
    return np.mean(9 * (is_positive & ~is_flagged) + (is_flagged & ~is_positive))


def fit_snippet(advice, model, y):
    namespace = {"model": model}
    exec(advice.snippet, namespace)
    return namespace["improved_model"].fit(X[:SAMPLE_SIZE], y[:SAMPLE_SIZE])


def test_threshold_is_where_the_true_probability_breaks_even():
    maker = DecisionMaker(MATRIX)
    assert maker.fit_threshold(build_predictions(TRUE_PROBABILITIES)).value == 0.1
    threshold = maker.fit_threshold(build_predictions(expit(2 * logit(TRUE_PROBABILITIES) + 1)))
    assert threshold.low < expit(2 * logit(0.1) + 1) < threshold.high < 0.06
    # Hard predictions that miss many positives are worse than flagging every row.
    assert maker.fit_threshold(build_predictions(1.0 * (TRUE_PROBABILITIES > 0.6))).value == 0


def test_time_series_is_calibrated_on_earlier_rows_only():
    predictions = build_predictions(np.sqrt(TRUE_PROBABILITIES))
    calibrated = DecisionMaker(MATRIX, np.arange(5000)).cross_fit_calibration(predictions)
    is_changed = calibrated.y_proba[:, 1] != predictions.y_proba[:, 1]
    np.testing.assert_array_equal(is_changed, np.arange(5000) >= 1000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DecisionTreeClassifier(), {"n_jobs": 1}),
        (LogisticRegression(class_weight="balanced"), QUICK),
        (RidgeClassifier(), QUICK),
    ],
)
def test_returned_models_apply_the_threshold(model, options):
    result = bv.diagnose(X[:SAMPLE_SIZE], Y[:SAMPLE_SIZE], model, costs=COSTS, **options)
    assert result.costs.positive == "churn"
    assert result.threshold_low <= result.threshold <= result.threshold_high
    expected = result.model.predict_proba(X)[:, 0] >= result.threshold
    np.testing.assert_array_equal(result.model.predict(X) == "churn", expected)
    own_advice = next(advice for advice in result.advice if advice.snippet)
    np.testing.assert_array_equal(
        fit_snippet(own_advice, model, Y).predict(X), result.tuned_model.predict(X)
    )
    cost = compute_true_cost(result.model)
    assert result.costs.cost_low < cost < result.costs.cost_high
    assert cost < 0.85 * compute_true_cost(model.fit(X[:SAMPLE_SIZE], Y[:SAMPLE_SIZE]))


@pytest.mark.slow
def test_blend_replaces_a_model_that_cannot_be_thresholded():
    class SignClassifier:
        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.where(X[:, 0] > 1, "churn", "stay")

    options = {"costs": COSTS, "task": "classification", "n_jobs": 1}
    result = bv.diagnose(X[:SAMPLE_SIZE], Y[:SAMPLE_SIZE], SignClassifier(), **options)
    assert result.advice[0].code == "other_model"
    assert compute_true_cost(result.model) < 0.7 * compute_true_cost(SignClassifier())


def test_weighted_costs_are_saved_and_drawn(tmp_path):
    y, weights = Y[:SAMPLE_SIZE], np.where(IS_POSITIVE[:SAMPLE_SIZE], 0.5, 1)
    result = bv.diagnose(
        X[:SAMPLE_SIZE], y, LogisticRegression(), costs=COSTS, sample_weight=weights, **QUICK
    )
    flag_none = result.costs.policies[-1]
    assert flag_none.cost == pytest.approx(np.average(9 * (y == "churn"), weights=weights))
    curve = result.costs.curve
    assert curve.cost[curve.threshold.index(result.threshold)] == pytest.approx(result.costs.cost)
    result.save(tmp_path / "result.json")
    loaded = bv.load(tmp_path / "result.json")
    assert loaded.costs == result.costs
    assert "The positive class is churn." in str(loaded)
    for view, xlabel in [
        ("steps", "cost per 1,000 cases"),
        ("cost", "threshold on the probability of churn"),
        ("precision_recall", "recall"),
        ("decisions", "predicted"),
    ]:
        assert loaded.plot(view=view).get_xlabel().startswith(xlabel)


def test_first_figure_draws_the_metric_that_ranks_the_remedies():
    result = bv.diagnose(X[:100], Y[:100], DecisionTreeClassifier(), by="roc_auc", n_jobs=1)
    ax, effect = result.plot(view="steps"), result.advice[0].get_effect("roc_auc")
    assert ax.get_xlabel() == "roc_auc"
    assert [bar.get_width() for bar in ax.patches[:2]] == [effect.before, effect.after]


def test_matrix_decides_among_several_classes():
    y = np.array(["mid", "low", "high"])[np.digitize(X[:, 0] + X[::-1, 1], [-1, 1])]
    costs = np.array([[0, 9, 9], [1, 0, 1], [1, 2, 0]])
    model = LogisticRegression()
    result = bv.diagnose(X[:SAMPLE_SIZE], y[:SAMPLE_SIZE], model, costs=costs, **QUICK)
    assert result.threshold is None
    assert result.costs.saving_low > 0
    expected = np.unique(y)[(result.model.predict_proba(X) @ costs).argmin(axis=1)]
    np.testing.assert_array_equal(result.model.predict(X), expected)
    np.testing.assert_array_equal(fit_snippet(result.advice[0], model, y).predict(X), expected)


@pytest.mark.slow
def test_threshold_is_that_of_the_model_without_leakage():
    table = pd.DataFrame({"x": X[:, 0], "leak": IS_POSITIVE + 0.01 * X[:, 1]})[:SAMPLE_SIZE]
    model = LogisticRegression(class_weight="balanced")
    result = bv.diagnose(table, Y[:SAMPLE_SIZE], model, costs=COSTS, **QUICK)
    assert result.threshold == result.leak_free().threshold != result.costs.threshold
    expected = result.model.predict_proba(table)[:, 0] >= result.threshold
    np.testing.assert_array_equal(result.model.predict(table) == "churn", expected)
