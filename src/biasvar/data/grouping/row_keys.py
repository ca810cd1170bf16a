"""Hash and round column values, so that equal or nearly equal rows get equal keys."""

import math

import numpy as np

from biasvar.utils.arrays import Array, Floats

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_integers(integers: Array) -> Array:
    """Mix the bits of each uint64, so that sums of different hashes rarely collide."""
    for _ in range(2):
        integers = integers * HASH_MULTIPLIER
        integers ^= integers >> np.uint64(29)
    return integers


def to_bits(column: Array) -> Array:
    """Return each value's bit pattern as a uint64."""
    return column.view(f"u{column.dtype.itemsize}").astype(np.uint64)


def count_ties(column: Array) -> int:
    """Return the number of values that repeat an earlier one. NaNs are equal to each other."""
    ordered = np.sort(column)
    has_nan = ordered[-1] != ordered[-1]
    nan_tie_count = np.count_nonzero(np.isnan(ordered)) - 1 if has_nan else 0
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]) + nan_tie_count)


def is_high_precision(values: Array) -> bool:
    """Return whether `round_to_scale` would change over 40% of a sample of the values."""
    sample = values[:: len(values) // 50 + 1]
    return values.dtype == np.float64 and bool(np.mean(round_to_scale(sample) != sample) > 0.4)


def round_to_scale(values: Floats) -> Floats:
    """Round to about a thousandth of the interquartile range."""
    sample = np.sort(values[:: len(values) // 200 + 1])
    iqr = sample[len(sample) * 3 // 4] - sample[len(sample) // 4]
    if not 1e-30 < iqr < 1e30:
        return values
    return np.round(values, 3 - math.floor(math.log10(iqr) + 0.5)) + 0.0  # no negative zero


def downcast_to_float32(values: Array) -> Array:
    """Cast float64 to float32, so that a duplicate stored as float32 equals its original.

    Values whose range is narrow for their magnitude need the extra digits, and are not cast.
    """
    if values.dtype != np.float64:
        return values
    sample = values[:: len(values) // 1000 + 1]
    low, high = float(np.fmin.reduce(sample)), float(np.fmax.reduce(sample))
    magnitude = max(abs(low), abs(high))
    if not 1e-30 < magnitude < min(1e3 * (high - low), 1e30):
        return values
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
