"""The noise's standard deviation as a function of x, from `sigma`, replicates or residuals."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from biasvar.utils.arrays import Array, Floats

# Each (floor, power) gives a standard deviation proportional to (floor + z) ** power, where z is
# the signal or x, scaled to [0, 1].
SHAPE_PARAMETERS = tuple(product(np.geomspace(1e-3, 1, 7), (0.5, 1.0)))
# Prior weights: of constant noise relative to all other functions, and of the signal relative to x
# as the covariate.
CONSTANT_PRIOR = 0.1
SIGNAL_PRIOR = 4.0
MAX_BIN_COUNT = 12
ROWS_PER_BIN = 25
MIN_BINNED_ROWS = 100


@dataclass(frozen=True, eq=False)
class NoiseProfile:
    """Standard deviations at sorted points `x`. It is linear between them, and constant beyond."""

    x: Floats
    std: Floats
    # The variance of the estimate of log(std²) at each point.
    log_variance_uncertainty: Floats

    @classmethod
    def from_constant(cls, std: float, dof: float) -> NoiseProfile:
        return cls(np.zeros(1), np.array([std]), np.array([2 / dof]))

    @classmethod
    def from_row_std(cls, x: Floats, std: Floats, dof: float) -> NoiseProfile:
        """Build from each row's `std`. Values that vary irregularly with x are pooled in bins."""
        distinct, level_ids = np.unique(x, return_inverse=True)
        level_std = np.sqrt(np.bincount(level_ids, std**2) / np.bincount(level_ids))
        is_irregular = np.abs(np.diff(level_std)).sum() > 3 * np.ptp(level_std)
        if len(distinct) > MAX_BIN_COUNT and is_irregular:
            distinct, squares, counts = _sum_by_quantile_bin(x, std**2)
            level_std = np.sqrt(squares / counts)
        return cls(distinct, level_std, np.full(len(distinct), 2 / dof))

    @classmethod
    def from_residuals(cls, x: Floats, fitted: Floats, squares: Floats) -> NoiseProfile:
        """Estimate from squared residuals: in bins if there are many, or else parametrically."""
        if len(x) >= MIN_BINNED_ROWS:
            bin_centers, sums, counts = _sum_by_quantile_bin(x, squares)
            return cls(bin_centers, np.sqrt(sums / counts), 2 / counts)
        distinct, first, level_ids = np.unique(x, return_index=True, return_inverse=True)
        return cls.from_sums_of_squares(
            distinct, fitted[first], np.bincount(level_ids, squares), np.bincount(level_ids)
        )

    @classmethod
    def from_sums_of_squares(
        cls, x: Floats, signal: Floats, squares: Array, dof: Array
    ) -> NoiseProfile:
        """Estimate by Bayesian model averaging over variance functions. `x` is sorted.

        The sample standard deviation of a few replicates makes a poor weight, as it is often
        several times too small.
        """
        variances, priors = _build_variance_functions(x, signal)
        total_dof = dof.sum()
        scales = (squares / variances).sum(axis=1) / total_dof
        log_posterior = np.log(priors) - (np.log(variances) @ dof + total_dof * np.log(scales)) / 2
        posterior = np.exp(log_posterior - log_posterior.max())
        log_variances = np.log(variances * scales[:, None])
        mean = np.average(log_variances, axis=0, weights=posterior)
        uncertainty = np.average((log_variances - mean) ** 2, axis=0, weights=posterior)
        # Shrunk: Student's t with dof = 2 / uncertainty would give these bounded functions far too
        # heavy a tail.
        uncertainty = uncertainty / (1 + uncertainty) + 2 / total_dof
        return cls(x, np.exp(mean / 2), uncertainty)

    def interpolate(self, x: Floats) -> tuple[Floats, Floats]:
        """Return `std` and `log_variance_uncertainty` at `x`."""
        return np.interp(x, self.x, self.std), np.interp(x, self.x, self.log_variance_uncertainty)

    def scale(self, factor: float) -> NoiseProfile:
        return replace(self, std=self.std * factor)


def _build_variance_functions(x: Floats, signal: Floats) -> tuple[Floats, list[float]]:
    """Return each candidate function's relative variance at `x`, and its prior weight."""
    scaled_x = (x - x[0]) / (np.ptp(x) or 1)
    scaled_signal = np.abs(signal) / (np.abs(signal).max() or 1)
    covariates = [
        (scaled_signal, SIGNAL_PRIOR),
        (scaled_x, 1.0),
        (1 - scaled_x, 1.0),
        (np.abs(2 * scaled_x - 1), 0.5),
    ]
    variances, priors = [], []
    for (z, prior), (floor, power) in product(covariates, SHAPE_PARAMETERS):
        variances.append((floor + z) ** (2 * power))
        priors.append(prior)
    return np.array([np.ones(len(x)), *variances]), [CONSTANT_PRIOR * sum(priors), *priors]


def _sum_by_quantile_bin(x: Floats, squares: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean x, the sum of `squares` and the row count in each quantile bin of x."""
    bin_count = int(np.clip(len(x) // ROWS_PER_BIN, 1, MAX_BIN_COUNT))
    sample = x[:: len(x) // 10_000 + 1]
    bin_edges = np.unique(np.quantile(sample, np.arange(1, bin_count) / bin_count))
    bin_indices = np.searchsorted(bin_edges, x)
    sums = np.array([np.bincount(bin_indices, values) for values in (x, squares, np.ones(len(x)))])
    x_sums, square_sums, counts = sums[:, sums[2] > 0]
    return x_sums / counts, square_sums, counts
