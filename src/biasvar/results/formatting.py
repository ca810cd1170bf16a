"""Formatting of numbers, paragraphs and tables."""

import math
import re
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product

from biasvar.utils.record import Record

LINE_WIDTH = 100
# The header of a column that has the intervals of the column before it.
INTERVAL_HEADER = "95% CI"
COMPONENT_NAMES = {"bias_sq": "bias²", "variance": "variance", "noise": "noise"}
# Control characters, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A formatted number that is neither a percentage nor part of a word.
_NUMBER = re.compile(r"(?<![\w.])\d++(?:,\d{3})*+(?:\.\d+)?+(?:e[+-]\d+)?+(?![\w%])")
# Among numbers in fixed-point notation, one from this size to 1 is written so too.
MIN_FIXED_POINT_VALUE = Decimal("1e-7")


@dataclass(frozen=True)
class TextTable:
    """A table of strings, which can be laid out for a terminal or as HTML."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The number of leading columns that hold text. The others hold numbers, aligned right.
    text_columns: int = 1
    highlighted_index: int | None = None

    def __post_init__(self) -> None:
        """Give each column of numbers one notation, which its intervals share."""
        rows = [list(row) for row in self.rows]
        for index in range(self.text_columns, len(self.header)):
            columns = [index - 1, index] if self.header[index] == INTERVAL_HEADER else [index]
            cells = list(product(rows, columns))
            texts = unify_notation(*(row[column] for row, column in cells))
            for (row, column), text in zip(cells, texts, strict=True):
                row[column] = text
        object.__setattr__(self, "rows", rows)


def escape_unprintable(text: str) -> str:
    """Escape the characters that a terminal would interpret instead of printing."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def format_number(value: float | None, digits: int = 4) -> str:
    """Format `value` to at least `digits` significant digits, or as a dash if it is not finite."""
    if value is None or not math.isfinite(value):
        return "–"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    return f"{value:,.{decimals}f}"


def unify_notation(*texts: str) -> list[str]:
    """Rewrite the formatted numbers in `texts`, so that all or none are in scientific notation.

    Zeros and percentages are left as they are.
    """
    numbers = [number for text in texts for number in _NUMBER.findall(text) if number != "0"]
    scientific = [Decimal(number) for number in numbers if "e" in number]
    if len(scientific) in (0, len(numbers)):
        return list(texts)
    is_fixed_point = all(MIN_FIXED_POINT_VALUE <= value < 1 for value in scientific)
    max_digits = max(3, *(len(value.as_tuple().digits) for value in scientific))

    def rewrite_number(match: re.Match[str]) -> str:
        number = match[0]
        value = Decimal(number.replace(",", ""))
        if not value or ("e" in number) != is_fixed_point:
            return number
        if is_fixed_point:
            return f"{value:f}"
        # A number with separators has all its integer digits, whether significant or not.
        digits = max_digits if "," in number else len(value.as_tuple().digits)
        return f"{float(value):.{digits - 1}e}"

    return [_NUMBER.sub(rewrite_number, text) for text in texts]


def unify_separators(*texts: str) -> list[str]:
    """Give all numbers in `texts` thousands separators, if any of them has one."""
    if not any(re.search(r"\d,\d{3}", text) for text in texts):
        return list(texts)
    return [re.sub(r"(?<![\w.,])\d{4,}", lambda m: f"{int(m[0]):,}", text) for text in texts]


def format_numbers(*values: float | None, digits: int = 3) -> list[str]:
    """Format values that are read together, such as the ends of an interval, in one notation."""
    return unify_notation(*(format_number(value, digits) for value in values))


def format_percent(fraction: float) -> str:
    """Format a percentage, with up to 4 decimals where it would otherwise round to 100%."""
    decimals = min(-math.floor(math.log10(1 - fraction)) - 2, 4) if 0.99 < fraction < 1 else 0
    if round(fraction, decimals + 2) == 1:
        decimals = 0
    return f"{round(fraction, decimals + 2) + 0.0:.{decimals}%}"


def format_r_squared(r_squared: float, best_r_squared: float | None = None) -> str:
    """Format R² with enough decimals to show 1 - R² of the best fit in the same table."""
    if not r_squared > -10:
        return "< -10"
    unexplained = 1 - (r_squared if best_r_squared is None else best_r_squared)
    decimals = 2 - math.floor(math.log10(max(unexplained, 1e-13))) if unexplained < 0.01 else 3
    decimals = min(decimals, 4 - math.floor(math.log10(max(1 - r_squared, 1e-13))))
    return f"{r_squared:.{max(decimals, 3)}f}".replace(f"1.{'0' * 15}", "1")


def format_interval(row: Record, key: str) -> str:
    """Format the confidence interval of `row[key]`. The text is empty if it has no width."""
    low, high = row.get(f"{key}_low"), row.get(f"{key}_high")
    if low == high:
        return ""
    return " to ".join(format_numbers(low, high))


def format_estimate(row: Record, key: str) -> str:
    """Format `row[key]`, followed by its confidence interval in parentheses."""
    value, interval = unify_notation(format_number(row[key]), format_interval(row, key))
    return f"{value} ({interval})" if interval else value


def shorten_distinctly(texts: Iterable[str], shorten: Callable[[str], str]) -> list[str]:
    """Apply `shorten` to each text, and number the different texts that it makes equal."""
    pairs = [(text, shorten(text)) for text in texts]
    sources = defaultdict[str, list[str]](list)
    for text, label in dict(pairs).items():
        sources[label].append(text)
    return [
        f"{label} [{sources[label].index(text) + 1}]" if len(sources[label]) > 1 else label
        for text, label in pairs
    ]


def to_sentence_case(text: str) -> str:
    """Capitalize the first letter. Unlike `str.capitalize`, this keeps the case of the others."""
    return text[0].upper() + text[1:]


def wrap_paragraph(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        escape_unprintable(text),
        LINE_WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
        break_long_words=False,
    )


def format_table(table: TextTable) -> str:
    """Lay out `table` for a terminal, with an asterisk before the highlighted row."""
    header = [escape_unprintable(cell) for cell in table.header]
    rows = [[escape_unprintable(cell) for cell in row] for row in table.rows]
    widths = [max(map(_measure_width, column)) for column in zip(header, *rows, strict=True)]

    def format_line(cells: Iterable[str], is_highlighted: bool = False) -> str:
        padded = []
        for index, (cell, width) in enumerate(zip(cells, widths, strict=True)):
            padding = " " * (width - _measure_width(cell))
            padded.append(cell + padding if index < table.text_columns else padding + cell)
        return f"{'*' if is_highlighted else ' '} {'  '.join(padded)}".rstrip()

    lines = [wrap_paragraph(table.title)] if table.title else []
    lines += [format_line(header), format_line("-" * width for width in widths)]
    lines += [format_line(row, index == table.highlighted_index) for index, row in enumerate(rows)]
    return "\n".join(lines)


def _measure_width(text: str) -> int:
    """Count terminal columns. A wide East Asian character takes two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
