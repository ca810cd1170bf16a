"""Out-of-fold and training error by candidate, with a selection's ties and best candidate."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from biasvar.plotting.candidates.selection_marks import (
    annotate_selection,
    describe_selection_marks,
    format_candidate_heading,
)
from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.loss_axes import (
    annotate_off_scale_values,
    configure_loss_axis_near_minimum,
)
from biasvar.plotting.primitives.style import SERIES_STYLES, SeriesStyle, format_label
from biasvar.plotting.view import Tooltip, View
from biasvar.results.base import AnyResult
from biasvar.results.rows import Row, ValidationRow
from biasvar.results.validation_record import SelectionRecord, ValidationRecord

TEST_ERROR_STYLE = SeriesStyle("test error")


def build_validation_view(result: ValidationRecord) -> View:
    title = "Test and training error"
    caption = "The out-of-fold error, with 95% confidence intervals, and the training error."
    caption += describe_selection_marks(result)
    if axes.is_sweep(result):
        return View("validation", title, caption, partial(_draw_validation_curve, result=result))
    draw = partial(_draw_validation_points, result=result)
    return View("validation", title, caption, draw, axes.compute_candidate_list_height(result))


def build_metric_view(result: SelectionRecord, metric: str) -> View:
    """Return the view of the metric by which the selection ranked its candidates."""
    title = f"Selection by {metric}"
    caption = f"Out-of-fold, with 95% confidence intervals.{describe_selection_marks(result)}"
    if axes.is_sweep(result):
        draw = partial(_draw_metric_curve, result=result, metric=metric)
        return View("metric", title, caption, draw)
    draw = partial(_draw_metric_points, result=result, metric=metric)
    return View("metric", title, caption, draw, axes.compute_candidate_list_height(result))


def format_candidate_tooltip(result: AnyResult, row: Row, keys: list[str]) -> str:
    return marks.format_tooltip(format_candidate_heading(result, row.model), row, keys, result)


def _draw_validation_curve(ax: Axes, result: ValidationRecord) -> list[Tooltip]:
    rows = axes.sort_by_value(result.rows)
    x = axes.get_column(rows, "value")
    keys = marks.filter_available(rows, "error", "train_error")
    configure_loss_axis_near_minimum(ax, result, rows, keys)
    legend_entries: list[LegendEntry] = [
        marks.draw_line_with_intervals(ax, x, rows, "error", TEST_ERROR_STYLE),
        *(marks.draw_line(ax, x, rows, key) for key in keys[1:]),
    ]
    tooltips = _build_curve_tooltips(result, rows, "error", keys)
    legend_entries += annotate_selection(ax, result, tooltips, ax.axhline)
    axes.configure_parameter_axis(ax, result.run.parameter, x)
    annotate_off_scale_values(ax, x, axes.get_column(rows, "error"))
    axes.add_legend(ax, legend_entries)
    return tooltips


def _draw_validation_points(ax: Axes, result: ValidationRecord) -> list[Tooltip]:
    rows = axes.select_listed_candidates(result.rows, result.primary_model)
    keys = marks.filter_available(rows, "error", "train_error")
    points = marks.draw_point_estimates(ax, rows, "error")
    legend_entries: list[LegendEntry] = [(points, TEST_ERROR_STYLE.name)]
    if "train_error" in keys:
        style = SERIES_STYLES["train_error"]
        x, y = axes.get_column(rows, "train_error"), np.arange(len(rows))
        [line] = ax.plot(x, y, style.marker, color=style.resolved_colour, label="train_error")
        legend_entries.append((line, style.name))
    tooltips = _build_point_tooltips(result, rows, "error", keys)
    legend_entries += annotate_selection(ax, result, tooltips, ax.axvline)
    marks.configure_candidate_axes(ax, result, rows)
    axes.add_legend(ax, legend_entries, flush_right=True)
    return tooltips


def _draw_metric_curve(ax: Axes, result: SelectionRecord, metric: str) -> list[Tooltip]:
    rows = axes.sort_by_value(result.rows)
    x = axes.get_column(rows, "value")
    legend_entry = marks.draw_line_with_intervals(ax, x, rows, metric, SeriesStyle(metric))
    axes.configure_parameter_axis(ax, result.run.parameter, x)
    axes.apply_axes_style(ax, "y")
    ax.set_ylabel(format_label(metric, 28))
    tooltips = axes.filter_finite(_build_curve_tooltips(result, rows, metric, [metric]))
    selection_entries = annotate_selection(ax, result, tooltips, ax.axhline, metric)
    axes.add_legend(ax, [legend_entry, *selection_entries])
    return tooltips


def _draw_metric_points(ax: Axes, result: SelectionRecord, metric: str) -> list[Tooltip]:
    rows = _select_nearest_to_best(result, metric)
    legend_entry = marks.draw_point_estimates(ax, rows, metric), metric
    axes.set_row_labels(ax, [row.model for row in rows], result.best)
    ax.set_xlabel(format_label(metric, 34))
    tooltips = axes.filter_finite(_build_point_tooltips(result, rows, metric, [metric]))
    selection_entries = annotate_selection(ax, result, tooltips, ax.axvline, metric)
    axes.add_legend(ax, [legend_entry, *selection_entries])
    return tooltips


def _build_curve_tooltips(
    result: AnyResult, rows: list[ValidationRow], y_key: str, keys: list[str]
) -> list[Tooltip]:
    texts = [format_candidate_tooltip(result, row, keys) for row in rows]
    return [
        Tooltip(row.value, row[y_key], text, "column", row.model)
        for row, text in zip(rows, texts, strict=True)
    ]


def _build_point_tooltips(
    result: AnyResult, rows: list[ValidationRow], x_key: str, keys: list[str]
) -> list[Tooltip]:
    return [
        Tooltip(row[x_key], y, format_candidate_tooltip(result, row, keys), "row", row.model)
        for y, row in enumerate(rows)
    ]


def _select_nearest_to_best(result: SelectionRecord, metric: str) -> list[ValidationRow]:
    """Return as many rows as can be listed: the best, and those nearest to it in `metric`."""
    best_row = result.row(result.best)
    distances = np.abs(axes.get_column(result.rows, metric) - best_row[metric])
    distances[result.rows.index(best_row)] = -1
    indices = np.sort(np.argsort(distances)[: axes.MAX_LISTED_CANDIDATES])
    return [result.rows[index] for index in indices]
