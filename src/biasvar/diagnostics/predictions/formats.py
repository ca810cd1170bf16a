"""The forms of `y_pred`, and their conversion to and from a response.

A response is what a loss scores: values of shape (n_rows,), or probabilities of shape (n_rows,
n_classes) in the order of the labels. A row without a prediction is NaN.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from biasvar.data.containers import (
    as_column,
    as_table,
    extract_columns,
    get_column_names,
    is_frame,
)
from biasvar.data.target import MAX_TARGET_SCALE
from biasvar.data.values.operations import as_numbers, factorize, infer_objects, is_missing
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.errors import InputError, format_list

NAME = "y_pred"
# Each probability in a file may have been rounded by this much.
ROUNDING_TOLERANCE = 0.005


@dataclass(frozen=True, eq=False)
class PredictionFormat(ABC):
    has_probabilities: ClassVar[bool] = False
    # None for regression.
    labels: Array | None

    @abstractmethod
    def parse_response(self, y_pred: Any, row_count: int) -> Floats:
        """Validate `y_pred`, and convert it to a response."""

    @abstractmethod
    def format_response(self, response: Floats) -> Array:
        """Invert `parse_response`, for rows that all have a prediction."""

    def describe(self) -> str:
        """Return how `y_pred` is read, or an empty string if that is obvious."""
        return ""


class ValueFormat(PredictionFormat):
    """One number for each row of a regression."""

    def parse_response(self, y_pred: Any, row_count: int) -> Floats:
        return parse_numbers(as_column(y_pred, NAME, row_count))

    def format_response(self, response: Floats) -> Array:
        return response


@dataclass(frozen=True, eq=False)
class LabelFormat(PredictionFormat):
    """One class label for each row."""

    labels: Array

    def parse_response(self, y_pred: Any, row_count: int) -> Floats:
        column = as_column(y_pred, NAME, row_count)
        is_present = ~is_missing(column)
        class_indices = match_labels(column[is_present], self.labels)
        if (is_unknown := class_indices < 0).any():
            raise build_unknown_label_error(column[is_present][is_unknown], self.labels)
        response = np.full((row_count, len(self.labels)), np.nan)
        response[is_present] = np.eye(len(self.labels))[class_indices]
        return response

    def format_response(self, response: Floats) -> Array:
        return np.asarray(self.labels[response.argmax(axis=1)])

    def describe(self) -> str:
        return (
            "The predictions are class labels. Probabilities would also show the calibration, and "
            "reveal smaller faults."
        )


@dataclass(frozen=True, eq=False)
class BinaryProbabilityFormat(PredictionFormat):
    """The probability of one of two classes."""

    has_probabilities = True

    labels: Array
    class_index: int

    def parse_response(self, y_pred: Any, row_count: int) -> Floats:
        probabilities = _check_range(parse_numbers(as_column(y_pred, NAME, row_count)))
        columns = [probabilities if i == self.class_index else 1 - probabilities for i in (0, 1)]
        return np.column_stack(columns)

    def format_response(self, response: Floats) -> Array:
        return response[:, self.class_index]

    def describe(self) -> str:
        return f"The predictions are read as the probability of {self.labels[self.class_index]}."


@dataclass(frozen=True, eq=False)
class ProbabilityMatrixFormat(PredictionFormat):
    """A column of probabilities for each class."""

    has_probabilities = True

    labels: Array
    # The class of each column.
    class_indices: Ints
    # If the columns were matched to the classes by name. A frame may then have further columns.
    column_names: tuple[str, ...] = ()

    def parse_response(self, y_pred: Any, row_count: int) -> Floats:
        table = as_table(y_pred, NAME)
        if table.shape[0] != row_count:
            raise InputError(
                f"X has {row_count:,} rows but {NAME} has {table.shape[0]:,}. Give the class "
                "probabilities in shape (n_rows, n_classes)."
            )
        columns = self._select_columns(table)
        probabilities = _check_range(np.column_stack([parse_numbers(c) for c in columns]))
        totals = probabilities.sum(axis=1, keepdims=True)
        if (is_invalid := find_invalid_totals(totals[:, 0], len(columns))).any():
            row = int(is_invalid.argmax())
            raise InputError(
                f"The class probabilities in {NAME} must sum to 1, but in {is_invalid.sum():,} "
                f"rows they do not: in row {row}, the sum is {totals[row, 0]:.4g}."
            )
        return np.asarray((probabilities / totals)[:, np.argsort(self.class_indices)])

    def _select_columns(self, table: Any) -> list[Array]:
        columns, names = extract_columns(table), list(get_column_names(table))
        if self.column_names and is_frame(table):
            if absent := [name for name in self.column_names if name not in names]:
                raise InputError(f"{NAME} lacks the columns {format_list(absent)}.")
            return [columns[names.index(name)] for name in self.column_names]
        if len(columns) != len(self.labels):
            raise InputError(
                f"{NAME} has {len(columns)} columns, but y has {len(self.labels)} classes: "
                f"{format_list(np.sort(self.labels))}. Give a column for each class in that order, "
                "or a data frame with the labels as its column names."
            )
        return list(columns)

    def format_response(self, response: Floats) -> Array:
        return response[:, self.class_indices]

    def describe(self) -> str:
        if self.column_names:
            return ""
        classes = format_list(self.labels[self.class_indices])
        return f"The predictions' columns are read as the probabilities of {classes}, in order."


def parse_numbers(column: Array) -> Floats:
    """Convert one column of `y_pred` to floats, with NaN for a missing value."""
    if (numbers := as_numbers(infer_objects(column))) is None:
        raise InputError(
            f"{NAME} must hold numbers for this target, but holds values such as "
            f"{str(column[is_missing(column).argmin()])[:60]!r}."
        )
    if (is_extreme := np.abs(numbers) > MAX_TARGET_SCALE).any():
        raise InputError(
            f"{NAME} has {is_extreme.sum():,} infinite or extreme values, the first in row "
            f"{is_extreme.argmax()}. Correct them, or set them to NaN to leave those rows out."
        )
    return np.array(numbers, float)


def find_invalid_totals(totals: Floats, class_count: int) -> Array:
    """Return a mask of the sums of probabilities that differ from 1 by more than rounding."""
    return np.asarray(np.abs(totals - 1) > min(ROUNDING_TOLERANCE * class_count, 0.1) + 1e-9)


def match_labels(values: Array, labels: Array) -> Ints:
    """Return each value's index in `labels`, or -1. The values 1, 1.0 and "1" are one label."""
    indexed = list(enumerate(labels.tolist()))
    index_by_key = {_normalize_label(label): index for index, label in indexed}
    index_by_key |= {label: index for index, label in indexed}
    codes, distinct = factorize(values)
    class_indices = [
        index_by_key.get(value, index_by_key.get(_normalize_label(value), -1))
        for value in distinct.tolist()
    ]
    return np.asarray(np.take(class_indices, codes), int)


def build_unknown_label_error(values: Array, labels: Array) -> InputError:
    return InputError(
        f"{NAME} has values that are not classes of y: "
        f"{format_list(dict.fromkeys(values.tolist()), 3)}. The classes are "
        f"{format_list(np.sort(labels))}. Pass those labels, or a column of probabilities for "
        "each class."
    )


def _normalize_label(value: Any) -> float | str:
    with suppress(TypeError, ValueError):
        return float(value)
    return str(value)


def _check_range(probabilities: Floats) -> Floats:
    if (np.abs(probabilities - 0.5) > 0.5 + 1e-6).any():
        raise InputError(
            f"{NAME} ranges from {np.nanmin(probabilities):.4g} to {np.nanmax(probabilities):.4g}, "
            "so it holds neither the classes of y nor probabilities. Convert scores or "
            "percentages to probabilities, or for a numeric target use --task regression "
            "(task='regression')."
        )
    return probabilities.clip(0, 1)
