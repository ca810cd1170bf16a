"""The gain over a constant prediction."""

import numpy as np
import pytest
from helpers import make_linear_data
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge

import biasvar as bv
from biasvar.results.text import build_text

X, Y = make_linear_data()


def test_user_model_labelled_baseline_is_not_the_constant():
    models = {"baseline": LinearRegression(), "new": Ridge()}
    result = bv.diagnose(X, Y, models, remedies=False, noise=0.25)
    assert result.gain.gain == pytest.approx(1 - result.row(result.best).error / Y.var())
    assert "It removes 9" in build_text(result).summary_paragraphs[-2]


def test_model_worse_than_a_constant_is_reported():
    biased = DummyRegressor(strategy="constant", constant=Y.mean() + 1.7**0.5 * Y.std())
    result = bv.diagnose(X, Y, biased, remedies=False, noise=0.25, n_jobs=1)
    assert (
        "worse than a constant prediction: its error is 2.7 times"
        in build_text(result).summary_paragraphs[-2]
    )


def test_constant_of_a_time_series_uses_only_earlier_rows():
    time = np.arange(200)
    result = bv.diagnose(
        X, Y + time / 10, DummyRegressor(), time=time, remedies=False, noise=0.25, n_jobs=1
    )
    assert result.gain.gain == pytest.approx(0, abs=1e-9)
