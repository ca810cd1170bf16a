"""Refitting each candidate separately: valid for any model, and what every shortcut must equal."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.fitting.engines.base import Engine, Fit, OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.estimators.model_errors import ModelError
from biasvar.fitting.engines.estimators.model_factory import ModelFactory
from biasvar.fitting.engines.relative_weights import prepare_weights
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.inspection import is_argmax_classifier
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.errors import Note

ONE_CLASS = Note(
    "one_class", "Some training sets contained a single class, which was then always predicted."
)


class Refit(Engine):
    """Fits a new copy of each candidate's estimator to each training set."""

    name = "refit"
    # Whether `Fit.rank` is provided, and whether it prefers `decision_function`.
    computes_scores: ClassVar[bool] = False
    uses_decision_function: ClassVar[bool] = False

    def __init__(self, grid: CandidateGrid, output_spec: OutputSpec, reason: str) -> None:
        super().__init__(grid, output_spec, reason)
        self._factories: dict[int, ModelFactory] = {}
        # Load the model's libraries now, so that thread limits apply to them.
        self.get_factory(0)

    def get_factory(self, candidate_index: int) -> ModelFactory:
        if candidate_index not in self._factories:
            self._factories[candidate_index] = ModelFactory.from_grid(self.grid, candidate_index)
        return self._factories[candidate_index]

    def fit(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        sample = prepare_weights(self.grid, sample)
        predictors = [
            self.fit_candidate(index, sample, seed, log) for index in range(len(self.grid))
        ]

        def predict(X: Table, output_spec: OutputSpec = self.output_spec) -> Floats:
            return np.stack([predictor(X, output_spec) for predictor in predictors])

        labels = self.output_spec.labels
        vote_spec = OutputSpec(labels)
        score_spec = OutputSpec(labels, scores=True, decisions=self.uses_decision_function)
        return Fit(
            predict,
            vote=partial(predict, output_spec=vote_spec) if self._needs_votes() else None,
            rank=partial(predict, output_spec=score_spec) if self.computes_scores else None,
        )

    def fit_candidate(
        self, candidate_index: int, sample: Sample, seed: int, log: BlockLog
    ) -> Callable[..., Floats]:
        """Fit one candidate, and return its function `predict(X, output_spec=self.output_spec)`.

        If fitting or predicting fails, `log` records the cause and the predictions are NaN.
        """
        factory = self.get_factory(candidate_index)
        labels = self.output_spec.labels
        if labels is not None and sample.y.min() == sample.y.max():
            log.add_note(ONE_CLASS)
            return lambda X, *_: np.eye(len(labels))[np.full(X.shape[0], sample.y[0])]
        model: Any = None
        try:
            model = factory.fit(sample, self.output_spec, seed, log)
        except ModelError as error:
            log.record_failure(factory.label, str(error))

        def predict(X: Table, output_spec: OutputSpec = self.output_spec) -> Floats:
            try:
                if model is not None:
                    return factory.predict(model, X, sample, output_spec, seed)
            except ModelError as error:
                log.record_failure(factory.label, str(error))
            return np.full((X.shape[0], *self.output_spec.shape), np.nan)

        return predict

    def _needs_votes(self) -> bool:
        """Return whether the predicted classes cannot be derived from predicted probabilities."""
        models = (self.get_factory(index).model for index in range(len(self.grid)))
        return self.output_spec.probabilities and not all(map(is_argmax_classifier, models))


class RankingRefit(Refit):
    """Also provides ranking scores: from `predict_proba`, or else from `decision_function`."""

    computes_scores = True


class DecisionRefit(RankingRefit):
    """Provides ranking scores from `decision_function`, even if there is `predict_proba`."""

    uses_decision_function = True
