"""A binned feature: each row's bin code, and descriptions of the bins in the user's units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from biasvar.data.values.operations import is_integer_valued
from biasvar.results.error_patterns import Condition, FeatureBins, Value, format_value
from biasvar.results.formatting import unify_separators
from biasvar.utils.arrays import Floats, Ints

# A numeric feature has at most this many bins, and one more code for missing values.
MAX_BIN_COUNT = 22
MISSING_BIN = MAX_BIN_COUNT
# A category with fewer rows could identify a person, so it is displayed only if a segment names it.
MIN_DISPLAYED_CATEGORY_SIZE = 3
SECONDS_PER_DAY = 86400
_EPOCH = np.datetime64("1970-01-01", "s")


class DisplayBins(NamedTuple):
    """A feature's bins, merged into few enough for a figure."""

    axis: FeatureBins
    # Each row's index in `axis`, or -1 if its bin is not displayed.
    bin_indices: Ints
    # Each bin as a phrase for a message. It is empty for a bin of several categories.
    descriptions: list[str]


@dataclass(frozen=True, eq=False)
class NumericFeature:
    """A numeric, boolean, date or duration feature. Bin i is [bin_edges[i - 1], bin_edges[i])."""

    name: str
    # Dates and durations are in days. Missing values are NaN.
    values: Floats
    # The numpy `dtype.kind` of the original column.
    dtype_kind: str
    bin_edges: Floats
    codes: Ints

    @property
    def title(self) -> str:
        return self.name

    def build_condition(self, codes: Ints) -> Condition:
        """Return the condition that selects the consecutive bins `codes`."""
        first, last = codes[0], codes[-1]
        if first == MISSING_BIN:
            return Condition(self.name, (None,))
        selected = self.values[(self.codes >= first) & (self.codes <= last)]
        if len(selected) > 1 and selected.min() == selected.max() and self.dtype_kind not in "mM":
            return Condition(self.name, (self.to_user_value(selected[0]),))
        low = self.to_user_value(self.bin_edges[first - 1]) if first else None
        high = self.to_user_value(self.bin_edges[last]) if last < len(self.bin_edges) else None
        return Condition.from_range(self.name, low, high)

    def to_user_value(self, number: float) -> Value:
        if self.dtype_kind == "M":
            timestamp = _EPOCH + np.timedelta64(round(number * SECONDS_PER_DAY), "s")
            return str(timestamp).removesuffix("T00:00:00").replace("T", " ")
        if self.dtype_kind == "m":
            return str(pd.Timedelta(seconds=round(number * SECONDS_PER_DAY)))
        if self.dtype_kind == "b":
            return bool(number)
        return int(number) if number % 1 == 0 and abs(number) < 1e4 else float(number)

    def merge_bins(self, bin_count: int) -> DisplayBins:
        """Merge adjacent bins into about `bin_count` of equal size, and one for missing values."""
        code_groups = self._group_codes(bin_count)
        index_by_code = np.full(MISSING_BIN + 1, -1)
        for index, codes in enumerate(code_groups):
            index_by_code[codes] = index
        bin_indices = index_by_code[self.codes]
        conditions = [self.build_condition(codes) for codes in code_groups]
        observed = self.values[self.codes != MISSING_BIN]
        is_integer = self.dtype_kind in "iu" or is_integer_valued(observed)
        means = np.bincount(bin_indices, self.values) / np.bincount(bin_indices)
        labels = [_format_bin_label(condition, is_integer) for condition in conditions]
        axis = FeatureBins(
            title=self.name,
            labels=tuple(unify_separators(*labels)),
            positions=tuple(None if np.isnan(mean) else mean for mean in means.tolist()),
            are_dates=self.dtype_kind == "M",
        )
        return DisplayBins(axis, bin_indices, [condition.describe() for condition in conditions])

    def _group_codes(self, bin_count: int) -> list[Ints]:
        sizes = np.bincount(self.codes, minlength=MISSING_BIN + 1)[:MAX_BIN_COUNT]
        merged = np.floor((sizes.cumsum() - sizes / 2) / (sizes.sum() or 1) * bin_count)
        if len(self.bin_edges) < bin_count:
            merged = np.arange(MAX_BIN_COUNT, dtype=float)
        is_occupied = sizes > 0
        code_groups: list[Ints] = [
            np.flatnonzero((merged == index) & is_occupied)
            for index in np.unique(merged[is_occupied])
        ]
        if (self.codes == MISSING_BIN).any():
            code_groups.append(np.array([MISSING_BIN]))
        return code_groups


@dataclass(frozen=True, eq=False)
class CategoricalFeature:
    """A categorical feature, or a calendar field of a date. `codes` index `categories`."""

    name: str
    codes: Ints
    # None stands for missing values.
    categories: list[Value]
    # The calendar field, such as "weekday". A segment's condition cannot express one.
    cycle: str = ""

    @property
    def title(self) -> str:
        return f"the {self.cycle} of {self.name}" if self.cycle else self.name

    def build_condition(self, codes: Ints) -> Condition:
        return Condition(self.name, tuple(self.categories[code] for code in codes))

    @property
    def sizes(self) -> Ints:
        """The number of rows in each category."""
        return np.bincount(self.codes, minlength=len(self.categories))

    def list_frequent_codes(self, min_size: int) -> Ints:
        """Return the codes with `min_size` rows, or with as many as the largest category has."""
        sizes = self.sizes
        min_size = 0 if self.cycle else min(min_size, int(sizes.max()))
        return np.flatnonzero(sizes >= max(min_size, MIN_DISPLAYED_CATEGORY_SIZE))

    def merge_categories(self, displayed: Ints) -> DisplayBins:
        """Give each code in `displayed` a bin, and merge the others, if there are several."""
        labels = [format_value(self.categories[code]) for code in displayed]
        descriptions = [f"{self.title} is {label}" for label in labels]
        index_by_code = np.full(len(self.categories), -1)
        other_sizes = np.delete(self.sizes, displayed)
        other_count = np.count_nonzero(other_sizes)
        if other_count > 1 and other_sizes.sum() >= MIN_DISPLAYED_CATEGORY_SIZE:
            labels.append(f"{other_count:,} others")
            descriptions.append("")
            index_by_code[:] = len(displayed)
        index_by_code[displayed] = np.arange(len(displayed))
        axis = FeatureBins(self.title, tuple(labels), (None,) * len(labels), are_dates=False)
        return DisplayBins(axis, index_by_code[self.codes], descriptions)


BinnedFeature = NumericFeature | CategoricalFeature


def _format_bin_label(condition: Condition, is_integer: bool) -> str:
    """Return an axis label. That of an integer range ends at the last value that it includes."""
    if condition.values is not None:
        return format_value(condition.values[0])
    low, high = format_value(condition.low), format_value(condition.high)
    if condition.low is None:
        return "known" if condition.high is None else f"< {high}"
    if is_integer and isinstance(condition.high, int):
        high = format_value(condition.high - 1)
    return f"≥ {low}" if condition.high is None else f"{low} to {high}"
