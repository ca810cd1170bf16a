"""One interface to numpy arrays, sparse matrices, and pandas and polars frames."""

from biasvar.data.containers.accessors import (
    count_columns,
    extract_columns,
    extract_local_times,
    extract_values,
    get_column_names,
    is_categorical,
    is_dense_float64,
    is_frame,
    is_pandas,
    is_polars,
    is_sparse,
)
from biasvar.data.containers.coercion import as_array, as_column, as_matrix, as_pandas, as_table
from biasvar.data.containers.operations import (
    copy_for_model,
    copy_snapshot,
    drop_columns,
    mask_values,
    replace_column,
    take_columns,
    take_rows,
)

__all__ = [
    "as_array",
    "as_column",
    "as_matrix",
    "as_pandas",
    "as_table",
    "copy_for_model",
    "copy_snapshot",
    "count_columns",
    "drop_columns",
    "extract_columns",
    "extract_local_times",
    "extract_values",
    "get_column_names",
    "is_categorical",
    "is_dense_float64",
    "is_frame",
    "is_pandas",
    "is_polars",
    "is_sparse",
    "mask_values",
    "replace_column",
    "take_columns",
    "take_rows",
]
