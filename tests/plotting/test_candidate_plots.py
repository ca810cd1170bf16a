"""Figures that compare candidates draw exactly the result's numbers."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from plot_helpers import COMPONENTS, X, Y, draw, find_lines, get_points, get_result, to_array
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import biasvar as bv
from biasvar.plotting.catalog import build_views

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.xdist_group("figures"),
    pytest.mark.usefixtures("small_diagnosis"),
]


def test_component_curves_are_the_rows_sorted_by_value():
    result = get_result("sweep")
    ax = draw(result)
    rows = sorted(result.rows, key=lambda row: row.value)
    for key in ("error", "variance", "noise", "train_error"):
        assert_array_equal(get_points(ax, key), to_array(rows, "value", key))
    [error_bars] = ax.collections
    bounds = np.array(error_bars.get_segments()[:7])[..., 1]
    assert_array_equal(bounds, to_array(rows[:7], "error_low", "error_high"))
    lowest = result.row(result.primary_model)
    assert_array_equal(get_points(ax, "lowest"), [[lowest.value, lowest.error]])


def test_the_axis_fits_the_minimum_and_off_scale_errors_are_marked():
    result = get_result("sweep")
    ax = draw(result)
    top = ax.get_ylim()[1]
    assert ax.get_yscale() == "linear"
    assert result.row("degree 1").error - result.row(result.primary_model).error > top / 6
    off_scale = sorted(row.value for row in result.rows if row.error > top)
    assert get_points(ax, "off_scale")[:, 0].tolist() == off_scale == [8, 9, 10, 11, 12]
    assert f"up to {result.row('degree 12').error:,.0f}" in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("name", ["sweep", "tradeoff"])
def test_an_unresolved_bias_is_marked_instead_of_drawn(name):
    ax = draw(get_result(name))
    assert 12 in get_points(ax, "unresolved")[:, 0]
    assert np.isnan(get_points(ax, "bias_sq")[:, 1]).tolist()[::11] == [False, True]
    assert "not bias" in build_views(get_result(name))["fits_flexible"].caption


def test_stacked_bars_end_at_the_error():
    result = get_result("dict")
    ax = draw(result)
    bars = {container.get_label(): container for container in ax.containers}
    for key in COMPONENTS:
        assert_allclose([bar.get_width() for bar in bars[key]], to_array(result.rows, key)[:, 0])
    ends = [bar.get_x() + bar.get_width() for bar in bars["variance"]]
    assert_allclose(ends, get_points(ax, "error")[:, 0])
    [error_bars] = ax.collections
    bounds = np.array(error_bars.get_segments())[..., 0]
    assert_allclose(bounds, to_array(result.rows, "error_low", "error_high"))


@pytest.mark.parametrize(("name", "getter"), [("dict", "get_xlim"), ("boundary", "get_ylim")])
def test_a_negative_variance_stays_within_the_axes(name, getter):
    first, *rest = get_result(name).rows
    rows = (replace(first, variance=-0.05, variance_low=-0.06), *rest)
    ax = draw(replace(get_result(name), rows=rows, loss="zero_one"))
    assert getattr(ax, getter)()[0] < -0.05


def test_an_extreme_error_is_written_out_and_does_not_set_the_scale():
    first, second = get_result("dict").rows
    ax = draw(replace(get_result("dict"), rows=(first, replace(second, error=1e6, variance=1e6))))
    assert ax.get_xlim()[1] < 3 * first.error
    assert [text.get_text() for text in ax.texts] == ["→ 1,000,000"]


def test_the_components_of_any_candidate_can_be_drawn():
    result = get_result("sweep")
    [bias_bar] = draw(result, "split", "degree 2").containers[0]
    assert bias_bar.get_width() == result.row("degree 2").bias_sq


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [("variance", "Noise is the largest. The verdict"), ("noise", "Noise is the largest: that")],
)
def test_the_caption_of_the_components_agrees_with_the_verdict(verdict, expected):
    result = replace(get_result("diagnosis"), verdict=verdict)
    assert expected in build_views(result)["split"].caption


def test_each_grid_has_its_own_line():
    knots = bv.vary(make_pipeline(SplineTransformer(), Ridge(1e-3)), n_knots=[2, 4, 6])
    result = bv.select({"spline": knots, "poly": bv.polynomials([1, 3, 5])}, X, Y, 2, n_jobs=1)
    actual = [line.get_xydata() for line in find_lines(draw(result, "validation"), "error")]
    assert_array_equal(actual, to_array(result.rows, "value", "error").reshape(2, 3, 2))


@pytest.mark.parametrize(("model", "degree"), [(None, 3), ("degree 1", 1)])
def test_a_selection_first_shows_the_curve_the_data_and_the_residuals(model, degree):
    ax = draw(get_result("selection"), model=model)
    coef = np.polyfit(X[:, 0], Y, degree)
    x, y = get_points(ax, "curve").T
    assert_allclose(y, np.polyval(coef, x), atol=1e-10)
    assert sorted(map(tuple, get_points(ax, "data"))) == sorted(zip(X[:, 0], Y, strict=True))
    x, residuals = get_points(ax.figure.axes[1], "residuals").T
    assert_allclose(residuals + np.polyval(coef, x), get_points(ax, "data")[:, 1], atol=1e-10)


def test_the_outer_band_is_the_prediction_interval():
    result = get_result("selection")
    x, y = draw(result).collections[1].get_paths()[0].vertices.T
    low, high = result.model.predict_interval(x)
    assert_allclose(np.minimum(abs(y - low), abs(y - high)), 0, atol=1e-12)


@pytest.mark.parametrize(
    ("alphas", "scale"),
    [(np.logspace(-3, 3, 40), "log"), ([0, 0.1, 1, 10], "symlog"), (range(1, 120), "linear")],
)
def test_the_hyperparameter_axis_follows_the_spacing(alphas, scale):
    ax = draw(bv.cross_validate(bv.vary(Ridge(), alpha=alphas), X, Y, 2), "validation")
    assert ax.get_xscale() == scale
    assert_array_equal(get_points(ax, "error")[:, 0], alphas)


def test_a_selection_shows_its_threshold_ties_and_best_candidate():
    result = get_result("selection")
    ax = draw(result, "validation")
    assert_array_equal(get_points(ax, "train_error"), to_array(result.rows, "value", "train_error"))
    assert set(get_points(ax, "threshold")[:, 1]) == {result.tie_threshold}
    tied_rows = map(result.row, result.tied)
    assert_array_equal(get_points(ax, "tied"), to_array(tied_rows, "value", "error"))
    assert_array_equal(get_points(ax, "best"), [[3, result.row("degree 3").error]])


def test_non_numeric_values_are_listed_by_label():
    result = get_result("depths")
    ax = draw(result, "validation")
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [row.model for row in result.rows]
    assert_array_equal(get_points(ax, "error")[:, :1], to_array(result.rows, "error"))


def test_a_long_list_keeps_the_best_candidates_and_no_labels_overlap():
    models = {
        f"a rather long name for {k} neighbours": KNeighborsRegressor(k) for k in range(1, 23)
    }
    result = bv.cross_validate(models, X, Y, cv=2, n_jobs=1)
    ax = result.plot()
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    pyplot.close(ax.figure)
    assert sorted(get_points(ax, "error")[:, 0]) == sorted(row.error for row in result.rows)[:20]
    assert "20 best of 22" in ax.get_xlabel()
    assert all(box.x0 >= 0 and box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(("name", "field"), [("curve", "rows"), ("diagnosis", "curve")])
def test_the_forecast_continues_the_learning_curve(name, field):
    result = get_result(name)
    rows = [row for row in getattr(result, field) if row.model == "degree 3"]
    forecasts = [entry for entry in result.forecast if entry.model == "degree 3"]
    ax = draw(result, "learning")
    assert_array_equal(find_lines(ax, "error")[0].get_xydata(), to_array(rows, "n_train", "error"))
    expected = to_array([rows[-1], *forecasts], "n_train", "error")
    assert_array_equal(find_lines(ax, "forecast")[0].get_xydata(), expected)
    ax = draw(result, "parts_by_size")
    assert_array_equal(get_points(ax, "variance"), to_array(rows, "n_train", "variance"))


def test_unknown_noise_is_drawn_together_with_bias():
    rows = tuple(replace(row, bias_sq=None, noise=None) for row in get_result("curve").rows)
    result = replace(get_result("curve"), rows=rows, noise_source="unknown")
    labels = [text.get_text() for text in draw(result, "parts_by_size").get_legend().get_texts()]
    assert labels == ["error", "bias² + noise", "variance"]
