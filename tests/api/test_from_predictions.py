"""The decomposition of predictions that were made elsewhere."""

import numpy as np
import pytest
from helpers import get_note_codes
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv


def test_a_small_example_matches_the_closed_form():
    result = bv.from_predictions([[1, 4], [3, 4], [2, 7]], [0.0, 5.0])
    row = result.rows[0]
    assert (row.error, row.variance, row.noise) == pytest.approx((20 / 6, 2.0, 0.0))
    assert "noise_unknown" in get_note_codes(result)
    with_noise = bv.from_predictions([[1, 4], [3, 4], [2, 7]], [0.0, 5.0], noise=1).rows[0]
    assert (with_noise.error, with_noise.bias_sq, with_noise.noise) == pytest.approx(
        (20 / 6, 1 / 3, 1.0)
    )


def test_a_large_offset_loses_no_precision():
    predictions = np.random.default_rng(0).normal(size=(50, 20))
    centred, shifted = (
        bv.from_predictions(predictions + c, np.ones(20) + c).rows[0] for c in (0, 1e9)
    )
    assert shifted.variance == pytest.approx(centred.variance, rel=1e-6)


@pytest.mark.parametrize("names", [np.arange(3), np.array(["z", "y", "x"])])
def test_mlxtends_iris_example(names):
    X, y = load_iris(return_X_y=True)
    X[34], X[37] = [4.9, 3.1, 1.5, 0.1], [4.9, 3.1, 1.5, 0.1]  # mlxtend ships UCI's version
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=123, stratify=y)
    rng, tree = np.random.RandomState(123), DecisionTreeClassifier(random_state=123)
    resamples = [rng.choice(len(y), len(y)) for _ in range(200)]
    predictions = np.array([tree.fit(X[rows], y[rows]).predict(X_test) for rows in resamples])
    row = bv.from_predictions(names[predictions], names[y_test], loss="zero_one").rows[0]
    assert (round(row.error, 3), round(row.bias_sq, 3)) == (0.062, 0.022)
    assert row.bias_sq + row.variance == pytest.approx(row.error)


def test_probability_columns_follow_the_classes_parameter():
    probabilities = np.array([[0.9, 0.2, 0.6], [0.7, 0.4, 0.6]])
    flat = bv.from_predictions(probabilities, ["yes", "no", "yes"], loss="brier")
    stacked = np.stack([probabilities, 1 - probabilities], axis=-1)
    named = bv.from_predictions(stacked, ["yes", "no", "yes"], classes=["yes", "no"])
    assert (
        flat.rows[0].error
        == named.rows[0].error
        == pytest.approx(np.mean((probabilities - [1, 0, 1]) ** 2))
    )
