"""The error and its components: against a hyperparameter, by candidate, and for one model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from biasvar.plotting.candidates.selection_marks import annotate_selection, describe_selection_marks
from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.loss_axes import (
    annotate_off_scale_values,
    configure_loss_axis_near_minimum,
)
from biasvar.plotting.primitives.marks import format_tooltip
from biasvar.plotting.primitives.style import SERIES_STYLES, get_foreground_colour
from biasvar.plotting.view import Tooltip, View
from biasvar.results.base import AnyResult
from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.formatting import COMPONENT_NAMES, to_sentence_case
from biasvar.results.rows import ComponentsRow
from biasvar.utils.arrays import Floats
from biasvar.utils.record import Record

BAR_THICKNESS = 0.62
CONCLUSIONS = {
    "bias_sq": "the model underfits",
    "variance": "the model overfits",
    "noise": "that error is irreducible",
}


def build_components_view(result: AnyResult) -> View:
    """Return the view "parts", which has the components of every candidate."""
    title = "The error and its components"
    caption = "Bias², variance and noise add up to the error."
    if marks.filter_available(result.rows, "error_low"):
        caption += " The line through each error is its 95% confidence interval."
    if result.unresolved_models:
        caption += " Where the variance is very high, bias² is too uncertain to show."
    if (axes.get_column(result.rows, "variance") < 0).any():
        caption += " Variance is negative where it corrects more predictions than it spoils."
    if _has_ties(result):
        caption += describe_selection_marks(result)
    if axes.is_sweep(result):
        return View("parts", title, caption, partial(_draw_component_curves, result=result))
    draw = partial(_draw_component_stacks, result=result)
    return View("parts", title, caption, draw, axes.compute_candidate_list_height(result))


def build_model_components_view(result: DecompositionRecord, label: str) -> View:
    """Return the view "split", which has one candidate's components with their intervals."""
    caption = f"With 95% confidence intervals. {_describe_largest_component(result, label)}"
    draw = partial(_draw_model_components, result=result, label=label)
    return View("split", f"Decomposition: {label}", caption, draw, 2.6, label)


def _describe_largest_component(result: DecompositionRecord, label: str) -> str:
    """Name the longest bar, and draw no conclusion that contradicts a diagnosis's verdict."""
    largest, *overlapping = result.row(label).find_dominant_components()
    finding = f"{to_sentence_case(COMPONENT_NAMES[largest])} is the largest"
    if overlapping:
        finding = "They overlap, so no component is clearly the largest"
    is_diagnosed = isinstance(result, DiagnosisRecord) and label == result.best
    if is_diagnosed and (overlapping or result["verdict"] != largest.removesuffix("_sq")):
        return f"{finding}. The verdict concerns only the error that a better model removes."
    return f"{finding}." if overlapping else f"{finding}: {CONCLUSIONS[largest]}."


def _has_ties(result: AnyResult) -> bool:
    return isinstance(result, DiagnosisRecord) and len(result.tied) > 1


def draw_stacked_bars(
    ax: Axes, rows: Sequence[ComponentsRow], thickness: float = BAR_THICKNESS
) -> tuple[list[LegendEntry], Floats]:
    """Stack the components of row i at y = i. Return the legend entries and each bar's end."""
    legend_entries = []
    y = np.arange(len(rows), dtype=float)
    ends = np.zeros(len(rows))
    for key in list_stacked_components(rows):
        widths = axes.get_column(rows, key)
        starts = np.where(widths < 0, 0, ends)  # a negative variance extends left of zero
        legend_entries.append(draw_component_bars(ax, key, y, widths, starts, thickness))
        ends = ends + np.maximum(widths, 0)
    return legend_entries, ends


def list_stacked_components(rows: Sequence[ComponentsRow]) -> list[str]:
    """Return the components' keys with noise first, since it is the same for all candidates."""
    return sorted(marks.list_components(rows), key=lambda key: key != "noise")


def draw_component_bars(
    ax: Axes, key: str, y: Floats, widths: Floats, left: Floats, thickness: float = BAR_THICKNESS
) -> LegendEntry:
    """Draw one component's bars: bias² solid, variance hatched and noise pale."""
    style = SERIES_STYLES[key]
    colour = style.resolved_colour
    draw_bars = partial(ax.barh, y, widths, thickness, left, edgecolor=colour, linewidth=0.8)
    layers = [draw_bars(facecolor=to_rgba(colour, 0.8 if "bias" in key else 0.3), label=key)]
    if style.hatch:  # in the same layer, an SVG would give the hatch the fill's transparency
        layers.append(draw_bars(fill=False, hatch=style.hatch))
    return tuple(layer[0] for layer in layers), style.name


def draw_drift_bar(
    ax: Axes, y: float, width: float, left: float, thickness: float = BAR_THICKNESS
) -> LegendEntry:
    """Hatch the part of a bias² bar that is due to drift."""
    style = SERIES_STYLES["drift"]
    [bar] = ax.barh(
        y, width, thickness, left, fill=False, hatch=style.hatch, linewidth=0.8,
        edgecolor=get_foreground_colour(), label="drift",
    )  # fmt: skip
    return bar, style.name


