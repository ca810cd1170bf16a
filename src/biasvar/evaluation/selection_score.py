"""Preparing a candidate's error for the one-standard-error rule."""

from biasvar.data.containers import count_columns
from biasvar.data.dataset import Dataset
from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.metrics.stats.intervals import compute_min_standard_error
from biasvar.metrics.stats.one_standard_error import Score
from biasvar.metrics.stats.pairing import BucketLosses

# With fewer rows, or with folds of whole levels, a curve's standard error has a lower bound.
MIN_ROWS_FOR_STANDARD_ERROR = 8


def build_selection_score(
    candidates: CandidateSet,
    data: Dataset,
    label: str,
    *,
    error: float,
    standard_error: float,
    paired: BucketLosses | None,
    holds_out_design_points: bool,
) -> Score:
    """Combine the error of the candidate `label` with its complexity."""
    grid, index = candidates.locate(label)
    point_count = data.n_levels if holds_out_design_points else len(data)
    is_small = holds_out_design_points or point_count < MIN_ROWS_FOR_STANDARD_ERROR
    if is_small and (coef_count := grid.count_coefficients(index, count_columns(data.X))):
        # With nearly as many coefficients as points, all the losses can be low by the same chance.
        lower_bound = compute_min_standard_error(error, point_count - coef_count)
        standard_error = max(standard_error, lower_bound)
    return Score(error, standard_error, paired, grid.candidates[index].complexity)
