"""For a simulation with two features: a map of one component, with the true decision boundary."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.image import AxesImage
from matplotlib.tri import LinearTriInterpolator, Triangulation
lazy from scipy.ndimage import distance_transform_edt

from biasvar.plotting.primitives import axes
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.marks import format_tooltip
from biasvar.plotting.primitives.style import (
    GREEN,
    GREY,
    SERIES_STYLES,
    format_label,
    get_foreground_colour,
)
from biasvar.plotting.simulation.candidate_profile import CandidateProfile
from biasvar.plotting.view import Tooltip
from biasvar.results.profile_record import Profile
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.record import Record

GRID_RESOLUTION = 100
TOOLTIPS_PER_AXIS = 10
MAPPED_COMPONENTS = ("bias_sq", "variance")


def draw_component_map(ax: Axes, candidate: CandidateProfile, key: str) -> list[Tooltip]:
    profile = candidate.profile
    points = axes.to_float_array(profile.x)
    components = {name: axes.to_float_array(candidate.model[name]) for name in MAPPED_COMPONENTS}
    low, high = _compute_extent(points)
    x_grid, y_grid = np.linspace(low, high, GRID_RESOLUTION).T
    unit_points = (points - low) / (high - low)
    values = np.column_stack([components[key], axes.to_float_array(profile.truth)])
    layers = _interpolate_on_grid(unit_points, values)

    # Both components share a colour scale, which ignores a few extreme points.
    vmax = max(np.nanquantile(np.abs(values), 0.995) for values in components.values()) or 1.0
    # With a smooth loss, negative values come only from the correction for finite rounds.
    is_negative = components[key] < 0
    is_signed = candidate.result.loss_function.variance_is_signed and bool(is_negative.any())
    image = ax.imshow(
        layers[..., 0],
        _build_colormap(SERIES_STYLES[key].resolved_colour, is_signed),
        vmin=-vmax if is_signed else 0,
        vmax=vmax,
        extent=(x_grid[0], x_grid[-1], y_grid[0], y_grid[-1]),
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
    _add_colorbar(ax, image, SERIES_STYLES[key].name)

    legend_entries = _draw_truth(ax, x_grid, y_grid, layers[..., 1:], candidate.result.run.classes)
    if is_signed:
        colour = get_foreground_colour()
        [minus_signs] = ax.plot(*points[is_negative].T, "_", color=colour, markersize=3, mew=0.7)
        legend_entries.append((minus_signs, "negative"))
    ax.set_xlabel(format_label(profile.columns[0], 36))
    ax.set_ylabel(format_label(profile.columns[1], 28))
    axes.apply_axes_style(ax)
    if legend_entries:
        axes.add_legend(ax, legend_entries)
    elif legend := ax.get_legend():  # that of the slider's previous frame
        legend.remove()
    return _build_tooltips(profile, unit_points, components)


def _compute_extent(points: Floats) -> tuple[Floats, Floats]:
    """Return the bounds of `points` on each axis, widened to 1 where they coincide."""
    low, high = points.min(axis=0), points.max(axis=0)
    padding = np.where(low == high, 0.5, 0.0)
    return low - padding, high + padding


def _interpolate_on_grid(points: Floats, values: Floats) -> Floats:
    """Interpolate each column of `values` over the unit square, with NaN outside their hull."""
    grid = np.meshgrid(*[np.linspace(0, 1, GRID_RESOLUTION)] * 2)
    try:
        mesh = _triangulate(points.tobytes())
        layers = [LinearTriInterpolator(mesh, column)(*grid) for column in values.T]
        return np.dstack([np.ma.filled(layer, np.nan) for layer in layers])
    except RuntimeError, ValueError:  # the points are collinear, so each fills only its own cell
        sparse_layers = np.full((GRID_RESOLUTION, GRID_RESOLUTION, values.shape[1]), np.nan)
        column_indices, row_indices = (points.T * (GRID_RESOLUTION - 1)).round().astype(int)
        sparse_layers[row_indices, column_indices] = values
        return sparse_layers


@lru_cache(1)  # all the maps of a result have the same points
def _triangulate(point_bytes: bytes) -> Triangulation:
    return Triangulation(*np.frombuffer(point_bytes).reshape(-1, 2).T)


def _build_colormap(colour: str, is_signed: bool) -> ListedColormap:
    """Build a map from transparent to opaque, so that zero matches any page background."""
    levels = np.linspace(-1 if is_signed else 0, 1, 65)
    return ListedColormap([(*to_rgb(colour if v >= 0 else GREEN), abs(v)) for v in levels])


def _add_colorbar(ax: Axes, image: AxesImage, label: str) -> None:
    colorbar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)
    colorbar.outline.set_visible(False)
    colorbar.ax.tick_params(length=0)
    axes.set_tick_format(colorbar.ax.yaxis)


def _draw_truth(
    ax: Axes, x_grid: Floats, y_grid: Floats, truth: Floats, classes: Sequence[object] | None
) -> list[LegendEntry]:
    """Draw the contours of the true function, or for classes the true decision boundary."""
    if not classes:
        contours = ax.contour(x_grid, y_grid, truth[..., 0], 6, colors=GREY, linewidths=0.7)
        return [(handle, "contours of the truth") for handle in contours.legend_elements()[0][:1]]
    legend_entries: list[LegendEntry] = []
    colour = get_foreground_colour()
    for index, name in enumerate(classes):
        margin = truth[..., index] - np.delete(truth, index, axis=-1).max(axis=-1)
        if (margin > 0).any() and (margin < 0).any():
            contours = ax.contour(x_grid, y_grid, margin, [0], colors=colour, linewidths=1.2)
            legend_entries = [(contours.legend_elements()[0][0], "true decision boundary")]
            row, column = _find_innermost_cell(margin > 0)
            ax.text(x_grid[column], y_grid[row], format_label(name, 12), ha="center", va="center")
    return legend_entries


def _find_innermost_cell(region: Array) -> tuple[int, int]:
    """Return the row and column of the cell in `region` that is farthest from its edges."""
    depth = np.asarray(distance_transform_edt(np.pad(region, 1)))[1:-1, 1:-1]
    return divmod(int(np.argmax(depth)), GRID_RESOLUTION)


def _build_tooltips(
    profile: Profile, unit_points: Floats, components: dict[str, Floats]
) -> list[Tooltip]:
    """Return a tooltip for one test point in each cell of a coarse grid."""
    cells = (unit_points * (TOOLTIPS_PER_AXIS - 1e-9)).astype(int)
    tooltips = []
    for i in np.unique(cells, axis=0, return_index=True)[1]:
        x, y = profile.x[i]
        heading = f"{profile.columns[0]} = {x:.3g}, {profile.columns[1]} = {y:.3g}"
        values = Record.from_mapping({key: float(column[i]) for key, column in components.items()})
        tooltips.append(Tooltip(x, y, format_tooltip(heading, values, MAPPED_COMPONENTS)))
    return tooltips
