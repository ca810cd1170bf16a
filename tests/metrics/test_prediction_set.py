"""A PredictionSet is built from plain arrays, and its subsets stay consistent with it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, confusion_matrix, f1_score
from sklearn.model_selection import cross_val_predict

from biasvar.evaluation.agreement import compute_agreement
from biasvar.metrics.losses import BRIER, ZERO_ONE
from biasvar.metrics.prediction_set import PredictionSet, average_repeats
from biasvar.metrics.scorers.builtin_metrics import CLASSIFICATION_METRICS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
Y = np.where(X[:, 0] + RNG.normal(size=300) > 0, "yes", "no")
WEIGHTS = RNG.uniform(0.5, 2, 300)
LABELS = np.array(["no", "yes"])
Y_PROBA = cross_val_predict(LogisticRegression(), X, Y, method="predict_proba")
Y_PRED = LABELS[Y_PROBA.argmax(axis=1)]
PREDICTIONS = PredictionSet.from_arrays(Y, Y_PRED, y_proba=Y_PROBA, labels=LABELS, weights=WEIGHTS)


def test_losses_and_metrics_match_scikit_learn():
    brier = brier_score_loss(Y == "yes", Y_PROBA[:, 1])
    assert PREDICTIONS.compute_losses(BRIER).mean() == pytest.approx(brier)
    f1 = f1_score(Y, Y_PRED, pos_label="yes", sample_weight=WEIGHTS)
    assert CLASSIFICATION_METRICS["f1"].measure(PREDICTIONS).value == pytest.approx(f1)


def test_predicted_labels_give_a_confusion_matrix_but_no_calibration_curve():
    predictions = PredictionSet.from_arrays(Y, Y_PRED, labels=LABELS)
    np.testing.assert_array_equal(predictions.compute_losses(ZERO_ONE), Y != Y_PRED)
    agreement = compute_agreement(predictions)
    np.testing.assert_array_equal(agreement.confusion, confusion_matrix(Y, Y_PRED))
    assert agreement.predicted == ()


def test_calibration_curve_covers_a_calibrated_model():
    curve = compute_agreement(PREDICTIONS)
    is_covered = np.less(curve.actual_low, curve.predicted) & np.less(
        curve.predicted, curve.actual_high
    )
    assert curve.quantity == "yes"
    assert is_covered.sum() >= len(is_covered) - 1 >= 5


def test_subset_keeps_the_group_numbering_of_its_parent():
    predictions = PredictionSet.from_arrays(range(5), range(5), groups=list("cbcaa"))
    subset = predictions.take(np.array([True, True, False, False, False]))
    assert (subset.group_ids.tolist(), subset.group_count) == ([2, 1], 3)
    assert subset.row_indices.tolist() == [0, 1]


def test_repeats_of_a_row_are_one_group():
    first = PredictionSet.from_arrays([1, 2, 3], [10, 20, 30])
    second = replace(first, y_pred=first.y_pred + 2).take(np.array([2, 0]))
    repeated = PredictionSet.concatenate([first, second])
    assert (repeated.group_ids.tolist(), repeated.group_count) == ([0, 1, 2, 2, 0], 3)
    assert repeated.select_first_repeat().y_pred.tolist() == [10, 20, 30]
    assert average_repeats(repeated.row_indices, repeated.y_pred).tolist() == [11, 20, 31]
