"""The order of a diagnosis's advice."""

from biasvar.diagnostics.advice import messages
from biasvar.diagnostics.advice.context import AdviceContext
from biasvar.diagnostics.advice.rules import MIN_REPORTED_GAIN, RULES
from biasvar.results.advice_record import Advice


def build_advice(context: AdviceContext) -> list[Advice]:
    """Return the evaluated improvements, and then the rules' suggestions by priority."""
    evaluated = [messages.describe_improvement(context, entry) for entry in context.improvements]
    # There is always some advice, however small its gain.
    lagged = _suggest_lagged_target(context)
    has_advice = evaluated or context.drift_fraction or lagged
    suggested = [*lagged, *_rank_suggestions(context, keep_first=not has_advice)]
    if drift_fraction := context.drift_fraction:
        is_largest = all(drift_fraction > (advice.gain or 0.0) for advice in suggested)
        index = 0 if is_largest else len(suggested)
        suggested.insert(index, messages.describe_drift(context))
    return [*evaluated, *suggested]


def list_unhelpful(context: AdviceContext) -> list[Advice]:
    """Return the remedies that were evaluated, and are not recommended."""
    recommended = context.improvements
    return [
        messages.describe_rejection(context, entry)
        for entry in context.remedies
        if entry not in recommended
    ]


def _suggest_lagged_target(context: AdviceContext) -> list[Advice]:
    """Suggest it if a naive forecast beats the candidate, even with the first remedy."""
    forecast = context.better_forecast
    remedy_gain = context.improvements[0].gain.value if context.improvements else 0.0
    if forecast is None or max(forecast.gain, forecast.frozen_gain) <= remedy_gain:
        return []
    return [messages.describe_lagged_target(forecast)]


def _rank_suggestions(context: AdviceContext, keep_first: bool) -> list[Advice]:
    suggestions = [suggestion for rule in RULES if (suggestion := rule(context))]
    suggestions.sort(key=lambda suggestion: -suggestion.priority)
    return [
        advice
        for rank, (advice, priority) in enumerate(suggestions)
        if max(priority, advice.gain or 0.0) >= MIN_REPORTED_GAIN or (keep_first and rank == 0)
    ]
