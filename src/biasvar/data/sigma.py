"""The `sigma` option: convert each row's standard deviation to an inverse-variance weight."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from biasvar.data.containers import as_matrix, count_columns
from biasvar.data.noise_profile import NoiseProfile
from biasvar.data.target import as_finite_numbers
from biasvar.utils.arrays import Array, Floats, Table
from biasvar.utils.errors import InputError

FROM_REPLICATES = "replicates"


@dataclass(frozen=True, eq=False)
class Sigma:
    """The scale of the weights: a row's standard deviation is `unit_std / sqrt(weight)`."""

    # The standard deviation of a row of weight 1, which is the mean weight.
    unit_std: float
    # The estimate from replicates. None if the user gave the standard deviations.
    replicate_profile: NoiseProfile | None


def resolve_sigma(sigma: Any, X: Table, y: Floats) -> tuple[Sigma, Floats]:
    """Return the scale and the row weights for `sigma`: "replicates", a number or an array."""
    if isinstance(sigma, str):
        if sigma != FROM_REPLICATES:
            raise InputError(
                f'sigma takes numbers, or "{FROM_REPLICATES}". Pass the column itself.'
            )
        return estimate_replicate_sigma(X, y)
    column = np.full(len(y), float(sigma)) if isinstance(sigma, Real) else sigma
    return compute_sigma_weights(column)


def compute_sigma_weights(column: Array) -> tuple[Sigma, Floats]:
    """Return the scale and the row weights for a column of standard deviations."""
    std = as_finite_numbers(column, "sigma")
    if std.min() <= 0:
        raise InputError(
            f"sigma must be above 0, but it is {std.min():g} in {np.count_nonzero(std <= 0):,} of "
            f'the rows. Where readings agreed by chance, use sigma="{FROM_REPLICATES}".'
        )
    return _convert_std_to_weights(std, None)


def estimate_replicate_sigma(X: Table, y: Floats) -> tuple[Sigma, Floats]:
    """Estimate the scale and the row weights from the variance of `y` at repeated values of x."""
    if count_columns(X) != 1:
        raise InputError(
            f"sigma from replicates needs one column of x, and there are {count_columns(X)}. "
            "Pass that one alone, or name it in --features."
        )
    x = as_matrix(X, "sigma")[:, 0]
    levels, replicate_ids, sizes = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(replicate_ids, y) / sizes
    sums_of_squares = np.bincount(replicate_ids, (y - means[replicate_ids]) ** 2)
    if np.count_nonzero(sizes > 1) < 2 or sums_of_squares.sum() <= 1e-28 * (y @ y):
        raise InputError(
            "sigma from replicates needs readings that differ, at two or more repeated values of "
            "x. Give each row's standard deviation, or drop sigma."
        )
    # Identical readings still have a rounding error, whose variance is step² / 12.
    sums_of_squares = np.maximum(sums_of_squares, (sizes - 1) * _infer_rounding_step(y) ** 2 / 12)
    profile = NoiseProfile.from_sums_of_squares(levels, means, sums_of_squares, sizes - 1)
    return _convert_std_to_weights(profile.std[replicate_ids], profile)


def _convert_std_to_weights(std: Floats, profile: NoiseProfile | None) -> tuple[Sigma, Floats]:
    weights = (std.min() / std) ** 2
    unit_std = float(std.min() / np.sqrt(weights.mean()))
    return Sigma(unit_std, profile), weights / weights.mean()


def _infer_rounding_step(y: Floats) -> float:
    """Return the power of 10 that `y` is rounded to, or 0 if it has over 8 significant digits."""
    for step in 10.0 ** (np.ceil(np.log10(np.abs(y).max())) - np.arange(1, 9)):
        if np.abs(y / step - np.round(y / step)).max() < 1e-6:
            return float(step)
    return 0.0
