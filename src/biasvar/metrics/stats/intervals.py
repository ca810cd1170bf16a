"""Estimates with 95% confidence intervals."""

import math
from typing import NamedTuple

Z_95 = 1.959964
# The standard error over test rows ignores that folds share training rows. That matters most for a
# model that overfits, so the inflation grows with the gap between training and test error.
FOLD_INFLATION = 1.15
OVERFIT_INFLATION = 0.25
# That gap as a fraction of the error, if the training error is unknown.
DEFAULT_OVERFIT_FRACTION = 0.5
# The limit on an interval's half-width on the log scale, which keeps it finite.
MAX_LOG_HALF_WIDTH = 5.0


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def from_exact(cls, value: float) -> Estimate:
        return cls(value, value, value)

    @classmethod
    def from_half_width(cls, value: float, half_width: float, minimum: float = 0.0) -> Estimate:
        return cls(value, min(max(value - half_width, minimum), value), value + half_width)

    @classmethod
    def from_log_scale(cls, value: float, half_width: float) -> Estimate:
        """Build an interval symmetric on the log scale, for a positive, right-skewed quantity."""
        factor = math.exp(min(half_width / value, MAX_LOG_HALF_WIDTH)) if value > 0 else 1.0
        return cls(value, value / factor, max(value * factor, value + half_width))

    def add(self, other: Estimate) -> Estimate:
        """Return the sum with an independent estimate."""
        value = self.value + other.value
        below = math.hypot(self.value - self.low, other.value - other.low)
        above = math.hypot(self.high - self.value, other.high - other.value)
        return Estimate(value, value - below, value + above)

    def multiply(self, other: Estimate) -> Estimate:
        """Return the product with an independent estimate. Neither may be negative."""
        value = self.value * other.value
        self_below, self_above = self._compute_log_widths()
        other_below, other_above = other._compute_log_widths()
        below, above = math.hypot(self_below, other_below), math.hypot(self_above, other_above)
        return Estimate(value, value * math.exp(-below), value * math.exp(above))

    def clip_below(self, value: float, low: float) -> Estimate:
        """Return the estimate with its value at least `value`, and its lower end at least `low`."""
        value = max(self.value, value)
        return Estimate(value, min(max(self.low, low), value), max(self.high, value))

    def invert(self) -> Estimate:
        below, above = self._compute_log_widths()
        return Estimate(*(math.exp(shift) / self.value for shift in (0, -above, below)))

    def _compute_log_widths(self) -> tuple[float, float]:
        """Compute the interval's widths below and above the value, on the log scale."""
        if self.value == 0:
            return 0.0, 0.0
        low = max(self.low / self.value, math.exp(-MAX_LOG_HALF_WIDTH))
        return -math.log(low), math.log(self.high / self.value)


class ErrorComponents(NamedTuple):
    error: Estimate
    bias_sq: Estimate
    variance: Estimate
    noise: Estimate

    def find_dominant(self) -> str:
        """Return the component whose interval lies entirely above the others, or "unclear"."""
        components = {"bias": self.bias_sq, "variance": self.variance, "noise": self.noise}
        largest = max(components, key=lambda name: components[name].value)
        is_separated = all(
            component.high < components[largest].low
            for name, component in components.items()
            if name != largest
        )
        return largest if is_separated else "unclear"


def get_t_quantile(dof: float) -> float:
    """Return the 97.5% quantile of Student's t to within 1%, without importing scipy."""
    if dof < 3:
        return 12.706 if dof < 2 else 4.303
    return Z_95 + 2.3723 / dof + 2.8226 / dof**2 + 2.5561 / dof**3 + 1.59 / dof**4


def compute_min_standard_error(error: float, dof: int) -> float:
    """Compute the distance from a mean squared `error` to its 75% upper confidence bound."""
    variance = 2 / (9 * max(dof, 1))  # Wilson and Hilferty's approximation to χ²
    return float(error * ((1 - variance - 0.6745 * math.sqrt(variance)) ** -3 - 1))


def compute_error_interval(
    error: float,
    standard_error: float,
    effective_count: float,
    overfit_fraction: float,
    misclassification_cost: float,
) -> Estimate:
    """Compute the confidence interval of a cross-validated error.

    `overfit_fraction` is the gap between test and training error, as a fraction of `error`.
    The decomposition passes the variance's fraction of `error` as a proxy for it.
    `misclassification_cost` is the attribute of the loss.
    """
    inflation = FOLD_INFLATION + OVERFIT_INFLATION * min(max(overfit_fraction, 0.0), 1.0)
    half_width = get_t_quantile(effective_count - 1) * inflation * standard_error
    estimate = Estimate.from_log_scale(error, half_width)
    # The rule of three: misclassifications rarer than 3 in `effective_count` may be unobserved.
    min_high = error + 3 * misclassification_cost / effective_count
    return Estimate(error, estimate.low, max(estimate.high, min_high))


def compute_wilson_interval(proportion: float, count: float) -> Estimate:
    """Compute the Wilson score interval of a proportion of `count` observations."""
    shrinkage = Z_95**2 / count
    center = (proportion + shrinkage / 2) / (1 + shrinkage)
    variance = max(proportion * (1 - proportion), 0.0)
    half_width = math.sqrt(shrinkage * variance + shrinkage**2 / 4) / (1 + shrinkage)
    low = min(max(center - half_width, 0.0), proportion)
    high = max(min(center + half_width, 1), proportion)
    return Estimate(proportion, low, high)
