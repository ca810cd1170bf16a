"""The part of a diagnosis that depends on the method of decomposition."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from biasvar.diagnostics.error_analysis.analysis import ErrorAnalysis
from biasvar.diagnostics.remedies.ranking import RankedRemedy
from biasvar.diagnostics.verdict import Verdict
from biasvar.evaluation.final_estimator.final_fit import FinalFit
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.advice_record import Advice
from biasvar.results.breakdown_records import NaiveForecast
from biasvar.results.cost_records import CostSummary
from biasvar.results.findings_record import BaselineGain


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """What limits the best candidate, and what to do about it."""

    verdict: Verdict
    advice: Sequence[Advice]
    baseline_gain: BaselineGain
    # Fits the model that the diagnosis returns.
    final_fit: FinalFit
    # Fits the best candidate with its own remedy, if `final_fit` is another model.
    tuned_fit: FinalFit | None = None
    # As `rank_remedies` orders them.
    remedies: Sequence[RankedRemedy] = ()
    unhelpful: Sequence[Advice] = ()
    train_error: float | None = None
    error_analysis: ErrorAnalysis = field(default_factory=ErrorAnalysis)
    # With `time`: the part of bias² that is due to drift, and the naive forecasts.
    drift: Estimate | None = None
    naive: tuple[NaiveForecast, ...] | None = None
    # With `costs`: what the decisions cost and, for two classes, the returned model's threshold.
    costs: CostSummary | None = None
    threshold: Estimate | None = None

    def get_remedy_predictions(self) -> PredictionSet | None:
        """Return the out-of-fold predictions of the remedy that `final_fit` applies, if any."""
        improvements = (entry.remedy for entry in self.remedies if entry.is_improvement)
        return next((remedy.out_of_fold.get_predictions() for remedy in improvements), None)
