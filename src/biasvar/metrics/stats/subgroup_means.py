"""The mean of a value in each of many subgroups, with intervals that allow for dependent rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from biasvar.metrics.stats.intervals import MAX_LOG_HALF_WIDTH, Z_95, Estimate, get_t_quantile
from biasvar.utils.arrays import Array, Floats, Ints

# A subgroup of a time series is divided into up to this many batches of consecutive times.
MAX_BATCH_COUNT = 12
# The fewest batches or clusters from which a variance is estimated.
MIN_CELL_COUNT = 4
MAX_BATCH_CORRELATION = 0.9
# A few rows can be nearly equal by chance, so a variance is shrunk to a prior of this weight.
PRIOR_DOF = 4
# The prior variance of a loss over its squared mean: that of a squared normal residual.
PRIOR_RELATIVE_VARIANCE = 2.0


class _Variances(NamedTuple):
    """For each subgroup, the variance of its mean and the degrees of freedom of that."""

    values: Floats
    dofs: Floats

    def compute_half_width(self, index: int) -> float:
        return get_t_quantile(float(self.dofs[index])) * math.sqrt(self.values[index])


@dataclass(frozen=True, eq=False)
class Subgroups:
    """A partition of rows. Every array has one element per row."""

    # Consecutive from 0.
    ids: Ints
    weights: Floats
    # Rows that are close in time may be correlated.
    time: Array | None = None
    # Rows of one cluster may be correlated at any distance in time.
    cluster_ids: Ints | None = None

    @cached_property
    def row_counts(self) -> Ints:
        return np.bincount(self.ids)

    @cached_property
    def total_weights(self) -> Floats:
        return np.asarray(np.bincount(self.ids, self.weights), float)

    @cached_property
    def _fractions(self) -> Floats:
        return np.asarray(self.weights / self.total_weights[self.ids])

    @cached_property
    def _effective_counts(self) -> Floats:
        return np.asarray(1 / np.bincount(self.ids, self._fractions**2), float)

    def compute_means(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.ids, self._fractions * values), float)

    def estimate_means(self, values: Floats, indices: Ints) -> list[Estimate]:
        """Estimate the mean of signed `values` in the subgroups `indices`."""
        means = self.compute_means(values)
        squares = np.square(values - means[self.ids])
        dof = max(len(values) - len(means), 1)
        prior = np.average(squares, weights=self.weights) * len(values) / dof
        half_widths = self._compute_half_widths(values, np.full(len(means), prior), indices)
        return [
            Estimate.from_half_width(mean, half_width, -np.inf)
            for mean, half_width in zip(means[indices].tolist(), half_widths, strict=True)
        ]

    def estimate_errors(
        self, losses: Floats, indices: Ints, misclassification_cost: float
    ) -> list[Estimate]:
        """Estimate the mean loss in the subgroups `indices`."""
        means = self.compute_means(losses)
        half_widths = self._compute_half_widths(losses, PRIOR_RELATIVE_VARIANCE * means**2, indices)
        max_loss, upper_bounds = float(losses.max()), self._compute_tail_bounds(losses, means)
        estimates = []
        for index, half_width in zip(indices, half_widths, strict=True):
            error, low, high = Estimate.from_log_scale(float(means[index]), half_width)
            if misclassification_cost:  # The rule of three, within the range of such a loss.
                unobserved = 3 * misclassification_cost / float(self._effective_counts[index])
                high = min(max(high, error + unobserved), max(max_loss, misclassification_cost))
            else:
                high = max(high, float(upper_bounds[index]))
            estimates.append(Estimate(error, low, max(high, error)))
        return estimates

    def count_independent_rows(self, values: Floats) -> Floats:
        """Estimate each subgroup's effective sample size, given its weights and autocorrelation."""
        if self.time is None:
            return self._effective_counts
        influences = self._compute_influences(values)
        by_batch = self._estimate_batch_variances(influences).values
        by_row = np.bincount(self.ids, influences**2)
        is_measured = (by_batch > 0) & (by_row > 0)
        if not is_measured.any():
            return self._effective_counts
        design_effect = float(np.mean(by_batch[is_measured] / by_row[is_measured]))
        return np.maximum(self._effective_counts / max(design_effect, 1.0), 1.0)

    def _compute_tail_bounds(self, losses: Floats, means: Floats) -> Floats:
        """Compute an upper bound on each mean loss, from the shape of all subgroups' losses.

        A subgroup that missed a heavy tail by chance has both a low mean and a low variance.
        """
        counts = self._effective_counts[self.ids]
        mask = (means[self.ids] > 0) & (counts >= 2)
        deviations = losses[mask] / means[self.ids][mask] - 1
        deviations *= np.sqrt(counts[mask] / (counts[mask] - 1))
        if not deviations.any():
            return means
        variance, third_moment = (
            np.average(deviations**k, weights=self.weights[mask]) for k in (2, 3)
        )
        row_counts = self.count_independent_rows(losses)
        # Johnson's correction of the t interval, here on the log scale.
        skewness = max(third_moment, 0.0) / variance**1.5 / np.sqrt(row_counts)
        quantiles = Z_95 + skewness * (2 * Z_95**2 + 1) / 6
        log_widths = np.minimum(quantiles * np.sqrt(variance / row_counts), MAX_LOG_HALF_WIDTH)
        return np.asarray(means * np.exp(log_widths))

    def _compute_influences(self, values: Floats) -> Floats:
        return np.asarray(self._fractions * (values - self.compute_means(values)[self.ids]))

    def _compute_half_widths(
        self, values: Floats, prior_row_variances: Floats, indices: Ints
    ) -> list[float]:
        """Compute the largest 95% half-width of those for rows, clusters and batches."""
        influences, counts = self._compute_influences(values), self._effective_counts
        dofs = counts - 1 + PRIOR_DOF
        scatter = counts * np.bincount(self.ids, influences**2)
        variances = [_Variances((scatter + PRIOR_DOF * prior_row_variances / counts) / dofs, dofs)]
        if self.cluster_ids is not None:
            variances.append(
                _estimate_cell_variances(*self._sum_cells(self.cluster_ids, influences))
            )
        if self.time is not None:
            variances.append(self._estimate_batch_variances(influences))
        return [max(one.compute_half_width(index) for one in variances) for index in indices]

    def _sum_cells(self, cell_ids: Ints, influences: Floats) -> tuple[Ints, Floats]:
        """Return the subgroup and the sum of each distinct (subgroup, cell), in that order."""
        subgroup_ids, inverse = self._number_cells(cell_ids)
        return subgroup_ids, np.asarray(np.bincount(inverse, influences), float)

    def _number_cells(self, cell_ids: Ints) -> tuple[Ints, Ints]:
        """Return the subgroup of each distinct (subgroup, cell), and each row's index in those."""
        stride = int(cell_ids.max()) + 1
        keys, inverse = np.unique(self.ids * stride + cell_ids, return_inverse=True)
        return keys // stride, inverse

    @cached_property
    def _batch_ids(self) -> Ints:
        assert self.time is not None
        subgroup_ids, inverse = self._number_cells(np.unique(self.time, return_inverse=True)[1])
        time_counts = np.bincount(subgroup_ids)
        ranks = inverse - (time_counts.cumsum() - time_counts)[self.ids]
        batch_counts = np.minimum(time_counts, MAX_BATCH_COUNT)
        return np.asarray(ranks * batch_counts[self.ids] // time_counts[self.ids])

    def _estimate_batch_variances(self, influences: Floats) -> _Variances:
        """Use batch means, with one AR(1) correlation of adjacent batches for all subgroups."""
        subgroup_ids, sums = self._sum_cells(self._batch_ids, influences)
        variances, dofs = _estimate_cell_variances(subgroup_ids, sums)
        counts = dofs + 1
        scales = np.sqrt(np.bincount(subgroup_ids, sums**2) / counts)[subgroup_ids]
        is_pair = (np.diff(subgroup_ids) == 0) & (variances[subgroup_ids[1:]] > 0)
        if not is_pair.any():
            return _Variances(variances, dofs)
        products = (sums[1:] * sums[:-1])[is_pair] / scales[1:][is_pair] ** 2
        count = float(counts[subgroup_ids[1:]][is_pair].mean())
        # Subtracting a short series' mean lowers its autocorrelation (Marriott and Pope, 1954).
        correlation = (float(products.mean()) * count + 1) / max(count - 3, count / 2)
        correlation = float(np.clip(correlation, 0, MAX_BATCH_CORRELATION))
        end_effects = 2 * correlation * (1 - correlation**counts) / counts / (1 - correlation) ** 2
        inflations = (1 + correlation) / (1 - correlation) - end_effects
        factors = inflations * dofs / np.where(dofs > 0, counts - inflations, 1)
        return _Variances(variances * factors, dofs)


def _estimate_cell_variances(subgroup_ids: Ints, sums: Floats) -> _Variances:
    """Treat the cells as independent. A subgroup with too few of them gets a variance of 0."""
    counts = np.bincount(subgroup_ids)
    variances = np.bincount(subgroup_ids, sums**2) * counts / np.maximum(counts - 1, 1)
    return _Variances(np.where(counts >= MIN_CELL_COUNT, variances, 0.0), counts - 1.0)
