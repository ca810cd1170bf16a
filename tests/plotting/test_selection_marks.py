"""The one-standard-error rule is stated in the text, and drawn."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from plot_helpers import X, Y, draw, find_lines, get_points, get_result
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.results.candidate_ranking import CandidateRanking
from biasvar.results.formatting import format_number
from biasvar.results.text import build_text

pytestmark = [pytest.mark.xdist_group("figures"), pytest.mark.usefixtures("small_diagnosis")]


@cache
def select_from_grid():
    """Return a selection whose best candidate is not the one with the lowest error."""
    grid = bv.vary(DecisionTreeRegressor(), max_depth=range(1, 9), min_samples_leaf=[1, 4, 9])
    result = bv.select(grid, X, Y, cv=2, n_jobs=1)
    lowest, *others = sorted(result.rows, key=lambda row: row.error)
    best, other = [row for row in others if row.error > lowest.error][:2]
    tied = (lowest.model, best.model, other.model)
    return replace(result, best=best.model, tied=tied, tie_threshold=other.error)


def test_text_gives_the_lowest_error_and_the_rule():
    result = select_from_grid()
    lowest = result.row(result.tied[0])
    text = build_text(result)
    summary = text.summary_paragraphs[0]
    assert f"The lowest error is {format_number(lowest.error)}, for {lowest.model}" in summary
    assert "one-standard-error rule" in summary
    assert f"tie limit is {format_number(result.tie_threshold)}" in summary
    statuses = {cells[0]: cells[-1] for cells in text.tables[0].rows if cells[-1]}
    assert statuses == dict(zip(result.tied, ["lowest", "best", "tied"], strict=True))


@pytest.mark.parametrize("sign", [1, -1])
def test_top_score_of_a_metric_is_found_in_either_direction(sign):
    result = select_from_grid()
    rows = tuple(row.with_values(score=sign * row.error) for row in result.rows)
    result = replace(result, rows=rows, by="score", tie_threshold=sign * result.tie_threshold)
    assert CandidateRanking.from_result(result).top == result.tied[0]


def test_heatmap_frames_the_tied_cells():
    result = select_from_grid()
    ax = draw(result, "grid")
    for label, status in zip(result.tied, ["lowest", "best", "tied"], strict=True):
        [frame] = [patch for patch in ax.patches if patch.get_label() == status]
        params = result.row(label).params
        expected = [1, 4, 9].index(params["min_samples_leaf"]), params["max_depth"] - 1
        assert frame.get_center() == pytest.approx(expected)
    assert len(ax.texts) == len(result.rows)


def test_heatmap_has_a_scale_if_its_values_do_not_fit():
    result = select_from_grid()
    rows = tuple(
        row.with_values(
            params={"max_depth": index // 8, "min_samples_leaf": index % 8}, error=error
        )
        for index, (row, error) in enumerate(
            zip(result.rows * 3, np.arange(100, 172) * 1e4, strict=True)
        )
    )
    ax = draw(replace(result, rows=rows), "grid")
    [scale_ax] = ax.child_axes
    labels = [label.get_text() for label in scale_ax.get_yticklabels()]
    assert (labels[0], labels[-1], len(ax.texts)) == ("1,000,000", "1,710,000", 0)


def test_diagnosis_draws_its_ties():
    result = get_result("diagnosis")
    assert result.row(result.best).error < result.tie_threshold
    result = replace(result, best="degree 1", tied=("degree 1", "degree 3"))
    ax = draw(result, "parts")
    assert (get_points(ax, "best")[0, 0], get_points(ax, "top")[0, 0]) == (1, 3)
    assert get_points(ax, "threshold")[0, 1] == result.tie_threshold
    assert not find_lines(draw(replace(result, tie_threshold=None), "parts"), "threshold")
