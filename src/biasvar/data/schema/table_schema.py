"""Infer a training table's schema with `fit`, and apply it to new rows with `transform`."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from biasvar.data.columns.profiles import ColumnProfile, profile_columns
from biasvar.data.containers import (
    as_pandas,
    as_table,
    count_columns,
    get_column_names,
    is_frame,
    is_pandas,
    is_polars,
    is_sparse,
)
from biasvar.data.schema.column_schema import ColumnSchema, compute_row_scales, is_time_column
from biasvar.data.schema.converted_table import ConvertedTable
from biasvar.data.schema.passthrough import PassthroughNumbers
from biasvar.utils.arrays import Table
from biasvar.utils.errors import InputError, format_list

# On more rows, checking labels one by one costs as much as converting them.
MAX_PASSTHROUGH_LABEL_ROWS = 1000


@dataclass(frozen=True)
class SchemaHints:
    """Facts that `TableSchema.fit` cannot infer from the training table."""

    # The columns of the user's table, if the training table lacks some of them.
    input_names: tuple[str, ...] = ()
    # Whether the user's table had no column names, so that frames are matched by position too.
    is_positional: bool = False
    # The columns that are correlated with `time`.
    time_names: tuple[str, ...] = ()
    # By column, the values to convert to NaN.
    missing_codes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    # The values that the estimator itself treats as missing.
    sentinels: tuple[float, ...] = ()

    def with_input_names(self, X: Table) -> Self:
        """Return hints for a training table that has only some columns of the user's `X`."""
        return replace(self, input_names=tuple(get_column_names(X)), is_positional=not is_frame(X))


NO_HINTS = SchemaHints()


