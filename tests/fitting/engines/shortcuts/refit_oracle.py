"""Comparing a shortcut with refitting, such that it cannot pass by refitting too."""

from unittest.mock import patch

import numpy as np
from helpers import get_column

from biasvar.fitting.engines.refit import Refit

KEYS = {"error", "train_error", "variance", "error_high", "accuracy"}


def count_refits(entry_point, *arguments, **options):
    """Return the entry point's result, and the number of times that it refitted a candidate."""
    refit_count = 0
    fit_candidate = Refit.fit_candidate

    def record_refit(*fit_arguments):
        nonlocal refit_count
        refit_count += 1
        return fit_candidate(*fit_arguments)

    with patch.object(Refit, "fit_candidate", record_refit):
        result = entry_point(*arguments, n_jobs=1, **options)
    return result, refit_count


def assert_equals_refitting(entry_point, *arguments, engine, rtol=1e-8, keys=KEYS, **options):
    """Assert that the shortcut named `engine` runs and equals refitting, and return its result."""
    actual, actual_count = count_refits(entry_point, *arguments, engine="auto", **options)
    expected, expected_count = count_refits(entry_point, *arguments, engine="refit", **options)
    assert actual.run.engine == engine != expected.run.engine == "refit"
    # A shortcut that always fell back would be compared with itself.
    assert not actual.run.fallbacks or actual_count < expected_count
    assert [row.model for row in actual.rows] == [row.model for row in expected.rows]
    for key in keys & set(expected.rows[0]):
        np.testing.assert_allclose(get_column(actual, key), get_column(expected, key), rtol, 1e-12)
    return actual
