"""Fitting nested polynomials to a whole batch of simulation rounds at once."""

from typing import NamedTuple

import numpy as np

from biasvar.data.containers import as_matrix
from biasvar.data.dataset import Sample
from biasvar.data.splitters.round_sampler import RoundBatch
from biasvar.fitting.engines.base import RoundPredictions
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.curves.batched_factorization import factorize_batch, factorize_gram
from biasvar.fitting.engines.curves.nested_polynomials import NestedPolynomials
from biasvar.fitting.engines.curves.round_moments import (
    build_chebyshev_basis,
    compute_gram_matrices,
)
from biasvar.fitting.engines.curves.round_recurrences import (
    RoundRecurrences,
    build_multiplication_matrix,
)
from biasvar.models.curves.basis import orthonormalize
from biasvar.utils.arrays import Array, Floats

# A residual sum of squares below this fraction of the total has lost precision by cancellation.
MIN_RSS_FRACTION = 1e-4
# With one feature and fewer rows per term, many Gram matrices are ill-conditioned.
MIN_ROWS_PER_TERM_FOR_GRAM = 6
# Above this multiple of the target's range, coefficients lose too much by cancellation at the
# points where the fit is moderate.
MAX_RELATIVE_COEFFICIENT = 1e6


class _Solutions(NamedTuple):
    """The fits in the shared basis. The first axis is the round."""

    # Shape (n_rounds, n_degrees, n_terms).
    coefficients: Floats
    # The residual sums of squares, of shape (n_rounds, n_degrees).
    rss: Floats
    is_accurate: Array


