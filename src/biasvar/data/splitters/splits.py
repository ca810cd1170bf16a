"""The types that describe cross-validation splits: training sets and their test rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from biasvar.utils.arrays import Ints


@dataclass(frozen=True, eq=False)
class Partition:
    """A set of rows. An engine may cache statistics of it for all training sets that contain it."""

    rows: Ints


TrainingSet = tuple[Partition, ...]


def concatenate_rows(partitions: TrainingSet) -> Ints:
    if len(partitions) == 1:
        return partitions[0].rows
    return np.concatenate([partition.rows for partition in partitions])


def count_rows(partitions: TrainingSet) -> int:
    return sum(len(partition.rows) for partition in partitions)


@dataclass(frozen=True, eq=False)
class Split:
    train: TrainingSet
    test: Ints


@dataclass(frozen=True, eq=False)
class FoldSplitter:
    """Precomputed cross-validation splits of one table."""

    splits: tuple[Split, ...]
    description: str
    # Each row's cluster. Errors within a cluster are correlated, which standard errors allow for.
    cluster_ids: Ints | None
    # The number of distinct clusters that are tested; of rows, if there are no clusters.
    n_test_clusters: int
    # Whether the clusters are the levels of a replicated design.
    holds_out_design_points: bool = False

    @property
    def n_train(self) -> float:
        return sum(count_rows(split.train) for split in self.splits) / len(self.splits)

    @property
    def n_predictions(self) -> int:
        return sum(len(split.test) for split in self.splits)

    @property
    def test_indices(self) -> Ints:
        """The test rows of all splits, in their order."""
        return np.concatenate([split.test for split in self.splits])


@dataclass(frozen=True, eq=False, kw_only=True)
class PartialFoldSplitter(FoldSplitter):
    """Folds whose test sets need not cover the table."""

    test_row_count: int

    @classmethod
    def from_splits(cls, splits: list[Split], description: str, cluster_ids: Ints | None) -> Self:
        rows = np.flatnonzero(np.bincount(np.concatenate([split.test for split in splits])))
        n_test_clusters = len(rows if cluster_ids is None else np.unique(cluster_ids[rows]))
        return cls(
            tuple(splits), description, cluster_ids, n_test_clusters, test_row_count=len(rows)
        )


@dataclass(frozen=True)
class LeaveOneOutSplitter:
    n_rows: int
    description: str = "leave-one-out"
    cluster_ids: None = None
    holds_out_design_points: bool = False

    @property
    def n_train(self) -> float:
        return self.n_rows - 1

    @property
    def n_test_clusters(self) -> int:
        return self.n_rows

    @property
    def n_predictions(self) -> int:
        return self.n_rows
