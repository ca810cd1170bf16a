"""Target leakage: features that determine the target almost exactly."""

import numpy as np
lazy from scipy.optimize import isotonic_regression

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import extract_columns
from biasvar.data.dataset import Dataset
from biasvar.data.values.operations import (
    as_numbers,
    compute_ranks,
    encode_values,
    is_integer_valued,
)
from biasvar.diagnostics.data_quality.common_trends import (
    has_only_common_trend,
    is_time_proxy,
    list_row_orders,
)
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.errors import Note, format_list
from biasvar.utils.option_syntax import format_flag

MAX_SAMPLE_SIZE = 5000
# Leakage is suspected if less than these fractions of the target's variance are unexplained: by
# the nearest neighbor in one feature, by an isotonic fit to it, and by a linear model.
MAX_UNEXPLAINED_SINGLE = 0.01
MAX_UNEXPLAINED_MONOTONIC = 0.02
MAX_UNEXPLAINED_LINEAR = 1e-3
MAX_LINEAR_FEATURE_COUNT = 200
# With no more class changes than this expected by chance, a perfect separation is no evidence.
MIN_EXPECTED_CHANGES = 10


def find_leaking_features(data: Dataset, columns: tuple[ColumnProfile, ...]) -> list[str]:
    """Return the features that determine the target, singly or as a linear combination."""
    pairs = zip(columns, extract_columns(data.X), strict=True)
    features = {c.name: (c, c.parse_values(raw_values)) for c, raw_values in pairs if c.is_usable}
    if len(features) < 2:
        return []
    sample_indices = np.random.default_rng(0).permutation(len(data))[:MAX_SAMPLE_SIZE]
    dates = [_to_numbers(values) for column, values in features.values() if column.role == "date"]
    orders = list_row_orders(data, dates)
    single_leaks = [
        name
        for name, (column, values) in features.items()
        # A date is known in advance, however closely a time series follows it.
        if column.role != "date" and _is_leak(column, values, data, sample_indices, orders)
    ]
    if data.labels is not None:
        return single_leaks
    numeric_features = {
        name: values
        for name, (column, values) in features.items()
        if column.role == "number" and name not in single_leaks
    }
    return single_leaks + _find_linear_leaks(numeric_features, data.y, sample_indices, orders)


def _find_linear_leaks(
    features: dict[str, Array], y: Floats, sample_indices: Ints, orders: list[Ints]
) -> list[str]:
    """Return the features of which `y` is a linear combination, unless they only share a trend."""
    sample = {name: _center_and_impute(v[sample_indices]) for name, v in features.items()}
    if not (names := _find_exact_linear_combination(sample, y[sample_indices])):
        return []
    design = np.column_stack([np.ones(len(y)), *(_center_and_impute(features[n]) for n in names)])
    fitted = design @ np.linalg.lstsq(design, y)[0]
    return [] if has_only_common_trend(fitted, y, orders) else names


def _is_leak(
    column: ColumnProfile, values: Array, data: Dataset, sample_indices: Ints, orders: list[Ints]
) -> bool:
    """Return whether rows with similar `values` have the same target, and not because of time."""
    is_classification = data.labels is not None
    # With ranks, the logarithm of a skewed target is detected too.
    y = data.y[sample_indices] if is_classification else compute_ranks(data.y[sample_indices])
    sample = values[sample_indices]
    unexplained = _estimate_unexplained_fraction(column, sample, y, is_classification)
    if unexplained >= MAX_UNEXPLAINED_SINGLE:
        return False
    if column.role == "category":
        return _is_target_encoding(encode_values(values), data, orders)
    numbers = _to_numbers(values)
    if is_classification:
        return not is_time_proxy(numbers, data.y, orders)
    # A smooth time series is a function of any increasing feature, but not a monotonic function.
    is_monotonic = any(_is_monotonic(x[sample_indices], y) for x in (numbers, np.abs(numbers)))
    return is_monotonic and not has_only_common_trend(numbers, data.y, orders)


def _is_monotonic(numbers: Floats, y: Ints) -> bool:
    is_finite = np.isfinite(numbers)
    ordered = y[is_finite][np.argsort(numbers[is_finite], stable=True)].astype(float)
    fits = (isotonic_regression(ordered, increasing=sign).x for sign in (True, False))
    mean_squared_error = min(np.mean((ordered - fit) ** 2) for fit in fits)
    return bool(mean_squared_error < MAX_UNEXPLAINED_MONOTONIC * y.var())


