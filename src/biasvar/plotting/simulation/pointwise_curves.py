"""For a simulation with one feature: the fits around the truth, and the components along x."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.loss_axes import annotate_off_scale_values
from biasvar.plotting.primitives.style import (
    COLOURS,
    GREY,
    ORANGE,
    format_label,
    get_foreground_colour,
)
from biasvar.plotting.simulation.candidate_profile import CandidateProfile
from biasvar.plotting.view import Tooltip
from biasvar.results.formatting import escape_unprintable, format_number
from biasvar.results.profile_record import Profile
from biasvar.utils.arrays import Floats
from biasvar.utils.record import Record

MAX_TOOLTIPS = 25
# The rows of a larger training set get no tooltips.
MAX_SAMPLE_TOOLTIPS = 60
CLASS_LINESTYLES = ("-", "-.", ":", (0, (3, 1, 1, 1, 1, 1)), (0, (7, 1)))


def draw_fits(ax: Axes, candidate: CandidateProfile) -> list[Tooltip]:
    """Draw the fits to single training sets, their central prediction and the truth."""
    profile = candidate.profile
    names = _list_curve_names(candidate)
    truths = _extract_curves(profile, profile.truth)
    single_fit = _draw_single_fits(ax, candidate)
    central_entries = _draw_central_fits(ax, candidate, names)
    [truth_line, *_] = ax.plot(
        np.ravel(profile.x), truths.T, color=get_foreground_colour(), ls="--", lw=1.6, label="truth"
    )
    legend_entries = [(truth_line, "truth"), (single_fit, "single fits"), *central_entries]
    tooltips = _build_fit_tooltips(candidate)
    if len(names) == 1:
        sample_x, sample_y = np.ravel(profile.sample.x), axes.to_float_array(profile.sample.y)
        [scatter] = ax.plot(sample_x, sample_y, "o", color=GREY, markersize=3.5, mew=0, zorder=1)
        legend_entries.append((scatter, "one training set"))
        tooltips += _build_sample_tooltips(profile)
    else:
        _annotate_classes(ax, np.ravel(profile.x), names, truths)
    is_probability = bool(names[0])
    ax.set_ylim((-0.05, 1.14) if is_probability else _compute_y_limits(profile))
    ax.set_ylabel("probability" if len(names) > 1 else format_label(names[0] or "y", 28))
    _configure_x_axis(ax, profile)
    axes.add_legend(ax, legend_entries)
    return tooltips


def draw_pointwise_components(ax: Axes, candidate: CandidateProfile) -> list[Tooltip]:
    profile, model = candidate.profile, candidate.model
    components = {"bias_sq": model.bias_sq, "variance": model.variance, "noise": profile.noise}
    if candidate.is_unresolved:
        del components["bias_sq"]
    x = np.ravel(profile.x)
    keys = list(components)
    values = axes.to_float_array(list(components.values()))
    rows = [Record.from_mapping(dict(zip(keys, point, strict=True))) for point in values.T.tolist()]
    legend_entries = [marks.draw_line(ax, x, rows, key) for key in keys]
    # A component that is extreme at the ends of x must not flatten the rest.
    highest = np.nanmax(values, axis=0)
    upper_quartile = np.nanquantile(highest, 0.75)
    if np.nanmax(highest) > 10 * upper_quartile > 0:
        ax.set_ylim(-0.15 * upper_quartile, 6 * upper_quartile)
        annotate_off_scale_values(ax, x, highest)
    axes.add_legend(ax, legend_entries, raised=True)  # the same layout for every candidate
    ax.set_ylabel(candidate.result.loss_function.title)
    _configure_x_axis(ax, profile)
    tooltips = []
    for i in marks.select_even_indices(len(x), MAX_TOOLTIPS):
        text = marks.format_tooltip(_format_position(profile, x[i]), rows[i], keys)
        tooltips.append(Tooltip(x[i], highest[i], text, "column"))
    return tooltips


def _draw_single_fits(ax: Axes, candidate: CandidateProfile) -> Line2D:
    """Draw a thin line for each stored fit and class, and return a handle for the legend."""
    profile = candidate.profile
    x = np.ravel(profile.x)
    alpha = 0.45 if len(_select_classes(profile)) == 1 else 0.22
    fits = np.array([_extract_curves(profile, fit) for fit in candidate.model.fits])
    for curves, colour in zip(fits.swapaxes(0, 1), COLOURS, strict=False):
        segments = [np.column_stack([x, y]) for y in curves]
        lines = LineCollection(segments, color=colour, lw=0.7, alpha=alpha, label="fit", zorder=1.9)
        ax.add_collection(lines, autolim=False)
    return Line2D([], [], color=COLOURS[0], linewidth=0.7, alpha=alpha)


def _draw_central_fits(
    ax: Axes, candidate: CandidateProfile, names: list[str]
) -> list[LegendEntry]:
    x = np.ravel(candidate.profile.x)
    curves = _extract_curves(candidate.profile, candidate.model.central)
    is_single = len(names) == 1
    legend_entries: list[LegendEntry] = []
    for index, y in enumerate(curves):
        colour = ORANGE if is_single else COLOURS[index]
        [line] = ax.plot(x, y, color=colour, lw=2.2, ls=CLASS_LINESTYLES[index], label="central")
        legend_entries.append((line, f"central {'fit' if is_single else names[index]}"))
    return legend_entries


def _annotate_classes(ax: Axes, x: Floats, names: list[str], truths: Floats) -> None:
    """Write each class's name above the peak of its true probability."""
    for name, probabilities in zip(names, truths, strict=True):
        peak = x[np.argmax(probabilities)]
        third = int(2.99 * (peak - x[0]) / (np.ptp(x) or 1))
        alignment = ("left", "center", "right")[third]
        ax.text(peak, 1.04, format_label(name, 14), ha=alignment, fontsize="small")


