"""A view as inline SVG, with the positions of its tooltips."""

from collections.abc import Hashable
from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.figure import Figure

from biasvar.plotting.report.hotspots import Hotspot, build_hotspots
from biasvar.plotting.report.margins import fit_margins
from biasvar.plotting.report.svg_markup import ID_PLACEHOLDER
from biasvar.plotting.report.svg_renderer import FONT_FAMILY, POINTS_PER_INCH, InlineSvgRenderer
from biasvar.plotting.view import VIEW_WIDTH, View

INLINE_STYLE = {
    "font.family": [FONT_FAMILY],
    "axes.facecolor": "none",
    "figure.frameon": False,
    "figure.dpi": POINTS_PER_INCH,
}


@dataclass(frozen=True)
class SvgFigure:
    view: View
    size: tuple[float, float]
    # The contents of the <svg> element.
    markup: str
    hotspots: list[Hotspot]


class FrameRenderer:
    """Renders one view for several candidates in turn. `INLINE_STYLE` must be applied.

    The frames share a figure, with the margins of the first, so the axes do not move between them.
    An axis or a legend is rendered again only if it differs from that of every earlier frame.
    """

    def __init__(self, height: float) -> None:
        self._figure = Figure((VIEW_WIDTH, height))
        self._main_ax = self._figure.add_subplot()
        self._is_first_frame = True
        self._layers: dict[Hashable, str] = {}

    def render_frame(self, view: View, id_prefix: str) -> SvgFigure:
        """Render `view`, with `id_prefix` before its ids to make them unique on the page."""
        if not self._is_first_frame:
            for ax in self._figure.axes:
                _remove_data(ax)
        tooltips = view.draw(self._main_ax)
        if self._is_first_frame:
            fit_margins(self._figure, self._create_renderer())
            self._is_first_frame = False
        # The axis layers are first, because their grid lines lie below the data.
        axis_layers, legend_layers = self._render_axis_layers(), self._render_legend_layers()
        layers = [*axis_layers, self._render_data_layer(), *legend_layers]
        markup = "".join(
            layer.replace(ID_PLACEHOLDER, f"{id_prefix}{index}")
            for index, layer in enumerate(layers)
        )
        width, height = (round(float(length), 1) for length in self._figure.bbox.size)
        return SvgFigure(view, (width, height), markup, build_hotspots(tooltips, self._main_ax))

    def _render_axis_layers(self) -> list[str]:
        return [
            self._render_layer(
                axis, (axis, axis.get_scale(), axis.get_label_text(), *axis.get_view_interval())
            )
            for ax in self._figure.axes
            for axis in (ax.xaxis, ax.yaxis)
            if ax.axison
        ]

    def _render_legend_layers(self) -> list[str]:
        legends = (ax.get_legend() for ax in self._figure.axes)
        return [self._render_layer(legend, legend) for legend in legends if legend]

    def _render_layer(self, artist: Artist, key: Hashable) -> str:
        """Render `artist` alone, unless an earlier layer has the same `key`."""
        artist.set_animated(True)  # excludes it from the data layer
        if key not in self._layers:
            artist.draw(renderer := self._create_renderer())
            self._layers[key] = renderer.finish_markup()
        return self._layers[key]

    def _render_data_layer(self) -> str:
        figure, renderer = self._figure, self._create_renderer()
        width, height = figure.get_size_inches()
        # A colour bar is rasterized.
        figure.draw(MixedModeRenderer(figure, width, height, figure.dpi, renderer))  # type: ignore[no-untyped-call,arg-type]
        return renderer.finish_markup()

    def _create_renderer(self) -> InlineSvgRenderer:
        return InlineSvgRenderer(*self._figure.bbox.size)


def render_svg(view: View, id_prefix: str) -> SvgFigure:
    """Render a view that has a single frame. `INLINE_STYLE` must be applied."""
    return FrameRenderer(view.height).render_frame(view, id_prefix)


def _remove_data(ax: Axes) -> None:
    """Remove what a view has plotted. Unlike `ax.clear`, keep the ticks and the legend."""
    for artists in (ax.lines, ax.collections, ax.patches, ax.images, ax.texts, ax.artists):
        for artist in list(artists):
            artist.remove()
    ax.child_axes.clear()
    if ax.get_xscale() != "linear":
        ax.set_xscale("linear")
    ax.relim()
    ax.set_autoscale_on(True)
