"""A beam search for high-error regions of one or two conditions, from sums over feature bins.

Scores are log-likelihood ratios. A condition's penalty is the logarithm of the number of
conditions of its form, which corrects for testing all of them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln, xlogy

from biasvar.diagnostics.error_analysis.binned_features import (
    MAX_BIN_COUNT,
    MISSING_BIN,
    BinnedFeature,
    CategoricalFeature,
    NumericFeature,
)
from biasvar.results.error_patterns import Condition
from biasvar.utils.arrays import Array, Floats, Ints

TOTAL_BIN_COUNT = MISSING_BIN + 1
# Pairs grow from the BEAM_WIDTH best conditions, with a second from the best-scoring features.
BEAM_WIDTH, MAX_PAIRED_FEATURES, ROUND_COUNT = 8, 60, 3
MIN_REGION_SIZE, MIN_REGION_FRACTION, MAX_REGION_FRACTION = 12, 0.01, 0.65
# A category needs this many rows for a bin of its own. Its mean is shrunk by as many pseudo-rows.
MIN_CATEGORY_SIZE = 5
# With this many categories that are too small for a region, they are also binned by frequency.
MIN_RARE_CATEGORY_COUNT = 5

# A run is a range of consecutive bins, or the bin of missing values alone.
_RUN_FIRST, _RUN_LAST = (np.append(ends, MISSING_BIN) for ends in np.triu_indices(MAX_BIN_COUNT))
_ALL_BINS = np.arange(TOTAL_BIN_COUNT)
# Shaped (n_bins, n_runs).
_RUN_INDICATORS = ((_ALL_BINS[:, None] >= _RUN_FIRST) & (_ALL_BINS[:, None] <= _RUN_LAST)) * 1.0


@dataclass(frozen=True, eq=False)
class SearchFeature:
    """A feature reduced to at most `TOTAL_BIN_COUNT` bins, whose runs are its conditions."""

    feature: BinnedFeature
    # Each row's bin.
    bins: Ints
    # The bin of each of the feature's codes.
    bin_by_code: Ints
    # By run. A run that may not be a condition has an infinite penalty.
    penalties: Floats
    # Whether the bins are sorted by their mean loss before runs are formed.
    is_ranked: bool = False


class BinCondition(NamedTuple):
    """The condition that a `SearchFeature` lies in one of `bins`."""

    feature_index: int
    bins: tuple[int, ...]
    penalty: float

    def match(self, bins: Ints) -> Array:
        is_selected = np.zeros(TOTAL_BIN_COUNT, bool)
        is_selected[list(self.bins)] = True
        return np.asarray(is_selected[bins])

    def to_record(self, features: Sequence[SearchFeature]) -> Condition:
        """Return the same condition in the user's units."""
        search_feature = features[self.feature_index]
        codes = np.flatnonzero(self.match(search_feature.bin_by_code))
        return search_feature.feature.build_condition(codes)


def generate_search_features(feature: BinnedFeature, losses: Floats) -> Iterator[SearchFeature]:
    """Yield each binning of `feature` that the search uses. A calendar field has none."""
    if isinstance(feature, NumericFeature):
        yield _bin_by_value(feature)
    elif not feature.cycle:
        yield _bin_by_error(feature, losses)
        is_rare = np.bincount(feature.codes) < get_min_region_size(len(losses))
        if np.count_nonzero(is_rare) >= MIN_RARE_CATEGORY_COUNT:
            yield _bin_by_frequency(feature)


def _bin_by_value(feature: NumericFeature) -> SearchFeature:
    """Allow any range as a condition. One-sided ranges are fewer, so their penalty is lower."""
    bin_count = len(feature.bin_edges) + 1
    is_missing_run = _RUN_FIRST == MISSING_BIN
    is_one_sided = (_RUN_FIRST == 0) | (bin_count - 1 == _RUN_LAST) | is_missing_run
    penalties = np.where(is_one_sided, math.log(2 * bin_count - 1), math.log(2 * bin_count**2))
    penalties[(bin_count <= _RUN_LAST) & ~is_missing_run] = np.inf
    return SearchFeature(feature, feature.codes, _ALL_BINS, penalties)


