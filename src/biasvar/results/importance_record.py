"""The saved importance of a diagnosis's features."""

from biasvar.metrics.stats.intervals import Estimate
from biasvar.utils.record import Record

# Dropping features is free if the rise in error, and its upper bound, are at most these.
MAX_FREE_RISE, MAX_FREE_RISE_HIGH = 0.01, 0.1


class FeatureImportance(Record):
    """The rise in the best candidate's error without `column`, as a fraction of that error."""

    column: str
    importance: float
    importance_low: float
    importance_high: float
    # The feature and its near-duplicates, if it has any. `importance` is then without them all.
    group: tuple[str, ...] | None = None
    # The forecast fraction of the error that filling in its missing values would remove.
    missing_gain: float | None = None

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.importance, self.importance_low, self.importance_high)

    @property
    def is_significant(self) -> bool:
        return self.importance_low > 0

    @property
    def members(self) -> tuple[str, ...]:
        return self.group or (self.column,)

    @property
    def is_first_of_group(self) -> bool:
        return self.column == self.members[0]


class DroppedFeatures(Record):
    """The `rise` in error on `rows` test rows, from refitting the candidate without `columns`."""

    columns: tuple[str, ...]
    rise: float
    rise_low: float
    rise_high: float
    rows: int

    @property
    def is_free(self) -> bool:
        is_small = self.rise <= MAX_FREE_RISE and self.rise_high <= MAX_FREE_RISE_HIGH
        return is_small and self.rise_low <= 0
