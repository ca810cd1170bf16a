"""Inferring which columns a fitted model reads, and how it treats their values."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile, profile_columns
from biasvar.data.containers import (
    copy_for_model,
    count_columns,
    drop_columns,
    extract_columns,
    get_column_names,
    is_frame,
    is_sparse,
    replace_column,
    take_columns,
    take_rows,
)
from biasvar.data.dataset import Sample
from biasvar.data.schema.table_schema import SchemaHints, TableSchema
from biasvar.data.values.operations import as_numbers, compute_ranks, is_integer_valued, is_missing
from biasvar.fitting.engines.estimators.model_errors import ModelError, wrap_model_errors
from biasvar.models.inspection import can_select_columns, is_pairwise, list_components
from biasvar.models.preprocessing.column_encoder import FeatureLayout
from biasvar.utils.arrays import Table

MAX_PROBED_COLUMNS = 1000
PROBED_ROW_COUNT = 20
# One prediction probes this many columns, since each call has a cost for every column of the table.
PROBE_BATCH_SIZE = 32
CONFIRMING_ROW_COUNT = 5000
MAX_EXACT_INTEGER = 2**53
# A feature with this rank correlation with `time` carries the trend, as the time itself does.
MIN_TREND_CORRELATION = 0.9
# Of scikit-learn's imputers, and of XGBoost.
_SENTINEL_PARAMETERS = ("missing_values", "missing")


def fit_model_schema(estimator: Any, sample: Sample, hints: SchemaHints) -> TableSchema:
    """Infer the schema of new rows for `estimator`, which has been fitted to `sample`."""
    if is_pairwise(estimator):
        return TableSchema.make_passthrough()
    components = list_components(estimator)
    profiles, ignored = _profile_inputs(estimator, components, sample.X)
    hints = replace(
        hints, time_names=find_trending_columns(sample), sentinels=_find_sentinels(components)
    )
    return TableSchema.fit(sample.X, hints, profiles, ignored)


def _profile_inputs(
    estimator: Any, components: list[Any], X: Table
) -> tuple[list[ColumnProfile], list[str]]:
    """Return any known column profiles, and the names of the columns that `estimator` ignores.

    A built-in model records both. Any other is probed with modified rows.
    """
    layouts = [component for component in components if isinstance(component, FeatureLayout)]
    if profiles := [column for layout in layouts for column in layout.columns]:
        return profiles, [column.name for column in profiles if not column.is_used_by_builtin]
    ignored = _find_ignored_columns(estimator, X) if can_select_columns(components) else []
    has_encoder = any(type(component).__name__.endswith("Encoder") for component in components)
    return _profile_integer_categories(estimator, X) if has_encoder else [], ignored


def _find_sentinels(components: list[Any]) -> tuple[float, ...]:
    """Return the numbers other than NaN that a component reads as missing."""
    values = (getattr(one, name, None) for one in components for name in _SENTINEL_PARAMETERS)
    return tuple({v for v in values if isinstance(v, int | float) and not np.isnan(v)})


def _find_ignored_columns(estimator: Any, X: Table) -> list[str]:
    """Return the columns whose removal changes no prediction, as with a `ColumnTransformer`."""
    if not is_frame(X) or not 1 < count_columns(X) <= MAX_PROBED_COLUMNS:
        return []
    rows = _take_evenly(X, PROBED_ROW_COUNT)
    expected = _try_predict(estimator, rows)
    names = [name for name in get_column_names(X) if _can_omit(estimator, rows, [name], expected)]
    if not 0 < len(names) < count_columns(X):
        return []
    # A column may matter in few rows, or substitute for another.
    rows = _take_evenly(X, CONFIRMING_ROW_COUNT)
    return names if _can_omit(estimator, rows, names, _try_predict(estimator, rows)) else []


def _can_omit(estimator: Any, X: Table, names: list[str], expected: Any) -> bool:
    if expected is None:
        return False
    return np.array_equal(_try_predict(estimator, drop_columns(X, names)), expected)


def _take_evenly(X: Table, max_row_count: int) -> Table:
    return take_rows(X, np.arange(0, len(X), len(X) // max_row_count + 1))


def _profile_integer_categories(estimator: Any, X: Table) -> list[ColumnProfile]:
    """Profile `X`, marking as categories the integer columns whose unseen values predict alike."""
    if is_sparse(X) or len(X.shape) != 2 or count_columns(X) > MAX_PROBED_COLUMNS:
        return []
    rows = _take_evenly(X, PROBED_ROW_COUNT)
    ranges = [
        (index, int(known.min()), int(known.max()))
        for index, values in enumerate(extract_columns(X))
        if values.dtype.kind in "iuf" and len(known := values[~is_missing(values)])
        if is_integer_valued(known) and np.abs(known).max() < MAX_EXACT_INTEGER
    ]
    category_indices = {
        index
        for batch in batched(ranges, PROBE_BATCH_SIZE, strict=False)
        for index in _find_category_indices(estimator, rows, batch)
    }
    return [
        replace(column, role="category") if index in category_indices else column
        for index, column in enumerate(profile_columns(X))
    ]


def _find_category_indices(
    estimator: Any, rows: Table, ranges: Sequence[tuple[int, int, int]]
) -> list[int]:
    """Return the columns in which values below and above the range change predictions equally.

    Each of `ranges` is a column's index, minimum and maximum, and gets its own copy of `rows`.
    """
    copy_ids, row_indices = np.divmod(np.arange(len(ranges) * len(rows)), len(rows))
    original = low = high = take_rows(rows, row_indices)
    indices = [index for index, _, _ in ranges]
    columns = extract_columns(take_columns(original, indices))
    for copy_id, (index, minimum, maximum) in enumerate(ranges):
        is_probed, values = copy_ids == copy_id, columns[copy_id]
        low = replace_column(low, index, np.where(is_probed, np.int64(minimum - 1), values))
        high = replace_column(high, index, np.where(is_probed, np.int64(maximum + 1), values))
    # Three calls put each row at the same position, on which rounding errors may depend.
    outputs = [_try_predict(estimator, table) for table in (original, low, high)]
    if len(ranges) > 1 and any(output is None for output in outputs):
        return [index for one in ranges for index in _find_category_indices(estimator, rows, [one])]
    # An error counts as a prediction, as an encoder may reject every unseen value.
    by_copy = [
        [None] if output is None else np.array_split(np.asarray(output), len(ranges))
        for output in outputs
    ]
    return [
        index
        for index, unchanged, below, above in zip(indices, *by_copy, strict=True)
        if np.array_equal(below, above) and not np.array_equal(below, unchanged)
    ]


def _try_predict(estimator: Any, X: Table) -> Any:
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    try:
        with wrap_model_errors(), warnings.catch_warnings(action="ignore"):
            return getattr(estimator, method)(copy_for_model(X))
    except ModelError:
        return None


def find_trending_columns(sample: Sample) -> tuple[str, ...]:
    """Return the names of the columns that rise or fall with `sample.time`."""
    """Return the features whose rank correlation with `time` makes them a proxy for it."""
    if sample.time is None or is_sparse(sample.X) or len(sample.X.shape) != 2:
        return ()
    if not (time_ranks := compute_ranks(sample.time)).any():  # a window may hold a single time
        return ()
    return tuple(
        name
        for name, values in zip(get_column_names(sample.X), extract_columns(sample.X), strict=True)
        if as_numbers(values) is not None and (ranks := compute_ranks(values)).std()
        if abs(np.corrcoef(ranks, time_ranks)[0, 1]) >= MIN_TREND_CORRELATION
    )
