"""The order of a result's candidates from the simplest to the most flexible."""

from functools import partial
from typing import Any

from biasvar.models.complexity import compute_complexities
from biasvar.plotting.primitives.axes import is_sweep
from biasvar.results.base import AnyResult
from biasvar.results.profile_record import Profile


def sort_by_complexity(result: AnyResult, profile: Profile | None = None) -> list[str]:
    """Return the candidates' labels, the simplest first.

    The order follows the meaning of the hyperparameter if that is known, and otherwise the fraction
    of each candidate's reducible error that is variance in `profile`.
    """
    values: dict[str, Any] = {row["model"]: row.get("value") for row in result.rows}
    if (labels := _sort_by_hyperparameter(result, values)) is not None:
        return labels
    if not is_sweep(result):
        return sorted(values, key=partial(_rank_by_variance, profile)) if profile else list(values)
    labels = sorted(values, key=lambda label: values[label] or 0)
    if profile and _rank_by_variance(profile, labels[0]) > _rank_by_variance(profile, labels[-1]):
        labels.reverse()
    return labels


def _sort_by_hyperparameter(result: AnyResult, values: dict[str, object]) -> list[str] | None:
    run = result.run
    grid_labels = [label for grid in run.families or () for label in grid.labels]
    if saved_order := run.simplest_first or grid_labels:
        return [label for label in saved_order if label in values]
    if not run.simpler:
        return None
    complexities = compute_complexities(None, run.parameter or "", [*values.values()], run.simpler)
    if complexities is None:
        return None
    return [label for _, label in sorted(zip(complexities, values, strict=True))]


def _rank_by_variance(profile: Profile, label: str) -> tuple[float, float]:
    components = profile.models[label].parts
    reducible_error = abs(components.variance) + components.bias_sq
    return components.variance / (reducible_error or 1), components.variance
