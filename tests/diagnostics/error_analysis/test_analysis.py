"""Error analysis of predictions that plain scikit-learn made, with no fit by biasvar."""

import ast
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from biasvar.diagnostics import error_analysis
from biasvar.diagnostics.error_analysis.analysis import analyze_errors
from biasvar.diagnostics.error_analysis.binning import TableBinner
from biasvar.diagnostics.error_analysis.row_errors import AuxiliaryPredictions
from biasvar.metrics.losses import BRIER, SQUARED, ZERO_ONE
from biasvar.metrics.prediction_set import PredictionSet

ROW_COUNT = 1200
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-2, 2, (ROW_COUNT, 4)), columns=list("abcd"))
NOISE = RNG.normal(size=ROW_COUNT)
FEATURES = TableBinner().fit_transform(X)


def predict(y, model=None):
    return PredictionSet.from_arrays(y, cross_val_predict(model or LinearRegression(), X, y))


def test_unknown_variance_is_nan_and_never_a_cause():
    predictions = predict(X.a + NOISE * (1 + 3 * (X.c >= 1)))
    analysis = analyze_errors(FEATURES, predictions, SQUARED)
    [segment], [profile] = analysis.segments, analysis.along
    assert segment.message.startswith("Where c ≥ 1:")
    assert segment.cause == "unclear"
    assert "variance is unknown" in segment.message
    assert all(map(math.isnan, profile.variance))
    error = np.average(np.add(profile.bias_sq, profile.noise), weights=profile.rows)
    assert error == pytest.approx(predictions.compute_losses(SQUARED).mean())

    with_variances = replace(predictions, variances=np.full(ROW_COUNT, 0.01))
    assert analyze_errors(FEATURES, with_variances, SQUARED).segments[0].cause == "noise"


def test_bias_is_detected_without_variance():
    y = X.a + 4 * ((X.c > 1) & (X.d > 1)) + NOISE
    segment = analyze_errors(FEATURES, predict(y), SQUARED).segments[0]
    assert segment.cause == "bias"
    assert "too low there" in segment.message


def test_reference_model_reveals_bias_that_no_feature_shows():
    hidden = RNG.normal(size=ROW_COUNT) * 4 * (X.c >= 1.5)
    y = X.a + hidden + NOISE
    predictions = replace(predict(y), variances=np.full(ROW_COUNT, 0.01))
    auxiliary = AuxiliaryPredictions(reference=PredictionSet.from_arrays(y, X.a + hidden))
    [segment] = analyze_errors(FEATURES, predictions, SQUARED, auxiliary=auxiliary).segments
    assert segment.cause == "bias"


def test_missed_pattern_in_regression():
    [missed] = analyze_errors(FEATURES, predict(X.a + X.b**2 + NOISE), SQUARED).missed
    assert (missed.columns, missed.shape) == (("b",), "a U-shaped curve")
    assert missed.gain == pytest.approx(np.var(X.b**2) / (np.var(X.b**2) + 1), abs=0.05)


@pytest.mark.parametrize("has_probabilities", [True, False])
def test_missed_pattern_in_classification(has_probabilities):
    y = np.where(X.a + 2 * X.b * X.c + NOISE > 0, "up", "down")
    y_proba = cross_val_predict(LogisticRegression(), X, y, method="predict_proba")
    labels = np.unique(y)
    predictions = PredictionSet.from_arrays(
        y, labels[y_proba.argmax(1)], y_proba=y_proba if has_probabilities else None, labels=labels
    )
    analysis = analyze_errors(FEATURES, predictions, BRIER if has_probabilities else ZERO_ONE)
    named = [{condition.column for condition in s.conditions} for s in analysis.segments]
    assert {"b", "c"} in named + [set(missed.columns) for missed in analysis.missed]


def test_outlier_is_compared_with_rival_models():
    y = X.a + NOISE + 40 * (X.index == 17)
    without_rivals = analyze_errors(FEATURES, predict(y), SQUARED)
    assert (without_rivals.outlier_rows.tolist(), without_rivals.few_rows.missed_by_all) == (
        [17],
        None,
    )
    for rival, expected in [
        (predict(y, KNeighborsRegressor()), 1),
        (predict(y).with_response(y.to_numpy()), 0),
    ]:
        analysis = analyze_errors(FEATURES, predict(y), SQUARED, rivals=[rival])
        assert analysis.few_rows.missed_by_all == expected


def test_error_analysis_does_not_import_the_fitting_machinery():
    for path in Path(error_analysis.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not node.module.startswith(("biasvar.fitting", "biasvar.evaluation")), path
