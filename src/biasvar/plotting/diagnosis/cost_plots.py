"""The views of a diagnosis's decisions: cost by threshold, precision and recall, and outcomes."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from biasvar.plotting.diagnosis.prediction_plots import compute_confusion_colours
from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.heatmap import draw_heatmap
from biasvar.plotting.primitives.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    format_label,
    get_foreground_colour,
)
from biasvar.plotting.view import Tooltip, View, compute_list_height
from biasvar.results.cost_records import CASE_COUNT, CostSummary, ThresholdCurve
from biasvar.results.formatting import escape_unprintable
from biasvar.results.text.cost_text import (
    PER_CASES,
    format_case_count,
    format_per_cases,
    name_policy,
)

OUTCOME_NAMES = (("caught", "missed"), ("false alarms", "cleared"))
MAX_TOOLTIPS = 30
# Below this threshold, the axis is logarithmic, and starts at this fraction of the threshold.
MAX_LOG_THRESHOLD, LOG_AXIS_START = 0.05, 0.03
# The cost axis ends at this multiple of the current or recommended cost, or near it.
MAX_COST_RATIO = 2.5


def build_cost_views(summary: CostSummary | None) -> list[View]:
    if summary is None:
        return []
    views = []
    if curve := summary.curve:
        caption = (
            "Out of fold. A lower threshold flags more cases. The recommended point has its 95% "
            "confidence interval."
        )
        draw = partial(_draw_cost_curve, summary=summary, curve=curve)
        views.append(View("cost", "Cost against the threshold", caption, draw))
        caption = "Each point of the curve is a threshold. Catching more means more false alarms."
        draw = partial(_draw_precision_recall, summary=summary, curve=curve)
        views.append(View("precision_recall", "Precision and recall", caption, draw))
    caption = "The recommended decisions, out of fold. The shade is a fraction of the actual class."
    height = max(compute_list_height(len(summary.classes), 0.4), 2.9)
    title = f"Outcomes {PER_CASES}"
    return [
        *views,
        View("decisions", title, caption, partial(_draw_outcomes, summary=summary), height),
    ]


def _draw_cost_curve(ax: Axes, summary: CostSummary, curve: ThresholdCurve) -> list[Tooltip]:
    assert summary.threshold is not None
    x, y = np.array(curve.threshold), CASE_COUNT * np.array(curve.cost)
    recommended, current, *constants = summary.policies
    [line] = ax.plot(x, y, color=BLUE, linewidth=2, drawstyle="steps-pre")
    top = max(MAX_COST_RATIO * recommended.cost, current.cost, recommended.cost_high) or 1.0
    entries: list[LegendEntry] = []
    styles = (ORANGE, "-"), (GREY, "--"), (GREY, ":")
    highest = max(recommended.cost_high, min(max(curve.cost), top))
    for policy, (colour, linestyle) in zip((current, *constants), styles, strict=True):
        if policy.cost <= top:
            level = ax.axhline(CASE_COUNT * policy.cost, color=colour, lw=1.3, ls=linestyle)
            entries.append((level, name_policy(policy, summary)))
            highest = max(highest, policy.cost)
    threshold = summary.threshold
    interval = CASE_COUNT * recommended.cost_low, CASE_COUNT * recommended.cost_high
    ax.vlines(threshold, *interval, color=get_foreground_colour(), linewidth=1.3, zorder=3)
    [point] = ax.plot(threshold, CASE_COUNT * recommended.cost, "o", color=GREEN, ms=8, zorder=4)
    axes.apply_axes_style(ax, "y")
    if 0 < threshold < MAX_LOG_THRESHOLD:
        ax.set(xscale="log", xlim=(LOG_AXIS_START * threshold, 1))
        axes.set_log_ticks(ax.xaxis, *ax.get_xlim())
    else:
        ax.set_xlim(-0.02, 1.02)
    ax.set(
        ylim=(0, 1.08 * CASE_COUNT * (highest or top)),
        xlabel=format_label(f"threshold on the probability of {summary.positive}", 48),
        ylabel=f"cost {PER_CASES}",
    )
    axes.add_legend(ax, [(point, recommended.name), (line, "other thresholds"), *entries])
    indices = marks.select_even_indices(len(x), MAX_TOOLTIPS)
    return [
        Tooltip(x[i], y[i], _format_tooltip(curve, i), "column")
        for i in indices
        if x[i] >= ax.get_xlim()[0] and y[i] <= ax.get_ylim()[1]
    ]


def _draw_precision_recall(ax: Axes, summary: CostSummary, curve: ThresholdCurve) -> list[Tooltip]:
    indices = np.flatnonzero(curve.recall)
    x, y = np.array(curve.recall)[indices], np.array(curve.precision)[indices]
    [line] = ax.plot(x, y, color=BLUE, linewidth=2)
    entries: list[LegendEntry] = []
    tooltips = []
    for policy, marker, colour in zip(summary.policies, "os", (GREEN, ORANGE), strict=False):
        (caught, missed), (false_alarms, _) = policy.confusion
        if caught:
            recall, precision = caught / (caught + missed), caught / (caught + false_alarms)
            [point] = ax.plot(recall, precision, marker, color=colour, ms=8, zorder=3)
            entries.append((point, policy.name))
            text = f"{policy.name}\nrecall: {recall:.0%}\nprecision: {precision:.0%}"
            tooltips.append(Tooltip(recall, precision, text))
    chance = ax.axhline(sum(summary.policies[0].confusion[0]), color=GREY, lw=1.3, ls="--")
    axes.apply_axes_style(ax, "y")
    ax.set(
        xlim=(-0.02, 1.03),
        ylim=(0, 1.04),
        xlabel="recall: positive cases that are caught",
        ylabel="precision: flags that are right",
    )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.add_legend(ax, [*entries, (line, "other thresholds"), (chance, "chance")])
    return tooltips + [
        Tooltip(x[i], y[i], _format_tooltip(curve, int(indices[i])))
        for i in marks.select_even_indices(len(x), MAX_TOOLTIPS)
    ]


def _format_tooltip(curve: ThresholdCurve, index: int) -> str:
    return (
        f"threshold {curve.threshold[index]:.3g}\n"
        f"cost {PER_CASES}: {format_per_cases(curve.cost[index])}\n"
        f"recall: {curve.recall[index]:.0%}\nprecision: {curve.precision[index]:.0%}"
    )


def _draw_outcomes(ax: Axes, summary: CostSummary) -> list[Tooltip]:
    fractions, names = np.array(summary.policies[0].confusion), summary.classes
    annotations = [[format_case_count(value) for value in row] for row in fractions]
    tooltips = []
    for (i, j), fraction in np.ndenumerate(fractions):
        heading = escape_unprintable(f"{names[i]}, predicted as {names[j]}")
        count, cost = annotations[i][j], format_per_cases(fraction * summary.matrix[i][j])
        tooltips.append(Tooltip(j, i, f"{heading}\n{count} {PER_CASES}\ncost: {cost}"))
        if summary.positive is not None:
            annotations[i][j] = f"{count}\n{OUTCOME_NAMES[i][j]}\ncost {cost}"
    draw_heatmap(ax, compute_confusion_colours(fractions), annotations, names, names)
    ax.set(xlabel="predicted", ylabel="actual")
    return tooltips
