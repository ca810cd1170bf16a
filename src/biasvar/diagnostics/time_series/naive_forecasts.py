"""Comparing a candidate with forecasts that repeat the last target, or that of the last season."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.splits import concatenate_rows
from biasvar.diagnostics.remedies.ranking import PairedRatio
from biasvar.diagnostics.time_series.seasons import infer_seasons
from biasvar.evaluation.decomposition.shared_fits import SharedFits
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.results.breakdown_records import NaiveForecast
from biasvar.utils.arrays import Array, Floats, Ints

# The weight of the repeated class is fitted to at most this many of a fold's training rows.
MAX_CALIBRATION_ROWS = 2000
# The base rates keep at least this weight, as a certain prediction has an unbounded log loss.
MIN_BASE_RATE_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class _History:
    """The mean target, or the class frequencies, of each series at each of its times."""

    # These two have one element for each row of the table.
    series_ids: Ints
    time_ranks: Ints
    data: Dataset

    @cached_property
    def _stride(self) -> int:
        return int(self.time_ranks.max()) + 1

    @cached_property
    def _entries(self) -> tuple[Ints, Any]:
        """The sorted keys of (series, time), and a sparse matrix with a row for each."""
        data = self.data
        keys, ids = np.unique(self.series_ids * self._stride + self.time_ranks, return_inverse=True)
        weights = np.ones(len(data)) if data.weights is None else data.weights
        fractions = weights / np.bincount(ids, weights)[ids]
        if data.labels is None:
            return keys, csr_array((fractions * data.y, (ids, np.zeros_like(ids))))
        return keys, csr_array((fractions, (ids, data.y)), (len(keys), len(data.labels)))

    def get_time_means(self) -> Floats:
        return np.asarray(self._entries[1].toarray()[:, 0])

    def find_latest(self, rows: Ints, max_ranks: Ints) -> tuple[Floats, Array]:
        """Return the latest value of each row's series up to `max_ranks`, and if there is one."""
        keys, values = self._entries
        offsets = self.series_ids[rows] * self._stride
        indices = np.searchsorted(keys, offsets + max_ranks, side="right") - 1
        return values[indices.clip(0)].toarray(), (indices >= 0) & (keys[indices] >= offsets)


def _repeat_targets(histories: Sequence[_History], rows: Ints, max_ranks: Ints) -> Floats:
    """Predict each row from the first of `histories` in which its series has an earlier value."""
    predictions, is_found = histories[0].find_latest(rows, max_ranks)
    if len(histories) > 1 and not is_found.all():
        is_missing = ~is_found
        predictions[is_missing] = _repeat_targets(
            histories[1:], rows[is_missing], max_ranks[is_missing]
        )
    return predictions


