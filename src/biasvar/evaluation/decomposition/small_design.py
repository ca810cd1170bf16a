"""Detecting a small design, whose replicates give the noise as their pure error."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.special import chdtri, fdtri

from biasvar.data.dataset import Dataset
from biasvar.data.grouping.duplicates import encode_equal_rows
from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.evaluation.cross_validation import MAX_SMALL_TABLE_ROWS
from biasvar.evaluation.decomposition.subset_fitter import MIN_SUBSET_TABLE_ROWS
from biasvar.evaluation.default_models import MAX_DESIGN_POINTS
from biasvar.metrics.losses import SQUARED
from biasvar.metrics.stats.intervals import Estimate, get_t_quantile
from biasvar.models.builtin import is_blend
from biasvar.models.curves.base import CurveGrid
from biasvar.models.curves.inference.lack_of_fit import SIGNIFICANCE_LEVEL, Replicates
from biasvar.utils.checks import check_non_negative

MAX_CURVE_LEVELS = 30
# Stands for the infinite degrees of freedom of a known noise.
KNOWN_NOISE_DOF = 10**9


@dataclass(frozen=True, eq=False)
class SmallDesign:
    """A few levels of x, with replicates or a known noise. Subsets of it would be too small."""

    replicates: Replicates
    # The noise's variance, and the degrees of freedom of that estimate.
    noise: float
    dof: int

    @classmethod
    def detect(
        cls, data: Dataset, candidates: CandidateSet, user_noise: float | None
    ) -> SmallDesign | None:
        """Return the design of `data`, or None if the small-design method does not apply."""
        if not (max_level_count := _get_max_level_count(data, candidates)):
            return None
        replicates, known_noise = Replicates.find_in(data), user_noise
        if replicates is None and known_noise is None and data.sigma:
            known_noise = data.sigma.unit_std**2
        if replicates is None and known_noise is not None and len(data) < MIN_SUBSET_TABLE_ROWS:
            row_ids = encode_equal_rows(data.X)
            row_ids = np.arange(len(data)) if row_ids is None else row_ids
            replicates = Replicates.from_ids(row_ids, data)
        if replicates is None or replicates.n_levels > max_level_count:
            return None
        if known_noise is not None:
            return cls(replicates, check_non_negative(known_noise, "noise"), KNOWN_NOISE_DOF)
        return cls(replicates, replicates.pure_error_ss / replicates.dof, replicates.dof)

    @property
    def is_noise_known(self) -> bool:
        return self.dof == KNOWN_NOISE_DOF

    @property
    def row_count(self) -> int:
        return len(self.replicates.replicate_ids)

    @cached_property
    def noise_estimate(self) -> Estimate:
        """The noise, with its chi-squared confidence interval."""
        if self.is_noise_known:
            return Estimate.from_exact(self.noise)
        bounds = self.noise * self.dof / chdtri(self.dof, [0.025, 0.975])
        return Estimate(self.noise, *bounds.tolist())

    def estimate_bias_sq(self, lack_of_fit_ss: float, df: float) -> Estimate:
        """Estimate bias² from the lack-of-fit sum of squares and its degrees of freedom.

        The interval is Scheffé's, so it lies above 0 exactly when the F test rejects.
        """
        if df < 1e-6:  # the fit interpolates the level means
            lack_of_fit_ss, df = 0.0, 1.0
        critical_value = math.sqrt(df * fdtri(df, self.dof, 1 - SIGNIFICANCE_LEVEL) * self.noise)
        low = max(math.sqrt(lack_of_fit_ss) - critical_value, 0.0) ** 2
        high = (math.sqrt(lack_of_fit_ss) + get_t_quantile(self.dof) * math.sqrt(self.noise)) ** 2
        value = max(lack_of_fit_ss - df * self.noise, low)
        return Estimate(value / self.row_count, low / self.row_count, high / self.row_count)


def _get_max_level_count(data: Dataset, candidates: CandidateSet) -> int:
    """Return the most levels of x at which the method applies, or 0 if it never does."""
    grids = candidates.grids
    has_blend = any(map(is_blend, grids))
    has_dependent_rows = data.time is not None or data.group_ids is not None
    if candidates.loss is not SQUARED or has_blend or has_dependent_rows:
        return 0
    is_curve = [isinstance(grid, CurveGrid) for grid in grids]
    is_too_small_for_subsets = len(data) < MIN_SUBSET_TABLE_ROWS
    if all(is_curve) or (is_too_small_for_subsets and any(is_curve)):
        return MAX_CURVE_LEVELS
    if data.replicate_ids is None or len(data) > MAX_SMALL_TABLE_ROWS:
        return 0
    return MAX_CURVE_LEVELS if is_too_small_for_subsets else MAX_DESIGN_POINTS
