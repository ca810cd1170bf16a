"""Notes on how far a decomposition from subsets can be trusted."""

from collections.abc import Iterator

from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.evaluation.decomposition.component_estimator import ComponentEstimator
from biasvar.evaluation.decomposition.fit_plan import FitPlan
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.metrics.losses import SQUARED
from biasvar.utils.errors import Note, format_list


def build_reliability_notes(estimator: ComponentEstimator) -> Iterator[Note]:
    """Yield notes on an unbounded noise, an unstable variance and an implausible `noise=`."""
    noise, at_full_size = estimator.noise, estimator.at_full_size
    if noise.no_lower_bound_reason and not estimator.is_time_series:
        message = f"The noise is only bounded from above: {noise.no_lower_bound_reason}."
        yield Note("noise_open", message)
    if unstable := [label for label, at_size in at_full_size.items() if at_size.unstable]:
        message = (
            f"{format_list(unstable)}: fits to subsets of the rows are an unreliable guide to a "
            "fit to all rows, so the decomposition is approximate and its confidence intervals "
            "are wide."
        )
        yield Note("unstable", message)
    max_error = min(at_size.error.high for at_size in at_full_size.values())
    if estimator.noise_source == "given" and noise.estimate.value > max_error:
        loss = estimator.loss
        unit = "a variance, in the target's units squared" if loss is SQUARED else f"a {loss.title}"
        message = (
            f"The given noise is above the measured error (at most {max_error:.4g}), so the "
            f"components cannot be right. Check that it is {unit}."
        )
        yield Note("noise_too_high", message)


def build_time_series_note(*, is_drifting: bool, has_drift_bias: bool) -> Note:
    message = (
        "Errors are averages over the expanding-window folds. Variance is measured between "
        "training sets of the same period, and the forecast is for more rows of that period."
    )
    if not is_drifting:
        message += (
            " No drift was detected, but a slow one can resemble autocorrelated noise, "
            "and is then counted as noise."
        )
    elif not has_drift_bias:
        message += " The time series drifts, but no candidate significantly lags behind it."
    return Note("time", message)


def build_subsample_notes(splitter: SharedSubsetSplitter) -> Iterator[Note]:
    if splitter.is_test_subsampled:
        row_count, description = len(splitter.test_indices), splitter.folds.description
        message = f"Errors are measured on {row_count:,} out-of-fold rows: {description}."
        yield Note("subsample", message)


def describe_reduced_comparison(comparison: TableComparison) -> Iterator[str]:
    """Yield a sentence on the rows, and one on the candidates, that a time limit left out."""
    original = comparison.original
    if comparison.is_sample:
        yield (
            f"It uses a random sample of {len(comparison.data):,} of the "
            f"{len(original.table.data):,} rows, and all its figures are for that size."
        )
    retained = comparison.candidates.locations
    if excluded := [label for label in original.candidates.locations if label not in retained]:
        yield f"It leaves out {format_list(excluded)}."


def describe_reduced_reference(plan: FitPlan) -> Iterator[str]:
    if names := plan.budget.excluded_estimators:
        yield f"The blend lacks {len(names)} of its base estimators."
    if row_count := plan.max_reference_train_rows:
        yield f"The blend was fitted to at most {row_count:,} rows."
