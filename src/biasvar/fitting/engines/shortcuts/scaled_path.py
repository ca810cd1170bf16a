"""A `StandardScaler` followed by a linear path, with the scales taken from the Gram matrix."""

import numpy as np

from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.splits import TrainingSet, count_rows
from biasvar.fitting.engines.base import Engine, Fit, PreparedEngine
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.gram_cache import compute_train_error
from biasvar.fitting.engines.shortcuts.base import Shortcut
from biasvar.fitting.engines.shortcuts.linear_path import (
    ILL_CONDITIONED,
    CenteredMoments,
    LinearPath,
    ShiftedData,
)


class ScaledPath(Engine):
    """Fits no scaler where the Gram matrix suffices, and uses `pipeline_engine` elsewhere."""

    needs_numeric_input = True
    releases_gil = True

    def __init__(self, pipeline_engine: Shortcut, linear_path: LinearPath) -> None:
        super().__init__(pipeline_engine.grid, pipeline_engine.output_spec, linear_path.reason)
        self.name = linear_path.name
        self.pipeline_engine = pipeline_engine
        self.linear_path = linear_path

    def fit(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        return self.pipeline_engine.fit(sample, seed, log)

    def prepare(self, data: Dataset) -> PreparedEngine[ScaledPath]:
        # The scaler ignores weights, so a weighted Gram matrix does not give its scales.
        return (PreparedScaledPath if data.weights is None else PreparedEngine)(self, data)


class PreparedScaledPath(PreparedEngine[ScaledPath]):
    def __init__(self, engine: ScaledPath, data: Dataset) -> None:
        super().__init__(engine, data)
        self.shifted_data = ShiftedData(self.data)

    def fit(self, training: TrainingSet, seed: int, log: BlockLog) -> Fit:
        if count_rows(training) <= self.data.X.shape[1]:
            return super().fit(training, seed, log)
        gram = self.shifted_data.gram_cache.compute_gram(training)
        moments = CenteredMoments.from_gram(gram)
        if self._has_nearly_constant_feature(moments):
            return super().fit(training, seed, log)
        scales = np.sqrt(moments.xx.diagonal() / moments.total_weight)
        solution = self.engine.linear_path.solve(moments, scales)
        fit = self.shifted_data.build_fit(solution, compute_train_error(solution.rss, gram))
        if refit_indices := np.flatnonzero(~solution.is_accurate).tolist():
            return self.engine.pipeline_engine.refit_candidates(
                fit, refit_indices, ILL_CONDITIONED, self.take_sample(training), seed, log
            )
        return fit

    def _has_nearly_constant_feature(self, moments: CenteredMoments) -> bool:
        """Return whether a variance is small enough for rounding error to affect its scale."""
        shift_squares = 1e-6 * moments.total_weight * self.shifted_data.x_shift**2
        threshold = 1e-6 * (moments.uncentered_squares + shift_squares)
        return bool((moments.xx.diagonal() <= threshold).any())
