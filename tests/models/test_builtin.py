"""The built-in models on free text."""

import numpy as np
import pandas as pd
import pytest
from helpers import compute_cv_error

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.mark.parametrize("model", ["linear", "forest", "blend"])
def test_builtin_model_reads_free_text(model):
    rng = np.random.default_rng(0)
    words = rng.choice([f"w{a}{b}" for a in "abcde" for b in "abcdef"], (300, 8))
    y = 3.0 * (words == "waa").any(axis=1) + 0.3 * rng.normal(size=300)
    X = pd.DataFrame({"review": [*map(" ".join, words)]})
    splits = [(np.arange(200), np.arange(200, 300))]
    assert compute_cv_error(model, X, y, cv=splits) < 0.3 * y.var()


def test_uninformative_text_gives_no_gain():
    rng = np.random.default_rng(0)
    words = rng.choice([f"{a}{b}" for a in "abcdefghijkl" for b in "abcdefghijkl"], (200, 5))
    X, y = pd.DataFrame({"review": [*map(" ".join, words)]}), rng.normal(size=200)
    assert 0.97 < compute_cv_error("linear", X, y) / y.var() < 1.1
