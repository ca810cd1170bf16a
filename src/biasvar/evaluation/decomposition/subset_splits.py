"""Choosing the repeats, folds and test rows of a decomposition, from the table's size."""

import math

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.evaluation.noise.drift import Drift
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.jobs.out_of_fold import MAX_RETAINED_VALUES
from biasvar.models.compute_budget import DEFAULT_BUDGET

MAX_TEST_ROWS = 40_000
# Each test row is predicted by a full fit, two halves, four quarters and two overlapping sets.
PREDICTIONS_PER_ROW = 9
# With the blend as a candidate, no fold is added once so many rows are tested, and the error's
# relative standard error is expected to be this small. A normal target meets both together.
MIN_BLEND_TEST_ROWS, TARGET_RELATIVE_ERROR = 2900, 0.027


def count_repeats(n_rows: int, uses_reference_fits: bool) -> int:
    """Return how often the folds are reshuffled. Repeats stabilize a small table's variance."""
    if uses_reference_fits:
        return 2 if n_rows <= 600 else 1
    return 4 if n_rows < 1000 else 2 if n_rows <= 5000 else 1


def build_splitter(
    comparison: TableComparison,
    drift: Drift | None,
    *,
    uses_reference_fits: bool,
    has_blend_candidate: bool = False,
) -> SharedSubsetSplitter:
    data, seed = comparison.data, comparison.seed
    output_count = math.prod(comparison.candidates.output_spec.shape)
    values_per_row = PREDICTIONS_PER_ROW * len(comparison.candidates) * output_count
    max_test_rows = max(MAX_RETAINED_VALUES // values_per_row, DEFAULT_BUDGET.min_test_rows)
    max_test_rows = min(max_test_rows, MAX_TEST_ROWS)
    if uses_reference_fits:
        # A paired comparison needs the same test rows as the reference ensemble's.
        max_test_rows = min(max_test_rows, DEFAULT_BUDGET.get_max_test_rows(output_count))
    splitter = SharedSubsetSplitter.from_dataset(
        data,
        seed,
        count_repeats(len(data), uses_reference_fits),
        sufficient_test_rows=count_sufficient_test_rows(data) if has_blend_candidate else math.inf,
        block_length=drift.block_length if drift else None,
    )
    if data.time is not None:
        # In a time series each subset serves one fold, so overlapping sets are not worth the fits.
        splitter = splitter.drop_overlap_level()
    return splitter.subsample_rows(seed, len(data), max_test_rows)


def build_exhaustive_splitter(
    comparison: TableComparison, drift: Drift | None, *, uses_reference_fits: bool
) -> SharedSubsetSplitter:
    """Return the same folds as `build_splitter`, but with every row tested."""
    return SharedSubsetSplitter.from_dataset(
        comparison.data,
        comparison.seed,
        count_repeats(len(comparison.data), uses_reference_fits),
        test_all_rows=True,
        block_length=drift.block_length if drift else None,
    )


def count_sufficient_test_rows(data: Dataset) -> float:
    """Return the test rows that give `TARGET_RELATIVE_ERROR`, judged by a constant's losses.

    A heavy-tailed target, a rare class, unequal weights and groups all need more rows.
    """
    if data.labels is None:
        scaled = data.y / (np.abs(data.y).max() or 1)
        losses = (scaled - scaled.mean()) ** 2
    else:
        frequencies = np.bincount(data.y) / len(data)
        losses = 1 - 2 * frequencies[data.y] + frequencies @ frequencies
    if data.weights is not None:
        losses = losses * (data.weights / data.weights.max())
    relative_variance = (losses / (losses.mean() or 1)).var()
    row_count = max(float(relative_variance) / TARGET_RELATIVE_ERROR**2, MIN_BLEND_TEST_ROWS)
    if data.group_ids is None:
        return row_count
    # The design effect, if the losses within a group are perfectly correlated.
    return row_count * float(np.bincount(data.group_ids)[data.group_ids].mean())
