"""Conversion of matplotlib's SVG documents to markup that can be embedded in a page."""

import re
from collections.abc import Mapping
from functools import lru_cache
from html import escape
from xml.etree import ElementTree

from biasvar.plotting.rendering import FONT_SIZE, FOREGROUND_COLOUR
from biasvar.utils.arrays import Floats

# Precedes each id and each reference to one. XML cannot contain it, so no label does.
ID_PLACEHOLDER = "\0"
# The classes of the groups that are kept, by matplotlib's name: they show which texts are related.
GROUP_CLASSES = {"matplotlib.axis": "bv-axis", "legend": "bv-legend", "text": "bv-lines"}
_EXCESS_DECIMALS = re.compile(r"(?<=\.\d\d)\d+")


def convert_to_inline_markup(document: str, marker_positions: Mapping[str, Floats]) -> str:
    """Return the contents of an SVG document without namespaces and style sheets.

    `marker_positions` maps the id of a group with one marker to the (x, y) of each of its copies.
    """

    def format_element(element: ElementTree.Element, positions: Floats | None) -> str:
        tag = element.tag.rpartition("}")[2]
        if tag == "style":  # it would apply to the whole page
            return ""
        if tag == "g":
            group_id = element.attrib.pop("id", "")
            positions = marker_positions.get(group_id, positions)
            if len(element) > 1 and (name := GROUP_CLASSES.get(group_id.rpartition("_")[0])):
                element.set("class", name)
        attributes = _convert_attributes(element.attrib)
        if tag == "use" and positions is not None:
            return _format_markers(attributes, positions)
        if tag == "text":
            content = escape(element.text or "", quote=False)
        else:
            content = "".join([format_element(child, positions) for child in element])
        if tag == "g" and not attributes:
            return content
        start = tag + _format_attributes(attributes)
        return f"<{start}>{content}</{tag}>" if content else f"<{start}/>"

    return "".join(format_element(element, None) for element in ElementTree.fromstring(document))


def _format_markers(attributes: dict[str, str], positions: Floats) -> str:
    """Repeat a marker. Its fill and stroke are set once, since scatter plots are most of a page."""
    del attributes["x"], attributes["y"]
    names = [name for name in attributes if name.startswith(("fill", "stroke"))]
    paint = _format_attributes({name: attributes.pop(name) for name in names})
    start = "use" + _format_attributes(attributes)
    markers = [f'<{start} x="{x:.2f}" y="{y:.2f}"/>' for x, y in positions.tolist()]
    return f"<g{paint}>{''.join(markers)}</g>"


def _format_attributes(attributes: dict[str, str]) -> str:
    return "".join([f' {name}="{escape(value)}"' for name, value in attributes.items()])


def _convert_attributes(source: dict[str, str]) -> dict[str, str]:
    """Return the attributes with marked ids, rounded coordinates and no inline style."""
    attributes = {name.rpartition("}")[2]: value for name, value in source.items()}
    attributes |= _parse_style(attributes.pop("style", ""))
    for name, value in attributes.items():
        if name == "id":
            attributes[name] = ID_PLACEHOLDER + value
        elif name in ("d", "x", "y"):
            attributes[name] = " ".join(_EXCESS_DECIMALS.sub("", value).split())
        elif name == "href" or value.startswith("url("):
            attributes[name] = value.replace("#", f"#{ID_PLACEHOLDER}")
    return attributes


@lru_cache
def _parse_style(style: str) -> Mapping[str, str]:
    """Convert an inline style, which the page's security policy forbids, to attributes."""
    attributes = {}
    for rule in filter(str.strip, style.split(";")):
        name, _, value = map(str.strip, rule.partition(":"))
        if name == "font-size":
            # Relative, so that the style sheet can shrink a large figure's text.
            attributes[name] = f"{float(value.removesuffix('px')) / FONT_SIZE:.3g}em"
        elif name not in ("font-family", "image-rendering"):
            attributes[name] = "currentColor" if value == FOREGROUND_COLOUR else value
    return attributes
