"""Out-of-fold predictions against the actual values."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.heatmap import draw_heatmap
from biasvar.plotting.primitives.style import (
    BLUE,
    GREY,
    MAX_ALPHA_BEHIND_TEXT,
    ORANGE,
    format_label,
    get_foreground_colour,
)
from biasvar.plotting.view import Tooltip
from biasvar.results.error_patterns import Agreement
from biasvar.results.formatting import escape_unprintable, format_number
from biasvar.utils.arrays import Floats


def draw_actual_vs_predicted(
    ax: Axes, agreement: Agreement, target: str, points: Floats | None
) -> list[Tooltip]:
    """Draw the binned means, over the rows in `points`.

    `points` has the predicted and the actual values, in shape (2, n_rows). A saved result has none.
    """
    legend_entries: list[LegendEntry] = []
    row_tooltips = []
    if points is not None:
        sampled = points[:, marks.subsample_points(points[0] - points[1])]
        scatter = marks.draw_scatter(ax, sampled[0], sampled[1], "rows", BLUE)
        legend_entries.append((scatter, "rows"))
        row_tooltips = [
            _build_tooltip("A row", predicted, actual)
            for predicted, actual in marks.select_tooltip_points(sampled.T)
        ]
    mean_tooltips = _draw_binned_means(ax, agreement, legend_entries)
    ax.set(xlabel="predicted", ylabel=format_label(f"actual {target}", 28))
    return mean_tooltips + row_tooltips


def draw_calibration(ax: Axes, agreement: Agreement) -> list[Tooltip]:
    tooltips = _draw_binned_means(ax, agreement, [])
    top = min(1.15 * max(*agreement.predicted, *agreement.actual_high), 1.0) or 1.0
    limits = -0.02 * top, 1.02 * top
    xlabel = format_label(f"probability of {agreement.quantity}", 40)
    ax.set(xlim=limits, ylim=limits, xlabel=xlabel, ylabel="observed frequency")
    return tooltips


def draw_confusion_matrix(ax: Axes, agreement: Agreement) -> list[Tooltip]:
    counts, names = np.array(agreement.confusion), agreement.classes
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(1)
    colours = compute_confusion_colours(counts)
    draw_heatmap(ax, colours, [[f"{count:,}" for count in row] for row in counts], names, names)
    ax.set(xlabel="predicted", ylabel="actual")
    tooltips = []
    for (i, j), count in np.ndenumerate(counts):
        heading = escape_unprintable(f"{names[i]}, predicted as {names[j]}")
        tooltips.append(Tooltip(j, i, f"{heading}\n{count:,} rows: {fractions[i, j]:.0%}"))
    return tooltips


def compute_confusion_colours(confusion: Floats) -> Floats:
    """Return each cell's RGBA colour, shaded by its fraction of the actual class."""
    totals = confusion.sum(axis=1, keepdims=True)
    colours = np.where(np.eye(len(confusion))[..., None], to_rgba(BLUE), to_rgba(ORANGE))
    fractions = confusion / np.where(totals > 0, totals, 1)
    colours[..., 3] = np.interp(fractions, (0, 1), (0.04, MAX_ALPHA_BEHIND_TEXT))
    return colours


def _draw_binned_means(
    ax: Axes, agreement: Agreement, legend_entries: list[LegendEntry]
) -> list[Tooltip]:
    x, y = agreement.predicted, agreement.actual
    colour = get_foreground_colour()
    ax.vlines(x, agreement.actual_low, agreement.actual_high, color=colour, lw=1.2, zorder=3)
    [means] = ax.plot(x, y, "o-", color=colour, markersize=4, linewidth=1.2, zorder=3)
    # The diagonal must not change the limits.
    x_limits, y_limits = ax.get_xlim(), ax.get_ylim()
    ends = (min(x_limits[0], 0), max(x_limits[1], 1)) if agreement.classes else x_limits
    [diagonal] = ax.plot(ends, ends, "--", color=GREY, linewidth=1.2)
    ax.set(xlim=x_limits, ylim=y_limits)
    axes.apply_axes_style(ax, "y")
    axes.configure_linear_axis(ax)
    axes.add_legend(ax, [*legend_entries, (means, "binned mean"), (diagonal, "perfect")])
    return [
        _build_tooltip("Binned mean", predicted, actual, "column")
        for predicted, actual in zip(x, y, strict=True)
    ]


def _build_tooltip(
    heading: str, predicted: float, actual: float, spans: Literal["column"] | None = None
) -> Tooltip:
    values = f"predicted: {format_number(predicted, 3)}\nactual: {format_number(actual, 3)}"
    return Tooltip(predicted, actual, f"{heading}\n{values}", spans)
