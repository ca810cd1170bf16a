"""Choosing the source of a table's noise, and building the reference jobs that estimate it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from biasvar.data.columns.profiles import resize_profiles
from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.evaluation.decomposition.fit_plan import FitPlan
from biasvar.evaluation.decomposition.subset_splits import build_splitter
from biasvar.evaluation.noise.drift import Drift
from biasvar.evaluation.noise.reference_ensemble import ReferenceJob
from biasvar.evaluation.noise.sources import (
    NoisePlan,
    plan_drift_noise,
    plan_given_noise,
    plan_reference_noise,
    plan_replicate_noise,
    plan_unknown_noise,
)
from biasvar.evaluation.table_comparison import TableComparison

TRAIN_FRACTION = 1 - 1 / DEFAULT_FOLD_COUNT


def plan_noise(
    comparison: TableComparison,
    user_noise: float | None,
    drift: Drift | None,
    fit_plan: FitPlan,
    *,
    shared_splitter: SharedSubsetSplitter | None,
    with_blend: bool,
    for_learning_curve: bool,
) -> tuple[NoisePlan, ReferenceJob | None]:
    """Return the source of the noise, and the reference job if it or `with_blend` needs one.

    Without `shared_splitter`, the job has the candidates' folds, but may have fewer repeats.
    """

    @cache  # and built on demand, as it imports scikit-learn
    def get_reference_job() -> ReferenceJob:
        splitter = shared_splitter
        if splitter is None:
            splitter = build_splitter(comparison, drift, uses_reference_fits=True)
        return build_reference_job(comparison, splitter, fit_plan)

    plan = _choose_noise_source(
        comparison, user_noise, drift, get_reference_job, for_learning_curve
    )
    if isinstance(job := plan.estimate_or_job, ReferenceJob) and (
        drift or job is not get_reference_job()
    ):
        plan = replace(plan, estimate_or_job=_restrict_reference_job(job, fit_plan))
    # Under drift or on a design, the noise may come from a separate job with other folds.
    may_use_job = plan.source == "estimated" and drift is None
    is_needed = with_blend or (may_use_job and plan.estimate_or_job is get_reference_job())
    return plan, get_reference_job() if is_needed else None


def _choose_noise_source(
    comparison: TableComparison,
    user_noise: float | None,
    drift: Drift | None,
    get_reference_job: Callable[[], ReferenceJob],
    for_learning_curve: bool,
) -> NoisePlan:
    """Return the plan for the first source of the noise that applies."""
    loss = comparison.loss
    if plan := plan_given_noise(comparison.data, loss, user_noise):
        return plan
    data, columns = comparison.table.restore_text_columns(comparison.data)
    # A user's model reads ID columns too, so for it rows that differ in one are not replicates.
    replicate_columns = comparison.columns if data is comparison.data else columns
    if plan := plan_replicate_noise(data, replicate_columns, loss):
        return plan
    if for_learning_curve and (plan := plan_unknown_noise(len(data))):
        return plan
    if drift:
        return plan_drift_noise(data, columns, loss, comparison.seed, drift.block_length)
    return plan_reference_noise(get_reference_job())


def build_reference_job(
    comparison: TableComparison,
    splitter: SharedSubsetSplitter,
    plan: FitPlan,
    *,
    test_all_rows: bool = False,
) -> ReferenceJob:
    data, columns = comparison.table.restore_text_columns(comparison.data)
    job = ReferenceJob(
        data,
        columns,
        splitter,
        comparison.loss,
        comparison.seed,
        budget=plan.budget,
        test_all_rows=test_all_rows,
    )
    return _restrict_reference_job(job, plan)


def _restrict_reference_job(job: ReferenceJob, plan: FitPlan) -> ReferenceJob:
    """Return `job` with the base estimators and the training rows that `plan` allows."""
    splitter, columns = job.splitter, job.layout.columns
    if (max_rows := plan.max_reference_train_rows) and max_rows < splitter.folds.n_train:
        splitter = splitter.subsample_rows(job.seed, max_rows, max_rows)
        columns = resize_profiles(columns, round(max_rows / TRAIN_FRACTION))
    elif job.budget is plan.budget:
        return job
    return ReferenceJob(splitter.data, columns, splitter, job.loss, job.seed, budget=plan.budget)
