"""The out-of-fold error and the mean residual in consecutive periods of a time series."""

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.time_series import sort_by_time
from biasvar.diagnostics.subgroup_errors import ScoredRows
from biasvar.metrics.stats.subgroup_means import Subgroups
from biasvar.results.breakdown_records import Period, convert_times
from biasvar.utils.arrays import Array, Ints

# A fold with this many test rows has two periods, which show how its fit ages.
MIN_DIVIDED_FOLD_ROWS = 40


def summarize_periods(scored: ScoredRows, data: Dataset) -> tuple[Period, ...]:
    """Return the periods of the tested rows, in time order. `data` must have `time`."""
    predictions = scored.predictions
    rows, fold_ids = predictions.row_indices, predictions.fold_ids
    assert data.time is not None
    assert fold_ids is not None
    time = data.time[rows]
    ids = _assign_periods(time, fold_ids)
    cluster_ids = None if data.group_ids is None else data.group_ids[rows]
    subgroups = Subgroups(ids, predictions.effective_weights, time, cluster_ids)
    by_time, ends = np.argsort(time, stable=True), subgroups.row_counts.cumsum()
    first_rows, last_rows = by_time[ends - subgroups.row_counts], by_time[ends - 1]
    bounds = convert_times(time[np.column_stack([first_rows, last_rows]).ravel()])
    summaries = scored.summarize(subgroups, np.arange(len(ends)))
    fields = zip(summaries, bounds[::2], bounds[1::2], fold_ids[first_rows].tolist(), strict=True)
    return tuple(Period(*summary, start, end, fold) for summary, start, end, fold in fields)


def _assign_periods(time: Array, fold_ids: Ints) -> Ints:
    """Number the halves of each fold from 0. Rows with the same time stay together."""
    keys = 2 * fold_ids.astype(int)
    for fold_id in np.unique(fold_ids):
        if len(rows := np.flatnonzero(fold_ids == fold_id)) >= MIN_DIVIDED_FOLD_ROWS:
            order = sort_by_time(time[rows])
            keys[rows[order.rows[order.compute_even_boundaries(2)[1] :]]] += 1
    return np.unique(keys, return_inverse=True)[1]
