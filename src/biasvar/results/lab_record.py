"""The saved contents of a lab's result."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from biasvar.results.base import ALWAYS_SAVED, ResultRecord
from biasvar.results.profile_record import Points, Profile
from biasvar.results.rows import ComponentsRow
from biasvar.utils.arrays import Floats
from biasvar.utils.record import Record


class SampleSizeRow(Record):
    """The cross-validation loss of the degree `value` at one sample size, in the k-fold lab."""

    model: str
    value: int
    n_samples: int
    # These three are from the first run. `best` marks the simplest degree tied with the lowest.
    error: float
    lowest: bool
    best: bool
    # The medians, over all runs, of the cross-validation loss and of the training loss.
    typical_error: float | None = None
    train_error: float | None = None


class IdentityRow(Record):
    """Both sides of an identity in the slope lab, each with its Monte Carlo standard error."""

    identity: str
    left_name: str
    right_name: str
    left: float
    left_error: float
    right: float
    right_error: float


class SlopeVarianceRow(Record):
    """The variance of the fitted slope over `n_rounds` training sets of `m` samples."""

    m: int
    n_rounds: int
    variance: float
    standard_error: float
    exact: float


class SlopeDistribution(Record):
    """How the fitted slope varies between training sets, in the slope lab."""

    theta: float
    m: int
    mean: float
    # The slopes of a few training sets, and the first samples of the first of them.
    slopes: Floats
    sample: Points
    # A histogram of all rounds. The fractions sum to less than 1 if slopes lie beyond the edges.
    bin_edges: Floats
    bin_fractions: Floats
    variances: tuple[SlopeVarianceRow, ...]


class LabSettings(Record):
    n_rounds: int
    noise_std: float
    # These two are set in the k-fold lab, whose profile has its own number of rounds.
    folds: int | None = None
    profile_rounds: int | None = None


class LabTable(Record):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    # The index of the highlighted row.
    marked: int | None = None


type LabRow = ComponentsRow | SampleSizeRow | IdentityRow


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabRecord(ResultRecord[LabRow]):
    kind = "Lab"

    rows: tuple[LabRow, ...]
    # "tradeoff", "kfold" or "slope".
    name: str
    conclusions: tuple[str, ...]
    tables: tuple[LabTable, ...]
    profile: Profile | None = field(default=None, metadata=ALWAYS_SAVED)
    # A lab saved before version 0.3 has neither of these.
    settings: LabSettings | None = None
    slope_distribution: SlopeDistribution | None = None

    @property
    def primary_model(self) -> str:
        """The degree with the lowest error in the trade-off lab. It is empty in the others."""
        return super().primary_model if self.get_rows_of_type(ComponentsRow) else ""

    @property
    def profile_size(self) -> int:
        """The number of samples in each training set of `profile`."""
        sizes = [row.n_samples for row in self.get_rows_of_type(SampleSizeRow)]
        return min(sizes) if sizes else int(self.rows[0]["n_train"])
