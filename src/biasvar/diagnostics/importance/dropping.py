"""Refitting the best candidate without the features that seem to add nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from biasvar.data.containers import (
    count_columns,
    extract_columns,
    is_pandas,
    is_sparse,
    take_columns,
    take_rows,
)
from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT
from biasvar.data.values.operations import is_missing
from biasvar.diagnostics.importance.terms import MAX_NARROW_FEATURES
from biasvar.diagnostics.remedies.ranking import PairedRatio
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.evaluation.fold_runner import score_folds
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses, RowRetention
from biasvar.models.builtin import BLEND
from biasvar.results.importance_record import DroppedFeatures, FeatureImportance
from biasvar.utils.arrays import Table

# An insignificant feature is dropped if its estimate and its upper bound are below these.
MAX_IMPORTANCE, MAX_IMPORTANCE_HIGH = 0.005, 0.05
# Dropping a smaller fraction of the features is not worth the fits.
MIN_DROPPED_FRACTION = 0.2
# The fraction of the decomposition's folds that is refitted. A wide table's fits are slower.
FOLD_FRACTION, WIDE_FOLD_FRACTION = 0.4, 0.2


def select_unneeded_features(entries: Sequence[FeatureImportance]) -> list[str]:
    """Return the features without importance, and all but the first of each group."""
    if not any(entry.is_significant for entry in entries):
        return []
    names = [
        entry.column
        for entry in entries
        if not entry.is_first_of_group
        or (
            not entry.is_significant
            and entry.importance < MAX_IMPORTANCE
            and entry.importance_high < MAX_IMPORTANCE_HIGH
        )
    ]
    return names if len(names) >= MIN_DROPPED_FRACTION * len(entries) else []


def evaluate_dropping(
    decomposition: SubsetDecomposition, best: str, names: Mapping[int, str], stage: str
) -> DroppedFeatures | None:
    """Refit `best` without the columns `names`, given by index. Return None if that fails."""
    comparison, fits = decomposition.comparison, decomposition.fits
    folds, model = fits.folds, comparison.candidates.extract_grid(best)
    if fits.reference_ensemble and best in fits.reference_names:
        folds = fits.reference_ensemble.splitter.folds
        if fits.reference_names[best] == BLEND:  # its ensemble weights are already fitted
            model = fits.reference_ensemble.build_blend()
    is_wide = count_columns(comparison.data.X) > MAX_NARROW_FEATURES
    fraction = WIDE_FOLD_FRACTION if is_wide else FOLD_FRACTION
    count = min(max(int(fraction * len(folds.splits)), 1), DEFAULT_FOLD_COUNT)
    # The last of a time series' folds have the most training rows.
    splits = folds.splits[-count:] if decomposition.is_time_series else folds.splits[:count]
    data = replace(comparison.data, X=make_columns_constant(comparison.data.X, names))
    # Constant columns make a design singular, which no shortcut accepts.
    options = replace(comparison.candidates.options, engine="refit")
    comparison = replace(
        comparison, data=data, candidates=replace(comparison.candidates, options=options)
    )
    scores = score_folds(
        comparison.with_models(model).candidates,
        data,
        replace(folds, splits=splits),
        stage,
        RowRetention.from_row_count(len(data)),
        BlockLog(),
    )
    if not scores:
        return None
    [new] = (score.out_of_fold for score in scores.values())
    original = fits.scores[best].out_of_fold.select_first_repeat()
    new = OutOfFoldLosses(new.row_indices, new.losses).select_first_repeat()
    gain = PairedRatio.from_losses(new, original, fits.compute_means).estimate_gain()
    columns = tuple(names.values())
    return DroppedFeatures(columns, -gain.value, -gain.high, -gain.low, len(new.row_indices))


def make_columns_constant(X: Table, indices: Collection[int]) -> Table:
    """Return a copy of `X` in which these columns hold no information.

    They keep their names, positions and types, so a pipeline that selects them still works.
    """
    if is_sparse(X):
        X = X.copy()
        X.data[np.isin(X.indices, list(indices))] = 0
        X.eliminate_zeros()
        return X
    result = X.copy() if hasattr(X, "copy") else X
    for index in indices:
        column = take_columns(X, [index])
        first_observed = np.argmin(is_missing(extract_columns(column)[0]))
        constant = take_rows(column, np.full(X.shape[0], first_observed))
        if isinstance(X, np.ndarray):
            result[:, [index]] = constant
        elif is_pandas(X):
            result.isetitem(index, constant.iloc[:, 0].array)
        else:
            result = result.with_columns(constant)
    return result
