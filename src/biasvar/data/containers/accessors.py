"""Read a table's container type, column names and column values."""

import math
from typing import Any

import numpy as np
lazy import narwhals

from biasvar.data.values.operations import infer_objects
from biasvar.utils.arrays import Array, Table

# Up to this many rows, copying a frame to a matrix is faster than creating a series per column.
MAX_MATRIX_COPY_ROWS = 1000


# These predicates inspect the class, because a pandas frame exposes its columns as attributes.
def is_frame(X: Table) -> bool:
    return hasattr(type(X), "columns")


def is_pandas(X: Any) -> bool:
    """Return whether `X` is a pandas frame or series."""
    return hasattr(type(X), "iloc")


def is_polars(X: Table) -> bool:
    return is_frame(X) and not is_pandas(X)


def is_sparse(X: Table) -> bool:
    return hasattr(type(X), "tocsr")


def is_categorical(series: Any) -> bool:
    """Return whether `series` has a categorical or enum dtype."""
    return str(getattr(series, "dtype", "")).lower().startswith(("categor", "enum"))


def is_dense_float64(X: Table) -> bool:
    """Return whether `X` is finite, and scikit-learn would convert it to a dense float64 array."""
    if is_sparse(X) or len(X.shape) != 2:
        return False
    if is_pandas(X) and any(str(dtype).startswith("Sparse") for dtype in set(X.dtypes)):
        return False
    columns = [X] if isinstance(X, np.ndarray) else extract_columns(X)
    if any(column.dtype.kind not in "iuf" for column in columns):
        return False
    casts_to_float64 = all(
        column.dtype.itemsize >= (8 if column.dtype.kind == "f" else 4) for column in columns
    )
    return casts_to_float64 and all(np.isfinite(column).all() for column in columns)


def count_columns(X: Table) -> int:
    return math.prod(X.shape[1:])


def get_column_names(X: Table) -> list[str]:
    """Return a frame's column names; for an array, "x" or "x0", "x1" and so on."""
    if is_frame(X):
        return [str(name) for name in X.columns]
    return ["x"] if count_columns(X) == 1 else [f"x{index}" for index in range(count_columns(X))]


def extract_columns(X: Table) -> list[Array]:
    """Return each column as an array: numeric, datetime, timedelta, or object for labels."""
    if is_pandas(X):
        if len(X) <= MAX_MATRIX_COPY_ROWS and _has_one_numeric_dtype(X):
            return list(X.to_numpy().T)
        return [extract_values(series) for _, series in X.items()]
    if is_frame(X):
        frame = narwhals.from_native(X, eager_only=True)
        return [extract_values(series) for series in frame.iter_columns()]
    dense = X.toarray() if is_sparse(X) else X
    return [infer_objects(column) for column in dense.reshape(len(dense), -1).T]


def _has_one_numeric_dtype(frame: Any) -> bool:
    dtypes = set(frame.dtypes.tolist())
    return len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "iuf"


def extract_values(series: Any) -> Array:
    """Return a pandas or narwhals series as a 1-D array. Categorical values become objects."""
    values: Array = series.to_numpy()
    if values.ndim > 1:  # a polars struct or array
        return np.fromiter(series.to_list(), object, len(values))
    if values.dtype == object or not isinstance(series.dtype, np.dtype):
        return values.astype(object) if is_categorical(series) else infer_objects(values)
    return values


def extract_local_times(X: Table, column_index: int) -> Array | None:
    """Return a column's local times, or None if it has no time zone.

    `extract_columns` converts such a column to UTC.
    """
    if is_pandas(X):
        times = X.iloc[:, column_index]
        return times.dt.tz_localize(None).to_numpy() if hasattr(times.dtype, "tz") else None
    if not is_frame(X) or not getattr(X[:, column_index].dtype, "time_zone", None):
        return None
    return np.asarray(X[:, column_index].dt.replace_time_zone(None).to_numpy())
