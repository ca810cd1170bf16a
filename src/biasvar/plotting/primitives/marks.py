"""Lines and points for estimates with confidence intervals, and the text of their tooltips.

A `key` names an estimate in a result's rows, such as "error" or "bias_sq".
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from biasvar.plotting.primitives.axes import get_column, set_bar_limits, set_row_labels
from biasvar.plotting.primitives.loss_axes import LOG_SCALE_RATIO
from biasvar.plotting.primitives.style import SERIES_STYLES, SeriesStyle, get_foreground_colour
from biasvar.results.base import AnyResult
from biasvar.results.formatting import escape_unprintable, format_estimate, format_number
from biasvar.results.rows import Row
from biasvar.results.text.base import format_upper_bound
from biasvar.utils.arrays import Floats, Ints
from biasvar.utils.record import Record

# A line with more points has no markers, and a band instead of error bars.
MAX_MARKERS = 25
# A scatter plot has the points with the largest residuals, and a sample of the others.
WORST_POINT_COUNT = 100
MAX_POINTS = 1500
# In a scatter plot with more points, only those with the largest residuals have tooltips.
MAX_POINT_TOOLTIPS = 250


def format_tooltip(
    heading: str, row: Record, keys: Sequence[str], result: AnyResult | None = None
) -> str:
    """Return `heading` and a line for each key. With `result`, an unresolved bias² is a bound."""
    lines = [heading]
    for key in keys:
        name = SERIES_STYLES[key].name if key in SERIES_STYLES else key
        upper_bound = format_upper_bound(result, row, key) if result else None
        lines.append(f"{name}: {upper_bound or format_estimate(row, key)}")
    return "\n".join(map(escape_unprintable, lines))


def filter_available(rows: Sequence[Record], *keys: str) -> list[str]:
    """Return the keys that have a finite value in at least one row."""
    return [key for key in keys if np.isfinite(get_column(rows, key)).any()]


def list_components(rows: Sequence[Record]) -> list[str]:
    """Return the keys of the components. If the noise is unknown, it is merged with bias²."""
    bias = filter_available(rows, "bias_sq") or filter_available(rows, "bias_sq_plus_noise")
    return [*bias, *filter_available(rows, "variance", "noise")]


def draw_line(
    ax: Axes,
    x: Floats,
    rows: Sequence[Record],
    key: str,
    style: SeriesStyle | None = None,
    *,
    band: bool = True,
) -> tuple[Line2D, str]:
    """Draw one estimate against `x`, with its interval as a `band`. Return its legend entry."""
    style = style or SERIES_STYLES[key]
    colour = style.resolved_colour
    if band and filter_available(rows, f"{key}_low"):
        low, high = _get_interval(rows, key)
        ax.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0, label=f"_{key}")
    [line] = ax.plot(
        x,
        get_column(rows, key),
        color=colour,
        linestyle=style.linestyle,
        linewidth=2 if key == "error" else 1.5,
        marker=style.marker if len(rows) <= MAX_MARKERS else "",
        markersize=4,
        label=key,
    )
    return line, style.name


def draw_line_with_intervals(
    ax: Axes, x: Floats, rows: Sequence[Record], key: str, style: SeriesStyle | None = None
) -> tuple[Line2D, str]:
    """Draw a line with error bars, or with a band if it has many points.

    A band between a few wide intervals would cover most of the axes.
    """
    has_error_bars = len(rows) <= MAX_MARKERS
    line, name = draw_line(ax, x, rows, key, style, band=not has_error_bars)
    if has_error_bars:
        low, high = _get_interval(rows, key)
        if not ax.get_autoscaley_on():
            # The lower end of a bar whose estimate is off the scale would mislead.
            low[get_column(rows, key) > ax.get_ylim()[1]] = np.nan
        ax.vlines(x, low, high, color=line.get_color(), lw=1, alpha=0.45, label=f"_{key}")
    return line, name


def draw_highlight(
    ax: Axes, x: float, y: float, name: str, colour: str | None = None
) -> tuple[Line2D, str]:
    """Draw a circle around a point, and return its legend entry."""
    colour = colour or get_foreground_colour()
    [circle] = ax.plot(x, y, "o", mec=colour, mfc="none", ms=14, mew=1.5, label=name)
    return circle, name


def draw_point_estimates(ax: Axes, rows: Sequence[Record], key: str) -> Line2D:
    """Draw the estimate of row i at y = i, with a horizontal error bar."""
    y = np.arange(len(rows))
    colour = get_foreground_colour()
    ax.hlines(y, *_get_interval(rows, key), color=colour, linewidth=1.4, label=f"_{key}", zorder=3)
    [line] = ax.plot(get_column(rows, key), y, "o", color=colour, ms=5, label=key, zorder=3)
    return line


def draw_scatter(ax: Axes, x: Floats, y: Floats, label: str, colour: str) -> Line2D:
    """Draw points, smaller and more transparent the more there are."""
    size, alpha = (4.5, 0.8) if len(x) <= 60 else (3.5, 0.55) if len(x) <= 300 else (2.5, 0.45)
    [line] = ax.plot(x, y, "o", color=colour, alpha=alpha, markersize=size, mew=0, label=label)
    return line


def subsample_points(residuals: Floats) -> Ints:
    """Return the indices to draw: the largest residuals first, then an even sample of the rest."""
    order = np.argsort(-np.abs(residuals), kind="stable")
    rest = order[WORST_POINT_COUNT:]
    return np.concatenate([order[:WORST_POINT_COUNT], rest[:: len(rest) // MAX_POINTS + 1]])


def select_even_indices(count: int, max_count: int) -> list[int]:
    """Return at most `max_count` evenly spaced indices below `count`, including both ends."""
    return sorted({round(position) for position in np.linspace(0, count - 1, max_count)})


def select_tooltip_points(points: Floats) -> Floats:
    """Return the points that get a tooltip. They must be in the order of `subsample_points`."""
    return points if len(points) <= MAX_POINT_TOOLTIPS else points[:WORST_POINT_COUNT]


def configure_candidate_axes(ax: Axes, result: AnyResult, rows: Sequence[Row]) -> None:
    """Label and scale axes that list `rows` down y, and write out any error that is off scale."""
    loss = result.loss_function
    set_row_labels(ax, [row.model for row in rows], result.primary_model)
    if len(rows) < len(result.rows):
        ax.set_xlabel(f"{loss.title}\n{len(rows)} best of {len(result.rows):,} candidates")
    else:
        ax.set_xlabel(loss.title)
    if loss.variance_is_signed:
        # Such a loss is bounded, and a negative variance makes the bar longer than the error.
        right = 1.05 * ax.dataLim.x1 or 1.0
    else:
        right = _compute_error_limit(rows, result.baseline)
    set_bar_limits(ax, right, may_be_negative=loss.variance_is_signed)
    errors = get_column(rows, "error")
    for y in np.flatnonzero(errors > right):
        text = f"→ {format_number(errors[y], 3)}"
        ax.annotate(text, (right, y), (3, 0), textcoords="offset points", va="center", size="small")


def _compute_error_limit(rows: Sequence[Row], baseline: float | None) -> float:
    """Compute an axis limit that leaves out extreme errors, which would flatten the others."""
    errors = get_column(rows, "error")
    is_in_range = errors <= LOG_SCALE_RATIO * max(float(np.nanmin(errors)), (baseline or 0) / 2)
    capped_highs = np.minimum(get_column(rows, "error_high"), 2 * errors)
    highs = np.fmax(errors, capped_highs)
    return float(1.05 * (np.nanmax(highs[is_in_range]) or 1.0))


def _get_interval(rows: Sequence[Record], key: str) -> tuple[Floats, Floats]:
    return get_column(rows, f"{key}_low"), get_column(rows, f"{key}_high")
