"""The views of a diagnosis's error by period and by group."""

from functools import partial
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes

from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.style import BLUE, GREY, format_label, get_foreground_colour
from biasvar.plotting.view import Tooltip, View, compute_list_height
from biasvar.results.breakdown_records import GroupSummary, Period, SubgroupError, Time
from biasvar.results.diagnosis_record import DiagnosisRecord

# An interval is cut at this multiple of the largest error, or one would flatten the figure.
MAX_INTERVAL_RATIO = 2.0
GROUP_ROW_HEIGHT = 0.36


def build_breakdown_views(result: DiagnosisRecord) -> list[View]:
    views = []
    if result.periods:
        caption = "With 95% confidence intervals. A line joins the periods that one fit predicts."
        draw = partial(_draw_period_errors, result=result)
        views.append(View("periods", "The error by period", caption, draw))
        caption = "Above 0, the predictions are too low; below 0, too high."
        draw = partial(_draw_period_residuals, result=result)
        views.append(View("periods_residual", "The mean residual by period", caption, draw))
    if summary := result.by_group:
        caption = (
            "With 95% confidence intervals. A filled point is significantly worse, even allowing "
            "for the number of groups."
        )
        height = compute_list_height(len(summary.worst), GROUP_ROW_HEIGHT)
        draw_groups = partial(_draw_groups, result=result, summary=summary)
        views.append(View("groups", summary.title, caption, draw_groups, height))
    return views


def _draw_period_errors(ax: Axes, result: DiagnosisRecord) -> list[Tooltip]:
    periods, error = result.periods or (), result.row(result.best).error
    tooltips = _draw_periods(ax, periods, "error", get_foreground_colour())
    entries: list[LegendEntry] = [(ax.axhline(error, color=GREY, lw=1, ls="--"), "all periods")]
    if result.drift:
        band = ax.axhspan(error - result.drift, error, color=BLUE, alpha=0.16, linewidth=0)
        entries.append((band, "of which drift"))
    highest = max(period.error_high for period in periods)
    limit = MAX_INTERVAL_RATIO * max(period.error for period in periods)
    ax.set(ylim=(0, 1.05 * max(min(highest, limit), error)), ylabel=result.loss_function.title)
    axes.add_legend(ax, entries)
    return tooltips


def _draw_period_residuals(ax: Axes, result: DiagnosisRecord) -> list[Tooltip]:
    ax.axhline(0, color=GREY, linewidth=1)
    ax.set_ylabel(format_label(result.residual_title, 28))
    return _draw_periods(ax, result.periods or (), "residual", BLUE)


def _draw_periods(ax: Axes, periods: tuple[Period, ...], key: str, colour: str) -> list[Tooltip]:
    x = np.array(
        [(_to_position(period.start) + _to_position(period.end)) / 2 for period in periods]
    )
    y, low, high = (axes.get_column(periods, key + suffix) for suffix in ("", "_low", "_high"))
    ax.vlines(x, low, high, color=colour, linewidth=1, alpha=0.45)
    for _, fold_indices in groupby(range(len(periods)), lambda index: periods[index].fold):
        indices = list(fold_indices)
        ax.plot(x[indices], y[indices], "o-", color=colour, markersize=4, linewidth=2, label=key)
    axes.apply_axes_style(ax, "y")
    axes.configure_linear_axis(ax, are_dates=isinstance(periods[0].start, str))
    ax.set_xlabel("time")
    return [
        Tooltip(x[i], y[i], _format_tooltip(period.title, period), "column")
        for i, period in enumerate(periods)
    ]


def _to_position(time: Time) -> float:
    """Convert a date to days since 1970."""
    if not isinstance(time, str):
        return time
    return float((np.datetime64(time) - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))


def _draw_groups(ax: Axes, result: DiagnosisRecord, summary: GroupSummary) -> list[Tooltip]:
    # A figure may be saved, so it has no private labels.
    groups, names = summary.worst, result.name_worst_groups(for_saving=True)
    marks.draw_point_estimates(ax, groups, "error")
    errors = axes.get_column(groups, "error")
    y = np.flatnonzero([not group.is_worse for group in groups])
    ax.plot(errors[y], y, "o", color="white", markersize=3, mew=0, zorder=4)
    line = ax.axvline(summary.error, color=GREY, linewidth=1, linestyle="--")
    axes.set_row_labels(ax, names)
    highest = max(group.error_high for group in groups)
    axes.set_bar_limits(ax, 1.05 * min(highest, MAX_INTERVAL_RATIO * float(errors.max())) or 1.0)
    ax.set_xlabel(result.loss_function.title)
    axes.add_legend(ax, [(line, "all groups")], flush_right=True)
    return [
        Tooltip(group.error, index, _format_tooltip(name, group), "row")
        for index, (name, group) in enumerate(zip(names, groups, strict=True))
    ]


def _format_tooltip(name: str, subgroup: SubgroupError) -> str:
    return marks.format_tooltip(f"{name}: {subgroup.rows:,} rows", subgroup, ["error", "residual"])
