"""Confidence and prediction intervals at given points of a fitted curve."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import stdtrit

from biasvar.utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class PointwiseUncertainty:
    """The standard error of the curve, and the standard deviation of a reading, at each point."""

    curve_std: Floats
    reading_std: Floats
    # The part of a reading's variance that its replicates share.
    shared_variance: float | Floats
    curve_dof: float
    reading_dof: Floats
    # Whether `curve_std` is a robust estimate, whose degrees of freedom must be included.
    is_robust: bool = False

    def compute_confidence_half_width(self, level: float = 0.95) -> Floats:
        return _get_t_quantile(self.curve_dof, level) * self.curve_std

    @np.errstate(all="ignore")
    def compute_prediction_half_width(
        self, n_readings: float | Floats = 1, level: float = 0.95
    ) -> Floats:
        """Return the half-width of the prediction interval for the mean of `n_readings`."""
        reading_variance = self.reading_std**2
        shared_variance = np.minimum(self.shared_variance, reading_variance)
        independent_variance = reading_variance - shared_variance
        variance = self.curve_std**2 + shared_variance + independent_variance / n_readings
        dof = self.reading_dof
        if self.is_robust:
            # Averaging removes the well-estimated part of the variance, but not the uncertainty.
            removed_fraction = independent_variance * (1 - 1 / n_readings) / reading_variance
            dof = np.fmax(dof * (1 - removed_fraction) ** 2, np.fmin(dof, self.curve_dof))
            curve_fraction = np.nan_to_num(self.curve_std**2 / variance)
            dof = 1 / (curve_fraction / self.curve_dof + (1 - curve_fraction) / dof)
        return np.asarray(_get_t_quantile(dof, level) * np.sqrt(variance))


def _get_t_quantile(dof: float | Floats, level: float) -> Floats:
    finite_dof = np.minimum(dof, 1e9)
    quantiles = stdtrit(finite_dof, (1 + level) / 2)
    return np.asarray(quantiles)
