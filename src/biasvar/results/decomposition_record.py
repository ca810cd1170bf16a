"""The saved contents of a decomposition of the error into bias², variance and noise."""

from dataclasses import dataclass, field
from typing import Literal

from biasvar.models.curves.inference.lack_of_fit import LackOfFit
from biasvar.results.base import ALWAYS_SAVED, ResultRecord
from biasvar.results.profile_record import Profile
from biasvar.results.rows import ComponentsRow

NoiseSource = Literal["truth", "given", "repeats", "estimated", "unknown"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DecompositionRecord(ResultRecord[ComponentsRow]):
    kind = "Decomposition"

    rows: tuple[ComponentsRow, ...]
    noise_source: NoiseSource
    profile: Profile | None = field(default=None, metadata=ALWAYS_SAVED)
    # The test of the primary model, if it is a curve on a small design.
    lack_of_fit: LackOfFit | None = None
