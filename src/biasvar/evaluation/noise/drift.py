"""Drift in a time series: a change over time in the target's level, or in a feature's slope.

It is tested before any candidate is fitted, as the subsets and the noise estimate depend on it.
"""

import math
from dataclasses import dataclass

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.time_series import sort_by_time
from biasvar.data.values.operations import encode_values
from biasvar.evaluation.noise.pilot import PilotFeatures, compute_pilot_residuals, encode_features
from biasvar.metrics.stats.stationarity import compute_drift_evidence, estimate_correlation_length
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.seeds import derive_seed, make_rng

MAX_ROWS = 50_000
MAX_BINS, MIN_BINS, MIN_BIN_ROWS = 48, 4, 3
MAX_CLASSES, MAX_SLOPES = 5, 12
# Thresholds on the log Bayes factor for a single test, set by benchmarks/accuracy/series.py. The
# factor is against the best stationary model in hindsight, so it is rarely near 1 without drift.
LEVEL_THRESHOLD, SLOPE_THRESHOLD = -0.9, 0.0
# With fewer bins the test is less reliable, so the thresholds rise with log(MAX_BINS / bins).
FEW_BINS_PENALTY = 0.8
# Drift is summarized in this many periods, the number in expanding-window cross-validation.
PERIOD_COUNT = 6
WINSORIZED_FRACTION = 0.01


@dataclass(frozen=True, eq=False)
class DriftTerm:
    """A level or a slope that drifts."""

    # The log Bayes factor, minus its threshold.
    evidence: float
    # None for the level.
    feature_name: str | None
    # None in regression.
    class_index: int | None
    # By period: the level or the base rate; or the slope minus its mean.
    path: Floats
    # What the term multiplies, for each of `Drift.rows`.
    regressor: Floats


@dataclass(frozen=True, eq=False)
class Drift:
    # The level first, then by evidence.
    terms: list[DriftTerm]
    # The rows that were tested, in time order.
    rows: Ints
    # The integrated autocorrelation time of the noise around the drift, among `rows`.
    correlation_length: float
    # The same in rows of the table, which may have more.
    block_length: int
    # Whether some feature is a proxy for time, so that a model could follow the drift.
    has_time_feature: bool


def detect_drift(data: Dataset, columns: tuple[ColumnProfile, ...], seed: int) -> Drift | None:
    """Return the drift in `data`, which must have `time`, or None if none is significant."""
    rows, bins = _bin_by_time(data, seed)
    if bins[-1] + 1 < MIN_BINS:
        return None
    sample = data.take(rows)
    series = _Series.from_sample(sample, bins)
    class_indices = [None] if data.labels is None else _select_classes(sample.y, data.labels)
    responses = [sample.y if index is None else sample.y == index for index in class_indices]
    targets = np.column_stack(responses).astype(float)
    features = encode_features(sample.X, columns, bins, targets)
    pilot_seed = derive_seed(seed, "drift")
    residuals = compute_pilot_residuals(features, targets, series.weights, pilot_seed)
    terms = [
        term
        for index, target, values in zip(class_indices, targets.T, residuals.T, strict=True)
        for term in series.find_drift_terms(values, target, features, index, len(class_indices))
    ]
    if not terms:
        return None
    terms.sort(key=lambda term: (term.feature_name is not None, -term.evidence))
    target_index: int = [*class_indices].index(terms[0].class_index)
    noise = series.remove_trend(residuals[:, target_index])
    correlation_length = estimate_correlation_length(_winsorize(noise))
    block_length = round(correlation_length * len(data) / len(rows))
    return Drift(terms, rows, correlation_length, block_length, features.has_time_feature)


