"""The paragraph that answers why a model's error changed on new rows."""

from biasvar.results.formatting import format_percent
from biasvar.results.shift_components import SHIFT_NAMES, list_shift_components
from biasvar.results.shift_record import MIN_INCREASE, SHIFT_COMPONENTS, ShiftRecord
from biasvar.utils.errors import format_list

# A larger increase, as a fraction of the old error, needs an explanation if the verdict is "none".
NOTICEABLE_INCREASE = 0.15
# A further cause is named if it explains this fraction of the increase.
MIN_NAMED_FRACTION = 0.2
MAX_NAMED_COLUMNS = 3


def describe_shift_verdict(record: ShiftRecord) -> str:
    """Return the answer in one sentence, followed by the sentences that qualify it."""
    if record.verdict == "none":
        return _describe_no_shift(record)
    if record.verdict == "unclear":
        return _describe_unclear_cause(record)
    rise = "rose" if record.has_new_targets else "is expected to rise"
    cause, detail = _describe_cause(record)
    answer = f"The error {rise} because {cause}."
    if _has_no_overlap(record) and record.verdict != "data_quality":  # its alert gives the detail
        return f"{answer} With so little overlap, that cannot be separated from the other causes."
    return f"{answer} {detail} {_describe_size(record)}"


def _describe_cause(record: ShiftRecord) -> tuple[str, str]:
    """Return the cause as a clause, and a sentence that explains it."""
    match record.verdict:
        case "covariate_shift":
            return (
                "more of the new rows are hard to predict (covariate shift)",
                "The model already did badly on such rows, but they were less common.",
            )
        case "concept_shift":
            return (
                "the relation between the features and the target changed (concept shift)",
                "The model is worse even on rows whose features resemble the old ones.",
            )
        case "extrapolation":
            return (
                "new rows lie outside the training data (extrapolation)",
                f"Of the new rows, {_format_fraction(record.outside_fraction)} are unlike any that "
                "the model was trained on.",
            )
    columns = [
        feature.column for feature in record.features if feature.kind not in SHIFT_COMPONENTS
    ]
    names = format_list(dict.fromkeys(columns), MAX_NAMED_COLUMNS) or "some features"
    return (
        "inputs are broken (data quality)",
        f"The two tables differ in how they record {names}.",
    )


def _describe_size(record: ShiftRecord) -> str:
    """State how much of the increase the verdict's component, and any other large one, explains."""
    components = list_shift_components(record)
    significant = {each.name: each.estimate.value for each in components if each.estimate.low > 0}
    increase = significant.pop(SHIFT_NAMES[record.verdict], None)
    if increase is None or record.increase_low <= 0:
        if not record.has_new_targets:
            return "Without the new targets, the size of the effect is uncertain."
        return (
            "The effect is significant on typical rows, but its size is uncertain, because the "
            "rows with the largest errors dominate the mean."
        )
    fraction = increase / record.increase
    if fraction < 0.995:
        others = [
            f", and {name} {value / record.increase:.0%}"
            for name, value in significant.items()
            if value >= MIN_NAMED_FRACTION * record.increase
        ]
        return f"That explains {fraction:.0%} of the increase{''.join(others)}."
    offset = ", and the other components offset some of it" * (fraction > 1.1)
    return f"That explains all of the increase{offset}."


def _describe_no_shift(record: ShiftRecord) -> str:
    is_measured = record.has_new_targets
    if record.increase_high < 0:
        change = "fell on the new rows" if is_measured else "is expected to fall on the new rows"
        return f"The error {change}. {_describe_offset_components(record)}"
    answer = (
        "The error did not rise significantly."
        if is_measured
        else "The new rows' features give no sign of a higher error."
    )
    if record.increase > NOTICEABLE_INCREASE * record.error:
        if not is_measured:
            return f"{answer} The estimate is higher, but not significantly."
        return (
            f"{answer} The measured increase is within sampling error: a few rows with large "
            "errors can account for it."
        )
    if record.increase_low > 0 and record.increase < MIN_INCREASE * record.error:
        return f"{answer} An increase of under {MIN_INCREASE:.0%} is not reported as a shift."
    return f"{answer} {_describe_offset_components(record)}"


def _describe_offset_components(record: ShiftRecord) -> str:
    """Name the components that raise the error, although their sum does not."""
    names = [
        component.name
        for component in list_shift_components(record)
        if component.estimate.low > MIN_INCREASE * record.error
    ]
    if not names:
        return "No shift was found that makes the model worse."
    return f"The increase from {' and '.join(names)} is offset by the other components."


def _describe_unclear_cause(record: ShiftRecord) -> str:
    reason = (
        "Too few of the new rows are like the old ones to separate the causes."
        if _has_no_overlap(record)
        else "No single cause is significant. More new rows would narrow the intervals."
    )
    if record.increase_low > 0:
        rise = "rose" if record.has_new_targets else "is expected to rise"
        return f"The error {rise}, but the data cannot tell why. {reason}"
    return f"The error may be higher on the new rows, but the data cannot tell. {reason}"


def _has_no_overlap(record: ShiftRecord) -> bool:
    return any(note.code == "no_overlap" for note in record.notes)


def _format_fraction(fraction: float) -> str:
    return "under 1%" if 0 < fraction < 0.005 else format_percent(fraction)
