"""A fast pilot model of a time series. It cannot infer time, so drift stays in its residuals."""

import warnings
from dataclasses import dataclass

import numpy as np
lazy from sklearn.ensemble import RandomForestRegressor

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import extract_columns
from biasvar.data.values.operations import as_numbers, compute_ranks, factorize
from biasvar.utils.arrays import Array, Floats, Ints, Table

MAX_FEATURES, MIN_ROWS_PER_FEATURE, MAX_CATEGORIES = 60, 10, 24
# A feature is a proxy for time if it explains this fraction of the variance of the time's rank.
TIME_R_SQUARED = 0.7
# The forest could infer the time from a feature with this fraction of its variance between bins.
PERSISTENT_FRACTION = 0.5
TREE_COUNT, MAX_TREE_ROWS, MIN_LEAF_ROWS = 24, 2000, 5
# The residuals of an exact fit, relative to the target's standard deviation, are below this.
EXACT_FIT_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class PilotFeatures:
    """Standardized features, sorted by their absolute correlation with the target."""

    names: list[str]
    # Rows by features.
    values: Floats
    # For each feature, whether it changes so slowly that only the linear model may use it.
    is_persistent: Array
    # Whether a column was excluded as a proxy for time.
    has_time_feature: bool


def encode_features(
    X: Table, columns: tuple[ColumnProfile, ...], bins: Ints, targets: Floats
) -> PilotFeatures:
    """Encode the features that are no proxies for time. `bins` gives each row's time bin."""
    encoded: dict[str, Floats] = {}
    has_time_feature = False
    scaled_bins = _standardize(bins * 1.0)
    for column, raw_values in zip(columns, extract_columns(X) if columns else (), strict=True):
        encode = _encode_categorical if column.role == "category" else _encode_numeric
        block, time_r_squared = encode(column.name, column.parse_values(raw_values), scaled_bins)
        if time_r_squared > TIME_R_SQUARED:
            has_time_feature = True
        elif column.is_usable:
            encoded |= {name: values for name, values in block.items() if values.any()}

    centred = targets - targets.mean(axis=0)
    names = sorted(encoded, key=lambda name: -np.abs(encoded[name] @ centred).max())
    names = names[: min(MAX_FEATURES, len(bins) // MIN_ROWS_PER_FEATURE)]
    matrix = np.reshape([encoded[name] for name in names], (len(names), len(bins))).T
    between = np.array([_compute_between_fraction(values, bins) for values in matrix.T])
    return PilotFeatures(names, matrix, between > PERSISTENT_FRACTION, has_time_feature)


def _encode_numeric(name: str, values: Array, time: Floats) -> tuple[dict[str, Floats], float]:
    """Return the feature by name, and the R² of `time` on its ranks. Text gives no feature."""
    if (numbers := as_numbers(values)) is None:
        return {}, 0.0
    numbers = _standardize(numbers)
    ranks = _standardize(compute_ranks(numbers) * 1.0)
    return {name: numbers}, float(np.mean(ranks * time)) ** 2


def _encode_categorical(name: str, values: Array, time: Floats) -> tuple[dict[str, Floats], float]:
    """Return indicators of the frequent categories but the first, and the R² of `time` on all."""
    codes, categories = factorize(values)
    frequent = np.argsort(-np.bincount(codes), stable=True)[1:MAX_CATEGORIES]
    indicators = {
        f"{name} = {categories[code]}": _standardize(1.0 * (codes == code)) for code in frequent
    }
    return indicators, _compute_between_fraction(time, codes)


def compute_pilot_residuals(
    features: PilotFeatures, targets: Floats, weights: Floats, seed: int
) -> Floats:
    """Return the residuals of least squares on the features and a forest's out-of-bag predictions.

    `targets` and the result have shape (rows, targets).
    """
    scales = np.ptp(targets, axis=0)
    targets = (targets - targets.mean(axis=0)) / np.where(scales > 0, scales, 1)
    design = np.column_stack([np.ones(len(targets)), features.values])
    residuals = _compute_linear_residuals(design, targets, weights)
    if residuals.std() <= EXACT_FIT_TOLERANCE * targets.std():
        return np.zeros_like(residuals)
    if not features.is_persistent.all():
        X = features.values[:, ~features.is_persistent]
        design = np.column_stack([design, _predict_out_of_bag(X, residuals, seed)])
        residuals = _compute_linear_residuals(design, targets, weights)
    return np.asarray(residuals * scales)


def _predict_out_of_bag(X: Floats, residuals: Floats, seed: int) -> Floats:
    forest = RandomForestRegressor(
        TREE_COUNT,
        min_samples_leaf=MIN_LEAF_ROWS,
        max_features=0.5,
        max_samples=min(len(X) // 2, MAX_TREE_ROWS),
        oob_score=True,
        random_state=seed,
    )
    # A row that every tree drew has no out-of-bag prediction, and gets 0.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forest.fit(X, residuals.squeeze() / residuals.std())
    return np.asarray(forest.oob_prediction_)


def _compute_linear_residuals(design: Floats, targets: Floats, weights: Floats) -> Floats:
    sqrt_weights = np.sqrt(weights)[:, None]
    coefficients = np.linalg.lstsq(design * sqrt_weights, targets * sqrt_weights)[0]
    return np.asarray(targets - design @ coefficients)


def _standardize(values: Floats) -> Floats:
    """Scale to mean 0 and variance 1. Missing values become 0."""
    is_finite = np.isfinite(values)
    if not is_finite.any() or not np.ptp(values[is_finite]) > 0:
        return np.zeros(len(values))
    scaled = values / np.abs(values[is_finite]).max()
    centred = np.where(is_finite, scaled - scaled[is_finite].mean(), 0.0)
    return np.asarray(centred / centred.std())


def _compute_between_fraction(standardized: Floats, codes: Ints) -> float:
    """Return the adjusted R² of a one-way analysis of variance by `codes`."""
    counts = np.bincount(codes)
    within = standardized - (np.bincount(codes, standardized) / counts)[codes]
    return float(1 - within @ within / max(len(codes) - len(counts), 1))
