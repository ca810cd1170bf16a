"""Estimating the rise in a model's error if it were refitted without each feature."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import is_sparse, take_columns, take_rows
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.splits import Split, concatenate_rows
from biasvar.diagnostics.importance.bases import FeatureBasis, build_bases
from biasvar.diagnostics.importance.emulator import Emulator
from biasvar.diagnostics.importance.similarity import compute_r_squared, group_duplicates
from biasvar.diagnostics.importance.surrogate import Surrogate
from biasvar.diagnostics.importance.terms import MAX_NARROW_FEATURES
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import Estimate, get_t_quantile
from biasvar.metrics.stats.moments import estimate_mean
from biasvar.results.importance_record import FeatureImportance
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.seeds import make_rng

MAX_ROWS = 4000
# The limit on rows times features, which bounds the time and memory of a wide table.
MAX_VALUES = 300_000
# Times the squared error. In a wide table, the emulator could otherwise magnify a useless feature's
# tiny effect until it cancels some of the surrogate's own overfitting.
WIDE_RIDGE = 0.1
# What remains of that effect is added to the half-width of each interval.
WIDE_MARGIN = 0.005
# Times the squared error. A feature that moves the surrogate less is not worth two regressions.
MIN_WIDE_CHANGE = 1e-3
# Bounds are widened by this factor, for the difference between the surrogate and a real refit.
SURROGATE_FACTOR = 1.3
# With fewer missing or observed values, the gain from filling them in is not estimated.
MIN_MISSING_ROWS = 10
ROUNDING_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class ImportanceEstimator:
    data: Dataset
    # The features to measure, by column index.
    profiles: dict[int, ColumnProfile]
    # The model's out-of-fold predictions: one for each tested row, sorted by row.
    predictions: PredictionSet
    loss: Loss
    # Their test sets are disjoint.
    splits: Sequence[Split]
    seed: int

    def estimate(self) -> tuple[FeatureImportance, ...]:
        """Return an entry for each of `profiles`, the largest first."""
        # The number of threads would change the rounding.
        with threadpool_limits(1, "blas"):
            entries = self._estimate_varying_features()
        for profile in self.profiles.values():
            entries.setdefault(profile.name, FeatureImportance(profile.name, 0.0, 0.0, 0.0))
        return tuple(sorted(entries.values(), key=lambda entry: -entry.importance))

    def _estimate_varying_features(self) -> dict[str, FeatureImportance]:
        rows, folds = self._sample_folds()
        X = take_columns(take_rows(self.data.X, rows), list(self.profiles))
        profiles = list(self.profiles.values())
        is_wide = len(profiles) > MAX_NARROW_FEATURES
        bases_by_index = build_bases(X.toarray() if is_sparse(X) else X, profiles, is_wide)
        if not bases_by_index or not folds:
            return {}
        bases = list(bases_by_index.values())
        names = [profiles[index].name for index in bases_by_index]
        tested = np.concatenate([test for _, test in folds])
        predictions = self._take_predictions(rows[tested])
        emulator = Emulator(predictions, self.loss, self.data.y)
        groups, (full, *reduced) = self._predict_components(bases, emulator, rows, folds)
        rises = RowRises(predictions, predictions.compute_losses(self.loss))
        ridge = WIDE_RIDGE * emulator.compute_squared_error() if is_wide else 0.0
        min_change = MIN_WIDE_CHANGE * emulator.compute_squared_error() * is_wide
        compute_losses = partial(emulator.compute_losses, ridge=ridge)
        entries = {}
        for group, without in zip(groups, reduced, strict=True):
            with_group = np.concatenate([without, full - without], axis=2)
            differences = np.zeros(len(tested))
            if np.square(full - without).mean() >= min_change:
                differences = compute_losses(without) - compute_losses(with_group)
            importance = rises.estimate_rise(differences, WIDE_MARGIN * is_wide)
            members = tuple(names[index] for index in group)
            missing_gain = None
            if len(group) == 1 and importance.low > 0:
                is_missing = bases[group[0]].is_missing[tested]
                missing_gain = rises.forecast_missing_gain(differences, is_missing)
            for name in members:
                duplicates = members if len(group) > 1 else None
                entries[name] = FeatureImportance(name, *importance, duplicates, missing_gain)
        return entries

    def _take_predictions(self, rows: Ints) -> PredictionSet:
        return self.predictions.take(np.searchsorted(self.predictions.row_indices, rows))

    def _is_model_linear(self, bases: Sequence[FeatureBasis], rows: Ints, test: Ints) -> bool:
        emulator = Emulator(self._take_predictions(rows[test]), self.loss, self.data.y)
        return emulator.is_linear_in(np.hstack([basis.linear[test] for basis in bases]))

    def _sample_folds(self) -> tuple[Ints, list[tuple[Ints, Ints]]]:
        """Return a sample of the rows, and each fold's training and test indices into it."""
        max_count = min(MAX_ROWS, MAX_VALUES // len(self.profiles))
        shuffled = make_rng(self.seed, "importance").permutation(len(self.data))
        tested = shuffled[np.isin(shuffled, self.predictions.row_indices)][:max_count]
        rows = np.union1d(shuffled[:max_count], tested)
        is_tested = np.isin(rows, tested)
        folds: list[tuple[Ints, Ints]] = []
        for split in self.splits:
            train = np.flatnonzero(np.isin(rows, concatenate_rows(split.train)))
            test = np.flatnonzero(np.isin(rows, split.test) & is_tested)
            if len(train) and len(test):
                folds.append((train, test))
        return rows, folds

    def _predict_components(
        self,
        bases: Sequence[FeatureBasis],
        emulator: Emulator,
        rows: Ints,
        folds: Sequence[tuple[Ints, Ints]],
    ) -> tuple[list[list[int]], Floats]:
        """Return the groups, and `Surrogate.predict_components` for all folds' test rows."""
        r_squared = compute_r_squared(bases)
        groups = group_duplicates(r_squared)
        targets = emulator.encode_targets(self.data.y[rows])
        weights = np.ones(len(rows)) if self.data.weights is None else self.data.weights[rows]
        is_linear = self._is_model_linear(bases, rows, folds[-1][1])
        by_fold = []
        for train, test in folds:
            surrogate = Surrogate(bases, targets, weights, train).fit(r_squared, is_linear)
            by_fold.append(surrogate.predict_components(test, groups))
        return groups, np.concatenate(by_fold, axis=1)


@dataclass(frozen=True, eq=False)
class RowRises:
    """Averages the rows' rises in loss, as fractions of the mean of the model's `losses`."""

    predictions: PredictionSet
    losses: Floats

    def estimate_rise(self, differences: Floats, margin: float) -> Estimate:
        weights, groups = self.predictions.weights, self.predictions.groups
        error = float(np.average(self.losses, weights=weights)) or 1.0
        means = estimate_mean(np.stack([differences, self.losses]) / error, weights, groups)
        half_widths = get_t_quantile(means.effective_count - 1) * means.standard_error
        value, half_width = float(means.mean[0]), float(half_widths[0])
        if abs(value) + half_width < ROUNDING_TOLERANCE:
            return Estimate.from_exact(0.0)
        # A factor changes no bound's sign, so significance depends only on the paired test.
        factor = math.exp(min(math.hypot(math.log(SURROGATE_FACTOR), float(half_widths[1])), 2.0))
        low, high = value - half_width - margin, value + half_width + margin
        return Estimate(value, max(min(low, low / factor), -1.0), max(high, high * factor))

    def forecast_missing_gain(self, differences: Floats, is_missing: Array) -> float | None:
        """Return the gain if the feature helped the rows that lack it as it helps the others."""
        weights = self.predictions.effective_weights
        has_weight = weights > 0
        if min(np.sum(has_weight & mask) for mask in (is_missing, ~is_missing)) < MIN_MISSING_ROWS:
            return None
        rise = np.average(differences, weights=weights * ~is_missing)
        # No more can be gained than the excess loss of those rows. A value that is missing
        # because it does not apply has none.
        excess = np.average(self.losses, weights=weights * is_missing)
        excess -= np.average(self.losses, weights=weights * ~is_missing)
        gain = max(min(rise, excess), 0.0) * (weights @ is_missing)
        return float(gain / (weights @ self.losses or 1.0))
