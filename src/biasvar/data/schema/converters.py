"""Convert a column of new rows to the type that it had in the training table."""

import warnings
from collections import Counter
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.columns.similar_labels import normalize_label_text
from biasvar.data.containers import extract_values
from biasvar.data.values.dates import (
    Dates,
    get_zone_kind,
    infer_date_order,
    move_to_nearest_century,
    parse_date,
    parse_dates,
)
from biasvar.data.values.operations import (
    MISSING_MARKERS,
    as_numbers,
    factorize,
    is_missing,
    is_text,
)
from biasvar.utils.arrays import Array
from biasvar.utils.errors import InputError

BOOLEAN_WORDS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
BOOLEAN_WORDS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
# What a missing label becomes after `astype(str)`, or in a web form.
_MISSING_LABELS = {"", "nan", "None", "<NA>"}
FORMAT_SAMPLE_SIZE = 200
MAX_NUMERIC_LABELS = 20


@dataclass(frozen=True, eq=False)
class Converter:
    """The identity conversion. A subclass converts values to `dtype`, or raises `InputError`."""

    name: str
    dtype: Any

    def convert(self, series: pd.Series[Any]) -> pd.Series[Any]:
        return series

    def _build_error(self, expected: str, value: object, remedy: str = "Correct it.") -> InputError:
        return InputError(
            f"Column {self.name} holds {expected} in the training table, but the new rows have "
            f"{str(value)[:60]!r}. {remedy}"
        )

    def _check_parsed(self, values: pd.Series[Any], parsed: Any, expected: str) -> None:
        if (is_unparsed := np.asarray(pd.isna(parsed)) & values.notna().to_numpy()).any():
            raise self._build_error(expected, values[is_unparsed].iloc[0])


@dataclass(frozen=True, eq=False)
class NumberConverter(Converter):
    # Whether the training table held the numbers as text.
    is_text: bool = False
    # Whether that text has so few values that it may be labels, such as the grades "9" to "12".
    may_be_labels: bool = False

    def convert(self, series: pd.Series[Any]) -> pd.Series[Any]:
        if series.dtype == self.dtype and series.dtype.kind != "O":
            return series
        values = series if series.dtype.kind in "biuf" else _mask_missing_markers(series)
        numbers = pd.to_numeric(values, errors="coerce")
        if self.may_be_labels:  # any other label is an unseen one
            series = series.mask(numbers.isna())
        else:
            self._check_parsed(values, numbers, "numbers")
        if self.is_text:
            return series.astype(object).map(str, na_action="ignore")
        if self.dtype.kind in "iuf":
            with suppress(TypeError, ValueError), np.errstate(all="ignore"):
                cast = numbers.astype(self.dtype)
                if self.dtype.kind == "f" or (cast == numbers)[numbers.notna()].all():
                    return cast
        return numbers.astype(float)


class BooleanConverter(Converter):
    def convert(self, series: pd.Series[Any]) -> pd.Series[Any]:
        if series.dtype == self.dtype and series.dtype.kind == "b":
            return series
        values = _mask_missing_markers(series)
        booleans = values.map(lambda value: BOOLEAN_WORDS.get(str(value).strip().lower(), np.nan))
        self._check_parsed(values, booleans, "booleans")
        # numpy's bool has no missing value.
        return booleans.astype(float if self.dtype == np.bool_ and booleans.hasnans else self.dtype)


class DurationConverter(Converter):
    def convert(self, series: pd.Series[Any]) -> pd.Series[Any]:
        if (array := extract_values(series)).dtype.kind == "m":
            return series if series.dtype == self.dtype else pd.Series(array, series.index)
        values = _mask_missing_markers(series)
        # pandas would read a bare number as nanoseconds.
        texts = values.astype(str).where(pd.to_numeric(values, errors="coerce").isna())
        durations = pd.to_timedelta(texts, errors="coerce")
        self._check_parsed(values, durations, "durations")
        return durations


