"""The `metrics` and `by` arguments: defaults, validation and model selection."""

import numpy as np
import pytest
from helpers import make_linear_data
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

import biasvar as bv
from biasvar.cli.main import main

X, Y = make_linear_data(n=300)
NOISY_Y = Y + np.random.default_rng(1).normal(size=300)
BINARY = np.where(NOISY_Y > 1.5, "fraud", "ok")
MULTICLASS = np.array(["mid", "low", "top"])[np.digitize(NOISY_Y, [-1, 1])]


def test_binary_classification_has_default_metrics():
    assert "average_precision" in str(bv.cross_validate("linear", X, BINARY))
    assert "roc_auc" not in bv.cross_validate("linear", X, BINARY, metrics=[]).rows[0]
    assert "roc_auc" not in bv.cross_validate("linear", X, MULTICLASS).rows[0]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("auc", "There is no metric 'auc'"),
        ("roc_auc", "not a regression metric"),
        ("recall", "fails on this regression target"),
        ({"error": "mae"}, "cannot be called error"),
        ([lambda a, p: 0, lambda a, p: 1], "Two metrics are called"),
        ([3], "a name or a function"),
    ],
)
def test_invalid_metric_is_rejected(spec, message):
    with pytest.raises(bv.InputError, match=message):
        bv.cross_validate("linear", X, Y, metrics=spec)


def test_default_pos_label_means_the_positive_class():
    specs = ["f1", metrics.f1_score, metrics.make_scorer(metrics.fbeta_score, beta=1)]
    [row] = bv.cross_validate("linear", X, BINARY, metrics=specs).rows
    assert row.f1_score == row.fbeta_score == pytest.approx(row.f1)


@pytest.mark.parametrize("by", ["roc_auc", metrics.roc_auc_score])
def test_selection_by_auc_ignores_underconfident_probabilities(by):
    grid = bv.vary(LogisticRegression(), alpha=[1000, 1])
    assert bv.select(grid, X, BINARY, 2, n_jobs=1).best != "alpha=1000"
    result = bv.select(grid, X, BINARY, 2, by=by, outer_cv=2, n_jobs=1)
    assert result.best == "alpha=1000"
    assert result.tie_threshold < result.row(result.best)[result.by]
    assert result.outer[result.by] == pytest.approx(result.row(result.best)[result.by], abs=0.05)
    assert result.plot(Figure().add_subplot(), view="metric").get_ylabel() == result.by


def test_error_function_is_minimized():
    assert (
        bv.select(bv.polynomials([0, 1]), X, Y, by=metrics.median_absolute_error).best == "degree 1"
    )


def test_signed_function_is_best_near_its_ideal():
    def compute_mean_error(actual, predicted):
        return np.mean(predicted - actual)

    grid = bv.vary(DummyRegressor(strategy="constant"), constant=[-5, 0, 9])
    assert bv.select(grid, X, Y, by=compute_mean_error).best == "constant=0"


def test_metrics_on_the_command_line(capsys):
    grid = ["--model", "tree", "--vary", "max_depth=1,3", "--vary", "min_samples_leaf=1,20"]
    command = ["select", "example:breast_cancer", "--target", "diagnosis", "--cv", "2", *grid]
    assert main([*command, "--by", "f1", "--metrics", "recall,sklearn.metrics:hamming_loss"]) == 0
    output = capsys.readouterr().out
    assert all(word in output for word in ("Best by f1: max_depth=", "recall", "hamming_loss"))
