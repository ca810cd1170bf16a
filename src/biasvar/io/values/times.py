"""Parsing of durations and times of day to seconds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SECONDS_PER_DAY = 86_400
HOURS_AND_MINUTES = "hours and minutes"
MINUTES_AND_SECONDS = "minutes and seconds"
_TIME = re.compile(
    # By default, Excel displays a duration over 24 hours as a day of January 1900.
    r"(?:(?P<days>-?[0-9]{1,7}) days?,? ?|1900-01-(?P<excel_days>[0-9]{2}) )?"
    r"(?:(?P<sign>[-+])?(?P<first>[0-9]{1,7}):(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?"
    r"(?P<fraction>[.,][0-9]+)?\s?(?P<half>[ap]\.?m\.?)?)?",
    re.IGNORECASE,
)


class ParsedTime(NamedTuple):
    seconds: float
    is_ambiguous: bool  # 13:45 may be hours and minutes, or minutes and seconds
    is_excel_day: bool


def parse_time(text: str) -> ParsedTime | None:
    if not text or not (match := _TIME.fullmatch(text)):
        return None
    days, excel_days, sign, first, second, third, fraction, meridiem = match.groups("")
    hours, minutes, seconds = int(first or 0), int(second or 0), int(third or 0)
    if meridiem:
        if hours > 12:
            return None
        hours = hours % 12 + 12 * (meridiem[0] in "pP")
    if fraction and not third:
        hours, minutes, seconds = 0, hours, minutes
    clock = float(f"{sign}{3600 * hours + 60 * minutes + seconds}{fraction.replace(',', '.')}")
    is_ambiguous = not (days or third or fraction or meridiem)
    return ParsedTime(
        SECONDS_PER_DAY * int(days or excel_days or 0) + clock, is_ambiguous, bool(excel_days)
    )


def convert_to_seconds(
    times: Sequence[ParsedTime], fields: str = "", reference: NDArray[np.float64] | None = None
) -> tuple[NDArray[np.float64], str]:
    """Return the seconds, and the meaning of two fields, or "" if no time has only two.

    If `fields` is empty, the meaning is chosen that gives values nearer to `reference`, which
    defaults to the unambiguous times.
    """
    values = np.array([time.seconds for time in times])
    is_ambiguous = np.array([time.is_ambiguous for time in times])
    if not is_ambiguous.any():
        return values, ""
    reference = values[~is_ambiguous] if reference is None else reference
    if not fields:
        # In a column with 1:02:03, 59:30 is just under an hour.
        is_nearer = len(reference) and np.median(values[is_ambiguous]) > 60**0.5 * np.median(
            reference
        )
        fields = MINUTES_AND_SECONDS if is_nearer else HOURS_AND_MINUTES
    return np.where(is_ambiguous & (fields == MINUTES_AND_SECONDS), values / 60, values), fields
