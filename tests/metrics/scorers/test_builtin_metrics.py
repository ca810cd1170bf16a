"""Metrics equal scikit-learn's on the same predictions, and influence equals their derivative."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    FOLDS,
    make_linear_data,
    predict_out_of_fold,
)
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import biasvar as bv
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers import builtin_metrics

pytestmark = pytest.mark.usefixtures("small_diagnosis")

X, Y = make_linear_data(n=300)
NOISY_Y = Y + np.random.default_rng(1).normal(size=300)
BINARY = np.where(NOISY_Y > 1.5, "fraud", "ok")
MULTICLASS = np.array(["mid", "low", "top"])[np.digitize(NOISY_Y, [-1, 1])]
WEIGHTS = np.random.default_rng(2).uniform(0.2, 3, 300)


def compute_fold_mean(function, folds, *columns, sample_weight=None, **keywords):
    weights = np.ones(len(folds)) if sample_weight is None else sample_weight
    masks = [np.asarray(folds == fold) for fold in np.unique(folds)]
    return np.mean(
        [function(*(c[m] for c in columns), sample_weight=weights[m], **keywords) for m in masks]
    )


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_binary_metrics_equal_scikit_learn(weights):
    names = ["roc_auc", "average_precision", "f1", "balanced_accuracy", "recall", "neg_log_loss"]
    # So few neighbours give many tied scores.
    result = bv.cross_validate(
        KNeighborsClassifier(), X, BINARY, metrics=names, sample_weight=weights
    )
    predictions, keywords = result.predictions(), {"sample_weight": weights}
    actual, predicted, probabilities = (
        BINARY == "fraud",
        predictions.predicted == "fraud",
        predictions.p_fraud,
    )
    expected = [
        compute_fold_mean(
            metrics.roc_auc_score, predictions.fold, actual, probabilities, **keywords
        ),
        compute_fold_mean(
            metrics.average_precision_score, predictions.fold, actual, probabilities, **keywords
        ),
        metrics.f1_score(actual, predicted, **keywords),
        metrics.balanced_accuracy_score(actual, predicted, **keywords),
        metrics.recall_score(actual, predicted, **keywords),
        -metrics.log_loss(actual, probabilities, **keywords),
    ]
    [row] = result.rows
    np.testing.assert_allclose([row[name] for name in names], expected, rtol=1e-10)
    assert all(row[f"{name}_low"] < row[name] < row[f"{name}_high"] for name in names)
    assert "Their positive class is fraud" in " ".join(str(result).split())


def test_multiclass_metrics_and_functions_equal_scikit_learn():
    def compute_top_recall(actual, predicted):
        return np.mean(predicted[actual == "top"] == "top")

    scorer = metrics.make_scorer(metrics.fbeta_score, beta=2, average="macro")
    specs = [
        "roc_auc",
        "average_precision",
        "f1",
        "roc_auc_ovo",
        compute_top_recall,
        scorer,
        metrics.log_loss,
    ]
    [row] = bv.cross_validate(LogisticRegression(), X, MULTICLASS, FOLDS, metrics=specs).rows
    predicted, probabilities = (
        predict_out_of_fold(LogisticRegression(), X, MULTICLASS, m)
        for m in ("predict", "predict_proba")
    )
    scorers = {
        "roc_auc": "roc_auc_ovr",
        "roc_auc_ovo": "roc_auc_ovo",
        "average_precision": metrics.make_scorer(
            metrics.average_precision_score, response_method="predict_proba"
        ),
    }
    expected = cross_validate(LogisticRegression(), X, MULTICLASS, cv=FOLDS, scoring=scorers)
    for name in scorers:
        assert row[name] == pytest.approx(expected[f"test_{name}"].mean())
    assert row.f1 == pytest.approx(metrics.f1_score(MULTICLASS, predicted, average="macro"))
    assert row.compute_top_recall == compute_top_recall(MULTICLASS, predicted)
    assert row.fbeta_score == metrics.fbeta_score(MULTICLASS, predicted, beta=2, average="macro")
    assert row.log_loss == pytest.approx(metrics.log_loss(MULTICLASS, probabilities))


def test_regression_metrics_of_a_diagnosis_equal_scikit_learn_and_are_saved(tmp_path):
    specs = {"mae": "mae", "rmse": "rmse", "fit": "r2", "worst": lambda a, p: np.abs(a - p).max()}
    result = bv.diagnose(X, Y, LinearRegression(), metrics=specs, remedies=False, noise=0.2)
    predicted, [row] = result.predictions().predicted, result.rows
    oracles = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
    expected = [oracle(Y, predicted) for oracle in (*oracles, metrics.max_error)]
    np.testing.assert_allclose([row[name] for name in specs], expected)
    result.save(tmp_path / "saved.json")
    assert bv.load(tmp_path / "saved.json").rows[0].mae_high == row.mae_high
    assert "Only a loss" in str(result)


@pytest.mark.parametrize(("cv", "tolerance"), [(FOLDS, 1e-9), ("loo", 0.05)])
def test_model_without_probabilities_is_ranked_by_its_decision_function(cv, tolerance):
    x, y = X[:60], 1 * (NOISY_Y[:60] > 0)
    [row] = bv.cross_validate(LinearSVC(), x, y, cv, metrics="roc_auc").rows
    expected = cross_validate(LinearSVC(), x, y, cv=FOLDS, scoring="roc_auc")["test_score"].mean()
    assert row.roc_auc == pytest.approx(expected, abs=tolerance)
    diagnosis = bv.diagnose(x, y, LinearSVC(), metrics="roc_auc", remedies=False, noise=0.1)
    assert diagnosis.rows[0].roc_auc == pytest.approx(row.roc_auc, abs=0.05)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_influence_is_the_derivative_by_the_row_weight(name):
    y, scores = 1 * (BINARY[:40] == "fraud"), np.round(X[:40, 0], 1)
    rows = PredictionSet.from_arrays(y, y, labels=[0, 1], weights=WEIGHTS[:40])
    rows = replace(rows, y_score=np.c_[-scores, scores], fold_ids=np.zeros(40, int))
    oracle = getattr(metrics, f"{name}_score")
    perturbed = [
        oracle(y, scores, sample_weight=WEIGHTS[:40] * (1 + 1e-7 * row)) for row in np.eye(40)
    ]
    derivatives = (perturbed - np.array(oracle(y, scores, sample_weight=WEIGHTS[:40]))) / 1e-7
    np.testing.assert_allclose(
        builtin_metrics.CLASSIFICATION_METRICS[name].measure(rows).influence, derivatives, atol=1e-6
    )


def test_perfect_score_on_few_positives_has_a_wide_interval():
    [row] = bv.cross_validate("linear", X, X[:, 0] > np.sort(X[:, 0])[-9], metrics="roc_auc").rows
    assert row.roc_auc > 0.99
    assert row.roc_auc_low < 0.9


@pytest.mark.parametrize("row_count", [600, 8000])
def test_jackknife_interval_is_near_that_of_the_exact_influence(row_count):
    specs = ["mae", metrics.mean_absolute_error]
    [row] = bv.cross_validate(
        LinearRegression(), *make_linear_data(n=row_count), metrics=specs
    ).rows
    width = row.mean_absolute_error_high - row.mean_absolute_error_low
    assert width == pytest.approx(row.mae_high - row.mae_low, rel=0.35)
