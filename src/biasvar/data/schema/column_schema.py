"""The schema of one column: its type, its range or categories, and its anomaly checks."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from biasvar.data.columns.identifiers import is_named_like_time, split_words
from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import extract_values
from biasvar.data.schema.anomalies import Anomaly, AnomalyKind
from biasvar.data.schema.converters import Converter, LabelConverter, build_converter
from biasvar.data.schema.ranges import ValueRange
from biasvar.data.values.operations import as_numbers, factorize, is_missing
from biasvar.utils.arrays import Array, Floats

# The minimum distance from the training range to a plausible limit, in widths of that range.
MIN_FEATURE_MARGIN = 1.0
MIN_TIME_MARGIN = 5.0
MAX_ROW_SCALE = 30.0
MIN_TIME_STEPS = 10
_PERIOD_WORDS = {"period", "qtr", "quarter", "yr"}


@dataclass(frozen=True, eq=False)
class ColumnSchema:
    profile: ColumnProfile
    converter: Converter
    # Values to convert to NaN.
    missing_codes: tuple[float, ...]
    is_time: bool
    has_infinities: bool = False
    value_range: ValueRange | None = None
    # The minimum and the maximum, in the training dtype.
    extremes: tuple[Any, Any] = (None, None)
    categories: frozenset[Hashable] | None = None
    fill_value: Any = ""
    # Values that are never anomalies, because the estimator treats them as missing.
    sentinels: tuple[float, ...] = ()

    @classmethod
    def from_series(
        cls,
        series: pd.Series[Any],
        profile: ColumnProfile,
        missing_codes: tuple[float, ...],
        is_time: bool,
    ) -> Self:
        converter = build_converter(series, profile)
        schema = cls(profile, converter, missing_codes, is_time)
        values = extract_values(series)
        numbers = None if profile.role == "category" else as_numbers(profile.parse_values(values))
        if numbers is not None and np.isfinite(numbers).any():
            return schema._with_range(series, numbers)
        if profile.role in ("category", "constant") and type(converter) is not Converter:
            return schema._with_categories(values)
        return schema

    def _with_range(self, series: pd.Series[Any], numbers: Floats) -> Self:
        rows = np.flatnonzero(np.isfinite(numbers))
        rows = rows[np.argsort(numbers[rows])]
        minimum, median, maximum = series.iloc[rows[[0, len(rows) // 2, -1]]]
        margin = MIN_TIME_MARGIN if self.is_time else MIN_FEATURE_MARGIN
        return replace(
            self,
            has_infinities=bool(np.isinf(numbers).any()),
            value_range=ValueRange.from_values(numbers[rows], margin),
            extremes=(minimum, maximum),
            fill_value=median,
        )

    def _with_categories(self, values: Array) -> Self:
        codes, categories = factorize(values[~is_missing(values)])
        mode = categories[np.bincount(codes).argmax()]
        return replace(self, categories=frozenset(categories), fill_value=mode)

    @property
    def is_passthrough_number(self) -> bool:
        """Whether `convert` leaves every value of the training dtype unchanged."""
        dtype = self.converter.dtype
        is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
        return is_numeric and not (self.missing_codes or self.sentinels)

    @property
    def passthrough_labels(self) -> frozenset[Any]:
        """The labels of a string column that pass unchanged, and without an anomaly."""
        converter = self.converter
        if not isinstance(converter, LabelConverter) or self.missing_codes or self.value_range:
            return frozenset()
        # Equal categorical dtypes can differ in their codes.
        is_plain = converter.are_strings and not isinstance(converter.dtype, pd.CategoricalDtype)
        return converter.categories if is_plain else frozenset()

    def convert(self, series: pd.Series[Any]) -> pd.Series[Any]:
        """Convert `series` to the training type. Labels stay objects until `cast_labels`."""
        series = self.converter.convert(series)
        return series.mask(series.isin(self.missing_codes)) if self.missing_codes else series

    def cast_labels(self, series: pd.Series[Any]) -> pd.Series[Any]:
        """Cast labels to the training dtype. A categorical loses unseen ones, so call this last."""
        if not isinstance(self.converter, LabelConverter):
            return series
        if isinstance(dtype := self.converter.dtype, pd.CategoricalDtype):
            series = series.where(series.isin(dtype.categories))
        return series.astype(dtype)

    def get_values(self, series: pd.Series[Any]) -> Array:
        """Return a converted column as floats if there is a `value_range`, and else as labels."""
        values = extract_values(series)
        numbers = as_numbers(self.profile.parse_values(values)) if self.value_range else None
        if numbers is None:
            return values
        exempt = (*self.sentinels, *[np.inf, -np.inf] * self.has_infinities)
        return np.where(np.isin(numbers, exempt), np.nan, numbers) if exempt else numbers

    def find_anomalies(self, values: Array, row_scales: Floats) -> list[Anomaly]:
        return [
            Anomaly(self.profile.name, kind, mask, replacement)
            for kind, mask, replacement in self._compute_masks(values, row_scales)
            if mask.any()
        ]

    def compute_scales(self, values: Array) -> Floats:
        """Compute the larger of the two tails' `Tail.compute_scales` for each value."""
        if (bounds := self.value_range) is None:
            return np.ones(len(values))
        lower, upper = bounds.lower.compute_scales(values), bounds.upper.compute_scales(values)
        return np.asarray(np.maximum(lower, upper))

    def compute_horizons(self, values: Array) -> Floats:
        """Compute each time's distance from the training period, in lengths of that period."""
        if not self.is_time or (bounds := self.value_range) is None or not bounds.width:
            return np.zeros(len(values))
        distances: Floats = np.abs(values - values.clip(bounds.minimum, bounds.maximum))
        return np.where(distances <= MIN_TIME_MARGIN * bounds.width, distances / bounds.width, 0.0)

    def _compute_masks(
        self, values: Array, row_scales: Floats
    ) -> Iterator[tuple[AnomalyKind, Array, Any]]:
        is_absent = is_missing(values)
        if not self.profile.missing_count:
            yield "missing", is_absent, self.fill_value
        if self.categories is not None:
            codes, distinct = factorize(values)
            is_unseen = np.array([label not in self.categories for label in distinct])[codes]
            yield "unseen", is_unseen & ~is_absent, self.fill_value
        if (bounds := self.value_range) is None:
            return
        is_low = values < bounds.lower.get_limit(row_scales)
        is_high = values > bounds.upper.get_limit(row_scales)
        minimum, maximum = self.extremes
        yield "implausible", is_low, minimum
        yield "implausible", is_high, maximum
        yield "outside", (values < bounds.minimum) & ~is_low, minimum
        yield "outside", (values > bounds.maximum) & ~is_high, maximum


def is_time_column(series: pd.Series[Any], profile: ColumnProfile) -> bool:
    """Return whether the column holds dates, is named like a time, or increases with the rows."""
    if profile.role == "date" or is_named_like_time(profile.name):
        return True
    if _PERIOD_WORDS.intersection(split_words(profile.name)):
        return True
    has_many_steps = profile.role == "number" and profile.distinct_count >= MIN_TIME_STEPS
    return has_many_steps and series.is_monotonic_increasing


def compute_row_scales(values: Mapping[ColumnSchema, Array], row_count: int) -> Floats:
    """Compute each row's second largest `compute_scales` over the columns.

    A data entry error affects one column. A row that is extreme in two is probably genuine.
    """
    largest, second_largest = np.ones(row_count), np.ones(row_count)
    for column, column_values in values.items():
        scales = column.compute_scales(column_values)
        second_largest = np.clip(scales, second_largest, largest)
        largest = np.maximum(largest, scales)
    return np.minimum(second_largest, MAX_ROW_SCALE)