@dataclass(frozen=True, eq=False)
class NaiveForecaster:
    fits: SharedFits
    # The whole table. `fits.data` may be a sample of it, which lacks most rows' predecessors.
    table: Dataset
    # Its sorted distinct times, and each row's index in those.
    times: Array
    time_ranks: Ints

    @classmethod
    def from_fits(cls, fits: SharedFits, table: Dataset) -> NaiveForecaster:
        assert table.time is not None
        return cls(fits, table, *np.unique(table.time, return_inverse=True))

    def compare(self, label: str) -> Iterator[NaiveForecast]:
        """Yield the last-value forecast and each seasonal one, against the candidate `label`."""
        table = self.table
        pooled = _History(np.zeros(len(table), int), self.time_ranks, table)
        histories, is_per_group = [pooled], False
        if table.group_ids is not None:
            by_group = _History(table.group_ids, self.time_ranks, table)
            rows = self._locate_rows(self.fits.splitter.test_indices)
            # Groups that do not recur have no history of their own.
            if (
                is_per_group := by_group.find_latest(rows, self._find_known_ranks(rows))[1].mean()
                > 0.5
            ):
                histories.insert(0, by_group)
        own = self.fits.scores[label].out_of_fold
        yield NaiveForecast("last value", bool(is_per_group), *self._score(histories, own))
        mean_targets = pooled.get_time_means() if table.labels is None else None
        for name, phases in infer_seasons(self.times, mean_targets):
            ids = histories[0].series_ids * (int(phases.max()) + 1) + phases[self.time_ranks]
            scores = self._score([_History(ids, self.time_ranks, table), *histories], own)
            yield NaiveForecast("seasonal naive", bool(is_per_group), *scores, name)

    def _score(
        self, histories: Sequence[_History], own: OutOfFoldLosses
    ) -> tuple[float, float, float, float, float, float, float, float]:
        """Return the error and the gain over `own`, first with rolling and then frozen targets."""
        fits = self.fits
        losses_by_fold = [
            self._compute_fold_losses(histories, concatenate_rows(split.train), split.test)
            for split in fits.folds.splits
        ]
        rows = fits.splitter.test_indices
        rolling, frozen = (
            (
                float(fits.compute_means(rows, losses).mean),
                *PairedRatio.from_losses(
                    OutOfFoldLosses(rows, losses), own, fits.compute_means
                ).estimate_gain(),
            )
            for losses in np.concatenate(losses_by_fold, axis=1)
        )
        return *rolling, *frozen

    def _compute_fold_losses(
        self, histories: Sequence[_History], train: Ints, test: Ints
    ) -> Floats:
        """Compute the rolling and the frozen forecast's losses, of shape (2, len(test))."""
        train, test, loss = self._locate_rows(train), self._locate_rows(test), self.fits.loss
        known_ranks = self._find_known_ranks(test)
        frozen_ranks = np.full_like(known_ranks, known_ranks.min())
        predictions = np.stack(
            [_repeat_targets(histories, test, ranks) for ranks in (known_ranks, frozen_ranks)]
        )
        if self.table.labels is None:
            predictions = predictions[..., 0]
        elif loss.needs_probabilities:
            base_rates, weight = self._fit_persistence(histories, train)
            predictions = base_rates + weight * (predictions - base_rates)
        return loss.compute_losses(loss.prepare(predictions), self.table.y[test])

    def _fit_persistence(self, histories: Sequence[_History], train: Ints) -> tuple[Floats, float]:
        """Return the base rates, and the least-squares weight of the repeated class against them.

        A repeated class with probability 1 would lose to any model that is calibrated.
        """
        table = self.table
        assert table.labels is not None
        weights = np.ones(len(table)) if table.weights is None else table.weights
        base_rates = np.bincount(table.y[train], weights[train], len(table.labels))
        base_rates = base_rates / base_rates.sum()
        rows = train[self._find_known_ranks(train) >= 0]
        rows = rows[:: len(rows) // MAX_CALIBRATION_ROWS + 1]
        repeated = _repeat_targets(histories, rows, self._find_known_ranks(rows)) - base_rates
        actual = (table.y[rows, None] == np.arange(len(base_rates))) - base_rates
        covariance = weights[rows] @ np.vecdot(repeated, actual)
        variance = weights[rows] @ np.vecdot(repeated, repeated)
        return base_rates, float(np.clip(covariance / (variance or 1), 0, 1 - MIN_BASE_RATE_WEIGHT))

    def _find_known_ranks(self, rows: Ints) -> Ints:
        """Return the rank of the latest time whose targets are known when each row is predicted."""
        ranks, gap = self.time_ranks[rows], self.table.gap
        if isinstance(gap, int):
            return ranks - 1 - gap
        return np.asarray(np.searchsorted(self.times, self.times[ranks] - gap) - 1)

    def _locate_rows(self, rows: Ints) -> Ints:
        """Convert indices into `fits.data` to indices into `table`."""
        sample_indices, table_indices = self.fits.data.source_indices, self.table.source_indices
        indices = rows if sample_indices is None else sample_indices[rows]
        return indices if table_indices is None else np.searchsorted(table_indices, indices)
