"""The printed text names the model, the loss and the cause in the field's terms."""

from dataclasses import replace
from pathlib import Path

import pytest
from helpers import make_linear_data

import biasvar as bv
from biasvar.results.text import build_text

X, Y = make_linear_data(n=60)
SAVED_DIAGNOSIS = Path(__file__).parents[1] / "formats" / "Diagnosis-1.json"


@pytest.mark.parametrize(
    ("run", "prefix"),
    [
        (lambda models: bv.cross_validate(models, X, Y), "Lowest error"),
        (lambda models: bv.select(models, X, Y), "Best"),
        (lambda models: bv.decompose(models, X, Y, noise=0.25), "Lowest error"),
        (lambda models: bv.diagnose(X, Y, models, noise=0.25, remedies=False), "Best model"),
    ],
)
def test_a_single_candidate_is_called_your_model(run, prefix):
    assert "Your model: degree 1, with squared error 0." in str(run(bv.polynomials(1)))
    assert f"{prefix}: degree 1, with squared error 0." in str(run(bv.polynomials([0, 1])))


def test_the_loss_is_named_beside_the_accuracy():
    text = build_text(bv.cross_validate("linear", X, Y > 0, n_jobs=1))
    assert "with Brier score 0." in text.summary_paragraphs[0]
    assert {"Brier score", "accuracy"} <= set(text.tables[0].header)


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [("bias", "underfitting"), ("variance", "overfitting"), ("noise", "irreducible")],
)
def test_the_verdict_names_the_cause(verdict, expected):
    diagnosis = replace(bv.load(SAVED_DIAGNOSIS), verdict=verdict)
    assert expected in build_text(diagnosis).explanation[0]