@dataclass(frozen=True, eq=False)
class TableSchema:
    """Each training column's type, categories and range."""

    # All the training table's columns.
    names: tuple[str, ...]
    # By name, without the columns that the model ignores.
    columns: Mapping[str, ColumnSchema]
    hints: SchemaHints
    # A table with no rows, of the type that the model takes. None in a passthrough schema.
    template: Table

    @classmethod
    def fit(
        cls,
        X: Table,
        hints: SchemaHints = NO_HINTS,
        profiles: Iterable[ColumnProfile] = (),
        ignored: Collection[str] = (),
    ) -> Self:
        """Infer the schema of the columns of `X` that are not `ignored`.

        Columns without an entry in `profiles` are profiled here. If `X` is sparse, is not 2-D or
        has duplicate column names, the schema passes every table through.
        """
        if is_sparse(X) or len(X.shape) != 2:
            return cls.make_passthrough()
        names = get_column_names(X)
        if len(set(names)) < len(names):
            return cls.make_passthrough()
        profiles_by_name = {profile.name: profile for profile in profiles}
        if not profiles_by_name.keys() >= set(names):
            inferred = {profile.name: profile for profile in profile_columns(X)}
            profiles_by_name = inferred | profiles_by_name
        columns = {
            name: _fit_column(series, profiles_by_name[name], hints)
            for name, (_, series) in zip(names, as_pandas(X).items(), strict=True)
            if name not in ignored
        }
        return cls(tuple(names), columns, hints, _make_template(X, columns))

    @classmethod
    def make_passthrough(cls) -> Self:
        """Return the schema that leaves every table unchanged."""
        return cls((), {}, NO_HINTS, None)

    def transform(self, X: Any) -> ConvertedTable:
        """Match the columns of `X`, convert each to its training type, and find anomalies.

        Raise `InputError` for a column that is absent or cannot be converted.
        """
        if self.template is None or self._needs_no_conversion(X):
            return ConvertedTable.from_unconverted(X)
        table = as_table(self._wrap_records(X))
        table = table.toarray() if is_sparse(table) else table
        indices = self._match_columns(table)
        frame = pd.DataFrame(as_pandas(table)).iloc[:, list(indices.values())]
        row_labels = frame.index
        frame = frame.set_axis(list(indices), axis="columns").reset_index(drop=True)

        values = {}
        unchanged_indices = set(self._passthrough_numbers.find_unchanged_columns(frame).tolist())
        for index, name in enumerate(indices):
            if index not in unchanged_indices and (column := self.columns.get(name)):
                series = column.convert(frame[name])
                values[column] = column.get_values(series)
                frame[name] = column.cast_labels(series)

        scales = compute_row_scales(values, len(frame))
        horizons = np.zeros(len(frame))
        anomalies = []
        for column, column_values in values.items():
            anomalies += column.find_anomalies(column_values, scales)
            horizons = np.maximum(horizons, column.compute_horizons(column_values))
        frame = frame.set_axis(row_labels)
        return ConvertedTable(frame, self.columns, self.template, anomalies, scales, horizons)

    @property
    def _model_column_names(self) -> list[str]:
        """The columns that the model takes. An array must keep those that it ignores."""
        return list(self.columns if is_frame(self.template) else self.names)

    @cached_property
    def _passthrough_numbers(self) -> PassthroughNumbers:
        return PassthroughNumbers.from_columns(map(self.columns.get, self._model_column_names))

    @cached_property
    def _passthrough_labels(self) -> dict[int, frozenset[Any]] | None:
        """The known labels by column index, or None if some column always needs conversion."""
        if is_polars(self.template) or len(self.columns) < len(self.names):
            return None
        number_indices = set(self._passthrough_numbers.indices.tolist())
        labels = {
            index: column.passthrough_labels
            for index, column in enumerate(self.columns.values())
            if index not in number_indices
        }
        return labels if not labels or (is_frame(self.template) and all(labels.values())) else None

    def _needs_no_conversion(self, X: Any) -> bool:
        """Return whether `X` has the training types, known labels, and numbers within their ranges.

        This is a fast path: converting column by column costs far more than a small prediction.
        """
        template, labels = self.template, self._passthrough_labels
        if labels is None or type(X) is not type(template) or X.shape[1:] != template.shape[1:]:
            return False
        if not len(X) or (labels and len(X) > MAX_PASSTHROUGH_LABEL_ROWS):
            return False
        if not (X.dtypes.equals(template.dtypes) if is_frame(X) else X.dtype == template.dtype):
            return False
        values = np.asarray(X)
        if labels:
            pairs = ((label, known) for i, known in labels.items() for label in values[:, i])
            if not all(isinstance(label, str) and label in known for label, known in pairs):
                return False
            values = values[:, self._passthrough_numbers.indices].astype(float)
        return bool(self._passthrough_numbers.check_ranges(values).all())

    def _wrap_records(self, X: Any) -> Any:
        """Convert a dict, a list of dicts, or a series that is one row, to a frame."""
        if isinstance(X, pd.Series) and is_frame(self.template):
            is_row = not self.columns.keys().isdisjoint(X.index[: 2 * len(self.names)].map(str))
            return pd.DataFrame([X.to_dict()]) if is_row and X.index.dtype.kind == "O" else X
        if isinstance(X, Mapping):
            return pd.DataFrame(X if all(map(np.ndim, X.values())) else [X])
        is_records = isinstance(X, list) and all(isinstance(row, Mapping) for row in X)
        return pd.DataFrame(X) if is_records else X

    def _match_columns(self, table: Table) -> dict[str, int]:
        """Return the index in `table` of each column that the model takes."""
        has_names = is_frame(self.template)
        expected = self._model_column_names
        names = get_column_names(table)
        is_named = is_frame(table) and set(names) >= set(expected)
        is_numbered = not is_frame(table) or names == list(map(str, range(len(names))))
        if not is_named and (self.hints.is_positional or is_numbered or not has_names):
            names = self._get_positional_names(table)
        return _locate_columns(expected, names)

    def _get_positional_names(self, table: Table) -> list[str]:
        """Return the names of the user's table or the training table, whichever is as wide."""
        layouts = {len(layout): layout for layout in (self.hints.input_names, self.names)}
        if len(table.shape) != 2 or count_columns(table) not in layouts:
            raise InputError(
                f"X has {count_columns(table)} features, but the model is expecting "
                f"{max(layouts)} features as input. Give it one row for each prediction."
            )
        return list(layouts[count_columns(table)])


def _fit_column(series: pd.Series[Any], profile: ColumnProfile, hints: SchemaHints) -> ColumnSchema:
    missing_codes = hints.missing_codes.get(profile.name, ())
    is_time = profile.name in hints.time_names or is_time_column(series, profile)
    column = ColumnSchema.from_series(series, profile, missing_codes, is_time)
    return replace(column, sentinels=hints.sentinels)


def _make_template(X: Table, used_names: Collection[str]) -> Table:
    if is_polars(X):
        return X.clear()
    empty = X[:0]
    if is_pandas(X):
        empty = empty.loc[:, [name in used_names for name in get_column_names(X)]]
    # A slice is a view, which would keep the rows alive and put them in a pickle.
    return empty.copy()


def _locate_columns(expected: list[str], names: list[str]) -> dict[str, int]:
    counts = Counter(names)
    if absent := [name for name in expected if not counts[name]]:
        raise InputError(f"The table lacks columns that the model uses: {format_list(absent)}.")
    if duplicates := [name for name in expected if counts[name] > 1]:
        raise InputError(f"Some columns share a name: {format_list(duplicates)}. Rename them.")
    indices = {name: index for index, name in enumerate(names)}
    return {name: indices[name] for name in expected}
