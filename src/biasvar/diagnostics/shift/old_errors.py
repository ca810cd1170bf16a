"""The old table's out-of-fold errors: as it is, with values lost, and with columns permuted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
lazy import pandas as pd

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.splits import FoldSplitter, Split
from biasvar.data.values.operations import as_numbers, compute_ranks, factorize
from biasvar.diagnostics.shift.features import convert_chi_square
from biasvar.diagnostics.shift.lost_values import LostValues
from biasvar.diagnostics.shift.model_fits import DeployedModel, build_folds
from biasvar.diagnostics.shift.tables import ShiftTables, concatenate_tables, stack_datasets
from biasvar.evaluation.final_estimator.repairs import find_marked_rows
from biasvar.evaluation.outcomes import convert_log_to_notes
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.moments import estimate_mean
from biasvar.utils.arrays import Floats, Ints
from biasvar.utils.seeds import derive_seed, make_rng

# Ten folds train on nearly as many rows as the deployed model. A large table needs half as many.
FOLD_COUNT, SMALL_TABLE_ROWS, SMALL_TABLE_VALUES = 10, 5000, 100_000
# Of a time series, only so much is tested, since earlier folds train on far less than that model.
LATEST_FRACTION = 0.35
MAX_TEST_ROWS = 20_000
# The effect of one column is measured on this many rows.
MAX_PROBE_ROWS = 1500
# The model uses a column if permuting it raises the error by this fraction, and significantly.
MIN_IMPORTANCE, MIN_IMPORTANCE_Z = 0.02, 2.0
LOSS_PATTERN_BINS, MIN_PATTERN_Z = 8, 2.5


@dataclass(frozen=True, eq=False)
class OldErrors:
    folds: FoldSplitter
    # Of the tested rows, in order.
    predictions: PredictionSet
    # The same, after they lose values as the new rows did.
    damaged: PredictionSet
    # By column: the rise in error if only it loses values.
    damage_by_column: dict[str, float]
    # Those of the probed columns that the model does not use.
    unused_columns: frozenset[str]

    def without_damage(self) -> OldErrors:
        return replace(self, damaged=self.predictions, damage_by_column={})


def measure_old_errors(
    model: DeployedModel, lost: Sequence[LostValues], probed_columns: Sequence[str]
) -> OldErrors:
    """Cross-validate the model, which also predicts edited copies of each fold's test rows."""
    tables = model.tables
    comparison, old = tables.comparison, tables.old
    fold_count, max_test_rows = FOLD_COUNT, MAX_TEST_ROWS
    if old.time is not None:
        max_test_rows = min(int(LATEST_FRACTION * len(old)), max_test_rows)
    elif len(old) > SMALL_TABLE_ROWS or math.prod(old.X.shape) > SMALL_TABLE_VALUES:
        fold_count //= 2
    folds = build_folds(tables, old, fold_count, max_test_rows)
    rows = np.sort(folds.test_indices)
    rng = make_rng(comparison.seed, "probe rows")
    probes = np.sort(rng.permutation(len(rows))[:MAX_PROBE_ROWS])

    # Each copy is of `rows[positions]`.
    copies: list[tuple[Ints, pd.DataFrame]] = []
    if lost or probed_columns:
        probe_frame, damaged_frame = old.X.take(rows[probes]), _lose_values(tables, lost).take(rows)
        edits = [(issue.column, damaged_frame, probes) for issue in lost]
        edits += [(name, probe_frame, rng.permutation(len(probes))) for name in probed_columns]
        for name, source, order in edits:
            copies.append((probes, probe_frame.copy(deep=False)))
            copies[-1][1][name] = source[name].take(order).set_axis(probe_frame.index)
        copies += [(np.arange(len(rows)), damaged_frame)] * bool(lost)
    predictions, *edited = _predict_copies(model, folds, rows, copies)

    baseline = predictions.take(probes)
    baseline_losses = baseline.compute_losses(comparison.loss)
    names = [*(issue.column for issue in lost), *probed_columns]
    differences = [
        one.compute_losses(comparison.loss) - baseline_losses for one in edited[: len(names)]
    ]
    rises = estimate_mean(np.array([*differences, baseline_losses]), baseline.weights, None)
    limits = np.maximum(MIN_IMPORTANCE * rises.mean[-1], MIN_IMPORTANCE_Z * rises.standard_error)
    unused = (names[i] for i in range(len(lost), len(names)) if rises.mean[i] <= limits[i])
    return OldErrors(
        folds,
        predictions,
        damaged=predictions.with_outputs(edited[-1]) if lost else predictions,
        damage_by_column=dict(zip(names[: len(lost)], rises.mean.tolist(), strict=False)),
        unused_columns=frozenset(unused),
    )


