"""Built-in models use relative weights, and a user's estimator gets `sample_weight` unchanged."""

import numpy as np
import pytest
from helpers import FOLDS, get_column, make_linear_data, predict_out_of_fold
from scipy import sparse
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.evaluation.final_estimator.final_fit import FinalFit
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.utils.options import Options

X, Y = make_linear_data(n=80)
WEIGHTS = np.random.default_rng(3).uniform(0.2, 3, 80)


@pytest.mark.parametrize("y", [Y, Y > 0])
def test_rescaled_weights_give_identical_errors(y):
    models = {name: name for name in ("ridge", "tree", "boosting")}
    errors = [
        get_column(
            bv.cross_validate(models, X, y, 2, sample_weight=weights, n_jobs=1), "error_high"
        )
        for weights in (WEIGHTS * 7e5, WEIGHTS / WEIGHTS.sum())
    ]
    np.testing.assert_allclose(*errors, rtol=1e-10)


def test_equal_weights_give_the_unweighted_result():
    weighted, unweighted = (
        bv.select("linear", X, Y > 0, sample_weight=weights, n_jobs=1)
        for weights in (np.full(80, 1 / 80), None)
    )
    assert weighted.rows[0].error == pytest.approx(unweighted.rows[0].error)
    np.testing.assert_allclose(weighted.model.predict_proba(X), unweighted.model.predict_proba(X))


def test_user_estimator_beside_a_builtin_model_gets_unscaled_weights():
    weights, models = WEIGHTS / 1000, {"user": Ridge(), "builtin": "ridge"}
    result = bv.cross_validate(models, X, Y, FOLDS, sample_weight=weights, n_jobs=1)
    expected = predict_out_of_fold(Ridge(), X, Y, sample_weight=weights)
    np.testing.assert_allclose(result.predictions("user").predicted, expected)
    builtin_only = bv.cross_validate("ridge", X, Y, FOLDS, sample_weight=WEIGHTS, n_jobs=1)
    assert result.row("builtin").error == pytest.approx(builtin_only.rows[0].error)


@pytest.mark.parametrize("table", [X, sparse.csr_array(X)])
def test_remedy_for_a_builtin_model_gets_weights_of_mean_one(table):
    models = "ridge" if sparse.issparse(table) else {"builtin": "ridge", "user": Ridge()}
    comparison = TableComparison.from_table(models, table, Y, Options(sample_weight=WEIGHTS * 1e-6))
    remedy = comparison.with_models(comparison.candidates.grids[0].build_estimator(0))
    [grid] = remedy.candidates.grids
    inputs = X if sparse.issparse(table) else grid.build_estimator(0)[:-1].fit_transform(X, Y)
    expected = Ridge().fit(inputs, Y, WEIGHTS / WEIGHTS.mean()).predict(inputs)
    actual = FinalFit.from_comparison(remedy, grid).fit_model().predict(table)
    np.testing.assert_allclose(actual, expected, atol=0.01)
