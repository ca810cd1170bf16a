"""A ridge regression on curves and pairs, whose refit without any features has a closed form."""

from collections.abc import Collection, Mapping, Sequence
from typing import Self

import numpy as np

from biasvar.diagnostics.importance.bases import FeatureBasis
from biasvar.diagnostics.importance.terms import (
    MAX_NARROW_FEATURES,
    Term,
    select_curves,
    select_pairs,
)
from biasvar.utils.arrays import Floats, Ints

# The prediction is the sum of a linear, a curved and an interaction component.
COMPONENT_BY_KIND = {"linear": 0, "curve": 1, "product": 2, "surface": 2}
COMPONENT_COUNT = 3
EVIDENCE_ITERATIONS = 3
# A term's prior variance over the noise. The first two are divided by the number of rows.
INITIAL_VARIANCE, MIN_VARIANCE, MAX_VARIANCE = 10.0, 0.05, 1e5
# A term gets substitutes if its prior variance is above this, divided by the number of rows.
MIN_ACTIVE_VARIANCE = 3.0
# In a wide table, a term is not tuned again once its variance is below this over the rows.
MIN_TUNED_VARIANCE = 2.0
# With so many rows for each linear column, all stay free to stand in for a dropped feature.
MIN_ROWS_PER_FREE_COLUMN = 10


