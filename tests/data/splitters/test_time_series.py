"""The gap in expanding-window cross-validation."""

import numpy as np
import pytest
from helpers import ENTRY_POINTS, Spy

import biasvar as bv


@pytest.mark.parametrize("entry_point", ["cross_validate", "diagnose"])
@pytest.mark.parametrize(
    ("gap", "days"), [(None, 2), (3, 8), ("7D", 8), (np.timedelta64(8, "D"), 10)]
)
def test_gap_separates_training_and_test_rows(entry_point, gap, days):
    elapsed = np.repeat(np.arange(0, 120, 2), 2)
    time, y = (
        np.datetime64("2024-01-01") + elapsed.astype("m8[D]"),
        np.random.default_rng(0).normal(size=120),
    )
    Spy.calls.clear()
    ENTRY_POINTS[entry_point](Spy(), elapsed[:, None] * 1.0, y, time=time, gap=gap, n_jobs=1)
    assert (
        min(test_values.min() - train_values.max() for train_values, test_values, _ in Spy.calls)
        == days
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": 2}, "Give time too"),
        ({"gap": "7D", "time": np.arange(60)}, "must count times"),
        ({"gap": 10, "time": np.arange(60)}, "no rows to train on"),
        ({"gap": 1, "time": np.arange(60), "cv": [([0], [1])]}, "number of folds"),
    ],
)
def test_invalid_gap_is_rejected(options, message):
    with pytest.raises(bv.InputError, match=message):
        bv.cross_validate("linear", np.arange(60.0), np.arange(60.0) % 7, **options)
