"""The out-of-fold residuals that prediction intervals are calibrated on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.stats import rankdata

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.time_series import assign_time_blocks
from biasvar.utils.arrays import Floats, Ints

# Residuals stay correlated over adjacent time blocks, so a tree gets this many of them together.
TIME_BLOCKS_PER_BAG = 4


@dataclass(frozen=True, eq=False)
class ResidualSample:
    """Rows with their out-of-fold predictions. `data.X` holds the features as a numeric matrix."""

    data: Dataset
    y_pred: Floats

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: Ints) -> ResidualSample:
        return ResidualSample(self.data.take_subset(rows), self.y_pred[np.sort(rows)])

    @property
    def residuals(self) -> Floats:
        return np.asarray(self.data.y - self.y_pred)

    @cached_property
    def weights(self) -> Floats:
        """The weights with a mean of 1. Those from `sigma` do not say how often a row occurs."""
        weights = self.data.weights
        if weights is None or self.data.sigma is not None:
            return np.ones(len(self))
        return np.asarray(weights / weights.mean())

    def list_clusterings(self, time_blocks_per_cluster: int = TIME_BLOCKS_PER_BAG) -> list[Ints]:
        """Return each row's cluster, for each way in which residuals may be correlated."""
        data = self.data
        clusterings = [ids for ids in (data.group_ids, data.replicate_ids) if ids is not None]
        if data.time is not None:
            clusterings.append(assign_time_blocks(data.time) // time_blocks_per_cluster)
        return clusterings or [np.arange(len(self))]

    @cached_property
    def effective_count(self) -> float:
        """The number of independent, equally weighted rows that these rows are worth."""
        weights = self.weights
        counts = [_count_effective_rows(weights)]
        ranks = [rankdata(self.residuals), rankdata(np.abs(self.residuals))]
        for cluster_ids in self.list_clusterings(time_blocks_per_cluster=1):
            cluster_count = _count_effective_rows(np.bincount(cluster_ids, weights))
            for values in ranks:
                centered = values - np.average(values, weights=weights)
                sums = np.bincount(cluster_ids, weights * centered)
                if (clustered_sum_sq := sums @ sums) > 0:
                    # The variance of one row, over the cluster-robust variance of the mean.
                    count = len(self) * (weights @ centered**2) / clustered_sum_sq
                    counts.append(max(count, cluster_count))
        return round(float(min(counts)), 6)


def _count_effective_rows(weights: Floats) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))
