"""Polynomials of several degrees in one orthogonal basis, where each degree is a prefix of terms.

Any basis of the same polynomials gives the same fit. So a basis that is built from a whole table,
or from the test points, leaks no information into a training set.
"""

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.fitting.engines.base import Fit
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.curves.base import format_underdetermined_message
from biasvar.models.curves.basis import PolynomialBasis, count_terms, orthonormalize
from biasvar.utils.arrays import Floats, Ints

MIN_BASIS_ROW_COUNT = 2048


class NestedPolynomials:
    """The degrees in `grid`, for `n_features` features."""

    def __init__(self, grid: CandidateGrid, n_features: int) -> None:
        self.labels = grid.labels
        self.degrees = np.array(grid.values)
        self.max_degree = max(grid.values)
        self.n_terms = count_terms(n_features, self.max_degree)

    def fit(self, sample: Sample, log: BlockLog) -> Fit:
        """Fit in a basis that is orthonormal on `sample`, and so always well-conditioned."""
        basis, terms = orthonormalize(sample.X, self.max_degree, sample.weights)
        weights = np.ones(len(sample)) if sample.weights is None else sample.weights
        offset = float(sample.y[0])
        effects = terms @ (weights * (sample.y - offset)) / weights.sum()
        coefficients = self.build_term_mask(basis) * effects
        return self.build_fit(basis, coefficients, offset, len(sample), None, log)

    def build_term_mask(self, basis: PolynomialBasis) -> Floats:
        """Return an array of shape (n_degrees, n_terms), with 1 where the degree has the term."""
        term_counts = basis.term_counts[self.degrees.clip(max=basis.degree)]
        term_indices = np.arange(len(basis.monomials))
        is_included = term_indices < term_counts[:, None]
        return np.asarray(is_included, dtype=float)

    def build_fit(
        self,
        basis: PolynomialBasis,
        coefficients: Floats,
        offset: float,
        n_rows: int,
        train_error: Floats | None,
        log: BlockLog,
    ) -> Fit:
        """Build a fit from `coefficients` for `y - offset`, which are modified in place."""
        coefficients[:, 0] += offset

        def predict(x: Floats) -> Floats:
            terms = basis.evaluate(x)
            max_determined_degree = basis.find_determined_degree(x, terms)
            return self.mask_undetermined(max_determined_degree, coefficients @ terms, n_rows, log)

        return Fit(predict, train_error)

    def mask_undetermined(
        self, max_determined_degree: int, predictions: Floats, n_rows: int, log: BlockLog
    ) -> Floats:
        """Set to NaN, and log as failed, the degrees that the `n_rows` rows do not determine."""
        for index in np.flatnonzero(self.degrees > max_determined_degree):
            cause = format_underdetermined_message(f"degree {self.degrees[index]}", n_rows)
            log.record_failure(self.labels[index], cause)
            predictions[index] = np.nan
        return predictions

    def select_basis_rows(self, x: Floats) -> Ints:
        """Return the indices of enough rows of `x` to build a well-conditioned basis from.

        They are a systematic sample, plus the extremes of many chunks to represent the tails.
        """
        sample_size = max(MIN_BASIS_ROW_COUNT, 8 * self.n_terms)
        if len(x) <= 2 * sample_size:
            return np.arange(len(x))
        n_chunks = max(256 // x.shape[1], 1)
        chunk_size = len(x) // n_chunks
        chunks = x[: n_chunks * chunk_size].reshape(n_chunks, chunk_size, -1)
        starts = np.arange(n_chunks)[:, None] * chunk_size
        extremes = [starts + chunks.argmin(axis=1), starts + chunks.argmax(axis=1)]
        # A prime stride avoids aliasing with a periodic row order.
        return np.union1d(np.arange(sample_size) * 1_000_003 % len(x), extremes)
