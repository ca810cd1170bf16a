"""The blend's base estimators: each is a scikit-learn estimator, independent of the others."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from biasvar.data.columns.profiles import profile_columns
from biasvar.models.blend.base import build_sample, fit_together, predict_together
from biasvar.models.blend.context import FitContext
from biasvar.models.blend.second_stage_estimators import (
    Boosting,
    Process,
    ResidualBoosting,
    TransformedProcess,
)
from biasvar.models.blend.second_stage_steps import ProcessFit
from biasvar.models.blend.simple_estimators import Forest, Linear, Neighbours
from biasvar.models.blend.stacking import BASE_ESTIMATORS
from biasvar.models.compute_budget import ComputeBudget
from biasvar.models.preprocessing.column_encoder import ColumnEncoder, FeatureLayout

pytestmark = pytest.mark.usefixtures("one_thread", "small_ensembles")

SEED = 3
# These limits make a tiny table use screening, inducing points and residual boosting.
BUDGET = ComputeBudget(
    max_exact_rows=0,
    min_inducing_points=40,
    max_kernel_entries=0,
    max_unscreened_columns=3,
    max_screened_features=4,
    min_boosting_rounds=5,
    forest_tree_count=5,
    max_residual_trees=5,
    max_coarse_steps=1,
)


def make_table(kind):
    """Return X, y and their layout."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 3)), columns=["a", "b", "c"])
    signal = X["a"].to_numpy() + 0.3 * rng.normal(size=80)
    if kind == "sparse":
        return sparse.csr_matrix(X.clip(0)), signal, FeatureLayout(())
    X["town"] = rng.choice(["north", "south", "east"], 80)
    y, task = {
        "symmetric": (signal, "regression"),
        "skewed": (np.exp(1.5 * signal), "regression"),
        "counts": (rng.poisson(np.exp(signal)).astype(float), "poisson"),
        "classes": (np.digitize(signal, [-0.5, 0.5]) * 10, "classification"),
    }[kind]
    columns = profile_columns(X, y, is_classification=task == "classification")
    return X, y, FeatureLayout.from_task(columns, task)


def fit_and_predict(estimator_classes, table, budget=BUDGET):
    X, y, layout = table
    sample, classes = build_sample(X, y, np.linspace(0.5, 1.5, len(y)), layout)
    context = FitContext(sample, layout, len(classes), budget, SEED)
    return predict_together(fit_together(estimator_classes, context), X)


@pytest.mark.parametrize("kind", ["skewed", "counts", "classes", "sparse"])
def test_any_subset_predicts_as_within_the_full_set(kind):
    X, y, layout = table = make_table(kind)
    expected = fit_and_predict(BASE_ESTIMATORS, table)
    np.testing.assert_array_equal(fit_and_predict(BASE_ESTIMATORS[::-2], table), expected[::-2])
    for estimator_class, predictions in zip(BASE_ESTIMATORS, expected, strict=True):
        estimator = estimator_class(layout, BUDGET, SEED).fit(X, y, np.linspace(0.5, 1.5, len(y)))
        predict = estimator.predict_proba if kind == "classes" else estimator.predict
        np.testing.assert_array_equal(predict(X), predictions, err_msg=estimator.name)


def test_shared_steps_are_fitted_once_and_only_on_demand(monkeypatch):
    call_counts = Counter()

    def count_calls(owner, name):
        original = getattr(owner, name)

        def call(*arguments, **keywords):
            call_counts[owner] += 1
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, call)

    count_calls(ColumnEncoder, "fit_blocks")
    count_calls(Forest, "_fit_model")
    count_calls(ProcessFit, "fit_step")
    table = make_table("symmetric")
    fit_and_predict([Neighbours, Forest], table)
    assert call_counts == {ColumnEncoder: 1, Forest: 1}
    call_counts.clear()
    fit_and_predict(BASE_ESTIMATORS, table)
    assert call_counts == {ColumnEncoder: 1, Forest: 1, ProcessFit: 1}


def test_inapplicable_estimator_repeats_its_fallback():
    estimator_classes = [Process, Boosting, TransformedProcess, ResidualBoosting]
    predictions = fit_and_predict(estimator_classes, make_table("symmetric"), ComputeBudget())
    np.testing.assert_array_equal(predictions[2:], predictions[:2])
    predictions = fit_and_predict(estimator_classes, make_table("skewed"))
    assert (predictions[2:] != predictions[:2]).any(axis=1).all()


@pytest.mark.parametrize("estimator_class", BASE_ESTIMATORS)
def test_estimator_clones_and_pickles(estimator_class):
    X, y, layout = make_table("classes")
    estimator = estimator_class(layout, BUDGET, SEED).fit(X, y)
    assert set(estimator.predict(X)) <= {0, 10, 20}
    restored = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(restored.predict_proba(X), estimator.predict_proba(X))
    unfitted = clone(estimator)
    assert unfitted.get_params() == estimator.get_params()
    with pytest.raises(NotFittedError):
        unfitted.predict(X)


def test_layout_decides_between_regressor_and_classifier():
    X, y, layout = make_table("symmetric")
    assert is_regressor(Linear(layout))
    assert not hasattr(Linear(layout), "predict_proba")
    assert cross_val_score(Linear(layout), X, y, cv=2).min() > 0.7
    X, y, layout = make_table("classes")
    assert is_classifier(Forest(layout))
    assert Forest(layout).fit(X, y).score(X, y) > 0.7
