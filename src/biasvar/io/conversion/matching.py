"""Conversion of a file of new rows with the types and formats of the training file.

A few rows may not determine their format. The training file's format therefore applies, unless the
new file is inconsistent with it. A value that is still ambiguous raises `InputError`.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from biasvar.data.values.dates import (
    DATE_ORDERS,
    Dates,
    move_to_nearest_century,
    parse_date,
    parse_dates,
)
from biasvar.io.column_formats import ColumnFormat, FileFormat
from biasvar.io.column_names import normalize_name
from biasvar.io.context import ReadContext
from biasvar.io.conversion.column import ColumnParser
from biasvar.io.conversion.table import cast_to_integers, convert_stored_column
from biasvar.io.conversion.training_column import TrainingColumn
from biasvar.io.messages import quote_value
from biasvar.io.values import dates, numbers, times
from biasvar.io.values.missing import find_text_markers
from biasvar.utils.arrays import Array
from biasvar.utils.errors import InputError
from biasvar.utils.option_syntax import format_option

# If fewer dates than this are invalid in the training order, they are typos and not another order.
MIN_MISMATCH_FRACTION = 0.25


def match_names(names: Sequence[str], training_names: Sequence[str]) -> dict[str, str]:
    """Map each of `names` to its training name, if it has one, ignoring case and spacing."""
    by_key = {normalize_name(name): name for name in training_names if name not in names}
    matches = {name: name for name in names if name in training_names}
    for name in names:
        if name not in matches and normalize_name(name) in by_key:
            matches[name] = by_key.pop(normalize_name(name))
    return matches


def convert_like(raw_table: pd.DataFrame, like: pd.DataFrame, context: ReadContext) -> pd.DataFrame:
    """Give the columns that `like` has its types and names. Other columns remain text."""
    matches = match_names(list(raw_table.columns), list(map(str, like.columns)))
    columns = _build_training_columns(matches, like)
    for column in columns.values():
        column.check_header_unit(context)
    parsers = {
        name: _MatchedColumnParser(column, raw_table[name], context)
        for name, column in columns.items()
        if raw_table[name].dtype == object
    }
    changed_mark = _find_changed_mark(parsers)
    changed_orders = _find_changed_orders(parsers)
    arrays = {}
    for name in raw_table.columns:
        series = raw_table[name]
        if name in parsers:
            values = parsers[name].convert(changed_mark, changed_orders)
        elif series.dtype == object:
            values = series.mask(series == "").infer_objects().to_numpy()
        else:
            values = convert_stored_column(name, series.to_numpy(), context)
            if name in columns and values.dtype.kind in "if" and series.dtype.kind != "m":
                values = columns[name].rescale(values, "")
        if name in columns and values.dtype.kind == "M" and not np.isnat(values).all():
            columns[name].check_zone(context)
        arrays[matches.get(name, name)] = cast_to_integers(values)
    return pd.DataFrame(arrays, copy=False)


def _build_training_columns(
    matches: Mapping[str, str], like: pd.DataFrame
) -> dict[str, TrainingColumn]:
    file_format: FileFormat = like.attrs.get("format", {})
    series_by_name = {str(name): series for name, series in like.items()}
    columns = {}
    for name, training_name in matches.items():
        column_format: ColumnFormat = {"decimal": file_format.get("decimal", "")}
        column_format |= file_format.get("columns", {}).get(training_name, {})
        columns[name] = TrainingColumn(name, series_by_name[training_name], column_format)
    return columns


class _MatchedColumnParser(ColumnParser):
    def __init__(self, training: TrainingColumn, cells: pd.Series, context: ReadContext) -> None:
        super().__init__(training.name, cells, context)
        self.training = training
        self.format = training.format
        self.kind = training.series.dtype.kind

    @cached_property
    def dates_by_order(self) -> dict[str, Dates]:
        """The tokens as dates, in each order of day, month and year with the fewest failures."""
        if (values := dates.convert_iso_dates(self.tokens)) is not None:
            return dict.fromkeys(DATE_ORDERS, values)
        orders = [self.context.dates] if self.context.dates else list(DATE_ORDERS)
        return dates.select_best_orders({o: parse_dates(self.tokens, o) for o in orders})

    def convert(self, changed_mark: str, changed_orders: set[str]) -> Array:
        """Return the rows' values. The arguments are formats that differ from training's."""
        if self.kind == "M":
            return self._convert_dates(changed_orders)
        if self.kind not in "iuf":
            return self._convert_labels()
        if "time_fields" in self.format and not all(self.parsed_numbers):
            return self._convert_times()
        return self._convert_numbers(changed_mark)

    def _convert_labels(self) -> Array:
        categories = set(map(str, self.training.series.dropna().unique()))
        # NA is a label if the training table has that category, whatever else this file has.
        return self._to_text(
            find_text_markers(categories | set(self._get_spellings())) - categories
        )

    def _convert_numbers(self, changed_mark: str) -> Array:
        if self.float_literals is not None and (
            self.find_required_marks() or "." not in "".join(self.tokens)
        ):
            return self.training.rescale(self._to_numbers(self.float_literals), "")
        parsed = self._require_all("a number", list(map(numbers.parse_number, self.tokens)))
        preferred = self.context.decimal or changed_mark or self.format.get("decimal")
        marks = [mark for mark in ".," if all(mark in number.marks for number in parsed)]
        if not marks:
            raise InputError(f"Column {quote_value(self.name)} mixes decimal marks. Use only one.")
        interpretations = [np.array([number.to_float(mark) for number in parsed]) for mark in marks]
        unit = self._find_unit(parsed, interpretations[0])
        if len(marks) > 1 and not self.context.decimal:
            hint = f"Give the decimal mark, as in {format_option('decimal', ',')}."
            if mark := self.format.get("decimal"):
                hint = f"Write them with the decimal mark {mark!r} and no thousands separator."
            index = marks.index(preferred) if preferred in marks else None
            interpretations = [self.training.choose_interpretation(interpretations, index, hint)]
        values = interpretations[marks.index(preferred or ".") if len(interpretations) > 1 else 0]
        return self.training.rescale(self._to_numbers(values), unit)

    def _convert_times(self) -> Array:
        parsed = self._require_all("a time", list(map(times.parse_time, self.tokens)))
        self._reject_stored_numbers("is a number among times")
        fields, magnitudes = self.format["time_fields"], self.training.magnitudes
        values, _ = times.convert_to_seconds(parsed, fields, magnitudes)
        if fields == times.HOURS_AND_MINUTES and magnitudes.max(initial=0) > times.SECONDS_PER_DAY:
            # The training values may have been minutes and seconds, read 60 times too large.
            is_full = np.array([not time.is_ambiguous for time in parsed])
            hint = "Write its times with three fields, as 1:02:03, in both files."
            values[is_full] = self.training.choose_interpretation(
                [values[is_full], 60 * values[is_full]], 0, hint
            )
        return self._expand_to_rows(values)

    def _convert_dates(self, changed_orders: set[str]) -> Array:
        self._reject_stored_numbers("is a number, not a date")
        order, *other_orders = self._find_possible_orders(changed_orders)
        self._record_zone()
        values = self.dates_by_order[order]
        self._require_all("a date", [None if np.isnat(value) else value for value in values])
        for other_order in other_orders:
            if (differs := self.dates_by_order[other_order] != values).any():
                token = self.tokens[differs.argmax()]
                raise InputError(
                    f"In column {quote_value(self.name)}, {quote_value(token)} could be "
                    f"{DATE_ORDERS[order]} or {DATE_ORDERS[other_order]}. Write it as 2011-02-13, "
                    f"or give the order, as in {format_option('dates', order)}."
                )
        training_dates = self.training.series.dropna().to_numpy("datetime64[us]")
        if len(training_dates) and any(map(parse_date, self.tokens)):
            first, last = training_dates.min(), training_dates.max()
            values = move_to_nearest_century(values, self.tokens, first + (last - first) / 2)
        return self._to_dates(values)

    def _find_possible_orders(self, changed_orders: set[str]) -> list[str]:
        """Return the training order if it applies, or else every order that the file allows."""
        by_order = self.dates_by_order
        orders = [order for order in by_order if order in changed_orders] or list(by_order)
        training_order = self.format.get("date_order")
        if (
            not training_order
            or dates.find_separators(self.tokens) != self.format["date_separator"]
        ):
            return orders
        if training_order not in orders:
            self._check_changed_order(training_order, orders[0])
            return orders
        if changed_orders:
            return orders
        if any((by_order[order] != by_order[training_order]).any() for order in orders):
            self.context.add_note(
                "date_order",
                f"Dates in {quote_value(self.name)} do not show their order, and were read "
                f"{DATE_ORDERS[training_order]}, as in the training table.",
            )
        return [training_order]

    def _check_changed_order(self, training_order: str, order: str) -> None:
        """Add a note that the order has changed, or raise if only a few dates suggest it."""
        is_mismatch = np.isnat(parse_dates(self.tokens, training_order))
        if 0 < is_mismatch.mean() < MIN_MISMATCH_FRACTION:
            problem = f"is not {DATE_ORDERS[training_order]}, as the training table's dates are"
            raise self._build_error(self.tokens[is_mismatch.argmax()], problem)
        self.context.add_note(
            "date_order",
            f"Dates in {quote_value(self.name)} were read {DATE_ORDERS[order]}, unlike those of "
            "the training table.",
        )

    def _require_all[Parsed](self, kind: str, parsed: Sequence[Parsed | None]) -> list[Parsed]:
        for token in compress(self.tokens, (value is None for value in parsed)):
            raise self._build_error(token, f"is not {kind}, as the training table's values are")
        return [value for value in parsed if value is not None]


def _find_changed_mark(columns: Mapping[str, _MatchedColumnParser]) -> str:
    """Return the decimal mark that some column requires and did not have in training, or ""."""
    changed = {
        mark
        for column in columns.values()
        if column.kind in "iuf"
        for mark in column.find_required_marks() - {column.format.get("decimal")}
    }
    return changed.pop() if len(changed) == 1 else ""


def _find_changed_orders(columns: Mapping[str, _MatchedColumnParser]) -> set[str]:
    """Return the date orders required by the columns that exclude their training order."""
    dated = [column for column in columns.values() if column.kind == "M"]
    changed = [
        set(column.dates_by_order)
        for column in dated
        if len(column.dates_by_order) == 1
        if column.format.get("date_order") not in column.dates_by_order
    ]
    return set.intersection(*changed) if changed else set()
