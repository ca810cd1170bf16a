"""Conversion of a candidate and its estimates to a row of a result."""

import math

from biasvar.fitting.jobs.round_accumulator import RoundComponents
from biasvar.metrics.stats.intervals import ErrorComponents, Estimate
from biasvar.models.candidate_grid import Candidate
from biasvar.results.rows import ComponentsRow


def build_components_row(
    candidate: Candidate,
    n_train: float | None,
    components: ErrorComponents,
    typical_error: float | None = None,
    accuracy: float | None = None,
    train_error: float | None = None,
) -> ComponentsRow:
    return ComponentsRow(
        candidate.label,
        serialize_value(candidate.value),
        None if n_train is None else round(n_train),
        *components.error,
        *components.bias_sq,
        *components.variance,
        *components.noise,
        typical_error=typical_error,
        accuracy=accuracy,
        params=serialize_params(candidate),
        train_error=train_error,
    )


def build_simulation_row(
    candidate: Candidate, n_train: int | None, components: RoundComponents, noise: Estimate
) -> ComponentsRow:
    """Build the row of a candidate that was fitted in many rounds, adding `noise` to its error."""
    row = build_components_row(
        candidate,
        n_train,
        components.with_noise(noise),
        typical_error=components.median_excess + noise.value,
        accuracy=components.accuracy,
        train_error=components.train_error,
    )
    if components.variance_seed is None:
        return row
    return row.with_estimates({"variance_seed": components.variance_seed})


def serialize_params(candidate: Candidate) -> dict[str, object] | None:
    """Return the hyperparameters that vary, in a form that JSON can hold, or None if none do."""
    params = candidate.requested_params
    return {name: serialize_value(value) for name, value in params.items()} or None


def serialize_value(value: object) -> object:
    """Return a hyperparameter's value as it is, or as a string if JSON cannot hold it."""
    if isinstance(value, tuple | list):
        return [serialize_value(item) for item in value]
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or value is None or isinstance(value, int | str) else str(value)
