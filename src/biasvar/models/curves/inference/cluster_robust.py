"""The cluster-robust covariance CR2, with Bell and McCaffrey's degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from biasvar.models.curves.inference.block_moments import BlockMoments, limit_block_count
from biasvar.utils.arrays import Floats, Ints

# More groups are merged into this many clusters, which are still independent of each other.
MAX_CLUSTER_COUNT = 2000
# A cluster whose leverage is closer to 1 than this has no residual in that direction.
LEVERAGE_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class ClusterRobust:
    covariance: Floats
    # For each cluster: the Gram matrix M of its terms, and (I - M)^(-1/2).
    gram: Floats
    adjustments: Floats

    @classmethod
    def from_moments(cls, clusters: BlockMoments, residual_variance: float) -> ClusterRobust:
        leverages, eigenvectors = np.linalg.eigh(clusters.gram)
        has_residual = 1 - leverages > LEVERAGE_TOLERANCE
        residual_variances = np.maximum(1 - leverages, LEVERAGE_TOLERANCE)
        factors = has_residual / np.sqrt(residual_variances)
        adjustments = (eigenvectors * factors[:, None]) @ eigenvectors.mT
        scores = np.matvec(adjustments, clusters.scores)
        # CR2 omits a direction that one cluster alone determines. Use its variance's upper bound,
        # at which all errors of that cluster are equal.
        row_counts = np.bincount(clusters.block_ids)[np.nonzero(~has_residual)[0]]
        omitted = eigenvectors.mT[~has_residual] * np.sqrt(row_counts * residual_variance)[:, None]
        return cls(scores.T @ scores + omitted.T @ omitted, clusters.gram, adjustments)

    def compute_dof(self, contrast: Floats) -> float:
        """Return Satterthwaite's degrees of freedom for the variance of `contrast`."""
        adjusted = self.adjustments @ contrast
        projected = np.matvec(self.gram, adjusted)
        # The cluster scores' covariance is diag(diagonal) - projected @ projected.T.
        diagonal, norms = np.vecdot(adjusted, projected), np.vecdot(projected, projected)
        sum_of_squares = diagonal @ (diagonal - 2 * norms) + np.sum((projected.T @ projected) ** 2)
        return float(np.fmax(np.sum(diagonal - norms) ** 2 / sum_of_squares, 1))


def assign_clusters(group_ids: Ints, term_count: int) -> Ints:
    return group_ids % limit_block_count(MAX_CLUSTER_COUNT, term_count)
