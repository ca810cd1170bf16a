"""Jobs retain out-of-fold predictions, which pair with those of later candidates on the table."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import FOLDS, make_linear_data, predict_out_of_fold
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv
from biasvar.data import prepare
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.splits import concatenate_rows
from biasvar.evaluation.cross_validation import CrossValidationResults
from biasvar.evaluation.decomposition.method_selection import decompose_table
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.jobs import out_of_fold
from biasvar.fitting.jobs.out_of_fold import RowRetention
from biasvar.utils.options import Options

X, Y = make_linear_data(n=100)
ALL_ROWS = RowRetention(row_mask=np.ones(len(Y), bool), predictions=True)


def run_with_retention(comparison, cv=FOLDS):
    return [
        scores.out_of_fold
        for scores in CrossValidationResults.compute(
            comparison, cv, retention=ALL_ROWS
        ).scores.values()
    ]


@pytest.mark.parametrize("cv", [FOLDS, LeaveOneOut()])
@pytest.mark.parametrize("is_classification", [False, True])
def test_retained_predictions_match_scikit_learn(cv, is_classification):
    model, y = (
        (LogisticRegression(), np.digitize(Y, [-1, 1])) if is_classification else (Ridge(), Y)
    )
    X_small, y = X[:25], y[:25]
    comparison = TableComparison.from_table(model, X_small, y, Options())
    [retained] = run_with_retention(comparison, cv)
    expected = cross_val_predict(
        model, X_small, y, cv=cv, method="predict" + "_proba" * is_classification
    )
    expected = expected[:, comparison.data.labels] if is_classification else expected
    np.testing.assert_allclose(retained.predictions.response, expected[retained.row_indices])
    for fold, (_, test) in enumerate(cv.split(X_small)):
        assert sorted(retained.row_indices[retained.predictions.fold_ids == fold]) == list(test)


def test_later_candidates_reuse_the_table_and_pair_with_earlier_ones(monkeypatch):
    calls, profile_columns = [], prepare.profile_columns
    monkeypatch.setattr(
        prepare, "profile_columns", lambda *a, **k: calls.append(1) or profile_columns(*a, **k)
    )
    first = TableComparison.from_table("linear", X, Y, Options())
    second = first.with_models({"near": KNeighborsRegressor(), "tree": "tree"})
    [linear], [near, _] = run_with_retention(first), run_with_retention(second)
    rows, _, losses = linear.align_losses(near)
    assert (len(calls), len(rows)) == (1, len(Y))
    np.testing.assert_allclose(losses, (predict_out_of_fold(KNeighborsRegressor(), X, Y) - Y) ** 2)


def test_retained_rows_are_limited_and_the_same_for_all_candidates(monkeypatch):
    monkeypatch.setattr(out_of_fold, "MAX_RETAINED_VALUES", 200)
    models = {"ridge": bv.vary(Ridge(), alpha=[1, 2, 3]), "near": KNeighborsRegressor()}
    retained = run_with_retention(TableComparison.from_table(models, X, Y, Options()))
    assert 100 < sum(entry.losses.size + entry.predictions.y_pred.size for entry in retained) <= 200
    assert len({tuple(entry.row_indices) for entry in retained}) == 1


def test_decomposition_retains_the_predictions_of_every_subset():
    fits = decompose_table(TableComparison.from_table(Ridge(), X, Y, Options()), 0.25).fits
    retained, splits = fits.prediction_loaders["Ridge"](), fits.splitter.folds.splits
    start, test = sum(len(split.test) for split in splits[:7]), splits[7].test
    for predictions, sets in zip(
        retained.subset_levels, fits.splitter.subset_levels[7], strict=True
    ):
        for actual, train in zip(predictions, map(concatenate_rows, sets), strict=True):
            expected = Ridge().fit(X[train], Y[train]).predict(X[test])
            np.testing.assert_allclose(actual[0, start : start + len(test)], expected)


@pytest.mark.parametrize("grid", [bv.vary(Ridge(), alpha=[1, 9]), bv.polynomials([1, 2])])
def test_engine_holds_no_state_from_an_earlier_table(grid):
    comparison = TableComparison.from_table(grid, X, Y, Options())
    errors = [
        [scores.error for scores in CrossValidationResults.compute(current, FOLDS).scores.values()]
        for current in (comparison, replace(comparison, data=Dataset(X, 10 * Y)))
    ]
    np.testing.assert_allclose(errors[1], 100 * np.array(errors[0]))
