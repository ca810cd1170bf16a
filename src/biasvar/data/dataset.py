"""Validated training data: features, targets, weights, and the grouping of rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from biasvar.data.containers import as_matrix, is_dense_float64, take_rows
from biasvar.data.sigma import Sigma
from biasvar.data.values.operations import encode_values
from biasvar.utils.arrays import Array, Floats, Ints, Table


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a model is fitted on. For classification, `y` holds class indices."""

    X: Table
    y: Array
    weights: Floats | None = None
    # Each row's index in the user's table; None if these are all its rows, in order.
    source_indices: Ints | None = field(default=None, kw_only=True)
    # Rows with the same ID are one independent observation: a group, or a row and its duplicates.
    group_ids: Ints | None = field(default=None, kw_only=True)
    time: Array | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> Sample:
        return Sample(
            take_rows(self.X, rows),
            self.y.take(rows),
            None if self.weights is None else self.weights[rows],
            source_indices=rows if self.source_indices is None else self.source_indices[rows],
            group_ids=None if self.group_ids is None else self.group_ids[rows],
            time=None if self.time is None else self.time[rows],
        )

    def with_features(self, X: Table) -> Sample:
        """Return the same rows with other features, such as a pipeline's transformed ones."""
        return Sample(X, self.y, self.weights, group_ids=self.group_ids, time=self.time)


@dataclass(frozen=True, eq=False)
class Dataset(Sample):
    """A whole table, with what splitting it needs.

    `labels` holds the label of each class index, or None for regression. `groups` holds the user's
    group labels.
    """

    labels: Array | None = None
    groups: Array | None = None
    # The gap between training and test rows: a number of distinct times, or a duration.
    gap: int | np.timedelta64 = 0
    # Each row's design level. Replicates are separate measurements, but are held out together.
    replicate_ids: Ints | None = None
    # The scale of the weights, if they came from the `sigma` option.
    sigma: Sigma | None = None
    # Whether every fit gets weights of mean 1, which is so if no candidate is a user's estimator.
    has_relative_weights: bool = False

    @cached_property
    def is_dense_float64(self) -> bool:
        return is_dense_float64(self.X)

    @cached_property
    def numeric(self) -> Dataset:
        """This dataset with `X` as a matrix of finite floats."""
        return replace(self, X=as_matrix(self.X, "a curve", known_finite=self.is_dense_float64))

    @property
    def n_groups(self) -> int:
        return len(self) if self.group_ids is None else int(self.group_ids.max()) + 1

    @property
    def n_levels(self) -> int:
        return 0 if self.replicate_ids is None else int(self.replicate_ids.max()) + 1

    def take_subset(self, rows: Ints) -> Dataset:
        """Return a dataset of these rows, in their original order, with its IDs renumbered."""
        rows = np.sort(rows)

        def renumber(ids: Ints | None) -> Ints | None:
            return None if ids is None else encode_values(ids[rows])

        sample = replace(self.take(rows), group_ids=renumber(self.group_ids))
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self, **vars(sample), groups=groups, replicate_ids=renumber(self.replicate_ids)
        )
