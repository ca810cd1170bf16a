"""The margins of a figure that shows one view.

Matplotlib's constrained layout gives the same margins, but takes longer than drawing the figure.
"""

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.spines import Spine
from matplotlib.transforms import Bbox

from biasvar.plotting.primitives.row_spacing import compute_min_axes_height
from biasvar.utils.arrays import Floats

# In points, as [[left, bottom], [right, top]]: the margins of a typical line plot.
INITIAL_MARGINS = np.array([[52.0, 40.0], [6.0, 26.0]])
PADDING = 3
# Ticks and overhanging text depend on the width of the axes, so a larger change of a side margin,
# in points, is followed by a second measurement.
MAX_UNCHECKED_CHANGE = 15
# The margins on opposite sides take at most this fraction of the figure.
MAX_MARGIN_FRACTION = 0.8


def fit_margins(figure: Figure, renderer: RendererBase) -> None:
    """Make the margins just large enough for the labels and legends around the axes.

    The figure becomes taller if the labels of its rows need that.
    """
    min_axes_height = compute_min_axes_height(figure.axes[0])
    _set_margins(figure, INITIAL_MARGINS, min_axes_height)
    margins = _measure_margins(figure, renderer)
    _set_margins(figure, margins, min_axes_height)
    if np.abs(margins - INITIAL_MARGINS)[:, 0].max() > MAX_UNCHECKED_CHANGE:
        _set_margins(figure, _measure_margins(figure, renderer), min_axes_height)


def _measure_margins(figure: Figure, renderer: RendererBase) -> Floats:
    boxes = []
    for ax in figure.axes:
        # A spine lies on the edge of its axes, and measuring it would recompute the ticks.
        artists = [a for a in ax.get_default_bbox_extra_artists() if not isinstance(a, Spine)]
        box = ax.get_tightbbox(renderer, bbox_extra_artists=artists, for_layout_only=True)
        boxes.append(box or ax.bbox)
    outer, inner = Bbox.union(boxes), Bbox.union([ax.bbox for ax in figure.axes])
    return np.asarray(np.abs(outer.get_points() - inner.get_points()) + PADDING)


def _set_margins(figure: Figure, margins: Floats, min_axes_height: float) -> None:
    min_height = min_axes_height + margins[:, 1].sum() / figure.dpi
    figure.set_figheight(max(figure.get_figheight(), min_height))
    fractions = margins / figure.bbox.size
    fractions /= np.maximum(fractions.sum(axis=0) / MAX_MARGIN_FRACTION, 1)
    (left, bottom), (right, top) = fractions.tolist()
    figure.subplots_adjust(left, bottom, 1 - right, 1 - top)
    for ax in figure.axes:
        ax.apply_aspect()
