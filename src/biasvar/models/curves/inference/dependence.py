"""The covariance of a fit whose rows are correlated within groups, over time, or both."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.models.curves.inference.autocorrelation_robust import (
    AutocorrelationRobust,
    assign_periods,
)
from biasvar.models.curves.inference.block_moments import BlockMoments, apply_matrix_power
from biasvar.models.curves.inference.cluster_robust import ClusterRobust, assign_clusters
from biasvar.utils.arrays import Floats, Ints

type RobustType = Literal[
    "cluster-robust", "autocorrelation-robust", "cluster- and autocorrelation-robust"
]
# Principal directions beyond these have too little variance to set a reading's interval.
MAX_DIRECTION_COUNT = 5


@dataclass(frozen=True, eq=False)
class Dependence:
    covariance_type: RobustType
    # Each estimator, with its summand of the coefficients' covariance.
    components: tuple[tuple[ClusterRobust | AutocorrelationRobust, Floats], ...]
    row_count: int
    residual_sum_of_squares: float
    # The variance of a row's error that its group and its neighbours in time do not share.
    unshared_variance: float

    @cached_property
    def covariance(self) -> Floats:
        return np.asarray(sum(covariance for _, covariance in self.components))

    @property
    def error_variance(self) -> float:
        """The variance of one row's error. The covariance's trace adds what the fit absorbed."""
        return float(self.residual_sum_of_squares + np.trace(self.covariance)) / self.row_count

    @property
    def shared_fraction(self) -> float:
        return float(np.fmax(1 - np.divide(self.unshared_variance, self.error_variance), 0))

    @np.errstate(all="ignore")
    def compute_dof(self, contrasts: Floats) -> Floats:
        """Return the Welch-Satterthwaite degrees of freedom for each row of `contrasts`."""
        contrasts = np.nan_to_num(contrasts / np.abs(contrasts).max(axis=1, keepdims=True))
        by_component = [np.vecdot(contrasts, contrasts @ c) for _, c in self.components]
        variances = np.array(by_component)
        dofs = [[estimator.compute_dof(c) for c in contrasts] for estimator, _ in self.components]
        fractions = variances / variances.sum(axis=0)
        inverse_dof = np.sum(fractions**2 / dofs, axis=0)
        dof = np.fmax(1 / inverse_dof, 1)
        return np.asarray(dof)

    @cached_property
    def curve_dof(self) -> float:
        """The curve's degrees of freedom: a harmonic mean over its principal directions."""
        variances, directions = np.linalg.eigh(self.covariance)
        dofs = self.compute_dof(directions.T[-MAX_DIRECTION_COUNT:])
        weights = variances[-MAX_DIRECTION_COUNT:].clip(1e-300)
        return float(1 / np.average(1 / dofs, weights=weights))

    @cached_property
    @np.errstate(all="ignore")
    def error_dof(self) -> float:
        """Satterthwaite's degrees of freedom for `error_variance`."""
        inverse_dof = 0.0
        for estimator, _ in self.components:
            if isinstance(estimator, ClusterRobust):
                constant = np.linalg.eigh(estimator.covariance)[1][:, -1]
                inverse_dof += self.shared_fraction**2 / estimator.compute_dof(constant)
            else:
                fractions = estimator.model.spectrum / (self.row_count * self.error_variance)
                inverse_dof += fractions @ fractions
        residual_dof = self.row_count - len(self.covariance)
        return float(np.fmax(1 / np.maximum(inverse_dof, 1 / residual_dof), self.curve_dof))


def estimate_dependence(sample: Sample, terms: Floats, residuals: Floats) -> Dependence | None:
    """Return None for independent rows. `terms` are orthonormal, of shape (n_terms, n_rows)."""
    term_count, row_count = terms.shape
    group_ids, time = (
        None if values is None or (values == values[0]).all() else values
        for values in (sample.group_ids, sample.time)
    )
    if not 0 < term_count < row_count or (group_ids is None and time is None):
        return None
    sum_of_squares = float(residuals @ residuals)
    if not np.isfinite(sum_of_squares):
        return None
    components: list[tuple[ClusterRobust | AutocorrelationRobust, Floats]] = []
    variance = sum_of_squares / (row_count - term_count)
    covariance_type: RobustType = "cluster-robust"
    if group_ids is not None:
        cluster_ids = assign_clusters(group_ids, term_count)
        clusters = BlockMoments.from_rows(cluster_ids, terms, residuals)
        clustered = ClusterRobust.from_moments(clusters, variance)
        components.append((clustered, clustered.covariance))
    if time is not None:
        period_ids, times_per_period = assign_periods(time, term_count)
        periods = BlockMoments.from_rows(period_ids, terms, residuals)
        serial = AutocorrelationRobust.from_moments(periods, times_per_period)
        if group_ids is None:
            covariance_type, summand = "autocorrelation-robust", serial.covariance
        else:
            covariance_type = "cluster- and autocorrelation-robust"
            summand = _compute_cross_covariance(serial, periods, cluster_ids, terms * residuals)
        components.append((serial, summand))
    unshared = float(np.mean(compute_unshared_residuals(sample, residuals) ** 2))
    return Dependence(covariance_type, tuple(components), row_count, sum_of_squares, unshared)


def compute_unshared_residuals(sample: Sample, residuals: Floats) -> Floats:
    """Remove each group's mean or the preceding row's residual, whichever leaves less variance."""
    candidates = [residuals]
    if (group_ids := sample.group_ids) is not None:
        sizes = np.bincount(group_ids)[group_ids]
        deviations = residuals - np.bincount(group_ids, residuals)[group_ids] / sizes
        deviations *= np.sqrt(sizes / np.maximum(sizes - 1, 1))
        if (sizes > 1).any() and residuals.any():
            ratio = np.mean(deviations[sizes > 1] ** 2) / np.mean(residuals**2)
            candidates.append(np.where(sizes > 1, deviations, residuals * np.sqrt(ratio)))
    if sample.time is not None:
        order = np.argsort(sample.time, kind="stable")
        differences = np.empty(len(residuals))
        ordered: Floats = residuals[order]
        differences[order] = np.diff(ordered, prepend=ordered[1]) / 2**0.5
        candidates.append(differences)
    return min(candidates, key=lambda values: float(values @ values))


def _compute_cross_covariance(
    serial: AutocorrelationRobust, periods: BlockMoments, cluster_ids: Ints, scores: Floats
) -> Floats:
    """Return the part of `serial` from pairs of rows in different clusters, which CR2 omits."""
    fractions = np.bincount(cluster_ids) / len(cluster_ids)
    period_count = len(periods.scores)
    # Sum each term's scores for every pair of a cluster and a period.
    pair_ids = cluster_ids * period_count + periods.block_ids
    sums = (np.bincount(pair_ids, row, len(fractions) * period_count) for row in scores)
    transforms = np.array([(s.reshape(-1, period_count) @ serial.cosines).ravel() for s in sums])
    within = serial.correction @ transforms
    # An error common to all clusters also affects the pairs within them, where CR2 misses it.
    between = (serial.covariance - within @ within.T) / (1 - fractions @ fractions)
    return apply_matrix_power(between, 1)
