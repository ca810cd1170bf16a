"""The cells of one raw column, and the conversions that inference and matching share.

Each unique cell is parsed once, and the results are expanded to the rows at the end.
"""

import unicodedata
from collections.abc import Callable, Iterable, Sequence, Set
from contextlib import suppress
from functools import cached_property, partial
from itertools import compress, repeat

import numpy as np
import pandas as pd

from biasvar.data.values.dates import Dates, get_zone_kind
from biasvar.io.context import ReadContext
from biasvar.io.messages import quote_value
from biasvar.io.values import numbers
from biasvar.io.values.missing import MISSING_MARKERS, find_text_markers
from biasvar.utils.arrays import Array
from biasvar.utils.errors import InputError
from biasvar.utils.option_syntax import format_option

TOKEN_SAMPLE_SIZE = 1_000


def mask_numeric_markers(values: Array, markers: Sequence[str]) -> Array:
    """Replace the numeric `markers` with NaN. They match by value, so -999 matches -999.0."""
    for marker in markers:
        with suppress(ValueError):
            number = float(marker)
            # A fraction may have been stored in single precision.
            stored = float(np.float32(number)) if number % 1 else number
            if (is_marker := (values == number) | (values == stored)).any():
                values = np.where(is_marker, np.nan, values)
    return values


def is_in(strings: Iterable[str], choices: Set[str]) -> Array:
    return np.fromiter(map(choices.__contains__, strings), bool)


class ColumnParser:
    """A factorized column, whose cells are text, or floats where a spreadsheet stored numbers.

    `strings` and the masks have an item for each unique cell, and `inverse` maps rows to those.
    `tokens` are the unique cells that remain to be parsed: neither missing nor stored numbers.
    """

    def __init__(self, name: str, cells: pd.Series, context: ReadContext) -> None:
        self.name = name
        self.lines = cells.index
        self.context = context
        self.user_markers = context.get_missing_markers(name)
        self.inverse, self.unique_cells = pd.factorize(cells.to_numpy(object))
        self.is_stored_number = np.fromiter(map(isinstance, self.unique_cells, repeat(float)), bool)
        self.strings = list(map(str.strip, map(str, self.unique_cells)))
        self.is_missing = is_in(map(str.lower, self.strings), MISSING_MARKERS)
        self.is_missing |= is_in(self.strings, set(self.user_markers))
        self.is_token = ~self.is_missing & ~self.is_stored_number
        self.tokens = list(compress(self.strings, self.is_token))
        self.float_literals = numbers.parse_float_literals(self.tokens)

    @cached_property
    def parsed_numbers(self) -> list[numbers.ParsedNumber | None]:
        """Each token as a number, or None if it is not one."""
        parsed = self._parse_tokens(numbers.parse_number)
        # "50-" and "55-" are the starts of bins. In accounts, only some numbers end in a minus.
        if all(token.endswith("-") and token[:-1].isdigit() for token in self.tokens):
            return [None] * len(parsed)
        # "1 bedroom" and "2 baths" are labels, but "3 kg" and "4 kg" are numbers.
        if len({number.unit for number in parsed if number}) > 1:
            return [None if n and n.unit[:1].isalpha() else n for n in parsed]
        return parsed

    def find_required_marks(self) -> set[str]:
        """Return the decimal marks that some token requires, if all tokens are numbers."""
        if self.float_literals is not None:
            return {"."} if numbers.has_unambiguous_point(self.tokens) else set()
        valid = [number for number in self.parsed_numbers if number]
        return set(numbers.find_required_marks(valid)) if len(valid) == len(self.tokens) else set()

    def _get_spellings(self) -> list[str]:
        """Return the unique cells as text, with stored integers as a spreadsheet displays them."""
        pairs = zip(self.strings, self.is_stored_number, strict=True)
        return [string.removesuffix(".0") if is_stored else string for string, is_stored in pairs]

    def _sample_tokens(self) -> list[str]:
        return self.tokens[:: len(self.tokens) // TOKEN_SAMPLE_SIZE + 1]

    def _parse_tokens[Parsed](self, parse: Callable[[str], Parsed | None]) -> list[Parsed | None]:
        # Testing a sample first avoids parsing a million unique names.
        if any(map(parse, self._sample_tokens())):
            return list(map(parse, self.tokens))
        return [None] * len(self.tokens)

    def _find_unit(self, parsed: list[numbers.ParsedNumber], values: Array) -> str:
        units = {n.unit: n.text for n, value in zip(parsed, values, strict=True) if value}
        # In a column with $4, 5 means five dollars. With 4%, it could be 5% or 500%.
        if "%" not in units:
            units.pop("", None)
        if len(units) > 1:
            first, second, *_ = units.values()
            raise self._build_error(second, f"is not in the same unit as {quote_value(first)}")
        return next(iter(units), "")

    def _record_zone(self) -> None:
        if zones := set(map(get_zone_kind, self._sample_tokens())) - {""}:
            self.context.record_format(self.name, {"zone": min(zones)})

    def _reject_stored_numbers(self, problem: str) -> None:
        if self.is_stored_number.any():
            raise self._build_error(self.strings[self.is_stored_number.argmax()], problem)

    def _build_error(self, token: str, problem: str) -> InputError:
        line = self.lines[self.inverse == self.strings.index(token)][0]
        return InputError(
            f"Line {line}, column {quote_value(self.name)}: {quote_value(token)} {problem}. "
            f"Correct it, count it as missing with {format_option('missing', token[:200])}, "
            f"or leave the column out with {format_option('exclude', self.name)}."
        )

    def _expand_to_unique(self, token_values: Array, fill_value: object) -> Array:
        """Return a value for each unique cell, with `fill_value` for the missing ones."""
        values = np.full(len(self.strings), fill_value, token_values.dtype)
        values[self.is_token] = token_values
        if self.is_stored_number.any():
            values[self.is_stored_number] = self.unique_cells[self.is_stored_number]
        return values

    def _expand_to_rows(self, token_values: Array, fill_value: object = np.nan) -> Array:
        return self._expand_to_unique(token_values, fill_value)[self.inverse]

    def _to_dates(self, token_values: Dates) -> Array:
        return self._expand_to_rows(token_values, np.datetime64("NaT", "D"))

    def _to_numbers(self, token_values: Array) -> Array:
        # Above 2**53, float64 would merge consecutive IDs.
        if self.is_token.all() and np.abs(token_values).max() >= 2**53:
            with suppress(ValueError, OverflowError):
                exact = np.array(list(map(int, self.tokens)), np.int64)
                return mask_numeric_markers(exact[self.inverse], self.user_markers)
        return mask_numeric_markers(self._expand_to_rows(token_values), self.user_markers)

    def _to_text(self, markers: set[str] | None = None) -> Array:
        """Return the rows as text. Updates `is_missing`, because fewer markers apply to text."""
        self.strings = self._get_spellings() if self.is_stored_number.any() else self.strings
        if markers is None:
            markers = find_text_markers(self.strings) if self.is_missing.any() else set()
        self.is_missing = is_in(self.strings, markers | set(self.user_markers))
        # Merge labels that differ only in the encoding of an accent, or in a no-break space.
        labels = map(partial(unicodedata.normalize, "NFC"), self.strings)
        values = np.array(list(map(str.replace, labels, repeat("\xa0"), repeat(" "))), object)
        values[self.is_missing] = np.nan
        return values[self.inverse]
