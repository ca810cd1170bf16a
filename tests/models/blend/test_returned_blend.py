"""The blend as the model that a diagnosis returns."""

import pickle

import numpy as np
import pandas as pd
import pytest

import biasvar as bv

pytestmark = [
    pytest.mark.usefixtures("one_thread", "small_ensembles"),
    pytest.mark.filterwarnings("ignore::biasvar.ExtrapolationWarning"),
]


def test_returned_blend_accepts_raw_rows_after_pickling():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=150), "town": rng.choice(["a", "b"], 150)})
    y = np.where(np.abs(X["size"]) > 0.7, "far", "near")
    result = bv.diagnose(X.assign(row_id=np.arange(150)), y, "blend")
    model = pickle.loads(pickle.dumps(result.model))
    X_new = pd.DataFrame({"town": ["unseen", None], "size": [2.0, 0.1], "extra": [1, 2]})
    assert model.predict(X_new).tolist() == ["far", "near"]
    np.testing.assert_allclose(model.predict_proba(X_new).sum(axis=1), 1)


def test_returned_blend_reads_a_new_column_when_refitted():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(160, 2)), columns=["old", "new"])
    y = X.old + 3 * X.new
    model = bv.diagnose(X[["old"]][:40], y[:40], "blend").model.fit(X[:80], y[:80])
    assert np.mean((model.predict(X[80:]) - y[80:]) ** 2) < 0.01
