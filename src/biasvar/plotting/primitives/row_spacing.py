"""The height that a view needs for the wrapped labels down its y axis."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

# As a multiple of the font size.
LINE_HEIGHT = 1.2
# In lines. It shows which lines belong to one label.
LABEL_GAP = 0.35


def compute_min_axes_height(ax: Axes) -> float:
    """Compute the height, in inches, at which no row labels of `ax` or of its insets overlap."""
    heights = [compute_min_axes_height(child) for child in ax.child_axes if isinstance(child, Axes)]
    if ax.axison and isinstance(ax.yaxis.get_major_locator(), FixedLocator):
        labels = ax.get_yticklabels()
        if len(labels) > 1 and ax.get_yscale() == "linear":
            line_counts = np.array([label.get_text().count("\n") + 1 for label in labels])
            line_height = LINE_HEIGHT * float(labels[0].get_fontsize()) / 72
            distances = line_height * ((line_counts[1:] + line_counts[:-1]) / 2 + LABEL_GAP)
            fractions = np.abs(np.diff(ax.get_yticks()) / np.ptp(ax.get_ylim()))
            heights.append(float((distances / fractions).max()))
    return max(heights, default=0.0)
