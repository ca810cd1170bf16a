"""The section of a diagnosis on the importance of the features."""

from collections.abc import Sequence

from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.formatting import TextTable
from biasvar.results.importance_record import DroppedFeatures, FeatureImportance
from biasvar.results.text.breakdown_text import Breakdown
from biasvar.utils.errors import format_list

MAX_PRINTED_GROUPS, MAX_SAVED_GROUPS, MAX_LISTED_GROUPS = 10, 100, 3
# Of a group's features: in its label, and in the sentence that lists the groups.
MAX_NAMED_MEMBERS, MAX_LISTED_MEMBERS = 3, 10


def list_groups(record: DiagnosisRecord) -> list[FeatureImportance]:
    """Return one entry for each group of near-duplicates, or none if X has a single feature."""
    entries = record.importance or ()
    return [entry for entry in entries if entry.is_first_of_group] if len(entries) > 1 else []


def build_importance_section(record: DiagnosisRecord, *, for_saving: bool) -> list[Breakdown]:
    """Return the section, if `record` has one. With `for_saving`, its table is longer."""
    if not (entries := list_groups(record)):
        return []
    sentences = [_describe_ranking(entries)]
    if groups := [format_group(entry, MAX_LISTED_MEMBERS) for entry in entries if entry.group]:
        sentences.append(
            "Near-duplicates stand in for each other, so they are dropped together: "
            f"{format_list(groups, MAX_LISTED_GROUPS)}."
        )
    if harmful := [format_group(entry) for entry in entries if entry.importance_high < 0]:
        sentences.append(f"The model may do better without {format_list(harmful)}.")
    if (dropped := record.without_features) and not dropped.is_free:
        sentences.append(
            f"It may not be safe to drop {format_list(dropped.columns)} all at once. "
            f"{describe_refit(dropped)}"
        )
    displayed = entries[: MAX_SAVED_GROUPS if for_saving else MAX_PRINTED_GROUPS]
    title = "Estimated rise in error without each feature, with 95% confidence intervals"
    if len(displayed) < len(entries):
        title += f" (the first {len(displayed)} of {len(entries):,}; .importance has all)"
    cells = [
        [format_group(entry), format_rise(entry.importance), _format_bounds(entry.estimate)]
        for entry in displayed
    ]
    table = TextTable(title, ["feature", "rise", "interval"], cells)
    return [Breakdown("importance", "What each feature is worth", sentences, [table])]


def describe_refit(dropped: DroppedFeatures) -> str:
    rise = format_estimate(Estimate(dropped.rise, dropped.rise_low, dropped.rise_high))
    pronoun = "it" if len(dropped.columns) == 1 else "them"
    return (
        f"Refitting without {pronoun} changes the error by {rise}, on {dropped.rows:,} test rows."
    )


def format_group(entry: FeatureImportance, max_count: int = MAX_NAMED_MEMBERS) -> str:
    hidden_count = len(entry.members) - max_count
    names = " + ".join(entry.members[:max_count])
    return f"{names} + {hidden_count:,} more" if hidden_count > 0 else names


def format_rise(fraction: float) -> str:
    """Format `fraction` as a signed percentage, with one decimal if it is under 10%."""
    text = f"{fraction:+,.1%}" if abs(fraction) < 0.0995 else f"{fraction:+,.0%}"
    return "0%" if text[1:] == "0.0%" else text


def format_estimate(rise: Estimate) -> str:
    return f"{format_rise(rise.value)} ({_format_bounds(rise)})"


def _format_bounds(rise: Estimate) -> str:
    return f"{format_rise(rise.low)} to {format_rise(rise.high)}"


def _describe_ranking(entries: Sequence[FeatureImportance]) -> str:
    significant = [entry for entry in entries if entry.is_significant]
    if not significant:
        return "Dropping any one feature would not raise the error significantly."
    first = significant[0]
    count = sum(len(entry.members) for entry in significant)
    total = sum(len(entry.members) for entry in entries)
    return (
        f"Without {format_group(first)}, the error would change by "
        f"{format_estimate(first.estimate)}. The rise is significant for {count:,} of the "
        f"{total:,} measured features."
    )
