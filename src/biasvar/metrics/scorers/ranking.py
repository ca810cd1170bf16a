"""AUC and average precision, with each row's exact influence, for all folds in one pass.

These are default metrics, so they avoid the cost of a loop over folds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from biasvar.metrics.base import Measurement
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers.within_folds import NO_COMPARABLE_ROWS
from biasvar.metrics.stats.pairing import MAX_BUCKET_COUNT
from biasvar.utils.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Ranking:
    """The distinct scores for one class, sorted by fold and then in descending order."""

    # Each row's index in the concatenation of `positives` and `negatives`, and its weight.
    indices: Ints
    weights: Floats
    # The index of each fold's first score, and each fold's number of scores.
    starts: Ints
    lengths: Ints
    # The total weight at each score, of the rows in the class and of the other rows.
    positives: Floats
    negatives: Floats

    @classmethod
    def from_rows(cls, rows: PredictionSet, label: int) -> Self:
        if (cls, label) not in rows.cache:
            rows.cache[cls, label] = cls._build(rows, label)
        return cast(Self, rows.cache[cls, label])

    @classmethod
    def _build(cls, rows: PredictionSet, label: int) -> Self:
        assert rows.y_score is not None
        assert rows.fold_ids is not None
        scores = np.ascontiguousarray(rows.y_score[:, label])
        order = np.argsort(-scores)
        # A stable sort of short integers takes linear time.
        folds = rows.fold_ids.astype(np.min_scalar_type(rows.fold_ids.max()))
        by_fold = folds[order].argsort(kind="stable")
        order = order[by_fold]
        scores, folds = scores[order], folds[order]
        starts_fold = np.concatenate([[True], folds[1:] != folds[:-1]])
        starts_rank = starts_fold | np.concatenate([[True], scores[1:] != scores[:-1]])
        ranks = np.empty(len(order), int)
        ranks[order] = starts_rank.cumsum() - 1
        starts_fold = starts_fold[starts_rank]
        # Cumulative sums span all folds, so each fold's weights are normalized to keep precision.
        weights = rows.effective_weights
        if rows.weights is not None:
            weights = weights / np.bincount(rows.fold_ids, weights)[rows.fold_ids]
        indices = ranks + (rows.y_true != label) * len(starts_fold)
        positives, negatives = np.bincount(indices, weights, 2 * len(starts_fold)).reshape(2, -1)
        edges = np.append(np.flatnonzero(starts_fold), len(starts_fold))
        lengths = edges[1:] - edges[:-1]
        return cls(indices, weights, edges[:-1], lengths, positives, negatives)

    def expand(self, by_fold: Array) -> Array:
        """Return each fold's value at each of its scores."""
        return by_fold.repeat(self.lengths)

    @cached_property
    def cumulative_positives(self) -> Floats:
        return self.accumulate(self.positives)

    def sum_by_fold(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def accumulate(self, values: Floats) -> Floats:
        """Return cumulative sums that restart in each fold."""
        sums = values.cumsum()
        return np.asarray(sums - self.expand(sums[self.starts] - values[self.starts]))

    def accumulate_backwards(self, values: Floats) -> Floats:
        sums = values.cumsum()
        return np.asarray(self.expand(sums[self.starts + self.lengths - 1]) - sums + values)


# It takes a ranking and, at each score, the fold's total weights of positives and of negatives. It
# returns the metric by fold and, at each score, its derivatives with respect to the weight of a
# positive and of a negative.
Formula = Callable[[Ranking, Floats, Floats], tuple[Floats, Floats, Floats]]


def compute_auc(
    ranking: Ranking, positive_total: Floats, negative_total: Floats
) -> tuple[Floats, Floats, Floats]:
    positives, negatives = ranking.positives, ranking.negatives
    below = 1 - (ranking.accumulate(negatives) - negatives / 2) / negative_total
    above = (ranking.cumulative_positives - positives / 2) / positive_total
    values = ranking.sum_by_fold(positives * below / positive_total)
    fold_values = ranking.expand(values)
    return values, (below - fold_values) / positive_total, (above - fold_values) / negative_total


def compute_average_precision(
    ranking: Ranking, positive_total: Floats, negative_total: Floats
) -> tuple[Floats, Floats, Floats]:
    recalls = ranking.positives / positive_total
    at_score = ranking.positives + ranking.negatives
    selected = np.maximum(ranking.accumulate(at_score), at_score)
    precisions = ranking.cumulative_positives / selected
    values = ranking.sum_by_fold(recalls * precisions)
    by_negative = -ranking.accumulate_backwards(recalls * precisions / selected)
    by_positive = ranking.accumulate_backwards(recalls / selected) + by_negative
    return values, by_positive + (precisions - ranking.expand(values)) / positive_total, by_negative


def measure_ranking(formula: Formula, rows: PredictionSet) -> Measurement:
    """Average over the folds with both positives and negatives, and then over the classes."""
    by_class = (_measure_class(formula, rows, label) for label in rows.scored_classes)
    means = []
    row_influence = np.zeros(len(rows.y_true))
    fold_count = 0
    for measurement in filter(None, by_class):
        means.append(measurement.value)
        row_influence += measurement.influence
        fold_count = max(fold_count, measurement.fold_count)
    if not means:
        return Measurement.make_undefined(NO_COMPARABLE_ROWS)
    buckets, bucket_count = rows.assign_buckets(MAX_BUCKET_COUNT)
    influence = np.bincount(buckets, row_influence, bucket_count) / len(means)
    return Measurement(sum(means) / len(means), influence, fold_count=fold_count)


def _measure_class(formula: Formula, rows: PredictionSet, label: int) -> Measurement | None:
    """Measure one class against the rest, with influence by row. None if no fold has both."""
    ranking = Ranking.from_rows(rows, label)
    totals = np.array([*map(ranking.sum_by_fold, (ranking.positives, ranking.negatives))])
    is_defined = totals.all(axis=0)
    if not (fold_count := int(np.count_nonzero(is_defined))):
        return None
    totals[:, ~is_defined] = 1
    values, by_positive, by_negative = formula(ranking, *map(ranking.expand, totals))
    mean = float(values[is_defined].mean())
    # As in `measure_within_folds`, a fold's deviation is attributed to its rarer class.
    rarer = int(totals[1].sum() < totals[0].sum())
    derivatives = [by_positive, by_negative]
    derivatives[rarer] += ranking.expand((values - mean) / totals[rarer])
    by_row = np.concatenate(derivatives)[ranking.indices]
    if fold_count < len(is_defined):
        by_row *= np.tile(ranking.expand(is_defined), 2)[ranking.indices]
    return Measurement(mean, by_row * ranking.weights / fold_count, fold_count=fold_count)
