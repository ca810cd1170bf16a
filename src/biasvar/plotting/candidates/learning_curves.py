"""The error and its components by training set size, and the forecast for more data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.loss_axes import configure_loss_axis
from biasvar.plotting.primitives.style import (
    COLOURS,
    GREY,
    MARKERS,
    SeriesStyle,
    get_foreground_colour,
)
from biasvar.plotting.view import Tooltip, View
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.learning_curve_record import LearningCurveRecord
from biasvar.results.rows import Forecast, LearningCurveRow
from biasvar.utils.record import Record

type CurveResult = LearningCurveRecord | DiagnosisRecord
TRAINING_STYLE = SeriesStyle("training error", COLOURS[0], "x", ":")


def build_learning_curve_views(result: CurveResult, label: str) -> list[View]:
    if label not in _group_rows_by_model(result, label):
        return []
    error_view = View(
        "learning",
        "Learning curve",
        "Solid lines are the error on new rows. Hollow markers forecast it for 2 and 4 times all "
        f"the rows. Vertical lines are 95% confidence intervals for {label}.",
        partial(_draw_error_curves, result=result, label=label),
        model=label,
    )
    components_view = View(
        "parts_by_size",
        f"Components by size: {label}",
        "How the components change with the training set size, with 95% confidence intervals.",
        partial(_draw_components_by_size, result=result, label=label),
        model=label,
    )
    return [error_view, components_view]


def _group_rows_by_model(result: CurveResult, label: str) -> dict[str, list[LearningCurveRow]]:
    """Return each candidate's rows by size: those of `label` first, then by final error."""
    grouped: dict[str, list[LearningCurveRow]] = {}
    rows = result.curve if isinstance(result, DiagnosisRecord) else result.rows
    for row in sorted(rows, key=lambda row: row.n_train or 0):
        grouped.setdefault(row.model, []).append(row)
    order = sorted(grouped, key=lambda model: (model != label, grouped[model][-1].error))
    return {model: grouped[model] for model in order}


def _draw_error_curves(ax: Axes, result: CurveResult, label: str) -> list[Tooltip]:
    grouped = _group_rows_by_model(result, label)
    legend_entries: list[LegendEntry] = []
    tooltips: list[Tooltip] = []
    plotted_rows: list[Record] = []
    for (model, rows), colour, marker in zip(grouped.items(), COLOURS, MARKERS, strict=False):
        forecasts = [entry for entry in result.forecast if entry.model == model]
        style = SeriesStyle(model, colour, marker)
        legend_entries.append(_draw_curve(ax, rows, forecasts, style, model == label))
        tooltips += _build_tooltips(rows, marks.filter_available(rows, "error", "train_error"))
        tooltips += _build_tooltips(forecasts, ["error"], ", forecast")
        # Only the intervals of `label` are drawn, so only they may widen the axis.
        plotted_rows += [
            row if model == label else Record.from_mapping({"error": row["error"]})
            for row in (*rows, *forecasts)
        ]

    unnamed_curves = list(grouped.values())[len(COLOURS) :]
    for rows in unnamed_curves:
        x, y = axes.get_column(rows, "n_train"), axes.get_column(rows, "error")
        [grey_line] = ax.plot(x, y, color=GREY, linewidth=0.6, alpha=0.5, zorder=1)
        tooltips += _build_tooltips(rows, ["error"])

    if marks.filter_available(rows := grouped[label], "train_error"):
        x = axes.get_column(rows, "n_train")
        legend_entries.append(marks.draw_line(ax, x, rows, "train_error", TRAINING_STYLE))
        tooltips += _build_tooltips(rows, ["train_error"])

    _configure_size_axis(ax, [tooltip.x for tooltip in tooltips])
    keys = marks.filter_available(plotted_rows, "error", "train_error")
    configure_loss_axis(ax, result, plotted_rows, keys)
    if any(row.error <= ax.get_ylim()[1] for rows in unnamed_curves for row in rows):
        legend_entries.append((grey_line, f"{len(unnamed_curves)} more"))
    colour = get_foreground_colour()
    forecast_handle = Line2D([], [], color=colour, ls="--", marker="o", fillstyle="none", lw=1)
    axes.add_legend(ax, [*legend_entries, (forecast_handle, "forecast")])
    return tooltips


def _draw_curve(
    ax: Axes,
    rows: list[LearningCurveRow],
    forecasts: list[Forecast],
    style: SeriesStyle,
    is_highlighted: bool,
) -> LegendEntry:
    """Draw one candidate's measured errors, continued by a dashed line through its forecasts."""
    x = axes.get_column(rows, "n_train")
    if is_highlighted:
        line, name = marks.draw_line_with_intervals(ax, x, rows, "error", style)
    else:
        line, name = marks.draw_line(ax, x, rows, "error", style, band=False)
    line.set_zorder(3 if is_highlighted else 2)

    colour = style.resolved_colour
    extension: list[Record] = [rows[-1], *forecasts]
    ax.plot(
        axes.get_column(extension, "n_train"), axes.get_column(extension, "error"), color=colour,
        linestyle="--", linewidth=1.2, marker=style.marker, fillstyle="none",
        markevery=slice(1, None), label="forecast",
    )  # fmt: skip
    if is_highlighted:
        x, low, high = (
            axes.get_column(forecasts, k) for k in ("n_train", "error_low", "error_high")
        )
        ax.vlines(x, low, high, color=colour, linewidth=1.2, label="_forecast")
    return line, name


def _draw_components_by_size(ax: Axes, result: CurveResult, label: str) -> list[Tooltip]:
    rows = _group_rows_by_model(result, label)[label]
    x = axes.get_column(rows, "n_train")
    keys = ["error", *marks.list_components(rows)]
    legend_entries = [marks.draw_line_with_intervals(ax, x, rows, key) for key in keys]
    _configure_size_axis(ax, x.tolist())
    configure_loss_axis(ax, result, rows, keys)
    axes.add_legend(ax, legend_entries)
    return [replace(tooltip, spans="column") for tooltip in _build_tooltips(rows, keys)]


def _build_tooltips(
    rows: Sequence[LearningCurveRow | Forecast], keys: list[str], suffix: str = ""
) -> list[Tooltip]:
    tooltips = []
    for row in rows:
        text = marks.format_tooltip(f"{row.model}, {row.n_train:,} rows{suffix}", row, keys)
        tooltips.append(Tooltip(row.n_train or 0, row[keys[0]], text))
    return tooltips


def _configure_size_axis(ax: Axes, sizes: list[float]) -> None:
    """Put ticks at the sizes themselves, from the largest down, as far as their labels fit."""
    largest = max(sizes)
    max_intervals = 6.5 if largest < 1e3 else 5.5 if largest < 1e4 else 3.5
    min_log_spacing = np.log(largest / min(sizes)) / max_intervals
    ticks = [largest]
    for size in sorted(set(sizes), reverse=True):
        if np.log(ticks[-1] / size) > min_log_spacing:
            ticks.append(size)
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{size:,.0f}" for size in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel("training rows (log scale)")
