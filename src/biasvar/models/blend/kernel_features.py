"""The inputs of the Gaussian process, and its initial kernel, from the encoded features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from biasvar.models.blend.derived_features import DerivedFeatures, Formula, find_derived_features
from biasvar.models.blend.kernel import Kernel, KernelInputs
from biasvar.models.blend.transforms import ArcsinhScaler
from biasvar.models.compute_budget import ComputeBudget
from biasvar.models.preprocessing.category_encoding import (
    MAX_DENSE_CATEGORIES,
    build_sparse_indicators,
)
from biasvar.models.preprocessing.feature_blocks import FeatureBlocks
from biasvar.utils.arrays import Array, Floats, Ints

# Only the most important numeric features and category indicators enter the Matérn kernel. The
# same numeric features get radial basis functions.
MAX_NONLINEAR_FEATURES, MAX_MATERN_INDICATORS = 30, 80
# The linear kernel's limits: numeric features, category indicators, and high-cardinality features.
MAX_LINEAR_FEATURES, MAX_LINEAR_INDICATORS, MAX_SPARSE_FEATURES = 500, 250, 8
# In standard deviations.
BASIS_CENTRES = np.linspace(-2, 2, 7)
# Initial hyperparameters, per unit of a feature's importance.
LINEAR_VARIANCE, BASIS_VARIANCE, CATEGORY_VARIANCE = 0.3, 0.1, 0.3
# The same, per unit of its square root.
INVERSE_LENGTH_SCALE = 0.6
# Initial hyperparameters that do not depend on importance.
INTERCEPT_VARIANCE, TEXT_VARIANCE, MATERN_VARIANCE, NOISE_VARIANCE = 0.1, 0.1, 0.5, 0.3
# The importance of a derived feature. As much again is divided among the others, so that none is 0.
BASE_IMPORTANCE = 0.03
# An irrelevant feature seldom exceeds this statistic over its deciles.
CHANCE_CHI_SQUARED = 20.0


class KernelFeatures:
    """Assigns features to the kernel's terms by their importance, and adds derived features.

    `importances` has one value for each column of the design matrix, `category_counts` one for each
    categorical feature, and `targets` is standardized.
    """

    def __init__(
        self,
        blocks: FeatureBlocks,
        category_counts: Sequence[int],
        importances: Floats,
        targets: Floats,
        budget: ComputeBudget,
    ) -> None:
        self.category_counts = np.array(category_counts, int)
        self.indicator_counts = self.category_counts.clip(max=MAX_DENSE_CATEGORIES)
        numeric_importances, category_importances = self._split_importances(blocks, importances)
        base_importance = BASE_IMPORTANCE / (len(numeric_importances) + len(category_counts) or 1)
        self.numeric_importances = numeric_importances + base_importance
        self.category_importances = category_importances + base_importance
        self._assign_categories()
        self._assign_numeric(blocks)

        rows = slice(budget.max_search_rows)
        inputs = self.transform(blocks)[rows]
        residuals = _compute_additive_residuals(inputs, self.kernel, targets[rows])
        # A small forest overlooks a weak curve beside strong features, but the residuals show it.
        missed_variances = _compute_explained_variances(blocks.scaled[rows], residuals)
        self.numeric_importances[: len(missed_variances)] += missed_variances
        ranked = np.argsort(-self.numeric_importances[: blocks.raw.shape[1]], kind="stable")
        self._assign_numeric(blocks, find_derived_features(blocks.raw[rows], ranked, residuals))

    def transform(self, blocks: FeatureBlocks) -> KernelInputs:
        linear, nonlinear = self._select_numeric(blocks)
        scaled, codes = self.scaler.transform(nonlinear), blocks.category_codes
        indicators = {
            index: codes[index][:, None] == np.arange(self.indicator_counts[index])
            for index in {*self.matern_categories, *self.linear_categories}
        }
        coordinates = [scaled, *(indicators[index] for index in self.matern_categories)]
        linear_terms = [
            np.ones((len(scaled), 1)),
            linear,
            _expand_radial_basis(scaled[:, self.nonbinary]),
            *(indicators[index] for index in self.linear_categories),
        ]
        sparse_blocks = [
            build_sparse_indicators(codes[index], self.category_counts[index])
            for index in self.sparse_categories
        ]
        return KernelInputs(
            np.hstack(coordinates), np.hstack(linear_terms), sparse_blocks + blocks.tfidf
        )

    @property
    def _is_high_cardinality(self) -> Array:
        return self.category_counts > MAX_DENSE_CATEGORIES

    def _split_importances(
        self, blocks: FeatureBlocks, importances: Floats
    ) -> tuple[Floats, Floats]:
        """Return the importances of the numeric features, and of the categorical ones."""
        numeric_count = blocks.scaled.shape[1] + blocks.missing_indicators.shape[1]
        encoding_count = blocks.category_means.shape[1] + blocks.text_scores.shape[1]
        widths = [numeric_count, encoding_count, *self.indicator_counts]
        numeric, target_encoded, *by_indicator, _ = np.split(importances, np.cumsum(widths))
        # High-cardinality and text features divide the importance of the target encodings equally.
        encoded_count = self._is_high_cardinality.sum() + len(blocks.tfidf)
        encoded_importance = target_encoded.sum() / (encoded_count or 1)
        categorical = np.array([*map(np.sum, by_indicator)])
        return numeric, categorical + self._is_high_cardinality * encoded_importance

    def _assign_categories(self) -> None:
        ranked = np.argsort(-self.category_importances, kind="stable")
        is_high_cardinality = self._is_high_cardinality[ranked]

        def take_first(features: Ints, max_indicators: int) -> Ints:
            return features[self.indicator_counts[features].cumsum() <= max_indicators]

        self.matern_categories = take_first(ranked, MAX_MATERN_INDICATORS)
        self.linear_categories = take_first(ranked[~is_high_cardinality], MAX_LINEAR_INDICATORS)
        self.sparse_categories = ranked[is_high_cardinality][:MAX_SPARSE_FEATURES]

    def _assign_numeric(self, blocks: FeatureBlocks, formulas: Sequence[Formula] = ()) -> None:
        """Fit everything that depends on the numeric features' importances, or on `formulas`."""
        ranked = np.argsort(-self.numeric_importances, kind="stable")
        self.linear_numeric = ranked[:MAX_LINEAR_FEATURES]
        self.nonlinear_numeric = ranked[:MAX_NONLINEAR_FEATURES]
        self.derived = DerivedFeatures(formulas, blocks.raw)
        _, nonlinear = self._select_numeric(blocks)
        self.scaler = ArcsinhScaler(nonlinear)
        self.nonbinary = np.flatnonzero([len(np.unique(x[:500])) > 2 for x in nonlinear.T])
        self.kernel = self._build_initial_kernel(len(blocks.tfidf))

    def _build_initial_kernel(self, text_count: int) -> Kernel:
        """Create the scale groups in the order in which `transform` lays out the columns."""
        scales: list[float] = []

        def add_groups(initial_scales: Any, column_counts: Ints | int = 1) -> Ints:
            first_group = len(scales)
            scales.extend(initial_scales)
            return np.repeat(np.arange(first_group, len(scales)), column_counts)

        def add_category_groups(initial_scales: Floats, features: Ints) -> Ints:
            return add_groups(initial_scales[features], self.indicator_counts[features])

        derived = [BASE_IMPORTANCE] * len(self.derived.formulas)
        nonlinear = np.append(self.numeric_importances[self.nonlinear_numeric], derived)
        category_scales = INVERSE_LENGTH_SCALE * np.sqrt(self.category_importances)
        category_variances = CATEGORY_VARIANCE * self.category_importances
        coordinate_groups = [
            add_groups(INVERSE_LENGTH_SCALE * np.sqrt(nonlinear)),
            add_category_groups(category_scales, self.matern_categories),
        ]
        linear_groups = [
            add_groups([INTERCEPT_VARIANCE]),
            add_groups(LINEAR_VARIANCE * self.numeric_importances[self.linear_numeric]),
            add_groups(BASIS_VARIANCE * nonlinear[self.nonbinary], len(BASIS_CENTRES)),
            add_category_groups(category_variances, self.linear_categories),
        ]
        sparse_groups = add_groups(
            [*category_variances[self.sparse_categories], *[TEXT_VARIANCE] * text_count]
        )
        return Kernel(
            np.concatenate(coordinate_groups),
            np.concatenate(linear_groups),
            sparse_groups,
            np.log([*scales, MATERN_VARIANCE, NOISE_VARIANCE]),
        )

    def _select_numeric(self, blocks: FeatureBlocks) -> tuple[Floats, Floats]:
        """Return the features with a linear term, and those with nonlinear terms."""
        # Clipping keeps an outlier from overflowing the kernel.
        numeric = np.hstack([blocks.scaled.clip(-1e3, 1e3), blocks.missing_indicators], dtype=float)
        derived = self.derived.transform(blocks.raw)
        nonlinear = np.hstack([numeric[:, self.nonlinear_numeric], derived])
        return numeric[:, self.linear_numeric], nonlinear


