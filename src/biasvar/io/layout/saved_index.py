"""Detection of the row numbers or row names that pandas and R save with a table."""

import re
from collections.abc import Collection
from itertools import takewhile

import numpy as np
import pandas as pd

from biasvar.data.values.dates import parse_period_start
from biasvar.io.layout.rows import is_value
from biasvar.io.values.missing import MISSING_MARKERS
from biasvar.io.values.numbers import parse_float_literals
from biasvar.io.values.times import parse_time

SAMPLE_SIZE = 1_000
_STORED_INDEX_NAME = re.compile(r"__index_level_[0-9]+__|__null_dask_index__")
# The names that pandas and readr give a blank header, and write if the table is saved again.
_FIRST_COLUMN_PLACEHOLDER = re.compile(r"Unnamed: 0(?:\.[0-9]+|_[xy])*(?: \([0-9]+\))?|\.\.\.1")
_BLANK_NAME_PLACEHOLDER = re.compile(r"Unnamed: [0-9]+(?:\.[0-9]+)*|\.\.\.[0-9]+")


def find_index_columns(raw_table: pd.DataFrame, unnamed: Collection[str]) -> list[str]:
    """Return the columns that only label the rows. Those in `unnamed` had a blank header."""
    names = list(raw_table.columns)
    leading = list(
        takewhile(lambda name: name in unnamed or _BLANK_NAME_PLACEHOLDER.fullmatch(name), names)
    )
    # Each level of a MultiIndex has repeated values, but their combinations are unique.
    are_levels = len(leading) > 1 and not raw_table.duplicated(leading).any()
    index_names = []
    for name in names:
        if _STORED_INDEX_NAME.fullmatch(name) or (are_levels and name in leading):
            is_index = _infer_kind(raw_table[name]) != "values"
        elif name in leading or _FIRST_COLUMN_PLACEHOLDER.fullmatch(name):
            is_index = _is_row_index(raw_table[name], allow_missing=name not in unnamed)
        else:
            is_index = name in unnamed and name == names[1] and _is_inner_level(raw_table)
        if is_index:
            index_names.append(name)
    return index_names


def _is_row_index(column: pd.Series, allow_missing: bool) -> bool:
    """Return whether `column` holds integers or unique names.

    An index from an earlier save has missing values in the rows added since: see `allow_missing`.
    """
    non_blank = _drop_blanks(column)
    if len(non_blank) < len(column) and not allow_missing:
        return False
    kind = _infer_kind(column)
    return kind == "integers" or (kind == "names" and non_blank.is_unique)


def _is_inner_level(raw_table: pd.DataFrame) -> bool:
    """Return whether the second column holds row numbers, as after `groupby().apply()`."""
    groups, column = raw_table.iloc[:, 0], raw_table.iloc[:, 1]
    if (
        len(column) < 10
        or groups.is_unique
        or not column.is_unique
        or _infer_kind(column) != "integers"
    ):
        return False
    return bool(pd.to_numeric(column, errors="coerce").between(0, 20 * len(column)).all())


def _drop_blanks(column: pd.Series) -> pd.Series:
    return column[column != ""] if column.dtype == object else column.dropna()


def _infer_kind(column: pd.Series) -> str:
    """Return "integers", "names", or "values" for fractions, dates and times."""
    non_blank = _drop_blanks(column)
    if column.dtype.kind in "mM":
        return "values"
    numbers = non_blank.to_numpy()
    if column.dtype == object:
        tokens = [
            w
            for cell in non_blank.unique()
            if (w := str(cell).strip()).lower() not in MISSING_MARKERS
        ]
        if (parsed := parse_float_literals(tokens)) is None:
            sample = tokens[:: len(tokens) // SAMPLE_SIZE + 1]
            are_values = all(is_value(w) or parse_time(w) or parse_period_start(w) for w in sample)
            return "values" if are_values else "names"
        numbers = parsed
    return "integers" if (numbers == np.trunc(numbers)).all() else "values"