def _bin_by_error(feature: CategoricalFeature, losses: Floats) -> SearchFeature:
    """Give the highest-error categories a bin each, and allow any set of them as a condition."""
    sizes = np.bincount(feature.codes)
    excess = np.bincount(feature.codes, losses - losses.mean()) / np.sqrt(sizes.clip(1))
    eligible = np.flatnonzero(sizes >= MIN_CATEGORY_SIZE)
    worst = eligible[np.argsort(-excess[eligible], kind="stable")[:MAX_BIN_COUNT]]
    bin_by_code = np.full(len(sizes), MISSING_BIN)
    bin_by_code[worst] = np.arange(len(worst))
    n, k = len(eligible), _RUN_LAST + 1
    log_combinations = gammaln(n + 1) - gammaln(k + 1) - gammaln(np.abs(n - k) + 1)
    is_allowed = (_RUN_FIRST == 0) & (k <= len(worst))
    penalties = np.where(is_allowed, log_combinations + np.log(k + 1), np.inf)
    return SearchFeature(feature, bin_by_code[feature.codes], bin_by_code, penalties, True)


def _bin_by_frequency(feature: CategoricalFeature) -> SearchFeature:
    """Allow all categories below some size as a condition.

    A category of one row is never included, as it could identify a person.
    """
    sizes = np.bincount(feature.codes)
    size_bins = np.log2(sizes.clip(1)).astype(int).clip(1, MAX_BIN_COUNT) - 1
    bin_by_code = np.where(sizes > 1, size_bins, MISSING_BIN)
    penalties = np.where(_RUN_FIRST == 0, math.log(MAX_BIN_COUNT), np.inf)
    return SearchFeature(feature, bin_by_code[feature.codes], bin_by_code, penalties)


def get_min_region_size(row_count: int) -> float:
    return max(MIN_REGION_SIZE, MIN_REGION_FRACTION * row_count)


@dataclass(frozen=True, eq=False)
class _Scan:
    """The best run of each scanned feature. Arrays are shaped (n_parents, n_features, ...)."""

    feature_indices: Ints
    scores: Floats
    runs: Ints
    # The order of the bins in which runs were formed.
    bin_orders: Ints
    # Shaped (n_features, n_runs).
    penalties: Floats

    def build_condition(self, parent_index: int, column: int) -> BinCondition:
        run = self.runs[parent_index, column]
        bins = self.bin_orders[parent_index, column, _RUN_FIRST[run] : _RUN_LAST[run] + 1]
        penalty = float(self.penalties[column, run])
        return BinCondition(
            int(self.feature_indices[column]), tuple(sorted(bins.tolist())), penalty
        )


