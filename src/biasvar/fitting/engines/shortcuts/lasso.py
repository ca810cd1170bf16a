"""A path over `alpha` for lasso and elastic net, solved from Gram matrices that folds share."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.linear_model import enet_path

from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.splits import Partition, TrainingSet, count_rows
from biasvar.fitting.engines.base import Engine, Fit, OutputSpec, PreparedEngine
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.gram_cache import compute_train_error
from biasvar.fitting.engines.shortcuts.linear_path import (
    CenteredMoments,
    LinearPath,
    PathSolution,
    ShiftedData,
    require_float_dataset,
    require_float_matrix,
)
from biasvar.fitting.engines.shortcuts.supported_parameters import (
    SupportedParameters,
    accept_any,
    accept_values,
    is_boolean,
    is_count,
    is_grid_supported,
    is_non_negative,
    is_positive,
)
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.utils.arrays import Floats

_PARAMETERS: SupportedParameters = {
    "alpha": is_positive,
    "l1_ratio": lambda value: is_positive(value) and value <= 1,
    "tol": is_non_negative,
    "max_iter": is_count,
    "selection": accept_values("cyclic"),
    **dict.fromkeys(("positive", "precompute", "copy_X", "warm_start"), is_boolean),
    **accept_any("random_state"),
}
_SUPPORTED = dict.fromkeys(("Lasso", "ElasticNet"), _PARAMETERS)


def find_engine(
    grid: EstimatorGrid, output_spec: OutputSpec, data: Dataset | None
) -> Engine | None:
    is_usable = (
        len(grid) > 1
        and output_spec.labels is None
        and is_grid_supported(grid, _SUPPORTED, ("alpha",))
        and (data is None or data.is_dense_float64)
    )
    return LassoPath(grid, output_spec) if is_usable else None


class LassoPath(LinearPath):
    name = "lasso path"

    def __init__(self, grid: EstimatorGrid, output_spec: OutputSpec) -> None:
        super().__init__(grid, output_spec, "folds and penalties share Gram matrices")
        self.penalties = np.array(grid.values, float)
        names = ("l1_ratio", "positive", "tol", "max_iter")
        self.solver_parameters: dict[str, Any] = {
            name: getattr(grid.estimator, name) for name in names
        }

    def prepare(self, data: Dataset) -> PreparedEngine[LassoPath]:
        return PreparedLasso(self, data) if data.is_dense_float64 else PreparedEngine(self, data)

    def fit_shared(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        data = require_float_dataset(sample)
        if len(data) > data.X.shape[1]:
            fit = PreparedLasso(self, data).fit((Partition(np.arange(len(data))),), seed, log)
            return replace(fit, predict=lambda X: fit.predict(require_float_matrix(X)))
        return self._fit_wide(data.numeric)

    def solve(self, moments: CenteredMoments, scales: Floats | None = None) -> PathSolution:
        scales = np.ones(len(moments.xy)) if scales is None else scales
        xx = np.ascontiguousarray(moments.xx / scales / scales[:, None])
        xy = moments.xy / scales
        # Given a Gram matrix, `enet_path` reads only the shape of X and the norm of y.
        placeholder_X = np.zeros((1, len(xy)), order="F")
        y_norm = np.sqrt([max(moments.yy, 0.0)])
        alphas = self.penalties * moments.total_weight
        coefficients = self._solve_each(placeholder_X, y_norm, alphas, precompute=xx, Xy=xy)
        rss = moments.yy - np.vecdot(coefficients, 2 * xy - coefficients @ xx)
        coefficients /= scales
        intercepts = moments.y_mean - coefficients @ moments.x_mean
        return PathSolution(coefficients, intercepts, rss, np.ones(len(alphas), bool))

    def _fit_wide(self, data: Dataset) -> Fit:
        """Fit data whose Gram matrix would be larger than X. The penalties share only centering."""
        weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
        x_mean = weights @ data.X / len(data)
        y_mean = weights @ data.y / len(data)
        x = np.asfortranarray((data.X - x_mean) * np.sqrt(weights)[:, None])
        y = (data.y - y_mean) * np.sqrt(weights)
        coefficients = self._solve_each(x, y, self.penalties, precompute=False)
        return Fit(lambda X: y_mean + coefficients @ (require_float_matrix(X) - x_mean).T)

    def _solve_each(self, X: Floats, y: Floats, alphas: Floats, **options: Any) -> Floats:
        """Return coefficients of shape (n_alphas, n_features), starting each solve from 0.

        This takes the same steps as a refit. A warm start would stop at another point within
        `tol`, which can be far away if the penalty is weak.
        """
        solve = partial(enet_path, X, y, check_input=False, **options, **self.solver_parameters)
        with sklearn.config_context(skip_parameter_validation=True):
            return np.array([solve(alphas=alpha)[1][:, 0] for alpha in alphas[:, None]])


class PreparedLasso(PreparedEngine[LassoPath]):
    def __init__(self, engine: LassoPath, data: Dataset) -> None:
        super().__init__(engine, data)
        self.shifted_data = ShiftedData(self.data)

    def fit(self, training: TrainingSet, seed: int, log: BlockLog) -> Fit:
        if count_rows(training) <= self.data.X.shape[1]:
            return super().fit(training, seed, log)
        gram = self.shifted_data.gram_cache.compute_gram(training)
        solution = self.engine.solve(CenteredMoments.from_gram(gram))
        return self.shifted_data.build_fit(solution, compute_train_error(solution.rss, gram))
