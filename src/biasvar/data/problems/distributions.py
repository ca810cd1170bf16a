"""The conditional distributions of a simulated regression target."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
lazy from scipy.special import gammaln

from biasvar.utils.arrays import Floats
from biasvar.utils.errors import InputError

NODE_COUNT = 401
# A normal target is assumed to lie at most this many standard deviations below its mean.
MAX_Z_SCORE = 5.0


class Distribution(ABC):
    """A family of distributions. `mean` and `std` (the user's `noise_std`) vary by point."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, mean: Floats, std: Floats) -> Floats: ...

    @abstractmethod
    def _build_quadrature(self, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
        """Return quadrature nodes for each point, and their unnormalized log weights."""

    def compute_std(self, mean: Floats, std: Floats) -> Floats:
        return std

    def compute_expected_score(
        self, score: Callable[[Floats, Floats], Floats], mean: Floats, std: Floats
    ) -> Floats:
        """Compute the expectation of `score(mean, y)` at each point, for a non-negative `y`."""
        if not self.compute_std(mean, std).any():
            return np.zeros_like(mean)
        values, weights = self._build_quadrature(mean[:, None], std[:, None])
        weights = np.exp(weights - weights.max(axis=-1, keepdims=True))
        return np.asarray((score(mean[:, None], values) * weights).sum(-1) / weights.sum(-1))


class Normal(Distribution):
    def draw(self, rng: np.random.Generator, mean: Floats, std: Floats) -> Floats:
        values = rng.standard_normal(len(mean))
        values *= std
        values += mean
        return values

    def _build_quadrature(self, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
        if (mean <= MAX_Z_SCORE * std).any():
            raise InputError(
                "This problem's normal noise can give negative targets, which a deviance cannot "
                'score. Give the Problem distribution="poisson" or "gamma".'
            )
        z_scores = np.linspace(-MAX_Z_SCORE, MAX_Z_SCORE + 2, NODE_COUNT)
        return mean + std * z_scores, -(z_scores**2) / 2


class Poisson(Distribution):
    def draw(self, rng: np.random.Generator, mean: Floats, std: Floats) -> Floats:
        return rng.poisson(_check_positive(mean)) * 1.0

    def compute_std(self, mean: Floats, std: Floats) -> Floats:
        return np.sqrt(_check_positive(mean))

    def _build_quadrature(self, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
        # For a large mean, the nodes are every `stride`-th count.
        stride = np.ceil(20 * np.sqrt(mean) / NODE_COUNT)
        counts = np.maximum(np.floor(mean - stride * (NODE_COUNT // 2)), 0) + stride * np.arange(
            NODE_COUNT
        )
        return counts, counts * np.log(mean) - gammaln(counts + 1)


class Gamma(Distribution):
    def draw(self, rng: np.random.Generator, mean: Floats, std: Floats) -> Floats:
        shape = self._compute_shape(mean, std)
        return np.maximum(rng.gamma(shape) * mean / shape, np.finfo(float).tiny)

    def _build_quadrature(self, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
        shape = self._compute_shape(mean, std)
        log_range = 30 / shape + 9 / np.sqrt(shape)
        log_ratios = np.linspace(
            -np.minimum(log_range, 600), np.log1p(log_range), 2 * NODE_COUNT, axis=1
        )[..., 0]
        return mean * np.exp(log_ratios), shape * (log_ratios - np.expm1(log_ratios))

    @staticmethod
    def _compute_shape(mean: Floats, std: Floats) -> Floats:
        return np.asarray((_check_positive(mean) / np.maximum(std, 1e-8 * mean)) ** 2)


def _check_positive(mean: Floats) -> Floats:
    if mean.min() <= 0:
        raise InputError(f"f must be above 0 for this distribution, but gave {mean.min():g}.")
    return mean


NORMAL = Normal()
DISTRIBUTIONS = {"normal": NORMAL, "poisson": Poisson(), "gamma": Gamma()}
