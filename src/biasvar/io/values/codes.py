"""Detection of identifiers and class labels that resemble numbers, but must remain text."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from biasvar.utils.arrays import Array, Ints

MAX_CLASS_COUNT = 100
MIN_ROWS_PER_CLASS = 3
MAX_CATEGORY_COUNT = 12
# Identifiers are shorter than 60 digits, but a large float without an exponent may not be.
_INTEGER = re.compile(r"-?[0-9]{1,60}")
_ZERO_PADDED = re.compile(r"0[0-9]")
_CODE = re.compile(r"(?=.*[A-Z])(?=.*[0-9])[A-Z0-9][-A-Z0-9+./]*|[0-9]+[a-f]|[a-z]{1,3}[0-9]+")
_CODE_COLUMN_NAME = re.compile(r"(?:^|[\W_])(?i:id|code|name|label)$|[a-z](?:ID|Id|Code|Name)$")


def has_only_integers(tokens: Sequence[str]) -> bool:
    return bool(tokens) and all(map(_INTEGER.fullmatch, tokens))


def has_zero_padding(tokens: Sequence[str]) -> bool:
    """Return whether `tokens` are integers with leading zeros. With -05, 007 is a number."""
    return (
        has_only_integers(tokens)
        and any(map(_ZERO_PADDED.match, tokens))
        and not any(token.startswith("-0") for token in tokens)
    )


def has_oversized_integers(tokens: Sequence[str], has_blanks: bool) -> bool:
    """Return whether `tokens` are integers that overflow, or that collide as floats."""
    if not has_only_integers(tokens):
        return False
    exact = set(map(int, tokens))
    largest = max(map(abs, exact))
    return largest >= (2**53 if has_blanks else 2**63) or len(set(map(float, exact))) < len(exact)


def find_collisions(spellings: Sequence[str], values: Array) -> list[list[int]]:
    """Return groups of indices of `spellings` with equal `values`, except such as 1 and 1.0."""
    groups: dict[float, list[int]] = {}
    for position in np.flatnonzero(~np.isnan(values)):
        groups.setdefault(values[position], []).append(int(position))
    return [
        group
        for group in groups.values()
        if len(group) > 1 and len({re.sub(r"[.,]0$", "", spellings[i]) for i in group}) > 1
    ]


def can_be_classes(values: Array) -> bool:
    """Return whether the unique `values` can be labels. Doses are often below 1 or in quarters."""
    finite = values[np.isfinite(values)]
    return len(finite) <= MAX_CLASS_COUNT and bool((finite >= 1).all() and (finite % 0.25).any())


def is_class_column(spellings: Sequence[str], values: Array, inverse: Ints) -> bool:
    """Return whether a column clearly holds class labels such as 250.1 and 250.10.

    `inverse` gives each row's index in `spellings` and `values`.
    """
    if len(spellings) > MAX_CLASS_COUNT or not (collisions := find_collisions(spellings, values)):
        return False
    counts, is_known = np.bincount(inverse), ~np.isnan(values)
    if counts[is_known].min() < MIN_ROWS_PER_CLASS or not can_be_classes(values):
        return False
    # Inconsistent number formatting gives most values a second spelling.
    is_systematic = len(collisions) > max(2, len(np.unique(values[is_known])) / 2)
    if is_systematic or not can_be_classes(values[[group[0] for group in collisions]]):
        return False
    # A typo is rare compared with the usual spelling.
    if all(5 * np.sort(counts[group])[-2] < counts[group].max() for group in collisions):
        return False
    decimals = np.array([len(re.sub(r"^[^.,]*", "", spelling)) for spelling in spellings])
    return not _is_concatenated(collisions, inverse[is_known[inverse]], decimals)


def _is_concatenated(collisions: list[list[int]], inverse: Ints, decimals: Array) -> bool:
    """Return whether the spellings differ only between consecutive parts of the file."""
    if np.count_nonzero(np.diff(decimals[inverse])) <= 1:
        return True
    for group in collisions:
        positions = np.flatnonzero(np.isin(inverse, group))
        is_sorted = positions[-1] - positions[0] < len(positions)
        if is_sorted or np.count_nonzero(np.diff(inverse[positions])) > 2:
            return False
    return True


def is_label_column(
    name: str, number_counts: Mapping[str, int], unparsed_counts: Mapping[str, int]
) -> bool:
    """Return whether a column of numbers and unparsed text holds labels, not measurements.

    `number_counts` and `unparsed_counts` map each unique cell to its row count.
    """
    are_integers = has_only_integers(list(number_counts))
    # Grades K, 1, 2; 4, 6 or "rotary" cylinders; 0, 1, 2 and "3+".
    numbers_recur = sum(number_counts.values()) >= MIN_ROWS_PER_CLASS * len(number_counts)
    unparsed_recur = min(unparsed_counts.values()) > 1
    are_open_ended = all(token.strip("<>=≤≥ ")[:1].isdigit() for token in unparsed_counts)
    are_categories = (numbers_recur and (are_integers or unparsed_recur)) or (
        unparsed_recur and are_open_ended
    )
    if len(number_counts) <= MAX_CATEGORY_COUNT and are_categories:
        return True
    # Rooms 12 and 12B, diagnoses 250.1 and V45.8, or boats 1, 2, C and D. A single one is a typo.
    may_be_codes = are_integers or any(map(_ZERO_PADDED.match, number_counts))
    # A recurring variant of another code, such as 136A of 136, is not a typo.
    is_variant = (
        are_integers
        and unparsed_recur
        and all(token[:-1] in number_counts for token in unparsed_counts)
    )
    are_codes = (len(unparsed_counts) > 1 or is_variant) and all(
        _CODE.fullmatch(token) or (may_be_codes and len(token) == 1 and token.isupper())
        for token in unparsed_counts
    )
    return (
        are_codes or has_zero_padding(list(number_counts)) or bool(_CODE_COLUMN_NAME.search(name))
    )
