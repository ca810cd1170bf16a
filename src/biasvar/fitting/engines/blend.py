"""The engine whose candidates are the blend's base estimators, fitted together to share work."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import clone

from biasvar.data.dataset import Sample
from biasvar.fitting.engines.base import Engine, Fit, OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.models.blend.base import BaseLearner, fit_together, predict_together
from biasvar.models.blend.context import FitContext
from biasvar.models.blend.stacking import select_base_estimators
from biasvar.models.candidate_grid import Candidate, CandidateGrid
from biasvar.models.compute_budget import ComputeBudget
from biasvar.models.preprocessing.column_encoder import FeatureLayout


@dataclass(frozen=True, eq=False)
class _BaseEstimatorGrid(CandidateGrid):
    runs_user_code = False

    estimators: tuple[BaseLearner, ...]

    def build_estimator(self, candidate_index: int) -> Any:
        return clone(self.estimators[candidate_index])


class BaseEstimatorEngine(Engine):
    name = "references"

    def __init__(
        self, output_spec: OutputSpec, layout: FeatureLayout, budget: ComputeBudget
    ) -> None:
        self.layout = layout
        self.budget = budget
        self.estimator_classes = select_base_estimators(budget)
        estimators = tuple(cls(layout, budget) for cls in self.estimator_classes)
        candidates = tuple(Candidate(estimator.name) for estimator in estimators)
        super().__init__(_BaseEstimatorGrid(candidates, estimators), output_spec, "they share work")

    def fit(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        labels = self.output_spec.labels
        class_count = 0 if labels is None else len(labels)
        context = FitContext(sample, self.layout, class_count, self.budget, seed)
        return Fit(partial(predict_together, fit_together(self.estimator_classes, context)))
