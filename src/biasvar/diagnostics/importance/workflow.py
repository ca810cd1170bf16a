"""Adding the importance of the features, and the advice that follows from it, to a diagnosis."""

from dataclasses import replace

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import get_column_names, is_sparse
from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT, build_default_splitter
from biasvar.data.splitters.splits import Split
from biasvar.diagnostics.advice.feature_rules import build_feature_advice
from biasvar.diagnostics.importance.dropping import evaluate_dropping, select_unneeded_features
from biasvar.diagnostics.importance.estimation import MAX_ROWS, MAX_VALUES, ImportanceEstimator
from biasvar.diagnostics.stages import record_skipped_remedies
from biasvar.evaluation.decomposition.base import TableDecomposition
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.findings_record import BaselineGain
from biasvar.results.importance_record import FeatureImportance
from biasvar.utils.timing.deadline import Deadline
lazy from biasvar.models.blend.screening import select_densest_columns

MAX_FEATURES = 1000
# With fewer rows, a training fold is too small for the surrogate.
MIN_ROWS = 12
# About the surrogate's time on a slow core.
FIXED_SECONDS, SECONDS_PER_VALUE = 0.05, 1e-5
# The refit takes at most about this fraction of the time of the earlier stages, unless reduced.
REFIT_TIME_FRACTION = 0.15


def reserve_importance_time(comparison: TableComparison, deadline: Deadline) -> Deadline:
    """Return the deadline of the stages before `add_importance`."""
    if not deadline.is_finite:
        return deadline
    seconds = _estimate_seconds(comparison)
    return deadline.reserve_seconds(1.5 * seconds if deadline.allows(4 * seconds) else 0.0)


def add_importance(
    record: DiagnosisRecord,
    decomposition: TableDecomposition,
    predictions: PredictionSet,
    with_remedies: bool,
    stage: str,
    deadline: Deadline,
) -> DiagnosisRecord:
    """Return `record` with the importance for its best candidate, which made `predictions`."""
    comparison = decomposition.comparison
    profiles = _select_features(comparison)
    if not profiles or record.is_exact(record.row(record.best)):
        return record
    if len(profiles) == 1:
        [profile] = profiles.values()
        return replace(record, importance=(_convert_baseline_gain(profile.name, record.gain),))
    if len(comparison.data) < MIN_ROWS:
        return record
    if not deadline.allows(_estimate_seconds(comparison)):
        deadline.record_reduction("The importance of the features was not estimated.")
        return record
    entries = ImportanceEstimator(
        comparison.data,
        profiles,
        predictions.select_first_repeat(),
        comparison.loss,
        _select_splits(decomposition),
        comparison.seed,
    ).estimate()
    record = replace(record, importance=entries)
    unneeded = set(select_unneeded_features(entries)) if with_remedies else set()
    names = {index: one.name for index, one in profiles.items() if one.name in unneeded}
    has_used_feature = any(profiles[index].is_used_by_builtin for index in names)
    if has_used_feature and isinstance(decomposition, SubsetDecomposition):
        seconds = REFIT_TIME_FRACTION * deadline.elapsed_seconds
        if not deadline.reductions and deadline.allows(seconds):
            dropped = evaluate_dropping(decomposition, record.best, names, f"{stage}-drop")
            record = replace(record, without_features=dropped)
        else:
            record_skipped_remedies(1, deadline)
    return replace(record, advice=(*record.advice, *build_feature_advice(record)))


def _select_features(comparison: TableComparison) -> dict[int, ColumnProfile]:
    """Return the profiles of the features to measure, by index. Distances are no features."""
    X = comparison.data.X
    is_pairwise = any(grid.requirements.is_pairwise for grid in comparison.candidates.grids)
    if is_pairwise or len(X.shape) > 2:
        return {}
    if is_sparse(X):
        names, row_count = get_column_names(X), X.shape[0]
        return {
            index: ColumnProfile(names[index], "number", row_count, 0, row_count)
            for index in select_densest_columns(X).tolist()
        }
    profiles = comparison.table.get_profiles()
    return dict(enumerate(profiles)) if len(profiles) <= MAX_FEATURES else {}


def _estimate_seconds(comparison: TableComparison) -> float:
    feature_count = len(_select_features(comparison))
    if feature_count < 2:
        return 0.0
    value_count = min(min(len(comparison.data), MAX_ROWS) * feature_count, MAX_VALUES)
    return FIXED_SECONDS + SECONDS_PER_VALUE * value_count


def _convert_baseline_gain(name: str, gain: BaselineGain) -> FeatureImportance:
    """Without its only feature, a model is a constant, whose error is already measured."""
    gains = gain.gain, gain.gain_low, gain.gain_high
    rise, low, high = (value / max(1 - value, 1e-12) for value in gains)
    return FeatureImportance(name, rise, low, high)


def _select_splits(decomposition: TableDecomposition) -> tuple[Split, ...]:
    """Return the first repeat of the candidate's folds, or new ones for a small design."""
    if not isinstance(decomposition, SubsetDecomposition):
        data, seed = decomposition.comparison.data, decomposition.comparison.seed
        fold_count = min(DEFAULT_FOLD_COUNT, data.n_levels or data.n_groups)
        return build_default_splitter(data, fold_count, seed).splits
    splitter = decomposition.fits.splitter
    return splitter.folds.splits[: DEFAULT_FOLD_COUNT if splitter.is_cyclic else None]
