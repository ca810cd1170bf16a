"""What the search minimizes, and the choice among candidates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from biasvar.diagnostics.remedies.search.candidates import SearchCandidate
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.scoring.responses import select_response
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.utils.arrays import Array, Ints

# Each further change must lower the objective by this fraction.
CHANGE_PENALTY = 0.01
CROSS_FIT_PART_COUNT = 5


@dataclass(frozen=True, eq=False)
class Objective:
    """The loss, or the shortfall of the user's metric from its ideal."""

    loss: Loss
    metrics: MetricSet
    # Whether the predictions' scores are probabilities.
    has_probabilities: bool
    _cache: dict[PredictionSet, float] = field(default_factory=dict)

    def compute_value(self, predictions: PredictionSet) -> float:
        """Return the objective, which is infinite where it is undefined."""
        if (metric := self.metrics.selection_metric) is None:
            losses = predictions.compute_losses(self.loss)
            value = float(np.average(losses, weights=predictions.weights))
        else:
            response = select_response(
                metric, predictions, self.has_probabilities, self.metrics.positive_index
            )
            value = math.nan if response is None else metric.compute_value(response)
            value = metric.compute_shortfall(value)
        return value if math.isfinite(value) else math.inf

    def score_candidate(self, candidate: SearchCandidate, predictions: PredictionSet) -> float:
        value = self.compute_value(predictions)
        return value + CHANGE_PENALTY * candidate.recipe.change_count * min(abs(value), 1e300)

    def score_screening(self, candidate: SearchCandidate) -> float:
        if candidate.screening not in self._cache:
            self._cache[candidate.screening] = self.score_candidate(candidate, candidate.screening)
        return self._cache[candidate.screening]

    def select_finalist(self, candidates: Sequence[SearchCandidate]) -> SearchCandidate:
        """Return the best on all rows, of the candidates that predicted them all."""
        scores = {
            one: self.score_candidate(one, one.complete) for one in candidates if one.complete
        }
        return min(scores, key=scores.__getitem__)

    def cross_fit_choice(
        self, candidates: Sequence[SearchCandidate], best: SearchCandidate
    ) -> PredictionSet:
        """Predict each part of the rows by the candidate that is best on the other parts.

        The best candidate's own predictions would understate its error, as they selected it. The
        screening rows also chose the finalists, so there every candidate competes.
        """
        assert best.complete is not None
        parts = assign_parts(best.complete)
        screening_count = len(best.screening)
        is_screening = np.arange(len(parts)) < screening_count
        finalists = {one: one.complete for one in candidates if one.complete}
        pieces = self._predict_parts(finalists, parts, ~is_screening)
        # Features that were derived from the screening rows cannot be tested on them.
        if not best.recipe.reads_screening_rows:
            screened = {c: c.screening for c in candidates if not c.recipe.reads_screening_rows}
            all_rows = is_screening[:screening_count]
            pieces += self._predict_parts(screened, parts[:screening_count], all_rows)
        return PredictionSet.concatenate(pieces)

    def _predict_parts(
        self, predictions: dict[SearchCandidate, PredictionSet], parts: Ints, is_requested: Array
    ) -> list[PredictionSet]:
        def build_scorer(rows: Array) -> Callable[[SearchCandidate], float]:
            return lambda one: self.score_candidate(one, predictions[one].take(rows))

        pieces = []
        for part in np.unique(parts[is_requested]):
            # With a single part, no other rows can choose, so the original model remains.
            others = parts != part
            choice = (
                min(predictions, key=build_scorer(others))
                if others.any()
                else next(iter(predictions))
            )
            pieces.append(predictions[choice].take(is_requested & ~others))
        return pieces


def assign_parts(predictions: PredictionSet) -> Ints:
    """Divide the rows into parts for cross-fitting. No group is divided."""
    return predictions.group_ids % CROSS_FIT_PART_COUNT
