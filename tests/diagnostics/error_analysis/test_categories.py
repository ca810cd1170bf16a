"""Every category that a finding depends on is named, and has a bin of its own."""

import numpy as np
import pandas as pd

from biasvar.diagnostics.error_analysis.analysis import analyze_errors
from biasvar.diagnostics.error_analysis.binning import TableBinner
from biasvar.metrics.losses import SQUARED
from biasvar.metrics.prediction_set import PredictionSet

ROW_COUNT = 2000
RNG = np.random.default_rng(0)
NOISE, SIZES = RNG.normal(size=(2, ROW_COUNT))


def sample_grades(count):
    """Return each row's grade index, of which the higher are rarer, and the table."""
    weights = np.linspace(3, 1, count)
    indices = np.random.default_rng(count).choice(count, ROW_COUNT, p=weights / weights.sum())
    return indices, pd.DataFrame({"grade": [f"long_grade_name_{i}" for i in indices], "x": SIZES})


def analyze_residuals(X, residuals):
    predictions = PredictionSet.from_arrays(residuals, np.zeros(ROW_COUNT))
    return analyze_errors(TableBinner().fit_transform(X), predictions, SQUARED)


def test_all_categories_of_a_segment_are_named_and_profiled():
    indices, X = sample_grades(30)
    analysis = analyze_residuals(X, NOISE * np.where(indices >= 18, 5, 1))
    segment, profile = analysis.segments[0], analysis.along[0]
    expected = {f"long_grade_name_{index}" for index in range(18, 30)}
    assert expected <= set(segment.message.replace(",", " ").replace(":", " ").split())
    assert expected <= set(profile.stretches.labels)
    assert profile.stretches.labels[-1] == f"{31 - len(profile.rows)} others"
    assert sum(profile.rows) == ROW_COUNT


def test_opposite_rare_categories_of_an_interaction_are_not_merged():
    indices, X = sample_grades(8)
    slopes = np.array([1, -1, 0, 0, 0, 0, 2, -2])[indices]
    pattern = analyze_residuals(X, NOISE + slopes * SIZES).missed[0]
    assert set(pattern.stretches[pattern.columns.index("grade")].labels) == set(X.grade)


def test_categories_with_the_largest_offsets_are_kept_among_many():
    indices, X = sample_grades(24)
    offsets = np.select([indices == 22, indices == 23], [5, -5])
    pattern = analyze_residuals(X, NOISE + offsets).missed[0]
    for name in ("long_grade_name_22", "long_grade_name_23"):
        assert name in pattern.stretches[0].labels
        assert f"where grade is {name}" in pattern.message
