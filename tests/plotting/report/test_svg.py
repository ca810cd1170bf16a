"""Inline SVG, without a browser."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import biasvar as bv
from biasvar.plotting.catalog import build_views
from biasvar.plotting.rendering import apply_export_style
from biasvar.plotting.report.svg import INLINE_STYLE, FrameRenderer, render_svg
from biasvar.plotting.view import View

CUBIC_SAMPLE = bv.PROBLEMS["cubic"].sample(40)
SURFACE = bv.Problem(lambda X: X[:, 0] * X[:, 1], 0.1, [(-1, 1)] * 2)
FACTORIES = {
    "fit": lambda: bv.select(bv.polynomials([1, 3, 12]), *CUBIC_SAMPLE),
    "where": lambda: bv.simulate(bv.polynomials([1, 3, 12]), "sine"),
    "bias_map": lambda: bv.simulate(bv.polynomials([1, 3, 4]), SURFACE, 40, 4),
}


@pytest.fixture(autouse=True)
def inline_style():
    with apply_export_style(INLINE_STYLE):
        yield


@pytest.mark.parametrize("name", FACTORIES)
def test_a_frame_does_not_depend_on_earlier_frames(name):
    result = FACTORIES[name]()
    first, *others = (build_views(result, row.model)[name] for row in result.rows)
    renderer = FrameRenderer(first.height)
    expected = renderer.render_frame(first, "id-")
    for view in others:
        assert renderer.render_frame(view, "id-").markup != expected.markup
    repeated = renderer.render_frame(first, "id-")
    assert repeated.markup == expected.markup
    assert repeated.hotspots == expected.hotspots


def test_each_finite_point_has_a_marker_and_long_labels_stay_inside_the_figure():
    def draw(ax):
        ax.plot([0, 1, np.nan, 2], [0, 1, 1, 2], "o")
        ax.set_yticks([0, 2], ["<a long label & more>", "2"])
        ax.tick_params(length=0)
        return []

    markup = render_svg(View("view", "", "", draw), "id-").markup
    root = ElementTree.fromstring(f"<svg>{markup}</svg>")
    positions = np.array([(use.get("x"), use.get("y")) for use in root.iter("use")], dtype=float)
    first_step, second_step = np.diff(positions, axis=0)
    np.testing.assert_allclose(first_step, second_step, atol=0.02)
    assert first_step[0] > 0 > first_step[1]
    [label] = (text for text in root.iter("text") if text.text == "<a long label & more>")
    assert 135 < float(label.get("x")) < 145  # its right end, as it is about 137 points wide
    assert set(re.findall(r"#(id-\w+)", markup)) <= set(re.findall(r' id="([^"]+)"', markup))
