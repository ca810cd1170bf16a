"""The interface that every method of decomposing a table's error implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from biasvar.evaluation.full_fits import FullFits
from biasvar.evaluation.prediction_store import PredictionStore
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.metrics.stats.intervals import ErrorComponents
from biasvar.metrics.stats.one_standard_error import Choice
from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.rows import Forecast, LearningCurveRow


@dataclass(frozen=True, eq=False)
class TableDecomposition(ABC):
    """Each candidate's error on one table, as bias², variance and noise.

    `decompose_table` chooses the implementation.
    """

    comparison: TableComparison

    @property
    @abstractmethod
    def components(self) -> Mapping[str, ErrorComponents]:
        """By label, in the candidates' order. Candidates that failed are omitted."""

    @property
    @abstractmethod
    def full_fits(self) -> FullFits | None:
        """The candidates fitted to all rows, or None if a result has no use for them."""

    @abstractmethod
    def select_best(self) -> Choice:
        """Select the simplest candidate that ties with the lowest error."""

    @abstractmethod
    def forecast(self, label: str) -> Iterator[Forecast]:
        """Forecast the candidate's error at each of `FORECAST_FACTORS` times the rows."""

    @abstractmethod
    def build_curve(self, label: str) -> Iterator[LearningCurveRow]:
        """Yield the candidate's components at about a quarter, half and all of the rows."""

    @abstractmethod
    def build_predictions(self) -> PredictionStore:
        """Return the out-of-fold predictions, with each row's variance."""

    @abstractmethod
    def build_record(self, entry_point: str) -> DecompositionRecord:
        """Return the components, metrics and notes in the form that results save."""
