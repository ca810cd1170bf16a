"""The engine for polynomials: one triangular factor gives the fit of every degree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from biasvar.data.containers import count_columns
from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.splits import Partition, TrainingSet, count_rows
from biasvar.fitting.engines.base import BatchPredictor, Engine, Fit, OutputSpec, PreparedEngine
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.curves.batched_factorization import MAX_GRAM_CONDITION
from biasvar.fitting.engines.curves.nested_polynomials import MIN_BASIS_ROW_COUNT, NestedPolynomials
from biasvar.fitting.engines.curves.polynomial_rounds import PolynomialBatchPredictor
from biasvar.fitting.engines.gram_cache import GramCache, compute_train_error
from biasvar.fitting.engines.lazy_value import LazyValue
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.curves.basis import PolynomialBasis, orthonormalize
from biasvar.models.curves.polynomials import PolynomialGrid
from biasvar.utils.arrays import CHUNK_ELEMENTS, Floats, Ints

# Below this, 1 - leverage has lost too much precision, and the row's fold is refitted.
MIN_LEVERAGE_COMPLEMENT = 1e-4


def find_engine(grid: PolynomialGrid, output_spec: OutputSpec, data: Dataset) -> Engine | None:
    if not grid.has_default_options:
        return None
    return NestedLeastSquares(grid, output_spec, count_columns(data.X))


class NestedLeastSquares(Engine):
    name = "least squares"
    needs_numeric_input = True
    releases_gil = True

    def __init__(self, grid: CandidateGrid, output_spec: OutputSpec, n_features: int) -> None:
        super().__init__(grid, output_spec, "one factorisation solves every degree")
        self.polynomials = NestedPolynomials(grid, n_features)

    def fit(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        return self.polynomials.fit(sample, log)

    def prepare(self, data: Dataset) -> PreparedEngine[NestedLeastSquares]:
        return PreparedPolynomials(self, data)

    def get_rounds_per_block(self, n_rounds: int) -> int:
        return max(1, CHUNK_ELEMENTS // self.polynomials.n_terms**2)

    def make_batch_predictor(self, X_test: Floats) -> BatchPredictor:
        return PolynomialBatchPredictor(self.polynomials, X_test)


@dataclass(frozen=True, eq=False)
class _SharedDesign:
    """One basis for all of a table's training sets, and Gram matrices of [terms, y - offset]."""

    basis: PolynomialBasis
    offset: float
    gram_cache: GramCache


@dataclass(frozen=True, eq=False)
class _FullFit:
    """The fit of `y - offset` to all rows, in terms that are orthonormal on them."""

    basis: PolynomialBasis
    evaluate_terms: Callable[[slice], Floats]
    coefficients: Floats
    offset: float


