"""Notes on the folds in which metrics are measured, and on metrics that are undefined."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence

from biasvar.data.splitters.splits import FoldSplitter
from biasvar.evaluation.fold_runner import Splitter
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.metrics.base import Measurement, Metric
from biasvar.utils.errors import Note, format_list

CHECKPOINT_NOTE_CODES = ("redone", "checkpoint_unsaved")


def build_fold_notes(
    per_fold_metrics: Sequence[Metric], splitter: Splitter, merged_folds: FoldSplitter | None
) -> Iterator[Note]:
    """Yield a note if the folds limit which rows `per_fold_metrics` can compare."""
    if not per_fold_metrics:
        return
    names = format_list(metric.name for metric in per_fold_metrics)
    if merged_folds:
        message = (
            f"{names}: the test sets are too small, or hold one class, so their rows cannot be "
            f"compared. They are merged into {len(merged_folds.splits)} folds, with new fits to "
            f"about {merged_folds.n_train:,.0f} rows."
        )
        yield Note("merged_folds", message)
    elif splitter.cluster_ids is not None and _count_folds(splitter) == splitter.n_test_clusters:
        message = (
            f"{names}: each test set is one group or period, so only rows within one are compared. "
            "Fewer folds would compare rows across them too."
        )
        yield Note("within_groups", message)


def build_result_notes(
    metrics: Sequence[Metric],
    splitter: Splitter,
    measurements: Mapping[str, Mapping[str, Measurement]],
) -> list[Note]:
    """Note the undefined metrics. `measurements` is by label, and then by metric name."""
    names_by_note: dict[Note, list[str]] = {}
    for metric in metrics:
        by_label = {label: by_name[metric.name] for label, by_name in measurements.items()}
        for note in _describe_undefined(by_label, _count_folds(splitter)):
            names_by_note.setdefault(note, []).append(metric.name)
    return [
        Note(note.code, f"{format_list(names)}: {note.message}")
        for note, names in names_by_note.items()
    ]


def build_refit_notes(log: BlockLog, labels: Container[str]) -> Iterator[Note]:
    """Yield the failures of further fits of `labels`, and any notes on their checkpoint.

    The models' warnings are omitted, as the first fits have reported them.
    """
    for label, cause in log.failures.items():
        if label in labels:
            message = f"A further fit of {label} for the metrics failed {cause}"
            yield Note("undefined_metric", message)
    yield from (note for note in log.notes if note.code in CHECKPOINT_NOTE_CODES)


def _describe_undefined(by_label: Mapping[str, Measurement], fold_count: int) -> Iterator[Note]:
    """Yield notes on one metric, without its name."""
    labels_by_reason: dict[str, list[str]] = {}
    for label, measurement in by_label.items():
        if math.isnan(measurement.value):
            reason = measurement.undefined_reason or "it returns NaN"
            labels_by_reason.setdefault(reason, []).append(label)
    for reason, labels in labels_by_reason.items():
        yield Note("undefined_metric", f"undefined for {format_list(labels)}, as {reason}.")
    defined_count = max(measurement.fold_count for measurement in by_label.values())
    if 0 < defined_count < fold_count:
        message = (
            f"the mean of {defined_count} of the {fold_count} folds. It is undefined in the "
            "others, as when a test set lacks a class."
        )
        yield Note("skipped_folds", message)


def _count_folds(splitter: Splitter) -> int:
    return len(splitter.splits) if isinstance(splitter, FoldSplitter) else splitter.n_rows
