"""Standard errors and intervals of a curve whose rows share errors within groups or over time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, signal, stats

import biasvar as bv
from biasvar.data.dataset import Dataset
from biasvar.models.curves.inference import cluster_robust
from biasvar.models.curves.inference.uncertainty import CurveFit

LINE = bv.polynomials(1)
GROUPS = np.repeat(np.arange(7), [12, 3, 5, 8, 1, 6, 5])


@pytest.fixture
def grouped_rows():
    rng = np.random.default_rng(3)
    x = rng.uniform(1, 4, 7)[GROUPS] + rng.uniform(0, 1, len(GROUPS))
    return x, 5 * np.exp(-0.4 * x) + rng.normal(0, 0.1, 7)[GROUPS] + rng.normal(0, 0.03, len(x))


def compute_cr2(design, residuals):
    """Bell and McCaffrey's covariance and degrees of freedom, from n-by-n matrices."""
    pseudo_inverse = np.linalg.pinv(design)
    annihilator = np.eye(len(design)) - design @ pseudo_inverse
    masks = [group == GROUPS for group in np.unique(GROUPS)]
    adjusted = [
        pseudo_inverse[:, mask] @ np.linalg.inv(linalg.sqrtm(annihilator[mask][:, mask]))
        for mask in masks
    ]
    scores = np.array([a @ residuals[mask] for a, mask in zip(adjusted, masks, strict=True)])
    weights = np.stack([a @ annihilator[mask] for a, mask in zip(adjusted, masks, strict=True)], 1)
    eigenvalues = np.linalg.eigvalsh(weights @ weights.mT)
    return scores.T @ scores, eigenvalues.sum(axis=1) ** 2 / (eigenvalues**2).sum(axis=1)


def fit_line(x, y, **rows):
    data = Dataset(x[:, None], y, **rows)
    return CurveFit.from_curve(LINE.fit_curve(0, data), data)


def compute_covariance(fit):
    return fit.compute_covariance(fit.curve.get_parameters(["x"]))


def draw_autoregressive(rng, length, phi):
    return signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=length + 99))[99:]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_polynomial_has_cr2_errors(grouped_rows, is_weighted):
    x, y = grouped_rows
    sigma = 0.03 * x if is_weighted else np.ones(len(x))
    options = {"sigma": sigma} if is_weighted else {}
    model = bv.select(bv.polynomials(2), x, y, groups=GROUPS, **options).model
    design = np.vander(x, 3, increasing=True) / sigma[:, None]
    covariance, dof = compute_cr2(design, (y - model.predict(x)) / sigma)
    assert_allclose(model.covariance_, covariance)
    assert_allclose(model.coef_dof_, dof)


def test_law_has_cr2_errors_of_its_jacobian(grouped_rows):
    x, y = grouped_rows
    model = bv.select(bv.law("exponential2"), x, y, groups=GROUPS).model
    amplitude, rate = model.coef_
    jacobian = np.exp(-rate * x)[:, None] * np.column_stack([x**0, -amplitude * x])
    assert_allclose(model.covariance_, compute_cr2(jacobian, y - model.predict(x))[0], rtol=1e-6)


def test_spline_band_follows_cr2(grouped_rows):
    x, y = grouped_rows
    result = bv.select(bv.splines(3), x, y, groups=GROUPS)  # a parabola
    covariance, _ = compute_cr2(np.vander(x, 3), y - result.model.predict(x))
    grid = np.vander(result.fit.band.x, 3)
    expected = np.sqrt(np.vecdot(grid, grid @ covariance)) * stats.t.ppf(0.975, result.fit.band_dof)
    assert_allclose(result.fit.band.of_curve, expected)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"groups": GROUPS}, "cluster-robust"),
        ({"time": np.arange(40)}, "autocorrelation-robust"),
        (
            {"groups": np.arange(40) % 8, "time": np.arange(40)},
            "cluster- and autocorrelation-robust",
        ),
    ],
)
def test_estimator_is_named_and_saved(grouped_rows, tmp_path, options, name):
    result = bv.select(LINE, *grouped_rows, **options)
    result.save(tmp_path / "result.json")
    loaded = bv.load(tmp_path / "result.json")
    assert loaded.fit.covariance_type == result.model.covariance_type_ == name
    assert f"intervals are {name}" in " ".join(str(loaded).split())
    assert_allclose([term.std_error for term in loaded.equation.terms], result.model.coef_stderr_)


def test_inverse_interval_ends_where_prediction_intervals_do(grouped_rows):
    model = bv.select(LINE, *grouped_rows, groups=GROUPS).model
    _, low, high = model.invert(1.6)
    assert model.predict_interval(low).low == pytest.approx(1.6)
    assert model.predict_interval(high).high == pytest.approx(1.6)


def test_averaging_readings_keeps_the_group_effect():
    rng, groups = np.random.default_rng(0), np.arange(300).repeat(4)
    x = rng.normal(size=1200)
    fit = fit_line(x, x + rng.normal(0, 1, 300)[groups] + rng.normal(0, 2, 1200), group_ids=groups)
    uncertainty = fit.compute_uncertainty(np.zeros((1, 1)))
    for count in (1, 16):
        assert uncertainty.compute_prediction_half_width(count) == pytest.approx(
            1.96 * np.sqrt(1 + 4 / count), rel=0.12
        )


def test_merged_clusters_estimate_the_same_variance(monkeypatch):
    monkeypatch.setattr(cluster_robust, "MAX_CLUSTER_COUNT", 200)
    rng, groups = np.random.default_rng(0), np.arange(1000).repeat(4)
    x, y = rng.normal(size=(2, 1000))[:, groups]
    fit = fit_line(x, y, group_ids=groups)
    assert compute_covariance(fit)[1, 1] == pytest.approx(1 / 1000, rel=0.25)


def test_time_sets_the_order_of_rows():
    rng, time = np.random.default_rng(0), np.arange(60.0)
    y, order = draw_autoregressive(rng, 60, 0.7), rng.permutation(60)
    fits = fit_line(time, y, time=time), fit_line(time[order], y[order], time=time[order])
    assert_allclose(*(compute_covariance(fit) for fit in fits))


@pytest.mark.parametrize("phi", [0, 0.8])
def test_time_series_error_matches_its_closed_form(phi):
    rng, time = np.random.default_rng(1), np.arange(100.0)
    weights = np.linalg.pinv(np.vander(time, 2))[0]
    expected = np.sqrt(weights @ linalg.toeplitz(phi**time) @ weights)
    fits = [fit_line(time, draw_autoregressive(rng, 100, phi), time=time) for _ in range(30)]
    errors = [np.sqrt(compute_covariance(fit)[1, 1]) for fit in fits]
    assert np.median(errors) == pytest.approx(expected, rel=0.35)


def test_panel_error_adds_group_and_time_effects():
    rng, (groups, time) = np.random.default_rng(2), np.indices((20, 30)).reshape(2, -1)
    x = groups / 20 + time / 30
    weights = np.linalg.pinv(np.vander(x, 2))[0]
    covariance = (
        (groups[:, None] == groups) + 0.5 * 0.6 ** np.abs(time[:, None] - time) + np.eye(600)
    )
    errors = []
    for y in (np.linalg.cholesky(covariance) @ rng.normal(size=(600, 20))).T:
        fit = fit_line(x, y, group_ids=groups, time=time)
        errors.append(np.sqrt(compute_covariance(fit)[1, 1]))
    assert np.median(errors) == pytest.approx(np.sqrt(weights @ covariance @ weights), rel=0.25)
