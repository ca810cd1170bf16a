"""The search for patterns in the residuals, along one feature or a pair of features."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT
from biasvar.diagnostics.error_analysis.basis_expansion import (
    COARSE,
    FINE,
    LINEAR,
    Resolution,
    compute_interactions,
    expand_feature,
    orthonormalize,
)
from biasvar.diagnostics.error_analysis.binned_features import BinnedFeature, CategoricalFeature
from biasvar.diagnostics.error_analysis.row_errors import RowErrors, compute_intraclass_correlation
from biasvar.results.formatting import format_number
from biasvar.utils.arrays import Array, Floats, Ints

# Only the features and pairs that a fast screening ranks highest are tested.
TESTED_FEATURE_COUNT, TESTED_PAIR_COUNT = 4, 4
# Screening pairs takes quadratic time in the number of terms, so only the strongest take part.
MAX_SCREENED_TERMS = 400
# A pair is tested if its screening statistic, about χ² with 1 degree of freedom, reaches this.
MIN_PAIR_STATISTIC = 4
# The margin by which the log-likelihood ratio must exceed the multiple-testing penalty. Tuned on
# the tuning tables of benchmarks/segments.
MIN_EVIDENCE = 2.0
MIN_ROW_COUNT, MIN_ROWS_PER_TERM = 30, 6


class BasisFit(NamedTuple):
    """The fit of a basis to the column `output` of the residuals, which it explains best."""

    # A log-likelihood ratio, adjusted for the number of terms.
    evidence: float
    # The expected fraction of the squared residuals that it removes on new rows.
    explained_fraction: float
    output: int
    basis: Floats


# Returns a feature's basis from its index and a resolution.
_Expander = Callable[[int, Resolution], Floats]
_Fitter = Callable[[Floats], BasisFit]


@dataclass(frozen=True, eq=False)
class ResidualPattern:
    """A dependence of the residuals on one or two features, and the effect of correcting it."""

    features: tuple[BinnedFeature, ...]
    # The column of the residuals in which it is strongest.
    output: int
    before: RowErrors
    # Cross-fitted: each row is corrected by a fit to other rows.
    after: RowErrors

    @property
    def gains(self) -> Floats:
        return self.before.compute_gains(self.after)


class PatternSearch:
    """Finds patterns in the residuals of `errors`, or of a subset or a correction of them."""

    def __init__(self, errors: RowErrors, features: Sequence[BinnedFeature]) -> None:
        self.errors = errors
        self.features = features
        blocks = [_build_screening_terms(feature, len(features)) for feature in features]
        self.screening_terms = np.hstack([np.zeros((len(errors), 0)), *blocks], dtype=np.float32)
        # The index of the feature behind each screening term.
        self.term_features = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])

    def find_in_region(self, mask: Array) -> ResidualPattern | None:
        """Return the strongest pattern in `mask` that its mean residual does not explain."""
        region = self.errors.take(mask)
        return self.find_best(region.correct(region.mean_residual), mask)

    def find_best(
        self, errors: RowErrors, rows: Array | slice = slice(None)
    ) -> ResidualPattern | None:
        """Return the significant pattern that explains most. `errors` covers only `rows`."""
        residuals = errors.winsorize(errors.residuals[:, errors.searched_outputs])
        residuals = (residuals - residuals.mean(axis=0)) / (residuals.std(axis=0) + 1e-300)
        if len(errors) < MIN_ROW_COUNT or not len(self.term_features) or not residuals.any():
            return None
        candidates = list(self._generate_significant_fits(residuals, errors.cluster_ids, rows))
        if not candidates:
            return None
        best, indices = max(candidates, key=lambda candidate: candidate[0].explained_fraction)
        return ResidualPattern(
            features=tuple(self.features[index] for index in indices),
            output=int(errors.searched_outputs[best.output]),
            before=errors,
            after=errors.correct(_cross_fit_residuals(errors, best.basis)),
        )

    def _generate_significant_fits(
        self, residuals: Floats, cluster_ids: Ints | None, rows: Array | slice
    ) -> Iterator[tuple[BasisFit, tuple[int, ...]]]:
        """Yield the fits that pass the multiple-testing penalty, with their features' indices."""

        @cache
        def expand(index: int, resolution: Resolution) -> Floats:
            return expand_feature(self.features[index], rows, resolution)

        fit = partial(_fit_basis, residuals, cluster_ids)
        terms = self.screening_terms[rows] - self.screening_terms[rows].mean(axis=0)
        terms /= terms.std(axis=0) + 1e-12
        scores = self._score_features(terms, residuals, rows)

        threshold = math.log(len(self.features)) + MIN_EVIDENCE
        for index in np.argsort(-scores, kind="stable")[:TESTED_FEATURE_COUNT].tolist():
            for resolution in (COARSE, FINE):
                basis_fit = fit(orthonormalize(expand(index, resolution)))
                if basis_fit.evidence > threshold:
                    yield basis_fit, (index,)
        threshold += math.log(len(self.features) / 2)
        for pair in self._select_strongest_pairs(terms, residuals, scores):
            for basis_fit in _fit_interaction(pair, expand, fit, threshold):
                yield basis_fit, pair

    def _score_features(self, terms: Floats, residuals: Floats, rows: Array | slice) -> Floats:
        """Return each feature's screening statistic: of its best term, or of its bin means."""
        term_scores = ((terms.T @ residuals.astype(np.float32)) ** 2).max(axis=1) / len(terms)
        scores = np.zeros(len(self.features))
        np.maximum.at(scores, self.term_features, term_scores)
        for index, feature in enumerate(self.features):
            codes = feature.codes[rows]
            sizes = np.bincount(codes)
            between_bins = max(
                (np.bincount(codes, column) ** 2 / sizes.clip(1)).sum() for column in residuals.T
            )
            scores[index] = max(scores[index], between_bins - 1.5 * np.count_nonzero(sizes))
        return scores

    def _select_strongest_pairs(
        self, terms: Floats, residuals: Floats, feature_scores: Floats
    ) -> Iterator[tuple[int, int]]:
        by_score = np.argsort(-feature_scores[self.term_features], kind="stable")
        screened = np.sort(by_score[:MAX_SCREENED_TERMS])
        indices = self.term_features[screened]
        names = np.array([feature.name for feature in self.features])[indices]
        statistics = _score_term_pairs(terms[:, screened], residuals)
        statistics = np.triu(statistics) * (names[:, None] != names)
        for _ in range(TESTED_PAIR_COUNT):
            if statistics.max() < MIN_PAIR_STATISTIC:
                return
            first, second = indices[[*np.unravel_index(statistics.argmax(), statistics.shape)]]
            yield int(first), int(second)
            statistics[np.ix_(indices == first, indices == second)] = 0

    def describe_output(self, output: int) -> str:
        labels = self.errors.predictions.labels
        return "the prediction" if labels is None else f"the probability of {labels[output]!s}"

    def describe_mean_residual(self, region: RowErrors) -> str:
        """Return a phrase such as "the prediction is 1.2 too low"."""
        means = region.mean_residual
        output = int(self.errors.searched_outputs[0] if len(means) <= 2 else np.abs(means).argmax())
        return f"{self.describe_output(output)} is {describe_residual(float(means[output]))}"


