"""Heuristics that distinguish ID columns from features, by name and by values."""

import re
from typing import NamedTuple

import numpy as np

from biasvar.utils.arrays import Array

# fmt: off
_SAVED_INDEX = re.compile(r"(unnamed: 0(\.\d+)?|__index_level_\d+__|row[._ ]?names|\.\.\.1)?", re.I)
_ID_WORDS = {"id", "uuid", "guid"}
_NUMBERING_WORDS = {"no", "nr", "num", "number", "index", "idx", "key", "code"}
# "Order number" is an ID, and "Reynolds number" is not.
_ENTITY_WORDS = {
    "account", "case", "client", "customer", "employee", "entry", "invoice", "item", "line", "obs",
    "observation", "order", "participant", "patient", "record", "respondent", "row", "s", "sample",
    "serial", "sl", "sr", "student", "subject", "ticket", "transaction", "user",
}
_TIME_WORDS = {"date", "day", "month", "t", "time", "timestamp", "week", "year"}
_QUANTITY_WORDS = _TIME_WORDS | {
    "age", "altitude", "angle", "cm", "concentration", "cycle", "cycles", "days", "depth",
    "distance", "dose", "height", "hour", "hours", "kg", "km", "length", "mg", "minute", "minutes",
    "mm", "months", "pressure", "seconds", "size", "speed", "temp", "temperature", "weeks",
    "weight", "years",
}
# fmt: on
# A row counter may skip up to a third of its values, where rows were deleted.
MAX_COUNTER_SPAN_RATIO = 1.5
MIN_COUNTER_LENGTH = 10
# With fewer rows per ID on average, a model would learn only their noise.
MIN_ROWS_PER_ID = 4
# Larger integers are account numbers or barcodes, unless they are timestamps.
MAX_MEASUREMENT = 1e15
MAX_CODE_COUNT = 40


class InferredRole(NamedTuple):
    """A `ColumnProfile.role`, and whether the column could be either a feature or a row number."""

    role: str
    is_ambiguous: bool = False


def split_words(name: str) -> list[str]:
    """Split a column name into lowercase words, also at camel case boundaries."""
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_saved_index(name: str) -> bool:
    """Return whether `name` is what pandas, polars or R call an index saved without a name."""
    return bool(_SAVED_INDEX.fullmatch(name.strip()))


def is_named_like_time(name: str) -> bool:
    return bool(_TIME_WORDS.intersection(split_words(name)))


def _is_named_like_quantity(name: str) -> bool:
    return bool(_QUANTITY_WORDS.intersection(split_words(name)))


def is_named_like_id(name: str) -> bool:
    words = split_words(name)
    if len(words) > 1 and words[-1] in _NUMBERING_WORDS:
        return words[-2] in _ENTITY_WORDS
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def is_long_code(name: str, values: Array, distinct_count: int) -> bool:
    """Return whether `values` are repeated integers too large to be measurements."""
    is_repeated = values.dtype.kind in "iu" and distinct_count <= len(values) / 2
    return is_repeated and values.min() >= MAX_MEASUREMENT and not is_named_like_time(name)


def infer_label_role(name: str, counts: Array) -> str:
    """Return "category" if enough rows share their label, by `counts`; else "id" or "text"."""
    frequent_fraction = counts[counts >= 5].sum() / counts.sum()
    if len(counts) <= max(counts.sum() / 2, 5) or frequent_fraction >= 0.1:
        return "category"
    return "id" if is_named_like_id(name) or is_saved_index(name) else "text"


def is_digit_measurement(name: str, counts: Array) -> bool:
    """Return whether strings such as "007" are numbers: too varied to be category codes."""
    is_quantity = _is_named_like_quantity(name) and len(counts) > MAX_CODE_COUNT
    return is_quantity or infer_label_role(name, counts) == "text"


def infer_integer_role(
    name: str, values: Array, distinct_count: int, y: Array | None, is_classification: bool
) -> InferredRole:
    """Infer whether non-missing integer `values` are numbers, categories or IDs.

    `y` holds the same rows' targets, if they are known.
    """
    if is_saved_index(name):
        return InferredRole("id")
    if is_named_like_id(name):
        is_shared = len(values) >= MIN_ROWS_PER_ID * distinct_count
        return InferredRole("category" if is_shared else "id")
    words = split_words(name)
    if distinct_count < max(0.95 * len(values), MIN_COUNTER_LENGTH) or _is_named_like_quantity(
        name
    ):
        return InferredRole("number")
    if words in (["index"], ["idx"], ["row"]) or name == "level_0":
        return InferredRole("id")
    if float(values.max()) - float(values.min()) >= MAX_COUNTER_SPAN_RATIO * distinct_count:
        return InferredRole("number")

    ordered_y = None if y is None else y[np.argsort(values, kind="stable")]
    predicts_target = ordered_y is not None and _is_autocorrelated(ordered_y, is_classification)
    if len(words) == 1 and (words[0] in _NUMBERING_WORDS | _ENTITY_WORDS or words[0][-2:] == "id"):
        return InferredRole("id", is_ambiguous=predicts_target)
    if ordered_y is None or not predicts_target:
        return InferredRole("number")
    # Dropping a column cannot make the error optimistic, so this decision may use the target.
    return InferredRole(
        "id" if _is_sorted_sample(ordered_y, is_classification) else "number", is_ambiguous=True
    )


def _is_autocorrelated(y: Array, is_classification: bool) -> bool:
    """Return whether consecutive targets differ significantly less than in a random order."""
    differences = np.diff(y)
    if is_classification:
        class_fractions = np.bincount(y) / len(y)
        difference_ratio = (
            np.count_nonzero(differences)
            / len(differences)
            / ((1 - class_fractions @ class_fractions) or 1)
        )
    else:
        difference_ratio = np.mean(np.square(differences, dtype=float)) / (2 * y.var() or 1)
    return bool(1 - float(difference_ratio) > max(2.5 / len(y) ** 0.5, 0.05))


def _is_sorted_sample(y: Array, is_classification: bool) -> bool:
    """Return whether `y` is a sorted random sample, and not a smooth function of the row number."""
    differences = np.diff(y)
    if is_classification:
        return bool(np.count_nonzero(differences) < len(np.unique(y)))
    if differences.min() < 0 < differences.max():
        return False
    # The spacings of a sorted sample are random, so their mean relative change is 1/2. Those of a
    # smooth function change little.
    pair_sums = np.abs(differences[1:] + differences[:-1])
    relative_changes = np.divide(
        np.abs(np.diff(differences)), pair_sums, out=np.ones(len(pair_sums)), where=pair_sums > 0
    )
    return bool(relative_changes.mean() > 0.38)
