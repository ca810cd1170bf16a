"""Statistics of two independent samples, with the row influences that give their intervals."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.metrics.stats.intervals import Z_95, Estimate, get_t_quantile
from biasvar.utils.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value, and each row's first-order contribution to its sampling error."""

    value: float
    influences: Floats

    @classmethod
    def from_mean(cls, values: Floats, weights: Floats) -> Statistic:
        """Return the weighted mean. A value of weight 0 may be NaN."""
        fractions = weights / weights.sum()
        values = np.where(weights > 0, values, 0.0)
        mean = float(fractions @ values)
        return cls(mean, fractions * (values - mean))

    def __add__(self, other: Statistic) -> Statistic:
        return Statistic(self.value + other.value, self.influences + other.influences)

    def __sub__(self, other: Statistic) -> Statistic:
        return self + other * -1.0

    def __mul__(self, factor: float) -> Statistic:
        return Statistic(self.value * factor, self.influences * factor)


@dataclass(frozen=True, eq=False)
class TwoSampleDesign:
    """How the rows of an old and a new table were sampled."""

    is_new: Array
    # They sum to 1 within each table.
    weights: Floats
    # Numbered from 0. Errors within a cluster are correlated, and no cluster is in both tables.
    cluster_ids: Ints
    # Scales the old rows' influences, if their errors come from overlapping training sets.
    old_inflation: float = 1.0

    @cached_property
    def old_weights(self) -> Floats:
        return np.asarray(self.weights * ~self.is_new)

    @cached_property
    def new_weights(self) -> Floats:
        return np.asarray(self.weights * self.is_new)

    @cached_property
    def effective_counts(self) -> tuple[float, float]:
        """The number of equally weighted clusters that each table is worth: old, then new."""
        old, new = (
            max(1 / float(np.square(np.bincount(self.cluster_ids, weights)).sum()), 2.0)
            for weights in (self.old_weights, self.new_weights)
        )
        return old, new

    def split_weights(self, weights: Floats) -> list[Floats]:
        """Return the `weights` of the old rows and those of the new ones, each summing to 1."""
        return [weights * mask / (weights @ mask) for mask in (~self.is_new, self.is_new)]

    def compute_difference(self, values: Floats, mask: Array | bool = True) -> Statistic:
        """Compute the new mean minus the old mean, over the rows in `mask`."""
        new_mean = Statistic.from_mean(values, self.new_weights * mask)
        return new_mean - Statistic.from_mean(values, self.old_weights * mask)

    def estimate(self, statistic: Statistic) -> Estimate:
        """Return the 95% interval, extended on the side to which the influences are skewed."""
        standard_error, quantile, skewness = self._summarize(statistic)
        # Johnson's correction of the t interval, as losses have heavy right tails.
        shift = skewness * (2 * Z_95**2 + 1) / 3
        low, high = -quantile + min(shift, 0.0), quantile + max(shift, 0.0)
        value = statistic.value
        return Estimate(value, value + low * standard_error, value + high * standard_error)

    def compute_z_score(self, statistic: Statistic) -> float:
        """Compute the value in standard errors, deflated to the normal scale for few clusters."""
        standard_error, quantile, _ = self._summarize(statistic)
        return statistic.value / standard_error * Z_95 / quantile if standard_error else 0.0

    def _summarize(self, statistic: Statistic) -> tuple[float, float, float]:
        """Return the standard error, its t quantile and the statistic's skewness."""
        if not (scale := float(np.abs(statistic.influences).max())):
            return 0.0, Z_95, 0.0
        influences = statistic.influences / scale  # so that no power overflows
        by_table = influences * ~self.is_new * self.old_inflation, influences * self.is_new
        sums = np.stack([np.bincount(self.cluster_ids, table) for table in by_table])
        counts = np.array(self.effective_counts)
        variances = np.square(sums).sum(axis=1) * counts / (counts - 1)
        if not (variance := float(variances.sum())):
            return 0.0, Z_95, 0.0
        dof = variance**2 / (variances**2 / (counts - 1)).sum()  # Welch and Satterthwaite's
        skewness = float((sums**3).sum()) / variance**1.5
        return scale * math.sqrt(variance), get_t_quantile(dof), skewness
