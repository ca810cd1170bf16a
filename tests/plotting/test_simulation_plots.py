"""Figures of a simulation draw the fits and components that its profile stores."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plot_helpers import (
    COMPONENTS,
    NEIGHBOURS,
    SPECIAL_LABELS,
    draw,
    extract_svg_texts,
    find_lines,
    get_points,
    get_result,
    simulate,
)
from sklearn.ensemble import BaggingRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.plotting import render_sheet
from biasvar.plotting.catalog import build_views
from biasvar.results.profile_record import ComponentTotals

pytestmark = [pytest.mark.filterwarnings("error::UserWarning"), pytest.mark.xdist_group("figures")]


@pytest.mark.parametrize(
    ("view", "model", "title"),
    [
        ("fits_simple", None, "Underfitting: degree 1"),
        ("fits_flexible", None, "Overfitting: degree 12"),
        (None, "degree 2", "Underfitting: degree 2"),
    ],
)
def test_the_lines_are_the_stored_fits(view, model, title):
    profile = get_result("sweep").profile
    ax = draw(get_result("sweep"), view, model)
    assert ax.get_title() == title
    expected = profile.models[title.partition(": ")[2]]
    [fits] = ax.collections
    assert_array_equal(np.array(fits.get_segments())[..., 1], expected.fits)
    assert_array_equal(get_points(ax, "central")[:, 1], expected.central)
    assert_array_equal(get_points(ax, "truth"), np.column_stack([profile.x, profile.truth]))


def test_the_title_follows_from_the_components():
    bagging = bv.vary(BaggingRegressor(DecisionTreeRegressor()), n_estimators=[1, 10])
    assert draw(simulate(bagging, "sine"), "fits_simple").get_title().startswith("High variance")


@pytest.mark.parametrize(
    ("excess_bias", "variance", "title"),
    [(2, 1, "Underfitting"), (1, 3, "More variance than bias²")],
)
def test_underfitting_needs_more_bias_than_variance(excess_bias, variance, title):
    result = get_result("sweep")
    models = {
        label: replace(
            model, parts=ComponentTotals(excess_bias * (label != "degree 5"), variance, 1)
        )
        for label, model in result.profile.models.items()
    }
    result = replace(result, profile=replace(result.profile, models=models))
    assert build_views(result, "degree 2")["fits"].title == f"{title}: degree 2"


def test_fewer_neighbours_count_as_more_flexible():
    assert draw(get_result("classes"), "fits_flexible").get_title().endswith("n_neighbors=1")


def test_each_class_has_its_true_probability():
    result = get_result("classes")
    truths = [line.get_ydata() for line in find_lines(draw(result, "fits"), "truth")]
    assert_array_equal(np.transpose(truths), result.profile.truth)


def test_special_characters_in_class_names_stay_text():
    expected = {f"P({name})" for name in SPECIAL_LABELS[:3]}
    assert expected <= set(extract_svg_texts(get_result("classes"), "fits"))


def test_the_components_along_x_are_the_profile():
    result = get_result("dict")
    ax = draw(result, "where")
    expected = result.profile.models[result.primary_model] | {"noise": result.profile.noise}
    for key in COMPONENTS:
        assert_array_equal(get_points(ax, key)[:, 1], expected[key])


def test_the_bias_of_a_plane_fitted_to_a_product_is_that_product():
    [image] = draw(get_result("surface"), "bias_map").images
    x = np.linspace(-1, 1, len(image.get_array()))
    assert np.abs(image.get_array() - np.outer(x, x) ** 2).mean() < 0.03


def test_the_map_traces_the_true_decision_boundary():
    ax = draw(get_result("boundary"), "variance_map")
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert np.median(np.abs(y - np.sin(2 * x))) < 0.01
    assert {text.get_text() for text in ax.texts} == {"above", "below"}


@pytest.mark.parametrize("x_test", [[[0, 0]], [[0, 0], [1, 1], [2, 2]]])
def test_collinear_test_points_can_be_mapped(x_test):
    assert render_sheet(simulate(NEIGHBOURS, "wave", x_test=x_test), "svg", "variance_map")


def test_an_exact_fit_can_be_drawn():
    result = simulate(bv.polynomials([0, 1]), bv.Problem(lambda x: 0 * x, x_range=(0, 1)))
    assert render_sheet(result, "svg")
