"""The code and the wording of each kind of advice."""

from collections.abc import Sequence
from dataclasses import replace

from biasvar.diagnostics.advice.context import AdviceContext, ModelForecast
from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.ranking import MIN_USEFUL_GAIN, RankedRemedy
from biasvar.metrics.scorers.metric_lookup import DEFAULT_BINARY_METRICS
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.advice_record import Advice, format_gain
from biasvar.results.breakdown_records import NaiveForecast
from biasvar.results.cost_records import COST_METRIC
from biasvar.utils.errors import format_list
from biasvar.utils.option_syntax import format_flag

CHECK_LEAKAGE = Advice.from_message(
    "check_leak", "Check for leakage: every feature must be known before the target is."
)


def describe_improvement(context: AdviceContext, evaluated: RankedRemedy) -> Advice:
    """Return the action of a recommended remedy, with its outcome."""
    remedy, gain = evaluated.remedy, evaluated.gain
    if remedy.is_rule_only:
        effects = describe_effects(evaluated)
        if not evaluated.effects[0].change:
            effects = " It leaves the cost as it is."
        outcome = f"This needs no other change to the model.{effects}"
        return _build_evaluated_advice(evaluated, remedy.action, outcome)
    outcome = f"In cross-validation, this removes {format_gain(gain)} of the error."
    if gain.value < 0:  # it improves the user's metric
        outcome = f"In cross-validation, this adds {-gain.value:.0%} to the error."
    outcome += describe_effects(evaluated)
    if evaluated.merit.low <= 0:
        metric = f" in {context.metric_name}" if context.metric_name else ""
        outcome += f" The gain{metric} is likely, but not significant."
    if remedy.is_blend and evaluated is not context.improvements[0]:
        action = 'The ceiling: the built-in model "blend"'
        outcome += " That is not significantly better than the first remedy."
        return _build_evaluated_advice(evaluated, action, outcome)
    return _build_evaluated_advice(evaluated, remedy.action, outcome + remedy.detail)


def describe_rejection(context: AdviceContext, evaluated: RankedRemedy) -> Advice:
    """Return the action of a remedy that is not recommended, with the reason."""
    remedy, gain = evaluated.remedy, evaluated.gain
    change_count = remedy.recipe.change_count if remedy.recipe else 1
    # A step is compared with the model that it was added to.
    has_recipe = any(e.remedy.recipe and not e.remedy.is_rule_only for e in context.improvements)
    is_added = change_count > 1 or (remedy.window and has_recipe)
    subject = "On top of other changes, it" if remedy.is_step and is_added else "It"
    if not change_count:
        outcome = "None was better than the model as it is."
    elif context.improvements and evaluated.merit.value >= MIN_USEFUL_GAIN:
        outcome = "It was no significant improvement on the first remedy."
    elif context.metric_name:
        outcome = f"{subject} gave no significant gain in {context.metric_name}."
    elif gain.value < -1:
        outcome = f"{subject} made the error {1 - gain.value:.3g} times as large."
    elif gain.high < 0:
        outcome = f"{subject} added {-gain.value:.0%} to the error."
    elif gain.value < MIN_USEFUL_GAIN:
        outcome = f"{subject} gained nothing."
    elif remedy.is_step:
        outcome = f"{subject} gave no consistent gain."
    else:
        outcome = f"It may remove {format_gain(gain)} of the error, but that is not significant."
    if context.metric_name and change_count and not remedy.is_step:
        outcome += describe_effects(evaluated)
    return _build_evaluated_advice(evaluated, remedy.action, outcome)


def describe_effects(evaluated: RankedRemedy) -> str:
    # Beside the cost, the default metrics would only lengthen the message.
    has_cost = any(effect.metric == COST_METRIC for effect in evaluated.effects)
    omitted = DEFAULT_BINARY_METRICS * has_cost
    effects = ", and ".join(e.describe() for e in evaluated.effects if e.metric not in omitted)
    return effects and f" It takes {effects}."


def _build_evaluated_advice(evaluated: RankedRemedy, action: str, outcome: str) -> Advice:
    return Advice.from_gain(
        evaluated.remedy.code,
        action,
        f"{action}. {outcome}",
        evaluated.gain,
        tried=True,
        snippet=_format_snippet(evaluated.remedy),
        metrics=evaluated.effects,
        window=evaluated.remedy.window,
    )


def _format_snippet(remedy: Remedy) -> str | None:
    if not (remedy.recipe and remedy.recipe.change_count):
        return None
    snippet = remedy.recipe.format_snippet()
    if remedy.window:
        snippet += f"\n# Fit it to the rows with a time of {remedy.window.start} or later."
    return snippet


