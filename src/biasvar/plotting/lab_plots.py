"""The figures of each lab."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from matplotlib.axes import Axes

from biasvar.plotting.candidates.error_components import build_components_view
from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.loss_axes import (
    annotate_off_scale_values,
    configure_loss_axis_near_minimum,
)
from biasvar.plotting.primitives.style import BLUE, COLOURS, MARKERS, ORANGE, SeriesStyle
from biasvar.plotting.simulation.candidate_profile import CandidateProfile
from biasvar.plotting.simulation.profile_views import build_profile_views
from biasvar.plotting.simulation.slope_plots import build_slope_views
from biasvar.plotting.view import Tooltip, View
from biasvar.results.formatting import escape_unprintable, format_number
from biasvar.results.lab_record import IdentityRow, LabRecord, SampleSizeRow
from biasvar.results.text.lab_text import TRUE_FUNCTIONS


def build_lab_views(lab: LabRecord, model: str | None) -> list[View]:
    """Return the main view and the others. Those of one degree show `model`, or else the best."""
    views = [_build_main_view(lab)]
    if lab.slope_distribution:
        views += build_slope_views(lab.slope_distribution)
    if candidate := CandidateProfile.from_result(lab, model):
        views += [_add_size_and_truth(view, lab) for view in build_profile_views(candidate)]
    return views


def _build_main_view(lab: LabRecord) -> View:
    if lab.name == "kfold":
        statistic = "Median" if "typical_error" in lab.rows[0] else "One run's"
        title = f"{statistic} cross-validation loss"
        if settings := lab.settings:
            title = f"{statistic} {settings.folds}-fold loss of {settings.n_rounds:,} runs"
        caption = (
            "Each solid line is one sample size N, with its lowest loss circled. An arrow at the "
            "top marks a loss that is off the scale."
        )
        return View("validation", title, caption, partial(_draw_sample_sizes, lab=lab))
    if lab.name == "slope":
        caption = (
            "The two sides come from separate simulations, and should agree within their standard "
            "errors (SE)."
        )
        draw = partial(_draw_identities, lab=lab)
        return View("identities", "Both sides of each identity", caption, draw, 4.2)
    view = build_components_view(lab)
    return replace(view, title=f"Test error by degree, N = {lab.profile_size:,}")


def _add_size_and_truth(view: View, lab: LabRecord) -> View:
    caption = view.caption
    if view.name.startswith("fits"):
        caption += f" The truth is {TRUE_FUNCTIONS[lab.name]}."
    return replace(view, title=f"{view.title}, N = {lab.profile_size:,}", caption=caption)


def _draw_sample_sizes(ax: Axes, lab: LabRecord) -> list[Tooltip]:
    """Draw the median loss by degree for each sample size, and the smallest's training loss."""
    all_rows = lab.get_rows_of_type(SampleSizeRow)
    # A saved lab may have only the loss of one run.
    loss_key = "typical_error" if marks.filter_available(all_rows, "typical_error") else "error"
    keys = [loss_key, *marks.filter_available(all_rows, "train_error")]
    legend_entries = []
    tooltips = []
    lines = []
    for index, size in enumerate(sorted({row.n_samples for row in all_rows})):
        rows = axes.sort_by_value(row for row in all_rows if row.n_samples == size)
        x = axes.get_column(rows, "value")
        style = _build_size_style(index, size)
        legend_entries.append(marks.draw_line(ax, x, rows, loss_key, style))
        lowest = min(rows, key=lambda row: row[loss_key])
        marks.draw_highlight(ax, lowest.value, lowest[loss_key], "lowest", style.colour)
        lines.append((x, axes.get_column(rows, loss_key), style.colour))
        plotted_keys = keys if index == 0 else [loss_key]
        if "train_error" in plotted_keys:
            training_style = SeriesStyle(f"training, N = {size:,}", style.colour, "x", ":")
            legend_entries.append(marks.draw_line(ax, x, rows, "train_error", training_style))
        for row, key in product(rows, plotted_keys):
            text = marks.format_tooltip(f"{row.model}, N = {size:,}", row, keys)
            tooltips.append(Tooltip(row.value, row[key], text, model=None if index else row.model))
    axes.configure_parameter_axis(ax, "degree", axes.get_column(all_rows, "value"))
    configure_loss_axis_near_minimum(ax, lab, all_rows, keys)
    for line in lines:
        annotate_off_scale_values(ax, *line)
    axes.add_legend(ax, legend_entries)
    return tooltips


def _build_size_style(index: int, size: int) -> SeriesStyle:
    """Cycle through the colours, with the markers shifted in each cycle."""
    cycle, colour_index = divmod(index, len(COLOURS))
    marker = MARKERS[(colour_index + cycle) % len(MARKERS)]
    return SeriesStyle(f"N = {size:,}", COLOURS[colour_index], marker)


def _draw_identities(ax: Axes, lab: LabRecord) -> list[Tooltip]:
    """Draw each identity relative to its right side, in standard errors of the difference."""
    rows = lab.get_rows_of_type(IdentityRow)
    y = np.arange(len(rows))
    scale = np.hypot(axes.get_column(rows, "left_error"), axes.get_column(rows, "right_error"))
    scale[scale == 0] = np.inf
    legend_entries = []
    tooltips = []
    for side, colour, marker, shift in (("left", BLUE, "o", -0.15), ("right", ORANGE, "s", 0.15)):
        x = (axes.get_column(rows, side) - axes.get_column(rows, "right")) / scale
        errors = axes.get_column(rows, f"{side}_error")
        errorbar = ax.errorbar(x, y + shift, xerr=2 * errors / scale, fmt=marker, color=colour)
        legend_entries.append((errorbar, f"{side} side ± 2 SE"))
        for i, row in enumerate(rows):
            name, value = escape_unprintable(row[f"{side}_name"]), format_number(row[side])
            text = f"{name}\n{value} ± {format_number(errors[i], 2)}"
            tooltips.append(Tooltip(x[i], i + shift, text, "row"))
            ax.annotate(
                value, (x[i], i + shift), (0, -np.sign(shift) * 11), textcoords="offset points",
                ha="center", va="center", fontsize="small",
            )  # fmt: skip
    axes.set_row_labels(ax, [f"{row.left_name} = {row.right_name}" for row in rows])
    x_limit = max(3, *np.abs(ax.get_xlim()))
    ax.set_xlim(-x_limit, x_limit)
    ax.set_xlabel("difference, in standard errors")
    axes.add_legend(ax, legend_entries)
    return tooltips
