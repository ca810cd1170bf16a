"""Learning the bins of a table's features, and applying them to that table or to another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile, profile_columns
from biasvar.data.containers import (
    extract_columns,
    extract_local_times,
    get_column_names,
    is_sparse,
)
from biasvar.data.values.operations import as_numbers, factorize, is_missing
from biasvar.diagnostics.error_analysis.binned_features import (
    MAX_BIN_COUNT,
    MISSING_BIN,
    SECONDS_PER_DAY,
    BinnedFeature,
    CategoricalFeature,
    NumericFeature,
)
from biasvar.models.blend.screening import select_densest_columns
from biasvar.results.error_patterns import Value
from biasvar.utils.arrays import Array, Floats, Ints, Table
from biasvar.utils.errors import InputError, format_list

_EDGE_QUANTILES = np.array([0.02, *np.arange(1, 20) / 20, 0.98])
# A bin edge may move past this fraction of the rows to reach a round number.
QUANTILE_TOLERANCE = 0.012

# The categories of each calendar field, and the span in days that dates need to be binned by it.
_CALENDAR_CATEGORIES = {
    "hour": tuple(f"{hour}:00" for hour in range(0, 24, 2)),
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
_MIN_CALENDAR_SPANS = {"hour": 3, "weekday": 21, "month": 500}


class TableBinner:
    """Bins every usable feature of a table, so that a code means the same in any later table.

    Features that are constant in the fitted table are omitted. A date also gives its calendar
    fields. Of a sparse table, only the densest columns are used.

    Parameters
    ----------
    columns
        The profile of each column. By default, `fit` infers them.
    """

    def __init__(self, columns: Sequence[ColumnProfile] | None = None) -> None:
        self.columns = columns

    def fit(self, X: Table) -> Self:
        """Learn the bin edges and categories of `X`."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Table) -> list[BinnedFeature]:
        """Learn the bins of `X`, and return its binned features."""
        self.column_names_ = list(get_column_names(X))
        self.columns_ = self._select_columns(X)
        self.binners_: list[tuple[int, FeatureBinner]] = []
        features = []
        for index, values in self._extract_values(X).items():
            for binner in self._fit_column(index, values):
                feature = binner.transform(values)
                if feature.codes.min() < feature.codes.max():
                    self.binners_.append((index, binner))
                    features.append(feature)
        return features

    def transform(self, X: Table) -> list[BinnedFeature]:
        """Bin `X`, which must have the columns of the fitted table in the same order."""
        if (names := list(get_column_names(X))) != self.column_names_:
            raise InputError(
                f"X has the columns {format_list(names)}, but the bins were fitted to "
                f"{format_list(self.column_names_)}."
            )
        values_by_index = self._extract_values(X)
        return [binner.transform(values_by_index[index]) for index, binner in self.binners_]

    def _select_columns(self, X: Table) -> dict[int, ColumnProfile | None]:
        """Return the profiles of the columns to bin, by index. Sparse columns have none."""
        if is_sparse(X):
            return dict.fromkeys(select_densest_columns(X).tolist())
        columns = profile_columns(X) if self.columns is None else self.columns
        return {index: column for index, column in enumerate(columns) if column.is_usable}

    def _extract_values(self, X: Table) -> dict[int, Array]:
        if is_sparse(X):
            arrays = extract_columns(X[:, list(self.columns_)])
            return {index: a.astype(float) for index, a in zip(self.columns_, arrays, strict=True)}
        values_by_index = {}
        for index, values in enumerate(extract_columns(X)):
            if (column := self.columns_.get(index)) is not None:
                local = extract_local_times(X, index) if column.role == "date" else None
                values_by_index[index] = column.parse_values(values) if local is None else local
            elif index in self.columns_:
                values_by_index[index] = values.astype(float)
        return values_by_index

    def _fit_column(self, index: int, values: Array) -> Iterator[FeatureBinner]:
        column = self.columns_[index]
        name = column.name if column else self.column_names_[index]
        if column and column.role == "category":
            yield CategoryBinner.fit(name, values)
        elif as_numbers(values) is not None:
            yield NumericBinner.fit(name, values)
            yield from fit_calendar_binners(name, values)


@dataclass(frozen=True, eq=False)
class NumericBinner:
    """Quantile bins with round edges. The first and last bins are unbounded."""

    name: str
    dtype_kind: str
    bin_edges: Floats

    @classmethod
    def fit(cls, name: str, values: Array) -> NumericBinner:
        numbers = _to_finite_numbers(name, values)
        bin_edges = _compute_bin_edges(np.sort(numbers[~np.isnan(numbers)]))
        if values.dtype.kind in "mM":  # conditions give times to the second
            bin_edges = np.unique((bin_edges * SECONDS_PER_DAY).round() / SECONDS_PER_DAY)
        return cls(name, values.dtype.kind, bin_edges)

    def transform(self, values: Array) -> NumericFeature:
        numbers = _to_finite_numbers(self.name, values)
        codes = np.searchsorted(self.bin_edges, numbers, "right")
        codes[np.isnan(numbers)] = MISSING_BIN
        return NumericFeature(self.name, numbers, self.dtype_kind, self.bin_edges, codes)


