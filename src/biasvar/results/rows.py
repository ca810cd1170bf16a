"""The rows of results. An estimate `q` has its 95% confidence interval in `q_low` and `q_high`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.formatting import COMPONENT_NAMES
from biasvar.utils.record import Record

# A bias² below this fraction of the lowest error is too small to matter.
MIN_RELEVANT_BIAS_FRACTION = 0.1


class Row(Record):
    """A candidate's label, the value of its hyperparameter if one varies, and its error."""

    model: str
    value: Any
    n_train: int | None
    error: float
    error_low: float
    error_high: float

    def with_values(self, **values: object) -> Self:
        """Return a copy with these values added, except any that are None."""
        present = {key: value for key, value in values.items() if value is not None}
        return self.from_mapping({**self, **present})

    def with_estimates(self, estimates: Mapping[str, Estimate]) -> Self:
        """Return a copy with the value and the bounds of each estimate added under its name."""
        return self.from_mapping({**self, **flatten_estimates(estimates)})


class ValidationRow(Row):
    train_error: float
    accuracy: float | None = None
    # The hyperparameters that vary, under the names that the user gave.
    params: Mapping[str, Any] | None = None
    # The paired difference between this error and the lowest.
    excess: float | None = None
    excess_low: float | None = None
    excess_high: float | None = None
    # The p-value of the lack-of-fit test, for a curve on replicated values of x.
    lack_of_fit_p: float | None = None


class ComponentsRow(Row):
    bias_sq: float
    bias_sq_low: float
    bias_sq_high: float
    variance: float
    variance_low: float
    variance_high: float
    noise: float
    noise_low: float
    noise_high: float
    # In a simulation: the median error over the rounds.
    typical_error: float | None = None
    accuracy: float | None = None
    # The hyperparameters that vary, under the names that the user gave.
    params: Mapping[str, Any] | None = None
    # The paired difference between this error and the lowest.
    excess: float | None = None
    excess_low: float | None = None
    excess_high: float | None = None
    # The p-value of the lack-of-fit test, for a curve on replicated values of x.
    lack_of_fit_p: float | None = None
    # Set in a simulation or a learning curve.
    train_error: float | None = None
    # With several seeds for each training set: the variance that is due to the seed.
    variance_seed: float | None = None
    variance_seed_low: float | None = None
    variance_seed_high: float | None = None

    def find_dominant_components(self) -> list[str]:
        """Return the largest component's key, then those whose intervals overlap its interval."""
        keys = sorted(COMPONENT_NAMES, key=lambda key: -self[key])
        return [key for key in keys if self[f"{key}_high"] >= self[f"{keys[0]}_low"]]

    def to_learning_curve_row(self, train_error: float | None) -> LearningCurveRow:
        values = {"bias_sq_plus_noise": self.error - self.variance, "train_error": train_error}
        return LearningCurveRow.from_mapping({**self, **values})


class LearningCurveRow(ComponentsRow, kw_only=True):
    bias_sq_plus_noise: float


def find_unresolved_models(rows: Sequence[ComponentsRow], baseline: float | None) -> list[str]:
    """Return the simulated candidates whose bias² could be 0, but could also matter."""
    scale = min(*(row.error for row in rows), baseline or math.inf, math.inf)
    return [
        row.model
        for row in rows
        if "typical_error" in row
        and row.bias_sq_low <= 0
        and row.bias_sq_high > MIN_RELEVANT_BIAS_FRACTION * scale
    ]


class Forecast(Record):
    """The error with `factor` times the rows, and its `ratio` to the current error."""

    model: str
    factor: int
    ratio: float
    ratio_low: float
    ratio_high: float
    n_train: int
    error: float
    error_low: float
    error_high: float


def flatten_estimates(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    return {
        name + suffix: value
        for name, estimate in estimates.items()
        for suffix, value in zip(("", "_low", "_high"), estimate, strict=True)
    }