def _is_target_encoding(codes: Ints, data: Dataset, orders: list[Ints]) -> bool:
    """Return whether the categories are values or bins of the target, not periods or groups."""
    category_count = int(codes.max()) + 1

    def is_determined(values: Array) -> bool:
        return _count_pairs(codes, encode_values(values)) == category_count

    if data.groups is not None and is_determined(data.groups):
        return False  # a test group's categories never occur in the training rows
    if data.labels is not None or is_determined(data.y):
        return True
    change_count = np.count_nonzero(np.diff(codes[np.lexsort((codes, data.y))]))
    are_bins = change_count < category_count + MAX_UNEXPLAINED_SINGLE * len(codes)
    # If the table is sorted by the target, its row order says nothing about time.
    is_sorted = any((np.diff(data.y) * sign >= 0).all() for sign in (1, -1))
    time_orders = orders[1:] if is_sorted else orders
    are_periods = any(np.count_nonzero(np.diff(codes[o])) < category_count for o in time_orders)
    return bool(are_bins and not are_periods)


def _count_pairs(first: Ints, second: Ints) -> int:
    return len(np.unique(first * (int(second.max()) + 1) + second))


def _estimate_unexplained_fraction(
    column: ColumnProfile, values: Array, y: Ints, is_classification: bool
) -> float:
    """Return the variation of `y` between neighbors in `values`, relative to random pairs."""
    keys = encode_values(values) if column.role == "category" else values
    order = np.argsort(keys, kind="stable")
    differences = np.diff(y[order]).astype(float)
    if column.role == "category":
        differences = differences[np.diff(keys[order]) == 0]
    if len(differences) < len(y) / 2:
        return 1.0
    if not is_classification:
        return float(np.mean(differences**2) / (2 * y.var() or 1))
    class_frequencies = np.bincount(y) / len(y)
    boundary_count = 0 if column.role == "category" else np.count_nonzero(class_frequencies) - 1
    expected = len(differences) * (1 - class_frequencies @ class_frequencies)
    if expected <= MIN_EXPECTED_CHANGES:
        return 1.0
    if column.role == "number" and not is_integer_valued(keys[np.isfinite(keys)]):
        # In panel data, a subject's measurement repeats, and is one observation for all its rows.
        expected *= column.distinct_count / column.row_count
    return float((np.count_nonzero(differences) - boundary_count) / expected)


def _to_numbers(values: Array) -> Floats:
    numbers = as_numbers(values)
    assert numbers is not None
    return numbers


def _center_and_impute(values: Array) -> Floats:
    numbers = _to_numbers(values)
    is_finite = np.isfinite(numbers)
    numbers = numbers / (np.abs(numbers[is_finite]).max(initial=0) or 1)
    return np.where(is_finite, numbers - numbers[is_finite].mean() if is_finite.any() else 0, 0.0)


def _find_exact_linear_combination(features: dict[str, Floats], y: Floats) -> list[str]:
    """Return a minimal set of `features` that fits `y` almost exactly, by backward elimination."""
    names = [name for name, values in features.items() if values.any()]
    if not 2 <= len(names) <= min(MAX_LINEAR_FEATURE_COUNT, len(y) / 2 - 5) or y.std() == 0:
        return []
    scaled = np.array([features[name] / features[name].std() for name in names])
    gram = scaled @ scaled.T / len(y)
    correlations = scaled @ (y - y.mean()) / y.std() / len(y)

    def compute_unexplained(indices: list[int]) -> float:
        regularized = gram[np.ix_(indices, indices)] + 1e-10 * np.eye(len(indices))
        coef = np.linalg.solve(regularized, correlations[indices])
        return float(1 - correlations[indices] @ coef)

    selected = list(range(len(names)))
    if (min_unexplained := compute_unexplained(selected)) > MAX_UNEXPLAINED_LINEAR:
        return []
    tolerance = min(2 * min_unexplained + 1e-8, MAX_UNEXPLAINED_LINEAR)
    for index in np.argsort(np.abs(correlations)):
        remaining = [other for other in selected if other != index]
        if remaining and compute_unexplained(remaining) <= tolerance:
            selected = remaining
    return [names[index] for index in selected]


def build_leakage_note(names: list[str], target: str, has_rerun: bool) -> Note:
    """Return the note on the features `names`. `has_rerun` if a diagnosis without them follows."""
    subject, verb = ("it", "gives") if len(names) == 1 else ("they", "give")
    # Only after a rerun is the returned model the one without these features.
    otherwise = "use .model_with_leak or --with-leak to predict" if has_rerun else "ignore this"
    message = (
        f"Suspected leakage: {format_list(names, 30)} {verb} {target} almost exactly. If {subject} "
        f"would be known only once {target} is, use {format_flag('exclude', *names)}; if this is a "
        f"real law, {otherwise}."
    )
    return Note("leak", message + " The result is also shown without." * has_rerun)
