"""One feature in the old and the new table: its distribution, and the model's errors along it."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import PercentFormatter

from biasvar.plotting.diagnosis.pattern_plots import RESIDUAL_LABEL
from biasvar.plotting.primitives import axes
from biasvar.plotting.primitives.style import GREY, format_label
from biasvar.plotting.shift.waterfall import get_kind_colour
from biasvar.plotting.view import Tooltip, View, compute_list_height, format_view_name
from biasvar.results.formatting import escape_unprintable, format_number
from biasvar.results.shift_components import SHIFT_NAMES
from biasvar.results.shift_record import FeatureBin, FeatureShift, ShiftRecord

BIN_HEIGHT = 0.36
BAR_THICKNESS = 0.36
TABLES = ("old", "new")


def build_distribution_view(result: ShiftRecord, feature: FeatureShift, index: int) -> View:
    # Concept shift moves the target in one direction, which the error alone would not show.
    has_residuals = any(feature_bin.new_residual is not None for feature_bin in feature.bins)
    quantity = "residual" if feature.kind == "concept_shift" and has_residuals else "error"
    return View(
        format_view_name("distribution", index),
        f"{feature.column}: {SHIFT_NAMES.get(feature.kind, feature.kind)}",
        f"Left: the fraction of each table's rows. Right: their mean {quantity}.",
        partial(_draw_distribution, result=result, feature=feature, quantity=quantity),
        compute_list_height(len(feature.bins), BIN_HEIGHT),
    )


def _draw_distribution(
    ax: Axes, result: ShiftRecord, feature: FeatureShift, quantity: str
) -> list[Tooltip]:
    bins = [each for each in feature.bins if each.old_fraction or each.new_fraction]
    # Both panels lie inside `ax`, which keeps the title and the legend centred above them.
    ax.set_axis_off()
    rows_ax = ax.inset_axes((0, 0, 0.38, 1))
    error_ax = ax.inset_axes((0.48, 0, 0.52, 1), sharey=rows_ax)
    colours = (GREY, get_kind_colour(feature.kind))
    legend_entries = []
    for table, offset, colour, alpha in zip(TABLES, (-0.5, 0.5), colours, (0.55, 0.9), strict=True):
        y = np.arange(len(bins)) + offset * BAR_THICKNESS
        for panel, key in ((rows_ax, f"{table}_fraction"), (error_ax, f"{table}_{quantity}")):
            widths = np.nan_to_num(axes.get_column(bins, key))
            bars = panel.barh(y, widths, BAR_THICKNESS, color=to_rgba(colour, alpha), label=key)
        legend_entries.append((bars[0], table))

    axes.set_row_labels(rows_ax, [feature_bin.label for feature_bin in bins])
    rows_ax.tick_params(labelsize="small")
    rows_ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    rows_ax.set_xlabel("rows", fontsize="small")
    axes.add_legend(ax, legend_entries)

    axes.apply_axes_style(error_ax, "x")
    error_ax.spines["left"].set_visible(False)
    error_ax.tick_params(labelleft=False, labelsize="small")
    error_ax.axvline(0, color=GREY, linewidth=1)
    name = RESIDUAL_LABEL if quantity == "residual" else result.loss_function.title
    error_ax.set_xlabel(format_label(name), fontsize="small")
    for panel in (rows_ax, error_ax):
        panel.locator_params(axis="x", nbins=2, steps=[1, 2, 5, 10])
    return [
        Tooltip(0, y, _format_tooltip(feature_bin, quantity, name), "row", ax=panel)
        for panel in (rows_ax, error_ax)
        for y, feature_bin in enumerate(bins)
    ]


def _format_tooltip(feature_bin: FeatureBin, quantity: str, name: str) -> str:
    lines = [escape_unprintable(feature_bin.label)]
    for table in TABLES:
        line = f"{table}: {feature_bin[f'{table}_fraction']:.0%} of the rows"
        mean = feature_bin[f"{table}_{quantity}"]
        lines.append(line if mean is None else f"{line}, {name} {format_number(mean, 3)}")
    return "\n".join(lines)
