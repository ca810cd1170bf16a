"""Finding the columns of the new table that were recorded in another way, by their distributions.

These are only suspected. `input_checks` tests each against the model's error, or the other columns.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
lazy import pandas as pd

from biasvar.data.schema.column_schema import ColumnSchema
from biasvar.data.schema.converters import LabelConverter, normalize_label
from biasvar.diagnostics.shift import units
from biasvar.evaluation.final_estimator.repairs import (
    Relabel,
    Repair,
    Rescale,
    Swap,
)
from biasvar.results.formatting import format_number, format_percent
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import format_list

MAX_ISSUES = 30
# A category has vanished if this many new rows were expected to have it.
MIN_EXPECTED_ROWS = 5


@dataclass(frozen=True, eq=False)
class Miscoding:
    """A column whose information is intact, so that `repair` restores it."""

    kind: str
    repair: Repair
    message: str
    # Whether it is unlikely to be a coincidence, even without targets to test it on.
    is_evident: bool


def find_miscodings(
    columns: Mapping[str, ColumnSchema], old: pd.DataFrame, new: pd.DataFrame
) -> list[Miscoding]:
    """Return the suspected swaps, changes of unit and renamed categories."""
    numbers = {
        name: (column.get_values(old[name]), column.get_values(new[name]))
        for name, column in columns.items()
        if column.profile.role == "number" and old[name].dtype.kind in "iuf"
    }
    issues = [*_find_numeric_swaps(numbers), *_find_label_swaps(columns, new)]
    swapped = {name for issue in issues for name in issue.repair.columns}
    for name, column in columns.items():
        if name in swapped:
            continue
        if name in numbers and (conversion := units.find_conversion(name, *numbers[name])):
            message = _describe_conversion(conversion.repair, *numbers[name])
            is_evident = conversion.is_evident and not column.is_time
            issues.append(Miscoding("unit", conversion.repair, message, is_evident))
        elif column.categories and isinstance(column.converter, LabelConverter):
            issues += _find_renamed_categories(name, old[name], new[name])
    return issues[:MAX_ISSUES]


def _find_numeric_swaps(numbers: Mapping[str, tuple[Floats, Floats]]) -> Iterator[Miscoding]:
    quantiles = {name: tuple(map(units.compute_quantiles, pair)) for name, pair in numbers.items()}
    distances = {name: float(units.compute_distance(*pair)) for name, pair in quantiles.items()}
    moved = [name for name, distance in distances.items() if distance > units.MIN_DISTANCE]

    def is_match(name: str, other: str) -> bool:
        limit = min(units.MAX_DISTANCE, units.MAX_REMAINING_FRACTION * distances[name])
        return bool(units.compute_distance(quantiles[name][0], quantiles[other][1]) < limit)

    used: set[str] = set()
    for pair in combinations(moved[: 2 * MAX_ISSUES], 2):
        if used.isdisjoint(pair) and is_match(*pair) and is_match(*pair[::-1]):
            used.update(pair)
            yield _build_swap(*pair)


def _find_label_swaps(
    columns: Mapping[str, ColumnSchema], new: pd.DataFrame
) -> Iterator[Miscoding]:
    def is_known(name: str, in_column: str) -> bool:
        return bool(new[name].dropna().isin(columns[in_column].categories or ()).mean() > 0.5)

    moved = [name for name, c in columns.items() if c.categories and not is_known(name, name)]
    for first, second in combinations(moved[:MAX_ISSUES], 2):
        if is_known(first, second) and is_known(second, first):
            yield _build_swap(first, second)


def _build_swap(first: str, second: str) -> Miscoding:
    message = f"{first} and {second} appear to be swapped: each has the other's old distribution."
    return Miscoding("swapped", Swap(first, second), message, is_evident=True)


def _describe_conversion(repair: Rescale, old: Floats, new: Floats) -> str:
    name, subject = repair.column, repair.column
    if repair.unchanged_range:
        is_changed = np.abs(new.clip(*repair.unchanged_range) - new) > 0
        subject = f"In {format_percent(is_changed.mean())} of the new rows, {name}"
        new = new[is_changed]
    before, after = (format_number(float(np.nanmean(values)), 3) for values in (old, new))
    return f"{subject} appears to be in another unit: its mean went from {before} to {after}."


def _find_renamed_categories(
    name: str, old: pd.Series[Any], new: pd.Series[Any]
) -> list[Miscoding]:
    """Match the new labels to vanished ones: by spelling, and the rest by frequency."""
    before, after = old.value_counts(normalize=True), new.value_counts(normalize=True)
    added = [label for label in after.index if label not in before.index]
    by_key = {normalize_label(label): label for label in before.index}
    mapping = {label: by_key[key] for label in added if (key := normalize_label(label)) in by_key}
    respelled_count = len(mapping)
    vanished = before[~before.index.isin([*after.index, *mapping.values()])]
    vanished = vanished[vanished * len(new) >= MIN_EXPECTED_ROWS]
    unmatched = after[[label for label in added if label not in mapping]]
    if len(vanished) == (unmatched * len(old) >= MIN_EXPECTED_ROWS).sum():
        mapping |= dict(zip(unmatched.index, vanished.index, strict=False))
    if not mapping:
        return []
    pairs = format_list((f"{old!r} is now {new!r}" for new, old in mapping.items()), 4)
    message = f"The categories of {name} appear to have been renamed: {pairs}."
    is_evident = len(mapping) == respelled_count
    return [Miscoding("new_categories", Relabel(name, mapping), message, is_evident)]
