"""One rule for each kind of advice that is forecast rather than evaluated.

A rule returns a `Suggestion`, or None if it does not apply. To add one, list it in `RULES`.
"""

from collections.abc import Callable
from typing import NamedTuple

from biasvar.diagnostics.advice import messages
from biasvar.diagnostics.advice.context import AdviceContext, ModelForecast
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.advice_record import Advice

# The fraction of each component that its remedy typically removes, where that was not evaluated.
EXPECTED_BIAS_REDUCTION, EXPECTED_VARIANCE_REDUCTION = 0.7, 0.4
# The gain from new features cannot be estimated. They rank as if they removed this much noise.
EXPECTED_NOISE_REDUCTION = 0.12
# Advice that removes a smaller fraction of the error is omitted.
MIN_REPORTED_GAIN = 0.02


class Suggestion(NamedTuple):
    advice: Advice
    # A conservative estimate of the fraction of the error that it removes, by which it is ranked.
    priority: float


def suggest_more_rows(context: AdviceContext) -> Suggestion | None:
    """Suggest 4 times the rows, unless drift causes more error than they would remove."""
    forecasts = filter(None, (context.forecast, context.blend_forecast))
    # The best model changes with the number of rows.
    best = min(forecasts, key=lambda option: option.relative_error * option.forecast.ratio)
    gain = _estimate_gain_from_rows(context, best)
    if context.drift_fraction and gain.low < context.drift_fraction:
        return None
    priority = gain.value / 2 if context.is_time_series else gain.value
    may_reveal_signal = (
        context.is_noise_improving
        and context.components.noise.value > MIN_REPORTED_GAIN * context.error
        and not context.is_time_series
    )
    if may_reveal_signal:
        # New features are expensive, so first check whether more rows get more out of these.
        priority = max(priority, _estimate_gain_from_features(context), MIN_REPORTED_GAIN)
    return Suggestion(messages.describe_more_rows(context, best, gain, may_reveal_signal), priority)


def _estimate_gain_from_rows(context: AdviceContext, option: ModelForecast) -> Estimate:
    """Return the gain from more rows, beyond what a change of model gives at the current size."""
    forecast, relative_error = option
    attainable_error = min(1.0, relative_error, context.remedy_error)
    ratios = (forecast.ratio, forecast.ratio_high, forecast.ratio_low)
    gain = Estimate(*(attainable_error - relative_error * ratio for ratio in ratios))
    return gain.clip_below(0.0, -1.0)


def suggest_better_features(context: AdviceContext) -> Suggestion | None:
    """Suggest new features if noise is a large part of the error."""
    if (priority := _estimate_gain_from_features(context)) < MIN_REPORTED_GAIN / 2:
        return None
    noise_fraction = context.components.noise.value / context.error
    return Suggestion(messages.describe_better_features(noise_fraction), priority)


def _estimate_gain_from_features(context: AdviceContext) -> float:
    if context.is_noise_upper_bound:
        return 0.0
    return EXPECTED_NOISE_REDUCTION * context.components.noise.low / context.error


def suggest_more_flexibility(context: AdviceContext) -> Suggestion | None:
    """Suggest a more flexible model against underfitting."""
    # A more flexible model of the same features does not follow a drift.
    drift_error = context.drift_fraction * context.error
    bias_sq = Estimate(*(max(value - drift_error, 0.0) for value in context.components.bias_sq))
    gain = _scale_to_gain(bias_sq, EXPECTED_BIAS_REDUCTION, context.error)
    if not _should_suggest_change(context, gain, _is_unresolved(context, bias_sq)):
        return None
    advice = messages.describe_underfitting(
        bias_sq.value / context.error, gain, excludes_drift=bool(context.drift_fraction)
    )
    return Suggestion(advice, gain.low)


def suggest_regularization(context: AdviceContext) -> Suggestion | None:
    """Suggest averaging or regularization against overfitting."""
    variance = context.components.variance
    gain = _scale_to_gain(variance, EXPECTED_VARIANCE_REDUCTION, context.error)
    # The blend is already an average.
    is_unresolved = _is_unresolved(context, variance) and not context.is_blend
    if not _should_suggest_change(context, gain, is_unresolved):
        return None
    return Suggestion(messages.describe_overfitting(variance.value / context.error, gain), gain.low)


def _scale_to_gain(component: Estimate, reduction: float, error: float) -> Estimate:
    return Estimate(*(min(max(reduction * value / error, 0.0), 1.0) for value in component))


def _is_unresolved(context: AdviceContext, component: Estimate) -> bool:
    """Return whether `component` is most of the error, and no evaluated remedy reduces it."""
    has_remedy = any(not entry.remedy.is_rule_only for entry in context.improvements)
    return not has_remedy and component.value > context.error / 2


def _should_suggest_change(context: AdviceContext, gain: Estimate, is_unresolved: bool) -> bool:
    """Return whether to suggest a change of model that was not evaluated."""
    if context.is_dominated_by_outliers or context.verdict == "noise":
        return False
    if is_unresolved:
        return True
    remedies = [entry.remedy for entry in context.remedies if not entry.remedy.is_rule_only]
    if context.is_default_model or any(not remedy.is_blend for remedy in remedies):
        return False
    # Beside measured gains, a forecast one is reported only if its lower bound is large enough.
    return (gain.low if remedies else gain.value) >= MIN_REPORTED_GAIN


# Suggestions of equal priority keep this order.
RULES: tuple[Callable[[AdviceContext], Suggestion | None], ...] = (
    suggest_more_rows,
    suggest_better_features,
    suggest_more_flexibility,
    suggest_regularization,
)
