"""The advice for a small design: another curve, more replicates or more precise readings."""

from biasvar.diagnostics.advice import messages
from biasvar.diagnostics.advice.rules import (
    EXPECTED_NOISE_REDUCTION,
    MIN_REPORTED_GAIN,
    Suggestion,
)
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.advice_record import Advice
from biasvar.results.rows import Forecast


def build_design_advice(
    evaluated: Advice | None,
    lack_of_fit_fraction: Estimate | None,
    noise_fraction: float,
    forecast: Forecast,
) -> list[Advice]:
    """Return the `evaluated` advice, if any, and then the forecast advice by priority.

    The fractions are of the error. `lack_of_fit_fraction` is None unless it is significant.
    """
    suggestions = [_suggest_more_replicates(forecast), _suggest_better_measurements(noise_fraction)]
    if lack_of_fit_fraction is not None and evaluated is None:
        suggestions.insert(0, Suggestion(messages.describe_lack_of_fit(lack_of_fit_fraction), 1.0))
    suggestions.sort(key=lambda suggestion: -suggestion.priority)
    reported = [advice for advice, priority in suggestions if priority >= MIN_REPORTED_GAIN]
    if evaluated is not None:
        return [evaluated, *reported]
    return reported or [suggestions[0].advice]


def _suggest_more_replicates(forecast: Forecast) -> Suggestion:
    gain = Estimate(1 - forecast.ratio, 1 - forecast.ratio_high, 1 - forecast.ratio_low)
    return Suggestion(messages.describe_more_replicates(gain), gain.value)


def _suggest_better_measurements(noise_fraction: float) -> Suggestion:
    advice = messages.describe_better_measurements(noise_fraction)
    return Suggestion(advice, EXPECTED_NOISE_REDUCTION * noise_fraction)
