"""Index, copy and edit a table. No function modifies its input."""

from typing import Any

import numpy as np
lazy import narwhals
lazy import pandas as pd

from biasvar.data.containers.accessors import (
    extract_columns,
    get_column_names,
    is_frame,
    is_pandas,
)
from biasvar.utils.arrays import Array, Ints, Table


def take_rows(X: Table, rows: Ints) -> Table:
    if is_pandas(X):
        return X.take(rows)
    # take() is faster than indexing, but would first copy all of a strided array.
    is_contiguous = isinstance(X, np.ndarray) and X.flags.c_contiguous
    return X.take(rows, axis=0) if is_contiguous else X[rows]


def take_columns(X: Table, columns: Any) -> Table:
    return X.iloc[:, columns] if is_pandas(X) else X[:, columns]


def copy_for_model(X: Table) -> Table:
    """Return a copy that a model may overwrite. A polars frame is immutable, and is not copied."""
    return X.copy() if hasattr(X, "copy") else X


def copy_snapshot(X: Table) -> Table:
    """Return a copy that later changes to `X` do not affect. Frames are copied on write."""
    if is_pandas(X):
        return X.copy(deep=False)
    if isinstance(X, np.ndarray):
        return X.copy(order="K")
    return X.clone() if is_frame(X) else X.copy()


def drop_columns(X: Table, names: list[str]) -> Table:
    """Return `X` without these columns, always as a frame, so that the rest keep their names."""
    if not is_frame(X):
        X = pd.DataFrame(dict(zip(get_column_names(X), extract_columns(X), strict=True)))
    return take_columns(X, [i for i, name in enumerate(get_column_names(X)) if name not in names])


def mask_values(X: Table, column_index: int, mask: Array) -> Table:
    """Return a copy of `X` with NaN in one numeric column, in the rows where `mask` is true."""
    if isinstance(X, np.ndarray):
        values = X.reshape(len(X), -1)[:, column_index]
    else:
        values = extract_columns(take_columns(X, [column_index]))[0]
    return replace_column(X, column_index, np.where(mask, np.nan, values))


def replace_column(X: Table, index: int, values: Array) -> Table:
    """Return a copy of `X` with the numeric `values` in the column at `index`."""
    if isinstance(X, np.ndarray):
        X = X.astype(np.result_type(X.dtype, values.dtype, np.int64), order="C")
        X.reshape(len(X), -1)[:, index] = values
        return X
    if is_pandas(X):
        X = X.copy(deep=False)
        X.isetitem(index, values)
        return X
    series = narwhals.get_native_namespace(X).Series(X.columns[index], values)
    return X.with_columns(series)
