"""The figures of the k-fold and slope labs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plot_helpers import draw, find_lines, get_points, get_result, to_array

from biasvar.labs import kfold, slope

pytestmark = [pytest.mark.filterwarnings("error::UserWarning"), pytest.mark.xdist_group("figures")]


def test_the_kfold_lab_circles_the_lowest_loss_of_each_size():
    lab = get_result("kfold")
    actual = [line.get_xydata()[0] for line in find_lines(draw(lab), "lowest")]
    rows_by_size = ([row for row in lab.rows if row.n_samples == size] for size in (30, 100))
    lowest = [min(rows, key=lambda row: row.typical_error) for rows in rows_by_size]
    assert_array_equal(actual, to_array(lowest, "value", "typical_error"))


def test_the_kfold_labs_default_run_shows_overfitting():
    [line] = find_lines(draw(kfold.report(sizes=kfold.SIZES[:1])), "typical_error")
    assert line.get_ydata()[8] > 2 * line.get_ydata()[3]


def test_the_slope_lab_draws_differences_in_standard_errors():
    lab = get_result("slope")
    left, right, *errors = to_array(lab.rows, "left", "right", "left_error", "right_error").T
    actual = draw(lab).containers[0].lines[0].get_xdata()
    assert_allclose(actual.astype(float), (left - right) / np.hypot(*errors))


def test_the_slope_lab_draws_a_line_for_each_slope_and_the_fit_to_its_sample():
    lab = get_result("slope")
    ax = draw(lab, "lines")
    lines = [*find_lines(ax, "first fit"), *find_lines(ax, "fit")]
    slopes = [line.get_ydata()[1] / line.get_xdata()[1] for line in lines]
    assert_allclose(slopes, lab.slope_distribution.slopes)
    x, y = get_points(ax, "sample").T
    assert slopes[0] == pytest.approx(np.linalg.lstsq(x[:, None], y)[0][0])


def test_the_slope_lab_draws_the_exact_variance_and_circles_its_own():
    lab = get_result("slope")
    ax = draw(lab, "variance")
    sizes, variances = get_points(ax, "exact").T
    assert_allclose(variances, 1 / (sizes - 2))
    [(m, variance)] = get_points(ax, "this run")
    assert (m, variance) == (10, slope.simulate(2.0, 10, 1.0, 200)["var_theta"])


@pytest.mark.parametrize("settings", [{"m": 1}, {"noise_std": 0, "theta": 0}, {"theta": -1e6}])
def test_the_slope_lab_draws_degenerate_settings(settings):
    lab = slope.report(n_rounds=20, **settings)
    for view in ("lines", "slopes", "variance"):
        assert np.isfinite(draw(lab, view).axis()).all()
