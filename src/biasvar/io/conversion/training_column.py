"""A column of the training table, used to resolve the units and formats of new values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from biasvar.io.column_formats import ColumnFormat
from biasvar.io.context import ReadContext
from biasvar.io.messages import quote_value
from biasvar.io.values import numbers
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import InputError

# Values are plausible if this fraction of them is within this factor of the training magnitudes.
MIN_PLAUSIBLE_FRACTION = 0.8
MAGNITUDE_FACTOR = 2.0
_CURRENCY_CODES = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}


@dataclass(frozen=True, eq=False)
class TrainingColumn:
    # The column's name in the new file.
    name: str
    series: pd.Series[Any]
    format: ColumnFormat

    @cached_property
    def magnitudes(self) -> Floats:
        return _get_magnitudes(self.series.to_numpy(float, na_value=np.nan))

    def choose_interpretation(
        self, interpretations: Sequence[Floats], preferred: int | None, hint: str
    ) -> Floats:
        """Return the interpretation that is plausible, or raise an error that ends with `hint`.

        The one at index `preferred` is returned unless it is implausible and another is plausible,
        which is an error. Without `preferred`, exactly one must be plausible.
        """
        first, *others = interpretations
        if others and all(np.array_equal(other, first, equal_nan=True) for other in others):
            return first
        plausible = [i for i, values in enumerate(interpretations) if self._is_plausible(values)]
        if preferred is not None and (preferred in plausible or not plausible):
            return interpretations[preferred]
        if preferred is None and len(plausible) == 1:
            return interpretations[plausible[0]]
        raise InputError(
            f"Column {quote_value(self.name)} is not written as in the training table, and its "
            f"values could be read in more than one way. {hint}"
        )

    def rescale(self, values: Floats, unit: str) -> Floats:
        """Convert `values`, which were written with `unit`, to the training column's unit."""
        expected = self.format.get("unit", "")
        if not len(_get_magnitudes(values)):
            return values
        if "time_fields" in self.format and not unit:
            return self.choose_interpretation([values], None, "Write its times as 1:02:03.")
        if _CURRENCY_CODES.get(unit, unit) == _CURRENCY_CODES.get(expected, expected):
            return values
        if {unit, expected} == {"%", ""}:
            other = values * 100 if unit else values / 100
            hint = f"Write them {'without' if unit else 'with'} the % sign."
            return self.choose_interpretation([values, other], None, hint)
        # A spreadsheet may add a currency symbol without changing the numbers.
        is_display_only = numbers.is_currency(unit) or unit == self.format.get("header_unit")
        if unit and (expected or not is_display_only):
            raise self._build_unit_error(unit, expected)
        return values

    def check_header_unit(self, context: ReadContext) -> None:
        unit = context.column_formats.get(self.name, {}).get("header_unit")
        expected = self.format.get("header_unit") or self.format.get("unit")
        if unit and expected and unit != expected:
            raise self._build_unit_error(unit, expected)

    def check_zone(self, context: ReadContext) -> None:
        """Raise if only one file has UTC offsets, because only its times are converted to UTC."""
        zone = context.column_formats.get(self.name, {}).get("zone", "")
        if {zone, self.format.get("zone", "")} == {"", "offset"}:
            hint = "Remove it" if zone else "Add it, as in 10:00-05:00"
            raise InputError(
                f"The times in column {quote_value(self.name)} have {'a' if zone else 'no'} UTC "
                f"offset, unlike those of the training table. {hint}."
            )

    def _is_plausible(self, values: Floats) -> bool:
        magnitudes, training = _get_magnitudes(values), self.magnitudes
        if not (len(magnitudes) and len(training)):
            return False
        low, high = training.min() / MAGNITUDE_FACTOR, training.max() * MAGNITUDE_FACTOR
        return bool(np.mean((magnitudes >= low) & (magnitudes <= high)) >= MIN_PLAUSIBLE_FRACTION)

    def _build_unit_error(self, unit: str, expected: str) -> InputError:
        training_unit = f"in {quote_value(expected)}" if expected else "without a unit"
        return InputError(
            f"Column {quote_value(self.name)} is in {quote_value(unit)}, but {training_unit} in "
            "the training table. Convert it to the training table's unit."
        )


def _get_magnitudes(values: Floats) -> Floats:
    return np.abs(values[np.isfinite(values) & (values != 0)])
