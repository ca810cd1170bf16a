"""Which diagnoses start workers before they have blocks for them."""

import pytest
from helpers import make_linear_data

import biasvar as bv
from biasvar.evaluation import worker_startup


@pytest.mark.parametrize(
    ("arguments", "expected_counts"),
    [
        ({}, [2]),
        ({"models": "linear", "remedies": False}, [2]),
        ({"models": "linear", "remedies": False, "noise": 1.0}, []),
        ({"models": {"line": bv.polynomials(1)}}, []),
        ({"n_jobs": 1}, []),
        ({"client": object()}, []),
    ],
)
def test_workers_start_early_only_for_a_local_blend(arguments, expected_counts, monkeypatch):
    counts = []
    monkeypatch.setattr(worker_startup, "prestart_workers", lambda count, _: counts.append(count))
    X, y = make_linear_data(100)
    with pytest.raises(bv.InputError, match="rows"):
        bv.diagnose(X[1:], y, **{"n_jobs": 3} | arguments)
    assert counts == expected_counts
