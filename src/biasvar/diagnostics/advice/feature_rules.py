"""Advice from the importance of the features. It follows the remedies, and changes no model."""

from collections.abc import Iterator, Sequence

from biasvar.results.advice_record import Advice
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.formatting import format_number, format_percent
from biasvar.results.importance_record import DroppedFeatures, FeatureImportance
from biasvar.results.text.importance_text import describe_refit
from biasvar.utils.errors import format_list

# A feature is suspicious if the lower bound of its importance is above the first, and its
# importance is the second times that of all others together. It needs enough others to compare.
MIN_SUSPICIOUS_IMPORTANCE, MIN_SUSPICIOUS_RATIO, MIN_COMPARED_FEATURES = 2.0, 10.0, 4
MIN_MISSING_GAIN, MAX_NAMED_MISSING = 0.02, 3


def build_feature_advice(record: DiagnosisRecord) -> Iterator[Advice]:
    entries = [entry for entry in record.importance or () if entry.is_first_of_group]
    has_leak_alert = any(note.code == "leak" for note in record.notes)
    if not has_leak_alert and _is_first_suspicious(entries):
        yield _describe_dominant_feature(entries[0])
    incomplete = [entry for entry in entries if (entry.missing_gain or 0.0) >= MIN_MISSING_GAIN]
    if incomplete:
        yield _describe_missing_values(incomplete)
    if record.without_features and record.without_features.is_free:
        yield _describe_dropping(record.without_features, len(record.importance or ()))


def _is_first_suspicious(entries: Sequence[FeatureImportance]) -> bool:
    if len(entries) < MIN_COMPARED_FEATURES:
        return False
    first, *others = entries
    other_importance = sum(max(entry.importance, 0.0) for entry in others)
    is_large = first.importance_low >= MIN_SUSPICIOUS_IMPORTANCE
    return is_large and first.importance >= MIN_SUSPICIOUS_RATIO * other_importance


def _describe_dominant_feature(entry: FeatureImportance) -> Advice:
    subject = f"{entry.column}, with its near-duplicates," if entry.group else entry.column
    return Advice.from_message(
        "dominant_feature",
        f"Check that {subject} is known at prediction time, and is not derived from "
        f"the target. Without it the error would be {format_number(1 + entry.importance, 2)} "
        "times as large, and all other features add little.",
    )


def _describe_missing_values(entries: Sequence[FeatureImportance]) -> Advice:
    first, *others = sorted(entries, key=lambda entry: -entry["missing_gain"])[:MAX_NAMED_MISSING]
    message = (
        f"Record {first.column} in the rows that lack it: that should remove about "
        f"{format_percent(first['missing_gain'])} of the error."
    )
    if others:
        gains = (f"{entry.column} ({format_percent(entry['missing_gain'])})" for entry in others)
        message += f" Next: {format_list(gains)}."
    return Advice.from_message("fill_missing", message)


def _describe_dropping(dropped: DroppedFeatures, feature_count: int) -> Advice:
    return Advice.from_message(
        "drop_features",
        f"You can drop {len(dropped.columns):,} of the {feature_count:,} features: "
        f"{format_list(dropped.columns)}. {describe_refit(dropped)}",
    )
