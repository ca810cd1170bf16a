"""An autocorrelation-robust (HAC) covariance: the equal-weighted cosine estimator, bias-corrected.

The estimator averages the outer products of the scores' lowest cosine transforms. On a short or
persistent series it is far too small, as all HAC estimators are. It is therefore rescaled to be
unbiased under a working model of the residuals: AR(1) plus white noise, in the cosine basis.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from biasvar.models.curves.inference.block_moments import (
    BlockMoments,
    apply_matrix_power,
    limit_block_count,
)
from biasvar.utils.arrays import Array, Floats, Ints

# More distinct times are merged into this many consecutive periods.
MAX_PERIOD_COUNT = 256
MAX_COSINE_COUNT = 48
# The mean of more times than this has almost the same autocorrelations.
MAX_AVERAGED_TIMES = 8
# The working model's grid of correlation lengths, of which the longest is a fraction of the series.
LENGTH_COUNT = 12
MAX_LENGTH_FRACTION = 0.35
# Prior probabilities: of white noise alone, and of each ratio of white to autoregressive variance.
WHITE_NOISE_PRIOR = 0.5
NOISE_RATIO_PRIORS = {0.0: 0.25, 0.3: 0.12, 1.0: 0.08, 4.0: 0.05}
# The working model's weight in the estimate. It matters only if the residuals have no variance.
MODEL_WEIGHT = 1e-3


@dataclass(frozen=True, eq=False)
class WorkingModel:
    # The errors' variance along each cosine, of shape (n_grid_points, n_frequencies).
    spectra: Floats
    posterior: Floats

    @classmethod
    def from_transforms(
        cls, terms: Floats, residuals: Floats, times_per_period: int
    ) -> WorkingModel:
        """Weight a grid of spectra by restricted likelihood. Each row is a frequency."""
        spectra, prior = _build_spectra(len(residuals), min(times_per_period, MAX_AVERAGED_TIMES))
        basis, singular_values, _ = np.linalg.svd(terms, full_matrices=False)
        # A term that varies almost only within periods costs the periods no degree of freedom.
        basis = basis[:, singular_values > 0.1][:, : len(residuals) - 1]
        dof = len(residuals) - basis.shape[1]
        columns = np.column_stack([basis, residuals])
        factors = np.array([np.linalg.qr(columns / sd[:, None], "r") for sd in np.sqrt(spectra)])
        diagonals = np.abs(np.diagonal(factors, axis1=1, axis2=2)).clip(1e-100)
        scales = diagonals[:, -1] ** 2 / dof
        deviance = np.log(spectra).sum(axis=1) + dof * np.log(scales)
        deviance += 2 * np.log(diagonals[:, :-1]).sum(axis=1)
        posterior = prior * np.exp((deviance.min() - deviance) / 2)
        return cls(spectra * scales[:, None], posterior / posterior.sum())

    @property
    def spectrum(self) -> Floats:
        return np.asarray(np.exp(self.posterior @ np.log(self.spectra)))


@dataclass(frozen=True, eq=False)
class AutocorrelationRobust:
    covariance: Floats
    model: WorkingModel
    # The averaged cosines, of shape (n_periods, n_cosines), scaled so that the average is a sum.
    cosines: Floats
    # Maps the uncorrected estimate V to correction @ V @ correction.T.
    correction: Floats
    # The cosine transforms of the terms, and of each cosine's weights on the errors.
    term_transforms: Floats
    weight_transforms: Floats
    # The terms' Gram matrix in each period, and the sum of those weighted by each cosine.
    gram: Floats
    projections: Floats

    @classmethod
    def from_moments(cls, periods: BlockMoments, times_per_period: int) -> AutocorrelationRobust:
        period_count, term_count = periods.scores.shape
        basis = _build_cosine_basis(period_count)
        cosine_count = min(round(2 * period_count ** (2 / 3)), period_count - 1, MAX_COSINE_COUNT)
        cosines = basis[1 : cosine_count + 1].T * np.sqrt(period_count / cosine_count)
        transforms = basis @ periods.term_sums
        model = WorkingModel.from_transforms(
            transforms, basis @ periods.residual_sums, times_per_period
        )

        projections = np.tensordot(cosines.T, periods.gram, 1)
        weights = basis @ (cosines.T[:, :, None] * periods.term_sums) - transforms @ projections
        # Variation within periods is given the variance of the highest frequency.
        relative = model.spectrum / model.spectrum[-1] - 1
        actual = np.eye(term_count) + (transforms.T * relative) @ transforms
        expected = np.tensordot(np.vecdot(cosines, cosines), periods.gram, 1)
        expected += np.sum((weights.mT * relative) @ weights - projections @ projections, axis=0)
        correction = _solve_congruence(expected + MODEL_WEIGHT * actual, actual)
        scores = cosines.T @ periods.scores
        estimate = scores.T @ scores + MODEL_WEIGHT * model.spectrum[-1] * actual
        covariance = correction @ estimate @ correction.T
        return cls(
            covariance, model, cosines, correction, transforms, weights, periods.gram, projections
        )

    def compute_dof(self, contrast: Floats) -> float:
        """Return Satterthwaite's degrees of freedom, reduced for the correction's uncertainty."""
        adjusted, spectra = contrast @ self.correction, self.model.spectra
        projected, weights = self.projections @ adjusted, self.weight_transforms @ adjusted
        white = (self.cosines.T * (self.gram @ adjusted @ adjusted)) @ self.cosines
        white -= projected @ projected.T
        relative = self.model.spectrum / self.model.spectrum[-1] - 1
        score_covariance = white + (weights * relative) @ weights.T
        inverse_dof = np.sum(score_covariance**2) / np.trace(score_covariance) ** 2

        relative = spectra / spectra[:, -1:] - 1
        actual = contrast @ contrast + relative @ (self.term_transforms @ contrast) ** 2
        expected = np.trace(white) + relative @ np.sum(weights**2, axis=0)
        log_ratios = np.log(actual / expected)
        log_ratios -= self.model.posterior @ log_ratios
        inverse_dof += self.model.posterior @ log_ratios**2 / 2
        return float(np.fmax(1 / inverse_dof, 1))


def assign_periods(time: Array, term_count: int) -> tuple[Ints, int]:
    """Return each row's period, in order of time, and the number of times in a period."""
    distinct, ranks = np.unique(time, return_inverse=True)
    period_count = min(len(distinct), limit_block_count(MAX_PERIOD_COUNT, term_count))
    return np.asarray(ranks * period_count // len(distinct)), round(len(distinct) / period_count)


def _build_cosine_basis(period_count: int) -> Floats:
    """Return the orthonormal DCT-II matrix, with a row for each frequency."""
    angles = np.pi * (np.arange(period_count) + 0.5) / period_count
    basis = np.cos(np.outer(np.arange(period_count), angles)) * np.sqrt(2 / period_count)
    basis[0] /= np.sqrt(2)
    return np.asarray(basis)


@lru_cache(maxsize=4)
def _build_spectra(period_count: int, times_per_period: int) -> tuple[Floats, Floats]:
    """Return the grid's spectra, white noise first, and their prior probabilities."""
    lengths = np.geomspace(0.5, MAX_LENGTH_FRACTION * period_count, LENGTH_COUNT)
    lags = np.arange(period_count)
    # The variance along a cosine sums the errors' autocorrelations times the cosine's own.
    transforms = np.fft.rfft(_build_cosine_basis(period_count), 2 * period_count)
    products = np.fft.irfft(np.abs(transforms) ** 2)[:, :period_count] * np.where(lags, 2, 1)
    offsets = np.arange(times_per_period) / times_per_period
    distances = np.abs(lags[:, None] + np.subtract.outer(offsets, offsets).ravel())
    autoregressive = np.exp(-distances / lengths[:, None, None]).mean(axis=2) @ products.T
    spectra = np.vstack([np.ones(period_count), *(autoregressive + r for r in NOISE_RATIO_PRIORS)])
    priors = np.repeat(list(NOISE_RATIO_PRIORS.values()), LENGTH_COUNT) / LENGTH_COUNT
    return spectra, np.append(WHITE_NOISE_PRIOR, priors)


def _solve_congruence(source: Floats, target: Floats) -> Floats:
    """Return L with L @ source @ L.T = target, whatever basis the two are expressed in."""
    root, inverse_root = (apply_matrix_power(target, exponent) for exponent in (0.5, -0.5))
    whitened = inverse_root @ source @ inverse_root
    return np.asarray(root @ apply_matrix_power(whitened, -0.5) @ inverse_root)
