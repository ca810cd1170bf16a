"""The error of several candidate grids, with a line for each."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from biasvar.plotting.candidates.selection_marks import annotate_selection, describe_selection_marks
from biasvar.plotting.candidates.validation_error import format_candidate_tooltip
from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.loss_axes import (
    annotate_off_scale_values,
    configure_loss_axis_near_minimum,
)
from biasvar.plotting.primitives.style import COLOURS, MARKERS, SeriesStyle
from biasvar.plotting.view import Tooltip, View
from biasvar.results.base import AnyResult
from biasvar.results.rows import Row
from biasvar.results.run_info import GridInfo


def should_draw_lines(result: AnyResult) -> bool:
    """Return whether a line for each grid is clearer than a list of the candidates.

    It is not for one short grid beside models that have no position on its axis.
    """
    grids = result.run.families or ()
    if not 0 < len(grids) <= len(COLOURS):
        return False
    has_positions = [len(grid.labels) > 1 or grid.n_parameters is not None for grid in grids]
    is_long = len(result.rows) > axes.MAX_LISTED_CANDIDATES
    return all(has_positions) or sum(has_positions) > 1 or is_long


def build_grid_comparison_view(name: str, result: AnyResult) -> View:
    caption = "Each model family's test error, with 95% confidence intervals."
    caption += describe_selection_marks(result)
    draw = partial(_draw_grid_comparison, result=result)
    return View(name, "The error by model family", caption, draw)


def _draw_grid_comparison(ax: Axes, result: AnyResult) -> list[Tooltip]:
    rows_by_label = {row.model: row for row in result.get_rows_of_type(Row)}
    grids = result.run.families or ()
    axis_name, positions = _compute_positions(grids, rows_by_label)
    last_position = max(positions.values(), default=0)
    configure_loss_axis_near_minimum(ax, result, list(rows_by_label.values()), ["error"])
    legend_entries: list[LegendEntry] = []
    tooltips = []
    lines = []
    for grid, colour, marker in zip(grids, COLOURS, MARKERS, strict=False):
        if not (rows := [rows_by_label[label] for label in grid.labels if label in rows_by_label]):
            continue
        x = axes.to_float_array([positions.get(row.model, last_position) for row in rows])
        style = SeriesStyle(grid.name, colour, marker)
        legend_entries.append(marks.draw_line_with_intervals(ax, x, rows, "error", style))
        lines.append((x, axes.get_column(rows, "error"), colour))
        if is_horizontal := rows[0].model not in positions:
            ax.axhline(rows[0].error, color=colour, linewidth=1.2)
        keys = marks.filter_available(rows, "error", "train_error")
        for position, row in zip(x, rows, strict=True):
            text = format_candidate_tooltip(result, row, keys)
            tooltips.append(
                Tooltip(position, row.error, text, "row" if is_horizontal else None, row.model)
            )
    legend_entries += annotate_selection(ax, result, tooltips, ax.axhline)
    if axis_name:
        x = axes.to_float_array([tooltip.x for tooltip in tooltips])
        axes.configure_parameter_axis(ax, axis_name, x)
    else:
        ax.set(xticks=[0, 1], xticklabels=["first", "last"], xlabel="candidates, from the simplest")
    for line in lines:
        annotate_off_scale_values(ax, *line)
    axes.add_legend(ax, legend_entries)
    return tooltips


def _compute_positions(
    grids: Sequence[GridInfo], rows: dict[str, Row]
) -> tuple[str | None, dict[str, float]]:
    """Return the name of an x axis that the grids can share, and the candidates' positions on it.

    If the name is None, each grid is spaced evenly from 0 to 1. A lone model may have no position.
    """
    varied = [grid for grid in grids if len(grid.labels) > 1]
    if all(grid.n_parameters for grid in varied):
        return "number of parameters", {
            label: count
            for grid in grids
            for label, count in zip(grid.labels, grid.n_parameters or (), strict=False)
        }
    values = {label: rows[label].value for grid in varied for label in grid.labels if label in rows}
    names = dict.fromkeys(str(grid.parameter) for grid in varied)
    is_numeric = axes.is_all_numeric(values.values())
    if is_numeric and (len(names) == 1 or _is_dense_integer_range(list(values.values()))):
        return ", or ".join(names), values
    return None, {
        label: index / (len(grid.labels) - 1)
        for grid in varied
        for index, label in enumerate(grid.labels)
    }


def _is_dense_integer_range(values: Sequence[float]) -> bool:
    """Return whether `values` are integers that fill much of their range, as degrees do."""
    return bool((np.mod(values, 1) == 0).all() and np.ptp(values) <= 3 * len(values))
