"""The general engine for curves: each is fitted separately, on arrays, without an estimator."""

from functools import partial

import numpy as np

from biasvar.data.dataset import Dataset, Sample
from biasvar.fitting.engines.base import Engine, Fit, OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.models.curves.base import Curve, CurveGrid
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import InputError, Note

NOT_CONVERGED = Note(
    "not_converged",
    "The fit did not converge on some training sets, so the best curve found so far was scored. "
    "Try another p0, or set bounds.",
)


def find_engine(grid: CurveGrid, output_spec: OutputSpec, data: Dataset) -> Engine:
    return CurveFitEngine(grid, output_spec, "curves are fitted directly on arrays")


class CurveFitEngine(Engine):
    name = "curve fit"
    needs_numeric_input = True
    grid: CurveGrid

    @property
    def fit_cost(self) -> float:
        return len(self.grid)

    def get_rounds_per_block(self, n_rounds: int) -> int:
        return max(n_rounds // 100, 10)

    def fit(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        curves = [self._fit_candidate(index, sample, log) for index in range(len(self.grid))]
        return Fit(partial(self._predict, curves, log))

    def _fit_candidate(self, candidate_index: int, sample: Sample, log: BlockLog) -> Curve | None:
        label = self.grid.labels[candidate_index]
        try:
            curve = self.grid.fit_curve(candidate_index, sample)
        except InputError as error:
            log.record_failure(label, str(error))
            return None
        # A built-in law that does not converge is approaching a limiting curve, such as a power
        # law, whose predictions are valid.
        if not curve.converged and self.grid.runs_user_code:
            log.add_note(NOT_CONVERGED, label)
        return curve

    def _predict(self, curves: list[Curve | None], log: BlockLog, x: Floats) -> Floats:
        predictions = self.allocate_predictions(len(x))
        for label, curve, row in zip(self.grid.labels, curves, predictions, strict=True):
            try:
                if curve is not None:
                    row[:] = curve.predict(x)
            except InputError as error:
                log.record_failure(label, str(error))
            if not np.isfinite(row).all():
                log.record_failure(label, "the curve is undefined or infinite at a test value of x")
                row[:] = np.nan
        return predictions
