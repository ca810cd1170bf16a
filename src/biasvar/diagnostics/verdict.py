"""The verdict: how much of the error is reducible, and which component that is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from biasvar.diagnostics.remedies.ranking import RankedRemedy
from biasvar.metrics.stats.intervals import ErrorComponents, Estimate
from biasvar.results.diagnosis_record import MIN_REDUCIBLE

# The verdict "noise" needs the upper confidence bound of the reducible fraction to be below this.
MAX_NOISE_REDUCIBLE = 0.2
# Without significance, a fault is still named if the gain is at least the first, and the second
# times its interval's lower width. On a few hundred heavy-tailed rows, no gain is significant.
MIN_PROBABLE_GAIN, PROBABLE_FRACTION = 0.15, 0.6
# About the error in the fraction of a gain that is variance. Within it, the training error decides.
VARIANCE_FRACTION_ERROR = 0.17
FAULTS = {"variance": "overfitting", "bias": "underfitting"}


class Verdict(NamedTuple):
    name: str
    # The fraction of the error that a better model removes. None if no other model was evaluated.
    reducible: Estimate | None = None
    # "overfitting", "underfitting" or "miscalibration", if `name` is "variance" or "bias".
    fault: str | None = None

    @classmethod
    def from_name(cls, name: str, reducible: Estimate | None = None) -> Verdict:
        return cls(name, reducible, FAULTS.get(name))


def judge_remedies(
    components: ErrorComponents,
    remedies: Sequence[RankedRemedy],
    blend_variance: float | None,
    train_error: float,
    measure_calibration_gain: Callable[[], float],
) -> Verdict:
    """Return the verdict from at least one evaluated remedy.

    `measure_calibration_gain` returns the fraction of the error that recalibration alone removes.
    """
    gains = [entry.gain for entry in remedies]
    reducible = Estimate(*(max(0.0, *values) for values in zip(*gains, strict=True)))
    if reducible.value < MIN_REDUCIBLE:
        # With a known noise, bias² can be large although no model was found that removes it.
        is_settled = reducible.high < MAX_NOISE_REDUCIBLE and components.find_dominant() != "bias"
        return Verdict("noise" if is_settled else "unclear", reducible)
    best = max(gains)
    is_probable = best.value >= max(MIN_PROBABLE_GAIN, PROBABLE_FRACTION * (best.value - best.low))
    if reducible.low == 0 and not is_probable:
        return Verdict("unclear", reducible)
    error = components.error.value
    # A model that fits its training rows better than the better model predicts is fitting noise.
    fits_noise = train_error < (1 - reducible.value) * error
    min_fraction = 0.5 + (-VARIANCE_FRACTION_ERROR if fits_noise else VARIANCE_FRACTION_ERROR)
    # Fitting noise can also bias the mean fit, as with a rare class, and regularization cures both.
    is_regularized = fits_noise and any(
        entry.remedy.code == "simpler" and entry.gain.value > reducible.value / 2
        for entry in remedies
    )
    if (
        is_regularized
        or _estimate_variance_fraction(components, remedies, blend_variance) > min_fraction
    ):
        return Verdict.from_name("variance", reducible)
    # Where another change to the model does the most, poor calibration is only a symptom.
    # A remedy that was tuned for a metric may do little for the error.
    codes = {
        entry.remedy.code
        for entry in remedies
        if entry.is_improvement and not entry.remedy.is_blend and entry.merit is entry.gain
    }
    if codes <= {"recalibrate"} and measure_calibration_gain() > reducible.value / 2:
        return Verdict("bias", reducible, "miscalibration")
    return Verdict.from_name("bias", reducible)


def judge_blend(components: ErrorComponents, is_reliable: bool) -> Verdict:
    """Return the verdict on the blend itself, than which no better model is known."""
    ceiling = 1 - components.noise.value / components.error.value
    return Verdict("noise" if is_reliable else "unclear", Estimate(0.0, 0.0, max(ceiling, 0.0)))


def _estimate_variance_fraction(
    components: ErrorComponents, remedies: Sequence[RankedRemedy], blend_variance: float | None
) -> float:
    """Return the fraction of the best remedy's gain that is a lower variance."""
    error, variance = components.error.value, components.variance.value
    best = max(remedies, key=lambda entry: entry.gain.value)
    blend_gain = max((entry.gain.value for entry in remedies if entry.remedy.is_blend), default=0)
    if blend_variance is not None and blend_gain > best.gain.value / 2:
        return (variance - blend_variance) / (blend_gain * error)
    # Only the blend's variance is measured, so for a recipe its direction decides.
    return 0.0 if best.remedy.code == "more_flexible" else variance / (best.gain.value * error)
