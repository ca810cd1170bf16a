"""The measurements of the best candidate that the advice rules read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from biasvar.diagnostics.remedies.ranking import RankedRemedy
from biasvar.metrics.stats.intervals import ErrorComponents
from biasvar.results.breakdown_records import NaiveForecast
from biasvar.results.rows import Forecast


class ModelForecast(NamedTuple):
    """A model's forecast for 4 times the rows, and its current error over the best candidate's."""

    forecast: Forecast
    relative_error: float = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class AdviceContext:
    components: ErrorComponents
    forecast: ModelForecast
    # Of the blend, if it is not the best candidate and was fitted to as many rows.
    blend_forecast: ModelForecast | None = None
    # As `rank_remedies` orders them, with the recommended ones first.
    remedies: Sequence[RankedRemedy] = ()
    verdict: str = "unclear"
    # The name of the metric by which the remedies are ranked, if the loss is not.
    metric_name: str | None = None
    # The fraction of the error that is due to drift.
    drift_fraction: float = 0.0
    # The best of the naive forecasts that significantly beat the candidate.
    better_forecast: NaiveForecast | None = None
    # Whether the noise estimate is only an upper bound.
    is_noise_upper_bound: bool = False
    # Whether the error of the models that estimate the noise still falls with more rows.
    is_noise_improving: bool = False
    is_time_series: bool = False
    # Whether the rows are replicates at a few levels of x.
    has_replicates: bool = False
    # Whether a time limit left out some of the table's rows.
    is_sample: bool = False
    # Whether the candidate is one of the default models, and whether it is their blend.
    is_default_model: bool = False
    is_blend: bool = False
    # Whether most of the error is in rows that every model misses, which are no sign of bias.
    is_dominated_by_outliers: bool = False

    @property
    def error(self) -> float:
        """The candidate's error, as a non-zero denominator."""
        return self.components.error.value or 1.0

    @property
    def remedy_error(self) -> float:
        """The error with the first recommended remedy, over the candidate's."""
        return 1 - self.improvements[0].gain.value if self.improvements else 1.0

    @property
    def improvements(self) -> list[RankedRemedy]:
        """The remedies to recommend. The blend is one only if it does better than the first."""
        entries = [entry for entry in self.remedies if entry.is_improvement]
        return [
            entry
            for entry in entries
            if not entry.remedy.is_blend or entry.merit.value >= entries[0].merit.value
        ]
