"""Scales, ticks and legends that every figure shares."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import compress
from typing import Any, Literal

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from biasvar.plotting.primitives.style import (
    GREY,
    MAX_LABEL_LINES,
    format_distinct_labels,
    format_label,
)
from biasvar.plotting.view import Tooltip, compute_list_height
from biasvar.results.base import AnyResult
from biasvar.results.formatting import shorten_distinctly
from biasvar.results.lab_record import SampleSizeRow
from biasvar.results.rows import Row
from biasvar.utils.arrays import Floats
from biasvar.utils.record import Record

MAX_LISTED_CANDIDATES = 20
# In characters.
MAX_LEGEND_WIDTH = 50
# The ticks of an axis that lies within this range have no thousands separator.
YEAR_RANGE = (1500, 2200)
# For ticks that differ in their year, month, day, hour, minute or second. Each tick names the next
# larger unit too, so that no two are equal. The offset, beside the axis's title, has the rest.
DATE_FORMATS = ["%Y", "%b\n%Y", "%d %b\n%Y", "%H:%M\n%d %b", "%H:%M\n%d %b", "%S.%f"]
DATE_OFFSETS = ["", "", "", "%Y", "%Y", "%Y-%m-%d %H:%M"]
# About as many lines of small text fit side by side below a view's axes.
MAX_COLUMN_LABEL_LINES = 16
# The label of the arrows for off-scale values, which lie between the axes and the legend.
OFF_SCALE_LABEL = "off_scale"

# A legend's handle and its label.
type LegendEntry = tuple[Artist | tuple[Artist, ...], str]


def to_float_array(values: object) -> Floats:
    """Convert `values` to floats, with NaN for infinities and for the None that JSON stores."""
    array = np.array(values, dtype=float)
    return np.where(np.isfinite(array), array, np.nan)


def get_column(rows: Sequence[Record], key: str) -> Floats:
    return to_float_array([row.get(key) for row in rows])


def filter_finite(tooltips: list[Tooltip]) -> list[Tooltip]:
    """Return the tooltips that have a finite position."""
    positions = to_float_array([(tooltip.x, tooltip.y) for tooltip in tooltips]).reshape(-1, 2)
    return list(compress(tooltips, np.isfinite(positions).all(axis=1)))


def is_sweep(result: AnyResult) -> bool:
    """Return whether the candidates are the values of one numeric hyperparameter."""
    values = [row.get("value", "") for row in result.rows]
    return len(values) > 1 and result.run.parameter is not None and is_all_numeric(values)


def is_all_numeric(values: Iterable[Any]) -> bool:
    return all(type(value) in (int, float) and np.isfinite(value) for value in values)


def sort_by_value[Valued: Row | SampleSizeRow](rows: Iterable[Valued]) -> list[Valued]:
    return sorted(rows, key=lambda row: row.value)


def configure_parameter_axis(ax: Axes, name: str | None, values: Floats) -> None:
    """Label the x axis, and make it logarithmic if the hyperparameter's `values` are spaced so."""
    ax.set_xlabel(format_label(name or "value", 40))
    distinct = np.unique(values)
    positive = distinct[distinct > 0]
    # Evenly spaced values stay on a linear axis, however many there are.
    if len(positive) > 2 and distinct[0] >= 0 and np.median(positive) < positive[-1] / 3:
        configure_log_axis(ax, positive[0], positive[-1], with_zero=bool(distinct[0] == 0))
    elif (distinct % 1 == 0).all():
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        set_tick_format(ax.xaxis)
    else:
        configure_linear_axis(ax)


