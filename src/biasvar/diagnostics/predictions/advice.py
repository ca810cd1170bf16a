"""The advice on given predictions: checks, evaluated corrections, and changes to the model."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

from biasvar.diagnostics.advice.messages import CHECK_LEAKAGE, describe_effects
from biasvar.diagnostics.error_analysis.analysis import ErrorAnalysis
from biasvar.diagnostics.predictions.corrections import EvaluatedCorrections
from biasvar.diagnostics.remedies.ranking import MIN_USEFUL_GAIN, RankedRemedy
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.advice_record import Advice, format_gain
from biasvar.results.diagnosis_record import MIN_REDUCIBLE
from biasvar.results.error_patterns import MissedPattern

# By the code of the warning that each resolves.
CHECKS = {
    "in_sample": Advice.from_message(
        "check_in_sample",
        "Check that the model was not trained on these rows. If it was, predict held-out rows, or "
        "use cross_val_predict.",
    ),
    "misaligned": Advice.from_message(
        "check_alignment", "Check that each prediction belongs to its row, and to this target."
    ),
    "leak": CHECK_LEAKAGE,
}
DIAGNOSE_MODEL = Advice.from_message(
    "diagnose_model",
    "If you can refit the model, diagnose it: that measures its variance, tunes it, and forecasts "
    "the gain from more rows.",
)


def build_advice(
    note_codes: Collection[str],
    corrections: EvaluatedCorrections,
    reference_gain: Estimate,
    analysis: ErrorAnalysis,
) -> list[Advice]:
    """`reference_gain` is the gain of a model of the features alone over the predictions."""
    advice = [check for code, check in CHECKS.items() if code in note_codes]
    advice += map(_describe_correction, corrections.recommended)
    if reference_gain.low > 0 and reference_gain.value >= MIN_REDUCIBLE:
        action = "Retrain with another model"
        message = (
            f"{action}: a mix of a linear model and boosting, fitted to these rows without your "
            f"predictions, removes {format_gain(reference_gain)} of the error in cross-validation."
        )
        advice.append(Advice.from_gain("other_model", action, message, reference_gain, tried=True))
    # Miscalibration shows as a pattern along every feature that the model uses.
    if not any(entry.remedy.code == "recalibrate" for entry in corrections.recommended[:1]):
        advice += map(_describe_missed_pattern, (analysis.missed or ())[:1])
    if rows := analysis.few_rows:
        subject = "row that carries" if rows.count == 1 else f"{rows.count:,} rows that carry"
        message = f"Inspect the {subject} {rows.error_share:.0%} of the error."
        advice.append(Advice.from_message("check_rows", message))
    return [*advice, DIAGNOSE_MODEL]


def list_unhelpful(corrections: EvaluatedCorrections) -> Iterator[Advice]:
    for entry in corrections.rejected:
        outcome = "It gained nothing."
        if entry.gain.high < 0:
            outcome = f"It added {-entry.gain.value:.0%} to the error."
        elif entry.gain.value >= MIN_USEFUL_GAIN:
            gain = format_gain(entry.gain)
            outcome = f"It may remove {gain} of the error, but that is not significant."
        yield _build_evaluated_advice(entry, outcome)


def _describe_correction(entry: RankedRemedy) -> Advice:
    outcome = f"In cross-validation, this removes {format_gain(entry.gain)} of the error."
    # Recalibration leaves ranking metrics as they are.
    changed = (e for e in entry.effects if not math.isclose(e.before, e.after, rel_tol=1e-3))
    outcome += describe_effects(replace(entry, effects=tuple(changed)))
    return _build_evaluated_advice(entry, outcome + entry.remedy.detail)


def _build_evaluated_advice(entry: RankedRemedy, outcome: str) -> Advice:
    code, action = entry.remedy.code, entry.remedy.action
    message = f"{action}. {outcome}"
    return Advice.from_gain(code, action, message, entry.gain, tried=True, metrics=entry.effects)


def _describe_missed_pattern(pattern: MissedPattern) -> Advice:
    gain = Estimate(pattern.gain, pattern.gain_low, pattern.gain_high)
    titles = " and ".join(bins.title for bins in pattern.stretches)
    action = f"Retrain with a term for {titles}"
    shape = "a difference between its levels" if pattern.shape == "a difference" else pattern.shape
    message = f"{action}: the model misses {shape}, about {format_gain(gain)} of the error."
    return Advice.from_gain("more_flexible", action, message, gain, tried=False)
