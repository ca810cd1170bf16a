"""The views of a shift diagnosis, and its bar charts of features and remedies."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from biasvar.plotting.diagnosis.remedy_gains import BAR_THICKNESS, annotate_bar, draw_remedy_bars
from biasvar.plotting.primitives import axes
from biasvar.plotting.primitives.style import GREY, get_foreground_colour
from biasvar.plotting.shift.distributions import build_distribution_view
from biasvar.plotting.shift.waterfall import (
    OFF_SCALE_EXTENT,
    OFF_SCALE_RATIO,
    build_waterfall_view,
    draw_cut_marker,
    get_kind_colour,
)
from biasvar.plotting.view import Tooltip, View
from biasvar.results.advice_record import Advice
from biasvar.results.formatting import escape_unprintable, format_number
from biasvar.results.shift_components import SHIFT_NAMES, ErrorFormat
from biasvar.results.shift_record import ShiftRecord

MAX_FEATURES = 8
MAX_DISTRIBUTIONS = 3
MAX_REMEDIES = 4


def build_shift_views(result: ShiftRecord) -> list[View]:
    binned = [feature for feature in result.features if feature.bins][:MAX_DISTRIBUTIONS]
    return [
        build_waterfall_view(result),
        *_build_feature_views(result),
        *(build_distribution_view(result, feature, i) for i, feature in enumerate(binned)),
        *_build_remedy_views(result),
    ]


def _build_feature_views(result: ShiftRecord) -> list[View]:
    if not result.features:
        return []
    caption = "The part of the increase that each column explains, and how it changed."
    height = 0.9 + 0.55 * len(result.features[:MAX_FEATURES])
    draw = partial(_draw_features, result=result)
    return [View("features", "The increase by column", caption, draw, height)]


def _draw_features(ax: Axes, result: ShiftRecord) -> list[Tooltip]:
    features = result.features[:MAX_FEATURES]
    format_change = ErrorFormat.from_record(result, 3).format_change
    tooltips = []
    for y, feature in enumerate(features):
        colour = get_kind_colour(feature.kind)
        ax.barh(y, feature.increase, BAR_THICKNESS, color=to_rgba(colour, 0.8), ec=colour, lw=0.8)
        label = f"{feature.column}: {SHIFT_NAMES.get(feature.kind, feature.kind)}"
        increase = format_change(feature.increase)
        annotate_bar(ax, y, label, increase, max(feature.increase, 0))
        text = f"{escape_unprintable(label)}\nincrease: {increase}"
        tooltips.append(Tooltip(feature.increase, y, text, "row"))
    axes.apply_axes_style(ax)
    ax.set(yticks=[], ylim=(len(features) - 0.6, -0.7))
    ax.set_xlabel(f"increase in {result.loss_function.title}")
    ax.spines["left"].set_visible(False)
    largest = max(abs(feature.increase) for feature in features)
    axes.set_bar_limits(ax, (1.1 + 0.03 * len(format_change(largest))) * largest or 1.0)
    axes.configure_linear_axis(ax)
    return tooltips


def _build_remedy_views(result: ShiftRecord) -> list[View]:
    remedies = [remedy for remedy in result.advice if remedy.gain is not None][:MAX_REMEDIES]
    if not remedies:
        return []
    caption = "Each lower bar is the new error after one remedy, with its 95% confidence interval."
    draw = partial(_draw_remedy_gains, result=result, remedies=remedies)
    height = 1.0 + 0.74 * (len(remedies) + 1)
    return [View("steps", "What each remedy would gain", caption, draw, height)]


def _draw_remedy_gains(ax: Axes, result: ShiftRecord, remedies: list[Advice]) -> list[Tooltip]:
    error, error_text = result.error_new, format_number(result.error_new, 3)
    rest = max(result.error, *(error * (1 - remedy["gain_low"]) for remedy in remedies))
    end = error
    if error > OFF_SCALE_RATIO * rest > 0:
        draw_cut_marker(ax, end := OFF_SCALE_EXTENT * rest, 0)
    ax.barh(0, end, BAR_THICKNESS, color=to_rgba(GREY, 0.6))
    annotate_bar(ax, 0, "Now, on the new rows", error_text, end)
    # A segment through each bar, since one line would cross the labels between them.
    y = np.arange(len(remedies) + 1)
    marks = ax.vlines(
        np.full(len(y), result.error),
        y - 0.2,
        y + 0.26,
        color=get_foreground_colour(),
        lw=2,
        zorder=3,
    )
    right = max(end, result.error)
    tooltips = draw_remedy_bars(ax, result, error, remedies, right, [(marks, "old error")])
    return [Tooltip(end, -0.15, f"Now, on the new rows\nerror: {error_text}", "row"), *tooltips]