def _draw_component_curves(ax: Axes, result: AnyResult) -> list[Tooltip]:
    rows = axes.sort_by_value(result.get_rows_of_type(ComponentsRow))
    x = axes.get_column(rows, "value")
    keys = ["error", *marks.list_components(rows), *marks.filter_available(rows, "train_error")]
    is_unresolved = np.array([row.model in result.unresolved_models for row in rows])
    plotted_rows = [
        Record.from_mapping({**row, "bias_sq": None}) if omit_bias else row
        for row, omit_bias in zip(rows, is_unresolved, strict=True)
    ]
    configure_loss_axis_near_minimum(ax, result, plotted_rows, keys)
    legend_entries: list[LegendEntry] = [marks.draw_line_with_intervals(ax, x, rows, "error")]
    for key in keys[1:]:
        line, name = marks.draw_line(ax, x, plotted_rows, key, band=False)
        legend_entries.append((line, name.removesuffix(" error")))
    tooltips = [
        Tooltip(
            row.value, row.error, format_tooltip(row.model, row, keys, result), "column", row.model
        )
        for row in rows
    ]
    if _has_ties(result):
        legend_entries += annotate_selection(ax, result, tooltips, ax.axhline)
    else:
        _annotate_primary_model(ax, result)
    axes.configure_parameter_axis(ax, result.run.parameter, x)
    annotate_off_scale_values(ax, x, axes.get_column(rows, "error"))
    if is_unresolved.any():
        legend_entries.append(_annotate_unresolved(ax, x[is_unresolved][:: len(x) // 30 + 1]))
    axes.add_legend(ax, legend_entries)
    return tooltips


def _annotate_primary_model(ax: Axes, result: AnyResult) -> None:
    row = result.row(result.primary_model)
    point = row["value"], row["error"]
    name = "best" if isinstance(result, DiagnosisRecord) else "lowest"
    marks.draw_highlight(ax, *point, name)
    ax.annotate(name, point, (0, 10), textcoords="offset points", ha="center", fontsize="small")


def _annotate_unresolved(ax: Axes, x: Floats) -> LegendEntry:
    # The marker "$?$" would look the same, but loading the mathtext parser is slow.
    glyph = TextPath((0, 0), "?")
    centre = glyph.get_extents().get_points().mean(axis=0)
    marker = glyph.transformed(Affine2D().translate(*-centre))
    [line] = ax.plot(
        x, np.full(len(x), 0.04), marker=marker, markersize=8, mew=0.2, linestyle="",
        color=SERIES_STYLES["bias_sq"].resolved_colour, transform=ax.get_xaxis_transform(),
        label="unresolved",
    )  # fmt: skip
    return line, "bias² unknown"


def _draw_component_stacks(ax: Axes, result: AnyResult) -> list[Tooltip]:
    all_rows = result.get_rows_of_type(ComponentsRow)
    rows = axes.select_listed_candidates(all_rows, result.primary_model)
    legend_entries, _ = draw_stacked_bars(ax, rows)
    legend_entries.append((marks.draw_point_estimates(ax, rows, "error"), "error"))
    keys = ["error", *marks.list_components(rows)]
    tooltips = [
        Tooltip(row.error, y, format_tooltip(row.model, row, keys, result), "row", row.model)
        for y, row in enumerate(rows)
    ]
    if _has_ties(result):
        legend_entries += annotate_selection(ax, result, tooltips, ax.axvline)
    marks.configure_candidate_axes(ax, result, rows)
    axes.add_legend(ax, legend_entries, flush_right=True)
    return tooltips


def _draw_model_components(ax: Axes, result: DecompositionRecord, label: str) -> list[Tooltip]:
    row: Record = result.row(label)
    keys = marks.list_components([row])
    if isinstance(result, DiagnosisRecord) and label == result.best and result.drift:
        drift = {key: result[key] for key in ("drift", "drift_low", "drift_high")}
        row = Record.from_mapping(row | drift)
        keys.insert(1, "drift")
    estimates = []
    for y, key in enumerate(keys):
        if key == "drift":
            draw_drift_bar(ax, y, row[key], 0)
        else:
            draw_component_bars(ax, key, np.full(1, y), axes.get_column([row], key), np.zeros(1))
        bounds = {f"value{suffix}": row.get(key + suffix) for suffix in ("", "_low", "_high")}
        estimates.append(Record.from_mapping(bounds))
    marks.draw_point_estimates(ax, estimates, "value")
    axes.set_row_labels(ax, [SERIES_STYLES[key].name for key in keys])
    ax.set_xlabel(result.loss_function.title)
    axes.set_bar_limits(ax, min(1.05 * ax.dataLim.x1, 3 * row["error"]) or 1.0)
    return [
        Tooltip(row[key], y, format_tooltip(label, row, [key], result), "row")
        for y, key in enumerate(keys)
    ]
