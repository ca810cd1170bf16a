"""A path over `alpha` for ridge and linear regression, from one eigendecomposition."""

from dataclasses import replace

import numpy as np

from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.splits import Partition, TrainingSet, concatenate_rows, count_rows
from biasvar.fitting.engines.base import Engine, Fit, OutputSpec, PreparedEngine
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.gram_cache import compute_train_error
from biasvar.fitting.engines.lazy_value import LazyValue
from biasvar.fitting.engines.shortcuts.base import NeedsRefit
from biasvar.fitting.engines.shortcuts.hat_matrix import HatMatrix
from biasvar.fitting.engines.shortcuts.linear_path import (
    ILL_CONDITIONED,
    CenteredMoments,
    LinearPath,
    PathSolution,
    ShiftedData,
    require_float_dataset,
    require_float_matrix,
)
from biasvar.fitting.engines.shortcuts.ridge_solvers import solve_dual, solve_primal
from biasvar.fitting.engines.shortcuts.supported_parameters import (
    SupportedParameters,
    accept_any,
    accept_values,
    is_boolean,
    is_count,
    is_grid_supported,
    is_non_negative,
)
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import get_sklearn_name
from biasvar.utils.arrays import Floats

# Below this, 1 - leverage has lost too much precision, and the row's fold is refitted.
MIN_LEVERAGE_COMPLEMENT = 1e-6
_SUPPORTED: dict[str, SupportedParameters] = {
    "LinearRegression": {"tol": is_non_negative, "copy_X": is_boolean, **accept_any("n_jobs")},
    "Ridge": {
        "alpha": is_non_negative,
        "solver": accept_values("auto", "cholesky", "svd"),
        "copy_X": is_boolean,
        # The direct solvers ignore these.
        "tol": is_non_negative,
        "max_iter": lambda value: value is None or is_count(value),
        **accept_any("random_state"),
    },
}


def find_engine(
    grid: EstimatorGrid, output_spec: OutputSpec, data: Dataset | None
) -> Engine | None:
    if output_spec.labels is not None or not is_grid_supported(grid, _SUPPORTED, (None, "alpha")):
        return None
    if data is not None and not data.is_dense_float64:
        return None
    model = grid.estimator
    if get_sklearn_name(model) == "LinearRegression":
        return RidgePath(grid, output_spec, np.zeros(1), max(model.tol, 1e-7))
    penalties = grid.values if grid.parameter else (model.alpha,)
    return RidgePath(grid, output_spec, np.array(penalties, dtype=float), 0.0)


class RidgePath(LinearPath):
    """`rcond` is the relative singular value below which the estimator discards a direction."""

    name = "ridge path"

    def __init__(
        self, grid: CandidateGrid, output_spec: OutputSpec, penalties: Floats, rcond: float
    ) -> None:
        super().__init__(grid, output_spec, "one eigendecomposition solves every penalty")
        self.penalties = penalties
        self.rcond = rcond

    def solve(self, moments: CenteredMoments, scales: Floats | None = None) -> PathSolution:
        return solve_primal(moments, self.penalties, self.rcond, scales)

    def prepare(self, data: Dataset) -> PreparedEngine[RidgePath]:
        return PreparedRidge(self, data) if data.is_dense_float64 else PreparedEngine(self, data)

    def fit_shared(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        data = require_float_dataset(sample)
        fit = PreparedRidge(self, data).solve((Partition(np.arange(len(data))),), seed, log)
        return replace(fit, predict=lambda X: fit.predict(require_float_matrix(X)))


class PreparedRidge(PreparedEngine[RidgePath]):
    """Shares Gram matrices or a kernel between folds, and has closed-form leave-one-out."""

    rows_per_block = 2048

    def __init__(self, engine: RidgePath, data: Dataset) -> None:
        super().__init__(engine, data)
        self.shifted_data = ShiftedData(self.data)
        self._kernel: LazyValue[tuple[Floats, Floats]] = LazyValue()
        self._hat_matrix: LazyValue[HatMatrix] = LazyValue()

    def fit(self, training: TrainingSet, seed: int, log: BlockLog) -> Fit:
        # A small training set needs the dual form, but the kernel of a long table is too large.
        if count_rows(training) <= self.data.X.shape[1] < len(self.data) / 2:
            return super().fit(training, seed, log)
        try:
            return self.solve(training, seed, log)
        except NeedsRefit:  # retry on these rows alone, which records any fallback
            return super().fit(training, seed, log)

    def solve(self, training: TrainingSet, seed: int, log: BlockLog) -> Fit:
        """Fit from the shared matrices, and refit only the ill-conditioned penalties."""
        try:
            solution, train_error = self._compute_solution(training)
        except np.linalg.LinAlgError as error:
            raise NeedsRefit("a decomposition that did not converge") from error
        fit = self.shifted_data.build_fit(solution, train_error)
        if refit_indices := np.flatnonzero(~solution.is_accurate).tolist():
            return self.engine.refit_candidates(
                fit, refit_indices, ILL_CONDITIONED, self.take_sample(training), seed, log
            )
        return fit

    def _compute_solution(self, training: TrainingSet) -> tuple[PathSolution, Floats | None]:
        data, penalties = self.data, self.engine.penalties
        if count_rows(training) > data.X.shape[1]:
            gram = self.shifted_data.gram_cache.compute_gram(training)
            solution = self.engine.solve(CenteredMoments.from_gram(gram))
            return solution, compute_train_error(solution.rss, gram)
        rows = concatenate_rows(training)
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        y = data.y[rows] - self.shifted_data.y_shift
        solution = solve_dual(*self._kernel.get(self._compute_kernel), rows, y, weights, penalties)
        return solution, solution.rss / weights.sum()

    def _compute_kernel(self) -> tuple[Floats, Floats]:
        shifted = self.data.X - self.shifted_data.x_shift
        return shifted, shifted @ shifted.T

    def predict_leave_one_out(self, rows: range, seed: int, log: BlockLog) -> Floats:
        block = slice(rows.start, rows.stop)
        hat_matrix = self._hat_matrix.get(self._compute_hat_matrix)
        residuals, leverage_complement = hat_matrix.compute_residuals(self.data, block)
        predictions = self.data.y[block] - residuals / leverage_complement

        min_complement = MIN_LEVERAGE_COMPLEMENT * hat_matrix.complement_scale[:, None]
        is_accurate = hat_matrix.is_accurate[:, None] & (leverage_complement > min_complement)
        for index in np.flatnonzero(~is_accurate.all(axis=0)):
            row = rows[index : index + 1]
            predictions[:, index] = super().predict_leave_one_out(row, seed, log)[:, 0]
        return predictions

    def _compute_hat_matrix(self) -> HatMatrix:
        data, shifted_data, penalties = self.data, self.shifted_data, self.engine.penalties
        if len(data) <= data.X.shape[1] + 1:
            return HatMatrix.from_kernel(data, self._compute_kernel()[1], penalties)
        gram = shifted_data.gram_cache.compute_gram((Partition(np.arange(len(data))),))
        moments = CenteredMoments.from_gram(gram)
        return HatMatrix.from_moments(
            moments, shifted_data.x_shift, shifted_data.y_shift, penalties, self.engine.rcond
        )