def _bin_by_time(data: Dataset, seed: int) -> tuple[Ints, Ints]:
    """Return a sample of the rows in time order, and the index of each one's time bin."""
    assert data.time is not None
    # Rows at the same time are shuffled, so that their order in the table does not matter.
    rows = make_rng(seed, "drift").permutation(len(data))[:MAX_ROWS]
    rows = rows if data.weights is None else rows[data.weights[rows] > 0]
    order = sort_by_time(data.time[rows])
    bin_edges = np.unique(order.compute_even_boundaries(_count_bins(len(rows))))
    return rows[order.rows], np.repeat(np.arange(len(bin_edges) - 1), np.diff(bin_edges))


def _count_bins(row_count: int) -> int:
    return max(min(MAX_BINS, row_count // MIN_BIN_ROWS), 1)


def _select_classes(y: Ints, labels: Array) -> list[int | None]:
    """Return the most frequent classes, or only the positive of two, whose rates sum to 1."""
    if len(labels) <= 2:
        return [int(np.argsort(labels)[-1])]
    return [*np.argsort(-np.bincount(y), stable=True)[:MAX_CLASSES].tolist()]


def _winsorize(values: Floats) -> Floats:
    return values.clip(*np.quantile(values, [WINSORIZED_FRACTION, 1 - WINSORIZED_FRACTION]))


@dataclass(frozen=True, eq=False)
class _Series:
    """The tests for drift. All arrays run over the rows in time order."""

    weights: Floats
    bins: Ints
    groups: Ints | None

    @classmethod
    def from_sample(cls, sample: Sample, bins: Ints) -> _Series:
        weights = np.ones(len(sample)) if sample.weights is None else sample.weights
        groups = None if sample.group_ids is None else encode_values(sample.group_ids)
        return cls(weights / weights.mean(), bins, groups)

    def find_drift_terms(
        self,
        residuals: Floats,
        target: Floats,
        features: PilotFeatures,
        class_index: int | None,
        class_count: int,
    ) -> list[DriftTerm]:
        """Return the terms of one target with significant drift, after Bonferroni correction."""
        robust = _winsorize(residuals) if class_index is None else residuals
        evidence = self._compute_evidence(robust) - LEVEL_THRESHOLD - math.log(class_count)
        path = self._compute_period_means(residuals) + np.average(target, weights=self.weights)
        terms = [DriftTerm(evidence, None, class_index, path, np.ones(len(target)))]
        # Centred within bins, a slope's score is free of any drift in the level.
        centred = _centre_within_bins(robust, self.bins, self.weights)
        names = features.names[:MAX_SLOPES]
        for name, values in zip(names, features.values.T, strict=False):
            scores = centred * _centre_within_bins(_winsorize(values), self.bins, self.weights)
            evidence = self._compute_evidence(scores) - SLOPE_THRESHOLD
            evidence -= math.log(class_count * len(names))
            path = self._compute_period_means(scores)
            terms.append(DriftTerm(evidence, name, class_index, path, values))
        return [term for term in terms if term.evidence > 0]

    def remove_trend(self, values: Floats) -> Floats:
        """Subtract a least-squares line within each window of three bins."""
        windows = self.bins // 3
        values = _centre_within_bins(values, windows, self.weights)
        times = _centre_within_bins(np.arange(len(values), dtype=float), windows, self.weights)
        slopes = np.bincount(windows, values * times) / np.bincount(windows, times**2).clip(1)
        return np.asarray(values - slopes[windows] * times)

    def _compute_evidence(self, values: Floats) -> float:
        penalty = FEW_BINS_PENALTY * math.log(MAX_BINS / (self.bins[-1] + 1))
        return compute_drift_evidence(values, self.weights, self.bins, self.groups) - penalty

    def _compute_period_means(self, values: Floats) -> Floats:
        bin_count = int(self.bins[-1]) + 1
        periods = self.bins * min(PERIOD_COUNT, bin_count) // bin_count
        return np.bincount(periods, self.weights * values) / np.bincount(periods, self.weights)


def _centre_within_bins(values: Floats, bins: Ints, weights: Floats) -> Floats:
    means = np.bincount(bins, weights * values) / np.bincount(bins, weights)
    return np.asarray(values - means[bins])
