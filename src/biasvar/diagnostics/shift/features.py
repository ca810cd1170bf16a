"""The features of the old and the new rows together, in bins that both tables share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
lazy import pandas as pd
lazy from scipy.special import chdtrc, ndtri

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import as_pandas, is_sparse
from biasvar.diagnostics.error_analysis.binned_features import (
    MISSING_BIN,
    BinnedFeature,
    CategoricalFeature,
    NumericFeature,
)
from biasvar.diagnostics.error_analysis.binning import TableBinner
from biasvar.results.error_patterns import format_value
from biasvar.utils.arrays import Array, Floats, Ints, Table

NUMERIC_BIN_COUNT = 10
MAX_CATEGORY_BINS = 30
# A category gets its own bin from this many rows.
MIN_CATEGORY_ROWS = 12


@dataclass(frozen=True, eq=False)
class PooledFeature:
    source: BinnedFeature
    # How a message names it, such as "the month of date" or "the length of comment".
    title: str
    # Each row's bin. Every row has one.
    bin_indices: Ints
    labels: Sequence[str]
    # Each bin as a phrase for a message.
    descriptions: Sequence[str]
    # If this holds only some rows, the feature that has them all.
    parent: PooledFeature | None = None

    @classmethod
    def from_binned(cls, source: BinnedFeature, is_length: bool) -> PooledFeature:
        if isinstance(source, CategoricalFeature):
            return cls._from_categories(source)
        title = f"the length of {source.name}" if is_length else source.name
        bins = replace(source, name=title).merge_bins(NUMERIC_BIN_COUNT)
        return cls(source, title, bins.bin_indices, bins.axis.labels, bins.descriptions)

    @classmethod
    def _from_categories(cls, source: CategoricalFeature) -> PooledFeature:
        sizes = np.bincount(source.codes, minlength=len(source.categories))
        codes = np.flatnonzero(sizes >= MIN_CATEGORY_ROWS)[:MAX_CATEGORY_BINS]
        labels = [format_value(source.categories[code]) for code in codes]
        descriptions = [f"{source.title} is {label}" for label in labels]
        if sizes[codes].sum() < sizes.sum():
            labels.append("all others")
            descriptions.append(f"{source.title} has a rare value")
        index_by_code = np.full(len(sizes), len(codes))
        index_by_code[codes] = np.arange(len(codes))
        return cls(source, source.title, index_by_code[source.codes], labels, descriptions)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def values(self) -> Floats | None:
        """The numbers, with dates in days, or None for categories."""
        return self.source.values if isinstance(self.source, NumericFeature) else None

    def take(self, rows: Ints) -> PooledFeature:
        source = replace(self.source, codes=self.source.codes[rows])
        if isinstance(source, NumericFeature):
            source = replace(source, values=source.values[rows])
        return replace(self, source=source, bin_indices=self.bin_indices[rows], parent=self)

    def list_tails(self) -> Iterator[tuple[Array, str]]:
        """Yield each set of the lowest or the highest bins of a number, with its description."""
        if not isinstance(source := self.source, NumericFeature):
            return
        bin_by_code = np.full(MISSING_BIN + 1, -1)
        bin_by_code[source.codes] = self.bin_indices
        bins = np.unique(bin_by_code[:MISSING_BIN][bin_by_code[:MISSING_BIN] >= 0])
        for cut in range(1, len(bins)):
            first = np.flatnonzero(bin_by_code == bins[cut])[0]
            for tail, codes in (
                (bins[:cut], (0, first - 1)),
                (bins[cut:], (first, MISSING_BIN - 1)),
            ):
                condition = replace(source, name=self.title).build_condition(np.array(codes))
                yield np.isin(np.arange(len(self.labels)), tail), condition.describe()

    def sum_by_bin(self, values: Floats) -> Floats:
        return np.bincount(self.bin_indices, values, len(self.labels)).astype(float)

    def average_by_bin(self, values: Floats, weights: Floats) -> Floats:
        """Return each bin's weighted mean, or NaN if it has no weight."""
        totals = self.sum_by_bin(weights)
        sums = self.sum_by_bin(np.where(weights > 0, values * weights, 0.0))
        return np.divide(sums, totals, out=np.full_like(totals, np.nan), where=totals > 0)

    def to_indicators(self) -> Floats:
        return np.eye(len(self.labels))[self.bin_indices]

    def to_matrix(self) -> Floats:
        """Return finite columns for a forest: standardized values, or indicators of the bins."""
        if (values := self.values) is None:
            return self.to_indicators()
        values = values - np.nanmedian(values) if np.isfinite(values).any() else values
        scale = np.abs(np.nan_to_num(values)).max() or 1.0
        return np.nan_to_num(values / scale, nan=-2.0)[:, None]

    def compute_distance(self, old_weights: Floats, new_weights: Floats) -> float:
        """Compute the total variation distance between the two tables' bin frequencies."""
        old, new = self.sum_by_bin(old_weights), self.sum_by_bin(new_weights)
        return float(np.abs(old / old.sum() - new / new.sum()).sum() / 2)

    def test_movement(self, old_weights: Floats, new_weights: Floats, row_count: float) -> Array:
        """Test whether the bin frequencies differ. Return the z-score, and χ² above chance.

        `row_count` is the effective size of the difference: 1 / (1 / n_old + 1 / n_new).
        """
        old, new = self.sum_by_bin(old_weights), self.sum_by_bin(new_weights)
        old, new = old / old.sum(), new / new.sum()
        is_used = old + new > 0
        chi_square = 2 * row_count * (np.square(new - old)[is_used] / (old + new)[is_used]).sum()
        dof = int(is_used.sum()) - 1
        return np.array([convert_chi_square(chi_square, dof), chi_square - dof])


def convert_chi_square(chi_square: float, dof: float) -> float:
    """Return the z-score with the same upper tail probability, up to about 37."""
    return float(-ndtri(max(chdtrc(dof, chi_square), 1e-300))) if dof > 0 else 0.0


def pool_features(X: Table, profiles: Sequence[ColumnProfile]) -> list[PooledFeature]:
    """Bin the stacked tables `X`, given the old table's `profiles`. Free text gives its length."""
    text_names = {profile.name for profile in profiles if profile.role == "text"}
    if not is_sparse(X):
        columns = zip(profiles, as_pandas(X).items(), strict=True)
        X = pd.DataFrame(
            {
                profile.name: series.astype(str).str.len() if profile.role == "text" else series
                for profile, (_, series) in columns
            }
        )
        profiles = [replace(p, role="number") if p.role == "text" else p for p in profiles]
    binned = TableBinner(profiles).fit_transform(X)
    return [PooledFeature.from_binned(feature, feature.name in text_names) for feature in binned]
