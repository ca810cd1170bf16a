"""Inference of a column's type from its cells: numbers, dates, times, booleans or text."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from biasvar.data.values.dates import is_month_day_format, parse_date, parse_period_start
from biasvar.io.context import ReadContext
from biasvar.io.conversion.column import ColumnParser, is_in, mask_numeric_markers
from biasvar.io.messages import format_line_numbers, quote_value
from biasvar.io.values import codes, dates, numbers, times
from biasvar.io.values.missing import find_text_markers
from biasvar.utils.arrays import Array
from biasvar.utils.errors import format_list


class InferringColumnParser(ColumnParser):
    """Each `_try_*` method returns the rows' values, or None if the column has another type."""

    def __init__(self, name: str, cells: pd.Series, context: ReadContext) -> None:
        super().__init__(name, cells, context)
        self.is_label_column = name in context.labels
        self.counts = np.bincount(self.inverse)

    def infer_values(self, allowed_marks: str) -> Array:
        """Return the rows' values. `allowed_marks` are the decimal marks that the file allows."""
        conversions: tuple[Callable[[], Array | None], ...] = (
            self._try_labels,
            lambda: self._try_float_literals(allowed_marks),
            self._try_iso_dates,
            self._try_booleans,
            self._try_periods,
            self._try_times,
            lambda: self._try_formatted_numbers(allowed_marks),
            self._try_formatted_dates,
        )
        for convert in conversions:
            if (values := convert()) is not None:
                return values
        return self._to_text()

    def get_inferred_markers(self) -> list[str]:
        """Return the strings that were read as missing, other than blanks and the user's."""
        markers = set(compress(self.strings, self.is_missing))
        return sorted(markers - {"", *self.user_markers})

    def _try_labels(self) -> Array | None:
        # If a column has only "none" and "unknown", those are labels and not missing numbers.
        if not self.tokens and not self.is_stored_number.any() and self._has_word_markers():
            return self._to_text()
        if self.name not in self.context.categorical_columns and not self._has_integer_codes():
            return None
        if self.float_literals is not None and self.tokens:
            self.context.code_columns.append(self.name)
        return self._to_text()

    def _try_float_literals(self, allowed_marks: str) -> Array | None:
        values = self.float_literals
        if values is None or (self.context.decimal == "," and self.tokens):
            return None
        if allowed_marks != "." and "." in "".join(self.tokens):
            if not self.find_required_marks():
                return None
            self.context.record_format(self.name, {"decimal": "."})
        if self._has_colliding_classes(values):
            return self._to_codes(values)
        return self._to_numbers(values)

    def _try_iso_dates(self) -> Array | None:
        if self.is_stored_number.any() or (values := dates.convert_iso_dates(self.tokens)) is None:
            return None
        self._record_zone()
        return self._to_dates(values)

    def _try_booleans(self) -> Array | None:
        if not self.tokens or not set(map(str.lower, self.tokens)) <= {"true", "false"}:
            return None
        if self._has_word_markers():
            return self._to_text()
        if self.is_token.all():
            return self._expand_to_rows(is_in(map(str.lower, self.tokens), {"true"}), False)
        # bool has no missing value, and a target of 0.0 and 1.0 would be treated as regression.
        return self._expand_to_rows(np.array([token.title() for token in self.tokens], object))

    def _try_periods(self) -> Array | None:
        if self.is_label_column or self.is_stored_number.any():
            return None
        if not self.tokens or not all(map(parse_period_start, self.tokens)):
            return None
        self.context.period_columns.append(self.name)
        starts = list(map(parse_period_start, self.tokens))
        return self._to_dates(np.array(starts, "datetime64[us]"))

    def _try_times(self) -> Array | None:
        if self.is_label_column or self.is_stored_number.any():
            return None
        parsed = self._parse_tokens(times.parse_time)
        valid = [time for time in parsed if time]
        # A column of only January 1900 holds dates, and "3 days" is a number with a unit.
        if all(time.is_excel_day for time in valid) or all(self.parsed_numbers):
            return None
        if len(valid) < len(parsed):
            unparsed = [token for token, time in zip(self.tokens, parsed, strict=True) if not time]
            # In a column with 1:160, 1:20 is a ratio.
            if 2 * len(valid) > len(parsed) and not any(":" in token for token in unparsed):
                self._add_mixed_note("a time", unparsed)
            return None
        values, fields = times.convert_to_seconds(valid)
        self.context.time_columns.append(self.name)
        self.context.record_format(self.name, {"time_fields": fields})
        if fields:
            self.context.add_note(
                "time_fields", f"In {quote_value(self.name)}, two fields were read as {fields}."
            )
        return self._expand_to_rows(values)

    def _try_formatted_numbers(self, allowed_marks: str) -> Array | None:
        stored_count = int(self.counts[self.is_stored_number].sum())
        if not self._check_all_parsed("a number", self.parsed_numbers, stored_count):
            return None
        parsed = [number for number in self.parsed_numbers if number]
        mark = numbers.infer_decimal_mark(self.name, parsed, allowed_marks, self.context)
        values = np.array([number.to_float(mark) for number in parsed])
        if self._has_colliding_classes(values):
            return self._to_codes(values)
        unit = self._find_unit(parsed, values)
        self.context.record_format(self.name, {"decimal": mark, "unit": unit})
        self._add_number_notes(parsed, mark, unit)
        return self._to_numbers(values)

    def _try_formatted_dates(self) -> Array | None:
        parsed = self._parse_tokens(parse_date)
        if not self._check_all_parsed("a date", parsed, 0) or is_month_day_format(self.tokens):
            return None
        self._reject_stored_numbers("is a number among dates")
        values = dates.convert_dates(self.name, [date for date in parsed if date], self.context)
        self._record_zone()
        if (is_invalid := np.isnat(values)).any():
            problem = "is not a date in the column's order of day, month and year (--dates, dates=)"
            raise self._build_error(self.tokens[is_invalid.argmax()], problem)
        return self._to_dates(values)

    def _has_word_markers(self) -> bool:
        """Return whether any cell that was read as missing would be a label in a text column."""
        return bool(set(self.get_inferred_markers()) - find_text_markers(self.strings))

    def _has_integer_codes(self) -> bool:
        if self.float_literals is None or not codes.has_only_integers(self.tokens):
            return False
        if self.name in self.context.string_columns:
            return True
        spellings = list(compress(self._get_spellings(), ~self.is_missing))
        is_large = bool(np.abs(self.float_literals).max() >= 2**53)
        return codes.has_zero_padding(spellings) or (
            is_large and codes.has_oversized_integers(spellings, not self.is_token.all())
        )

    def _has_colliding_classes(self, token_values: Array) -> bool:
        """Return whether different class labels would become the same number."""
        if not self.is_label_column and len(self.strings) > codes.MAX_CLASS_COUNT:
            return False
        values = self._expand_to_unique(token_values, np.nan)
        values = mask_numeric_markers(values, self.user_markers)
        if self.is_label_column:
            return bool(codes.find_collisions(self._get_spellings(), values))
        return codes.is_class_column(self._get_spellings(), values, self.inverse)

    def _to_codes(self, token_values: Array) -> Array:
        self.context.code_columns.append(self.name)
        values = mask_numeric_markers(self._expand_to_rows(token_values), self.user_markers)
        return np.where(np.isnan(values), np.nan, self._to_text())

    def _check_all_parsed(self, kind: str, parsed: Sequence[object], stored_count: int) -> bool:
        """Return whether every token was parsed. Raise if the few exceptions seem to be typos."""
        is_unparsed = np.array([item is None for item in parsed], bool)
        counts = self.counts[self.is_token]
        unparsed_fraction = counts[is_unparsed].sum() / max(int(counts.sum()) + stored_count, 1)
        if unparsed_fraction == 0:
            return True
        if unparsed_fraction > 0.5 or self.is_label_column:
            return False
        unparsed = list(compress(self.tokens, is_unparsed))
        is_number = kind == "a number"
        # The exceptions may be too many and varied for typos, as in a column of ticket numbers.
        # Dates with unknown fields, such as 3/-9/1848, have too many forms to list as missing.
        are_many = len(set(unparsed)) > 5 and (unparsed_fraction > 0.1 or not is_number)
        if are_many or (is_number and self._has_numeric_labels(unparsed)):
            self._add_mixed_note(kind, unparsed)
            return False
        others = f" (nor {format_list(map(quote_value, unparsed[1:]), 4)})" if unparsed[1:] else ""
        raise self._build_error(unparsed[0], f"is not {kind} like the rest{others}")

    def _has_numeric_labels(self, unparsed: Sequence[str]) -> bool:
        """Return whether the column's numbers are labels, as its `unparsed` tokens are."""
        row_counts = dict(zip(self.strings, map(int, self.counts), strict=True))
        unparsed_counts = {token: row_counts[token] for token in unparsed}
        pairs = compress(zip(self._get_spellings(), self.strings, strict=True), ~self.is_missing)
        number_counts = {
            spelling: row_counts[text] for spelling, text in pairs if text not in unparsed_counts
        }
        return codes.is_label_column(self.name, number_counts, unparsed_counts)

    def _add_mixed_note(self, kind: str, unparsed: Sequence[str]) -> None:
        lines = self.lines[is_in(self.strings, set(unparsed))[self.inverse]]
        self.context.add_note(
            "mixed_column",
            f"Column {quote_value(self.name)} was read as text: most cells are {kind}, but not on "
            f"{format_line_numbers(lines)}. If those mean missing, name them with --missing "
            "(missing=).",
        )

    def _add_number_notes(self, parsed: list[numbers.ParsedNumber], mark: str, unit: str) -> None:
        column, context = quote_value(self.name), self.context
        if unit:
            description = "as fractions: 5% is 0.05" if unit == "%" else "without their unit"
            context.add_note("unit", f"Numbers in {column} were read {description}.")
        if context.decimal:
            return
        separators = set("".join(number.digits for number in parsed)) - set("0123456789")
        if mark == "," and mark in separators:
            context.add_note("decimal_comma", f"Column {column} was read with a decimal comma.")
        if separators - {mark}:
            context.add_note("thousands", f"Column {column} was read with thousands separators.")