def configure_log_axis(ax: Axes, min_value: float, max_value: float, *, with_zero: bool) -> None:
    """Make the x axis logarithmic. With `with_zero`, it is linear from 0 to `min_value`."""
    if not with_zero:
        ax.set_xscale("log")
        set_log_ticks(ax.xaxis, min_value, max_value)
        return
    linear_width = max(np.log10(max_value / min_value) / 4, 0.5)
    ax.set_xscale("symlog", linthresh=min_value, linscale=linear_width)
    decades = np.arange(np.ceil(np.log10(min_value)), np.log10(max_value) + 0.01)
    ax.set_xticks([0, *10 ** decades[:: len(decades) // 5 + 1]])
    set_tick_format(ax.xaxis)


def configure_linear_axis(ax: Axes, *, are_dates: bool = False) -> None:
    """Set the ticks of a linear x axis. With `are_dates`, its values are days since 1970."""
    if are_dates:
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(  # type: ignore[no-untyped-call]
            locator, formats=DATE_FORMATS, zero_formats=DATE_FORMATS, offset_formats=DATE_OFFSETS
        )
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(formatter)
    else:
        label_length = max(len(f"{end:,.0f}") for end in ax.get_xlim())
        ax.locator_params(axis="x", nbins=4 if 6 <= label_length <= 9 else 6, steps=[1, 2, 5, 10])
        set_tick_format(ax.xaxis)


def set_log_ticks(axis: Axis, low: float, high: float) -> None:
    steps = (1, 2, 5) if high / low < 150 else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=6))
    set_tick_format(axis)


def set_tick_format(axis: Axis) -> None:
    """Write each tick in full, since a shared exponent would overlap the legend."""

    def format_tick(value: float, _: int | None) -> str:
        ends = np.abs(axis.get_view_interval())
        is_linear = axis.get_scale() == "linear"
        if value == 0 or (is_linear and abs(value) < 1e-9 * np.ptp(axis.get_view_interval())):
            return "0"
        # All ticks use one notation.
        finest = ends.min() if axis.get_scale() == "log" else ends.max() / 10
        if finest > 5e-5 and ends.max() < 2e6:
            may_be_years = YEAR_RANGE[0] < ends.min() and ends.max() < YEAR_RANGE[1]
            grouping = "" if may_be_years else ","
            return format(Decimal(f"{value:.12g}"), f"{grouping}f").replace("-", "−")
        digits, power = f"{value:.9e}".split("e")
        return f"{digits.rstrip('0').rstrip('.')}e{int(power)}".replace("-", "−")

    axis.set_major_formatter(FuncFormatter(format_tick))
    axis.set_minor_locator(NullLocator())


def select_listed_candidates[Listed: Row](
    rows: Sequence[Listed], highlighted_model: str
) -> list[Listed]:
    """Return as many rows as can be listed: the highlighted one and the lowest errors."""
    ranked = sorted(rows, key=lambda row: (row.model != highlighted_model, row.error))
    listed_models = {row.model for row in ranked[:MAX_LISTED_CANDIDATES]}
    return [row for row in rows if row.model in listed_models]


def compute_candidate_list_height(result: AnyResult) -> float:
    """Compute the height of a view that lists the candidates, whose labels may be multi-line."""
    line_count = min(len(result.run.parameters or ()), 3)
    row_count = min(len(result.rows), MAX_LISTED_CANDIDATES)
    return compute_list_height(row_count, max(0.45, 0.22 * line_count))


def set_row_labels(ax: Axes, names: Sequence[str], highlighted_model: str | None = None) -> None:
    """List the names down the y axis, with name i at y = i."""
    ax.set_yticks(range(len(names)), shorten_distinctly(names, _format_row_label))
    ax.set_ylim(len(names) - 0.4, -0.6)
    for name, label in zip(names, ax.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if name == highlighted_model else "normal")
    apply_axes_style(ax, "x")
    ax.spines["left"].set_visible(False)
    configure_linear_axis(ax)


def _format_row_label(name: str) -> str:
    """Wrap `name`. The label of a grid's candidate gets a line for each hyperparameter."""
    settings = name.split(", ")
    if 1 < len(settings) <= 3 and len(name) > 18 and all("=" in setting for setting in settings):
        return "\n".join(format_label(setting, 22) for setting in settings)
    return format_label(name, 18)


def set_column_labels(ax: Axes, positions: Sequence[int], names: Sequence[str]) -> None:
    """Label the x axis with `names`, which are slanted if crowded and vertical if wrapped too."""
    max_length = max(map(len, names))
    line_count = max(min(MAX_COLUMN_LABEL_LINES // len(names), MAX_LABEL_LINES), 1)
    # Wrapping between words leaves part of each line empty.
    width = min(max(math.ceil(1.4 * max_length / line_count), 16), 28)
    labels = format_distinct_labels(names, width, line_count)
    if len(names) * max(len(line) for label in labels for line in label.split("\n")) <= 28:
        alignment: dict[str, Any] = {"rotation": 0, "ha": "center"}
    elif max_length <= 16 and len(names) <= 10:
        alignment = {"rotation": 35, "ha": "right"}
    else:
        alignment = {"rotation": 90, "ha": "right", "va": "center"}
    ax.set_xticks(positions, labels, fontsize="small", rotation_mode="anchor", **alignment)


def set_bar_limits(ax: Axes, right: float, *, may_be_negative: bool = True) -> None:
    """Start the x axis just left of zero, or of a negative variance, so that no mark is cut.

    Without `may_be_negative`, negative data limits are ignored: beside an extreme error, rounding
    alone can put them far below zero.
    """
    left = min(ax.dataLim.x0, 0) if may_be_negative else 0
    ax.set_xlim(left - 0.02 * right, right)


def apply_axes_style(ax: Axes, grid: Literal["x", "y"] | None = None) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    if ax.yaxis.get_tick_params().get("length") != 0:  # restyling the ticks of a frame is slow
        ax.tick_params(length=0, pad=5)
    ax.set_axisbelow(True)
    if grid == "y" and ax.get_yscale() == "linear":
        ax.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
    if grid:
        set_tick_format(ax.xaxis if grid == "x" else ax.yaxis)
        ax.grid(axis=grid, color=GREY, alpha=0.22, linewidth=0.7)


def add_legend(
    ax: Axes, entries: Sequence[LegendEntry], *, flush_right: bool = False, raised: bool = False
) -> None:
    """Add a legend above the axes, where it hides no data.

    `flush_right` suits narrow axes. `raised` leaves space for off-scale arrows even without any.
    """
    labels = format_distinct_labels((label for _, label in entries), 40)
    has_arrows = any(line.get_label() == OFF_SCALE_LABEL for line in ax.lines)
    padding = 1.9 if raised or has_arrows else 0.5
    # A legend is slow to build, and the frames of a slider draw the same one on the same axes.
    description = repr((labels, flush_right, padding))
    if (previous := ax.get_legend()) and previous.get_label() == description:
        return
    legend = ax.legend(
        [handle for handle, _ in entries],
        ["-"] * len(labels),
        ncols=_count_legend_columns(labels),
        loc="lower right" if flush_right else "lower center",
        bbox_to_anchor=(0, 1, 1, 0),
        frameon=False,
        fontsize="small",
        borderpad=0,
        borderaxespad=padding,
        columnspacing=1.1,
        handletextpad=0.5,
        labelspacing=0.3,
    )
    legend.set_label(description)
    # Set afterwards, because a legend drops labels that start with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def _count_legend_columns(labels: list[str]) -> int:
    """Return the fewest columns that give the fewest rows within `MAX_LEGEND_WIDTH`."""
    lengths = [max(map(len, label.split("\n"))) + 6 for label in labels]  # with handle and spacing
    max_columns = max(
        count
        for count in range(1, len(labels) + 1)
        if count == 1 or sum(map(max, np.array_split(lengths, count))) <= MAX_LEGEND_WIDTH
    )
    row_count = math.ceil(len(labels) / max_columns)
    return math.ceil(len(labels) / row_count)
