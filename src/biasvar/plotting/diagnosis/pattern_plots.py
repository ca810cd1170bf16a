"""The figures of an error analysis: segments, components along a feature, and missed patterns."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba

from biasvar.plotting.candidates.error_components import draw_component_bars
from biasvar.plotting.primitives import axes
from biasvar.plotting.primitives.heatmap import draw_heatmap
from biasvar.plotting.primitives.marks import format_tooltip
from biasvar.plotting.primitives.style import (
    BLUE,
    GREY,
    MAX_ALPHA_BEHIND_TEXT,
    ORANGE,
    PINK,
    format_label,
)
from biasvar.plotting.view import VIEW_WIDTH, Tooltip
from biasvar.results.error_patterns import (
    BinnedComponents,
    MissedPattern,
    Segment,
    describe_conditions,
    format_value,
    list_segment_values,
)
from biasvar.results.findings_record import AnyFindings
from biasvar.results.formatting import COMPONENT_NAMES, escape_unprintable, format_number
from biasvar.utils.arrays import Floats
from biasvar.utils.record import Record

DIVERGING_COLORMAP = LinearSegmentedColormap.from_list(
    "diverging",
    [
        to_rgba(BLUE, MAX_ALPHA_BEHIND_TEXT),
        to_rgba(GREY, 0.04),
        to_rgba(ORANGE, MAX_ALPHA_BEHIND_TEXT),
    ],
)
RESIDUAL_LABEL = "actual − predicted"
# In inches: the height of a segment's bars with the gap below them, and of a line of its name.
SEGMENT_BARS_HEIGHT, SEGMENT_LINE_HEIGHT = 0.66, 0.17


def compute_segment_heights(segments: Sequence[Segment]) -> Floats:
    """Compute the height, in inches, of each segment's name and bars."""
    line_counts = np.array([_format_segment_name(one).count("\n") + 1 for one in segments])
    return SEGMENT_BARS_HEIGHT + SEGMENT_LINE_HEIGHT * line_counts


def _format_segment_name(segment: Segment) -> str:
    return format_label(describe_conditions(segment.conditions), 52, max_lines=30)


def draw_segments(ax: Axes, result: AnyFindings) -> list[Tooltip]:
    """Draw each segment's fraction of the rows and fraction of the error."""
    segments = result.segments or ()
    ends = compute_segment_heights(segments).cumsum()
    y = ends - 0.45  # the position of each upper bar
    row_fractions = axes.get_column(segments, "rows_share")
    error_fractions = axes.get_column(segments, "error_share")
    row_bars = ax.barh(y, row_fractions, 0.2, color=to_rgba(GREY, 0.5))
    error_bars = ax.barh(y + 0.24, error_fractions, 0.24, color=PINK)
    row_labels = [f"{fraction:.0%}" for fraction in row_fractions]
    error_labels = [f"{segment.error_share:.0%} (cause: {segment.cause})" for segment in segments]
    ax.bar_label(row_bars, row_labels, padding=3, fontsize="small")
    ax.bar_label(error_bars, error_labels, padding=3, fontsize="small")
    tooltips = []
    for position, segment in zip(y, segments, strict=True):
        name = describe_conditions(segment.conditions)
        ax.text(0, position - 0.13, _format_segment_name(segment), va="bottom", fontsize="small")
        fractions = f"rows: {segment.rows_share:.0%}\nerror: {segment.error_share:.0%}"
        text = f"{escape_unprintable(name)}\n{fractions}"
        tooltips.append(Tooltip(segment.error_share, position, text, "row"))
    ax.set(xlim=(0, 1.85 * error_fractions.max()), ylim=(ends[-1], 0))
    ax.set_box_aspect(ends[-1] / VIEW_WIDTH)
    ax.set_anchor("N")
    ax.set_axis_off()
    axes.add_legend(ax, [(row_bars[0], "% of the rows"), (error_bars[0], "% of the error")])
    return tooltips


def list_highlighted_labels(result: AnyFindings, binned: BinnedComponents) -> list[str]:
    """Return the labels of the bins that a segment's condition names."""
    values = list_segment_values(result.segments or (), binned.stretches.title)
    return [label for label in map(format_value, values) if label in binned.stretches.labels]


def draw_binned_components(
    ax: Axes, result: AnyFindings, binned: BinnedComponents
) -> list[Tooltip]:
    labels = binned.stretches.labels
    y = np.arange(len(labels), dtype=float)
    errors = np.zeros(len(labels))
    legend_entries = []
    names = COMPONENT_NAMES
    if np.isnan(axes.to_float_array(binned.variance)).all():
        names = {"bias_sq": "correctable", "noise": "the rest"}
    for key in sorted(names, key=lambda key: key != "noise"):
        widths = axes.to_float_array(binned[key])
        handle, _ = draw_component_bars(ax, key, y, widths, errors)
        legend_entries.append((handle, names[key]))
        errors = errors + widths
    axes.set_row_labels(ax, labels)
    highlighted_labels = list_highlighted_labels(result, binned)
    for i, tick_label in enumerate(ax.get_yticklabels()):
        tick_label.set_fontweight("bold" if labels[i] in highlighted_labels else "normal")
        count = f"n={binned.rows[i]:,}"
        ax.annotate(
            count, (errors[i], i), (3, 0), textcoords="offset points", va="center", size="small"
        )
    count_length = len(f"n={max(binned.rows):,}")
    axes.set_bar_limits(ax, (1.05 + 0.05 * count_length) * float(errors.max()) or 1.0)
    ax.set_xlabel(result.loss_function.title)
    axes.add_legend(ax, legend_entries, flush_right=True)
    tooltips = []
    for i, label in enumerate(labels):
        components = {name: binned[key][i] for key, name in names.items()}
        values = Record.from_mapping({"error": errors[i], **components})
        text = format_tooltip(f"{label}: {binned.rows[i]:,} rows", values, [*values])
        tooltips.append(Tooltip(errors[i], i, text, "row"))
    return tooltips


