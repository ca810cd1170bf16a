"""Choosing the candidates with which a small design can be decomposed by a deadline."""

from biasvar.data.splitters.fold_splitter import resolve_splitter
from biasvar.evaluation.decomposition.small_design import SmallDesign
from biasvar.evaluation.fold_runner import build_fold_jobs
from biasvar.evaluation.pilot_fits import time_first_blocks
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.jobs.out_of_fold import RowRetention
from biasvar.models.curves.base import CurveGrid
from biasvar.utils.timing.deadline import Deadline

# The fraction of the remaining time for the pilots and the fits.
TARGET_FRACTION = 0.9


def find_unaffordable_candidates(
    comparison: TableComparison, design: SmallDesign, deadline: Deadline
) -> list[str]:
    """Time one fold of each candidate, and return the labels of those that must be left out."""
    if not deadline.is_finite:
        return []
    target = deadline.take_fraction(TARGET_FRACTION)
    data, candidates = comparison.data, comparison.candidates
    splitter = resolve_splitter(None, data, comparison.seed)
    retention = RowRetention.from_row_count(len(data))
    labels = candidates.list_labels_by_priority()
    labels.sort(key=lambda label: not isinstance(candidates.locate(label)[0], CurveGrid))
    excluded: list[str] = []
    total_seconds = pilot_seconds = 0.0
    for label in labels:
        if not target.allows(total_seconds + pilot_seconds):
            excluded.append(label)
            continue
        jobs = build_fold_jobs(candidates.select_candidate(label, data), data, splitter, retention)
        pilot_seconds = time_first_blocks(jobs, target)[1]
        # Beyond its folds, a model is fitted to all rows; and unless it is a curve, for each level.
        fit_count = len(jobs[0]) + 1
        if not isinstance(candidates.locate(label)[0], CurveGrid):
            fit_count += design.replicates.n_levels
        if target.allows(total_seconds + fit_count * pilot_seconds):
            total_seconds += fit_count * pilot_seconds
        else:
            excluded.append(label)
    return excluded
