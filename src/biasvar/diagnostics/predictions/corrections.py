"""Evaluating the corrections of given predictions, and the advice that reports them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from biasvar.diagnostics.predictions.correction_models import FULL_CORRECTION, RECALIBRATION
from biasvar.diagnostics.predictions.cross_fitting import CrossFittedModels
from biasvar.diagnostics.predictions.scoring import compute_means
from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.ranking import RankedRemedy, RemedyRanker
from biasvar.diagnostics.remedies.search.calibration import describe_miscalibration
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.formatting import format_number

# By advice code, the models that each correction combines.
CORRECTION_MODELS = {"recalibrate": RECALIBRATION, "correct": FULL_CORRECTION}
# Recalibration needs no features, so it leads if it has this fraction of the other's gain.
MIN_RECALIBRATION_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class EvaluatedCorrections:
    # The significant improvements, in the recommended order, and the other corrections.
    recommended: Sequence[RankedRemedy]
    rejected: Sequence[RankedRemedy]

    @property
    def reducible(self) -> Estimate:
        gains = (entry.gain for entry in (*self.recommended, *self.rejected))
        return Estimate(*(max(0.0, *values) for values in zip(*gains, strict=True)))


def evaluate_corrections(
    cross_fitted: CrossFittedModels, metrics: MetricSet, has_probabilities: bool
) -> EvaluatedCorrections:
    given, loss = cross_fitted.get_original(), cross_fitted.data.loss

    def build_remedy(code: str, action: str, detail: str = "") -> Remedy:
        corrected = cross_fitted.combine_models(CORRECTION_MODELS[code])
        return Remedy(
            code, action, OutOfFoldLosses.from_predictions(corrected, loss), detail=detail
        )

    remedies = [build_remedy("correct", "Correct the predictions from the features")]
    if given.labels is None:
        detail = _describe_calibration_line(given)
        remedies.append(build_remedy("recalibrate", "Recalibrate the predictions", detail))
    elif has_probabilities:
        detail = f" The probabilities are {describe_miscalibration(given)}."
        remedies.append(build_remedy("recalibrate", "Recalibrate the probabilities", detail))
    original = OutOfFoldLosses.from_predictions(given, loss)
    ranker = RemedyRanker(original, partial(compute_means, given), metrics, has_probabilities)
    ranked = [entry for remedy in remedies for entry in ranker.rank_remedies([remedy])]

    def get_priority(entry: RankedRemedy) -> float:
        is_simple = entry.remedy.code == "recalibrate"
        return entry.gain.value / (MIN_RECALIBRATION_FRACTION if is_simple else 1)

    ranked.sort(key=get_priority, reverse=True)
    recommended = [entry for entry in ranked if entry.is_improvement]
    return EvaluatedCorrections(recommended, [e for e in ranked if not e.is_improvement])


def _describe_calibration_line(predictions: PredictionSet) -> str:
    """Return a sentence with the least-squares line of the target on the predictions."""
    predicted, actual = predictions.y_pred, predictions.y_true
    means = np.average([predicted, actual], axis=1, weights=predictions.weights)
    (variance, covariance), _ = np.cov(predicted, actual, aweights=predictions.weights)
    direction = "low" if means[1] > means[0] else "high"
    sentence = f" On average they are {format_number(abs(means[1] - means[0]), 2)} too {direction}"
    if np.ptp(predicted):
        slope = format_number(covariance / variance, 3)
        sentence += f", and the target changes by {slope} for each unit that they do"
    return f"{sentence}."
