"""Values in new rows that are unlike the training table's, and the text that reports them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from biasvar.utils.arrays import Array
from biasvar.utils.errors import format_list

type AnomalyKind = Literal["outside", "implausible", "unseen", "missing", "limited"]
_HEADINGS: dict[AnomalyKind, str] = {
    "outside": "Values outside the training range",
    "implausible": "Values far outside the training range",
    "unseen": "Categories that the training table lacks",
    "missing": "Missing values where the training table had none",
    "limited": "Limited to the target's plausible range",
}
_DESCRIPTIONS: dict[AnomalyKind, str] = {
    "outside": "is outside the training range",
    "implausible": "is far outside the training range",
    "unseen": "is a category that the training table lacks",
    "missing": "is missing",
    "limited": "is limited to the target's plausible range",
}


@dataclass(frozen=True, eq=False)
class Anomaly:
    """The new rows, in `mask`, whose value in `column` is anomalous in the same way."""

    column: str
    kind: AnomalyKind
    mask: Array
    # The nearest training value if there is one, and otherwise the median or the mode.
    replacement: Any

    @property
    def description(self) -> str:
        return f"{self.column} {_DESCRIPTIONS[self.kind]}"


def describe_anomalies(anomalies: Iterable[Anomaly]) -> list[str]:
    """Return a sentence for each kind of anomaly, with column names and counts but no values."""
    counts: dict[AnomalyKind, Counter[str]] = {}
    row_count = 0
    for anomaly in anomalies:
        row_count = len(anomaly.mask)
        counts.setdefault(anomaly.kind, Counter())[anomaly.column] += int(anomaly.mask.sum())
    sentences = []
    for kind, by_column in counts.items():
        items = (f"{name} ({count:,} of {row_count:,} rows)" for name, count in by_column.items())
        sentences.append(f"{_HEADINGS[kind]}: {format_list(items, 30)}.")
    return sentences
