"""The terms of the surrogate, and how they are screened against its residuals."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from biasvar.diagnostics.importance.bases import FACTOR_COUNT, FeatureBasis
from biasvar.utils.arrays import Floats, Ints

# A table with more features is wide, and gets a smaller and more regularized search.
MAX_NARROW_FEATURES = 50
MAX_CURVES, MAX_WIDE_CURVES, MAX_PAIRS = 20, 10, 12
# Pairs of so many leading features are screened for interactions that are not plain products.
MAX_SURFACE_FEATURES = 20
# In standard deviations of the score of a pair without an interaction.
MIN_PAIR_SCORE = 3.0
MAX_SUBSTITUTES, MIN_SUBSTITUTE_R_SQUARED = 2, 0.2


class Term(NamedTuple):
    """Columns with a common penalty. A "surface" is an interaction beyond the plain "product"."""

    kind: Literal["linear", "curve", "product", "surface"]
    features: tuple[int, ...]

    def build_columns(self, bases: Sequence[FeatureBasis]) -> Floats:
        first, last = bases[self.features[0]], bases[self.features[-1]]
        if self.kind in ("linear", "curve"):
            return first.linear if self.kind == "linear" else first.curve
        if self.kind == "product":
            return first.factors[:, :1] * last.factors[:, :1]
        products = first.factors[:, :, None] * last.factors[:, None, :]
        return products.reshape(len(products), -1)[:, 1:]

    def generate_substitutes(self, r_squared: Floats) -> Iterator[Term]:
        """Yield the terms that a refit would use if one of `features` were dropped."""
        for feature in self.features:
            closest = np.argsort(-r_squared[feature], kind="stable")[: MAX_SUBSTITUTES + 1]
            is_substitute = r_squared[feature, closest] >= MIN_SUBSTITUTE_R_SQUARED
            for other in closest[is_substitute].tolist():
                features = tuple(
                    sorted({other if one == feature else one for one in self.features})
                )
                if len(features) == len(self.features):
                    yield Term(self.kind, features)
                if len(features) == 1 and other != feature:
                    yield from (Term("linear", features), Term("curve", features))


def select_curves(bases: Sequence[FeatureBasis], rows: Ints, residuals: Floats) -> list[Term]:
    """Return the curves that correlate most with the `residuals` of `rows`."""
    indices = [index for index, basis in enumerate(bases) if basis.curve.shape[1]]

    def compute_score(index: int) -> float:
        columns = bases[index].curve[rows]
        return float(np.sum((columns.T @ residuals) ** 2) / np.sum(columns**2))

    max_count = MAX_WIDE_CURVES if len(bases) > MAX_NARROW_FEATURES else MAX_CURVES
    if len(indices) > max_count:
        indices = sorted(indices, key=compute_score, reverse=True)[:max_count]
    return [Term("curve", (index,)) for index in indices]


def select_pairs(
    bases: Sequence[FeatureBasis], rows: Ints, residuals: Floats, ranking: Ints
) -> list[Term]:
    """Return the interactions in `residuals`. `ranking` has the most important features first."""
    factors = np.zeros((len(rows), len(bases), FACTOR_COUNT))
    for index, basis in enumerate(bases):
        factors[:, index, : basis.factors.shape[1]] = basis.factors[rows]
    scores = _score_pairs(factors[:, :, :1], residuals)
    leading = ranking[:MAX_SURFACE_FEATURES]
    block = np.ix_(leading, leading)
    product_scores, leading_factors = scores[block], factors[:, leading]
    surface_scores = _score_pairs(leading_factors, residuals)
    scores[block] = np.maximum(product_scores, surface_scores)
    scores = np.triu(scores, 1)
    # Among many pairs, the highest scores are high by chance.
    min_score = np.log(len(bases)) ** 2 / 3 if len(bases) > MAX_NARROW_FEATURES else MIN_PAIR_SCORE
    best = np.flatnonzero(scores > min_score)
    best = best[np.argsort(-scores.flat[best], kind="stable")[:MAX_PAIRS]]
    pairs = [divmod(int(index), len(bases)) for index in best]
    return [term for pair in pairs for term in (Term("product", pair), Term("surface", pair))]


def _score_pairs(factors: Floats, residuals: Floats) -> Floats:
    """Return each pair's standardized score test. `factors` has shape (rows, features, columns)."""
    row_count, feature_count, column_count = factors.shape
    flat = factors.reshape(row_count, -1)
    squares = sum((flat.T @ (flat * output[:, None])) ** 2 for output in residuals.T)
    variances = (flat**2).T @ (flat**2 * (residuals**2).sum(axis=1, keepdims=True))
    shape = (feature_count, column_count) * 2
    statistics = (squares / (variances + 1e-300)).reshape(shape).sum(axis=(1, 3))
    dof = np.maximum((variances > 0).reshape(shape).sum(axis=(1, 3)), 1)
    return np.asarray((statistics - dof) / np.sqrt(2 * dof / residuals.shape[1]))
