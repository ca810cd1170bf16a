"""The error analysis of one `PredictionSet`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from biasvar.diagnostics.error_analysis.binned_features import (
    BinnedFeature,
    CategoricalFeature,
    DisplayBins,
)
from biasvar.diagnostics.error_analysis.causes import decompose_region
from biasvar.diagnostics.error_analysis.outliers import find_outlier_rows
from biasvar.diagnostics.error_analysis.pattern_search import PatternSearch
from biasvar.diagnostics.error_analysis.residual_patterns import find_missed_patterns
from biasvar.diagnostics.error_analysis.row_errors import (
    NO_AUXILIARY_PREDICTIONS,
    AuxiliaryPredictions,
    RowErrors,
)
from biasvar.diagnostics.error_analysis.segments import describe_segment, find_regions
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import ErrorComponents
from biasvar.results.error_patterns import (
    MAX_LISTED_VALUES,
    BinnedComponents,
    HighLossRows,
    MissedPattern,
    Segment,
    list_segment_values,
)
from biasvar.utils.arrays import Ints

# The error's components are shown by bin for this many of the features that the findings name,
# and for every categorical feature of a segment.
MAX_PROFILED_FEATURES = 2
MAX_BIN_COUNT, ROWS_PER_BIN, MIN_BIN_SIZE = 8, 25, 8
# A categorical feature has up to this many bins. If its segments name more categories, the most
# frequent of the others are still shown, for comparison.
MAX_CATEGORY_COUNT, MIN_OTHER_CATEGORY_COUNT = 14, 5


@dataclass(frozen=True, eq=False)
class ErrorAnalysis:
    """The findings of `analyze_errors`. All but `outlier_rows` are fields of a diagnosis."""

    # None if there was no feature to search.
    segments: tuple[Segment, ...] | None = ()
    # None if a time limit skipped the search.
    missed: tuple[MissedPattern, ...] | None = ()
    along: tuple[BinnedComponents, ...] | None = ()
    few_rows: HighLossRows | None = None
    # The row indices behind `few_rows`.
    outlier_rows: Ints = field(default_factory=lambda: np.zeros(0, int))


def analyze_errors(
    features: Sequence[BinnedFeature],
    predictions: PredictionSet,
    loss: Loss,
    *,
    auxiliary: AuxiliaryPredictions = NO_AUXILIARY_PREDICTIONS,
    overall: ErrorComponents | None = None,
    rivals: Iterable[PredictionSet] = (),
    is_time_series: bool = False,
    has_unused_features: bool = False,
    search_patterns: bool = True,
    drifting_features: Collection[str] = (),
) -> ErrorAnalysis:
    """Find the segments, missed patterns and outlier rows of out-of-sample `predictions`.

    Parameters
    ----------
    features
        From `TableBinner`, for the distinct rows of `predictions` in ascending order.
    predictions
        Without `variances`, variance is reported as NaN, and a segment's cause is "bias" or
        "unclear".
    loss
        The loss function to analyze.
    auxiliary
        Further predictions that improve the decomposition within a segment.
    overall
        The components of the whole error, which no segment's cause may contradict.
    rivals
        Other models' predictions, which show whether every model misses an outlier.
    is_time_series
        Whether the folds are expanding windows, so that the errors within each are correlated.
    has_unused_features
        Whether the table has features that no model used, which could explain apparent noise.
    search_patterns
        Whether to report the patterns that the model misses.
    drifting_features
        The features that encode the time or whose slope drifts. An offset along one of them is
        visible only in hindsight, so no term for it is suggested.
    """
    errors = RowErrors.from_predictions(predictions, loss, auxiliary, is_time_series)
    if not errors.losses.any():
        return ErrorAnalysis()
    if not features:
        return ErrorAnalysis(None, (), (), *find_outlier_rows(errors, [], rivals))
    pattern_search = PatternSearch(errors, features)
    regions = find_regions(errors, features)
    segments = tuple(
        describe_segment(
            errors, region, pattern_search, has_unused_features, overall, drifting_features
        )
        for region in regions
    )
    patterns = find_missed_patterns(pattern_search) if search_patterns else []
    missed = tuple(_mark_hindsight(pattern, drifting_features) for pattern in patterns)
    profiles = tuple(
        _compute_error_profile(errors, feature, segments)
        for feature in _select_features(features, segments, missed)
    )
    few_rows, outlier_rows = find_outlier_rows(errors, [region.mask for region in regions], rivals)
    return ErrorAnalysis(segments, missed, profiles, few_rows, outlier_rows)


def _mark_hindsight(pattern: MissedPattern, drifting_features: Collection[str]) -> MissedPattern:
    # A calendar field of a date has another title, and its pattern does recur.
    if not any(bins.title in drifting_features for bins in pattern.stretches):
        return pattern
    caveat = "This pattern depends on the period, so it need not hold for later rows."
    return replace(pattern, message=f"{pattern.message} {caveat}")


def _select_features(
    features: Sequence[BinnedFeature], segments: Sequence[Segment], missed: Sequence[MissedPattern]
) -> list[BinnedFeature]:
    """Return the features to profile, in the order in which the findings name them."""
    segment_names = [condition.column for segment in segments for condition in segment.conditions]
    names = dict.fromkeys([*segment_names, *(name for one in missed for name in one.columns)])
    named = (next(feature for feature in features if feature.name == name) for name in names)
    return [
        feature
        for index, feature in enumerate(named)
        if index < MAX_PROFILED_FEATURES
        or (isinstance(feature, CategoricalFeature) and feature.name in segment_names)
    ]


def _compute_error_profile(
    errors: RowErrors, feature: BinnedFeature, segments: Sequence[Segment]
) -> BinnedComponents:
    """Decompose the error in each bin of `feature`. A range with too few rows is left out."""
    if isinstance(feature, CategoricalFeature):
        axis, bin_indices, _ = _select_categories(feature, segments)
        min_size = 1
    else:
        bin_count = min(MAX_BIN_COUNT, max(len(errors) // ROWS_PER_BIN, 2))
        axis, bin_indices, _ = feature.merge_bins(bin_count)
        min_size = MIN_BIN_SIZE
    sizes = np.bincount(bin_indices[bin_indices >= 0], minlength=len(axis.labels))
    bins = np.flatnonzero(sizes >= min(min_size, int(sizes.max(initial=0)))).tolist()
    axis = replace(
        axis,
        labels=tuple(axis.labels[index] for index in bins),
        positions=tuple(axis.positions[index] for index in bins),
    )
    components = [decompose_region(errors.take(bin_indices == index)) for index in bins]
    return BinnedComponents(axis, tuple(sizes[bins].tolist()), *zip(*components, strict=True))


def _select_categories(feature: CategoricalFeature, segments: Sequence[Segment]) -> DisplayBins:
    """Keep the categories that `segments` name, then the most frequent, and merge the others."""
    code_by_category = {category: code for code, category in enumerate(feature.categories)}
    values = list_segment_values(segments, feature.name)
    # The first of a long list of rare categories are the largest.
    named = [code_by_category[value] for value in values[: 2 * MAX_LISTED_VALUES]]
    others = [code for code in feature.list_frequent_codes(MIN_BIN_SIZE) if code not in named]
    other_count = max(MAX_CATEGORY_COUNT - len(named), MIN_OTHER_CATEGORY_COUNT)
    if len(others) > other_count:  # the merged bin takes the last position
        del others[other_count - 1 :]
    return feature.merge_categories(np.array(named + others, int))
