"""Parsing of formatted numbers, with thousands separators, signs, currencies and units."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biasvar.io.context import ReadContext
from biasvar.io.messages import quote_value
from biasvar.utils.errors import InputError
from biasvar.utils.option_syntax import format_option

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)"
_FORMATTED_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>[-(])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,']| (?=[0-9]))*+)(?:[eE](?P<exponent>[-+]?[0-9]{1,4}))?"
    rf"(?P<late_sign>-)?(?P<unit> ?(?:%|{_CURRENCY}|°[CF]?)| [^\W\d][^\s\d()]{{0,7}})?"
    r"(?P<close>\))?"
)
# Valid digits for each decimal mark. Groups have three digits; in India, all but the last have two.
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])(?:(?:[0-9]{{3}}\1)*|(?:[0-9]{{2}},)+)"
        rf"[0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_ASCII = str.maketrans("−–－\xa0\u202f\u2009’０１２３４５６７８９．，％", "---   '0123456789.,%")
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_NON_LITERAL_CHARACTER = re.compile(r"[^-+0-9.eE]")
# The separator in 1,234 or 1.234 may be a decimal mark or a thousands separator.
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


class ParsedNumber(NamedTuple):
    """The components of a number whose decimal mark is not yet known."""

    text: str
    sign: str
    digits: str
    exponent: int
    unit: str
    marks: str  # the decimal marks with which `digits` is valid

    def to_float(self, mark: str) -> float:
        if not self.digits:
            return float(self.text)
        digits = re.sub(f"[^0-9{mark}]", "", self.digits).replace(",", ".")
        # Moving the exponent, unlike dividing by 100, keeps the result correctly rounded.
        return float(f"{self.sign}{digits}e{self.exponent - 2 * (self.unit == '%')}")


def parse_number(text: str) -> ParsedNumber | None:
    ascii_text = text if text.isascii() else text.translate(_ASCII)
    if not (match := _FORMATTED_NUMBER.fullmatch(ascii_text)):
        is_infinite = _INFINITY.fullmatch(ascii_text)
        return ParsedNumber(ascii_text, "", "", 0, "", ".,") if is_infinite else None
    fields = match.groups("")
    opening, sign, currency, inner_sign, digits, exponent, late_sign, unit, closing = fields
    signs = opening + sign + inner_sign + late_sign
    marks = "".join(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits))
    if not marks or len(signs) > 1 or (signs == "(") != bool(closing):
        return None
    minus = "" if signs in ("", "+") else "-"
    return ParsedNumber(text, minus, digits, int(exponent or 0), currency + unit.strip(), marks)


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def parse_float_literals(tokens: Sequence[str]) -> NDArray[np.float64] | None:
    """Return the values if all `tokens` are float literals. This is the fast path."""
    if _NON_LITERAL_CHARACTER.search("".join(tokens)):
        return None
    try:
        return np.fromiter(map(float, tokens), np.float64, len(tokens))
    except ValueError:
        return None


def has_unambiguous_point(tokens: Sequence[str]) -> bool:
    """Return whether any token has a point that cannot be a thousands separator."""
    return any("." in token and not _AMBIGUOUS_NUMBER.fullmatch(token) for token in tokens)


def find_required_marks(numbers: Sequence[ParsedNumber]) -> dict[str, ParsedNumber]:
    """Return each decimal mark that some number requires, with the first such number."""
    return {number.marks: number for number in reversed(numbers) if len(number.marks) == 1}


def infer_decimal_mark(
    name: str, numbers: Sequence[ParsedNumber], allowed_marks: str, context: ReadContext
) -> str:
    """Return a column's decimal mark. `allowed_marks` are consistent with the rest of the file."""
    column, required = quote_value(name), find_required_marks(numbers)
    if context.decimal:
        for mark, number in required.items():
            if mark != context.decimal:
                raise InputError(
                    f"Column {column} holds {quote_value(number.text)}, which is not a number with "
                    f"{format_option('decimal', context.decimal)}. Correct the cell or the option."
                )
        return context.decimal
    if len(required) == 2:
        raise InputError(
            f"Column {column} mixes decimal marks, as in {quote_value(required['.'].text)} and "
            f"{quote_value(required[','].text)}. Write them one way, or use "
            f"{format_option('exclude', name)}."
        )
    if required:
        return next(iter(required))
    for number in numbers:
        if _AMBIGUOUS_NUMBER.fullmatch(number.digits) and allowed_marks != number.digits[-4]:
            raise InputError(
                f"In column {column}, {quote_value(number.text)} could be "
                f"{number.to_float('.'):g} or {number.to_float(','):g}. Give the decimal mark: "
                f"{format_option('decimal', '.')} for the first, or "
                f"{format_option('decimal', ',')} for the second."
            )
    return allowed_marks[0]
