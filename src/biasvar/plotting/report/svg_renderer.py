"""Matplotlib's SVG renderer, adapted to figures whose text the browser draws."""

import io
import unicodedata
from functools import cache
from typing import Literal

import numpy as np
from matplotlib import font_manager
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import LoadFlags
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform
from matplotlib.typing import ColorType

from biasvar.plotting.report.svg_markup import convert_to_inline_markup
from biasvar.utils.arrays import Floats

POINTS_PER_INCH = 72
# The font in which text is measured. The style sheet asks for it, or for one as wide.
FONT_FAMILY = "DejaVu Sans"
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


class InlineSvgRenderer(RendererSVG):
    """Renders artists as markup for an HTML page. `width` and `height` are in points."""

    def __init__(self, width: float, height: float) -> None:
        self._document = io.StringIO()
        self._marker_positions: dict[str, Floats] = {}
        super().__init__(width, height, self._document, metadata=NO_METADATA)  # type: ignore[no-untyped-call]

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: bool | Literal["TeX"]
    ) -> tuple[float, float, float]:
        """Add up the characters' widths, since shaping is slow and the browser's font may differ.

        Matplotlib raises the height and descent of 0 to those of a line in the font.
        """
        weight = prop.get_weight()
        width = sum(_measure_character_width(character, weight) for character in s)
        return width * prop.get_size_in_points(), 0, 0

    def draw_markers(
        self,
        gc: GraphicsContextBase,
        marker_path: Path,
        marker_trans: Transform,
        path: Path,
        trans: Transform,
        rgbFace: ColorType | None = None,
    ) -> None:
        """Draw one marker, which `finish_markup` repeats: a scatter plot is slow point by point."""
        points = trans.transform(path.vertices)
        # This excludes NaN, and points so far outside the figure that a browser may misplace them.
        points = points[(np.abs(points) < 1e5).all(axis=1)]
        if not len(points):
            return
        group_id = f"markers-{len(self._marker_positions)}"
        self._marker_positions[group_id] = points * (1, -1) + (0, self.height)
        self.open_group("markers", group_id)  # type: ignore[no-untyped-call]
        super().draw_markers(gc, marker_path, marker_trans, Path([(1, 1)]), Affine2D(), rgbFace)  # type: ignore[no-untyped-call]
        self.close_group("markers")  # type: ignore[no-untyped-call]

    def finish_markup(self) -> str:
        """End the document, and return its contents with `ID_PLACEHOLDER` before each id."""
        self.finalize()  # type: ignore[no-untyped-call]
        return convert_to_inline_markup(self._document.getvalue(), self._marker_positions)


@cache
def _measure_character_width(character: str, weight: str | int) -> float:
    """Return the advance width of `character`, in em."""
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    properties = FontProperties(family=[FONT_FAMILY], weight=weight)
    font = font_manager.get_font(font_manager.findfont(properties))
    font.set_size(size := 100, POINTS_PER_INCH)
    glyph = font.load_glyph(font.get_char_index(ord(character)), LoadFlags.NO_HINTING)
    return glyph.linearHoriAdvance / 2**16 / size
