"""Colours, series styles, and the escaping and wrapping of labels."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import matplotlib as mpl
from matplotlib.typing import LineStyleType

from biasvar.results.formatting import COMPONENT_NAMES, escape_unprintable, shorten_distinctly

# Adapted from Okabe and Ito's colour-blind palette, to be visible on both white and black.
BLUE, ORANGE, GREEN, PINK, GOLD = "#2b83c6", "#dd6b10", "#0f9d77", "#c76fa3", "#b8960c"
GREY = "#8a8f98"
COLOURS = (BLUE, ORANGE, GREEN, PINK, GOLD)
MARKERS = "os^Dv"
# On a fill of any of these colours up to this alpha, text meets WCAG AA in light and dark mode.
MAX_ALPHA_BEHIND_TEXT = 0.6
MAX_LABEL_LINES = 4
# Where a label may break, in order of preference, and by how many characters a piece must exceed
# the line's width to be broken there. Only the last resort breaks a number, a date or a word.
_LINE_BREAKS = (
    (re.compile(r"(?<= )(?=\S)"), 0),
    (re.compile(r"(?<=[_/=])(?=[^\W_])|(?<=[^\W\d][-.,:])(?=\w)|(?<=\w)(?=\()"), 0),
    (re.compile(r"(?<=[a-z])(?=[A-Z])"), 4),
    (re.compile(r"(?<=.)(?=\S)"), 8),
)


@dataclass(frozen=True)
class SeriesStyle:
    """The appearance of one series. Series always differ in more than colour."""

    name: str
    # None means the foreground colour.
    colour: str | None = None
    marker: str = "o"
    linestyle: LineStyleType = "-"
    hatch: str = ""

    @property
    def resolved_colour(self) -> str:
        return self.colour or get_foreground_colour()


SERIES_STYLES = {
    "error": SeriesStyle("error"),
    "typical_error": SeriesStyle("median error"),
    "train_error": SeriesStyle("training error", GREEN, "v", ":"),
    "bias_sq": SeriesStyle(COMPONENT_NAMES["bias_sq"], BLUE, "s", "--"),
    "bias_sq_plus_noise": SeriesStyle("bias² + noise", BLUE, "s", "--"),
    "drift": SeriesStyle("drift, in bias²", hatch="xx"),
    "variance": SeriesStyle(COMPONENT_NAMES["variance"], ORANGE, "^", "-.", "////"),
    "noise": SeriesStyle(COMPONENT_NAMES["noise"], GREY, "", ":"),
}


def get_foreground_colour() -> str:
    """Return matplotlib's text colour, so that figures follow the user's style."""
    return str(mpl.rcParams["text.color"])


def format_label(text: object, width: int = 60, max_lines: int = MAX_LABEL_LINES) -> str:
    """Wrap `text` to lines of about `width` characters, and escape it from mathtext.

    Text beyond `max_lines` is replaced by an ellipsis and the end of `text`.
    """
    label = escape_unprintable(str(text)).translate({0xFFFE: "\ufffd", 0xFFFF: "\ufffd"})
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in label)
    width = width * len(label) // (len(label) + wide_count) if wide_count else width
    lines = _wrap_label(label, width)
    if len(lines) > max_lines:
        # Remove the middle, since related labels differ at their ends.
        head_length = (width - 1) // 2 if max_lines == 1 else 0
        lines[max_lines - 1 :] = [f"{label[:head_length]}…{label[head_length + 1 - width :]}"]
    return "\n".join(lines).replace("$", r"\$")


def format_distinct_labels(
    texts: Iterable[object], width: int = 60, max_lines: int = MAX_LABEL_LINES
) -> list[str]:
    """Format the labels of one axis or legend, so that different texts have different labels."""
    return shorten_distinctly(map(str, texts), lambda text: format_label(text, width, max_lines))


def _wrap_label(label: str, width: int) -> list[str]:
    """Wrap `label` at spaces, and an overlong word at its punctuation or changes of case."""
    pieces = [label]
    for pattern, max_overflow in _LINE_BREAKS:
        max_length = width + max_overflow
        pieces = [
            part
            for piece in pieces
            for part in (pattern.split(piece) if len(piece.rstrip()) > max_length else [piece])
        ]
    lines = [""]
    for piece in pieces:
        if lines[-1] and len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines if line.strip()]
