"""What the ridge and lasso paths share: penalized least squares solved from a Gram matrix."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from biasvar.data.containers import as_matrix, is_dense_float64
from biasvar.data.dataset import Dataset, Sample
from biasvar.fitting.engines.base import Fit
from biasvar.fitting.engines.gram_cache import GramCache
from biasvar.fitting.engines.shortcuts.base import NeedsRefit, Shortcut
from biasvar.utils.arrays import Array, Floats, Table

# Causes of a fallback to refitting.
NOT_FINITE_FLOAT64 = "features that are not finite float64 values"
ILL_CONDITIONED = "ill-conditioned penalties"


@dataclass(frozen=True, eq=False)
class CenteredMoments:
    """Weighted sums of squares and cross-products of X and y about their weighted means."""

    total_weight: float
    x_mean: Floats
    y_mean: float
    xx: Floats
    xy: Floats
    yy: float
    # Each feature's sum of squares before centering, which bounds the rounding error in `xx`.
    uncentered_squares: Floats

    @classmethod
    def from_gram(cls, gram: Floats) -> CenteredMoments:
        """Center the Gram matrix of the columns [1, X, y]."""
        means = gram[0, 1:] / gram[0, 0]
        centered = gram[1:, 1:] - np.outer(gram[0, 1:], means)
        return cls(
            total_weight=gram[0, 0],
            x_mean=means[:-1],
            y_mean=means[-1],
            xx=centered[:-1, :-1],
            xy=centered[-1, :-1],
            yy=centered[-1, -1],
            uncentered_squares=gram.diagonal()[1:-1],
        )


@dataclass(frozen=True, eq=False)
class PathSolution:
    """The fitted linear models. The first axis of each array is the penalty."""

    coefficients: Floats
    intercepts: Floats
    # The weighted residual sum of squares.
    rss: Floats
    # False where rounding error may be large, so that the candidate must be refitted.
    is_accurate: Array


class LinearPath(Shortcut):
    """A path of penalized least-squares fits.

    With more rows than features, it needs only the Gram matrix of the training set.
    """

    supports_weights = True
    needs_numeric_input = True
    releases_gil = True

    @abstractmethod
    def solve(self, moments: CenteredMoments, scales: Floats | None = None) -> PathSolution:
        """Solve for every penalty. With `scales`, penalize the coefficients of `X / scales`."""


class ShiftedData:
    """A table's Gram matrices, with approximate means subtracted to prevent cancellation."""

    def __init__(self, data: Dataset) -> None:
        rows = slice(None, None, len(data) // 256 + 1)
        self.x_shift = data.X[rows].mean(axis=0)
        self.y_shift = float(data.y[rows].mean())
        build_design = partial(_build_design, self.x_shift, self.y_shift)
        self.gram_cache = GramCache(data, build_design, data.X.shape[1] + 2)

    def build_fit(self, solution: PathSolution, train_error: Floats | None) -> Fit:
        """Convert a `solution` for the shifted data to a fit that predicts from unshifted X."""
        intercepts = solution.intercepts + self.y_shift - solution.coefficients @ self.x_shift

        def predict(X: Table) -> Floats:
            predictions: Floats = solution.coefficients @ X.T
            predictions += intercepts[:, None]
            return predictions

        return Fit(predict, train_error)


def _build_design(x_shift: Floats, y_shift: float, sample: Sample) -> Floats:
    """Return the columns [1, X - x_shift, y - y_shift]."""
    design = np.empty((len(sample), len(x_shift) + 2))
    design[:, 0] = 1
    np.subtract(sample.X, x_shift, out=design[:, 1:-1])
    design[:, -1] = sample.y - y_shift
    return design


def require_float_matrix(X: Table) -> Floats:
    """Return `X` as a matrix, or raise `NeedsRefit` unless it is dense, finite and float64."""
    if not is_dense_float64(X):
        raise NeedsRefit(NOT_FINITE_FLOAT64)
    return as_matrix(X, "a linear model", known_finite=True)


def require_float_dataset(sample: Sample) -> Dataset:
    """Return `sample` as a table of its own, or raise as `require_float_matrix` does."""
    data = Dataset(sample.X, sample.y, sample.weights)
    if not data.is_dense_float64:
        raise NeedsRefit(NOT_FINITE_FLOAT64)
    return data
