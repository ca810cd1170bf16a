"""Convert user input to a table, a column or a matrix, or raise `InputError`."""

import math
from typing import Any

import numpy as np
lazy import pandas as pd

from biasvar.data.containers.accessors import (
    extract_columns,
    get_column_names,
    is_frame,
    is_polars,
    is_sparse,
)
from biasvar.data.values.operations import (
    as_numbers,
    infer_objects,
    is_missing,
    is_text,
    parse_text_values,
)
from biasvar.utils import limits
from biasvar.utils.arrays import Array, Floats, Table
from biasvar.utils.errors import InputError


def as_table(X: Any, name: str = "X") -> Table:
    """Return `X` as a frame, a CSR matrix or an array. pandas and polars frames are unchanged."""
    if hasattr(type(X), "collect") or hasattr(type(X), "compute"):
        raise InputError(f"{name} is a lazy frame. Collect it into memory first.")
    X = _from_arrow(X)
    if hasattr(X, "to_frame") and not is_frame(X):
        X = X.to_numpy() if is_text(X.to_numpy()) else X.to_frame()
    if is_sparse(X):
        limits.TABLE_VALUES.check(X.nnz)
        return (X.reshape(-1, 1) if X.ndim == 1 else X).tocsr()
    if not is_frame(X):
        X = as_array(X, name)
        if X.dtype.names:
            return as_table(pd.DataFrame(X.ravel()), name)
        # Text vectorizers need their documents in a 1-D array.
        X = X[:, None] if X.ndim == 1 and not is_text(X) else X
    if 0 in X.shape:
        raise InputError(f"{name} is empty: its shape is {X.shape}. Give it rows and columns.")
    limits.TABLE_VALUES.check(math.prod(X.shape))
    return X


def as_column(values: Any, name: str, n_rows: int | None = None) -> Array:
    """Return a list, an array, a series or a one-column frame as a 1-D array of scalars."""
    values = _from_arrow(values)
    if is_sparse(values) and math.prod(values.shape[1:]) == 1:
        values = values.toarray()
    column = as_array(values.to_numpy() if hasattr(values, "to_numpy") else values, name)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"{name} must be one column, but its shape is {column.shape}.")
    if n_rows is not None and len(column) != n_rows:
        raise InputError(
            f"X has {n_rows:,} rows but {name} has {len(column):,}. Give one value for each row."
        )
    column = infer_objects(column)
    if column.dtype == object:
        _check_scalars(column, name)
    return column


def as_array(values: Any, name: str) -> Array:
    """Return `values` as a real array of at least one dimension. Masked values become NaN."""
    if np.ma.is_masked(values):
        values = values.astype(float).filled(np.nan)
    try:
        array = _from_lists(values) if isinstance(values, list | tuple) else np.asarray(values)
    except ValueError as error:
        raise InputError(
            f"The rows of {name} differ in length. Give every row the same number of values."
        ) from error
    if array.ndim == 0:
        raise InputError(f"{name} must hold one entry a row, not one {type(values).__name__}.")
    if array.dtype.kind == "c":
        raise InputError(f"{name} is complex. Use its real and imaginary parts separately.")
    return array


def as_matrix(X: Table, needed_by: str, *, known_finite: bool = False) -> Floats:
    """Return `X` as a matrix of finite floats. Errors name the offending column and `needed_by`."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        matrix = X.reshape(len(X), -1).astype(float, copy=False)
    else:
        if is_sparse(X):
            limits.TABLE_VALUES.check(math.prod(X.shape))
        columns = zip(get_column_names(X), extract_columns(X), strict=True)
        matrix = np.column_stack([_as_floats(column, name, needed_by) for name, column in columns])
    if not known_finite and not np.isfinite(matrix).all():
        row, column_index = np.argwhere(~np.isfinite(matrix))[0]
        name = get_column_names(X)[column_index]
        raise InputError(
            f"Column {name!r} has missing (NaN) or infinite values, the first in row {row}, and "
            f"{needed_by} needs finite numbers. Drop or fill those rows."
        )
    return matrix


def as_pandas(X: Table) -> pd.DataFrame:
    """Return a dense table as a pandas frame. An array's text stays of object dtype."""
    if is_frame(X):
        frame: pd.DataFrame = X.to_pandas() if is_polars(X) else X
        return frame
    return pd.DataFrame(X, dtype=object if X.dtype.kind in "OUS" else None, copy=False)


def _as_floats(column: Array, name: str, needed_by: str) -> Floats:
    if (numbers := as_numbers(infer_objects(column))) is not None:
        return numbers
    numbers = as_numbers(parse_text_values(column, "number"))
    if numbers is None or (np.isnan(numbers) != is_missing(column)).any():
        raise InputError(
            f"Column {name!r} holds text, and {needed_by} needs numbers. "
            "Name only the columns of x (--features), with each in one unit; or use a "
            "built-in model such as 'linear'."
        )
    return numbers


def _check_scalars(column: Array, name: str) -> None:
    for value_type in set(map(type, column)):
        if issubclass(value_type, list | tuple | dict | set | np.ndarray):
            raise InputError(
                f"Each entry of {name} must be one value, but some hold a {value_type.__name__}. "
                "Pick one value from each, or join them into a text label."
            )


def _from_arrow(values: Any) -> Any:
    is_arrow = type(values).__module__.startswith("pyarrow") and hasattr(values, "to_pandas")
    return values.to_pandas() if is_arrow else values


def _from_lists(values: Any) -> Array:
    """Convert nested lists to an array, of object dtype if they contain a string.

    numpy would otherwise convert the numbers to strings, and pad every string to the longest.
    """
    if values and not isinstance(values[0], np.ndarray):
        objects = np.array(values, dtype=object)
        if any(issubclass(value_type, str) for value_type in set(map(type, objects.flat))):
            return objects
    return np.asarray(values)
