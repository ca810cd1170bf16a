"""Infer the task, and validate and encode the target."""

from typing import Any

import numpy as np

from biasvar.data.values.operations import (
    as_numbers,
    encode_values,
    is_integer_valued,
    is_missing_or_infinite,
)
from biasvar.utils import limits
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.errors import InputError, Note, format_list

RARE_CLASS_ROW_COUNT = 10
MAX_PADDED_LABEL_LENGTH = 100
# Confidence intervals use the target's fourth power, which must not overflow or underflow.
MAX_TARGET_SCALE = 1e60


def infer_task(
    y: Array, declared_categorical: bool, *, supports_any_task: bool
) -> tuple[str, Note]:
    """Return "classification" or "regression", and a note that explains the choice.

    A binary or categorical numeric target means classification only if `supports_any_task`.
    """
    override_hint = "use --task {0} (task={0!r})."
    if y.dtype.kind not in "iufmM":
        message = "The target is not numeric, so the task is classification."
        return "classification", Note("task", message)
    leading_values = np.unique(y[:2000])
    is_binary = len(leading_values) <= 2 and y.dtype.kind in "iuf" and len(np.unique(y)) == 2
    if supports_any_task and (is_binary or declared_categorical):
        reason = "has two values" if is_binary else "is categorical"
        message = f"The target {reason}, so the task is classification. For regression, "
        return "classification", Note("task", message + override_hint.format("regression"))
    message = "The target is numeric, so the task is regression."
    if len(leading_values) <= 10:
        message += " If its few values are labels, " + override_hint.format("classification")
    return "regression", Note("task", message)


def check_no_missing(column: Array, name: str, source_indices: Ints | None = None) -> None:
    """Raise `InputError` for NaN or infinity. `source_indices` gives the user's row numbers."""
    is_invalid = is_missing_or_infinite(column)
    if is_invalid.any():
        index = is_invalid.argmax()
        first_row = index if source_indices is None else source_indices[index]
        raise InputError(
            f"{name} has {is_invalid.sum():,} missing (NaN) or infinite values, the first in row "
            f"{first_row}. Drop or fill those rows."
        )


def as_finite_numbers(column: Array, name: str) -> Floats:
    check_no_missing(column, name)
    numbers = as_numbers(column)
    if numbers is not None:
        return numbers
    try:
        return as_finite_numbers(column.astype(float), name)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold numbers, but holds values such as {str(column[0])[:60]!r}. "
            "Convert it, or predict classes with a classifier."
        ) from error


def as_regression_target(y: Array) -> Floats:
    numbers = as_finite_numbers(y, "The target y")
    target_range = float(numbers.max()) - float(numbers.min())
    if target_range == 0:
        raise InputError(
            f"The target is constant (always {numbers[0]:g}), so there is nothing to predict. "
            "Check that it is the right column."
        )
    if not 1 / MAX_TARGET_SCALE < target_range < MAX_TARGET_SCALE:
        raise InputError(f"The target spans {target_range:.1e}, too extreme to square. Rescale it.")
    return numbers


def encode_class_target(y: Array) -> tuple[Ints, Array]:
    """Return each row's class index, and the label of each index."""
    check_no_missing(y, "The target y")
    codes = encode_values(y)
    limits.CLASSES.check(codes.max() + 1)
    labels = as_labels(y[np.unique(codes, return_index=True)[1]])
    if len(labels) == 1:
        raise InputError(
            f"The target is constant (always {str(labels[0])!r}), so there is nothing to predict. "
            "It needs at least two classes."
        )
    if len(labels) > len(y) / 2:
        raise InputError(
            f"The target has {len(labels):,} classes in {len(y):,} rows, too few of each to learn "
            f"from ({format_class_counts(codes, labels, 3)}). Merge classes, or use regression "
            "for a numeric target."
        )
    return codes, labels


def as_labels(distinct: Any) -> Array:
    """Convert distinct labels to a type that classifiers accept: integers, booleans or strings."""
    labels = np.array(limits.CLASSES.to_list(distinct))
    fits_int64 = is_integer_valued(labels) and np.abs(labels).max(initial=0) < 2**63
    if labels.dtype.kind != "b" and not fits_int64:
        labels = labels.astype(str)
        # A string dtype would pad every row's label to the longest.
        labels = labels.astype(object) if labels.itemsize > 4 * MAX_PADDED_LABEL_LENGTH else labels
    if len(set(labels.tolist())) < len(labels):
        raise InputError(
            f"Some class labels read the same: {format_list(labels)}. Give them one type."
        )
    return labels


def encode_labels(values: Any, labels: Array) -> Ints:
    """Return the index of each value in `labels`."""
    order = np.argsort(labels)
    values = np.asarray(values)
    values = values.astype(str) if labels.dtype.kind == "U" else values
    class_indices = order[np.searchsorted(labels[order], values).clip(max=len(labels) - 1)]
    if (is_unknown := labels[class_indices] != values).any():
        raise InputError(
            f"{values[is_unknown][0]} is not one of the classes {format_list(labels)}."
        )
    return np.asarray(class_indices)


def format_class_counts(
    codes: Ints, labels: Array, max_items: int = 8, count_limit: float = np.inf
) -> str:
    """Format the row counts of the classes with fewer than `count_limit` rows, rarest first."""
    counts = np.bincount(codes)
    rarest = (k for k in np.argsort(counts, kind="stable") if counts[k] < count_limit)
    return format_list((f"{labels[k]}: {counts[k]:,}" for k in rarest), max_items)


def build_rare_class_notes(codes: Ints, labels: Array) -> list[Note]:
    if not (rare_counts := format_class_counts(codes, labels, count_limit=RARE_CLASS_ROW_COUNT)):
        return []
    message = (
        f"Some classes are rare (rows of each: {rare_counts}). The error says "
        "little about those, so compare it with the baseline's."
    )
    return [Note("rare_class", message)]


def as_probabilities(values: Any, name: str) -> Floats:
    """Return `values` as floats, after checking that the last axis holds class probabilities."""
    probabilities = np.asarray(values, dtype=float)
    totals = probabilities.sum(axis=-1)
    if not (probabilities.min() >= -1e-9 and np.abs(totals - 1).max() < 1e-3):
        raise InputError(f"{name} must be probabilities: not NaN, at least 0, and summing to 1.")
    return probabilities
