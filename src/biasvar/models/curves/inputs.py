"""Conversion of a fitted curve's new rows to a matrix, using the training schema."""

from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.data.columns.profiles import profile_columns
from biasvar.data.containers import (
    as_matrix,
    as_table,
    count_columns,
    extract_columns,
    get_column_names,
    is_frame,
    is_sparse,
)
from biasvar.data.schema.converted_table import ConvertedTable
from biasvar.data.schema.table_schema import NO_HINTS, SchemaHints, TableSchema
from biasvar.models.curves.base import get_term_names
from biasvar.utils.arrays import Floats, Table


def fit_curve_schema(X: Table, hints: SchemaHints = NO_HINTS) -> TableSchema:
    """Fit a schema in which every column is numeric or a date, even if it resembles an ID."""
    X = X.toarray() if is_sparse(X) else X if is_frame(X) else X.reshape(len(X), -1)
    profiles = [c if c.role == "date" else replace(c, role="number") for c in profile_columns(X)]
    is_unnamed = get_term_names(X) != get_column_names(X)
    return TableSchema.fit(X, replace(hints, is_positional=True) if is_unnamed else hints, profiles)


def convert_rows(X: Any, schema: TableSchema, *, warn: bool) -> Floats:
    """Return `X` as a matrix, matching a frame by name and other inputs by position.

    Values outside the training range are not clipped. If `warn`, they cause a warning.
    """
    converted = convert_curve_table(X, schema)
    matrix = as_matrix(converted.frame, "a curve")
    if warn:
        converted.warn_of_anomalies()
    return np.asarray(matrix)


def convert_curve_table(X: Any, schema: TableSchema) -> ConvertedTable:
    """Return the rows of `convert_rows` with their anomalies."""
    table = as_table(X)
    has_names = is_frame(X) and get_term_names(table) == get_column_names(table)
    if not has_names and not is_sparse(table):
        # Numbers passed for a feature of dates or durations are days, as in the equation.
        is_numeric = all(column.dtype.kind in "iuf" for column in extract_columns(table))
        if is_numeric and count_columns(table) == len(schema.names) and _has_times(schema):
            return ConvertedTable.from_unconverted(table)
        table = table if is_frame(table) else table.reshape(len(table), -1)
        schema = replace(schema, hints=replace(schema.hints, is_positional=True))
    return schema.transform(table)


def _has_times(schema: TableSchema) -> bool:
    return any(
        column.profile.role == "date" or column.converter.dtype.kind == "m"
        for column in schema.columns.values()
    )