def _compute_y_limits(profile: Profile) -> tuple[float, float]:
    """Compute limits that ignore the fits, so that all candidates are drawn to the same scale."""
    truth, sample_y = axes.to_float_array(profile.truth), axes.to_float_array(profile.sample.y)
    low, high = min(truth.min(), sample_y.min()), max(truth.max(), sample_y.max())
    margin = 0.25 * (high - low) or 1.0
    return low - margin, high + margin


def _extract_curves(profile: Profile, values: object) -> Floats:
    """Reshape values to (n_curves, n_points): one curve, or one for each class that is drawn."""
    array = axes.to_float_array(values).reshape(len(profile.x), -1).T
    return array[_select_classes(profile)]


def _select_classes(profile: Profile) -> list[int]:
    """Return the classes to draw: the second of two, or the most frequent. [0] in regression."""
    if np.ndim(profile.truth) == 1:
        return [0]
    frequencies = axes.to_float_array(profile.truth).mean(axis=0)
    if len(frequencies) == 2:
        return [1]
    return sorted(np.argsort(-frequencies)[: len(COLOURS)].tolist())


def _list_curve_names(candidate: CandidateProfile) -> list[str]:
    """Return "P(class)" for each curve, or one empty name in regression."""
    classes = candidate.result.run.classes
    indices = _select_classes(candidate.profile)
    return [f"P({classes[index]})" if classes else "" for index in indices]


def _build_fit_tooltips(candidate: CandidateProfile) -> list[Tooltip]:
    profile = candidate.profile
    x = np.ravel(profile.x)
    names = [escape_unprintable(name) or "truth" for name in _list_curve_names(candidate)]
    truths = _extract_curves(profile, profile.truth)
    centrals = _extract_curves(profile, candidate.model.central)
    tooltips = []
    for i in marks.select_even_indices(len(x), MAX_TOOLTIPS):
        lines = [_format_position(profile, x[i])]
        lines += [
            f"{name}: {format_number(truth, 3)}, central fit: {format_number(central, 3)}"
            for name, truth, central in zip(names, truths[:, i], centrals[:, i], strict=True)
        ]
        tooltips.append(Tooltip(x[i], truths[0, i], "\n".join(lines), "column"))
    return tooltips


def _build_sample_tooltips(profile: Profile) -> list[Tooltip]:
    sample_x, sample_y = np.ravel(profile.sample.x), axes.to_float_array(profile.sample.y)
    if len(sample_x) > MAX_SAMPLE_TOOLTIPS:
        return []
    return [
        Tooltip(x, y, f"A training row\n{_format_position(profile, x)}, y = {format_number(y, 3)}")
        for x, y in zip(sample_x, sample_y, strict=True)
        if profile.x.min() <= x <= profile.x.max()
    ]


def _configure_x_axis(ax: Axes, profile: Profile) -> None:
    ax.set_xlabel(format_label(profile.columns[0], 40))
    if np.ptp(profile.x) > 0:
        ax.set_xlim(float(profile.x.min()), float(profile.x.max()))
    axes.configure_linear_axis(ax)
    axes.apply_axes_style(ax, "y")


def _format_position(profile: Profile, x: float) -> str:
    return f"{escape_unprintable(profile.columns[0])} = {x:.3g}"
