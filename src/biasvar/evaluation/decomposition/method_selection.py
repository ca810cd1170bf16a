"""Choosing the method that decomposes a table's error."""

from biasvar.data.prepare import build_too_few_rows_error
from biasvar.evaluation.decomposition.base import TableDecomposition
from biasvar.evaluation.decomposition.design_decomposition import DesignDecomposition
from biasvar.evaluation.decomposition.design_planning import find_unaffordable_candidates
from biasvar.evaluation.decomposition.fit_planning import FitPlanner
from biasvar.evaluation.decomposition.small_design import SmallDesign
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.evaluation.decomposition.subset_fitter import MIN_SUBSET_TABLE_ROWS, SubsetFitter
from biasvar.evaluation.decomposition.subset_notes import (
    describe_reduced_comparison,
    describe_reduced_reference,
)
from biasvar.evaluation.job_runner import name_stage
from biasvar.evaluation.scoring.metric_set import NO_METRICS, MetricSet
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.execution.job import FIRST_STAGE
from biasvar.models.builtin import BuiltinGrid
from biasvar.utils.timing.deadline import NO_DEADLINE, Deadline


def decompose_table(
    comparison: TableComparison,
    user_noise: float | None,
    stage: str = FIRST_STAGE,
    *,
    metrics: MetricSet = NO_METRICS,
    with_blend: bool = False,
    deadline: Deadline = NO_DEADLINE,
) -> TableDecomposition:
    """Decompose the candidates' errors: from replicates on a small design, else from subsets.

    `with_blend` fits the reference ensemble even if the noise estimate does not need it. Neither
    it nor `metrics` changes the components. What is left out to meet `deadline` is recorded there.
    """
    design = SmallDesign.detect(comparison.data, comparison.candidates, user_noise)
    if design is not None:
        if reduced := _reduce_design(comparison, design, deadline):
            deadline.reductions.extend(describe_reduced_comparison(reduced))
            return DesignDecomposition.compute(
                reduced, design, name_stage(stage, deadline), metrics
            )
        deadline.record_reduction("It fitted subsets of the rows, and not each level of x.")
    if (row_count := len(comparison.data)) < MIN_SUBSET_TABLE_ROWS:
        hint = (
            "Fewer are enough for a curve with replicated x values, or with a known noise or "
            "sigma. Without those, select gives a curve's fit and its uncertainty from 3 points."
        )
        notes = comparison.table.notes
        raise build_too_few_rows_error(row_count, MIN_SUBSET_TABLE_ROWS, notes, hint)
    if deadline.is_finite:
        decomposition = _decompose_until(
            comparison, user_noise, stage, metrics, with_blend, deadline
        )
    else:
        comparison = metrics.prepare_comparison(comparison)
        fitter = SubsetFitter.from_comparison(comparison, user_noise, with_blend=with_blend)
        decomposition = SubsetDecomposition.from_fits(comparison, fitter.fit(stage))
    return decomposition.with_metrics(metrics, stage, deadline)


def _reduce_design(
    comparison: TableComparison, design: SmallDesign, deadline: Deadline
) -> TableComparison | None:
    """Return the candidates that meet `deadline`, or None if subsets would retain more of them.

    Unlike the method for a design, the method of subsets can stop after a few fits.
    """
    candidates = comparison.candidates
    excluded = find_unaffordable_candidates(comparison, design, deadline)
    has_none = len(excluded) == len(candidates)
    are_builtin = all(isinstance(candidates.locate(label)[0], BuiltinGrid) for label in excluded)
    if (has_none or not are_builtin) and len(comparison.data) >= MIN_SUBSET_TABLE_ROWS:
        return None
    return comparison.reduce_to(comparison.data, excluded[has_none:])


def _decompose_until(
    comparison: TableComparison,
    user_noise: float | None,
    stage: str,
    metrics: MetricSet,
    with_blend: bool,
    deadline: Deadline,
) -> SubsetDecomposition:
    comparison, plan = FitPlanner(comparison, metrics, with_blend, deadline).plan_fits(user_noise)
    fitter = SubsetFitter.from_comparison(comparison, user_noise, with_blend=with_blend, plan=plan)
    deadline.reductions.extend(describe_reduced_comparison(comparison))
    if fitter.reference_jobs:
        deadline.reductions.extend(describe_reduced_reference(plan))
    fits = fitter.fit_until_deadline(name_stage(stage, deadline))
    decomposition = SubsetDecomposition.from_fits(comparison, fits)
    if truncation := decomposition.estimator.truncation:
        deadline.record_reduction(truncation.describe())
    elif fits.is_reference_truncated:
        deadline.record_reduction("The blend was fitted to fewer folds.")
    return decomposition