class PolynomialBatchPredictor:
    """A `BatchPredictor` that expresses all rounds' fits in one basis, built from `X_test`.

    A round on which that basis is ill-conditioned is fitted in a basis of its own: together with
    the other such rounds if there is one feature, and otherwise separately.
    """

    def __init__(self, polynomials: NestedPolynomials, X_test: Floats) -> None:
        self.polynomials = polynomials
        self.X_test = X_test
        degree = polynomials.max_degree
        self.has_recurrence = X_test.shape[1] == 1 and degree > 0
        self.is_chebyshev = self.has_recurrence and _is_even_grid(X_test[:, 0])
        with np.errstate(all="ignore"):
            if self.is_chebyshev:
                self.basis = build_chebyshev_basis(X_test[0, 0], X_test[-1, 0], degree)
            else:
                self.basis, _ = orthonormalize(
                    X_test[polynomials.select_basis_rows(X_test)], degree
                )
            self.test_terms = self.basis.evaluate(X_test)
        self.is_basis_complete = not self.basis.dependencies and self.basis.degree >= degree
        self.term_mask = polynomials.build_term_mask(self.basis)

    def __call__(self, draws: RoundBatch, log: BlockLog) -> RoundPredictions:
        x = draws.X
        if not isinstance(x, np.ndarray):
            x = np.asarray([as_matrix(X, "a curve") for X in x])
        n_train = x.shape[1]
        offset = draws.y[0, 0]
        y = draws.y - offset
        solutions = self._solve_in_shared_basis(x, y)
        coefficients, rss, is_accurate = solutions
        extreme_predictions = {}
        if self.has_recurrence and n_train >= self.polynomials.n_terms and not is_accurate.all():
            extreme_predictions = self._solve_by_recurrence(x[..., 0], y, solutions)
        coefficients[..., 0] += offset
        fits = RoundPredictions(coefficients, self.test_terms, rss / n_train)
        if is_accurate.all():
            return fits

        predictions = fits.compute_predictions()
        for index in np.flatnonzero(~is_accurate).tolist():
            if index in extreme_predictions:
                predictions[index] = extreme_predictions[index] + offset
                continue
            log.location = f"round {draws.rounds[index] + 1} of {n_train:,} rows"
            fit = self.polynomials.fit(Sample(x[index], draws.y[index]), log)
            predictions[index] = fit.predict(self.X_test)
            rss[index] = np.square(fit.predict(x[index]) - draws.y[index]).sum(axis=1)
        return RoundPredictions(predictions, None, rss / n_train)

    def _solve_in_shared_basis(self, x: Floats, y: Floats) -> _Solutions:
        n_rounds, n_train, n_features = x.shape
        n_terms = self.polynomials.n_terms
        min_rows = n_terms * (MIN_ROWS_PER_TERM_FOR_GRAM if self.has_recurrence else 1)
        if not self.is_basis_complete or n_train < min_rows:
            shape = (n_rounds, *self.term_mask.shape)
            return _Solutions(np.zeros(shape), np.zeros(shape[:2]), np.zeros(n_rounds, bool))
        design = None
        if self.is_chebyshev:
            gram, total_squares = compute_gram_matrices(self.basis, x[..., 0], y)
            factor, inverse, is_accurate = factorize_gram(gram)
        else:
            design = self.basis.evaluate(x.reshape(-1, n_features), spare_rows=1)
            design[-1] = y.ravel()
            design = design.reshape(n_terms + 1, n_rounds, n_train).swapaxes(0, 1)
            factor, inverse, is_accurate = factorize_batch(design)
            total_squares = np.vecdot(y, y)

        effects = factor[:, n_terms]
        # Each degree sums the leading columns of the inverse.
        coefficients = self._sum_by_degree((inverse * effects).swapaxes(0, 1))
        rss = (total_squares - self.term_mask @ effects**2).T
        is_imprecise = rss.min(axis=1) < MIN_RSS_FRACTION * total_squares
        if design is None:
            is_accurate &= ~is_imprecise
        elif is_imprecise.any():
            residuals = (
                coefficients[is_imprecise] @ design[is_imprecise, :-1] - y[is_imprecise, None]
            )
            rss[is_imprecise] = np.vecdot(residuals, residuals)
        return _Solutions(coefficients, rss, is_accurate)

    def _solve_by_recurrence(
        self, x: Floats, y: Floats, solutions: _Solutions
    ) -> dict[int, Floats]:
        """Replace the inaccurate `solutions` in place.

        Return, by round index, the predictions of the fits that the shared basis cannot express.
        """
        basis, degrees = self.basis, self.polynomials.degrees
        indices = np.flatnonzero(~solutions.is_accurate)
        scaled_x, y = (x[indices] - basis.center) / basis.scale, y[indices]
        fits, is_accurate = RoundRecurrences.fit(scaled_x, y, self.polynomials.max_degree)
        solutions.rss[indices] = fits.rss[degrees].T
        is_extreme = is_accurate
        if self.is_basis_complete:
            constant = np.eye(basis.degree + 1)[0]
            terms = fits.expand_terms(build_multiplication_matrix(basis), constant)
            solutions.coefficients[indices] = self._sum_by_degree(terms)
            limit = MAX_RELATIVE_COEFFICIENT * np.abs(y).max()
            is_moderate = np.abs(terms).max(axis=(0, 1)) <= limit
            solutions.is_accurate[indices] = is_accurate & is_moderate
            is_extreme = is_accurate & ~is_moderate
        if not is_extreme.any():
            return {}
        points = (self.X_test - basis.center) / basis.scale
        terms = fits.select_rounds(is_extreme).expand_terms(points, np.ones(len(points)))
        predictions = terms.cumsum(axis=0)[degrees].transpose(2, 0, 1)
        return dict(zip(indices[is_extreme].tolist(), predictions, strict=True))

    def _sum_by_degree(self, terms: Floats) -> Floats:
        """Sum (n_terms, n_values, n_rounds) to each degree, as (n_rounds, n_degrees, n_values)."""
        sums: Floats = self.term_mask @ terms.reshape(len(terms), -1)
        return sums.reshape(-1, *terms.shape[1:]).transpose(2, 0, 1)


def _is_even_grid(x: Floats) -> bool:
    spacings = np.diff(x)
    return len(spacings) > 0 and bool(np.ptp(spacings) < 1e-6 * spacings[0])
