"""Task inference, dropped rows and columns, and the alignment of per-row arguments."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    FOLDS,
    compute_cv_error,
    make_linear_data,
    predict_out_of_fold,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv
from biasvar.results.text import build_text

pytestmark = pytest.mark.usefixtures("small_diagnosis")

X, Y = make_linear_data()
FRAME = pd.DataFrame(X, columns=["a", "b"])
IS_DROPPED = np.arange(200) % 12 == 0
ENTRY_POINTS = {
    "cross_validate": bv.cross_validate,
    "select": bv.select,
    "decompose": lambda *a, **k: bv.decompose(*a, noise=0.2, **k),
    "learning_curve": lambda *a, **k: bv.learning_curve(*a, noise=0.2, **k),
    "diagnose": lambda model, X, y, **k: bv.diagnose(X, y, model, remedies=False, noise=0.2, **k),
}
each_entry_point = pytest.mark.parametrize("entry_point", ENTRY_POINTS.values(), ids=ENTRY_POINTS)


@pytest.mark.parametrize("values", [(0, 1), (0.0, 1.0), (-1, 1), (1, 2)])
def test_binary_target_means_classification_for_builtin_models(values):
    y, model = (
        np.where(Y > 0, *values),
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
    )
    probabilities = predict_out_of_fold(model, X, y, "predict_proba")[:, 1]
    result = bv.cross_validate("linear", X, y, FOLDS, n_jobs=1)
    assert result.rows[0].error == pytest.approx(np.mean((probabilities - (y == max(values))) ** 2))
    assert bv.cross_validate("linear", X, y, task="regression").loss == "squared"
    assert bv.cross_validate(Ridge(), X, y).loss == "squared"


def test_categorical_target_or_logistic_model_means_classification():
    y = np.digitize(Y, [-1, 1])
    assert bv.cross_validate("linear", X, pd.Series(y, dtype="category")).loss == "brier"
    assert bv.cross_validate("logistic", X, y).loss == "brier"


@pytest.mark.parametrize(
    ("name", "weights"),
    [("cross_validate", np.ones(60)), *((name, np.linspace(0.5, 2, 60)) for name in ENTRY_POINTS)],
)
def test_rows_with_zero_weight_or_no_target_are_dropped(name, weights):
    entry_point = ENTRY_POINTS[name]
    table, y = X[:80].copy(), Y[:80].copy()
    table[:10], y[:5], y[5:10], y[10:20] = 900, -50, np.inf, np.nan
    model = make_pipeline(StandardScaler(), Ridge())
    actual = entry_point(
        model, table, y, sample_weight=np.r_[[0] * 10, [1] * 10, weights], n_jobs=1
    )
    assert (
        actual.rows == entry_point(model, X[20:80], Y[20:80], sample_weight=weights, n_jobs=1).rows
    )


@each_entry_point
def test_polynomial_drops_rows_with_missing_values(entry_point):
    actual = entry_point(bv.polynomials([1]), np.where(IS_DROPPED[:, None], np.nan, X), Y)
    assert actual.rows == entry_point(bv.polynomials([1]), X[~IS_DROPPED], Y[~IS_DROPPED]).rows


@each_entry_point
@pytest.mark.parametrize("name", ["y", "groups", "time", "sample_weight"])
def test_permuted_index_is_rejected(entry_point, name):
    arguments = {"y": Y, name: pd.Series(np.abs(Y)).sample(frac=1, random_state=0)}
    with pytest.raises(bv.InputError, match=rf"{name}.loc\[X.index\].*{name}.to_numpy\(\)"):
        entry_point(Ridge(), FRAME, **arguments)


def test_different_or_equal_index_is_aligned_by_position():
    shuffled = np.random.default_rng(0).permutation(200)
    for table_index, target_index in [(range(200), shuffled * 2), (shuffled, shuffled)]:
        actual = compute_cv_error(Ridge(), FRAME.set_axis(table_index), pd.Series(Y, target_index))
        assert actual == pytest.approx(compute_cv_error(Ridge(), X, Y))


def test_bytes_are_labels_and_lists_are_rejected():
    labels = np.where(Y > 0, "été", "hiver")
    result = bv.cross_validate("linear", X, [label.encode() for label in labels], n_jobs=1)
    assert (result.run.classes, result.rows[0].error) == (
        ("hiver", "été"),
        compute_cv_error("linear", X, labels),
    )
    with pytest.raises(bv.InputError, match="some hold a list"):
        bv.cross_validate("linear", X, pd.Series([[label] for label in labels]))


def test_frozen_estimator_is_reported():
    X, y = make_linear_data()
    result = bv.cross_validate(FrozenEstimator(Ridge().fit(X, y)), X, y)
    assert "never refitted" in build_text(result).alerts[0]
