"""The patterns that a model misses, each with its gain, a description and binned residuals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from biasvar.diagnostics.error_analysis.binned_features import (
    BinnedFeature,
    CategoricalFeature,
    DisplayBins,
)
from biasvar.diagnostics.error_analysis.pattern_search import (
    PatternSearch,
    ResidualPattern,
    describe_residual,
)
from biasvar.diagnostics.error_analysis.row_errors import RowErrors
from biasvar.metrics.stats import moments
from biasvar.metrics.stats.intervals import Estimate, get_t_quantile
from biasvar.results.advice_record import format_gain
from biasvar.results.error_patterns import MissedPattern
from biasvar.results.formatting import to_sentence_case
from biasvar.utils.arrays import Floats

MAX_PATTERN_COUNT = 3
# A pattern is reported from the first of these gains, or from the second if its interval holds 0.
MIN_REPORTED_GAIN, MIN_UNCERTAIN_GAIN = 0.015, 0.05
MAX_BIN_COUNT, MAX_PAIR_BIN_COUNT = 12, 4
# The most bins of a categorical feature: alone, and on the longer and the shorter axis of a pair.
MAX_CATEGORY_COUNT, MAX_PAIR_CATEGORY_COUNTS = 16, (12, 8)
MIN_BIN_SIZE, ROWS_PER_BIN = 5, 15
# A pattern is named after a simple shape that fits its bin means with at least this R².
MIN_SHAPE_R_SQUARED = 0.85
# A residual of the opposite sign is not mentioned below this fraction of the largest one.
MIN_RELATIVE_EXTREME = 0.05


class BinnedResiduals(NamedTuple):
    """The mean residual in each bin, or pair of bins in row-major order. NaN if rows are few."""

    means: Floats
    # Of the 95% confidence intervals.
    half_widths: Floats
    descriptions: list[str]


def find_missed_patterns(search: PatternSearch) -> list[MissedPattern]:
    """Return the patterns, largest gain first.

    Each is searched for after the earlier ones are corrected, so that their gains are additive.
    """
    errors = search.errors
    missed_patterns: list[MissedPattern] = []
    for _ in range(MAX_PATTERN_COUNT + 1):
        if len(missed_patterns) == MAX_PATTERN_COUNT:
            break
        pattern = search.find_best(errors)
        if pattern is None or (gain := _estimate_gain(pattern)) is None:
            break
        missed = _describe_pattern(pattern, gain, search)
        if all(missed.stretches != earlier.stretches for earlier in missed_patterns):
            missed_patterns.append(missed)
        errors = pattern.after
    return sorted(missed_patterns, key=lambda missed: -missed.gain)


def _estimate_gain(pattern: ResidualPattern) -> Estimate | None:
    """Return the fraction of the error that correcting `pattern` removes; None if too small."""
    errors, gains = pattern.before, pattern.gains
    error = errors.compute_mean(errors.losses)
    fraction = errors.compute_mean(gains) / error
    means = errors.estimate_means((gains - fraction * errors.losses) / error)
    half_width = get_t_quantile(means.effective_count - 1) * float(means.standard_error)
    # The pattern is already significant, but heavy tails can make its gain imprecise.
    if fraction < max(MIN_REPORTED_GAIN, half_width / 2, min(half_width, MIN_UNCERTAIN_GAIN)):
        return None
    return Estimate(min(fraction, 1.0), fraction - half_width, min(fraction + half_width, 1.0))


def _describe_pattern(
    pattern: ResidualPattern, gain: Estimate, search: PatternSearch
) -> MissedPattern:
    """Describe `pattern` by the model's original residuals, without any earlier correction."""
    is_pair = len(pattern.features) == 2
    bins = _select_bins(pattern)
    binned = _bin_residuals(search.errors, pattern.output, bins)

    shape = "an interaction" if is_pair else _classify_shape(bins[0], binned.means)
    preposition = (
        "of" if is_pair else "between the levels of" if shape == "a difference" else "along"
    )
    titles = " and ".join(feature.title for feature in pattern.features)
    quantity = search.describe_output(pattern.output)
    message = (
        f"{to_sentence_case(shape)} {preposition} {titles}. Correcting it would remove "
        f"an estimated {format_gain(gain)} of the error.{_describe_extremes(quantity, binned)}"
    )
    return MissedPattern(
        tuple(feature.name for feature in pattern.features),
        *gain,
        shape=shape,
        message=message,
        quantity=quantity,
        stretches=tuple(feature_bins.axis for feature_bins in bins),
        residuals=_replace_nan_with_none(binned.means),
        margins=_replace_nan_with_none(binned.half_widths),
    )