def is_curve(pattern: MissedPattern) -> bool:
    """Return whether the pattern is along one feature whose bins all have a numeric position."""
    bins, *others = pattern.stretches
    return not others and len(bins.labels) > 2 and None not in bins.positions


def draw_missed_pattern(ax: Axes, pattern: MissedPattern) -> list[Tooltip]:
    if len(pattern.stretches) == 2:
        return _draw_interaction_heatmap(ax, pattern)
    if is_curve(pattern):
        return _draw_residual_curve(ax, pattern)
    return _draw_residual_points(ax, pattern)


def _draw_residual_curve(ax: Axes, pattern: MissedPattern) -> list[Tooltip]:
    [bins] = pattern.stretches
    positions = axes.to_float_array(bins.positions)
    residuals = axes.to_float_array(pattern.residuals)
    indices = np.flatnonzero(np.isfinite(residuals))
    x, y = positions[indices], residuals[indices]
    margins = axes.to_float_array(pattern.margins)[indices]
    ax.axhline(0, color=GREY, linewidth=1)
    ax.fill_between(x, y - margins, y + margins, color=BLUE, alpha=0.16, linewidth=0)
    ax.plot(x, y, "o-", color=BLUE, markersize=4, linewidth=2)
    axes.apply_axes_style(ax, "y")
    if not bins.are_dates and positions[0] > 0 and np.median(positions) < positions[-1] / 8:
        axes.configure_log_axis(ax, positions[0], positions[-1], with_zero=False)
    else:
        axes.configure_linear_axis(ax, are_dates=bins.are_dates)
    ax.set(xlabel=format_label(bins.title, 40), ylabel=_format_residual_label(pattern, 28))
    return [
        Tooltip(positions[i], residuals[i], _format_tooltip(bins.labels[i], residuals[i]), "column")
        for i in indices
    ]


def _draw_residual_points(ax: Axes, pattern: MissedPattern) -> list[Tooltip]:
    [bins] = pattern.stretches
    x, margins = axes.to_float_array(pattern.residuals), axes.to_float_array(pattern.margins)
    y = np.arange(len(x), dtype=float)
    ax.axvline(0, color=GREY, linewidth=1)
    ax.hlines(y, x - margins, x + margins, color=BLUE, linewidth=1.4)
    ax.plot(x, y, "o", color=BLUE, markersize=5)
    axes.set_row_labels(ax, bins.labels)
    ax.set_xlabel(_format_residual_label(pattern, 34))
    return [
        Tooltip(x[i], y[i], _format_tooltip(label, x[i]), "row")
        for i, label in enumerate(bins.labels)
        if np.isfinite(x[i])
    ]


def _draw_interaction_heatmap(ax: Axes, pattern: MissedPattern) -> list[Tooltip]:
    y_bins, x_bins = pattern.stretches
    matrix = axes.to_float_array(pattern.residuals).reshape(len(y_bins.labels), -1)
    if len(x_bins.labels) > len(y_bins.labels):  # more labels fit on the y axis
        y_bins, x_bins = x_bins, y_bins
        matrix = matrix.T
    max_residual = float(np.nanmax(np.abs(matrix), initial=0)) or 1.0
    colours = DIVERGING_COLORMAP(np.nan_to_num(matrix) / max_residual / 2 + 0.5)
    annotations = [[_format_signed(value, max_residual) for value in row] for row in matrix]
    draw_heatmap(ax, colours, annotations, y_bins.labels, x_bins.labels)
    ax.set_xlabel(f"{format_label(x_bins.title, 30)}\nCells: {_format_residual_label(pattern, 28)}")
    ax.set_ylabel(format_label(y_bins.title, 26))
    tooltips = []
    for i, j in np.argwhere(np.isfinite(matrix)).tolist():
        heading = f"{y_bins.title}: {y_bins.labels[i]}; {x_bins.title}: {x_bins.labels[j]}"
        tooltips.append(Tooltip(j, i, _format_tooltip(heading, matrix[i, j])))
    return tooltips


def _format_residual_label(pattern: MissedPattern, width: int) -> str:
    class_label = pattern.quantity.partition("the probability of ")[2]
    return format_label(f"actual − p({class_label})" if class_label else RESIDUAL_LABEL, width)


def _format_signed(value: float, max_abs_value: float) -> str:
    """Format `value` to the second significant digit of `max_abs_value`, to fit in a cell."""
    if math.isnan(value):
        return ""
    power = math.floor(math.log10(max_abs_value))
    exponent = 0 if -3 <= power < 4 else 3 * (power // 3)
    unit = {0: "", 3: "k", 6: "M"}.get(exponent, f"e{exponent}")
    decimals = max(1 - power + exponent, 0)
    rounded = round(value / 10.0**exponent, decimals)
    return f"{rounded:+.{decimals}f}{unit}".replace("-", "−") if rounded else "0"


def _format_tooltip(heading: str, residual: float) -> str:
    return f"{escape_unprintable(heading)}\n{RESIDUAL_LABEL}: {format_number(residual, 3)}"