def describe_residual(residual: float) -> str:
    return f"{format_number(abs(residual), 2)} too {'low' if residual > 0 else 'high'}"


def _build_screening_terms(feature: BinnedFeature, feature_count: int) -> Floats:
    """Return linear terms, and a V-shaped term for a numeric feature if there is room."""
    terms = expand_feature(feature, slice(None), LINEAR)
    if isinstance(feature, CategoricalFeature) or len(feature.bin_edges) < 2:
        return terms
    if 2 * feature_count > MAX_SCREENED_TERMS:
        return terms
    deviations = np.abs(terms - np.median(terms, axis=0))
    return np.hstack([terms, deviations])


def _score_term_pairs(terms: Floats, residuals: Floats) -> Array:
    """Return the robust score statistic for the product of each two standardized `terms`."""
    statistics = np.zeros((terms.shape[1], terms.shape[1]), np.float32)
    for column in residuals.T.astype(np.float32):
        scaled = terms * column[:, None]
        variances = np.square(scaled).T @ np.square(terms) + 0.2 * len(terms)
        statistics = np.maximum(statistics, (scaled.T @ terms) ** 2 / variances)
    return statistics


def _fit_interaction(
    pair: tuple[int, int], expand: _Expander, fit: _Fitter, threshold: float
) -> list[BasisFit]:
    """Return the fits of the pair's interaction, if it is significant beyond the main effects."""
    main_effects = orthonormalize(np.hstack([expand(index, FINE) for index in pair]))
    linear = [expand(index, LINEAR) for index in pair]
    coarse = [expand(index, COARSE) for index in pair]
    fits = [fit(orthonormalize(compute_interactions(*b), main_effects)) for b in (linear, coarse)]
    significant = [basis_fit for basis_fit in fits if basis_fit.evidence > threshold]
    if not significant:
        return []
    # Flexible main effects of correlated features absorb much of their product, although the
    # product is the simpler explanation.
    product = orthonormalize(compute_interactions(*linear), orthonormalize(np.hstack(linear)))
    return [*significant, fit(product)]


