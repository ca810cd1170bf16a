"""The description of one figure of a result, which can be drawn on any axes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from matplotlib.axes import Axes

# In inches. At this width the text is still legible on a phone.
VIEW_WIDTH = 4.8
VIEW_HEIGHT = 3.7


@dataclass(frozen=True)
class Tooltip:
    """The hover text of a mark at (`x`, `y`), in data coordinates."""

    x: float
    y: float
    text: str
    # Extends the hover area across the axes: along the row of a bar, or the column of a curve's x.
    spans: Literal["row", "column"] | None = None
    # The label of the candidate that the mark belongs to.
    model: str | None = None
    # The axes that hold the mark, if not the view's main axes.
    ax: Axes | None = None


@dataclass(frozen=True)
class View:
    # The value of `view=` that selects it.
    name: str
    title: str
    caption: str
    draw: Callable[[Axes], list[Tooltip]]
    height: float = VIEW_HEIGHT
    # The label of the candidate that it shows, if `model=` can select another.
    model: str | None = None


def format_view_name(name: str, index: int) -> str:
    """Name one of several views of the same kind: "along", then "along_2", and so on."""
    return f"{name}_{index + 1}" if index else name


def compute_list_height(n_rows: int, row_height: float = 0.45) -> float:
    """Compute the height, in inches, of a view that lists `n_rows` items down its y axis."""
    return max(1.5 + row_height * n_rows, 2.4)
