"""Distinguishing leakage from a spurious correlation between time series.

An increasing feature, a series with the same trend and a lagged target all predict a smooth target
closely. Unlike a leak, they do not predict its innovations: what its own past and the time leave
unexplained.
"""

from collections.abc import Iterator

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.values.operations import compute_ranks
from biasvar.utils.arrays import Array, Floats, Ints

# A target is smooth if its mean absolute rank difference between consecutive rows is below this
# fraction of that for shuffled rows.
MAX_RELATIVE_STEP = 0.3
# A difference this many times the median marks the boundary between two series in panel data.
BOUNDARY_STEP = 15
MAX_TREND_DEGREE, MIN_ROWS_PER_TERM, LAG_COUNT = 5, 10, 2
# A leak explains this fraction of the innovations' variance. If it differs from the target only by
# independent errors, any significant fraction is enough.
MIN_PARTIAL_R_SQUARED, MIN_T_STATISTIC, MAX_ERROR_AUTOCORRELATION = 0.8, 4.0, 0.3
# A feature is a proxy for time if it has this rank correlation with the order within each class.
MIN_TIME_CORRELATION = 0.7
RELATIVE_TOLERANCE = 1e-18


def list_row_orders(data: Dataset, dates: list[Floats]) -> list[Ints]:
    """Return the row orders in which the table could be a time series, its own order first."""
    times: list[Array] = [*dates] if data.time is None else [data.time, *dates]
    orders: list[Ints] = [np.arange(len(data)), *(np.argsort(time, stable=True) for time in times)]
    if data.groups is not None and data.group_ids is not None:
        orders += [order[np.argsort(data.group_ids[order], stable=True)] for order in orders]
    return orders


def has_only_common_trend(values: Floats, y: Floats, orders: list[Ints]) -> bool:
    """Return whether `values` predict the numeric target `y` only by a trend in one of `orders`."""
    for index, order in enumerate(orders):
        order = order[np.isfinite(values[order])]
        column, target = values[order], y[order]
        # A table that is sorted by its target is no time series, and may hold a noisy copy of it.
        is_copy = not _is_sorted(column) and _has_independent_errors(
            *_choose_scales(column, target)
        )
        if index == 0 and _is_sorted(target) and is_copy:
            continue
        if _is_smooth(target) and not _is_leak_on_any_scale(column, target):
            return True
    return False


def is_time_proxy(values: Floats, classes: Ints, orders: list[Ints]) -> bool:
    """Return whether `values` separate the classes only because each class has its own period."""
    change_count = np.count_nonzero(np.diff(classes[np.argsort(values, stable=True)]))
    for order in orders:
        if np.count_nonzero(np.diff(classes[order])) > change_count:
            continue
        ranks = np.stack([_rank(values[order]), np.arange(len(order), dtype=float)])
        codes = np.unique(classes[order], return_inverse=True)[1]
        first, second = (r - (np.bincount(codes, r) / np.bincount(codes))[codes] for r in ranks)
        if abs(_compute_correlation(first, second)) > MIN_TIME_CORRELATION:
            return True
    return False


def _is_leak_on_any_scale(column: Floats, target: Floats) -> bool:
    scaled, scaled_target = _choose_scales(column, target)
    if (
        _compute_residuals(scaled_target, scaled[:, None]).var()
        <= RELATIVE_TOLERANCE * scaled_target.var()
    ):
        return True
    ranks = _rank(np.abs(column) if _is_v_shaped(column, target) else column)
    target_ranks = _rank(target)
    # Any two series that rise at every step have the same ranks.
    is_strictly_sorted = _is_sorted(target) and np.diff(target).all()
    if not is_strictly_sorted and np.array_equal(ranks, target_ranks):
        return True
    pairs = (scaled, scaled_target), (ranks, target_ranks)
    return any(_is_predictive_of_innovations(*pair) for pair in pairs)


def _is_predictive_of_innovations(column: Floats, target: Floats) -> bool:
    """Return whether `column` predicts `target` given a polynomial trend and the target's lags."""
    steps = np.abs(np.diff(target))
    is_inside = steps <= BOUNDARY_STEP * np.median(steps[steps > 0])
    [rows] = np.nonzero(is_inside[1:] & is_inside[:-1])
    rows = rows + LAG_COUNT
    if len(rows) < MIN_ROWS_PER_TERM:
        return True
    degree = min(len(rows) // MIN_ROWS_PER_TERM, MAX_TREND_DEGREE)
    trend = np.polynomial.chebyshev.chebvander(2 * rows / len(target) - 1, degree)[:, 1:]
    controls = np.column_stack([trend, *(target[rows - lag - 1] for lag in range(LAG_COUNT))])
    column_innovations, innovations = (
        _compute_residuals(values[rows], controls) for values in (column, target)
    )
    if (
        column_innovations.var() <= RELATIVE_TOLERANCE * column.var()
        or innovations.var() <= RELATIVE_TOLERANCE * target.var()
    ):
        return False
    r_squared, dof = (
        _compute_correlation(column_innovations, innovations) ** 2,
        len(rows) - controls.shape[1] - 2,
    )
    if r_squared * dof <= MIN_T_STATISTIC**2 * (1 - r_squared):
        return False
    return r_squared >= MIN_PARTIAL_R_SQUARED or _has_independent_errors(column, target)


def _has_independent_errors(column: Floats, target: Floats) -> bool:
    errors = _compute_residuals(column, target[:, None])
    return _compute_correlation(errors[1:], errors[:-1]) < MAX_ERROR_AUTOCORRELATION


def _choose_scales(column: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Return each array raw or log-transformed, whichever gives the highest correlation."""
    pairs = [(a, b) for a in _generate_scales(column) for b in _generate_scales(target)]
    return max(pairs, key=lambda pair: abs(_compute_correlation(*pair)))


def _generate_scales(values: Floats) -> Iterator[Floats]:
    yield values / (np.abs(values).max() or 1)
    if values.min() > 0:
        yield np.log(values)


def _is_v_shaped(column: Floats, target: Floats) -> bool:
    signed, absolute = (
        abs(_compute_correlation(_rank(c), _rank(target))) for c in (column, np.abs(column))
    )
    return absolute > signed


def _is_smooth(target: Floats) -> bool:
    ranks = _rank(target)
    shuffled = np.random.default_rng(0).permutation(ranks)
    step, shuffled_step = (np.abs(np.diff(values)).mean() for values in (ranks, shuffled))
    return bool(step < MAX_RELATIVE_STEP * shuffled_step)


def _is_sorted(values: Floats) -> bool:
    return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())


def _rank(values: Floats) -> Floats:
    return compute_ranks(values).astype(float)


def _compute_residuals(values: Floats, regressors: Floats) -> Floats:
    values, regressors = values - values.mean(), regressors - regressors.mean(axis=0)
    regressors = regressors / np.abs(regressors).max(axis=0).clip(np.finfo(float).tiny)
    return np.asarray(values - regressors @ np.linalg.lstsq(regressors, values)[0])


def _compute_correlation(first: Floats, second: Floats) -> float:
    """Return Pearson's correlation, or 0 if either array is constant."""
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