def _fit_basis(residuals: Floats, cluster_ids: Ints | None, basis: Floats) -> BasisFit:
    """Score-test the orthonormal `basis` against each column of the standardized `residuals`."""
    row_count, dof = basis.shape
    best = BasisFit(0.0, 0.0, 0, basis)
    if not 0 < dof <= row_count / MIN_ROWS_PER_TERM:
        return best
    cluster_covariance = np.zeros((dof, dof))
    if cluster_ids is not None:
        sums = np.column_stack([np.bincount(cluster_ids, term) for term in basis.T])
        cluster_covariance = sums.T @ sums - np.eye(dof)
    for output, column in enumerate(residuals.T):
        scaled = basis * column[:, None]
        scores = scaled.sum(axis=0)
        from_clusters = compute_intraclass_correlation(column, cluster_ids) * cluster_covariance
        # The homoscedastic and the robust covariance each give false positives on some tables.
        statistic = min(
            scores @ np.linalg.pinv(covariance + from_clusters, hermitian=True) @ scores
            for covariance in (np.eye(dof), scaled.T @ scaled)
        )
        evidence = (statistic - dof - dof * math.log(statistic / dof)) / 2 if statistic > dof else 0
        if evidence > best.evidence:
            best = BasisFit(evidence, (scores @ scores - 2 * dof) / row_count, output, basis)
    return best


def _cross_fit_residuals(errors: RowErrors, basis: Floats) -> Floats:
    """Predict each row's residuals by a ridge regression on `basis`, fitted to other clusters."""
    cluster_ids = np.arange(len(errors)) if errors.cluster_ids is None else errors.cluster_ids
    fold_ids = np.unique(cluster_ids, return_inverse=True)[1] % DEFAULT_FOLD_COUNT
    design = np.column_stack([basis * math.sqrt(len(basis)), np.ones(len(basis))])
    penalty = 2 * errors.weights.mean() * np.eye(design.shape[1])
    predicted = np.zeros_like(errors.residuals)
    for fold_id in np.unique(fold_ids):
        is_test = fold_ids == fold_id
        weighted = design * (errors.weights * ~is_test)[:, None]
        coef = np.linalg.solve(weighted.T @ design + penalty, weighted.T @ errors.residuals)
        predicted[is_test] = design[is_test] @ coef
    return predicted
