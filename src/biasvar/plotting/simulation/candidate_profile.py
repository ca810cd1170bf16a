"""One candidate of a result that has its components at each test point."""

from dataclasses import dataclass

from biasvar.results.base import AnyResult
from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.lab_record import LabRecord
from biasvar.results.profile_record import ModelProfile, Profile
from biasvar.results.rows import MIN_RELEVANT_BIAS_FRACTION


@dataclass(frozen=True, eq=False)
class CandidateProfile:
    result: AnyResult
    profile: Profile
    label: str
    lowest_error_label: str

    @classmethod
    def from_result(cls, result: AnyResult, label: str | None = None) -> CandidateProfile | None:
        """Return None if `result` has no profile. `label` defaults to the lowest error's."""
        profile = result.profile if isinstance(result, DecompositionRecord | LabRecord) else None
        if profile is None:
            return None
        lowest = min(profile.models, key=lambda name: profile.models[name].parts.total)
        return cls(result, profile, label or lowest, lowest)

    @property
    def model(self) -> ModelProfile:
        return self.profile.models[self.label]

    @property
    def min_error(self) -> float:
        return self.profile.models[self.lowest_error_label].parts.total

    @property
    def is_unresolved(self) -> bool:
        """Whether the interval of its bias² includes both 0 and a value large enough to matter."""
        upper_bound = self.model.bias_sq_below or 0
        is_relevant = upper_bound > MIN_RELEVANT_BIAS_FRACTION * self.min_error
        return is_relevant or self.label in self.result.unresolved_models
