"""Parse dates and periods from text, and infer their order of day, month and year."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
ISO_PATTERN = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9:.]+(?:Z|[-+][0-9:]+)?)?")
# Listed here, because the names in the calendar module depend on the locale.
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_DATE_PATTERN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?P<first>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<separator>[-/ ]|[.,] ?)"
    r"(?:(?P<second>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/ ]|[.,] ?))?"
    r"(?P<last>[0-9]{1,4}|[a-z]{3,9})"
    r"(?:(?:t|,? +)(?P<hour>[0-9]{1,2})(?P<minutes>:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?)"
    r"\s?(?P<meridiem>[ap]m)? ?(?P<zone>z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_YEAR = r"(?P<year>[12][0-9]{3})"
_PERIOD_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}[-/ ]?(?P<kind>[QMW])(?P<number>[0-9]{{1,2}})",
        rf"(?P<kind>Q)(?P<number>[1-4])[-/ ]{_YEAR}",
    )
]
# pandas writes a week as its first and last day.
_WEEK_SPAN = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})/[0-9]{4}-[0-9]{2}-[0-9]{2}")
# Matches only before the time of day, whose fraction or offset may have four digits too.
_FULL_YEAR = re.compile("^[^:]*[0-9]{4}")
_ZONE = re.compile(r":[0-9.]+ ?(?:[ap]m ?)?(z|utc|gmt|[-+][0-9:]+)$", re.IGNORECASE)
Dates = NDArray[np.datetime64]


class ParsedDate(NamedTuple):
    text: str
    iso_by_order: dict[str, str]  # the date in ISO 8601, under each valid order
    is_explicit: bool  # whether a month name or a leading year determines the order

    def to_iso(self, order: str) -> str:
        """Return the date in ISO 8601, or "" if the text is not a date in this order."""
        default = next(iter(self.iso_by_order.values())) if self.is_explicit else ""
        return self.iso_by_order.get(order, default)


def parse_date(text: str) -> ParsedDate | None:
    """Parse `text` under every order of day, month and year. Return None if none is valid."""
    match = _DATE_PATTERN.fullmatch(text.lower())
    if not match:
        return None
    first, separator, second, last, hour, minutes, meridiem, zone = match.groups("")
    time_suffix = _format_time(hour, minutes, meridiem, zone) if hour else ""
    has_month_name = first.isalpha() or second.isalpha()
    iso_by_order = {}
    for order, (year, month, day) in _list_field_orders(first, second, last, separator).items():
        month_number = int(month) if month.isdigit() else _MONTHS.get(month, 0)
        if not (year.isdigit() and day.isdigit() and len(day) <= 2 and 1 <= month_number <= 12):
            continue
        # 1.2.10 is a version, and 1 2 10 a list.
        if len(year) == 2 and (has_month_name or separator in "-/" or len(day + month) == 4):
            year = ("20" if year < "69" else "19") + year
        if len(year) == 4 and year >= "1000" and 1 <= int(day) <= 31:
            iso_by_order[order] = f"{year}-{month_number:02}-{int(day):02}{time_suffix}"
    is_explicit = has_month_name or len(first) == 4 or not second
    return ParsedDate(text, iso_by_order, is_explicit) if iso_by_order else None


def _list_field_orders(
    first: str, second: str, last: str, separator: str
) -> dict[str, tuple[str, str, str]]:
    """Return (year, month, day) under each possible order. Two fields are a month and a year."""
    if second:
        return {
            "dmy": (last, second, first),
            "mdy": (last, first, second),
            "ymd": (first, second, last),
        }
    if len(first) == 4 and (last.isalpha() or (len(last) == 2 and separator in "-/")):
        return {"ymd": (first, last, "1")}
    is_named_month = first.isalpha() and (len(last) == 4 or separator == "-")  # Jan 2001, Jan-01
    is_numbered_month = len(first) == 2 and len(last) == 4 and separator in "-/"
    return {"mdy": (last, first, "1")} if is_named_month or is_numbered_month else {}


def _format_time(hour: str, minutes: str, meridiem: str, zone: str) -> str:
    hours = int(hour) % 12 + 12 * (meridiem == "pm") if meridiem else int(hour)
    return f"T{hours:02}{minutes}{'' if zone.isalpha() else zone}"


def parse_period_start(text: str) -> date | None:
    """Return the first day of a quarter, month or week such as 2020Q1, 2020M01 or 2020-W05."""
    try:
        if span := _WEEK_SPAN.fullmatch(text):
            return date.fromisoformat(span[1])
        match = _PERIOD_PATTERNS[0].fullmatch(text) or _PERIOD_PATTERNS[1].fullmatch(text)
        if not match:
            return None
        year, kind, number = int(match["year"]), match["kind"].upper(), int(match["number"])
        if kind == "W":
            return date.fromisocalendar(year, number, 1)
        return date(year, 3 * number - 2 if kind == "Q" else number, 1)
    except ValueError:
        return None


def is_month_day_format(texts: Sequence[str]) -> bool:
    """Return whether the numbers in texts such as Jan-01 are days of the month, and not years."""
    if not all(re.fullmatch("[A-Za-z]+-[0-9]{2}", text) for text in texts):
        return False
    suffixes = [int(text[-2:]) for text in texts]
    months = {text[:-3] for text in texts}
    return 1 <= min(suffixes) <= max(suffixes) <= 31 and len(set(suffixes)) > 2 * len(months)


def parse_iso_dates(texts: Iterable[str]) -> Dates:
    """Parse ISO 8601 texts. Times with an offset become UTC, and invalid dates become NaT."""
    parsed = pd.to_datetime(list(texts), format="ISO8601", errors="coerce", utc=True)
    return np.asarray(parsed.tz_localize(None), dtype="datetime64[us]")


def get_zone_kind(text: object) -> str:
    """Return the kind of time zone that ends `text`: "utc", "offset", or "" if there is none."""
    if not (match := _ZONE.search(str(text))):
        return ""
    return "offset" if re.search("[1-9]", match[1]) else "utc"


def parse_dates(values: Iterable[object], order: str) -> Dates:
    """Parse dates or periods in this order of day, month and year. Other values become NaT."""
    return parse_iso_dates(_to_iso(str(value), order) for value in values)


def move_to_nearest_century(dates: Dates, texts: Iterable[object], anchor: np.datetime64) -> Dates:
    """Move each date whose text has a two-digit year to within 50 years of `anchor`."""
    has_short_year = np.array([not _FULL_YEAR.search(str(text)) for text in texts], bool)
    centuries = np.round((anchor - dates) / np.timedelta64(36_525, "D"))
    moved = dates.copy()
    for count in np.unique(centuries[has_short_year & np.isfinite(centuries)]):
        rows = has_short_year & (centuries == count)
        moved[rows] = pd.DatetimeIndex(dates[rows]) + pd.DateOffset(years=100 * int(count))
    return moved


def infer_date_order(texts: Sequence[str]) -> str | None:
    """Return the order in which all `texts` are dates; None if there is none or it is ambiguous."""
    orders = [order for order in DATE_ORDERS if all(_to_iso(text, order) for text in texts)]
    parsed = {order: parse_dates(texts, order) for order in orders}
    valid_orders = [order for order in orders if not np.isnat(parsed[order]).any()]
    if not valid_orders or is_month_day_format(texts):
        return None
    first, *others = valid_orders
    return first if all(np.array_equal(parsed[order], parsed[first]) for order in others) else None


# Every fit parses the same values again.
@lru_cache(maxsize=2**17)
def _to_iso(text: str, order: str) -> str:
    if ISO_PATTERN.fullmatch(text := text.strip()):
        return text
    if parsed := parse_date(text):
        return parsed.to_iso(order)
    return str(parse_period_start(text) or "")