class RegionSearch:
    """Searches the rows in `row_mask` for regions with high `losses` or shifted `residuals`."""

    def __init__(
        self, features: Sequence[SearchFeature], losses: Floats, residuals: Floats, row_mask: Array
    ) -> None:
        losses, residuals = losses[row_mask], residuals[row_mask]
        losses = losses / losses.mean()
        residuals = residuals - residuals.mean()
        # Summed over a region, the columns give its size, its loss and its residual.
        self.row_statistics = np.column_stack(
            [np.ones(len(losses)), losses, residuals / (residuals.std() or 1)]
        )
        self.dispersion = losses.var() or 1.0
        self.bins = np.column_stack([feature.bins[row_mask] for feature in features])
        self.penalties = np.stack([f.penalties for f in features]) + math.log(len(features))
        self.is_ranked = np.array([feature.is_ranked for feature in features])
        self.names = np.array([feature.feature.name for feature in features])

    def find_regions(self) -> list[tuple[BinCondition, ...]]:
        """Return the best single conditions, and the best pairs that grow from them."""
        all_features = np.arange(len(self.names))
        scan = self._scan(self._encode_one_hot(all_features), all_features, [None])
        ranking = np.argsort(-scan.scores[0], kind="stable")
        beam = [
            scan.build_condition(0, index)
            for index in ranking[:BEAM_WIDTH]
            if np.isfinite(scan.scores[0, index])
        ]
        regions: list[tuple[BinCondition, ...]] = [(condition,) for condition in beam]
        if len(ranking) > 1:
            regions += self._generate_pairs(beam, ranking[:MAX_PAIRED_FEATURES])
        # Either condition of a pair may be enough by itself.
        max_size = MAX_REGION_FRACTION * len(self.bins)
        singles = [(c,) for region in regions for c in region if self._match(c).sum() <= max_size]
        return list(dict.fromkeys([*regions, *singles]))

    def _generate_pairs(
        self, beam: list[BinCondition], feature_indices: Ints
    ) -> Iterator[tuple[BinCondition, ...]]:
        """Optimize pairs by alternation: each round keeps one condition and replaces the other."""
        one_hot = self._encode_one_hot(feature_indices)
        for _ in range(ROUND_COUNT):
            if not beam:
                return
            scan = self._scan(one_hot, feature_indices, beam)
            pairs = [
                (parent, scan.build_condition(index, int(scan.scores[index].argmax())))
                for index, parent in enumerate(beam)
                if np.isfinite(scan.scores[index].max())
            ]
            yield from (tuple(sorted(pair)) for pair in pairs)
            beam = list(dict.fromkeys(second for _, second in pairs))

    def _match(self, condition: BinCondition | None) -> Array:
        if condition is None:
            return np.ones(len(self.bins), bool)
        return condition.match(self.bins[:, condition.feature_index])

    def _encode_one_hot(self, feature_indices: Ints) -> sparse.csc_array:
        """Return the bin indicators of these features, shaped (n_features * n_bins, n_rows)."""
        indices = self.bins[:, feature_indices] + TOTAL_BIN_COUNT * np.arange(len(feature_indices))
        indptr = np.arange(len(indices) + 1) * len(feature_indices)
        shape = (TOTAL_BIN_COUNT * len(feature_indices), len(indices))
        return sparse.csc_array((np.ones(indices.size), indices.ravel(), indptr), shape)

    def _scan(
        self,
        one_hot: sparse.csc_array,
        feature_indices: Ints,
        parents: Sequence[BinCondition | None],
    ) -> _Scan:
        """Score every run of every feature as an addition to each of the conditions `parents`."""
        masked = np.hstack([self.row_statistics * self._match(p)[:, None] for p in parents])
        shape = (len(feature_indices), TOTAL_BIN_COUNT, len(parents), 3)
        # By statistic, parent, feature and bin.
        sums = (one_hot @ masked).reshape(shape).transpose(3, 2, 0, 1)
        bin_orders = self._order_bins(sums[0], sums[1], feature_indices)
        run_sums = np.take_along_axis(sums, bin_orders[None], axis=3) @ _RUN_INDICATORS
        penalties = self.penalties[feature_indices]
        scores = self._compute_evidence(*run_sums) - penalties
        for index, parent in enumerate(parents):
            if parent is not None:
                is_same_feature = self.names[feature_indices] == self.names[parent.feature_index]
                scores[index, is_same_feature] = -np.inf
        return _Scan(
            feature_indices, scores.max(axis=2), scores.argmax(axis=2), bin_orders, penalties
        )

    def _order_bins(self, counts: Floats, losses: Floats, feature_indices: Ints) -> Ints:
        """Sort ranked bins by shrunken mean loss, as the best set of them is then a prefix."""
        means = (losses + MIN_CATEGORY_SIZE) / (counts + MIN_CATEGORY_SIZE) * (counts > 0)
        means[..., MISSING_BIN] = -1
        return np.where(self.is_ranked[feature_indices, None], np.argsort(-means), _ALL_BINS)

    def _compute_evidence(self, counts: Floats, losses: Floats, residuals: Floats) -> Floats:
        """Return the log-likelihood ratio of regions with these sums; -inf for ineligible ones."""
        total = len(self.row_statistics)
        has_valid_size = (counts >= get_min_region_size(total)) & (
            counts <= MAX_REGION_FRACTION * total
        )
        is_eligible = has_valid_size & (losses > counts)
        scores = np.full(counts.shape, -np.inf)
        counts, losses, residuals = counts[is_eligible], losses[is_eligible], residuals[is_eligible]
        outside_counts = total - counts
        outside_losses = np.maximum(total - losses, 0)
        # The Poisson deviance, as the gamma deviance would be dominated by rows with no loss.
        deviance = losses * np.log(losses / counts)
        deviance += xlogy(outside_losses, outside_losses / outside_counts)
        shift_evidence = residuals**2 * total / (2 * losses * outside_counts)
        scores[is_eligible] = deviance / self.dispersion + shift_evidence
        return scores