@dataclass(frozen=True, eq=False)
class DateConverter(Converter):
    # Two-digit years take the century nearest to this date.
    median: np.datetime64
    # The order of day, month and year, if the training table's text depended on it.
    date_order: str | None = None
    # The `strftime` format, if the training table held the dates as text; "" if none matches it.
    text_format: str | None = None

    @classmethod
    def from_series(cls, series: pd.Series[Any], profile: ColumnProfile) -> Self:
        array = extract_values(series)
        dates = profile.parse_values(array)
        is_known = ~np.isnat(dates)
        median = np.sort(dates[is_known])[is_known.sum() // 2]
        if array.dtype.kind == "M":
            return cls(profile.name, series.dtype, median)
        texts = [str(value).strip() for value in pd.unique(array[is_known])[:FORMAT_SAMPLE_SIZE]]
        is_ordered = any(date and not date.is_explicit for date in map(parse_date, texts))
        order = profile.date_order if is_ordered else None
        return cls(
            profile.name, series.dtype, median, order, _infer_format(texts, profile.date_order)
        )

    def convert(self, series: pd.Series[Any]) -> pd.Series[Any]:
        array = extract_values(series)
        if array.dtype.kind == "M" and series.dtype == self.dtype and self.text_format is None:
            return series
        if array.dtype.kind == "M":
            dates = pd.Series(array, series.index)
            is_utc = np.array([getattr(date, "tzinfo", None) is not None for date in series], bool)
        else:
            codes, texts = factorize(_mask_missing_markers(series).to_numpy())
            dates = pd.Series(self._parse_texts(texts)[codes], series.index)
            is_utc = np.array([bool(get_zone_kind(text)) for text in texts])[codes]
        # Without a format to reproduce, text that parses as in training is passed through.
        if self.text_format == "" and array.dtype.kind != "M":
            training_order_dates = parse_dates(array, self.date_order or "ymd")
            if np.array_equal(dates, training_order_dates, equal_nan=True):
                return series
        return pd.Series(self._cast_dates(dates, is_utc))

    def _cast_dates(self, dates: Any, is_utc: Array) -> Any:
        """Cast naive `dates`, which are local times except where `is_utc`, to the training type."""
        if self.text_format is not None:
            return dates.dt.strftime(self.text_format or "%Y-%m-%d %H:%M:%S")
        if isinstance(self.dtype, pd.PeriodDtype):
            return dates.dt.to_period(self.dtype.freq)
        if (timezone := getattr(self.dtype, "tz", None)) is not None:
            is_dst = np.ones(len(dates), bool)
            local = dates.dt.tz_localize(timezone, is_dst, "shift_forward")
            return local.mask(is_utc, dates.dt.tz_localize("UTC").dt.tz_convert(timezone))
        return dates.astype(self.dtype)

    def _parse_texts(self, values: Array) -> Dates:
        is_known = ~is_missing(values)
        texts = list(map(str, values[is_known]))
        order = self.date_order
        if order is None or np.isnat(parse_dates(texts, order)).any():
            order = infer_date_order(texts) if texts else "ymd"
        if order is None:
            example = next((text for text in texts if not parse_date(text)), texts[0])
            remedy = "Write its dates as 2011-02-13, or convert them with pandas.to_datetime."
            raise self._build_error("dates", example, remedy)
        return move_to_nearest_century(parse_dates(values, order), values, self.median)


@dataclass(frozen=True, eq=False)
class LabelConverter(Converter):
    """Maps each label to its spelling in the training table. Unseen labels are unchanged."""

    categories: frozenset[Hashable]
    # Keyed by `normalize_label`, without the keys that several categories share.
    categories_by_key: Mapping[Hashable, Hashable]
    are_strings: bool

    @classmethod
    def from_categories(cls, name: str, dtype: Any, categories: Array) -> Self:
        keys = list(map(normalize_label, categories))
        counts = Counter(keys)
        by_key = {
            key: label for key, label in zip(keys, categories, strict=True) if counts[key] < 2
        }
        are_strings = all(isinstance(label, str) for label in categories)
        return cls(name, dtype, frozenset(categories), by_key, are_strings)

    def convert(self, series: pd.Series[Any]) -> pd.Series[Any]:
        codes, distinct = factorize(series.to_numpy(object))
        labels = np.fromiter(map(self._match_label, distinct), object, len(distinct))
        is_type_mismatch = self.are_strings and as_numbers(extract_values(series)) is not None
        if is_type_mismatch and self.categories and series.notna().any():
            has_numbers = any(isinstance(key, Decimal) for key in self.categories_by_key)
            if not has_numbers and self.categories.isdisjoint(labels):
                raise self._build_error("text", series.dropna().iloc[0])
        return pd.Series(labels[codes], series.index, object)

    def _match_label(self, label: Any) -> Hashable:
        if label is None or pd.isna(label):
            return np.nan
        if isinstance(label, str) and label in self.categories:
            return label
        if (key := normalize_label(label)) in self.categories_by_key:
            return self.categories_by_key[key]
        if self.categories and label in _MISSING_LABELS:
            return np.nan
        return str(label) if self.are_strings else label


def normalize_label(label: object) -> Hashable:
    """Return a key that ignores case, spacing, a trailing full stop and number formatting."""
    text = normalize_label_text(label)
    with suppress(InvalidOperation):
        if (number := Decimal(text)).is_finite():
            return number
    return text


def build_converter(series: pd.Series[Any], profile: ColumnProfile) -> Converter:
    """Build the converter for the training column `series`."""
    name, dtype, array = profile.name, series.dtype, extract_values(series)
    known = array[~is_missing(array)]
    inferred = pd.api.types.infer_dtype(known)
    if isinstance(dtype, pd.CategoricalDtype):
        return LabelConverter.from_categories(name, dtype, dtype.categories.to_numpy(object))
    if not len(known):
        return Converter(name, dtype)
    if inferred == "boolean":
        return BooleanConverter(name, dtype)
    if profile.role == "date" or array.dtype.kind == "M":
        return DateConverter.from_series(series, profile)
    if array.dtype.kind == "m":
        return DurationConverter(name, dtype)
    if profile.role == "number" or array.dtype.kind in "iuf":
        may_be_labels = is_text(known) and profile.distinct_count <= MAX_NUMERIC_LABELS
        return NumberConverter(name, dtype, is_text(known), may_be_labels)
    if not all(isinstance(value, Hashable) for value in known):
        return Converter(name, dtype)
    # A pickled model must not disclose free text or IDs.
    categories = known[:0] if profile.role in ("text", "id") else pd.unique(known.astype(object))
    return LabelConverter.from_categories(name, dtype, categories)


def _mask_missing_markers(series: pd.Series[Any]) -> pd.Series[Any]:
    values = series.astype(object)
    is_marker = values.map(lambda value: str(value).strip().lower() in MISSING_MARKERS)
    return values.mask(is_marker.astype(bool) | values.isna())


def _infer_format(texts: list[str], order: str) -> str:
    """Return the `strftime` format that reproduces `texts`, or "" if there is none."""
    dates = pd.DatetimeIndex(parse_dates(texts, order))
    for dayfirst in (False, True):
        with warnings.catch_warnings(action="ignore"):
            guess = pd.tseries.api.guess_datetime_format(texts[0], dayfirst=dayfirst)
        if guess and dates.strftime(guess).tolist() == texts:
            return guess
    return ""
