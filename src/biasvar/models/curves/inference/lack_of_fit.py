"""The decomposition of a curve's residuals into pure error and lack of fit, from replicates."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import fdtrc

from biasvar.data.dataset import Dataset
from biasvar.data.grouping.duplicates import encode_equal_rows
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.record import Record

SIGNIFICANCE_LEVEL = 0.05


class LackOfFit(Record):
    """The lack-of-fit F test, which compares the level means' residuals with the pure error."""

    f: float
    p_value: float
    df: int
    df_pure: int
    # The pure error, as a standard deviation.
    pure_sd: float

    def has_better_fit(self, other: LackOfFit) -> bool:
        """Return whether `other` lacks fit, and this curve is significantly better.

        The test uses only the level means, so it is valid even if replicates share an error.
        """
        if other.p_value >= SIGNIFICANCE_LEVEL or other.df <= self.df:
            return other.p_value < SIGNIFICANCE_LEVEL <= self.p_value
        extra_dof = other.df - self.df
        gain = (other.f * other.df - self.f * self.df) / extra_dof
        return bool(
            fdtrc(extra_dof, self.df, gain / (self.f or 1e-300)) < SIGNIFICANCE_LEVEL / extra_dof**2
        )


@dataclass(frozen=True, eq=False)
class Replicates:
    """The rows of a table, grouped into levels that have equal features."""

    replicate_ids: Ints
    # The row weights, scaled to a mean of 1, and their sum in each level.
    weights: Floats
    level_weights: Array
    pure_error_ss: float

    @classmethod
    def find_in(cls, data: Dataset) -> Replicates | None:
        """Return None unless some x has independent replicates whose y values differ."""
        if data.group_ids is not None or data.time is not None:
            return None
        replicate_ids = data.replicate_ids
        if replicate_ids is None and (replicate_ids := encode_equal_rows(data.X)) is None:
            return None
        replicates = cls.from_ids(replicate_ids, data)
        return replicates if replicates.pure_error_ss > 1e-28 * (data.y @ data.y) else None

    @classmethod
    def from_ids(cls, replicate_ids: Ints, data: Dataset) -> Replicates:
        weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
        totals = np.bincount(replicate_ids, weights)
        means = np.bincount(replicate_ids, weights * data.y) / totals
        return cls(
            replicate_ids, weights, totals, float(weights @ (data.y - means[replicate_ids]) ** 2)
        )

    @property
    def n_levels(self) -> int:
        return len(self.level_weights)

    @property
    def dof(self) -> int:
        return len(self.replicate_ids) - self.n_levels

    def compute_level_means(self, values: Floats) -> Floats:
        return np.asarray(
            np.bincount(self.replicate_ids, self.weights * values) / self.level_weights
        )

    def compute_lack_of_fit_ss(self, residuals: Floats) -> float:
        """Return the lack-of-fit sum of squares."""
        return float(self.level_weights @ self.compute_level_means(residuals) ** 2)

    def run_f_test(self, residuals: Floats, n_parameters: int) -> LackOfFit | None:
        """Return None if the curve has at least as many parameters as there are levels."""
        if (df := self.n_levels - n_parameters) < 1:
            return None
        pure_variance = self.pure_error_ss / self.dof
        f = self.compute_lack_of_fit_ss(residuals) / df / pure_variance
        return LackOfFit(f, float(fdtrc(df, self.dof, f)), df, self.dof, pure_variance**0.5)
