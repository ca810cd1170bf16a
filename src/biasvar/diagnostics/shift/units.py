"""Finding the change of unit that maps a column's old distribution to its new one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from biasvar.evaluation.final_estimator.repairs import Rescale
from biasvar.utils.arrays import Floats

_FACTORS = (
    *(10.0**power for power in range(1, 10)),
    *(7, 12, 24, 52, 60, 365, 1440, 3600, 86_400),  # time
    *(2.54, 25.4, 30.48, 1 / 0.3048, 1.609344, 1.852, 3.6, 1 / 0.44704),  # length and speed
    *(1 / 0.09290304, 1 / 0.45359237, 16, 28.349523, 453.59237, 3.785411784),  # area to volume
    *(1.333224, 6.894757, 14.503774, 33.863887),  # pressure
    *(4.184, 18, 88.4, 1024),  # calories, glucose, creatinine and bytes
)
# As (factor, offset). The last four are between degrees Celsius, Fahrenheit and kelvin.
KNOWN_CONVERSIONS = (
    *((float(factor), 0.0) for factor in _FACTORS),
    *((1 / factor, 0.0) for factor in _FACTORS),
    (-1.0, 0.0),
    *((1.8, 32.0), (1 / 1.8, -32 / 1.8), (1.0, 273.15), (1.0, -273.15)),
)
_PROBABILITIES = np.arange(2, 99) / 100
# Distances are between quantiles, in mean absolute deviations of the old ones. A conversion must
# reduce one of at least the first to under the second, and to under this fraction of itself.
MIN_DISTANCE, MAX_DISTANCE, MAX_REMAINING_FRACTION = 0.25, 0.4, 0.3
# Two samples of one distribution are within about this many standard errors of a mean.
CHANCE_DISTANCE = 1.5
# No population is expected to grow or shrink by this factor while it keeps its shape.
MIN_UNNATURAL_FACTOR = 7
# Fewer distinct values could coincide with old ones by chance.
MIN_EXACT_VALUES = 20
# The fraction of the new values that must be outside the old range for a partial change.
MIN_OUTSIDE_FRACTION = 0.03


class Conversion(NamedTuple):
    repair: Rescale
    # Whether it is too large for a natural shift, or exactly that between two standard units.
    is_evident: bool


def compute_quantiles(values: Floats) -> Floats:
    """Compute the quantiles of the finite `values`, or NaN if there are none."""
    if not len(finite := np.sort(values[np.isfinite(values)])):
        return np.full(len(_PROBABILITIES), np.nan)
    return finite[(_PROBABILITIES * len(finite)).astype(int)]


def compute_distance(old_quantiles: Floats, new_quantiles: Floats) -> Floats:
    """Compute the mean distance between quantiles, which are along the last axis."""
    scale = np.abs(old_quantiles - old_quantiles.mean(axis=-1, keepdims=True)).mean(axis=-1)
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(new_quantiles - old_quantiles).mean(axis=-1) / scale)


def find_conversion(column: str, old: Floats, new: Floats) -> Conversion | None:
    """Return the simplest conversion after which `new` is distributed like `old`, if any."""
    old_quantiles, new_quantiles = compute_quantiles(old), compute_quantiles(new)
    distance = float(compute_distance(old_quantiles, new_quantiles))
    if not MIN_DISTANCE < distance < np.inf or not np.ptp(new_quantiles):
        return None
    old, new = old[np.isfinite(old)], new[np.isfinite(new)]
    known = [Rescale(column, *conversion) for conversion in KNOWN_CONVERSIONS]
    old_range = float(old.min()), float(old.max())
    partial = []
    if MIN_OUTSIDE_FRACTION < np.mean(new.clip(*old_range) != new) < 1 - MIN_OUTSIDE_FRACTION:
        partial = [replace(r, unchanged_range=old_range) for r in known if is_unnatural(r.factor)]
    repair_groups = [known, partial, *_estimate_conversions(column, old_quantiles, new_quantiles)]
    best_by_group = []
    for repairs in filter(None, repair_groups):
        quantiles = np.sort([repair.convert(new_quantiles) for repair in repairs])
        distances = compute_distance(old_quantiles, quantiles)
        best_by_group.append((repairs[distances.argmin()], float(distances.min())))
    if repair := _find_exact_conversion(known, old, new, distance):
        return Conversion(repair, is_evident=True)
    tolerance = CHANCE_DISTANCE * np.sqrt(1 / len(old) + 1 / len(new)) * old.std()
    tolerance /= np.abs(old - old.mean()).mean()
    limit = min(MAX_DISTANCE, MAX_REMAINING_FRACTION * distance)
    limit = min(limit, min(remaining for _, remaining in best_by_group) + tolerance)
    for repair, remaining in best_by_group:
        is_large = is_unnatural(repair.factor) and not repair.offset
        # Any tail or range can be mapped roughly onto the old one, so those must match closely.
        needs_close_match = repair in partial or not is_large
        if remaining <= (min(limit, 2 * tolerance) if needs_close_match else limit):
            is_exact = bool(remaining <= 1.5 * tolerance) and not _keeps_old_values(
                repair, old, new
            )
            return Conversion(repair, is_large or (is_exact and repair in known))
    return None


def is_unnatural(factor: float) -> bool:
    return not 1 / MIN_UNNATURAL_FACTOR < abs(factor) < MIN_UNNATURAL_FACTOR


def _find_exact_conversion(
    repairs: list[Rescale], old: Floats, new: Floats, distance: float
) -> Rescale | None:
    """Return a conversion that turns most new values into old ones, even if their mix has moved."""
    old_quantiles, new_quantiles = compute_quantiles(old), compute_quantiles(new)
    converted = np.array([repair.convert(new_quantiles) for repair in repairs])
    distances = compute_distance(old_quantiles, np.sort(converted))
    is_distinct = np.diff(new_quantiles, prepend=np.nan) != 0
    before = np.isin(new_quantiles[is_distinct], old).mean()
    is_exact = np.isin(converted[:, is_distinct], old).mean(axis=1) > max(0.5, 2 * before + 0.1)
    is_exact &= (distances < MAX_REMAINING_FRACTION * distance) & (
        is_distinct.sum() >= MIN_EXACT_VALUES
    )
    return repairs[np.where(is_exact, distances, np.inf).argmin()] if is_exact.any() else None


def _keeps_old_values(repair: Rescale, old: Floats, new: Floats) -> bool:
    """Return whether `new` repeats old values much more often than it does after `repair`."""
    before, after = (np.isin(values, old).mean() for values in (new, repair.convert(new)))
    return bool(before > 2 * after + 0.1)


def _estimate_conversions(column: str, old: Floats, new: Floats) -> list[list[Rescale]]:
    """Return the factor, the offset, and then both, that match the quantiles `old` and `new`."""

    def build(factor: float, offset: float) -> list[Rescale]:
        return [Rescale(column, float(f"{factor:.3g}"), float(f"{offset:.4g}"))]

    slope = float(f"{new.std() / old.std():.3g}")
    return [
        build(np.abs(new).mean() / np.abs(old).mean(), 0.0),
        build(1.0, new.mean() - old.mean()),
        build(slope, new.mean() - slope * old.mean()),
    ]
