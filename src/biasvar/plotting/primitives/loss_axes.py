"""The scale and limits of an axis of errors, and markers for errors beyond its limits."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from biasvar.plotting.primitives.axes import (
    OFF_SCALE_LABEL,
    apply_axes_style,
    get_column,
    set_log_ticks,
)
from biasvar.plotting.primitives.style import GREY, get_foreground_colour
from biasvar.results.base import AnyResult
from biasvar.results.formatting import format_number
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.record import Record

# Above this ratio of the highest error to the lowest, a linear axis would flatten the lower ones.
LOG_SCALE_RATIO = 5
# An error within this multiple of the lowest counts as near the minimum.
NEAR_MINIMUM_RATIO = 3.5
# So does every error up to the median, if the median is within this multiple of the lowest.
MAX_MEDIAN_RATIO = 12


def configure_loss_axis(
    ax: Axes, result: AnyResult, rows: Sequence[Record], keys: Sequence[str]
) -> None:
    """Fit the y axis to the estimates under `keys`, of which the first is the error.

    A very wide confidence interval may extend beyond the axis.
    """
    values = _collect_values(rows, keys, "")
    errors = get_column(rows, keys[0])
    max_value = np.nanmax(values)
    max_upper_bound = np.nanmax(_collect_values(rows, keys, "", "_high"))
    lows = _collect_values(rows, keys, "", "_low")
    min_error = np.min(errors[errors > 0], initial=np.inf)
    is_wide = np.nanmax(errors) > LOG_SCALE_RATIO * min_error
    if not is_wide or np.nanmin(values) < 0 or result.loss_function.variance_is_signed:
        top = float(min(max_upper_bound, 1.5 * max_value))
        _set_linear_scale(ax, result, lows, top, from_zero="variance" in keys)
        return
    min_lower_bound = np.min(lows[lows > 0], initial=min_error)
    bottom = max(min_lower_bound, values[values > 0].min() / 2, min_error / 300)
    top = float(min(max_upper_bound, 3 * max_value, 1e5 * max(min_error, result.baseline or 0)))
    _set_log_scale(ax, result, float(bottom), top)


def configure_loss_axis_near_minimum(
    ax: Axes, result: AnyResult, rows: Sequence[Record], keys: Sequence[str]
) -> None:
    """Fit the y axis to the candidates near the lowest error, and leave the others off the scale.

    If few are near, as when the errors span orders of magnitude, the axis shows all of them.
    """
    errors = get_column(rows, keys[0])
    min_error, max_error = float(np.nanmin(errors)), float(np.nanmax(errors))
    is_near = _find_near_minimum(errors)
    # A peak between two minima, as in double descent, must stay visible.
    first, last = np.flatnonzero(is_near)[[0, -1]]
    has_peak = "variance" in keys and np.count_nonzero(~is_near[first:last]) > 1
    min_near_count = min(max(len(rows) / 4, 3), len(rows) - 1)
    if has_peak or is_near.sum() < min_near_count or min_error <= 0:
        configure_loss_axis(ax, result, rows, keys)
        return
    highs = np.fmin(np.fmax(get_column(rows, f"{keys[0]}_high"), errors), 1.3 * errors)
    top = float(highs[is_near].max())
    if not is_near.all():
        # Show where the error starts to rise, or the whole rise if that needs little more space.
        top = 1.1 * max(top, 2 * min_error)
        if max_error < 1.5 * top:
            top = max(top, max_error)
    lows = _collect_values(rows, keys, "", "_low")
    _set_linear_scale(ax, result, lows, top, from_zero="variance" in keys)


def annotate_off_scale_values(
    ax: Axes, x: Floats, errors: Floats, colour: str | None = None
) -> None:
    """Draw an arrow above the axes for each error beyond their upper limit.

    Without `colour`, the series is the only one, and its largest error is written out too.
    """
    is_off_scale = errors > ax.get_ylim()[1]
    if not is_off_scale.any():
        return
    offset = ScaledTranslation(0, 6 / 72, ax.figure.dpi_scale_trans)
    positions = x[is_off_scale][:: len(x) // 30 + 1]
    ax.plot(
        positions, np.ones(len(positions)), "^", color=colour or get_foreground_colour(),
        markersize=5, transform=ax.get_xaxis_transform() + offset, clip_on=False,
        label=OFF_SCALE_LABEL, scalex=False,
    )  # fmt: skip
    if colour is None:
        _annotate_largest_error(ax, x, errors)


def _annotate_largest_error(ax: Axes, x: Floats, errors: Floats) -> None:
    """Write the largest error beside its run of arrows, on the side with more space."""
    is_off_scale = errors > ax.get_ylim()[1]
    runs = [list(run) for is_off, run in groupby(range(len(x)), is_off_scale.__getitem__) if is_off]
    run = max(runs, key=lambda indices: errors[indices].max())
    text = format_number(errors[run].max(), 3)
    is_on_left = run[0] + run[-1] < len(x) - 1
    ax.annotate(
        f"up to {text}" if len(run) > 1 else text,
        xy=(x[run[-1] if is_on_left else run[0]], 1),
        xytext=(7 if is_on_left else -7, 6),
        xycoords=ax.get_xaxis_transform(),
        textcoords="offset points",
        ha="left" if is_on_left else "right",
        va="center",
        fontsize="small",
    )


def _find_near_minimum(errors: Floats) -> Array:
    min_error, median_error = np.nanmin(errors), np.nanmedian(errors)
    limit = NEAR_MINIMUM_RATIO * min_error
    fallback = 1.001 * median_error if median_error <= MAX_MEDIAN_RATIO * min_error else 0
    return np.asarray(errors <= max(limit, fallback))


def _collect_values(rows: Sequence[Record], keys: Sequence[str], *suffixes: str) -> Floats:
    return np.concatenate([get_column(rows, key + suffix) for key in keys for suffix in suffixes])


def _set_linear_scale(
    ax: Axes, result: AnyResult, lows: Floats, top: float, *, from_zero: bool
) -> None:
    bottom, top = float(np.nanmin(lows)), top or 1.0
    if from_zero or bottom < top / 4:
        bottom = min(bottom, 0)
    margin = 0.05 * ((top - bottom) or top)
    ax.set_ylim(bottom - margin / 2, top + margin)
    if bottom < 0:
        ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set_ylabel(result.loss_function.title)
    apply_axes_style(ax, "y")


def _set_log_scale(ax: Axes, result: AnyResult, bottom: float, top: float) -> None:
    margin = (top / bottom) ** 0.05
    ax.set_yscale("log", nonpositive="mask")
    ax.set_ylim(bottom / margin, top * margin)
    set_log_ticks(ax.yaxis, bottom, top)
    ax.set_ylabel(f"{result.loss_function.title} (log scale)")
    apply_axes_style(ax, "y")
