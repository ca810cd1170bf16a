"""For the slope lab: the fitted lines, the histogram of their slopes, and its variance by size."""

from functools import partial
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.style import BLUE, GREY, ORANGE, get_foreground_colour
from biasvar.plotting.view import Tooltip, View
from biasvar.results.formatting import format_number
from biasvar.results.lab_record import SlopeDistribution

# The lines span this many standard deviations of X on each side of 0, or more to cover the sample.
MIN_X_LIMIT = 2.5
# A smaller fraction of slopes outside the histogram is not mentioned in its caption.
MIN_REPORTED_FRACTION = 0.0005


def build_slope_views(distribution: SlopeDistribution) -> list[View]:
    size_text = f"m = {distribution.m:,}"
    lines_caption = (
        f"The lines of {len(distribution.slopes)} training sets. The thick one is fitted to the "
        "set that the dots are from."
    )
    slopes_caption = (
        "The slopes of all training sets. A gap between their mean and the true slope would be "
        "bias, and their spread is the variance."
    )
    if (outside_fraction := 1 - distribution.bin_fractions.sum()) >= MIN_REPORTED_FRACTION:
        slopes_caption += f" {outside_fraction:.1%} lie beyond the axis."
    variance_caption = "Each point is a separate simulation, with ± 2 standard errors (SE)."
    return [
        View(name, title, caption, partial(draw, distribution=distribution))
        for name, title, caption, draw in (
            ("lines", f"Fitted lines, {size_text}", lines_caption, _draw_lines),
            ("slopes", f"Fitted slopes, {size_text}", slopes_caption, _draw_histogram),
            ("variance", "Variance by sample size", variance_caption, _draw_variances),
        )
    ]


def _draw_lines(ax: Axes, distribution: SlopeDistribution) -> list[Tooltip]:
    sample, theta = distribution.sample, distribution.theta
    first_slope, *other_slopes = distribution.slopes
    x_limit = max(MIN_X_LIMIT, 1.05 * np.abs(sample.x).max())
    x = np.array([-x_limit, x_limit])
    [other_line, *_] = ax.plot(
        x, np.outer(x, other_slopes), color=BLUE, lw=0.7, alpha=0.55, label="fit"
    )
    [first_line] = ax.plot(x, first_slope * x, color=ORANGE, lw=2.2, label="first fit")
    [truth] = ax.plot(x, theta * x, color=get_foreground_colour(), ls="--", lw=1.6, label="truth")
    [points] = ax.plot(sample.x, sample.y, "o", color=ORANGE, ms=4.5, mew=0, label="sample")
    # The limits follow the histogram's, so that an extreme slope does not flatten the others.
    max_slope = np.abs(distribution.bin_edges).max()
    y_limit = max(0.85 * max_slope * x_limit, 1.05 * np.abs(sample.y).max())
    ax.set(xlim=x, ylim=(-y_limit, y_limit), xlabel="X", ylabel="Y")
    axes.configure_linear_axis(ax)
    axes.apply_axes_style(ax, "y")
    legend_entries: list[LegendEntry] = [
        (truth, f"truth, slope {theta:g}"),
        (other_line, "other fits"),
        ((first_line, points), "one set and its fit"),
    ]
    axes.add_legend(ax, legend_entries)
    return [
        Tooltip(position, slope * position, f"{name}\nslope: {format_number(slope)}")
        for name, slope, position in (
            ("The truth", theta, -x_limit / 2),
            ("The fit to the dots", first_slope, x_limit / 2),
        )
    ]


def _draw_histogram(ax: Axes, distribution: SlopeDistribution) -> list[Tooltip]:
    edges, fractions = distribution.bin_edges, distribution.bin_fractions
    ax.stairs(fractions, edges, fill=True, color=BLUE, alpha=0.55, label="slopes")
    mean = ax.axvline(distribution.mean, color=ORANGE, lw=2.6, label="mean")
    truth = ax.axvline(distribution.theta, color=get_foreground_colour(), ls="--", label="truth")
    ax.set(xlim=edges[[0, -1]], xlabel="fitted slope Θ*", ylabel="fraction of training sets")
    axes.configure_linear_axis(ax)
    axes.apply_axes_style(ax, "y")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend_entries: list[LegendEntry] = [
        (truth, f"true slope, {distribution.theta:g}"),
        (mean, f"mean, {format_number(distribution.mean)}"),
    ]
    axes.add_legend(ax, legend_entries)
    tooltips = []
    for (low, high), fraction in zip(pairwise(edges), fractions, strict=True):
        text = f"{format_number(low)} to {format_number(high)}\n{fraction:.1%} of the training sets"
        tooltips.append(Tooltip((low + high) / 2, fraction, text, "column"))
    return tooltips


def _draw_variances(ax: Axes, distribution: SlopeDistribution) -> list[Tooltip]:
    rows = distribution.variances
    sizes, variances, errors = (
        axes.get_column(rows, key) for key in ("m", "variance", "standard_error")
    )
    noise_variance = rows[0].exact * (rows[0].m - 2)
    grid = np.geomspace(sizes[0], sizes[-1], 100)
    [exact] = ax.plot(grid, noise_variance / (grid - 2), color=GREY, lw=1.6, label="exact")
    simulated = ax.errorbar(sizes, variances, 2 * errors, fmt="o", color=BLUE, ms=5)
    legend_entries: list[LegendEntry] = [
        (simulated, "simulated"),
        (exact, f"exact, {noise_variance:g} / (m - 2)"),
    ]
    tooltips = []
    for row in rows:
        if row.m == distribution.m:
            legend_entries.append(marks.draw_highlight(ax, row.m, row.variance, "this run"))
        text = (
            f"m = {row.m:,}\nsimulated: {format_number(row.variance)}\n"
            f"exact: {format_number(row.exact)}"
        )
        tooltips.append(Tooltip(row.m, row.variance, text, "column"))
    axes.configure_log_axis(ax, sizes[0], sizes[-1], with_zero=False)
    top = 1.1 * max(rows[0].exact, (variances + 2 * errors).max()) if noise_variance else 1.0
    ax.set_ylim(-0.05 * top, top)
    ax.set(xlabel="samples in a training set, m (log scale)", ylabel="variance of Θ*")
    axes.apply_axes_style(ax, "y")
    axes.add_legend(ax, legend_entries)
    return tooltips
