"""Scaling and skew correction for the blend's targets and features."""

from dataclasses import dataclass

import numpy as np

from biasvar.utils.arrays import Floats

MIN_SKEWNESS = 0.9
# The candidates for a log transform's shift, as fractions of the target's mean.
RELATIVE_SHIFTS = (0.0, 0.03, 0.1, 0.3)


@dataclass(frozen=True, eq=False)
class TargetScaler:
    offset: Floats | float
    scale: float

    @classmethod
    def fit(cls, targets: Floats) -> TargetScaler:
        """Centre each column of `targets`, and divide all by the largest standard deviation."""
        return cls(targets.mean(axis=0), max(map(compute_std, targets.T)))

    def transform(self, targets: Floats) -> Floats:
        return np.asarray((targets - self.offset) / self.scale)

    def inverse_transform(self, scaled: Floats) -> Floats:
        return np.asarray(self.offset + self.scale * scaled)


def compute_std(values: Floats) -> float:
    """Return the standard deviation, rescaling first so that the squares cannot overflow."""
    width = np.ptp(values)
    return float(width * ((values - values[0]) / width).std()) if width else 0.0


@dataclass(frozen=True)
class LogTransform:
    """log(y + shift), for a non-negative target with a long right tail."""

    shift: float

    @classmethod
    def fit_if_skewed(cls, y: Floats) -> LogTransform | None:
        """Return the transform that leaves the least skewness, or None if `y` needs none."""
        if y.min() < 0 or len(np.unique(y)) < 5 or compute_skewness(y) < MIN_SKEWNESS:
            return None
        # Without a shift, values near 0 would become a long left tail.
        shifts = y.mean() * np.array(RELATIVE_SHIFTS if y.min() > 0 else RELATIVE_SHIFTS[1:])
        return cls(float(min(shifts, key=lambda shift: abs(compute_skewness(np.log(y + shift))))))

    def transform(self, y: Floats) -> Floats:
        return np.asarray(np.log(y + self.shift))


def compute_skewness(values: Floats) -> float:
    centred = values - values.mean()
    centred = centred / (np.abs(centred).max() or 1)
    return float((centred**3).mean() / ((centred**2).mean() ** 1.5 or 1))


@dataclass(frozen=True)
class InverseLogTransform:
    """Maps a predicted logarithm to the target's mean, which exceeds its exponential."""

    shift: float
    smearing_factor: float
    # Predictions are clipped here, a little above the largest training target.
    max_log: float

    @classmethod
    def fit(cls, transform: LogTransform, leave_one_out: Floats, y: Floats) -> InverseLogTransform:
        """Set the factor so that the `leave_one_out` predictions map to the mean of `y`."""
        max_log = float(transform.transform(y).max()) + 0.5
        factor = (y + transform.shift).sum() / np.exp(leave_one_out.clip(max=max_log)).sum()
        return cls(transform.shift, float(factor), max_log)

    def transform(self, logs: Floats) -> Floats:
        return np.asarray(self.smearing_factor * np.exp(logs.clip(max=self.max_log)) - self.shift)


class ArcsinhScaler:
    """Compresses each column's tails and standardizes it, so outliers do not dominate distances."""

    def __init__(self, values: Floats) -> None:
        low, self.median, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
        std = values.std(axis=0)
        is_constant = std == 0
        self.scale = np.where(high > low, (high - low) / 2, std + is_constant)
        compressed = self._apply_arcsinh(values)
        self.mean = compressed.mean(axis=0)
        self.std = compressed.std(axis=0) + is_constant

    def transform(self, values: Floats) -> Floats:
        return np.asarray((self._apply_arcsinh(values) - self.mean) / self.std)

    def _apply_arcsinh(self, values: Floats) -> Floats:
        return np.asarray(np.arcsinh((values - self.median) / self.scale))
