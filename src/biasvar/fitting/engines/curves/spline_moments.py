"""The engine for splines: one pass over a training set fits every number of knots.

The knots depend only on the x values of that training set.
"""

import numpy as np

from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.splits import TrainingSet, concatenate_rows, count_rows
from biasvar.fitting.engines.base import Engine, Fit, OutputSpec, PreparedEngine
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.curves.curve_fit import CurveFitEngine
from biasvar.models.curves.spline_fit import SplineBatch
from biasvar.models.curves.splines import SplineGrid


def find_engine(grid: SplineGrid, output_spec: OutputSpec, data: Dataset) -> Engine:
    return SplineMoments(grid, output_spec, "one pass over the rows fits every spline")


class SplineMoments(CurveFitEngine):
    name = "least squares"
    releases_gil = True

    def fit(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        if splines := SplineBatch.fit(sample, self.grid.values):
            return Fit(splines.predict, splines.train_error)
        return super().fit(sample, seed, log)

    def prepare(self, data: Dataset) -> PreparedEngine[SplineMoments]:
        return PreparedSplines(self, data)


class PreparedSplines(PreparedEngine[SplineMoments]):
    """Sorts the table by x once, so that each training set arrives sorted."""

    def __init__(self, engine: SplineMoments, data: Dataset) -> None:
        super().__init__(engine, data)
        self._order = np.argsort(self.data.X[:, 0])

    def take_sample(self, training: TrainingSet) -> Sample:
        train_mask = np.zeros(len(self.data), bool)
        train_mask[concatenate_rows(training)] = True
        rows = self._order.compress(train_mask.take(self._order))
        if len(rows) != count_rows(training):  # a user's split may contain a row twice
            return super().take_sample(training)
        return self.data.take(rows)