class Surrogate:
    """The regression for one training set. Terms and penalties depend only on its `rows`.

    `targets` has shape (n_rows, n_outputs). It and `weights` cover the same rows as `bases`.
    """

    def __init__(
        self, bases: Sequence[FeatureBasis], targets: Floats, weights: Floats, rows: Ints
    ) -> None:
        self.bases, self.rows = bases, rows
        self.sqrt_weights = np.sqrt(weights[rows] / (weights[rows].mean() or 1.0))[:, None]
        self.targets = targets[rows] * self.sqrt_weights
        self.terms: list[Term] = []
        self.variances = np.zeros(0)
        # The first column is the intercept, whose term index is -1.
        self.design = np.ones((len(targets), 1))
        self.term_indices = np.array([-1])
        self.weighted_design = self.sqrt_weights
        self.gram = self.sqrt_weights.T @ self.sqrt_weights

    def fit(self, r_squared: Floats, is_linear: bool) -> Self:
        """Select the terms and their penalties. `r_squared` is from `compute_r_squared`.

        With `is_linear` there are no curves or pairs, so that x does not stand in for x².
        """
        bases, rows = self.bases, self.rows
        residuals = self._fit_terms([Term("linear", (index,)) for index in range(len(bases))])
        if not is_linear:
            residuals = self._fit_terms(select_curves(bases, rows, residuals))
            main_variances = np.bincount([term.features[0] for term in self.terms], self.variances)
            ranking = np.argsort(-main_variances, kind="stable")
            self._fit_terms(select_pairs(bases, rows, residuals, ranking))
        self._add_substitutes(r_squared, is_linear)
        self.inverse, self.coef = self._solve(np.arange(len(self.gram)))
        return self

    def predict_components(self, rows: Ints, groups: Sequence[Collection[int]]) -> Floats:
        """Return the components with all features, and then without each of `groups`.

        The shape is (1 + n_groups, n_rows, n_outputs, `COMPONENT_COUNT`).
        """
        coef = np.repeat(self.coef[:, None], 1 + len(groups), axis=1)
        columns_by_feature: list[list[int]] = [[] for _ in self.bases]
        for column, term_index in enumerate(self.term_indices[1:].tolist(), 1):
            for feature in self.terms[term_index].features:
                columns_by_feature[feature].append(column)
        for index, group in enumerate(groups, 1):
            dropped = sorted({column for one in group for column in columns_by_feature[one]})
            # The ridge solution under the constraint that these coefficients are 0.
            multipliers = np.linalg.solve(
                self.inverse[np.ix_(dropped, dropped)], self.coef[dropped]
            )
            coef[:, index] -= self.inverse[:, dropped] @ multipliers
            coef[dropped, index] = 0.0
        components = np.array([*(COMPONENT_BY_KIND[term.kind] for term in self.terms), 0])
        masks = (components[self.term_indices] == index for index in range(COMPONENT_COUNT))
        design = self.design[rows]
        outputs = [np.tensordot(design[:, mask], coef[mask], axes=1) for mask in masks]
        return np.stack(outputs, axis=-1).swapaxes(0, 1)

    def _fit_terms(self, terms: Sequence[Term]) -> Floats:
        """Add `terms`, update all penalties by MacKay's rule, and return weighted residuals."""
        row_count = len(self.rows)
        self._add_terms(dict.fromkeys(terms, INITIAL_VARIANCE / row_count))
        is_wide = len(self.bases) > MAX_NARROW_FEATURES
        min_variance = MIN_TUNED_VARIANCE / row_count if is_wide else 0.0
        for _ in range(EVIDENCE_ITERATIONS if terms else 1):
            column_variances = self._get_column_variances()
            columns = np.flatnonzero(column_variances > min_variance)
            inverse, coef = self._solve(columns)
            residuals = self.targets - self.weighted_design[:, columns] @ coef
            dof = (1 - inverse.diagonal() / column_variances[columns]).clip(1e-12)
            noise = max(np.sum(residuals**2) / max(row_count - dof.sum(), 1.0), 1e-12)
            tuned, indices = np.unique(self.term_indices[columns[1:]], return_inverse=True)
            squares = np.bincount(indices, (coef[1:] ** 2).sum(axis=1))
            variances = squares / np.bincount(indices, dof[1:]) / noise
            self.variances[tuned] = variances.clip(MIN_VARIANCE / row_count, MAX_VARIANCE)
        return np.asarray(residuals * self.sqrt_weights)

    def _add_substitutes(self, r_squared: Floats, is_linear: bool) -> None:
        """Relax the penalties of redundant terms, which a refit without a feature would use."""
        row_count = len(self.rows)
        variances = dict(zip(self.terms, self.variances.tolist(), strict=True))
        for term, variance in list(variances.items()):
            if variance * row_count > MIN_ACTIVE_VARIANCE:
                for substitute in term.generate_substitutes(r_squared):
                    variances[substitute] = max(variances.get(substitute, 0.0), variance)
        self.variances = np.array([variances.pop(term) for term in self.terms])
        self._add_terms({} if is_linear else variances)
        linear_count = sum(basis.linear.shape[1] for basis in self.bases)
        if row_count >= MIN_ROWS_PER_FREE_COLUMN * linear_count:
            linear_variances = self.variances[: len(self.bases)]
            linear_variances[:] = linear_variances.clip(linear_variances.mean())

    def _add_terms(self, variances: Mapping[Term, float]) -> None:
        blocks = {term: term.build_columns(self.bases) for term in variances}
        blocks = {term: block for term, block in blocks.items() if block.shape[1]}
        if not blocks:
            return
        sizes = [block.shape[1] for block in blocks.values()]
        indices = np.repeat(np.arange(len(blocks)) + len(self.terms), sizes)
        self.term_indices = np.concatenate([self.term_indices, indices])
        self.terms += blocks
        self.variances = np.append(self.variances, [variances[term] for term in blocks])
        columns = np.hstack(list(blocks.values()))
        weighted = columns[self.rows] * self.sqrt_weights
        cross = self.weighted_design.T @ weighted
        self.gram = np.block([[self.gram, cross], [cross.T, weighted.T @ weighted]])
        self.design = np.hstack([self.design, columns])
        self.weighted_design = np.hstack([self.weighted_design, weighted])

    def _get_column_variances(self) -> Floats:
        return np.asarray(np.append(self.variances, MAX_VARIANCE)[self.term_indices])

    def _solve(self, columns: Ints) -> tuple[Floats, Floats]:
        """Return the inverse of the penalized Gram matrix of `columns`, and their coefficients."""
        matrix = self.gram[np.ix_(columns, columns)]
        matrix[np.diag_indices_from(matrix)] += 1 / self._get_column_variances()[columns]
        inverse = np.linalg.inv(matrix)
        return inverse, inverse @ (self.weighted_design.T @ self.targets)[columns]
