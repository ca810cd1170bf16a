"""Infer each column's role, which decides how the built-in models encode it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.columns.identifiers import (
    InferredRole,
    infer_integer_role,
    infer_label_role,
    is_digit_measurement,
    is_long_code,
)
from biasvar.data.containers import extract_columns, get_column_names
from biasvar.data.values.operations import (
    as_numbers,
    factorize,
    infer_text_format,
    is_integer_valued,
    is_missing,
    is_missing_or_infinite,
    parse_text_values,
)
from biasvar.utils.arrays import Array, Table

_DIGITS = re.compile("[0-9]{1,15}")
_EXCLUDED_ROLES = {
    "constant": "left out: constant",
    "empty": "left out: empty",
    "id": "left out: looks like an ID",
}


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    # "number", "category", "date" or "text"; or, if excluded, "constant", "empty" or "id".
    role: str
    row_count: int
    missing_count: int
    distinct_count: int
    # Whether it could be either a feature or a row number, and it predicts the target.
    is_ambiguous: bool = False
    # The order of day, month and year, for dates stored as text.
    date_order: str = "ymd"

    @property
    def is_used_by_builtin(self) -> bool:
        return self.role not in _EXCLUDED_ROLES

    @property
    def is_usable(self) -> bool:
        """Whether any model can use the column. Only built-in models can use free text."""
        return self.is_used_by_builtin and self.role != "text"

    @property
    def treatment(self) -> str:
        """A description, for notes, of how the built-in models encode the column."""
        if not self.is_used_by_builtin:
            return _EXCLUDED_ROLES[self.role]
        if self.role == "text":
            return "free text: its words"
        descriptions = {"number": "number", "date": "date: elapsed time and its cycles"}
        text = descriptions.get(self.role, f"{self.distinct_count:,} categories")
        if self.missing_count:
            imputation = "form a category" if self.role == "category" else "get the training median"
            text += f"; {self.missing_count:,} missing values {imputation}"
        return text

    def parse_values(self, values: Array) -> Array:
        """Parse this column's `values` as numbers or dates, if that is its role."""
        text_format = {"number": "number", "date": self.date_order}.get(self.role)
        return parse_text_values(values, text_format) if text_format else values


def resize_profiles(
    profiles: tuple[ColumnProfile, ...], row_count: int
) -> tuple[ColumnProfile, ...]:
    """Return the profiles for a sample of `row_count` rows, by which built-in models are sized."""
    return tuple(replace(profile, row_count=row_count) for profile in profiles)


def profile_columns(
    X: Table,
    y: Array | None = None,
    *,
    is_classification: bool = False,
    non_id_names: Collection[str] = (),
) -> tuple[ColumnProfile, ...]:
    """Profile each column of `X`. `y` is used only to decide whether to exclude a row counter.

    The columns in `non_id_names`, and a table's only column, are not treated as integer IDs.
    """
    names = get_column_names(X)
    non_ids = set(names if len(names) == 1 else non_id_names)
    return tuple(
        _profile_column(name, column, name in non_ids, y, is_classification)
        for name, column in zip(names, extract_columns(X), strict=True)
    )


def _profile_column(
    name: str, column: Array, is_non_id: bool, y: Array | None, is_classification: bool
) -> ColumnProfile:
    text_format = _infer_column_format(name, column) if column.dtype.kind in "OU" else None
    column = parse_text_values(column, text_format) if text_format else column
    is_absent = is_missing_or_infinite(column)
    values = column[~is_absent]
    is_numeric = as_numbers(values) is not None
    counts = np.unique_counts(values).counts if is_numeric else np.bincount(factorize(values)[0])
    if len(counts) == 0:
        inferred = InferredRole("empty")
    elif len(counts) == 1 and not is_absent.any():
        inferred = InferredRole("constant")
    elif values.dtype.kind == "M":
        inferred = InferredRole("date")
    elif not is_numeric or is_long_code(name, values, len(counts)):
        inferred = InferredRole(infer_label_role(name, counts))
    elif not is_integer_valued(values):
        inferred = InferredRole("number")
    else:
        target = None if y is None else y[~is_absent]
        inferred = infer_integer_role(name, values, len(counts), target, is_classification)
        if is_non_id and inferred.role != "category":
            inferred = InferredRole("number")
    return ColumnProfile(
        name=name,
        role=inferred.role,
        row_count=len(column),
        missing_count=int(is_absent.sum()),
        distinct_count=len(counts),
        is_ambiguous=inferred.is_ambiguous,
        date_order=text_format if text_format and inferred.role == "date" else "ymd",
    )


def _infer_column_format(name: str, values: Array) -> str | None:
    codes, distinct = factorize(values)
    is_known = ~is_missing(distinct)
    are_digits = all(isinstance(c, str) and _DIGITS.fullmatch(c) for c in distinct[is_known])
    if are_digits and is_known.any() and is_digit_measurement(name, np.bincount(codes)[is_known]):
        return "number"
    return infer_text_format(distinct)
