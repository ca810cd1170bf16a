"""Formatting of cell values and line numbers for notes and error messages."""

from collections.abc import Iterable

from biasvar.utils.errors import format_list


def quote_value(value: object) -> str:
    """Return `value` in quotes, truncated and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_line_numbers(lines: Iterable[int]) -> str:
    numbers = list(lines)
    return f"line{'s' * (len(numbers) > 1)} {format_list(numbers)}"
