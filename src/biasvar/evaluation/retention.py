"""Deciding how much of the out-of-fold losses and predictions a cross-validation retains."""

import math

from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.fitting.jobs.out_of_fold import RowRetention

# Above so many values, predictions are recomputed on demand. Retaining them would take too much
# memory or, where every engine is a shortcut, as much time as the fits.
MAX_PREDICTION_VALUES = 10_000_000
MAX_PREDICTION_VALUES_WITH_SHORTCUTS = 100_000


def build_selection_retention(candidates: CandidateSet) -> RowRetention:
    """Retain only what selecting among `candidates` needs."""
    return RowRetention(pairing=len(candidates) > 1)


def build_full_retention(candidates: CandidateSet, row_count: int) -> RowRetention:
    """Retain what selection needs, and every row's predictions."""
    return RowRetention.from_row_count(row_count, build_selection_retention(candidates).pairing)


def build_default_retention(
    candidates: CandidateSet, row_count: int, prediction_count: int
) -> RowRetention:
    """Retain what selection needs, and each candidate's predictions if they are few enough."""
    values_per_prediction = 2 + math.prod(candidates.output_spec.shape)
    value_count = prediction_count * len(candidates) * values_per_prediction
    limit = MAX_PREDICTION_VALUES
    if candidates.uses_only_shortcuts:
        limit = MAX_PREDICTION_VALUES_WITH_SHORTCUTS
    if value_count > limit:
        return build_selection_retention(candidates)
    return build_full_retention(candidates, row_count)


def limit_retention(retention: RowRetention, candidates: CandidateSet) -> RowRetention:
    """Subsample the retained rows, alike for all `candidates`, to stay within the memory limit."""
    values_per_row = 1 + retention.predictions * math.prod(candidates.output_spec.shape)
    return retention.limit_size(len(candidates) * values_per_row)
