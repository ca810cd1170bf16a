"""The sources of a table's noise, in order of preference: the user, replicates, and the blend."""

from dataclasses import dataclass, replace

import numpy as np
lazy import pandas as pd
lazy from scipy import sparse

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import drop_columns, extract_columns, is_sparse
from biasvar.data.dataset import Dataset
from biasvar.data.grouping.duplicates import encode_equal_rows
from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT, build_default_splitter
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.subset_splitter import MIN_GROUP_COUNT
from biasvar.data.splitters.time_series import sort_by_time
from biasvar.evaluation.noise.estimation import NoiseEstimate, estimate_from_replicates
from biasvar.evaluation.noise.reference_ensemble import ReferenceJob
from biasvar.metrics.losses import SQUARED
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.intervals import Estimate
from biasvar.models.compute_budget import DEFAULT_BUDGET, ComputeBudget
from biasvar.results.decomposition_record import NoiseSource
from biasvar.utils.arrays import Array, Ints
from biasvar.utils.checks import check_non_negative
from biasvar.utils.errors import Note

# Outside a replicated design, replicates need this many degrees of freedom, and this many per row.
MIN_REPLICATE_DOF, MIN_REPLICATE_DOF_FRACTION = 30, 0.25
# The note calls the blend's training rows a sample if they are less than this fraction of all.
SAMPLE_FRACTION = 0.7
# Under drift, the blend is tested on blocks of consecutive rows: their length, and their number.
BLOCK_CORRELATION_LENGTHS, MIN_BLOCKS, MAX_BLOCKS = 4, 50, 1000


@dataclass(frozen=True, eq=False)
class NoisePlan:
    source: NoiseSource
    note: Note
    # The estimate, or the job whose ensemble will give it.
    estimate_or_job: NoiseEstimate | ReferenceJob


def plan_given_noise(data: Dataset, loss: Loss, user_noise: float | None) -> NoisePlan | None:
    """Take `user_noise`, or the noise that `data.sigma` implies. Return None without either."""
    if user_noise is None and data.sigma and loss is SQUARED:
        user_noise = data.sigma.unit_std**2
    if user_noise is None:
        return None
    noise = NoiseEstimate(Estimate.from_exact(check_non_negative(user_noise, "noise")))
    message = f"The noise (irreducible error) is as given, {user_noise:g}, and is treated as exact."
    return NoisePlan("given", Note("noise_given", message), noise)


def plan_replicate_noise(
    data: Dataset, columns: tuple[ColumnProfile, ...], loss: Loss
) -> NoisePlan | None:
    """Estimate the noise from rows with equal features, or return None if too few qualify.

    Rows are compared without those of `columns` that the built-in models do not use.
    """
    # Replicates within a group or a time series are not independent, and pooling needs equal
    # weights and a quadratic loss.
    if any(values is not None for values in (data.groups, data.time, data.weights)):
        return None
    if not loss.is_quadratic or (replicate_ids := _encode_replicates(data, columns)) is None:
        return None
    # An exact duplicate of a row, target included, is not a further observation.
    observations = np.arange(len(data))
    if data.group_ids is not None:
        observations = np.unique(data.group_ids, return_index=True)[1]
    counts = np.bincount(replicate_ids[observations])
    dof = len(observations) - np.count_nonzero(counts)
    min_dof = max(MIN_REPLICATE_DOF, MIN_REPLICATE_DOF_FRACTION * len(observations))
    if dof < (min_dof if data.replicate_ids is None else 1):
        return None

    rows = observations[counts[replicate_ids[observations]] > 1]
    targets = data.y[rows] if data.labels is None else np.eye(len(data.labels))[data.y[rows]]
    coverage = len(rows) / len(observations)
    noise = estimate_from_replicates(rows, replicate_ids[rows], targets, loss, coverage)
    message = (
        f"The noise (irreducible error) is measured from {len(rows):,} replicates, which are rows "
        "with the same features. No model of these features can predict how their targets differ."
    )
    return NoisePlan("repeats", Note("noise_repeats", message), noise)


def plan_unknown_noise(row_count: int, budget: ComputeBudget = DEFAULT_BUDGET) -> NoisePlan | None:
    """Omit the estimate from a large table's learning curve. Return None for a smaller table."""
    if row_count <= budget.max_noise_rows:
        return None
    message = (
        f"Above {budget.max_noise_rows:,} rows, estimating the noise would cost more than the "
        "learning curve, so bias² and noise are shown together. To separate them, pass the noise "
        "that decompose reports."
    )
    placeholder = NoiseEstimate(Estimate.from_exact(0.0))
    return NoisePlan("unknown", Note("noise_unknown", message), placeholder)


