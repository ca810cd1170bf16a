"""How the one-standard-error rule ranked the candidates of a selection or a diagnosis."""

from dataclasses import dataclass

from biasvar.results.base import AnyResult
from biasvar.results.cost_records import COST_METRIC
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.validation_record import SelectionRecord


@dataclass(frozen=True)
class CandidateRanking:
    # The key of the score that ranks the rows: "error", or the name of a metric.
    key: str
    best: str
    tied: tuple[str, ...]
    # The label with the best score, which `best` need not have.
    top: str
    # One standard error from the score of `top`. Diagnoses saved before version 0.3 have none.
    threshold: float | None

    @classmethod
    def from_result(cls, result: AnyResult) -> CandidateRanking | None:
        """Return None if `result` does not select a candidate."""
        if not isinstance(result, SelectionRecord | DiagnosisRecord):
            return None
        # Costs rank a diagnosis's remedies, but not its candidates.
        key = result.by if result.by and result.by != COST_METRIC else "error"
        threshold = result.tie_threshold
        scores = {row.model: row[key] for row in result.rows if row.model in result.tied}
        labels = [result.best, *scores]  # among equal scores, `best` comes first
        if key == "error":
            top = min(labels, key=scores.__getitem__)
        elif threshold is None:
            top = result.best
        else:  # a metric may be better high or low, but all tied scores are on its better side
            top = max(labels, key=lambda label: abs(scores[label] - threshold))
        return cls(key, result.best, result.tied, top, threshold)

    @property
    def has_ties(self) -> bool:
        return len(self.tied) > 1

    @property
    def top_name(self) -> str:
        """What legends and tables call the candidate `top`."""
        return "lowest" if self.key == "error" else "top score"

    @property
    def top_score_name(self) -> str:
        """What sentences call the score of `top`."""
        return "lowest error" if self.key == "error" else f"top {self.key}"

    def get_status(self, label: str) -> str:
        """Return "best", `top_name` or "tied", or "" for a candidate that is not tied."""
        if label == self.best:
            return "best"
        if label == self.top:
            return self.top_name
        return "tied" if label in self.tied else ""
