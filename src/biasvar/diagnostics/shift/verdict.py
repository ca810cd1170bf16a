"""The verdict of a shift diagnosis: whether the error rose, and the main cause if it did."""

from collections.abc import Mapping
from dataclasses import dataclass

from biasvar.metrics.stats.influence import Statistic, TwoSampleDesign
from biasvar.metrics.stats.intervals import Z_95
from biasvar.results.shift_record import MIN_INCREASE

# An alarm needs one of two tests, of the plain and the clipped losses, to reach this z-score.
ALARM_Z = 2.3
# A cause that explains less of the increase is not the verdict, even if no other is significant.
MIN_CAUSE_FRACTION = 0.25
# Without an alarm, the verdict is "unclear" if the error could have risen by this fraction.
UNCLEAR_INCREASE = 0.75


@dataclass(frozen=True, eq=False)
class Effect:
    """A change in error, and the same change in the clipped losses, which is easier to detect."""

    plain: Statistic
    clipped: Statistic

    def __add__(self, other: Effect) -> Effect:
        return Effect(self.plain + other.plain, self.clipped + other.clipped)

    def is_significant(self, design: TwoSampleDesign, error: float, min_z: float = Z_95) -> bool:
        """Return whether it is positive beyond doubt, and not negligible beside `error`."""
        z_score = max(map(design.compute_z_score, (self.plain, self.clipped)))
        return self.plain.value > MIN_INCREASE * error and z_score > min_z


def judge_shift(
    design: TwoSampleDesign, error: float, increase: Effect, causes: Mapping[str, Effect]
) -> str:
    """Return the largest significant cause of a significant increase, "none" or "unclear"."""
    significant = {
        name: effect.plain.value
        for name, effect in causes.items()
        if effect.is_significant(design, error)
    }
    # The damage of a broken input is measured on paired rows, so it needs no other evidence.
    if increase.is_significant(design, error, ALARM_Z) or "data_quality" in significant:
        minimum = MIN_CAUSE_FRACTION * increase.plain.value
        causes_by_size = sorted(significant, key=significant.__getitem__, reverse=True)
        return next((name for name in causes_by_size if significant[name] >= minimum), "unclear")
    return (
        "unclear" if design.estimate(increase.clipped).high > UNCLEAR_INCREASE * error else "none"
    )
