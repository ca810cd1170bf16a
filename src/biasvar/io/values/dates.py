"""Conversion of a column of dates, which has one order of day, month and year."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from biasvar.data.values.dates import DATE_ORDERS, ISO_PATTERN, Dates, ParsedDate, parse_iso_dates
from biasvar.io.context import ReadContext
from biasvar.io.messages import quote_value
from biasvar.utils.errors import InputError
from biasvar.utils.option_syntax import format_option

_FIRST_FIELD = re.compile("[0-9]{1,2}([-/. ])[0-9]")


def convert_iso_dates(tokens: Sequence[str]) -> Dates | None:
    """Return the dates if all `tokens` are valid ISO 8601 dates. This is the fast path."""
    if not all(map(ISO_PATTERN.fullmatch, tokens)):
        return None
    values = parse_iso_dates(tokens)
    return None if np.isnat(values).any() else values


def find_separators(tokens: Sequence[str]) -> str:
    """Return the characters that follow a leading day or month, which depend on the locale."""
    return "".join(sorted({match[1] for token in tokens if (match := _FIRST_FIELD.match(token))}))


def select_best_orders(dates_by_order: Mapping[str, Dates]) -> dict[str, Dates]:
    """Return the entries of `dates_by_order` that have the fewest invalid dates."""
    invalid_counts = {order: np.isnat(values).sum() for order, values in dates_by_order.items()}
    min_count = min(invalid_counts.values())
    return {o: values for o, values in dates_by_order.items() if invalid_counts[o] == min_count}


def convert_dates(name: str, dates: Sequence[ParsedDate], context: ReadContext) -> Dates:
    """Return `dates` in the order that fits best, with NaT for those invalid in that order."""
    ambiguous = [date for date in dates if not date.is_explicit]
    orders = [context.dates] if context.dates else list(DATE_ORDERS) if ambiguous else ["dmy"]
    by_order = {order: parse_iso_dates([date.to_iso(order) for date in dates]) for order in orders}
    best, *tied_orders = select_best_orders(by_order)
    for tied_order in tied_orders:
        differs = by_order[best] != by_order[tied_order]
        if differs.any() and not np.isnat(by_order[best]).any():
            example = quote_value(dates[int(differs.argmax())].text)
            choices = " or ".join(format_option("dates", order) for order in (best, *tied_orders))
            raise InputError(
                f"In column {quote_value(name)}, {example} could be {DATE_ORDERS[best]} or "
                f"{DATE_ORDERS[tied_order]}. Give the order: {choices}."
            )
    if ambiguous and not context.dates:
        context.add_note(
            "date_order", f"Dates in {quote_value(name)} were read {DATE_ORDERS[best]}."
        )
    if ambiguous:
        separators = find_separators([date.text for date in ambiguous])
        context.record_format(name, {"date_order": best, "date_separator": separators})
    return _resolve_century(name, dates, by_order[best], context)


def _resolve_century(
    name: str, dates: Sequence[ParsedDate], values: Dates, context: ReadContext
) -> Dates:
    """Keep two-digit years contiguous, so that 63 to 71 is not split into 2063 and 1971."""
    years = values.astype("datetime64[Y]").astype(np.int64) + 1970
    if not (((years > 2058) & (years <= 2068)).any() and ((years >= 1969) & (years < 1979)).any()):
        return values
    is_short = np.array([str(y) not in date.text for y, date in zip(years, dates, strict=True)])
    used = np.unique([1999, *years[is_short & (years >= 2000)], 2069])
    first = used[np.diff(used).argmax() + 1]
    if not (is_late := is_short & (years >= first)).any():
        return values
    context.add_note(
        "century", f"Two-digit years in {quote_value(name)} were read as one unbroken span."
    )
    earlier = np.asarray(pd.DatetimeIndex(values) - pd.DateOffset(years=100), values.dtype)
    return np.where(is_late, earlier, values)
