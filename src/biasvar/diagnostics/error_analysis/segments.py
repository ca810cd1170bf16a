"""Segments: the few regions of the feature space whose error is significantly higher."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from biasvar.diagnostics.error_analysis.binned_features import BinnedFeature
from biasvar.diagnostics.error_analysis.causes import explain_segment
from biasvar.diagnostics.error_analysis.pattern_search import PatternSearch
from biasvar.diagnostics.error_analysis.region_search import (
    BinCondition,
    RegionSearch,
    SearchFeature,
    generate_search_features,
)
from biasvar.diagnostics.error_analysis.region_significance import (
    compute_error_ratio,
    compute_loss_evidence,
    compute_shift_evidence,
    has_higher_error,
)
from biasvar.diagnostics.error_analysis.row_errors import RowErrors
from biasvar.metrics.stats.intervals import Z_95, ErrorComponents, Estimate, compute_wilson_interval
from biasvar.results.error_patterns import Segment, describe_conditions
from biasvar.results.formatting import format_number
from biasvar.utils.arrays import Array, Floats, Ints

MAX_SEGMENT_COUNT = 3
# The rest are tuned on the tuning tables of benchmarks/segments.
# The margin by which a region's log-likelihood ratio must exceed its penalty.
MIN_EVIDENCE = 1.0
# If variance is over this fraction of the error, the variances alone are searched too.
MIN_VARIANCE_FRACTION = 0.05
# A region is dropped if its overlap with an earlier one is above this.
MAX_OVERLAP = 0.5
# A merged region must match the union of two by this Jaccard index. A second condition must raise
# the index by CONDITION_PENALTY.
MIN_JACCARD_INDEX, CONDITION_PENALTY = 0.8, 0.03


@dataclass(frozen=True, eq=False)
class Region:
    """The rows that meet all `conditions` on `features`."""

    features: Sequence[SearchFeature]
    conditions: tuple[BinCondition, ...]
    mask: Array

    @classmethod
    def from_conditions(
        cls, features: Sequence[SearchFeature], conditions: tuple[BinCondition, ...]
    ) -> Region:
        masks = [c.match(features[c.feature_index].bins) for c in conditions]
        return cls(features, conditions, np.all(masks, axis=0))

    @property
    def penalty(self) -> float:
        return sum(condition.penalty for condition in self.conditions)


def find_regions(errors: RowErrors, features: Sequence[BinnedFeature]) -> list[Region]:
    """Return up to `MAX_SEGMENT_COUNT` regions. Each is sought in the rows that others leave."""
    finder = _RegionFinder(errors, features)
    regions: list[Region] = []
    is_unassigned = np.ones(len(errors), bool)
    for _ in range(MAX_SEGMENT_COUNT + 1):
        if len(regions) == MAX_SEGMENT_COUNT or not (region := finder.find_next(is_unassigned)):
            break
        added_rows = region.mask & is_unassigned
        is_unassigned = is_unassigned & ~region.mask
        for index, earlier in enumerate(regions):
            if merged := finder.merge(earlier, added_rows, is_unassigned):
                regions[index] = merged
                is_unassigned = is_unassigned & ~merged.mask
                break
        else:
            if all(_compute_overlap(errors, region, other) <= MAX_OVERLAP for other in regions):
                regions.append(region)
    return regions


class _RegionFinder:
    """Proposes regions with `RegionSearch`, and tests them."""

    def __init__(self, errors: RowErrors, features: Sequence[BinnedFeature]) -> None:
        self.errors = errors
        self.losses = errors.winsorize(errors.losses)
        self.features = [
            search_feature
            for feature in features
            for search_feature in generate_search_features(feature, self.losses)
        ]
        # The residuals of one class among many say too little to guide the search.
        self.residuals = np.zeros(len(errors))
        if len(outputs := errors.searched_outputs) == 1:
            self.residuals = errors.winsorize(errors.residuals[:, outputs[0]])
        variances = errors.predictions.variances
        self.variances = None if variances is None else errors.winsorize(variances)
        # A row's variance is estimated far better than its expected loss, so adding it locates a
        # region's boundary more precisely.
        self.objective = self.losses if self.variances is None else self.losses + self.variances

    def find_next(self, row_mask: Array) -> Region | None:
        """Return the best significant region of the rows in `row_mask`."""
        if not self.features or not self.losses[row_mask].any():
            return None
        variance_fraction = 0.0
        if self.variances is not None:
            variance_fraction = min(
                self.variances[row_mask].mean() / self.losses[row_mask].mean(), 1
            )
        proposals = self._search(self.objective, self.residuals, row_mask)
        if self.variances is not None and variance_fraction > MIN_VARIANCE_FRACTION:
            proposals += self._search(self.variances, np.zeros(len(row_mask)), row_mask)
        scores = {}
        for conditions in dict.fromkeys(proposals):
            region = Region.from_conditions(self.features, conditions)
            if (score := self._score(region, row_mask, variance_fraction)) is not None:
                scores[region] = score
        ranked = sorted(scores, key=lambda region: -scores[region])
        return next((r for r in ranked if has_higher_error(self.errors, self.losses, r.mask)), None)

    def _search(
        self, losses: Floats, residuals: Floats, row_mask: Array
    ) -> list[tuple[BinCondition, ...]]:
        return RegionSearch(self.features, losses, residuals, row_mask).find_regions()

    def _score(self, region: Region, row_mask: Array, variance_fraction: float) -> float | None:
        """Return the score that ranks `region`, or None if its evidence is insufficient."""
        mask, losses = region.mask[row_mask], self.losses[row_mask]
        clusterings = [cluster_ids[row_mask] for cluster_ids in self._list_clusterings()]
        if (loss_evidence := compute_loss_evidence(mask, losses, clusterings)) <= 0:
            return None
        shift_evidence = compute_shift_evidence(mask, losses, self.residuals[row_mask], clusterings)
        # A model that overfits passes each row's noise to its neighbors, so their losses correlate.
        loss_evidence /= 1 + variance_fraction
        if max(loss_evidence, shift_evidence) <= region.penalty + MIN_EVIDENCE:
            return None
        objective_evidence = compute_loss_evidence(mask, self.objective[row_mask], clusterings)
        return objective_evidence + shift_evidence - region.penalty

    def _list_clusterings(self) -> list[Ints]:
        """Return the groups and, for a time series, the folds: each has a fit of another size."""
        fold_ids = self.errors.predictions.fold_ids if self.errors.is_time_series else None
        return [ids for ids in (self.errors.cluster_ids, fold_ids) if ids is not None]

    def merge(self, region: Region, added_rows: Array, other_rows: Array) -> Region | None:
        """Return one region for `region` and `added_rows`, if their excess errors are similar."""
        background = self.losses[other_rows].mean()
        added_excess = self.losses[added_rows].mean() - background
        if added_excess < (self.losses[region.mask].mean() - background) / 2:
            return None
        union = region.mask | added_rows
        proposals = self._search(union * 1.0, np.zeros(len(union)), np.ones_like(union))
        regions = [Region.from_conditions(self.features, conditions) for conditions in proposals]
        jaccard = {r: (r.mask & union).sum() / (r.mask | union).sum() for r in regions}
        best = max(
            regions, key=lambda r: jaccard[r] - CONDITION_PENALTY * len(r.conditions), default=None
        )
        return best if best and jaccard[best] >= MIN_JACCARD_INDEX else None


def _compute_overlap(errors: RowErrors, new: Region, earlier: Region) -> float:
    """Return the overlap in rows or in error, whichever is larger, between 0 and 1."""
    intersection = new.mask & earlier.mask
    row_fraction = intersection.sum() / min(new.mask.sum(), earlier.mask.sum())
    error_fraction = errors.losses[intersection].sum() / errors.losses[new.mask].sum()
    # A worse region holds much of any other's error, so squaring discounts a moderate fraction.
    return float(max(row_fraction, error_fraction**2))


def describe_segment(
    errors: RowErrors,
    region: Region,
    pattern_search: PatternSearch,
    has_unused_features: bool,
    overall: ErrorComponents | None,
    drifting_features: Collection[str],
) -> Segment:
    """Return the record of `region`: its conditions, size, error, cause and message."""
    conditions = tuple(condition.to_record(region.features) for condition in region.conditions)
    row_fraction, error_fraction = _estimate_fractions(errors, region.mask)
    ratio, _ = compute_error_ratio(errors, errors.first_losses, region.mask)
    is_drifting = any(condition.column in drifting_features for condition in conditions)
    cause, explanation = explain_segment(
        errors, region.mask, pattern_search, has_unused_features, overall, is_drifting
    )
    comparison = ""
    if ratio < 1000:
        comparison = f", {format_number(ratio, 2)} times as much per row as elsewhere"
    message = (
        f"Where {describe_conditions(conditions)}: {row_fraction.value:.0%} of the rows carry "
        f"{error_fraction.value:.0%} of the error{comparison}. {explanation}"
    )
    return Segment(conditions, *row_fraction, *error_fraction, cause, message)


def _estimate_fractions(errors: RowErrors, mask: Array) -> tuple[Estimate, Estimate]:
    """Return the fractions of the rows and of the error that are in `mask`, with intervals."""
    error_fraction = errors.compute_error_fraction(mask)
    influence = errors.losses * (mask - error_fraction) / errors.compute_mean(errors.losses)
    means = errors.estimate_means(np.stack([mask, influence]))
    row_fraction = float(means.mean[0])
    row_standard_error, error_standard_error = means.standard_error.tolist()
    effective_count = row_fraction * (1 - row_fraction) / (row_standard_error**2 or 1e-12)
    half_width = Z_95 * error_standard_error
    low, high = max(error_fraction - half_width, 0.0), min(error_fraction + half_width, 1.0)
    return compute_wilson_interval(row_fraction, effective_count), Estimate(
        error_fraction, low, high
    )
