"""The deferred fit of the model that a result returns: one candidate, on all rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
lazy from sklearn.model_selection import FixedThresholdClassifier

from biasvar.data.dataset import Dataset
from biasvar.data.schema.table_schema import SchemaHints
from biasvar.data.splitters.time_series import select_recent_rows
from biasvar.evaluation.final_estimator.decision_rules import DecisionRule, ThresholdRule
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.engines.base import OutputSpec
from biasvar.fitting.engines.relative_weights import normalize_weights, prepare_weights
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.curves.base import CurveGrid
from biasvar.models.curves.inference.uncertainty import CurveFit
from biasvar.models.inspection import get_library, list_components
from biasvar.utils.seeds import derive_seed


@dataclass(frozen=True, eq=False)
class FinalFit:
    """What `fit_model` needs. A result calls it when its `model` is first read."""

    # Holds one candidate.
    grid: CandidateGrid
    data: Dataset
    output_spec: OutputSpec
    seed: int
    hints: SchemaHints
    # As in `FinalClassifier`.
    decision_weights: Mapping[Hashable, float] | None = None
    decision_rule: DecisionRule | None = None
    # If set, the model is fitted to only this fraction of the rows: the latest by `data.time`.
    window_fraction: float | None = None

    @classmethod
    def from_comparison(cls, comparison: TableComparison, grid: CandidateGrid) -> Self:
        return cls(
            grid=grid,
            data=comparison.data,
            output_spec=comparison.candidates.output_spec,
            seed=derive_seed(comparison.seed, "whole"),
            hints=comparison.table.schema_hints,
        )

    def fit_model(self) -> Any:
        if isinstance(self.grid, CurveGrid):
            return self._fit_curve(self.grid)
        return self._fit_estimator(self.grid)

    def _select_training_rows(self) -> Dataset:
        data = self.data
        if self.window_fraction is None or data.time is None:
            return data
        rows = select_recent_rows(data.time, np.arange(len(data)), self.window_fraction)
        return data.take_subset(rows)

    def _fit_curve(self, grid: CurveGrid) -> Any:
        data = self._select_training_rows()
        numeric = data.numeric
        fit = CurveFit.from_curve(grid.fit_curve(0, numeric), numeric)
        return grid.build_estimator(0).attach_fit(fit, data.X, self.hints)

    def _fit_estimator(self, grid: CandidateGrid) -> Any:
        # Imported late, as they load scikit-learn.
        from biasvar.evaluation.final_estimator.meta_estimators import (
            FinalClassifier,
            FinalRegressor,
        )
        from biasvar.fitting.engines.estimators.model_factory import ModelFactory

        data = self._select_training_rows()
        data = normalize_weights(data) if data.has_relative_weights else prepare_weights(grid, data)
        model: FinalClassifier | FinalRegressor
        if data.labels is None:
            model = FinalRegressor(grid.build_estimator(0), self.hints, self.seed)
        else:
            model = FinalClassifier(
                grid.build_estimator(0),
                self.hints,
                self.seed,
                self.decision_weights,
                self.decision_rule,
            )
        model.fit_sample(data, self.output_spec, ModelFactory.from_grid(grid, 0))
        # A value that a short window lacks is no anomaly if earlier rows have it.
        return model if self.window_fraction is None else model.fit_schema(self.data)


def unwrap_if_plain(model: Any) -> Any:
    """Return the estimator inside a result of `fit_model`, if it takes the user's own table."""
    if (estimator := vars(model).get("estimator_")) is None or model.hints.input_names:
        return model
    is_plain = all(get_library(component) != "biasvar" for component in list_components(estimator))
    if not is_plain or vars(model).get("decision_weights"):
        return model
    if (rule := vars(model).get("decision_rule")) is None:
        return estimator
    if not isinstance(rule, ThresholdRule) or len(model.classes_) != len(rule.labels):
        return model
    # Around a fitted estimator, it needs no fit of its own.
    return FixedThresholdClassifier(
        estimator,
        threshold=rule.threshold,
        pos_label=rule.labels[rule.positive_index],
        response_method="predict_proba",
    )
