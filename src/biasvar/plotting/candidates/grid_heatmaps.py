"""Heatmaps of the error and its components over a grid of two hyperparameters."""

from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from biasvar.plotting.candidates.selection_marks import (
    describe_selection_marks,
    format_candidate_heading,
)
from biasvar.plotting.primitives import axes
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.heatmap import draw_heatmap, select_font_size
from biasvar.plotting.primitives.style import (
    GOLD,
    GREEN,
    MAX_ALPHA_BEHIND_TEXT,
    PINK,
    SERIES_STYLES,
    format_label,
    get_foreground_colour,
)
from biasvar.plotting.view import Tooltip, View, compute_list_height
from biasvar.results.base import AnyResult
from biasvar.results.candidate_ranking import CandidateRanking
from biasvar.results.formatting import (
    escape_unprintable,
    format_estimate,
    format_number,
    unify_notation,
)
from biasvar.results.validation_record import SelectionRecord
from biasvar.utils.arrays import Floats
from biasvar.utils.record import Record

# A heatmap with more rows has no space for a number in each cell.
MAX_ANNOTATED_ROWS = 16
SCALE_STEP_COUNT, SCALE_TICK_COUNT = 32, 5


class Hyperparameter(NamedTuple):
    name: str
    # Its distinct values as text, in the order of the result's rows.
    labels: list[str]

    def get_index(self, row: Record) -> int:
        return self.labels.index(_format_value(row["params"][self.name]))


def build_heatmap_views(result: AnyResult) -> list[View]:
    """Return a heatmap of each estimate, if the candidates are one grid of two hyperparameters."""
    names = result.run.parameters or ()
    if len(names) != 2:
        return []
    params = [_collect_hyperparameter(result, name) for name in names]
    x_param, y_param = sorted(params, key=lambda param: len(param.labels))
    # The key and the title of each view's estimate, by the view's name.
    estimates = {"grid": ("error", result.loss_function.title)}
    if isinstance(result, SelectionRecord) and result.by:
        estimates = {"grid_metric": (result.by, result.by), **estimates}
    if "variance" in result.rows[0]:
        estimates |= {"grid_bias": ("bias_sq", "bias²"), "grid_variance": ("variance", "variance")}
    caption = "The stronger the colour, the higher the value."
    captions = [caption + describe_selection_marks(result), *[caption] * (len(estimates) - 1)]
    draw = partial(_draw_grid_heatmap, result=result, x_param=x_param, y_param=y_param)
    height = compute_list_height(min(len(y_param.labels), MAX_ANNOTATED_ROWS), 0.27) + 0.3
    return [
        View(
            name,
            f"Hyperparameter grid: {title}",
            caption,
            partial(draw, key=key, title=title),
            height,
        )
        for (name, (key, title)), caption in zip(estimates.items(), captions, strict=True)
    ]


def _collect_hyperparameter(result: AnyResult, name: str) -> Hyperparameter:
    labels = dict.fromkeys(_format_value(row["params"][name]) for row in result.rows)
    return Hyperparameter(name, list(labels))


def _format_value(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _draw_grid_heatmap(
    ax: Axes,
    result: AnyResult,
    x_param: Hyperparameter,
    y_param: Hyperparameter,
    key: str,
    title: str,
) -> list[Tooltip]:
    matrix = np.full((len(y_param.labels), len(x_param.labels)), np.nan)
    tooltips = []
    frames: dict[str, LegendEntry] = {}
    ranking = CandidateRanking.from_result(result)
    for row, value in zip(result.rows, axes.get_column(result.rows, key), strict=True):
        x, y, label = x_param.get_index(row), y_param.get_index(row), row["model"]
        matrix[y, x] = value
        lines = [format_candidate_heading(result, label), f"{title}: {format_estimate(row, key)}"]
        tooltips.append(Tooltip(x, y, "\n".join(map(escape_unprintable, lines))))
        is_primary = label == result.primary_model
        if status := ranking.get_status(label) if ranking else "lowest error" * is_primary:
            frames[status] = _draw_frame(ax, x, y, status, is_primary), status
    # A metric is often better when high, so it gets a different colour from the error.
    colour = (SERIES_STYLES[key].colour or PINK) if key in SERIES_STYLES else GREEN
    annotations = [[format_number(value, 3) for value in line] for line in matrix.tolist()]
    if len(matrix) > MAX_ANNOTATED_ROWS or select_font_size(annotations) is None:
        annotations = [[""] * len(line) for line in annotations]
        _draw_colour_scale(ax, matrix, colour)
    colours = _compute_colours(colour, _compute_intensities(matrix))
    draw_heatmap(ax, colours, annotations, y_param.labels, x_param.labels)
    ax.set(xlabel=format_label(x_param.name, 30), ylabel=format_label(y_param.name, 26))
    axes.add_legend(ax, [frames[status] for status in sorted(frames)])
    return tooltips


def _draw_frame(ax: Axes, x: int, y: int, status: str, is_primary: bool) -> Rectangle:
    """Frame the cell at (`x`, `y`) in the style of its `status`."""
    frame = Rectangle((x - 0.48, y - 0.47), 0.96, 0.94, fill=False, label=status)
    if status == "tied":
        frame.set(edgecolor=get_foreground_colour(), linewidth=0.9, linestyle=":", zorder=3)
    else:
        frame.set(edgecolor=get_foreground_colour() if is_primary else GOLD, linewidth=2, zorder=4)
    ax.add_patch(frame)
    return frame


def _draw_colour_scale(ax: Axes, matrix: Floats, colour: str) -> None:
    """Draw the range of colours right of `ax`, with the values of some cells as its ticks."""
    is_finite = np.isfinite(matrix)
    if not is_finite.any():
        return
    values, intensities = matrix[is_finite], _compute_intensities(matrix)[is_finite]
    top = intensities.max() or 1.0
    steps, step_size = np.linspace(0, top, SCALE_STEP_COUNT, endpoint=False, retstep=True)
    scale_ax = ax.inset_axes((1.03, 0, 0.05, 1), xlim=(0, 1), ylim=(0, top), xticks=[])
    colours = _compute_colours(colour, steps + step_size / 2).tolist()
    scale_ax.barh(steps, 1, step_size, align="edge", color=colours, linewidth=0)
    # Intensity is not linear in the value, so evenly spaced ticks have uneven values.
    ticks = np.linspace(0, intensities.max(), SCALE_TICK_COUNT if np.ptp(values) else 1)
    tick_values = np.interp(ticks, np.sort(intensities), np.sort(values))
    labels = unify_notation(*(format_number(float(f"{value:.3g}"), 3) for value in tick_values))
    scale_ax.yaxis.tick_right()
    scale_ax.set_yticks(ticks, labels, fontsize="small")
    scale_ax.tick_params(length=2)
    scale_ax.spines[:].set_visible(False)


def _compute_colours(colour: str, intensities: Floats) -> Floats:
    colours = np.tile(to_rgba(colour), (*intensities.shape, 1))
    colours[..., 3] = np.interp(intensities, (0, 1), (0.04, MAX_ALPHA_BEHIND_TEXT))
    return colours


def _compute_intensities(matrix: Floats) -> Floats:
    """Average each cell's scaled value and rank, so that one extreme does not fade the others."""
    is_finite = np.isfinite(matrix)
    values = np.sort(matrix[is_finite]) if is_finite.any() else np.zeros(1)
    scaled = (matrix - values[0]) / (np.ptp(values) or 1)
    ranks = np.searchsorted(values, matrix) / len(values)
    return np.asarray(np.nan_to_num(scaled + ranks) / 2)
