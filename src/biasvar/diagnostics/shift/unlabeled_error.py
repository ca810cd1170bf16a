"""Estimating the increase in error without targets, on the assumption of no concept shift."""

import numpy as np

from biasvar.diagnostics.shift.decomposition import Overlap
from biasvar.diagnostics.shift.pooled_rows import PooledRows
from biasvar.diagnostics.shift.row_scores import predict_new_error
from biasvar.metrics.stats.influence import Statistic
from biasvar.utils.arrays import Floats

PENALTY_ROWS = 10.0


def estimate_covariate_shift(
    rows: PooledRows, overlap: Overlap | None, predicted_losses: Floats
) -> Statistic:
    """Take the median of four estimates of the change in the mean loss, whose errors differ.

    The influences are those of the noisiest, which is doubly robust.
    """
    design = rows.design
    by_forest = design.compute_difference(predicted_losses[:, 0])
    # The forest's smooth output gives the ratio of the errors, but not their scale.
    old, new = (
        weights @ predicted_losses[:, 1] for weights in (design.old_weights, design.new_weights)
    )
    by_ratio = rows.old_error * (new / old - 1) if old else 0.0
    robust = _estimate_by_regression(rows, overlap) if overlap else by_forest
    estimates = by_forest.value, by_ratio, predict_new_error(rows) - rows.old_error, robust.value
    return Statistic(float(np.median(estimates)), robust.influences)


def _estimate_by_regression(rows: PooledRows, overlap: Overlap) -> Statistic:
    """Regress the old losses on the basis, with weights that make them resemble the new rows.

    The influences include the new rows' unseen noise, so the interval is for their actual error.
    """
    design, is_old = rows.design, ~rows.design.is_new
    basis, losses = overlap.basis, np.where(is_old, rows.losses, 0.0)
    weights = design.old_weights * overlap.density_ratios
    weights /= weights.sum()
    penalties = np.r_[0.0, [PENALTY_ROWS * np.square(weights).sum()] * (basis.shape[1] - 1)]
    basis = np.column_stack([basis[:, 0], (basis - weights @ basis)[:, 1:]])
    gram = basis.T @ (basis * weights[:, None]) + np.diag(penalties)
    fitted = basis @ np.linalg.solve(gram, basis.T @ (weights * losses))
    # The mean fitted value of the new rows is linear in the old losses, with these coefficients.
    coefficients = weights * (basis @ np.linalg.solve(gram, design.new_weights @ basis))
    # Each old residual also stands for the unseen ones of the new rows that resemble it.
    scales = np.sqrt(coefficients**2 + weights / design.effective_counts[1])
    expected = Statistic.from_mean(fitted, design.new_weights)
    noise = Statistic(0.0, scales * (losses - fitted) * is_old)
    return expected + noise - Statistic.from_mean(losses, design.old_weights)
