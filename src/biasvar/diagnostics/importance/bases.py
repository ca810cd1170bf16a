"""Expanding each feature into the columns of the surrogate. Nothing here reads the target."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import extract_columns
from biasvar.data.values.operations import as_numbers, factorize, is_missing
from biasvar.diagnostics.error_analysis.binning import fit_calendar_binners
from biasvar.models.preprocessing.date_encoding import compute_cyclic_features, detect_periods
from biasvar.utils.arrays import Array, Floats, Table

COSINE_COUNT, WIDE_COSINE_COUNT = 12, 6
# A number is clipped at so many standard deviations, and at fewer in squares and products.
MAX_SCORE, MAX_PRODUCT_SCORE = 8.0, 4.0
FACTOR_COUNT = 3
# The indicators of categories or words: for one feature, and in all.
MIN_INDICATORS, MAX_INDICATORS, MAX_TOTAL_INDICATORS = 4, 150, 600
# A number with so few values may be a code for a category.
MAX_DISCRETE_VALUES = 20
_WORD = re.compile(r"\w\w+")


@dataclass(frozen=True, eq=False)
class FeatureBasis:
    """One feature as several centered matrices, each of shape (n_rows, n_columns)."""

    # What a linear model reads, and the smooth functions that it cannot represent.
    linear: Floats
    curve: Floats
    # The columns that interactions multiply, with the most important first.
    factors: Floats
    # Another feature duplicates this one if its `span` explains this one's `signature`.
    signature: Floats
    span: Floats
    is_missing: Array


def build_bases(
    X: Table, profiles: Sequence[ColumnProfile], is_wide: bool = False
) -> dict[int, FeatureBasis]:
    """Return the basis of each column of `X` that varies and is no identifier, by index."""
    discrete_count = sum(profile.role in ("category", "text") for profile in profiles)
    max_count = MAX_TOTAL_INDICATORS // max(discrete_count, 1)
    max_count = min(max(max_count, MIN_INDICATORS), MAX_INDICATORS)
    cosine_count = WIDE_COSINE_COUNT if is_wide else COSINE_COUNT
    bases = {}
    for index, (values, profile) in enumerate(zip(extract_columns(X), profiles, strict=True)):
        if not profile.is_used_by_builtin:
            continue
        values = profile.parse_values(values)
        if profile.role == "text":
            basis = _build_discrete_basis(_encode_words(values, max_count), values)
        elif profile.role == "category" or (numbers := as_numbers(values)) is None:
            basis = _build_discrete_basis(_encode_categories(values, max_count), values)
        else:
            basis = _build_numeric_basis(np.asarray(numbers, float), cosine_count)
            if profile.role == "date":
                basis = _add_calendar(basis, values, np.nan_to_num(numbers))
        if basis.linear.shape[1]:
            bases[index] = basis
    return bases


def _build_discrete_basis(indicators: Array, values: Array) -> FeatureBasis:
    linear = _center(indicators)
    factors = _standardize(linear[:, : min(FACTOR_COUNT, max(linear.shape[1] - 1, 1))])
    return FeatureBasis(linear, linear[:, :0], factors, linear, linear, is_missing(values))


def _build_numeric_basis(numbers: Floats, cosine_count: int) -> FeatureBasis:
    is_absent = ~np.isfinite(numbers)
    observed = numbers[~is_absent]
    filled = np.where(is_absent, np.median(observed) if len(observed) else 0.0, numbers)
    _, codes, counts = np.unique(filled, return_inverse=True, return_counts=True)
    quantiles = ((counts.cumsum() - counts / 2) / len(filled))[codes]
    scores = _standardize(filled[:, None] / (np.abs(filled).max() or 1.0))
    scores = _standardize(scores.clip(-MAX_SCORE, MAX_SCORE))
    clipped = scores.clip(-MAX_PRODUCT_SCORE, MAX_PRODUCT_SCORE)
    frequencies = np.arange(1, min(cosine_count + 1, len(counts)))
    cosines = np.cos(np.pi * quantiles[:, None] * frequencies)
    # Higher frequencies are smaller, so one ridge penalty prefers smooth curves.
    curve = np.hstack([clipped**2 / 2, 2 * cosines / frequencies])
    curve = _center(curve - scores @ (scores.T @ curve) / len(filled))
    signature = _center(cosines[:, :1])
    is_discrete = len(counts) <= MAX_DISCRETE_VALUES
    return FeatureBasis(
        linear=np.hstack([scores, _center(is_absent[:, None])]),
        curve=curve,
        factors=_standardize(np.hstack([clipped, cosines[:, 1:FACTOR_COUNT]])),
        signature=signature,
        span=_center(np.eye(len(counts))[codes] if is_discrete else cosines[:, :3]),
        is_missing=is_absent,
    )


def _add_calendar(basis: FeatureBasis, dates: Array, days: Floats) -> FeatureBasis:
    """Add the cycles that built-in models get, and the calendar fields that trees make of them."""
    cycles = np.column_stack([basis.linear, *compute_cyclic_features(days, detect_periods(days))])
    codes = (binner.transform(dates).codes for binner in fit_calendar_binners("", dates))
    fields = [_center(_encode_categories(one, MAX_INDICATORS)) for one in codes]
    curve, span = (np.hstack([block, *fields]) for block in (basis.curve, basis.span))
    return replace(basis, linear=_center(cycles), curve=curve, span=span)


def _encode_categories(values: Array, max_count: int) -> Array:
    """Return the indicators of the most frequent categories."""
    codes, _ = factorize(values)
    counts = np.bincount(codes)
    frequent = np.argsort(-counts, kind="stable")[:max_count]
    is_repeated = counts[frequent] > 1
    selected = frequent[is_repeated]
    return np.asarray(codes[:, None] == selected)


def _encode_words(values: Array, max_count: int) -> Array:
    """Return the indicators of the words that occur in the most rows."""
    documents = [dict.fromkeys(_WORD.findall(str(value).lower())) for value in values]
    counts = Counter(word for document in documents for word in document)
    words = [word for word, count in counts.most_common(max_count) if count > 1]
    return np.array([[word in document for word in words] for document in documents], bool)


def _center(columns: Array) -> Floats:
    """Center `columns`, and omit the constant ones."""
    centered = np.asfortranarray(columns, float)  # reductions along a short row are slow
    centered = centered - centered.mean(axis=0)
    return np.asarray(centered[:, np.abs(centered).max(axis=0) > 1e-13])


def _standardize(columns: Array) -> Floats:
    centered = _center(columns)
    return np.asarray(centered / np.sqrt((centered**2).mean(axis=0)))
