"""One model's predictions, with the targets, weights and groups that they are evaluated against.

Metrics, calibration and error analysis are functions of a `PredictionSet`, so they do not depend
on how the predictions were made.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.metrics.losses.base import Loss
from biasvar.utils.arrays import Array, Floats, Ints

PREDICT, PREDICT_PROBA, DECISION_FUNCTION = "predict", "predict_proba", "decision_function"
SCORE_METHODS = PREDICT_PROBA, DECISION_FUNCTION

# The fields of `PredictionSet` whose first axis has one element per prediction.
_ARRAY_FIELDS = (
    "y_true", "y_pred", "row_indices", "y_proba", "y_score", "weights", "groups", "fold_ids",
    "variances",
)  # fmt: skip


class GroupNumbering(NamedTuple):
    """Consecutive group ids from 0, and the number of groups in the set that was numbered."""

    group_ids: Ints
    group_count: int


@dataclass(frozen=True, eq=False)
class PredictionSet:
    """One model's predictions for some rows of a table.

    Every array but `labels` has one element per prediction. Repeated cross-validation predicts a
    row several times, and `row_indices` then repeats. Classes are indices into `labels`.
    """

    y_true: Array
    # The output of `predict`. For a classifier, it need not be the most probable class.
    y_pred: Array
    _: KW_ONLY
    row_indices: Ints
    # Class probabilities, (n_predictions, n_classes). Under the 0-1 loss, they may be one-hot.
    y_proba: Floats | None = None
    # What ranking metrics read: the output of `response_method`, with a column for each class.
    y_score: Floats | None = None
    response_method: str = PREDICT
    # None for regression.
    labels: Array | None = None
    positive_class: int | None = None
    weights: Floats | None = None
    # Non-negative ids of correlated rows. None if the rows are independent.
    groups: Ints | None = None
    fold_ids: Ints | None = None
    # The model's variance over training sets at each row. None if it is unknown.
    variances: Floats | None = None
    # A subset keeps its parent's numbering, so that their influences fall in the same buckets.
    inherited_numbering: GroupNumbering | None = None
    # Intermediate results that several metrics of these predictions use.
    cache: dict[object, object] = field(default_factory=dict, init=False)

    @classmethod
    def from_arrays(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        y_proba: Any = None,
        labels: Any = None,
        weights: Any = None,
        groups: Any = None,
    ) -> PredictionSet:
        """Build a set with one prediction per row, from arrays in scikit-learn's conventions.

        For classification, `labels` is the estimator's `classes_`. It orders the columns of
        `y_proba`, and must hold every value of `y_true` and `y_pred`.
        """
        if labels is None:
            y_true, y_pred = np.asarray(y_true, float), np.asarray(y_pred, float)
        else:
            labels = np.asarray(labels)
            y_true, y_pred = _encode_labels(y_true, labels), _encode_labels(y_pred, labels)
        y_proba = None if y_proba is None else np.asarray(y_proba, float)
        return cls(
            y_true,
            y_pred,
            row_indices=np.arange(len(y_true)),
            y_proba=y_proba,
            y_score=y_proba,
            response_method=PREDICT if y_proba is None else PREDICT_PROBA,
            labels=labels,
            positive_class=1 if labels is not None and len(labels) == 2 else None,
            weights=None if weights is None else np.asarray(weights, float),
            groups=None if groups is None else np.unique(groups, return_inverse=True)[1],
        )

    @classmethod
    def from_targets(
        cls, data: Dataset, row_indices: Ints, cluster_ids: Ints | None = None
    ) -> PredictionSet:
        """Build perfect predictions of `row_indices`. `cluster_ids` covers all rows of `data`."""
        y_true = data.y[row_indices]
        return cls(
            y_true,
            y_true,
            row_indices=row_indices,
            labels=data.labels,
            weights=None if data.weights is None else data.weights[row_indices],
            groups=None if cluster_ids is None else cluster_ids[row_indices],
        )

    @classmethod
    def concatenate(cls, prediction_sets: Sequence[PredictionSet]) -> PredictionSet:
        """Join sets of the same table that have the same fields."""
        first = prediction_sets[0]
        if len(prediction_sets) == 1:
            return first
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(predictions, name) for predictions in prediction_sets])
            for name in first._get_arrays()
        }
        return replace(first, **arrays, inherited_numbering=None)

    def __len__(self) -> int:
        return len(self.y_true)

    def _get_arrays(self) -> dict[str, Array]:
        return {name: a for name in _ARRAY_FIELDS if (a := getattr(self, name)) is not None}

    def take(self, indices: Array) -> PredictionSet:
        """Return the predictions at `indices`, which are integers or a boolean mask."""
        if indices.dtype == bool:
            indices = np.flatnonzero(indices)
        arrays: dict[str, Any] = {name: a[indices] for name, a in self._get_arrays().items()}
        numbering = GroupNumbering(self.group_ids[indices], self.group_count)
        return replace(self, **arrays, inherited_numbering=numbering)

    def select_first_repeat(self) -> PredictionSet:
        """Return each row's first prediction, sorted by row.

        The mean of a row's repeats is an ensemble, whose error is lower than the model's.
        """
        return self.take(find_first_repeats(self.row_indices))

    @cached_property
    def fold_subsets(self) -> list[PredictionSet]:
        assert self.fold_ids is not None
        order = np.argsort(self.fold_ids, kind="stable")
        fold_starts = np.flatnonzero(np.diff(self.fold_ids[order])) + 1
        return [self.take(indices) for indices in np.split(order, fold_starts)]

    @property
    def response(self) -> Floats:
        """What a loss scores: `y_pred` for regression, else `y_proba` or one-hot `y_pred`."""
        if self.labels is None:
            return self.y_pred
        return np.eye(len(self.labels))[self.y_pred] if self.y_proba is None else self.y_proba

    def with_response(self, response: Floats) -> PredictionSet:
        """Return another model's predictions of the same rows, from its `response`."""
        return replace(
            self,
            y_pred=response if self.labels is None else response.argmax(axis=1),
            y_proba=None if self.labels is None else response,
            y_score=None,
            response_method=PREDICT,
            variances=None,
        )

    def with_outputs(self, other: PredictionSet) -> PredictionSet:
        """Return the predictions of `other`, which has the same rows, with this set's numbering."""
        return replace(
            self, y_pred=other.y_pred, y_proba=other.y_proba, y_score=other.y_score, variances=None
        )

    @cached_property
    def residuals(self) -> Floats:
        """Actual minus predicted, with a column for each class, or one column for regression."""
        if self.labels is None:
            return np.asarray(self.y_true - self.y_pred)[:, None]
        return np.asarray((self.y_true[:, None] == np.arange(len(self.labels))) - self.response)

    def compute_losses(self, loss: Loss) -> Floats:
        return loss.compute_losses(loss.prepare(self.response), self.y_true)

    @property
    def effective_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def _numbering(self) -> GroupNumbering:
        if self.inherited_numbering is not None:
            return self.inherited_numbering
        ids = self.row_indices if self.groups is None else self.groups
        ranks = (np.bincount(ids) > 0).cumsum()  # unlike np.unique, this needs no sort
        return GroupNumbering(ranks[ids] - 1, int(ranks[-1]))

    @property
    def group_ids(self) -> Ints:
        """The groups, numbered consecutively from 0. Without `groups`, each row is a group."""
        return self._numbering.group_ids

    @property
    def group_count(self) -> int:
        """The number of groups. For a subset, it is that of the set that it was taken from."""
        return self._numbering.group_count

    def assign_buckets(self, max_bucket_count: int) -> tuple[Ints, int]:
        """Return each prediction's bucket, and the number of buckets. No group is divided."""
        if max_bucket_count not in self.cache:
            bucket_count = min(self.group_count, max_bucket_count)
            self.cache[max_bucket_count] = self.group_ids % max_bucket_count, bucket_count
        return cast(tuple[Ints, int], self.cache[max_bucket_count])

    @cached_property
    def rarest_class_mask(self) -> Array | slice:
        """Selects the rarest class that occurs, or everything for regression."""
        if self.labels is None:
            return slice(None)
        counts = np.bincount(self.y_true)
        return np.asarray(self.y_true == np.where(counts > 0, counts, len(self) + 1).argmin())

    @property
    def scored_classes(self) -> list[int]:
        """The positive class, or else all classes that occur, for a macro average."""
        if self.positive_class is not None:
            return [self.positive_class]
        return [int(index) for index in np.unique(self.y_true)]


def find_first_repeats(row_indices: Ints) -> Ints:
    """Return the position of each row's first occurrence in `row_indices`, sorted by row."""
    return np.unique(row_indices, return_index=True)[1]


def average_repeats(row_indices: Ints, values: Floats) -> Floats:
    """Return the mean of `values` over each row's occurrences in `row_indices`, sorted by row."""
    order = np.argsort(row_indices, kind="stable")
    starts = np.flatnonzero(np.diff(row_indices[order], prepend=-1))
    counts = np.diff(starts, append=len(order))
    return np.asarray((np.add.reduceat(values[order], starts).T / counts).T)


def _encode_labels(values: Any, labels: Array) -> Ints:
    index_by_label = {label: index for index, label in enumerate(labels.tolist())}
    return np.array([index_by_label[value] for value in np.asarray(values).tolist()], int)
