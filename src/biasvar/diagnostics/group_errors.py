"""The out-of-fold error of each group, and the groups that are significantly worse."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from biasvar.data.dataset import Dataset
from biasvar.data.values.operations import factorize, is_integer_valued
from biasvar.diagnostics.subgroup_errors import ScoredRows
from biasvar.metrics.stats.subgroup_means import Subgroups
from biasvar.results.breakdown_records import GroupError, GroupSummary, convert_times, format_time
from biasvar.utils.arrays import Array, Floats, Ints

MAX_LISTED_GROUPS = 10
SIGNIFICANCE_LEVEL = 0.05
# The test caps losses at this quantile, or a few extreme rows would hide every group.
MAX_LOSS_QUANTILE = 0.99
# The arguments at which the moment generating function of the capped losses is evaluated.
_EXPONENTS = np.geomspace(0.01, 30, 24)


@dataclass(frozen=True, eq=False)
class GroupErrors:
    """The errors of all groups, with the labels that only a live result holds."""

    scored: ScoredRows
    subgroups: Subgroups
    # These have one element for each group.
    labels: Array
    first_rows: Ints
    is_worse: Array

    @classmethod
    def from_rows(cls, scored: ScoredRows, data: Dataset) -> GroupErrors | None:
        """Return None unless at least two groups were tested, and some group has several rows."""
        if data.groups is None:
            return None
        rows = scored.predictions.row_indices
        ids, labels = factorize(data.groups[rows])
        if not 1 < len(labels) < len(rows):
            return None
        time = None if data.time is None else data.time[rows]
        subgroups = Subgroups(ids, scored.predictions.effective_weights, time)
        first_rows = rows[np.unique(ids, return_index=True)[1]]
        return cls(
            scored, subgroups, labels, first_rows, _find_worse_groups(scored.losses, subgroups)
        )

    @property
    def has_numeric_labels(self) -> bool:
        return self.labels.dtype.kind == "M" or is_integer_valued(self.labels)

    def format_labels(self, indices: Ints) -> list[str]:
        labels = self.labels[indices]
        if labels.dtype.kind in "fM":
            return [format_time(value) for value in convert_times(labels)]
        return list(map(str, labels.tolist()))

    def select_worst(self) -> Ints:
        """Return the groups with the most error above the overall rate, by descending error."""
        errors, weights = self._compute_errors(), self.subgroups.total_weights
        excess = weights * (errors - np.average(errors, weights=weights))
        indices = np.lexsort((-excess, ~self.is_worse))[:MAX_LISTED_GROUPS]
        return indices[np.argsort(-errors[indices], stable=True)]

    def build_summary(self) -> GroupSummary:
        errors = self._compute_errors()
        return GroupSummary(
            count=len(errors),
            error=float(np.average(errors, weights=self.subgroups.total_weights)),
            median_error=float(np.median(errors)),
            worse_count=int(self.is_worse.sum()),
            worst=tuple(self._build_records(self.select_worst())),
        )

    def to_frame(self) -> pd.DataFrame:
        indices = np.argsort(-self._compute_errors(), stable=True)
        records: list[Any] = self._build_records(indices)
        return pd.DataFrame(records, pd.Index(self.labels[indices], name="group"))

    def _compute_errors(self) -> Floats:
        return self.subgroups.compute_means(self.scored.losses)

    def _build_records(self, indices: Ints) -> list[GroupError]:
        totals = self._compute_errors() * self.subgroups.total_weights
        fractions = totals / (totals.sum() or 1.0)
        summaries = self.scored.summarize(self.subgroups, indices)
        return [
            GroupError(*summary, float(fractions[index]), bool(self.is_worse[index]))
            for index, summary in zip(indices, summaries, strict=True)
        ]


def _find_worse_groups(losses: Floats, subgroups: Subgroups) -> Array:
    """Return whether each group's mean loss is too high for a random sample of all the losses.

    The p-value is the Chernoff bound, which holds for skewed losses and small groups.
    """
    max_loss = float(np.quantile(losses, MAX_LOSS_QUANTILE)) or float(losses.max()) or 1.0
    capped = np.minimum(losses / max_loss, 1.0)
    means = subgroups.compute_means(capped)
    rates = np.zeros(len(means))
    for exponent in _EXPONENTS:
        cumulant = math.log(np.average(np.exp(exponent * capped), weights=subgroups.weights))
        rates = np.maximum(rates, exponent * means - cumulant)
    threshold = math.log(len(means) / SIGNIFICANCE_LEVEL)
    return np.asarray(rates * subgroups.count_independent_rows(capped) > threshold)
