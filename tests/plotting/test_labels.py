"""The wrapping of labels, and the notation of ticks."""

from itertools import pairwise

import pytest
from matplotlib.figure import Figure

from biasvar.plotting.primitives.axes import set_row_labels, set_tick_format
from biasvar.plotting.primitives.row_spacing import compute_min_axes_height
from biasvar.plotting.primitives.style import format_distinct_labels, format_label


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Two_Story_1946_and_Newer", ["Two_Story_1946_", "and_Newer"]),
        ("2008-08-01 to 2012-03-01", ["2008-08-01 to", "2012-03-01"]),
        ("North_Ames, Edwards, Crawford", ["North_Ames,", "Edwards,", "Crawford"]),
        ("HistGradientBoostingRegressor", ["HistGradient", "Boosting", "Regressor"]),
        ("the electroencephalogram", ["the", "electroencephalogram"]),
        ("over -1,234,567,890.12345", ["over", "-1,234,567,890.12345"]),
    ],
)
def test_a_label_wraps_between_its_words(text, expected):
    assert format_label(text, 16).split("\n") == expected


def test_different_texts_never_have_the_same_label():
    texts = [f"{'w' * 100}{middle}{'w' * 100}" for middle in "aba"]
    first, second, third = format_distinct_labels(texts, 16)
    assert first == third != second
    assert len(first) < 80


def test_wrapped_row_labels_do_not_overlap_at_the_minimum_height():
    figure = Figure()
    ax = figure.add_axes((0, 0, 1, 1))
    set_row_labels(ax, ["a", *(f"One_and_Half_Story_Finished_All_Ages_{i}" for i in range(9))])
    figure.set_figheight(compute_min_axes_height(ax))
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert 0 < min(upper.y0 - lower.y1 for upper, lower in pairwise(boxes)) < 10


@pytest.mark.parametrize(("limits", "expected"), [((0, 6000), "5,000"), ((1950, 2010), "2000")])
def test_ticks_have_a_thousands_separator_unless_they_may_be_years(limits, expected):
    ax = Figure().add_subplot(xlim=limits)
    set_tick_format(ax.xaxis)
    assert expected in [label.get_text() for label in ax.get_xticklabels()]
