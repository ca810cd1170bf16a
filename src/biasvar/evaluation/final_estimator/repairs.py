"""Repairs of broken input columns. Each maps a frame to a new one, and says what it does."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from biasvar.results.error_patterns import format_value
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.errors import format_list

# Converted values are rounded, so that 39.1 * 2.54 / 2.54 is exactly 39.1 again.
SIGNIFICANT_DIGITS = 12


@dataclass(frozen=True, eq=False)
class Repair(ABC):
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it changes."""
        return (self.column,)

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy(deep=False)
        for name, values in self.compute_columns(frame).items():
            frame[name] = values
        return frame

    @abstractmethod
    def compute_columns(self, frame: pd.DataFrame) -> Mapping[str, Any]:
        """Return the repaired columns by name."""

    @abstractmethod
    def describe(self) -> str:
        """Return the repair as an instruction, in lower case."""


@dataclass(frozen=True, eq=False)
class Rescale(Repair):
    """Converts back values that were recorded as `factor * value + offset`."""

    factor: float
    offset: float = 0.0
    # If only some rows changed unit: the old range. A value outside it is converted if that brings
    # it nearer on the log scale.
    unchanged_range: tuple[float, float] | None = None

    def convert(self, values: Floats) -> Floats:
        converted = (values - self.offset) / self.factor
        with np.errstate(all="ignore"):
            scales = 10 ** (SIGNIFICANT_DIGITS - np.ceil(np.log10(np.abs(converted))))
            rounded = np.rint(converted * scales) / scales
        rounded = np.where(np.isfinite(rounded), rounded, converted)
        if self.unchanged_range is None:
            return np.asarray(rounded)
        magnitude = np.abs(self.unchanged_range).mean()
        with np.errstate(divide="ignore"):
            before, after = (np.abs(np.log(np.abs(v) / magnitude)) for v in (values, rounded))
        is_outside = values.clip(*self.unchanged_range) != values
        return np.where(is_outside & (after < before), rounded, values)

    def compute_columns(self, frame: pd.DataFrame) -> Mapping[str, Any]:
        return {self.column: self.convert(frame[self.column].to_numpy(float, na_value=np.nan))}

    def describe(self) -> str:
        steps = []
        if self.offset:
            verb = "subtract" if self.offset > 0 else "add"
            steps.append(f"{verb} {format_value(abs(self.offset))}")
        if self.factor > 1:
            steps.append(f"divide by {self.factor:,.6g}")
        elif self.factor < 1:
            steps.append(f"multiply by {1 / self.factor:,.6g}")
        subject = self.column
        if self.unchanged_range:
            subject = "{} outside {} to {}".format(
                subject, *map(format_value, self.unchanged_range)
            )
        return f"convert {subject} back to its old unit ({', then '.join(steps)})"


@dataclass(frozen=True, eq=False)
class Swap(Repair):
    other: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column, self.other

    def compute_columns(self, frame: pd.DataFrame) -> Mapping[str, Any]:
        return {self.column: frame[self.other], self.other: frame[self.column]}

    def describe(self) -> str:
        return f"swap {self.column} and {self.other} back"


@dataclass(frozen=True, eq=False)
class Relabel(Repair):
    old_label_by_new: Mapping[Hashable, Hashable]

    def compute_columns(self, frame: pd.DataFrame) -> Mapping[str, Any]:
        labels = frame[self.column].astype(object)
        return {self.column: labels.map(lambda label: self.old_label_by_new.get(label, label))}

    def describe(self) -> str:
        pairs = (f"{new!r} to {old!r}" for new, old in self.old_label_by_new.items())
        return f"rename the categories of {self.column} ({format_list(pairs, 4)})"


@dataclass(frozen=True, eq=False)
class Impute(Repair):
    """Predicts the values that equal `marker`, or else are missing, from the other columns."""

    marker: Hashable | None
    # A fitted estimator that takes the whole frame. With `labels`, it predicts their indices.
    imputer: Any
    labels: Array | None

    def predict(self, frame: pd.DataFrame) -> Array:
        output = self.imputer.predict(frame)
        return np.asarray(output if self.labels is None else self.labels[output])

    def compute_columns(self, frame: pd.DataFrame) -> Mapping[str, Any]:
        series = frame[self.column]
        if not (is_lost := find_marked_rows(series, self.marker)).any():
            return {}
        values = series.to_numpy(float if self.labels is None else object, True, np.nan)
        values[is_lost] = self.predict(frame[is_lost])
        return {self.column: values}

    def describe(self) -> str:
        return f"impute the lost values of {self.column} from the other features"


@dataclass(frozen=True, eq=False)
class Drop(Repair):
    """Makes a column constant. Unlike removing it, this suits a pipeline that names its columns."""

    fill_value: Any

    def compute_columns(self, frame: pd.DataFrame) -> Mapping[str, Any]:
        return {self.column: self.fill_value}

    def describe(self) -> str:
        return f"drop {self.column}"


def apply_repairs(frame: pd.DataFrame, repairs: Iterable[Repair]) -> pd.DataFrame:
    for repair in repairs:
        frame = repair.apply(frame)
    return frame


def find_marked_rows(series: pd.Series[Any], marker: Hashable | None) -> Array:
    """Return a mask of the values that equal `marker`, or that are missing if it is None."""
    return np.asarray(series.isna() if marker is None else series.isin([marker]))