def _select_bins(pattern: ResidualPattern) -> list[DisplayBins]:
    """Return the bins in which each feature of `pattern` is described and drawn."""
    features = pattern.features
    max_bin_count, category_counts = MAX_BIN_COUNT, [MAX_CATEGORY_COUNT]
    if len(features) == 2:
        max_bin_count = MAX_PAIR_BIN_COUNT
        is_first_longer = _count_categories(features[0]) >= _count_categories(features[1])
        category_counts = sorted(MAX_PAIR_CATEGORY_COUNTS, reverse=is_first_longer)
    bin_count = min(max_bin_count, max(len(pattern.before) // ROWS_PER_BIN, 3))
    gains = pattern.gains * pattern.before.weights
    return [
        _select_categories(feature, gains, category_count)
        if isinstance(feature, CategoricalFeature)
        else feature.merge_bins(bin_count)
        for feature, category_count in zip(features, category_counts, strict=True)
    ]


def _count_categories(feature: BinnedFeature) -> int:
    return len(feature.categories) if isinstance(feature, CategoricalFeature) else 0


def _select_categories(feature: CategoricalFeature, gains: Floats, max_count: int) -> DisplayBins:
    """Keep the categories in which the correction gains most, and merge the others."""
    codes = feature.list_frequent_codes(MIN_BIN_SIZE)
    if len(codes) > max_count and not feature.cycle:
        category_gains = np.bincount(feature.codes, gains)[codes]
        codes = np.sort(codes[np.argsort(-category_gains, kind="stable")[: max_count - 1]])
    return feature.merge_categories(codes)


def _bin_residuals(errors: RowErrors, output: int, bins: Sequence[DisplayBins]) -> BinnedResiduals:
    shape = [len(feature_bins.descriptions) for feature_bins in bins]
    means, half_widths = np.full((2, math.prod(shape)), np.nan)
    descriptions = []
    for flat_index, indices in enumerate(np.ndindex(*shape)):
        pairs = list(zip(bins, indices, strict=True))
        phrases = [b.descriptions[index] for b, index in pairs]
        descriptions.append(" and ".join(phrases) if all(phrases) else "")
        mask = np.all([b.bin_indices == index for b, index in pairs], axis=0)
        if np.count_nonzero(mask) < MIN_BIN_SIZE:
            continue
        cluster_ids = None if errors.cluster_ids is None else errors.cluster_ids[mask]
        residuals = errors.residuals[mask, output]
        estimate = moments.estimate_mean(residuals, errors.weights[mask], cluster_ids)
        means[flat_index] = estimate.mean
        quantile = get_t_quantile(estimate.effective_count - 1)
        half_widths[flat_index] = quantile * estimate.standard_error
    return BinnedResiduals(means, half_widths, descriptions)


def _describe_extremes(quantity: str, binned: BinnedResiduals) -> str:
    """Return a sentence on the bins that are most clearly too low and too high, the worse first."""
    lower_bounds = np.nan_to_num(np.abs(binned.means) - binned.half_widths / 2)
    # The mean of several merged categories is true of none of them.
    lower_bounds[[not description for description in binned.descriptions]] = 0
    extremes = {int((lower_bounds * (sign * binned.means > 0)).argmax()) for sign in (1, -1)}
    clauses = [
        f"{describe_residual(binned.means[index])} where {binned.descriptions[index]}"
        for index in sorted(extremes, key=lambda index: -lower_bounds[index])
        if lower_bounds[index] > MIN_RELATIVE_EXTREME * lower_bounds.max()
    ]
    return f" {to_sentence_case(quantity)} is {', and '.join(clauses)}." if clauses else ""


def _classify_shape(bins: DisplayBins, mean_residuals: Floats) -> str:
    """Return the name of the simplest shape that fits `mean_residuals`."""
    x = np.array(bins.axis.positions, float)
    is_finite = np.isfinite(x + mean_residuals)
    x, y = x[is_finite], mean_residuals[is_finite]
    if len(x) < 3 or np.nanmax(np.abs(mean_residuals)) > 2 * np.abs(y).max():
        return "a difference"
    x = (x - x.mean()) / x.std()

    def fit(*terms: Floats) -> tuple[float, float]:
        """Return the R² of a line plus `terms`, and the last coefficient."""
        design = np.column_stack([np.ones(len(x)), x, *terms])
        coef = np.linalg.lstsq(design, y)[0]
        return 1 - float((y - design @ coef).var() / (y.var() or 1)), coef[-1]

    line_r_squared, slope = fit()
    if line_r_squared >= MIN_SHAPE_R_SQUARED:
        return f"a {'rising' if slope > 0 else 'falling'} trend"
    parabola_r_squared, curvature = fit(x**2)
    step_r_squared = max(fit(x >= threshold)[0] for threshold in x[1:]) if len(x) > 5 else 0.0
    if step_r_squared >= max(MIN_SHAPE_R_SQUARED, parabola_r_squared):
        return "a step"
    if parabola_r_squared < MIN_SHAPE_R_SQUARED:
        return "a curve"
    return "a U-shaped curve" if curvature > 0 else "an arch"


def _replace_nan_with_none(values: Floats) -> tuple[float | None, ...]:
    return tuple(value if math.isfinite(value) else None for value in values.tolist())
