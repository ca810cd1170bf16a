"""The rise in a diagnosis's error without each feature."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator, PercentFormatter

from biasvar.plotting.primitives import axes
from biasvar.plotting.primitives.style import GREEN, format_distinct_labels, get_foreground_colour
from biasvar.plotting.view import Tooltip, View, compute_list_height
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.formatting import escape_unprintable
from biasvar.results.importance_record import FeatureImportance
from biasvar.results.text.importance_text import (
    format_estimate,
    format_group,
    format_rise,
    list_groups,
)

MAX_BARS = 12


def build_importance_views(result: DiagnosisRecord) -> list[View]:
    """Return the view "importance", if `result` has it for several features."""
    if not (entries := list_groups(result)):
        return []
    caption = "Lines are 95% confidence intervals. A pale bar is not significantly above 0."
    if len(entries) > MAX_BARS:
        caption += f" These are the first {MAX_BARS} of {len(entries):,}."
    entries = entries[:MAX_BARS]
    draw = partial(_draw_importance, entries=entries)
    height = compute_list_height(len(entries), 0.3)
    return [View("importance", "The rise in error without each feature", caption, draw, height)]


def _draw_importance(ax: Axes, entries: Sequence[FeatureImportance]) -> list[Tooltip]:
    foreground = get_foreground_colour()
    tooltips = []
    for y, entry in enumerate(entries):
        value, low, high = entry.estimate
        ax.barh(y, value, 0.6, color=to_rgba(GREEN, 0.7 if entry.is_significant else 0.2))
        ax.hlines(y, low, high, color=foreground, linewidth=1.3)
        ax.annotate(
            format_rise(value), (max(high, 0), y), (5, 0), textcoords="offset points",
            va="center", fontsize="small",
        )  # fmt: skip
        text = f"{escape_unprintable(format_group(entry))}\n{format_estimate(entry.estimate)}"
        tooltips.append(Tooltip(value, y, text, "row"))
    axes.apply_axes_style(ax, "x")
    ax.axvline(0, color=foreground, linewidth=0.8)
    ax.set_yticks(range(len(entries)), format_distinct_labels(map(format_group, entries), 20))
    left = min(0.0, *(entry.importance_low for entry in entries))
    right = max(0.01, *(entry.importance_high for entry in entries))
    ax.set(xlim=(left, right + 0.25 * (right - left)), ylim=(len(entries) - 0.4, -0.6))
    ax.set_xlabel("rise in error")
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=int(right - left < 0.05)))
    return tooltips
