"""Cyclic features of dates: the time of year, of the week and of the day."""

import numpy as np

from biasvar.utils.arrays import Floats

DAYS_PER_YEAR = 365.2425


def detect_periods(days: Floats) -> list[float]:
    """Return the periods, in days, that the dates `days` span and are fine enough to resolve."""
    unique_days = np.unique(days[np.isfinite(days)])
    # A mostly missing date, such as that of a relapse, has too few rows for more features.
    if len(unique_days) < 3 or np.isnan(days).mean() > 0.5:
        return []
    resolution = np.diff(unique_days).min()
    span = unique_days[-1] - unique_days[0]
    return [period for period in (DAYS_PER_YEAR, 7.0, 1.0) if 2 * resolution < period <= span]


def compute_cyclic_features(days: Floats, periods: list[float]) -> list[Floats]:
    """Return a sine and a cosine feature for each of `periods`."""
    return [wave(2 * np.pi * days / period) for period in periods for wave in (np.sin, np.cos)]
