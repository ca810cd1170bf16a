"""The uncertainty that is added when a deadline leaves out folds or subset levels."""

import math
from dataclasses import dataclass, replace

from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.subset_splitter import HALF_LEVEL
from biasvar.evaluation.decomposition.extrapolation import ErrorAtSize
from biasvar.metrics.stats.intervals import Estimate

# benchmarks/calibration/truncation.py measures the coverage that these give. They are half-widths
# of the variance on the log scale: from a single fold, with very many effective parameters; what
# one effective parameter would add to that; and what each missing level adds.
SINGLE_FOLD_HALF_WIDTH = 0.4
SINGLE_PARAMETER_HALF_WIDTH = 3.5
MISSING_LEVEL_HALF_WIDTH = 0.4


@dataclass(frozen=True)
class Truncation:
    fold_count: int
    planned_fold_count: int
    level_count: int
    planned_level_count: int

    @classmethod
    def from_splitter(cls, splitter: SharedSubsetSplitter) -> Truncation | None:
        if splitter.untruncated is None:
            return None
        fitted, planned = splitter.subset_levels, splitter.untruncated.subset_levels
        return cls(len(fitted), len(planned), len(fitted[0]), len(planned[0]))

    @property
    def has_halves(self) -> bool:
        return self.level_count > HALF_LEVEL

    def widen_intervals(self, at_size: ErrorAtSize, n_train: float) -> ErrorAtSize:
        """Allow for the few training sets. Standard errors already reflect the few test rows."""
        error, (value, low, high) = at_size.error, at_size.variance
        if not self.has_halves:
            variance = Estimate(value, min(low, 0.0), max(high, error.high))
            return replace(at_size, variance=variance, unstable=True)
        # The disagreement of two fits is about chi-squared, with a degree for each parameter.
        parameter_count = max(abs(value) * n_train / (error.value or 1.0), 1.0)
        half_width = SINGLE_FOLD_HALF_WIDTH + SINGLE_PARAMETER_HALF_WIDTH / parameter_count**0.5
        half_width *= math.sqrt(1 / self.fold_count - 1 / self.planned_fold_count)
        half_width += MISSING_LEVEL_HALF_WIDTH * (self.planned_level_count - self.level_count)
        # Independent uncertainties add in quadrature.
        above = math.hypot(high - value, abs(value) * math.expm1(half_width))
        if low > 0:
            low = value * math.exp(-math.hypot(math.log(value / low), half_width))
        else:  # A signed variance has no log scale.
            low = value - math.hypot(value - low, abs(value) * half_width)
        variance = Estimate(value, low, max(min(value + above, error.high), high))
        return replace(at_size, variance=variance)

    def describe(self) -> str:
        if not self.has_halves:
            return "No model was fitted to subsets, so the variance was not measured."
        if self.level_count < self.planned_level_count:
            return "Only some subsets of the first fold were fitted, so the intervals are wider."
        noun = "folds" if self.planned_fold_count <= DEFAULT_FOLD_COUNT else "splits"
        return (
            f"It fitted {self.fold_count} of {self.planned_fold_count} {noun}, so the intervals "
            "are wider."
        )
