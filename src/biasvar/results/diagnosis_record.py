"""The saved contents of a diagnosis."""

from dataclasses import dataclass, field

from biasvar.results.advice_record import Advice, MetricEffect
from biasvar.results.base import ALWAYS_SAVED
from biasvar.results.breakdown_records import GroupSummary, NaiveForecast, Period
from biasvar.results.cost_records import CostSummary
from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.findings_record import FindingsRecord
from biasvar.results.importance_record import DroppedFeatures, FeatureImportance
from biasvar.results.rows import ComponentsRow, Forecast, LearningCurveRow
from biasvar.utils.record import Record

# A model with a smaller reducible fraction of its error is neither overfitting nor underfitting.
MIN_REDUCIBLE = 0.05
# The smallest forecast gain that is highlighted, if its confidence interval excludes 0.
MIN_HEADLINE_GAIN = 0.05


class ColumnTreatment(Record):
    """The inferred role of an input column, and how it was encoded or why it was left out."""

    name: str
    role: str
    treatment: str


class DetectedCode(Record):
    """A likely missing-value code, such as -999, and the number of rows that hold it."""

    column: str
    value: float
    rows: int


class WithoutLeak(Record):
    """A second diagnosis, without the features that are suspected of leakage."""

    columns: tuple[str, ...]
    diagnosis: DiagnosisRecord


class WithoutCodes(Record):
    """A second diagnosis, with the likely missing-value codes read as missing."""

    codes: tuple[DetectedCode, ...]
    diagnosis: DiagnosisRecord


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiagnosisRecord(FindingsRecord[ComponentsRow], DecompositionRecord):
    kind = "Diagnosis"

    best: str
    tied: tuple[str, ...]
    # One standard error from the best score. A candidate with a worse score is not tied.
    tie_threshold: float | None = None
    verdict: str
    # "overfitting", "underfitting" or "miscalibration", if the verdict is "variance" or "bias".
    fault: str | None = None
    # The best candidate's error on its training rows. None for the blend.
    train_error: float | None = None
    # The name of the metric that ranks the candidates and remedies, if the loss does not.
    by: str | None = None
    # With `costs` and two classes: the returned model's threshold on its positive probability.
    threshold: float | None = None
    threshold_low: float | None = None
    threshold_high: float | None = None
    costs: CostSummary | None = None
    forecast: tuple[Forecast, ...]
    # Each candidate's error and variance at a quarter, a half and all of the rows.
    curve: tuple[LearningCurveRow, ...]
    columns: tuple[ColumnTreatment, ...]
    # With `time`: the part of the best candidate's bias² that is due to drift.
    drift: float | None = None
    drift_low: float | None = None
    drift_high: float | None = None
    periods: tuple[Period, ...] | None = None
    naive: tuple[NaiveForecast, ...] | None = None
    by_group: GroupSummary | None = None
    # In classification, the class whose residual `periods` and `by_group` hold.
    residual_class: str | None = None
    # The largest first.
    importance: tuple[FeatureImportance, ...] | None = None
    # The refit without the features that seem to add nothing.
    without_features: DroppedFeatures | None = None
    # If both are set, they hold the same diagnosis.
    without_leak: WithoutLeak | None = field(default=None, metadata=ALWAYS_SAVED)
    without_codes: WithoutCodes | None = None

    @property
    def primary_model(self) -> str:
        return self.best

    @property
    def best_remedy(self) -> Advice | None:
        """The first advice, if its gain is clear enough to highlight."""
        if not self.advice or (first := self.advice[0]).gain is None:
            return None
        is_significant = (first.gain_low or 0.0) > 0
        if effect := first.get_effect(self.by):
            is_significant = effect.change_low * effect.change_high > 0
        if self.costs and first.tried:
            return first if self.costs.saving > 0 else None
        if first.tried:  # a fault is itself evidence that the model can be improved
            return first if is_significant or self.fault else None
        return first if is_significant and first.gain >= MIN_HEADLINE_GAIN else None

    @property
    def ranking_effect(self) -> MetricEffect | None:
        """The highlighted remedy's effect on the metric `by`, if there are both."""
        return self.best_remedy.get_effect(self.by) if self.best_remedy else None

    @property
    def remedy_error_ratio(self) -> float:
        """The error of the returned model, which has the first remedy, over that of `best`."""
        return 1 - next((advice.gain or 0.0 for advice in self.advice if advice.tried), 0.0)

    @property
    def residual_title(self) -> str:
        label = self.residual_class
        return "actual − predicted" if label is None else f"actual − p({label})"

    def get_cleaned(self) -> DiagnosisRecord | None:
        """Return the second diagnosis, without leakage and missing-value codes, if there is one."""
        rerun = self.without_leak or self.without_codes
        return rerun.diagnosis if rerun else None

    def name_worst_groups(self, *, for_saving: bool) -> list[str]:
        """Return a name for each of `by_group.worst`. A record has no labels, so it gives ranks."""
        return [f"rank {i + 1}" for i in range(len(self.by_group.worst if self.by_group else ()))]
