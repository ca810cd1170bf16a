"""Imputing and standardizing numeric features, and adding missing-value indicators."""

from collections.abc import Callable

import numpy as np

from biasvar.utils.arrays import Array, Floats, Ints

# For a linear model, an indicator needs this many missing rows, and as many observed ones.
MIN_INDICATOR_COUNT = 10
MIN_INDICATOR_T_STATISTIC = 3.0
MIN_RELATIVE_EIGENVALUE = 1e-12


class NumericEncoder:
    """Imputes the medians of `numbers` and standardizes, as scikit-learn's transformers would.

    Their validation takes longer than the rest of a prediction for one row. Each feature is first
    mapped to the range 0 to 2, so that neither huge values nor a large offset lose precision.
    """

    def __init__(self, numbers: Floats) -> None:
        low = np.nan_to_num(np.fmin.reduce(numbers))
        high = np.nan_to_num(np.fmax.reduce(numbers))
        self.origin = low
        # A feature that is constant in training becomes 0, whatever values it has later.
        self.scale = np.where(high > low, high / 2 - low / 2, np.inf)
        numbers = (numbers - self.origin) / self.scale
        self.indicator_columns = np.flatnonzero(np.isnan(numbers).any(axis=0))
        self.medians = _compute_medians(numbers)
        imputed = self._impute(numbers)
        self.means, stds = imputed.mean(axis=0), imputed.std(axis=0)
        self.stds = np.where(stds > 0, stds, 1.0)

    def transform(self, numbers: Floats) -> tuple[Floats, Array]:
        """Return the standardized features, and the missing-value indicators."""
        scaled = self._impute((numbers - self.origin) / self.scale)
        scaled -= self.means
        scaled /= self.stds
        return scaled, np.isnan(numbers[:, self.indicator_columns])

    def _impute(self, numbers: Floats) -> Floats:
        return np.where(np.isnan(numbers), self.medians, numbers)


def select_informative_indicators(
    indicators: Array, features: Floats, get_targets: Callable[[], Floats]
) -> Ints:
    """Return the indices of the `indicators` with a significant effect, given the `features`.

    The others would only add variance to a linear fit.
    """
    minority_counts = np.minimum(indicators.sum(axis=0), (~indicators).sum(axis=0))
    indices = np.flatnonzero(minority_counts >= MIN_INDICATOR_COUNT)
    if not len(indices):
        return indices
    t_squared = _compute_partial_t_squared(indicators[:, indices], get_targets(), features)
    return indices[t_squared.max(axis=1) > MIN_INDICATOR_T_STATISTIC**2]


def _compute_medians(numbers: Floats) -> Floats:
    """Return each column's median without NaN, or else 0. `np.nanmedian` is much slower."""
    counts = np.count_nonzero(~np.isnan(numbers), axis=0)
    middle = np.take_along_axis(np.sort(numbers, axis=0), np.array([counts - 1, counts]) // 2, 0)
    return np.asarray(np.nan_to_num(middle.mean(axis=0)))


def _compute_partial_t_squared(indicators: Array, targets: Floats, features: Floats) -> Floats:
    """Return squared t statistics of shape (n_indicators, n_targets), adjusted for `features`."""
    responses = np.hstack([indicators - indicators.mean(axis=0), targets])
    # On hundreds of features, this is several times as fast as `np.linalg.lstsq`.
    eigenvalues, eigenvectors = np.linalg.eigh(features.T @ features)
    is_nonzero = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]
    basis = features @ (eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero]))
    residuals = responses - basis @ (basis.T @ responses)
    indicator_residuals, target_residuals = np.hsplit(residuals, [indicators.shape[1]])
    indicator_rss = (indicator_residuals**2).sum(axis=0) + 1e-6
    target_rss = (target_residuals**2).sum(axis=0) + 1e-6
    cross_products = indicator_residuals.T @ target_residuals
    dof = len(features) - basis.shape[1] - 1
    return np.asarray(cross_products**2 / np.outer(indicator_rss, target_rss) * dof)
