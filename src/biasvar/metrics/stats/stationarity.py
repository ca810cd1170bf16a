"""Test whether the mean of a time series drifts, or only fluctuates as autocorrelated noise.

The series is reduced to the means of consecutive bins. Gaussian models of those means, with and
without drift, are compared by marginal likelihood, so the origin and the scale do not matter.
"""

from collections.abc import Iterator

import numpy as np

from biasvar.utils.arrays import Floats, Ints

# Noise is stationary if its autocorrelation falls by a factor of e at least 20 times in the series.
DECAY_RATES = (20.0, 45.0, 100.0)
# A correlated component's variance, over that of a bin's independent noise.
VARIANCE_RATIOS = (0.15, 0.5, 1.5, 5.0, 20.0, 200.0)
RANDOM_WALK_RATIOS = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 1e4, 1e5)
# Zellner's g for the coefficient of a trend or a step.
PRIOR_SCALES = np.array([10.0, 100.0, 1e4])
VARIANCE_PERIOD_COUNT = 6


def compute_drift_evidence(
    values: Floats, weights: Floats, bins: Ints, groups: Ints | None = None
) -> float:
    """Compute the log Bayes factor of a trend, step or random walk over the best stationary model.

    Rows are in time order, and `bins` numbers them from 0. Rows of a group may share an effect.
    """
    totals = np.bincount(bins, weights)
    fractions = weights / totals[bins]
    means = np.bincount(bins, fractions * values)
    if not np.ptp(means) > 0:
        return -np.inf
    bin_count = len(means)
    times = (np.arange(bin_count) + 0.5) / bin_count
    scales = _estimate_local_scales(values, bins)
    independent = np.bincount(bins, fractions**2)
    independent = np.diag(independent / independent.mean() * scales**2)
    stationary = [independent] + [
        independent + ratio * kernel * np.outer(scales, scales)
        for kernel in _generate_stationary_kernels(times, fractions, bins, groups)
        for ratio in VARIANCE_RATIOS
    ]
    walk = np.minimum.outer(times, times) - np.eye(bin_count) / (6 * bin_count)
    walks = [independent + ratio * walk for ratio in RANDOM_WALK_RATIOS]
    # The first shape is the trend, and the others are steps.
    shapes = np.column_stack([times, np.tri(bin_count, bin_count - 1, -1)])
    null, with_shapes = _compute_log_likelihoods(means, np.array(stationary), shapes)
    alternatives = [
        _compute_log_mean(with_shapes[:, 0]),
        _compute_log_mean(with_shapes[:, 1:]),
        _compute_log_mean(_compute_log_likelihoods(means, np.array(walks), shapes[:, :1])[0]),
    ]
    return _compute_log_mean(np.array(alternatives)) - float(null.max())


def estimate_correlation_length(values: Floats) -> float:
    """Estimate the integrated autocorrelation time in rows, up to the first non-positive lag."""
    centred = values - values.mean()
    covariances = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(centred))) ** 2)[: len(centred)]
    if not covariances[0] > 0:
        return 1.0
    correlations = covariances[1:] / covariances[0]
    return float(1 + 2 * correlations[: np.argmax(correlations <= 0)].sum())


def _estimate_local_scales(values: Floats, bins: Ints) -> Floats:
    """Estimate each bin's relative standard deviation, as growing noise can mimic drift."""
    bin_count = int(bins[-1]) + 1
    periods = np.arange(bin_count) * min(VARIANCE_PERIOD_COUNT, bin_count // 2) // bin_count
    squares, by_row = np.diff(values) ** 2, periods[bins[1:]]
    variances = np.bincount(by_row, squares) / np.bincount(by_row) / squares.mean()
    # Shrunk, as a period may hold no row of a rare class.
    return np.asarray(np.sqrt(0.8 * variances + 0.2)[periods])


def _generate_stationary_kernels(
    times: Floats, fractions: Floats, bins: Ints, groups: Ints | None
) -> Iterator[Floats]:
    """Yield the bin means' correlation matrices under AR(1) noise and random group effects."""
    distances = np.abs(np.subtract.outer(times, times))
    for rate in DECAY_RATES:
        width = rate / len(times)
        averaging = (np.cosh(width) - 1) / (width - 1 + np.exp(-width))
        yield np.where(distances > 0, averaging * np.exp(-rate * distances), 1.0)
    if groups is not None:
        membership = np.zeros((len(times), int(groups.max()) + 1))
        np.add.at(membership, (bins, groups), fractions)
        overlap = membership @ membership.T
        yield overlap / overlap.diagonal().mean()


def _compute_log_likelihoods(
    means: Floats, covariances: Floats, shapes: Floats
) -> tuple[Floats, Floats]:
    """Compute the log marginal likelihood of `means` under each of `covariances`.

    The second array adds one column of `shapes` as a regressor. Its axes are the covariance, the
    column and the prior scale.
    """
    factors = np.linalg.cholesky(covariances)
    columns = np.column_stack([np.ones(len(means)), (means - means.mean()) / np.ptp(means), shapes])
    whitened = np.linalg.solve(factors, columns)
    constant, others = whitened[..., :1], whitened[..., 1:]
    precision = (constant**2).sum(axis=1, keepdims=True)
    others = others - constant * (constant * others).sum(axis=1, keepdims=True) / precision
    squares, half_dof = (others**2).sum(axis=1), (len(means) - 1) / 2
    log_likelihoods = -np.log(factors.diagonal(0, 1, 2)).sum(axis=1) - np.log(precision.ravel()) / 2
    log_likelihoods -= half_dof * np.log(squares[:, 0])
    products = (others[..., :1] * others[..., 1:]).sum(axis=1)
    r_squared = (products**2 / squares[:, :1] / squares[:, 1:])[..., None]
    gains = -half_dof * np.log1p(-r_squared * PRIOR_SCALES / (1 + PRIOR_SCALES))
    return log_likelihoods, log_likelihoods[:, None, None] + gains - np.log1p(PRIOR_SCALES) / 2


def _compute_log_mean(logarithms: Floats) -> float:
    return float(np.logaddexp.reduce(logarithms, axis=None) - np.log(logarithms.size))
