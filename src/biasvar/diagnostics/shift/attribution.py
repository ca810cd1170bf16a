"""Which features explain each component of the increase, and what changed in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from biasvar.diagnostics.shift.features import PooledFeature, convert_chi_square
from biasvar.diagnostics.shift.pooled_rows import PooledRows
from biasvar.diagnostics.shift.support import Support
from biasvar.utils.arrays import Floats, Ints

MAX_STEPS = 5
# A feature enters a stepwise search at this z-score, which rises with the number of features.
MIN_Z = 2.5
# Two features that explain so nearly the same cannot be told apart, and share the credit.
MIN_TIED_RATIO = 0.85
MAX_DENSITY_RATIO = 50.0
RESIDUAL_CLIP_QUANTILE = 0.99
# Pairs are searched among this many features, each in this many bins.
MAX_PAIRED_FEATURES, PAIR_BIN_COUNT = 8, 3


@dataclass(frozen=True, eq=False)
class Contribution:
    feature: PooledFeature
    increase: float
    # For a concept shift: the change in the mean residual, with shape (bins, outputs).
    effects: Floats | None = None
    # The other feature, if the change is in their interaction.
    partner: PooledFeature | None = None


def get_entry_threshold(candidate_count: int) -> float:
    return float(np.sqrt(MIN_Z**2 + 2 * np.log(max(candidate_count, 1))))


def attribute_covariate_shift(rows: PooledRows, predicted_losses: Floats) -> list[Contribution]:
    """Reweight the old rows to match the new ones, one feature at a time.

    The feature that differs most goes first, so that those that only follow it get no credit. Each
    is credited with the change that its step makes to the old error.
    """
    design, features = rows.design, list(rows.features)
    losses = np.where(design.is_new, 0.0, (predicted_losses[:, 0] + rows.losses) / 2)
    weights = design.old_weights
    contributions: list[Contribution] = []
    threshold = get_entry_threshold(len(features))
    while features and len(contributions) < MAX_STEPS:
        # Reweighting lowers the effective size of the old table.
        inflation = np.square(weights).sum() / np.square(design.old_weights).sum()
        count = 1 / (inflation / design.effective_counts[0] + 1 / design.effective_counts[1])
        tests = np.array([f.test_movement(weights, design.new_weights, count) for f in features])
        features = [f for f, z in zip(features, tests[:, 0], strict=True) if z > threshold]
        if not features:
            break
        feature, *twins = (features[i] for i in _select_tied(tests[tests[:, 0] > threshold, 1]))
        features = [other for other in features if other not in (feature, *twins)]
        old, new = feature.sum_by_bin(weights), feature.sum_by_bin(design.new_weights)
        ratios = new / np.maximum(old, new / MAX_DENSITY_RATIO + 1e-300)
        if not (reweighted := weights * ratios[feature.bin_indices]).any():
            continue
        reweighted /= reweighted.sum()
        increase = float((reweighted - weights) @ losses) / (1 + len(twins))
        contributions += [Contribution(one, increase) for one in (feature, *twins)]
        weights = reweighted
    return contributions


def attribute_extrapolation(
    rows: PooledRows, support: Support, excess_losses: Floats
) -> list[Contribution]:
    """Divide each outside row's excess loss equally among the features that put it outside."""
    amounts = rows.design.new_weights * support.is_outside * excess_losses
    counts = np.sum([np.zeros(len(amounts)), *support.masks.values()], axis=0)
    totals = {f: float(amounts[mask] @ (1 / counts[mask])) for f, mask in support.masks.items()}
    # A new combination of values belongs to the features that distinguish the tables.
    unassigned = float(amounts[counts == 0].sum())
    for feature in rows.features:
        share = support.propensities.importances.get(feature.title, 0.0)
        totals[feature] = totals.get(feature, 0.0) + share * unassigned
    return [Contribution(feature, total) for feature, total in totals.items()]