def _predict_copies(
    model: DeployedModel, folds: FoldSplitter, rows: Ints, copies: list[tuple[Ints, pd.DataFrame]]
) -> list[PredictionSet]:
    """Return the predictions of the tested `rows`, and then those of each copy."""
    old, data, splits = model.tables.old, model.tables.comparison.data, list(folds.splits)
    sources = np.concatenate([rows[:0], *(rows[positions] for positions, _ in copies)])
    if copies:
        X = model.to_input(concatenate_tables([old.X, *(frame for _, frame in copies)]))
        targets = replace(old, X=np.zeros((len(old), 0))).take(sources)
        data = stack_datasets([old, Dataset(**vars(targets))], X)
        copy_rows = (len(old) + np.flatnonzero(np.isin(sources, split.test)) for split in splits)
        splits = [
            Split(split.train, np.concatenate([split.test, extra]))
            for split, extra in zip(splits, copy_rows, strict=True)
        ]
    results = model.predict_folds({model.factory.label: (data, splits)}, "old rows")
    if not results:
        convert_log_to_notes(model.log, has_successes=False)  # raises
    [predictions] = results.values()
    boundaries = np.cumsum([len(rows), *(len(positions) for positions, _ in copies)])[:-1]
    return list(map(predictions.take, np.split(np.arange(len(predictions)), boundaries)))


def _lose_values(tables: ShiftTables, lost: Sequence[LostValues]) -> pd.DataFrame:
    """Return the old table with values lost at the rates, and in the ranges, of the new one."""
    frame: pd.DataFrame = tables.old.X.copy(deep=False)
    for issue in lost:
        old, new = tables.old.X[issue.column], tables.new.X[issue.column]
        # Columns that are lost in the same new rows are lost in the same old rows.
        key = hash(tuple(np.flatnonzero(issue.find_rows(tables.new.X)).tolist()))
        draws = np.random.default_rng(derive_seed(tables.comparison.seed, key)).random(len(old))
        is_lost = draws < _estimate_loss_probabilities(old, new, issue)
        frame[issue.column] = old.astype(object if old.dtype.kind == "b" else old.dtype).mask(
            is_lost, np.nan if issue.marker is None else issue.marker
        )
    return frame


def _estimate_loss_probabilities(old: pd.Series, new: pd.Series, issue: LostValues) -> Floats:
    """Infer each old value's probability of loss from how much rarer its range has become."""
    pooled = pd.concat([old, new], ignore_index=True)
    is_intact = ~find_marked_rows(pooled, issue.marker)
    if (numbers := as_numbers(pooled.to_numpy())) is None:
        bins = factorize(pooled.to_numpy(object))[0]
    else:
        ranks = compute_ranks(np.where(is_intact, numbers, np.inf))
        bins = ranks * LOSS_PATTERN_BINS // max(is_intact.sum(), 1)
    before, after = (
        np.bincount(bins[part], is_intact[part], bins.max() + 1) / len(bins[part])
        for part in (slice(len(old)), slice(len(old), None))
    )
    # Unless the ranges differ significantly in their rate of loss, it is the same for all.
    residuals = (after - before * after.sum() / before.sum())[before > 0]
    variances = (before / len(old) * after.sum() ** 2 + before * after.sum() / len(new))[before > 0]
    chi_square = (residuals**2 / (variances + 1e-300)).sum()
    is_uniform = convert_chi_square(chi_square, len(residuals) - 1) < MIN_PATTERN_Z
    deficits = before.copy() if is_uniform else (before - after).clip(0)
    deficits *= (issue.new_fraction - issue.old_fraction) / deficits.sum()
    return np.asarray((deficits / np.maximum(before, 1e-12))[bins[: len(old)]])
