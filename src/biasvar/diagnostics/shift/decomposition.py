"""Dividing the change in error into covariate shift, concept shift and extrapolation.

Inside the support, both tables are reweighted to the distribution that they share, as by Cai,
Namkoong and Yadlowsky (2023). The difference in loss that remains is concept shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from sklearn.linear_model import LogisticRegression

from biasvar.diagnostics.shift.features import PooledFeature
from biasvar.diagnostics.shift.pooled_rows import PooledRows
from biasvar.diagnostics.shift.support import Support
from biasvar.metrics.stats.influence import Statistic, TwoSampleDesign
from biasvar.utils.arrays import Array, Floats

# The ridge penalty of the balancing model, in rows. It only keeps the fit finite.
PENALTY_ROWS = 0.3
PROPENSITY_LIMIT = 0.02


class Components(NamedTuple):
    covariate_shift: Statistic
    concept_shift: Statistic
    extrapolation: Statistic


def build_basis(
    rows: PooledRows, support: Support, predicted_losses: Floats, moved: Sequence[PooledFeature]
) -> Floats:
    """Return the standardized columns on which to balance the tables, after a constant one."""
    probabilities = support.propensities.probabilities.clip(PROPENSITY_LIMIT, 1 - PROPENSITY_LIMIT)
    predictions = rows.prediction_columns
    predictions = predictions.clip(*np.quantile(predictions[~rows.design.is_new], [0, 1], axis=0))
    logits = np.log(probabilities / (1 - probabilities))
    first = predictions[:, 0]
    hinge = first.clip(float(np.median(first)))
    indicators = [feature.to_indicators() for feature in moved]
    blocks: list[Floats] = [predicted_losses, logits, predictions, hinge, *indicators]
    basis = np.column_stack(blocks)
    basis = basis[:, np.ptp(basis, axis=0) > 0]
    basis /= np.abs(basis).max(axis=0)
    return np.column_stack([np.ones(len(basis)), (basis - basis.mean(axis=0)) / basis.std(axis=0)])


@dataclass(frozen=True, eq=False)
class Overlap:
    """Overlap weights from a logistic regression, which give both tables the same mean `basis`."""

    design: TwoSampleDesign
    is_inside: Array
    basis: Floats
    # Those of the regression: 0 outside the support, and with the same sum in both tables.
    fit_weights: Floats
    probabilities: Floats

    @classmethod
    def fit(cls, rows: PooledRows, support: Support, basis: Floats) -> Overlap:
        design, is_inside = rows.design, ~support.is_outside
        parts = design.old_weights * is_inside, design.new_weights * is_inside
        weights = sum(part / part.sum() for part in parts) * 2 * rows.pair_count
        model = LogisticRegression(
            alpha=PENALTY_ROWS, fit_intercept=False, solver="newton-cholesky"
        )
        model.fit(basis, design.is_new, sample_weight=weights)
        return cls(design, is_inside, basis, np.asarray(weights), model.predict_proba(basis)[:, 1])

    @property
    def shared_weights(self) -> Floats:
        """Each row's weight in the distribution that the tables share."""
        return np.asarray(self.fit_weights * np.abs(self.design.is_new - self.probabilities))

    @property
    def density_ratios(self) -> Floats:
        """The ratio of the new density to the old one at each row."""
        probabilities = self.probabilities.clip(max=1 - PROPENSITY_LIMIT)
        return probabilities / (1 - probabilities)

    def compute_difference(self, values: Floats) -> Statistic:
        """Compute the new mean minus the old mean, in the shared distribution."""
        is_new, p = self.design.is_new, self.probabilities
        new, old = (
            Statistic.from_mean(values, self.shared_weights * mask) for mask in (is_new, ~is_new)
        )
        difference = new - old
        # The weights were estimated, which removes the sampling error that the basis explains.
        gradient = -(new.influences * p + old.influences * (1 - p)) @ self.basis
        hessian = self.basis.T @ (self.basis * (self.fit_weights * p * (1 - p))[:, None])
        direction = np.linalg.solve(hessian + PENALTY_ROWS * np.eye(len(hessian)), gradient)
        correction = self.fit_weights * (is_new - p) * (self.basis @ direction)
        return Statistic(difference.value, difference.influences + correction)


def decompose_increase(
    design: TwoSampleDesign, overlap: Overlap | None, losses: Floats
) -> Components:
    """Decompose the increase in `losses`. Without an `overlap`, all of it is extrapolation."""
    increase = design.compute_difference(losses)
    if overlap is None:
        return Components(increase * 0.0, increase * 0.0, increase)
    # The concept shift inside the support is assumed to hold outside it too.
    concept = overlap.compute_difference(losses)
    inside_fraction = float(design.new_weights @ overlap.is_inside)
    covariate = (design.compute_difference(losses, overlap.is_inside) - concept) * inside_fraction
    return Components(covariate, concept, increase - concept - covariate)
