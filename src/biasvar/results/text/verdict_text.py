"""The paragraph that states a diagnosis's verdict. Its first sentence is the headline."""

from collections.abc import Sequence

from biasvar.data.columns.missing_codes import format_missing_code
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.advice_record import format_gain
from biasvar.results.base import TIME_LIMIT_CODE
from biasvar.results.diagnosis_record import MIN_REDUCIBLE, DetectedCode, DiagnosisRecord
from biasvar.results.formatting import format_number, unify_notation
from biasvar.utils.errors import format_list

FAULT_NAMES = {"miscalibration": "suffering from miscalibration"}
NEXT_STEPS = {
    "lag_target": "Next, add a lagged target as a feature.",
    "more_rows": "Next, collect more rows.",
    "better_columns": "Next, look for better features.",
}
# Where no other model was evaluated, the verdict is the largest component of the whole error.
COMPONENT_VERDICTS = {
    "bias": "Bias limits this model (underfitting): it misses structure in these features.",
    "variance": (
        "Variance limits this model (overfitting): its fit changes too much with the training set."
    ),
    "noise": (
        "Noise limits this model: most of its error is irreducible, as these features cannot "
        "predict it."
    ),
    "unclear": (
        "It is unclear what limits this model: the largest components' confidence intervals "
        "overlap."
    ),
}
CAUSE_NAMES = {
    "bias_sq": "bias (underfitting)",
    "variance": "variance (overfitting)",
    "noise": "noise",
}


def describe_verdict(record: DiagnosisRecord) -> str:
    if record.without_codes:
        return (
            f"What limits this model is unknown while {format_codes(record.without_codes.codes)} "
            "may be a missing-value code. The result without it is below."
        )
    sentences = [_describe_finding(record), *_describe_train_error(record)]
    if record.by and record.unhelpful and not any(advice.tried for advice in record.advice):
        sentences.append(f"No remedy improved {record.by}, so the returned model is unchanged.")
    if columns := record.run.doubtful_columns:
        question = f"whether {format_list(columns)} is a measurement or a row number"
        if record.verdict == "unclear":
            return f"What limits this model depends on {question}."
        sentences.append(f"The verdict may depend on {question}.")
    return " ".join(sentences)


def format_codes(codes: Sequence[DetectedCode]) -> str:
    return format_list(dict.fromkeys(format_missing_code(code.value) for code in codes))


def _describe_finding(record: DiagnosisRecord) -> str:
    has_drift = _has_note(record, "drift") or bool(record.drift)
    if record.verdict == "bias" and has_drift:
        return "Bias limits this model, and that includes a drift which it does not follow."
    if record.reducible is None:
        if record.verdict == "unclear":
            return _describe_unclear_components(record)
        return COMPONENT_VERDICTS[record.verdict]
    bounds = record.reducible_low or 0.0, record.reducible_high or 0.0
    reducible = format_gain(Estimate(record.reducible, *bounds))
    amount = f"With today's rows and features, a better model removes {reducible} of its error"
    if record.fault:
        fault = FAULT_NAMES.get(record.fault, record.fault)
        return f"This model is {'' if record.reducible_low else 'probably '}{fault}. {amount}."
    if not record.reducible:
        amount = "With today's rows and features, no other model that was evaluated does better"
    if record.verdict == "noise":
        steps = (NEXT_STEPS[advice.code] for advice in record.advice if advice.code in NEXT_STEPS)
        # With costs, the next step is the decision rule, which is highlighted separately.
        step = "" if record.costs and record.best_remedy else next(steps, "")
        return f"Little of this model's error is reducible. {amount}. {step}".rstrip()
    if has_drift:
        return f"This model lags behind a drift. {amount}."
    reason = "a larger gain cannot be excluded"
    if record.reducible >= MIN_REDUCIBLE:
        reason = "that is not significant"
    elif _has_note(record, TIME_LIMIT_CODE):
        reason = "the time limit cut the search short"
    return f"It is unclear whether this model can be improved. {amount}, but {reason}."


def _describe_train_error(record: DiagnosisRecord) -> list[str]:
    if record.train_error is None:
        return []
    error = record.row(record.best).error
    # Rounding error is no training error.
    train_error = record.train_error if record.train_error > 1e-12 * error else 0.0
    training, validation = unify_notation(format_number(train_error, 3), format_number(error, 3))
    loss_name = record.loss_function.title
    return [f"Its {loss_name} is {training} in training and {validation} in validation."]


def _describe_unclear_components(record: DiagnosisRecord) -> str:
    row = record.row(record.best)
    if _has_note(record, "noise_open") and row.variance < row.error / 2:
        cause = "The sample is too small"
        if _has_note(record, TIME_LIMIT_CODE):
            cause = "The fits that the time limit allowed are too few"
        return f"{cause} to separate bias² (underfitting) from noise."
    if len(components := row.find_dominant_components()) == 2:
        causes = " or ".join(CAUSE_NAMES[key] for key in components)
        return (
            f"It is unclear whether {causes} limits this model: their confidence intervals overlap."
        )
    return COMPONENT_VERDICTS["unclear"]


def _has_note(record: DiagnosisRecord, code: str) -> bool:
    return any(note.code == code for note in record.notes)
