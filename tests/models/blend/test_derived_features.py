"""The search for derived features: its power and its false positives."""

import numpy as np
import pytest

from biasvar.models.blend.derived_features import find_derived_features


@pytest.mark.parametrize(
    ("compute_feature", "operation", "columns"),
    [
        (lambda x: x[0] + x[2] + x[3], "+", {0, 2, 3}),
        (lambda x: x[1] - x[4], "-", {1, 4}),
        (lambda x: x[1] / x[2], "/", {1, 2}),
    ],
)
def test_threshold_on_a_derived_feature_is_detected(compute_feature, operation, columns):
    X = np.random.default_rng(0).uniform(1, 9, (1500, 6))
    feature = compute_feature(X.T)
    y = feature > np.quantile(feature, 0.8)
    additive = np.column_stack([np.ones(1500), X, X**2, X**3])
    residuals = y - additive @ np.linalg.lstsq(additive, y)[0]
    formula = find_derived_features(X, np.arange(6), residuals[:, None])[0]
    assert (formula.operation, set(formula.columns)) == (operation, columns)


def test_ratio_is_detected_if_only_one_operand_ranks_highly():
    X = np.random.default_rng(0).uniform(1, 9, (600, 30))
    X[:, 1] = X[:, 25] + np.random.default_rng(1).uniform(0, 6, 600)
    y = X[:, 0] / X[:, 25] > 1
    additive = np.column_stack([np.ones(600), X])
    residuals = y - additive @ np.linalg.lstsq(additive, y)[0]
    assert set(find_derived_features(X, np.arange(30), residuals[:, None])[0].columns) == {0, 25}


def test_noise_rarely_gives_a_derived_feature():
    tables = np.random.default_rng(0).normal(size=(20, 300, 7))
    formulas = [find_derived_features(table[:, 1:], np.arange(6), table[:, :1]) for table in tables]
    assert sum(map(bool, formulas)) <= 2