class PreparedPolynomials(PreparedEngine[NestedLeastSquares]):
    """Fits folds from shared Gram matrices, and leave-one-out from the leverages of one fit.

    A training set on which the shared basis is ill-conditioned gets a basis of its own.
    """

    def __init__(self, engine: NestedLeastSquares, data: Dataset) -> None:
        super().__init__(engine, data)
        self.polynomials = engine.polynomials
        self._shared_design: LazyValue[_SharedDesign] = LazyValue()
        self._full_fit: LazyValue[_FullFit] = LazyValue()

    @property
    def rows_per_block(self) -> int:
        return max(CHUNK_ELEMENTS // self.polynomials.n_terms, 1024)

    def fit(self, training: TrainingSet, seed: int, log: BlockLog) -> Fit:
        design = self._shared_design.get(self._build_shared_design)
        gram = design.gram_cache.compute_gram(training)
        if (inverse := _invert_cholesky_factor(gram[:-1, :-1])) is None:
            return super().fit(training, seed, log)
        effects = self.polynomials.build_term_mask(design.basis) * (gram[-1, :-1] @ inverse)
        train_error = compute_train_error(gram[-1, -1] - (effects**2).sum(axis=1), gram)
        return self.polynomials.build_fit(
            design.basis, effects @ inverse.T, design.offset, count_rows(training), train_error, log
        )

    def predict_leave_one_out(self, rows: range, seed: int, log: BlockLog) -> Floats:
        data = self.data
        full_fit = self._full_fit.get(self._fit_all_rows)
        block = slice(rows.start, rows.stop)
        terms = full_fit.evaluate_terms(block)
        term_mask = self.polynomials.build_term_mask(full_fit.basis)
        weights = 1.0 if data.weights is None else data.weights[block]
        leverage_complement = 1 - weights * (term_mask @ terms**2)
        residuals = data.y[block] - full_fit.offset - (term_mask * full_fit.coefficients) @ terms
        predictions = data.y[block] - residuals / leverage_complement

        max_degree = full_fit.basis.degree
        is_determined = self.polynomials.degrees <= max_degree
        is_imprecise = leverage_complement[is_determined] < MIN_LEVERAGE_COMPLEMENT
        for index in np.flatnonzero(is_imprecise.any(axis=0)):
            row = rows[index : index + 1]
            predictions[:, index] = super().predict_leave_one_out(row, seed, log)[:, 0]
        log.location = "every fold"
        return self.polynomials.mask_undetermined(max_degree, predictions, len(data) - 1, log)

    def _build_shared_design(self) -> _SharedDesign:
        rows = self.polynomials.select_basis_rows(self.data.X)
        basis = self._build_basis(rows)
        offset = float(self.data.y[rows].mean())

        def build_design(sample: Sample) -> Floats:
            terms = basis.evaluate(sample.X, spare_rows=1)
            np.subtract(sample.y, offset, out=terms[-1])
            return terms.T

        gram_cache = GramCache(self.data, build_design, len(basis.monomials) + 1)
        return _SharedDesign(basis, offset, gram_cache)

    def _build_basis(self, rows: Ints) -> PolynomialBasis:
        """Orthonormalize on `rows`, or on all rows if those leave some term undetermined."""
        x, weights = self.data.X, self.data.weights
        max_degree = self.polynomials.max_degree
        basis_weights = None if weights is None else weights[rows] + weights.mean() * 1e-3
        basis = orthonormalize(x[rows], max_degree, basis_weights)[0]
        if len(rows) < len(x) and (basis.dependencies or basis.degree < max_degree):
            distinct_x = np.unique(x[:, 0])[:, None] if x.shape[1] == 1 else x
            return orthonormalize(distinct_x, max_degree)[0]
        return basis

    def _fit_all_rows(self) -> _FullFit:
        is_large = len(self.data) > MIN_BASIS_ROW_COUNT
        if is_large and (full_fit := self._fit_all_rows_from_gram()):
            return full_fit
        data = self.data
        weights = np.ones(len(data)) if data.weights is None else data.weights
        basis, terms = orthonormalize(data.X, self.polynomials.max_degree, data.weights)
        terms /= np.sqrt(weights.sum())
        offset = float(data.y[0])
        coefficients = terms @ (weights * (data.y - offset))
        return _FullFit(basis, lambda rows: terms[:, rows], coefficients, offset)

    def _fit_all_rows_from_gram(self) -> _FullFit | None:
        """Fit without storing the terms of every row. Return None if that is ill-conditioned."""
        design = self._shared_design.get(self._build_shared_design)
        gram = design.gram_cache.compute_gram((Partition(np.arange(len(self.data))),))
        if (inverse := _invert_cholesky_factor(gram[:-1, :-1])) is None:
            return None
        return _FullFit(
            design.basis,
            lambda rows: inverse.T @ design.basis.evaluate(self.data.X[rows]),
            gram[-1, :-1] @ inverse,
            design.offset,
        )


def _invert_cholesky_factor(gram: Floats) -> Floats | None:
    """Return the inverse of R, where R'R is `gram`, or None if R is ill-conditioned."""
    try:
        norms = np.sqrt(gram.diagonal())
        inverse = np.linalg.inv(np.linalg.cholesky(gram / norms / norms[:, None]).T)
    except np.linalg.LinAlgError:
        return None
    if np.abs(inverse).max() < MAX_GRAM_CONDITION and norms.min() > 1e-4 * norms[0]:
        return np.asarray(inverse / norms[:, None])
    return None