def attribute_concept_shift(rows: PooledRows, shared_weights: Floats) -> list[Contribution]:
    """Fit the change in the mean residual by one feature, or pair of features, at a time."""
    search = _ResidualSearch(rows, shared_weights)
    contributions: list[Contribution] = []
    features = list(rows.features)
    pairs = list(search.list_pairs())
    while features and len(contributions) < MAX_STEPS:
        candidates = [((f,), f.bin_indices) for f in features] + pairs
        fits = [search.fit_bins(bins) for _, bins in candidates]
        best, *twins = _select_tied(np.array([fit.explained for fit in fits]))
        (members, bins), fit = candidates[best], fits[best]
        if fit.z_score < get_entry_threshold(len(candidates)):
            break
        search.remove_effects(bins, fit.effects)
        if len(members) == 1:
            tied = [index for index in (best, *twins) if index < len(features)]
            share = fit.explained / len(tied)
            contributions += [Contribution(features[i], share, fits[i].effects) for i in tied]
            features = [feature for i, feature in enumerate(features) if i not in tied]
        else:
            del pairs[best - len(features)]
            for feature, partner in (members, members[::-1]):
                contributions.append(Contribution(feature, fit.explained / 2, partner=partner))
    return contributions


def _select_tied(scores: Floats) -> list[int]:
    """Return the index of the highest score, and that of the next if it is nearly as high."""
    best, *others = np.argsort(-scores, kind="stable")[:2].tolist()
    return [best, *(index for index in others if scores[index] >= MIN_TIED_RATIO * scores[best])]


@dataclass(frozen=True, eq=False)
class _BinFit:
    effects: Floats
    # The variance of the effects above chance, in the units of the loss.
    explained: float
    z_score: float


class _ResidualSearch:
    def __init__(self, rows: PooledRows, shared_weights: Floats) -> None:
        self.rows = rows
        self.weights = rows.design.split_weights(shared_weights)
        limit = np.quantile(np.abs(rows.residuals), RESIDUAL_CLIP_QUANTILE)
        is_regression = rows.response.ndim == 1
        self.residuals = (
            rows.residuals.clip(-limit, limit) if is_regression else rows.residuals.copy()
        )
        # Clusters lower the effective number of rows.
        row_counts = [
            1 / np.square(w).sum() for w in (rows.design.old_weights, rows.design.new_weights)
        ]
        self.inflations = np.divide(row_counts, rows.design.effective_counts)

    def fit_bins(self, bins: Ints, values: Floats | None = None) -> _BinFit:
        """Compare the two tables' mean residuals, or mean `values`, in each of the `bins`."""
        values = self.residuals if values is None else values
        size, squares = int(bins.max()) + 1, np.square(values).sum(axis=1)
        means, variances, totals = [], [], []
        for weights, inflation in zip(self.weights, self.inflations, strict=True):
            total = np.bincount(bins, weights, size) + 1e-100
            sums = [np.bincount(bins, weights * column, size) for column in values.T]
            means.append(np.transpose(sums) / total[:, None])
            variances.append(inflation * np.bincount(bins, weights**2 * squares, size) / total**2)
            totals.append(total)
        shares = np.minimum(*totals)
        shares /= shares.sum()
        effects, noise = means[1] - means[0], variances[0] + variances[1]
        variance = shares @ np.square(effects - shares @ effects).sum(axis=1)
        noise_terms = shares * (1 - shares) * noise
        if not (chance := noise_terms.sum()):
            return _BinFit(effects, 0.0, 0.0)
        dof = chance**2 / np.square(noise_terms).sum()
        explained = float(variance - chance) * self.rows.loss_per_squared_residual
        return _BinFit(effects, explained, convert_chi_square(variance / chance * dof, dof))

    def remove_effects(self, bins: Ints, effects: Floats) -> None:
        self.residuals -= effects[bins] * self.rows.design.is_new[:, None]

    def list_pairs(self) -> Iterator[tuple[Sequence[PooledFeature], Ints]]:
        """Pair the features along which the loss changed most, as it does for an interaction."""
        losses = self.rows.clipped_losses[:, None]
        scores = {f: self.fit_bins(f.bin_indices, losses).explained for f in self.rows.features}
        selected = sorted(scores, key=scores.__getitem__, reverse=True)[:MAX_PAIRED_FEATURES]
        coarse = {f: f.bin_indices * PAIR_BIN_COUNT // len(f.labels) for f in selected}
        for first, second in combinations(selected, 2):
            yield (first, second), coarse[first] * PAIR_BIN_COUNT + coarse[second]