def describe_more_rows(
    context: AdviceContext, option: ModelForecast, gain: Estimate, may_reveal_signal: bool
) -> Advice:
    """Return the advice to collect rows. `option` is the model that would gain `gain`."""
    if context.improvements:
        baseline = "the current error, on top of the best remedy"
    elif option is not context.blend_forecast:
        baseline = "the error"
    elif option.relative_error < 1:
        baseline = "the current error, beyond what the blend would remove now"
    else:
        baseline = "the error, with the blend"
    detail = f"4 times as many are forecast to remove {format_gain(gain)} of {baseline}"
    detail += ", if they come from the same period." if context.is_time_series else "."
    if may_reveal_signal:
        detail += " They could also reveal signal that is now counted as noise."
    action = "Measure more levels of x" if context.has_replicates else "Collect more rows"
    if context.is_sample:
        action = "Use more rows than this sample"
    advice = _build_forecast_advice("more_rows", action, detail, gain)
    follows_blend = option.relative_error < min(context.remedy_error, 1.0)
    return replace(advice, follows_blend=True) if follows_blend else advice


def describe_better_features(noise_fraction: float) -> Advice:
    message = (
        "Find better features, or measure the target more precisely: about "
        f"{noise_fraction:.0%} of the error is noise (irreducible error), which no model of these "
        "features is expected to remove."
    )
    return Advice.from_message("better_columns", message)


def describe_underfitting(bias_fraction: float, gain: Estimate, *, excludes_drift: bool) -> Advice:
    action = "Try a more flexible model, or add nonlinear terms and interactions"
    name = "bias² apart from the drift" if excludes_drift else "bias²"
    detail = f"{name} (underfitting) is about {bias_fraction:.0%} of the error."
    return _build_forecast_advice("more_flexible", action, detail, gain)


def describe_overfitting(variance_fraction: float, gain: Estimate) -> Advice:
    action = "Average several models, or use a simpler model or more regularization"
    detail = f"variance (overfitting) is about {variance_fraction:.0%} of the error."
    return _build_forecast_advice("simpler", action, detail, gain)


def describe_drift(context: AdviceContext) -> Advice:
    # An evaluated window has its own message, whether or not it helped.
    has_window = any(entry.remedy.window for entry in context.remedies)
    message = (
        f"Follow the drift, which makes about {context.drift_fraction:.0%} of the error: refit "
        f"often{'' if has_window else ' on recent rows'}, or add a feature that tracks it, such as "
        "the target's recent mean."
    )
    return Advice.from_message("follow_drift", message)


def describe_lagged_target(forecast: NaiveForecast) -> Advice:
    """Return the advice for a candidate that `forecast` beats."""
    lag = f"{"each group's" if forecast.is_per_group else 'the'} {forecast.source}"
    gain = Estimate(forecast.gain, forecast.gain_low, forecast.gain_high)
    condition = ", if it is known when you predict"
    if forecast.frozen_gain_low > 0 and forecast.gain_low <= 0:
        gain = Estimate(forecast.frozen_gain, forecast.frozen_gain_low, forecast.frozen_gain_high)
        condition = ""
    message = (
        f"Add a lagged target as a feature, or predict the change from it: repeating {lag} removes "
        f"{format_gain(gain)} of this model's error{condition}."
    )
    return Advice.from_message("lag_target", message)


def describe_missing_check(missing_flags: str) -> Advice:
    message = f"Check whether those values mean missing. If so, run again with {missing_flags}."
    return Advice.from_message("check_missing", message)


def describe_column_check(names: Sequence[str]) -> Advice:
    message = (
        f"Say what {format_list(names)} is: {format_flag('exclude', *names)} for a row number, or "
        "name it in --features for a measurement."
    )
    return Advice.from_message("check_columns", message)


def describe_alternative_curve(label: str, gain: Estimate) -> Advice:
    action = f"Fit {'a polynomial of' if label.startswith('degree') else 'the law'} {label}"
    message = f"{action}. In cross-validation, this removes {format_gain(gain)} of the error."
    return Advice.from_gain("more_flexible", action, message, gain, tried=True)


def describe_lack_of_fit(gain: Estimate) -> Advice:
    detail = (
        f"{format_gain(gain)} of the error is lack of fit. If no other curve suits, prepare each "
        "replicate separately."
    )
    action = "Find what makes the levels miss the curve"
    return _build_forecast_advice("more_flexible", action, detail, gain)


def describe_more_replicates(gain: Estimate) -> Advice:
    detail = f"4 times as many are forecast to remove {format_gain(gain)} of the error."
    return _build_forecast_advice("more_rows", "Measure more replicates", detail, gain)


def describe_better_measurements(noise_fraction: float) -> Advice:
    message = (
        "Measure more precisely, or average several readings of each sample: about "
        f"{noise_fraction:.0%} of the error is the scatter of a single reading."
    )
    return Advice.from_message("better_columns", message)


def _build_forecast_advice(code: str, action: str, detail: str, gain: Estimate) -> Advice:
    return Advice.from_gain(code, action, f"{action}: {detail}", gain, tried=False)
