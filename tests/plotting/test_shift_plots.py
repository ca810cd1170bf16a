"""The figures, report and notebook output of a shift diagnosis."""

import re
from html import escape

import numpy as np
import pytest
from matplotlib.markers import CARETRIGHT
from plot_helpers import SPECIAL_LABELS, draw, extract_svg_texts
from shift_records import BINS, make_feature, make_remedy, make_shift

from biasvar.plotting.catalog import build_views
from biasvar.plotting.report import render_page


def get_spans(ax):
    """Return where each horizontal bar starts and ends, by its label."""
    return {
        bars.get_label(): [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in bars]
        for bars in ax.containers
    }


def get_row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_the_waterfall_leads_from_the_old_error_to_the_new():
    ax = draw(make_shift("data_quality", -40, 250, 30, 200))
    assert get_spans(ax) == {
        "error": [(0, 100)],
        "covariate_shift": [(100, 60)],
        "concept_shift": [(60, 110)],
        "extrapolation": [(110, 140)],
        "data_quality": [(140, 340)],
        "error_new": [(0, 340)],
    }
    [interval] = [lines for lines in ax.collections if lines.get_label() == "_concept_shift"]
    np.testing.assert_allclose(interval.get_segments()[0][:, 0], [95, 125])


def test_an_extreme_component_is_drawn_last_and_cut_off():
    ax = draw(make_shift(concept=100_000))
    assert get_row_labels(ax)[-2:] == ["concept shift\n+100,000", "new rows\n100,150"]
    assert get_spans(ax)["extrapolation"] == [(120, 150)]
    assert 300 < ax.get_xlim()[1] < 1000
    assert [line.get_ydata()[0] for line in ax.lines if line.get_marker() == CARETRIGHT] == [3, 4]
    assert [text.get_text() for text in ax.texts] == ["not to scale"] * 2


def test_a_dominant_component_is_drawn_to_scale():
    assert get_spans(draw(make_shift(concept=10_000)))["error_new"] == [(0, 10_150)]


def test_a_wide_interval_does_not_flatten_the_bars():
    left, right = draw(make_shift(half_width=1e6)).get_xlim()
    assert left < 0 < 400 < right < left + 1000


def test_without_targets_concept_shift_has_no_bar():
    ax = draw(make_shift("covariate_shift", 80, None, 0))
    assert get_row_labels(ax)[-2:] == ["concept shift\nunknown", "new, estimated\n180"]
    assert "concept_shift" not in get_spans(ax)


def test_the_first_three_features_with_bins_have_a_view():
    features = (make_feature("price", bins=()), *map(make_feature, "abcd"))
    views = build_views(make_shift(features=features))
    names = ["distribution", "distribution_2", "distribution_3"]
    assert list(views) == ["waterfall", "features", *names, "steps"]
    assert views["distribution"].title == "a: concept shift"
    assert list(build_views(make_shift("none", features=(), advice=()))) == ["waterfall"]


@pytest.mark.parametrize(
    ("kind", "key"), [("concept_shift", "new_residual"), ("extrapolation", "new_error")]
)
def test_a_distribution_shows_the_quantity_that_suits_its_kind(kind, key):
    result = make_shift(features=(make_feature(kind=kind),))
    rows_ax, error_ax = draw(result, "distribution").child_axes
    assert [end for _, end in get_spans(rows_ax)["old_fraction"]] == [0.5, 0.5, 0]
    assert [end for _, end in get_spans(error_ax)[key]] == [each[key] for each in BINS]


def test_a_remedy_is_drawn_as_a_fraction_of_the_new_error():
    assert get_spans(draw(make_shift(), "steps"))["remedy"] == [(0, pytest.approx(160))]


def test_remedies_stay_visible_beside_an_extreme_error():
    result = make_shift(concept=1e6, advice=(make_remedy(gain=0.9999, half_width=1e-5),))
    assert 100 < draw(result, "steps").get_xlim()[1] < 1000


@pytest.fixture(scope="module")
def labelled_result():
    name = " ".join(SPECIAL_LABELS[:2])
    bins = tuple(BINS[0].from_mapping({**BINS[0], "label": label}) for label in SPECIAL_LABELS)
    return make_shift(features=(make_feature(name, bins=bins),), target=name)


def test_labels_stay_text_in_a_sheet(labelled_result):
    texts = extract_svg_texts(labelled_result)
    assert {"<script> $x^$: concept shift", "<script>", "$x^$", "_x"} <= set(texts)


def test_the_report_leads_with_the_answer_and_the_waterfall(labelled_result):
    page = render_page(labelled_result)
    views = re.findall(r'<figure data-view="(\w+)"', page)
    assert views == ["waterfall", "features", "distribution", "steps"]
    assert page.index("The error rose because") < page.index("<figure")
    assert page.count("<script>") == 1  # the page's own


def test_a_notebook_shows_the_changes_and_the_advice(labelled_result):
    fragment = labelled_result._repr_html_()
    assert escape(labelled_result.features[0].message) in fragment
    assert "Retrain on both tables" in fragment
    assert "<script" not in fragment
