"""The Gaussian process, against closed forms."""

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.gaussian_process.kernels import Matern

from biasvar.models.blend import gaussian_process, kernel_tuning
from biasvar.models.blend.gaussian_process import GaussianProcess
from biasvar.models.blend.kernel import NOISE, Kernel, KernelInputs

RNG = np.random.default_rng(0)
TFIDF = sparse.csr_matrix(RNG.random((30, 5)) < 0.3, dtype=float)
INPUTS = KernelInputs(RNG.normal(size=(30, 3)), RNG.normal(size=(30, 2)), [TFIDF])
TARGETS = RNG.normal(size=(30, 1))
NOISE_RATIOS = RNG.uniform(0.5, 2, 30)
LOG_SCALES = RNG.normal(size=6) / 2
KERNEL = Kernel(np.array([0, 1, 1]), np.array([2, 2]), np.array([3]), LOG_SCALES)


def compute_signal_covariance(log_scales):
    """Use scikit-learn's Matérn kernel as the oracle."""
    first, second, linear_variance, text_variance, matern_variance, _ = np.exp(log_scales)
    matern = Matern(1 / np.array([first, second, second]), nu=2.5)(INPUTS.coordinates)
    return (
        matern_variance * matern
        + linear_variance * INPUTS.linear_terms @ INPUTS.linear_terms.T
        + text_variance * (TFIDF @ TFIDF.T).toarray()
    )


def compute_noise_covariance(log_scales):
    return np.diag(np.exp(log_scales[NOISE]) * NOISE_RATIOS)


@pytest.fixture(params=[np.float64, np.float32])
def tolerance(request, monkeypatch):
    """Compute in one precision, and return the error that it allows."""
    monkeypatch.setattr(Kernel, "select_dtype", lambda *_: request.param)
    return 1e-7 if request.param is np.float64 else 1e-4


def test_gradient_equals_finite_differences_of_the_likelihood(tolerance):
    def compute_loss(log_scales):
        covariance = compute_signal_covariance(log_scales) + compute_noise_covariance(log_scales)
        return -stats.multivariate_normal(cov=covariance).logpdf(TARGETS[:, 0])

    expected = [
        (compute_loss(LOG_SCALES + step) - compute_loss(LOG_SCALES - step)) / 2e-5
        for step in 1e-5 * np.eye(6)
    ]
    block = kernel_tuning._LikelihoodBlock(INPUTS, TARGETS, NOISE_RATIOS)
    np.testing.assert_allclose(block.compute_gradient(KERNEL), expected, rtol=10 * tolerance)


@pytest.mark.parametrize("inducing_count", [30, 12])
def test_leave_one_out_predictions_equal_refitting(inducing_count, tolerance, monkeypatch):
    monkeypatch.setattr(gaussian_process, "CHUNK_ENTRIES", 0)
    monkeypatch.setattr(gaussian_process, "MIN_CHUNK_ROWS", 7)
    process, leave_one_out = GaussianProcess.fit(
        KERNEL, INPUTS, TARGETS, NOISE_RATIOS, inducing_count
    )
    cross = compute_signal_covariance(LOG_SCALES)[:inducing_count]
    nugget = gaussian_process.NUGGET * (inducing_count < 30) * compute_noise_covariance(LOG_SCALES)
    nystrom = cross.T @ np.linalg.solve(
        (cross + nugget[:inducing_count])[:, :inducing_count], cross
    )
    noisy = nystrom + compute_noise_covariance(LOG_SCALES)
    expected = nystrom @ np.linalg.solve(noisy, TARGETS)
    np.testing.assert_allclose(process.predict(INPUTS), expected, atol=10 * tolerance)
    for row in range(30):
        train = np.arange(30) != row
        expected = nystrom[row, train] @ np.linalg.solve(noisy[train][:, train], TARGETS[train])
        assert leave_one_out[row] == pytest.approx(expected, abs=10 * tolerance)


@pytest.mark.parametrize("inducing_count", [900, 300])
@pytest.mark.parametrize("log_noise", [-1, -5, -7, -16])
def test_selected_precision_agrees_with_float64_on_duplicate_rows(
    log_noise, inducing_count, monkeypatch
):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6, 3))[rng.integers(6, size=900)]
    inputs = KernelInputs(X, X[:, :2], [])
    noise_std = np.exp(log_noise / 2)
    targets = np.sin(X[:, :1]) + noise_std * rng.normal(size=(900, 1))
    log_scales = np.array([-1, -1, -2, 0, -1, log_noise], float)
    kernel = Kernel(KERNEL.coordinate_groups, KERNEL.linear_groups, np.arange(0), log_scales)
    arguments = kernel, inputs, targets, np.ones(900), inducing_count
    assert (kernel.select_dtype(inputs, np.ones(900)) is np.float32) == (log_noise >= -7)
    process, leave_one_out = GaussianProcess.fit(*arguments)
    monkeypatch.setattr(Kernel, "select_dtype", lambda *_: np.float64)
    expected_process, expected = GaussianProcess.fit(*arguments)
    np.testing.assert_allclose(leave_one_out, expected, atol=noise_std / 20)
    np.testing.assert_allclose(
        process.predict(inputs), expected_process.predict(inputs), atol=noise_std / 20
    )
