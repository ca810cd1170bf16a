"""Regression candidates fitted to all rows on demand, for plots and lack-of-fit tests."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from biasvar.data.containers import count_columns, extract_columns, is_sparse
from biasvar.data.dataset import Dataset
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.engines.base import OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.dispatch import select_engines
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.curves.base import Curve, CurveGrid, get_term_names
from biasvar.models.curves.inference.lack_of_fit import LackOfFit, Replicates
from biasvar.models.curves.inference.uncertainty import CurveFit
from biasvar.models.curves.law_fit import LawFit
from biasvar.models.curves.timescale import get_time_kind
from biasvar.results.curve_fit import ConfidenceBand
from biasvar.utils.arrays import Floats
from biasvar.utils.seeds import derive_seed

# A model other than a curve is plotted through at most this many of its fitted values.
MAX_PLOTTED_POINTS = 300


@dataclass(frozen=True, eq=False)
class FullFits:
    data: Dataset
    # By label: the candidate's grid, and its index there.
    locations: dict[str, tuple[CandidateGrid, int]]
    seed: int
    target: str
    _curves: dict[str, Curve] = field(default_factory=dict)
    _curve_fits: dict[str, CurveFit] = field(default_factory=dict)
    _fitted_values: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def from_comparison(cls, comparison: TableComparison) -> FullFits:
        locations = comparison.candidates.locations
        return cls(comparison.data, locations, comparison.seed, comparison.table.target_name)

    @classmethod
    def from_comparison_if_plottable(cls, comparison: TableComparison) -> FullFits | None:
        """Return None if there is nothing to plot, so that a result need not hold the table."""
        full_fits = cls.from_comparison(comparison)
        return full_fits if full_fits.is_plottable else None

    def __getstate__(self) -> dict[str, object]:
        """Omit the user's models, which may not pickle and are needed only for plots."""
        picklable = {
            label: location
            for label, location in self.locations.items()
            if not location[0].runs_user_code
        }
        return vars(replace(self, locations=picklable, _curves={}, _curve_fits={}))

    def is_curve(self, label: str) -> bool:
        return isinstance(self.locations[label][0], CurveGrid)

    def get_curve(self, label: str) -> Curve:
        grid, candidate_index = self.locations[label]
        assert isinstance(grid, CurveGrid)
        if label not in self._curves:
            self._curves[label] = grid.fit_curve(candidate_index, self.data.numeric)
        return self._curves[label]

    def get_curve_fit(self, label: str) -> CurveFit:
        if label not in self._curve_fits:
            self._curve_fits[label] = CurveFit.from_curve(self.get_curve(label), self.data.numeric)
        return self._curve_fits[label]

    def get_fitted_values(self, label: str) -> Floats:
        if self.is_curve(label):
            return self.get_curve(label).predict(self.data.numeric.X)
        if label not in self._fitted_values:
            self._fitted_values[label] = self.refit_with_target(label, self.data.y)
        return self._fitted_values[label]

    def refit_with_target(self, label: str, y: Floats) -> Floats:
        """Return the fitted values with `y` as the target, or NaN if the model fails."""
        grid, candidate_index = self.locations[label]
        data = replace(self.data, y=y)
        [engine] = select_engines(
            grid.select_candidate(candidate_index), OutputSpec(), data, "refit"
        )
        with warnings.catch_warnings(action="ignore"):  # cross-validation has reported them
            fit = engine.fit(data, derive_seed(self.seed, "whole"), BlockLog())
            return np.asarray(fit.predict(data.X)[0])

    def count_coefficients(self, label: str) -> int | None:
        """Return a curve's number of parameters, or None for any other model."""
        grid, candidate_index = self.locations[label]
        return grid.count_coefficients(candidate_index, count_columns(self.data.X))

    @cached_property
    def replicates(self) -> Replicates | None:
        return Replicates.find_in(self.data)

    def compute_lack_of_fit(self, label: str) -> LackOfFit | None:
        """Run the lack-of-fit F test. Return None without replicates, or if it is no curve."""
        if (coef_count := self.count_coefficients(label)) is None or self.replicates is None:
            return None
        return self.replicates.run_f_test(self.data.y - self.get_fitted_values(label), coef_count)

    @cached_property
    def is_plottable(self) -> bool:
        """Whether this is a regression on one numeric or time feature without missing values."""
        X = self.data.X
        has_one_feature = not is_sparse(X) and len(X.shape) == 2 and count_columns(X) == 1
        if self.data.labels is not None or not has_one_feature:
            return False
        [column] = extract_columns(X)
        return column.dtype.kind in "iufMm" and bool(np.isfinite(column).all())

    @property
    def feature_name(self) -> str:
        name = get_term_names(self.data.X)[0]
        return f"{name} (days)" if get_time_kind(self.data.X) == "durations" else name

    @property
    def is_date(self) -> bool:
        return get_time_kind(self.data.X) == "dates"

    def compute_band(self, label: str) -> ConfidenceBand:
        """Compute the fitted curve over x. Only a curve model has intervals around it."""
        if self.is_curve(label):
            return _compute_curve_band(self.get_curve_fit(label))
        x, first_rows = np.unique(self.data.numeric.X[:, 0], return_index=True)
        plotted = np.unique(np.linspace(0, len(x) - 1, MAX_PLOTTED_POINTS).astype(int))
        return ConfidenceBand(
            tuple(x[plotted].tolist()),
            tuple(self.get_fitted_values(label)[first_rows[plotted]].tolist()),
            (),
            (),
        )


def _compute_curve_band(fit: CurveFit) -> ConfidenceBand:
    X = fit.grid[:, None]
    uncertainty = fit.compute_uncertainty(X)
    arrays = (
        fit.grid,
        fit.curve.predict(X),
        uncertainty.compute_confidence_half_width(),
        uncertainty.compute_prediction_half_width(),
    )
    x, values, confidence, prediction = (tuple(array.tolist()) for array in arrays)
    is_dose = isinstance(fit.curve, LawFit) and "ec50" in fit.curve.function.names
    return ConfidenceBand(
        x, values, confidence, prediction, fit.min_positive_x if is_dose else None
    )