def _expand_radial_basis(values: Floats) -> Floats:
    row_count, column_count = values.shape
    basis = np.exp(-((values[:, :, None] - BASIS_CENTRES) ** 2) / 1.2)
    return basis.reshape(row_count, column_count * len(BASIS_CENTRES))


def _compute_explained_variances(X: Floats, residuals: Floats) -> Floats:
    """Return the variance of `residuals` between each column's deciles, beyond that of chance."""
    row_orders = np.argsort(X.T, axis=1)
    deciles = [rows for rows in np.array_split(row_orders, 10, axis=1) if rows.shape[1]]
    centred = residuals - residuals.mean(axis=0)
    between = np.sum(
        [(centred[rows].sum(axis=1) ** 2).sum(axis=1) / rows.shape[1] for rows in deciles], axis=0
    )
    by_chance = CHANCE_CHI_SQUARED * centred.var(axis=0).sum()
    return np.asarray((between - by_chance).clip(0) / len(X) / residuals.shape[1])


def _compute_additive_residuals(inputs: KernelInputs, kernel: Kernel, targets: Floats) -> Floats:
    """Return the residuals of a ridge regression on the kernel's linear terms."""
    terms = inputs.linear_terms * np.exp(kernel.log_scales[kernel.linear_groups] / 2)
    factor = linalg.cho_factor(terms.T @ terms + NOISE_VARIANCE / 3 * np.eye(terms.shape[1]))
    return np.asarray(targets - terms @ linalg.cho_solve(factor, terms.T @ targets))