@dataclass(frozen=True, eq=False)
class CategoryBinner:
    """A bin for each category, the most frequent first. Unseen categories get further codes."""

    name: str
    categories: tuple[Value, ...]

    @classmethod
    def fit(cls, name: str, values: Array) -> CategoryBinner:
        codes, categories = _factorize_categories(values)
        by_size = np.argsort(-np.bincount(codes), kind="stable")
        return cls(name, tuple(dict.fromkeys(categories[code] for code in by_size)))

    def transform(self, values: Array) -> CategoricalFeature:
        codes, categories = _factorize_categories(values)
        all_categories = list(dict.fromkeys([*self.categories, *categories]))
        code_by_category = {category: code for code, category in enumerate(all_categories)}
        new_codes = np.array([code_by_category[category] for category in categories], int)
        return CategoricalFeature(self.name, new_codes[codes], all_categories)


@dataclass(frozen=True, eq=False)
class CalendarBinner:
    """A bin for each value of a date's "hour" (in pairs), "weekday" or "month"."""

    name: str
    cycle: str

    def transform(self, values: Array) -> CategoricalFeature:
        days = _to_finite_numbers(self.name, values)
        codes = self._compute_codes(np.nan_to_num(days))
        categories: list[Value] = list(_CALENDAR_CATEGORIES[self.cycle])
        if (is_nan := np.isnan(days)).any():
            codes[is_nan] = len(categories)
            categories.append(None)
        return CategoricalFeature(self.name, codes, categories, self.cycle)

    def _compute_codes(self, days: Floats) -> Ints:
        if self.cycle == "hour":
            return np.asarray((days % 1 * 12 + 1e-9).astype(int) % 12)
        day_numbers = np.floor(days).astype(int)
        if self.cycle == "weekday":
            return np.asarray((day_numbers + 3) % 7)  # 1970-01-01 was a Thursday
        months = day_numbers.astype("datetime64[D]").astype("datetime64[M]")
        return np.asarray(months.astype(int) % 12)


FeatureBinner = NumericBinner | CategoryBinner | CalendarBinner


def fit_calendar_binners(name: str, values: Array) -> list[CalendarBinner]:
    if values.dtype.kind != "M" or np.isnan(days := _to_finite_numbers(name, values)).any():
        return []
    span = np.ptp(np.floor(days))
    return [CalendarBinner(name, cycle) for cycle, s in _MIN_CALENDAR_SPANS.items() if span >= s]


def _to_finite_numbers(name: str, values: Array) -> Floats:
    """Convert `values` to floats, with dates in days and NaN for infinite values."""
    if (numbers := as_numbers(values)) is None:
        raise InputError(f"Column {name} is not numeric, as it was when the bins were fitted.")
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _factorize_categories(values: Array) -> tuple[Ints, list[Value]]:
    """Return codes, and the categories as values that JSON can hold, with None for missing."""
    codes, distinct = factorize(values)
    scalars = (item.item() if isinstance(item, np.generic) else item for item in distinct.tolist())
    return codes, [
        None if is_na else scalar if isinstance(scalar, str | int | float) else str(scalar)
        for scalar, is_na in zip(scalars, is_missing(distinct), strict=True)
    ]


def _compute_bin_edges(sorted_values: Floats) -> Floats:
    """Return round numbers near `_EDGE_QUANTILES`, or between each two of a few distinct values."""
    starts = np.flatnonzero(np.diff(sorted_values)) + 1
    if len(starts) < MAX_BIN_COUNT:
        return _find_round_numbers(sorted_values[starts - 1], sorted_values[starts])
    ranks = _EDGE_QUANTILES * len(sorted_values)
    tolerance = QUANTILE_TOLERANCE * len(sorted_values)
    after = np.searchsorted(starts, ranks).clip(1, len(starts) - 1)
    nearest = after - (ranks - starts[after - 1] < starts[after] - ranks)
    first = np.minimum(np.searchsorted(starts, ranks - tolerance), nearest)
    last = np.maximum(np.searchsorted(starts, ranks + tolerance) - 1, nearest)
    low, high = sorted_values[starts[first] - 1], sorted_values[starts[last]]
    return np.unique(_find_round_numbers(low, high))


def _find_round_numbers(low: Floats, high: Floats) -> Floats:
    """Return the number with the fewest significant digits in each interval (low, high]."""
    roundest = high.copy()
    middle = low / 2 + high / 2
    power = np.floor(np.log10(high / 2 - low / 2 + 1e-300)).clip(-20, 300)
    for step in (1, 5, 10, 50, 100, 1000):
        for rounding in (np.floor, np.ceil):
            digits = rounding(middle / 10**power / step) * step
            # Dividing by an integer gives the same float as the decimal literal does.
            candidates = np.where(power < 0, digits / 10**-power, digits * 10**power) + 0.0
            roundest = np.where((low < candidates) & (candidates <= high), candidates, roundest)
    return roundest
