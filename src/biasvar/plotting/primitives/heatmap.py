"""A heatmap with text in its cells."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from biasvar.plotting.primitives.axes import set_column_labels
from biasvar.plotting.primitives.style import format_distinct_labels, get_foreground_colour
from biasvar.utils.arrays import Floats

MAX_TICK_LABELS = 16
# The most characters that fit across a row of cells, by font size.
MAX_LINE_LENGTHS = {"medium": 24, "small": 42, "x-small": 50}


def draw_heatmap(
    ax: Axes,
    colours: Floats,
    annotations: list[list[str]],
    row_labels: Sequence[str],
    column_labels: Sequence[str],
) -> None:
    """Draw cell (i, j) at x = j and y = i, in the RGBA colour `colours[i, j]`."""
    shape = len(row_labels), len(column_labels)
    ys, xs = np.indices(shape).reshape(2, -1)
    ax.bar(xs, 0.94, 0.96, ys - 0.47, color=colours.reshape(-1, 4).tolist(), linewidth=0)
    font_size = select_font_size(annotations) or "xx-small"
    colour = get_foreground_colour()
    for i, j in np.ndindex(shape):
        if text := annotations[i][j]:
            ax.text(j, i, text, ha="center", va="center", fontsize=font_size, color=colour)

    positions, names = _select_ticks(row_labels)
    ax.set_yticks(positions, format_distinct_labels(names, 16), fontsize="small")
    set_column_labels(ax, *_select_ticks(column_labels))
    ax.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def select_font_size(annotations: list[list[str]]) -> str | None:
    """Return the largest font size at which each annotation fits in its cell, or None."""
    lines = [line for row in annotations for text in row for line in text.split("\n")]
    length = len(annotations[0]) * (max(map(len, lines)) + 1)
    return next((size for size, limit in MAX_LINE_LENGTHS.items() if length <= limit), None)


def _select_ticks(labels: Sequence[str]) -> tuple[range, list[str]]:
    """Return the positions and text of at most `MAX_TICK_LABELS` evenly spaced ticks."""
    positions = range(0, len(labels), (len(labels) - 1) // MAX_TICK_LABELS + 1)
    return positions, [labels[index] for index in positions]
