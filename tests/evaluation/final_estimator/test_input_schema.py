"""Inferring the schema of a wide table from a fitted pipeline, and converting rows by it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from biasvar.data.dataset import Sample
from biasvar.data.schema.table_schema import NO_HINTS, TableSchema
from biasvar.evaluation.final_estimator.input_schema import fit_model_schema

COLUMN_COUNT = 70
CATEGORY_NAMES = ["x3", "x69"]


@pytest.mark.parametrize(("handle_unknown", "max_call_count"), [("ignore", 10), ("error", 125)])
def test_integer_categories_are_probed_in_batches(handle_unknown, max_call_count, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.integers(5, size=(100, COLUMN_COUNT))
    y = rng.normal(size=100)
    encoder = OneHotEncoder(handle_unknown=handle_unknown), [3, 69]
    model = make_pipeline(make_column_transformer(encoder, remainder=SimpleImputer()), Ridge())
    model.fit(X, y)
    calls = []
    predict = Pipeline.predict
    monkeypatch.setattr(Pipeline, "predict", lambda *args: calls.append(1) or predict(*args))

    schema = fit_model_schema(model, Sample(X, y, None), NO_HINTS)
    assert [name for name, column in schema.columns.items() if column.categories] == CATEGORY_NAMES
    assert len(calls) <= max_call_count


def test_only_the_anomalous_columns_of_a_frame_are_changed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(50, 5)), columns=list("abcde"))
    X.loc[:9, "a"] = np.nan
    new_rows = X.iloc[[3, 20]].assign(b=[np.nan, 0.5], c=[0.5, 1.2], d=["0.5", "0.25"], extra=1)
    original = new_rows.copy()

    table = TableSchema.fit(X).transform(new_rows.iloc[:, ::-1])
    assert [(one.column, one.kind) for one in table.anomalies] == [
        ("b", "missing"),
        ("c", "outside"),
    ]
    expected = original.drop(columns="extra").astype(float)
    pd.testing.assert_frame_equal(table.get_input(), expected)
    pd.testing.assert_frame_equal(new_rows, original)
