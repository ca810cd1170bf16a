"""The unknowns on a fitted curve: each new reading at its estimated x, with that x's interval."""

import numpy as np
from matplotlib.axes import Axes

from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.style import ORANGE, format_label
from biasvar.plotting.view import Tooltip
from biasvar.results.curve_fit import ConfidenceBand, Unknown, Unknowns
from biasvar.results.formatting import escape_unprintable
from biasvar.results.text.inverse_prediction_text import format_estimates
from biasvar.utils.arrays import Floats

MAX_LABELLED_UNKNOWNS = 12
# Unknowns that are closer than this fraction of the y axis share a label.
MIN_LABEL_SPACING = 0.08
MAX_LABEL_LENGTH = 20
# The fraction of the x axis that a label needs beside an interval.
MIN_LABEL_MARGIN = 0.3


def select_drawable(unknowns: Unknowns, band: ConfidenceBand) -> list[Unknown]:
    return [row for row in unknowns.rows if row.x is not None and band.x[0] <= row.x <= band.x[-1]]


def describe_marks(unknowns: Unknowns, band: ConfidenceBand) -> str:
    rows = select_drawable(unknowns, band)
    sentences = []
    if rows:
        sentences.append(
            f"Diamonds are the unknowns, with bars for their {100 * unknowns.level:g}% intervals."
        )
    if omitted_count := len(unknowns.rows) - len(rows):
        sentences.append(
            "Unknowns without a single solution in this range are not drawn "
            f"({omitted_count} of {len(unknowns.rows)})."
        )
    return " ".join(sentences)


def draw_unknowns(ax: Axes, rows: list[Unknown], band: ConfidenceBand) -> list[LegendEntry]:
    """Draw `rows` on `ax`, whose scales and limits must already be set."""
    if not rows:
        return []
    x, y, low, high = np.array([[row.x, row.y, row.low, row.high] for row in rows], float).T
    low, high = np.fmax(low, band.x[0]), np.fmin(high, band.x[-1])
    is_sparse = len(rows) <= MAX_LABELLED_UNKNOWNS
    # Many unknowns go beneath the data and the curve, which they would otherwise hide.
    zorder, size = (3, 4.5) if is_sparse else (0.9, 3)
    ax.hlines(y, low, high, color=ORANGE, linewidth=1.5 if is_sparse else 0.4, zorder=zorder)
    [markers] = ax.plot(x, y, "D", color=ORANGE, markersize=size, label="unknowns", zorder=zorder)
    if is_sparse:
        _label_unknowns(ax, rows, low, high)
    return [(markers, "unknown")]


def _label_unknowns(ax: Axes, rows: list[Unknown], low: Floats, high: Floats) -> None:
    """Name the unknowns at the end of their bars, on the side that has more space."""
    min_spacing = MIN_LABEL_SPACING * np.ptp(ax.get_ylim())
    groups: list[list[int]] = []
    for index in sorted(range(len(rows)), key=lambda index: rows[index].y):
        if not groups or rows[index].y - rows[groups[-1][0]].y > min_spacing:
            groups.append([])
        groups[-1].append(index)
    ax.get_xlim()  # applies any pending autoscaling to `transData`
    to_axes = ax.transData + ax.transAxes.inverted()
    for group in groups:
        y = rows[group[0]].y
        left, right = to_axes.transform([(low[group].min(), y), (high[group].max(), y)])[:, 0]
        is_right = 1 - right > left
        label = ", ".join(dict.fromkeys(rows[index].name for index in group))
        if len(label) > MAX_LABEL_LENGTH and len(group) > 1:
            label = f"{len(group)} unknowns"
        ax.annotate(
            format_label(label, MAX_LABEL_LENGTH),
            (min(right, 1 - MIN_LABEL_MARGIN) if is_right else max(left, MIN_LABEL_MARGIN), y),
            (5 if is_right else -5, 0),
            xycoords=ax.get_yaxis_transform(),
            textcoords="offset points",
            ha="left" if is_right else "right",
            va="center",
            fontsize="small",
        ).set_in_layout(False)


def build_unknown_tooltips(rows: list[Unknown], feature_name: str, is_date: bool) -> list[Tooltip]:
    tooltips = []
    for row in rows:
        x, interval = format_estimates(row, is_date)
        lines = [
            f"Unknown {row.name}",
            f"reading: {row.y:.6g}",
            f"{feature_name}: {x} ({interval})",
        ]
        tooltips.append(Tooltip(row["x"], row.y, "\n".join(map(escape_unprintable, lines))))
    return tooltips
