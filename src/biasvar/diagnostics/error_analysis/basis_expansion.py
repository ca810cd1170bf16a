"""Basis expansions of features, for small regressions on the residuals."""

from typing import NamedTuple

import numpy as np

from biasvar.diagnostics.error_analysis.binned_features import BinnedFeature, CategoricalFeature
from biasvar.utils.arrays import Array, Floats, Ints


class Resolution(NamedTuple):
    """The size of a basis, for a numeric and for a categorical feature."""

    knot_count: int
    max_category_count: int


LINEAR, COARSE, FINE = Resolution(2, 6), Resolution(4, 6), Resolution(11, 25)
MIN_CATEGORY_SIZE = 8
# A direction of the normalized terms with a smaller eigenvalue is rounding error, or a row or two.
MIN_EIGENVALUE = 1e-7


def expand_feature(feature: BinnedFeature, rows: Array | slice, resolution: Resolution) -> Floats:
    """Return the basis of `feature` at `rows`, shaped (n_rows, n_terms)."""
    if isinstance(feature, CategoricalFeature):
        return _build_indicators(feature.codes[rows], resolution.max_category_count)
    return _build_linear_spline(feature.values[rows], resolution)


def _build_indicators(codes: Ints, max_category_count: int) -> Floats:
    sizes = np.bincount(codes)
    largest = np.argsort(-sizes, kind="stable")[:max_category_count]
    is_frequent = sizes[largest] >= MIN_CATEGORY_SIZE
    indicators = codes[:, None] == largest[is_frequent]
    return np.asarray(indicators, float)


def _build_linear_spline(values: Floats, resolution: Resolution) -> Floats:
    """Return a ramp between each two quantile knots. Missing values are imputed by the median."""
    is_nan = np.isnan(values)
    ordered = np.zeros(1) if is_nan.all() else np.sort(values[~is_nan])
    quantiles = np.linspace(0.005, 0.995, resolution.knot_count)
    knots = np.unique(ordered[np.round(quantiles * (len(ordered) - 1)).astype(int)])
    imputed = np.where(is_nan, ordered[len(ordered) // 2], values)[:, None]
    ramps = ((imputed - knots[:-1]) / np.diff(knots)).clip(0, 1)
    if resolution != FINE:
        return np.asarray(ramps)
    # Unless a square is fitted exactly, it looks like an interaction with a correlated feature.
    square = (ramps @ (np.diff(knots) / (np.ptp(knots) or 1))) ** 2
    return np.column_stack([ramps, square, is_nan])


def compute_interactions(first: Floats, second: Floats) -> Floats:
    """Return the product of each term of `first` with each term of `second`."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def orthonormalize(terms: Floats, existing_basis: Floats | None = None) -> Floats:
    """Return an orthonormal basis of what `terms` add to an intercept and `existing_basis`."""
    terms = terms - terms.mean(axis=0)
    terms /= np.sqrt(np.vecdot(terms.T, terms.T)) + 1e-6
    if existing_basis is not None:
        terms -= existing_basis @ (existing_basis.T @ terms)
    eigenvalues, eigenvectors = np.linalg.eigh(terms.T @ terms)
    is_retained = eigenvalues > MIN_EIGENVALUE
    return np.asarray(terms @ (eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained])))
