"""A model's error fails that candidate, and an internal error propagates."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    get_note_text,
    make_linear_data,
)
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv

X, Y = make_linear_data(n=120)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 5, 120)
ESTIMATORS = "fitting.engines.estimators"


@pytest.mark.parametrize("corrupt", [np.log, lambda p: 100 * p, lambda p: p[:, 1]])
def test_invalid_probabilities_are_rejected(corrupt):
    class CorruptClassifier(LogisticRegression):
        def predict_proba(self, X):
            return corrupt(super().predict_proba(X))

    with pytest.raises(bv.InputError, match="predict_proba"):
        bv.cross_validate(CorruptClassifier(), X, Y > 0, n_jobs=1)


@pytest.mark.parametrize(
    ("function_path", "model"),
    [
        ("models.preprocessing.column_encoder.ColumnEncoder.assemble", "tree"),
        ("models.preprocessing.booster_input._convert_column", LGBMClassifier(verbose=-1)),
        (f"{ESTIMATORS}.weight_routing._find_weight_keyword", LogisticRegression()),
        (f"{ESTIMATORS}.model_output.encode_labels", LogisticRegression()),
        (f"{ESTIMATORS}.model_output.as_probabilities", LogisticRegression()),
        (f"{ESTIMATORS}.model_factory.ModelFactory._needs_adapters", LogisticRegression()),
        (
            "fitting.engines.shortcuts.ensemble_path.align_predictions",
            bv.vary(ensemble.GradientBoostingClassifier(), n_estimators=[1, 2]),
        ),
        (
            "fitting.engines.shortcuts.shared_steps.as_table",
            bv.vary(make_pipeline(StandardScaler(), LogisticRegression()), alpha=[1, 2]),
        ),
    ],
)
def test_internal_error_propagates(monkeypatch, function_path, model):
    def raise_type_error(*_):
        raise TypeError("internal bug")

    monkeypatch.setattr(f"biasvar.{function_path}", raise_type_error)
    table = pd.DataFrame({"x [m]": X[:, 0]})
    with pytest.raises(TypeError, match="internal bug"):
        bv.cross_validate(model, table, Y > 0, sample_weight=WEIGHTS, n_jobs=1)


@pytest.mark.parametrize("prediction", [None, "maybe", 7, [0, 1]])
def test_model_with_invalid_labels_is_excluded(prediction):
    class InvalidClassifier(LogisticRegression):
        def predict(self, X):
            return [prediction] * len(X)

    models = {"invalid": InvalidClassifier(), "valid": LogisticRegression()}
    result = bv.cross_validate(models, X, Y > 0, loss="zero_one", n_jobs=1)
    assert "invalid failed" in get_note_text(result, "left_out")
