"""Containers, models and splitting, through cross_validate and select."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import ENTRY_POINTS, FOLDS, compute_cv_error, get_note_codes, get_note_text
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.metrics import brier_score_loss, log_loss, zero_one_loss
from sklearn.model_selection import GridSearchCV, RepeatedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import biasvar as bv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * RNG.normal(size=120)
CLASSES = np.digitize(Y, [-0.5, 0.7])


def test_errors_equal_scikit_learns():
    model = KNeighborsRegressor()
    row = bv.cross_validate(model, X, Y, cv=FOLDS).rows[0]
    train_errors = [
        np.mean((model.fit(X[a], Y[a]).predict(X[a]) - Y[a]) ** 2) for a, _ in FOLDS.split(X)
    ]
    assert row.error == pytest.approx(np.mean((cross_val_predict(model, X, Y, cv=FOLDS) - Y) ** 2))
    assert (row.train_error, row.n_train) == (pytest.approx(np.mean(train_errors)), 90)


@pytest.mark.parametrize("y", [CLASSES, CLASSES > 0])
def test_class_losses_equal_scikit_learns(y):
    model = LogisticRegression()
    y_pred = cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
    by_class = [brier_score_loss(y == k, y_pred[:, k]) for k in range(y_pred.shape[1])]
    expected_losses = {
        "brier": by_class[1] if len(by_class) == 2 else sum(by_class),
        "log": log_loss(y, y_pred),
        "zero_one": zero_one_loss(y, y_pred.argmax(axis=1)),
    }
    for loss, expected in expected_losses.items():
        assert compute_cv_error(model, X, y, cv=FOLDS, loss=loss) == pytest.approx(
            expected, rel=1e-5
        )


def test_repeating_the_folds_does_not_narrow_the_interval():
    single, repeated = (
        bv.cross_validate(Ridge(), X, Y, cv=RepeatedKFold(n_repeats=n, random_state=0)).rows[0]
        for n in (1, 10)
    )
    assert repeated.error_high / repeated.error == pytest.approx(
        single.error_high / single.error, rel=0.03
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_reach_a_pipeline_that_selects_columns_by_name(frame):
    table = {"size": X[:, 0], "town": np.where(X[:, 1] > 0, "Bern", "Genf").tolist()}
    selector = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["size"]))
    actual = compute_cv_error(make_pipeline(selector, Ridge()), frame(table), frame({"y": Y}))
    encoded = np.column_stack([X[:, 1] > 0, X[:, 1] <= 0, X[:, 0]])
    assert actual == pytest.approx(compute_cv_error(Ridge(), encoded, Y))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X, y: (X.tolist(), y.tolist()),
        lambda X, y: (X, y[:, None]),
        lambda X, y: (sparse.coo_array(X), y),
        lambda X, y: (
            pd.DataFrame(X, np.arange(120)[::-1], ["compute", "tocsr", "name"]),
            pd.Series(y, np.arange(120)[::-1], dtype="Float64"),
        ),
        lambda X, y: (X.astype(object), y.astype(object)),
    ],
)
def test_the_container_type_does_not_change_the_error(convert):
    model = KNeighborsRegressor()
    assert compute_cv_error(model, *convert(X, Y)) == pytest.approx(compute_cv_error(model, X, Y))


def test_documents_reach_a_vectoriser():
    documents = [f"{'good' if y > 0 else 'bad'} film {i}" for i, y in enumerate(Y)]
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    assert compute_cv_error(model, documents, Y > 0, loss="zero_one") == 0


@pytest.mark.parametrize(
    "names", [["low", "mid", "high"], [1, -1, 0], ["10", "9", "8"], [0.5, 1.5, 2]]
)
def test_renaming_labels_changes_nothing(names):
    model = LogisticRegression(tol=1e-8)
    renamed = [names[k] for k in CLASSES]
    assert compute_cv_error(model, X, renamed) == pytest.approx(
        compute_cv_error(model, X, CLASSES), rel=1e-6
    )


def test_the_loss_follows_the_model():
    assert bv.cross_validate(Ridge(), X, CLASSES).loss == "squared"
    assert bv.cross_validate(LogisticRegression(), X, CLASSES).loss == "brier"
    assert bv.cross_validate(SVC(), X, CLASSES).loss == "zero_one"
    inferred = bv.cross_validate("linear", X, CLASSES.astype(str))
    assert (inferred.loss, get_note_codes(inferred)) == ("brier", ["task"])


class StatefulEstimator:
    """Has no scikit-learn base, returns nothing from fit, keeps state, and overwrites its input."""

    def __init__(self):
        self.targets = []

    def fit(self, X, y):
        self.targets.extend(y)
        X[:], y[:] = 0, 0

    def predict(self, X):
        X[:] = 0
        return np.full((len(X), 1), np.mean(self.targets))


def test_fits_are_independent_and_the_users_objects_are_untouched():
    model, table, target = StatefulEstimator(), X.copy(), Y.copy()
    assert compute_cv_error(model, table, target) == pytest.approx(
        compute_cv_error(DummyRegressor(), X, Y)
    )
    assert model.targets == []
    assert (table == X).all()
    assert (target == Y).all()
    warm = SGDRegressor(warm_start=True).fit(X, Y)
    assert compute_cv_error(warm, X, Y) == compute_cv_error(SGDRegressor(), X, Y)


def test_unset_random_states_follow_the_seed():
    model = make_pipeline(StandardScaler(), RandomForestRegressor(3))
    first, again, other = (compute_cv_error(model, X, Y, cv=FOLDS, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "wrap", [lambda m: m, make_pipeline, lambda m: GridSearchCV(make_pipeline(m), {}, cv=2)]
)
def test_weights_follow_their_rows_in_fitting_and_scoring(wrap):
    weights, y_pred = RNG.uniform(0, 5, 120), np.zeros(120)
    for train, test in FOLDS.split(X):
        y_pred[test] = Ridge().fit(X[train], Y[train], weights[train]).predict(X[test])
    actual = compute_cv_error(wrap(Ridge()), X, Y, cv=FOLDS, sample_weight=weights)
    assert actual == pytest.approx(np.average((y_pred - Y) ** 2, weights=weights))


def test_a_model_that_ignores_weights_gets_a_note():
    result = bv.cross_validate(KNeighborsRegressor(), X, Y, sample_weight=np.arange(120))
    assert "weights_unused" in get_note_codes(result)


class NanPredictor(DummyRegressor):
    def predict(self, X):
        return np.where(X[:, 0] > 2, np.nan, 0.0)


def test_a_failure_names_the_candidate_the_fold_and_the_cause():
    result = bv.cross_validate({"fragile": NanPredictor(), "ridge": Ridge()}, X, Y)
    assert [row.model for row in result.rows] == ["ridge"]
    assert "fragile failed in fold 1: ValueError: the model predicted NaN" in get_note_text(
        result, "left_out"
    )
    with pytest.raises(bv.InputError, match=r"NanPredictor failed in fold \d"):
        bv.cross_validate(NanPredictor(), X, Y)


def test_warnings_become_notes(recwarn):
    result = bv.cross_validate(LogisticRegression(max_iter=1), X, CLASSES)
    assert "ConvergenceWarning" in get_note_text(result, "warning")
    assert not recwarn


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("table", "target", "options", "message"),
    [
        (X[:2], Y[:2], {}, "Too few rows: 2"),
        (X, np.ones(120), {}, "constant"),
        (X, Y[:-1], {}, "120 rows but y has 119"),
        (X, np.append(Y[1:], np.inf), {}, "row 119"),
        (np.where(X > 2.2, np.inf, X), Y, {}, "infinite"),
        (X, X, {}, "one column"),
        (X, Y, {"loss": "mse"}, "squared"),
        (X, Y, {"loss": "brier"}, "regression"),
        (X, Y, {"groups": np.zeros(120)}, "groups"),
        (X, Y, {"sample_weight": -np.ones(120)}, "negative"),
        (X, Y, {"time": ["soon"] * 120}, "numbers or dates"),
        (X, Y, {"seed": -1}, "seed"),
    ],
)
def test_bad_input_names_its_cause(entry_point, table, target, options, message):
    with pytest.raises(bv.InputError, match=message):
        ENTRY_POINTS[entry_point](bv.polynomials([1]), table, target, **options)