def plan_reference_noise(job: ReferenceJob) -> NoisePlan:
    """Estimate the noise from `job`, or from a new job if its folds hold out design points."""
    data = job.splitter.data
    # The error at a held-out design point reflects interpolation more than it does noise.
    if job.splitter.folds.holds_out_design_points:
        splitter = SharedSubsetSplitter.from_dataset(replace(data, replicate_ids=None), job.seed, 1)
        job = ReferenceJob(
            data,
            job.layout.columns,
            splitter,
            job.loss,
            job.seed,
            budget=job.budget,
            for_noise_only=True,
        )
    train_size = job.splitter.folds.n_train
    has_random_folds = data.group_ids is None and data.time is None
    is_sample = has_random_folds and train_size < SAMPLE_FRACTION * len(data)
    rows = f"a sample of {train_size:,.0f} rows" if is_sample else "these rows"
    message = (
        "The noise (irreducible error) is estimated as what neither a blend of built-in models nor "
        f"your model can predict from these features and {rows}. Its confidence interval allows "
        "for signal that only more rows would reveal."
    )
    return NoisePlan("estimated", Note("noise_estimated", message), job)


def plan_drift_noise(
    data: Dataset, columns: tuple[ColumnProfile, ...], loss: Loss, seed: int, block_length: int
) -> NoisePlan:
    """Estimate the noise of a drifting time series, whose noise is correlated over `block_length`.

    The blend gets the time as a feature and is tested on blocks between earlier and later rows, so
    it follows the drift.
    """
    assert data.time is not None
    group_ids = data.group_ids
    if group_ids is None or data.n_groups < MIN_GROUP_COUNT:
        group_ids = _assign_blocks(data.time, block_length)
    unordered = replace(data, time=None, gap=0, replicate_ids=None, group_ids=group_ids)
    # The noise may change over time too, so it is averaged over the same rows as the error.
    candidate_folds = build_default_splitter(data, DEFAULT_FOLD_COUNT, seed)
    test_indices = candidate_folds.test_indices
    splitter = SharedSubsetSplitter.from_dataset(unordered, seed, 1).select_test_rows(test_indices)
    data, columns = _add_time_feature(data, columns, data.time)
    job = ReferenceJob(data, columns, splitter, loss, seed, for_noise_only=True)
    message = (
        "The noise (irreducible error) is estimated as what a blend of built-in models cannot "
        "predict from these features and the time, given both earlier and later rows. So it "
        "excludes the drift."
    )
    return NoisePlan("estimated", Note("noise_estimated", message), job)


def _encode_replicates(data: Dataset, columns: tuple[ColumnProfile, ...]) -> Ints | None:
    unused = [column.name for column in columns if not column.is_used_by_builtin]
    X = drop_columns(data.X, unused) if 0 < len(unused) < len(columns) else data.X
    return encode_equal_rows(X)


def _assign_blocks(time: Array, correlation_length: int) -> Ints | None:
    """Return each row's block, or None if there are too few distinct times.

    Blocks are too long for a model to interpolate autocorrelated noise across them.
    """
    order = sort_by_time(time)
    block_count = max(len(time) // (BLOCK_CORRELATION_LENGTHS * correlation_length), MIN_BLOCKS)
    block_edges = np.unique(order.compute_even_boundaries(min(block_count, MAX_BLOCKS)))
    if len(block_edges) <= MIN_BLOCKS // 2:
        return None
    return np.repeat(np.arange(len(block_edges) - 1), np.diff(block_edges))[np.argsort(order.rows)]


def _add_time_feature(
    data: Dataset, columns: tuple[ColumnProfile, ...], time: Array
) -> tuple[Dataset, tuple[ColumnProfile, ...]]:
    """Append the rank of `time`, scaled to [0, 1), as the last column."""
    distinct, ranks = np.unique(time, return_inverse=True)
    values = ranks / len(distinct)
    if is_sparse(data.X):
        blocks = [data.X, sparse.csr_matrix(values[:, None])]
        return replace(data, X=sparse.hstack(blocks, "csr")), columns
    by_name = dict(zip((column.name for column in columns), extract_columns(data.X), strict=True))
    name = max(by_name, key=len, default="") + " (time)"  # longer than any other, and so unique
    profile = ColumnProfile(name, "number", len(data), 0, len(distinct))
    return replace(data, X=pd.DataFrame(by_name | {name: values})), (*columns, profile)
