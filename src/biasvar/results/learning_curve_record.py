"""The saved contents of a learning curve."""

from dataclasses import dataclass

from biasvar.results.base import ResultRecord
from biasvar.results.decomposition_record import NoiseSource
from biasvar.results.rows import Forecast, LearningCurveRow


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LearningCurveRecord(ResultRecord[LearningCurveRow]):
    kind = "LearningCurve"

    rows: tuple[LearningCurveRow, ...]
    forecast: tuple[Forecast, ...]
    noise_source: NoiseSource
