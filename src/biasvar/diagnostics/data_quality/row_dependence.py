"""Columns that indicate groups or a time order, under which shuffled folds are optimistic."""

import numpy as np
lazy from scipy.special import fdtri

from biasvar.data.columns.identifiers import is_named_like_id, is_named_like_time, split_words
from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import extract_columns
from biasvar.data.dataset import Dataset
from biasvar.data.values.operations import as_numbers, encode_values, is_integer_valued, is_missing
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.errors import Note, format_list
from biasvar.utils.option_syntax import format_flag

# fmt: off
_GROUP_WORDS = {
    "animal", "batch", "customer", "device", "group", "hospital", "household", "individual",
    "participant", "patient", "person", "school", "session", "site", "speaker", "store", "subject",
    "user",
}
# fmt: on
MIN_NAMED_GROUP_COUNT, MIN_UNNAMED_GROUP_COUNT = 5, 10
# Groups that explain a smaller fraction of the target's variance hardly bias the error estimate.
MIN_EXPLAINED_VARIANCE = 0.05
SIGNIFICANCE_LEVEL = 0.002


def check_row_dependence(data: Dataset, columns: tuple[ColumnProfile, ...]) -> list[Note]:
    """Return notes on the columns that look like groups or times that the user did not declare."""
    groups, times = find_dependence_columns(data, columns)
    notes = []
    if groups:
        message = (
            f"Likely groups: rows share values of {format_list(groups)}. If the model must serve "
            f"new ones, the errors here are too low: use {format_flag('groups', groups[0])} "
            "(groups=)."
        )
        notes.append(Note("likely_groups", message))
    if times:
        message = (
            f"Time order: {format_list(times)} dates the rows. If the model must predict later "
            f"ones, shuffled folds understate its error: use {format_flag('time', times[0])} "
            "(time=)."
        )
        notes.append(Note("time_order", message))
    return notes


def find_dependence_columns(
    data: Dataset, columns: tuple[ColumnProfile, ...]
) -> tuple[list[str], list[str]]:
    """Return the names of the columns that look like undeclared groups, and like times."""
    pairs = [
        (column, column.parse_values(raw_values))
        for column, raw_values in zip(columns, extract_columns(data.X), strict=True)
    ]
    y = data.y if data.labels is None else 1.0 * (data.y == np.bincount(data.y).argmax())
    groups = [c.name for c, v in pairs if data.groups is None and _is_group_column(c, v, y)]
    times = [c.name for c, v in pairs if data.time is None and _is_time_column(c, v)]
    return groups, times


def _is_group_column(column: ColumnProfile, values: Array, y: Floats) -> bool:
    """Return whether the column's name or contiguous runs suggest groups, and `y` confirms it."""
    is_observed = ~is_missing(values)
    values, y = values[is_observed], y[is_observed]
    is_numeric = as_numbers(values) is not None
    is_time = column.role == "date" or is_named_like_time(column.name)
    if is_time or (is_numeric and not is_integer_valued(values)):
        return False
    group_count = column.distinct_count
    if not MIN_NAMED_GROUP_COUNT <= group_count <= len(values) / 1.5:
        return False
    codes = np.unique(values, return_inverse=True)[1] if is_numeric else encode_values(values)
    sizes = np.bincount(codes)
    is_contiguous = np.count_nonzero(np.diff(codes)) + 1 == group_count
    if _has_group_name(column.name):
        if is_contiguous and sizes.min() == sizes.max():
            return True
    else:
        has_plausible_count = MIN_UNNAMED_GROUP_COUNT <= group_count <= len(y) / 3
        if not (is_contiguous and has_plausible_count and np.median(sizes) >= 2):
            return False
    if is_numeric and column.role == "number":
        significance_level = SIGNIFICANCE_LEVEL if is_contiguous else SIGNIFICANCE_LEVEL / 100
        return _has_nominal_effect(codes, y, significance_level)
    return _has_group_effect(codes, y, SIGNIFICANCE_LEVEL)


def _has_group_name(name: str) -> bool:
    return is_named_like_id(name) or not _GROUP_WORDS.isdisjoint(split_words(name)[-1:])


def _has_nominal_effect(codes: Ints, y: Floats, significance_level: float) -> bool:
    """Return whether `y` jumps between consecutive `codes`, as it does between group ids.

    With a measurement, such as years of school, it changes smoothly.
    """
    means = np.bincount(codes, y) / np.bincount(codes)
    if not np.mean(np.diff(means) ** 2) > means.var(ddof=1):
        return False
    trend = np.polynomial.Polynomial.fit(codes, y, 1)(codes)
    return _has_group_effect(codes, y - trend, significance_level)


def _has_group_effect(group_ids: Ints, y: Floats, significance_level: float) -> bool:
    """Return whether a one-way ANOVA is significant, and the effect is large enough to matter."""
    sizes = np.bincount(group_ids)
    between_dof, within_dof = len(sizes) - 1, len(y) - len(sizes)
    residuals = y - (np.bincount(group_ids, y) / sizes)[group_ids]
    within_mean_square = residuals @ residuals / within_dof
    between_mean_square = (y.var() * len(y) - residuals @ residuals) / between_dof
    critical_value = fdtri(between_dof, within_dof, 1 - significance_level)
    is_significant = between_mean_square > within_mean_square * critical_value
    is_large = within_mean_square < y.var(ddof=1) * (1 - MIN_EXPLAINED_VARIANCE)
    return bool(is_significant and is_large)


def _is_time_column(column: ColumnProfile, values: Array) -> bool:
    if column.distinct_count <= 5 or (numbers := as_numbers(values[~is_missing(values)])) is None:
        return False
    if column.role == "date":
        return True
    return is_named_like_time(column.name) and bool((np.diff(numbers) >= 0).all())
