"""Small designs: the lack-of-fit test, and the decomposition that agrees with it."""

import numpy as np
import pytest
from helpers import get_note_text
from scipy import stats

import biasvar as bv

X = np.repeat([0.0, 10, 20, 30, 40, 50], [3, 2, 3, 1, 3, 2])
LINE = bv.polynomials(1)


def sample_target(seed, curvature):
    return np.random.default_rng(seed).normal(0.031 * X - curvature * X**2, 0.008).round(3)


def compute_f_test(y):
    """Return the lack-of-fit F statistic of a line, its p-value and the pure error variance."""
    pure_error = sum(np.sum((y[level == X] - y[level == X].mean()) ** 2) for level in set(X))
    total = np.sum((np.polyval(np.polyfit(X, y, 1), X) - y) ** 2)
    f = (total - pure_error) / 4 / (pure_error / 8)
    return f, stats.f.sf(f, 4, 8), pure_error / 8


def test_every_entry_point_agrees_with_the_classical_f_test():
    rejections = []
    for seed in range(8):
        y = sample_target(seed, 3e-5)
        f, p_value, pure_error = compute_f_test(y)
        lack_of_fit = bv.select(LINE, X, y).lack_of_fit
        assert (lack_of_fit.f, lack_of_fit.p_value) == pytest.approx((f, p_value))
        for result in (bv.decompose(LINE, X, y), bv.diagnose(X, y, LINE)):
            assert result.rows[0].noise == pytest.approx(pure_error)
            assert (result.rows[0].bias_sq_low > 0) == (p_value < 0.05)
        rejections.append(p_value < 0.05)
    assert 0 < sum(rejections) < 8


def test_a_line_with_lack_of_fit_is_advised_a_more_flexible_curve():
    diagnosis = bv.diagnose(X, sample_target(0, 3e-4), LINE)
    assert (diagnosis.verdict, diagnosis.advice[0].code) == ("bias", "more_flexible")
    assert diagnosis.model.predict([25])[0] == pytest.approx(0.031 * 25 - 3e-4 * 625, abs=0.01)


def test_too_few_points_give_a_note_or_an_error():
    choice = bv.select(bv.polynomials([1, 2, 3]), [1, 2, 3], [2.1, 3.9, 6.2])
    assert (choice.best, choice.lack_of_fit) == ("degree 1", None)
    assert "3 points cannot determine" in get_note_text(choice, "few_points")
    with pytest.raises(bv.InputError, match="select gives a curve's fit"):
        bv.decompose(LINE, [1, 2, 3], [2.1, 3.9, 6.2])


def test_a_larger_curve_is_advised_only_where_the_design_could_test_it():
    x, curves = np.arange(8.0), bv.polynomials([1, 2])
    assert "most flexible" in get_note_text(bv.select(curves, x, x**3 + np.sin(9 * x)), "edge")
    x = np.repeat([0.0, 1, 2], 3)
    choice = bv.select(curves, x, x**3 + np.sin(np.arange(9)) / 50)
    assert (choice.best, get_note_text(choice, "edge")) == ("degree 2", "")
