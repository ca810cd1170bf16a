"""The hover areas of a figure's tooltips."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from biasvar.plotting.primitives.axes import filter_finite
from biasvar.plotting.view import Tooltip


@dataclass(frozen=True)
class Hotspot:
    """The hover area of a tooltip, in SVG coordinates."""

    x: float
    y: float
    tooltip: Tooltip
    # The SVG path along the row or column that the tooltip spans, or "" for a point.
    path: str


def build_hotspots(tooltips: list[Tooltip], main_ax: Axes) -> list[Hotspot]:
    """Convert the tooltips' positions to SVG coordinates, clipped to the limits of their axes."""
    tooltips = filter_finite(tooltips)
    height = main_ax.figure.bbox.height
    hotspots = {}
    for ax in {tooltip.ax or main_ax for tooltip in tooltips}:
        indices = [i for i, tooltip in enumerate(tooltips) if (tooltip.ax or main_ax) is ax]
        low, high = np.sort([ax.get_xlim(), ax.get_ylim()]).T
        points = np.clip([(tooltips[i].x, tooltips[i].y) for i in indices], low, high)
        positions = ax.transData.transform(points) * (1, -1) + (0, height)
        left, bottom, right, top = ax.bbox.extents
        for index, (x, y) in zip(indices, positions.round(1).tolist(), strict=True):
            match tooltips[index].spans:
                case "row":
                    path = f"M{left:.0f} {y}H{right:.0f}"
                case "column":
                    path = f"M{x} {height - top:.0f}V{height - bottom:.0f}"
                case None:
                    path = ""
            hotspots[index] = Hotspot(x, y, tooltips[index], path)
    return [hotspots[index] for index in range(len(tooltips))]
