"""The remedy of training on recent rows only, evaluated on the folds of a drifting series."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.data.splitters.splits import FoldSplitter, Partition, Split, concatenate_rows
from biasvar.data.splitters.time_series import select_recent_rows
from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.ranking import RankedRemedy, RemedyRanker, is_likely
from biasvar.diagnostics.stages import record_skipped_remedies
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.evaluation.fold_runner import score_folds
from biasvar.evaluation.job_runner import name_stage
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses, RowRetention
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.models.builtin import BLEND
from biasvar.results.advice_record import RecentWindow
from biasvar.results.breakdown_records import convert_times
from biasvar.utils.arrays import Array
from biasvar.utils.timing.deadline import Deadline

WINDOW_CODE = "recent_window"
# Fractions of the table. The first is one fold. If it helps, the short one is tried, else the long.
FIRST_WINDOW, SHORT_WINDOW, LONG_WINDOW = 1 / 6, 1 / 18, 1 / 3
MIN_WINDOW_ROWS = 15
# The time of one window's fits is at most about this fraction of that of the decomposition.
WINDOW_TIME_FRACTION = 0.12


def estimate_window_seconds(decomposition: SubsetDecomposition, deadline: Deadline) -> float:
    """Estimate the time to evaluate one window. It is 0 without a deadline or without a drift."""
    if decomposition.fits.drift is None or not deadline.is_finite:
        return 0.0
    return WINDOW_TIME_FRACTION * deadline.elapsed_seconds


@dataclass(frozen=True, eq=False)
class WindowSearch:
    decomposition: SubsetDecomposition
    best: str
    ranker: RemedyRanker
    stage: str
    deadline: Deadline
    window_seconds: float

    def add_windows(self, remedies: list[Remedy]) -> list[Remedy]:
        """Return `remedies` with a window for the user's model, and for the blend if it leads."""
        grid, _ = self.decomposition.comparison.candidates.locate(self.best)
        if self.decomposition.fits.drift is None or grid.requirements.is_pairwise:
            return remedies
        own = (entry.remedy for entry in self._rank_improvements(remedies))
        remedies = self._add_window(remedies, next((r for r in own if not r.is_blend), None))
        if (ranked := self._rank_improvements(remedies)) and ranked[0].remedy.is_blend:
            return self._add_window(remedies, ranked[0].remedy)
        return remedies

    def _rank_improvements(self, remedies: list[Remedy]) -> list[RankedRemedy]:
        ranked = self.ranker.rank_remedies([remedy for remedy in remedies if not remedy.is_step])
        return [entry for entry in ranked if entry.is_improvement]

    def _add_window(self, remedies: list[Remedy], base: Remedy | None) -> list[Remedy]:
        """Add a window to `base`, or to the candidate if that is None. A failure is omitted."""
        if (first := self._evaluate(base, FIRST_WINDOW)) is None:
            return remedies
        second = self._evaluate(base, SHORT_WINDOW if first.merit.value > 0 else LONG_WINDOW)
        best = max(filter(None, [first, second]), key=lambda entry: entry.merit.value)
        step = best.remedy
        if self._is_better_in_last_fold(step):
            if base is None:
                return [*remedies, replace(step, reference=None)]
            combined = _combine_remedies(base, step, self.ranker)
            if is_likely(best.merit) and self.ranker.compare(combined).is_improvement:
                return [combined if remedy is base else remedy for remedy in remedies]
        # The user's own model has already reported on the window.
        return remedies if base and base.is_blend else [*remedies, step]

    def _is_better_in_last_fold(self, step: Remedy) -> bool:
        """A gain that has already ended does not carry over to new rows."""
        assert step.reference is not None
        rows, losses, reference_losses = step.out_of_fold.align_losses(step.reference)
        fits = self.decomposition.fits
        masks = (np.isin(rows, split.test) for split in reversed(fits.folds.splits))
        mask = next(mask for mask in masks if mask.any())
        return bool(fits.compute_means(rows[mask], (losses - reference_losses)[mask]).mean < 0)

    def _evaluate(self, base: Remedy | None, fraction: float) -> RankedRemedy | None:
        """Compare `base` on a window of `fraction` of the table with `base` on all earlier rows."""
        decomposition, deadline = self.decomposition, self.deadline
        fits = decomposition.fits
        assert fits.data.time is not None
        if fraction * len(fits.data) < MIN_WINDOW_ROWS:
            return None
        if base and base.decision_weights and not fits.output_spec.probabilities:
            return None  # the folds would return no probabilities to weight
        changes = base.recipe.changes if base and base.recipe else ()
        relative_cost = math.prod(max(change.relative_cost, 1.0) for change in changes)
        if deadline.is_finite and not deadline.allows(relative_cost * self.window_seconds):
            record_skipped_remedies(1, deadline)
            return None
        comparison, folds = self._build_comparison(base)
        if not (folds := _restrict_folds(folds, fits.data.time, fraction)).splits:
            return None
        candidates = decomposition.metrics.prepare_candidates(comparison.candidates)
        name = "blend" if base and base.is_blend else "own"
        scores = score_folds(
            candidates,
            comparison.data,
            folds,
            name_stage(f"{self.stage}-window-{name}-{round(1 / fraction)}", deadline),
            RowRetention.from_row_count(len(comparison.data)),
            BlockLog(),
        )
        if not scores:
            return None
        [out_of_fold] = (_apply_decision_weights(s.out_of_fold, base) for s in scores.values())
        reference = base.out_of_fold if base else self.ranker.original
        window = self._describe_window(fraction)
        step = Remedy(
            WINDOW_CODE,
            f"Train on the latest {window.rows:,} rows only",
            _add_unchanged_rows(out_of_fold, reference, folds),
            detail=(
                f" Here those are the rows with a time of {window.start} or later. "
                "Move this window forward at each refit."
            ),
            reference=reference,
            window=window,
        )
        return self.ranker.compare(step)

    def _build_comparison(self, base: Remedy | None) -> tuple[TableComparison, FoldSplitter]:
        """Return the model as the only candidate, and the folds that it was scored on."""
        comparison, fits = self.decomposition.comparison, self.decomposition.fits
        model: Any = base.build_model() if base else comparison.candidates.extract_grid(self.best)
        is_blend = base.is_blend if base else fits.reference_names.get(self.best) == BLEND
        uses_ensemble = is_blend or (base is None and self.best in fits.reference_names)
        if not uses_ensemble or fits.reference_ensemble is None:
            return comparison.with_models(model), fits.folds
        if is_blend:
            model = fits.reference_ensemble.build_blend()
            data, _ = comparison.table.restore_text_columns(comparison.data)
            comparison = replace(comparison, data=data)
        return comparison.with_models(model), fits.reference_ensemble.splitter.folds

    def _describe_window(self, fraction: float) -> RecentWindow:
        """Describe the window of the returned model, which is not fitted to a reduced sample."""
        comparison = self.decomposition.comparison.original
        time, all_times = comparison.data.time, comparison.table.data.time
        assert time is not None
        assert all_times is not None
        start = time[select_recent_rows(time, np.arange(len(time)), fraction)].min(keepdims=True)
        return RecentWindow(int(np.sum(all_times >= start)), convert_times(start)[0], fraction)


def _restrict_folds(folds: FoldSplitter, time: Array, fraction: float) -> FoldSplitter:
    """Return the folds with training rows before the window, without those rows."""
    splits = []
    for split in folds.splits:
        train = concatenate_rows(split.train)
        if len(recent := select_recent_rows(time, train, fraction)) < len(train):
            splits.append(Split((Partition(recent),), split.test))
    return replace(folds, splits=tuple(splits))


def _add_unchanged_rows(
    windowed: OutOfFoldLosses, reference: OutOfFoldLosses, folds: FoldSplitter
) -> OutOfFoldLosses:
    """Complete `windowed`, which covers `folds`, with the predictions of the other folds."""
    changed_rows = folds.test_indices
    is_unchanged = ~np.isin(reference.row_indices, changed_rows)
    new, old = windowed.get_predictions(), reference.get_predictions().take(is_unchanged)
    # Only the fields that both sets have can be joined.
    absent: dict[str, Any] = {
        name: None for name in ("y_proba", "y_score", "fold_ids") if getattr(old, name) is None
    }
    predictions = PredictionSet.concatenate([replace(new, **absent), old])
    losses = np.concatenate([windowed.losses, reference.losses[is_unchanged]])
    return OutOfFoldLosses(predictions.row_indices, losses, predictions)


def _combine_remedies(base: Remedy, step: Remedy, ranker: RemedyRanker) -> Remedy:
    """Return `base` with the window of `step`, under the code of whichever gains more."""
    combined = replace(
        base,
        action=f"{base.action}, and {step.action[0].lower()}{step.action[1:]}",
        out_of_fold=step.out_of_fold,
        detail=step.detail + base.detail,
        window=step.window,
    )
    is_window_larger = ranker.compare(combined).merit.value > 2 * ranker.compare(base).merit.value
    return replace(combined, code=WINDOW_CODE) if is_window_larger else combined


def _apply_decision_weights(out_of_fold: OutOfFoldLosses, base: Remedy | None) -> OutOfFoldLosses:
    if base is None or not base.decision_weights:
        return out_of_fold
    predictions = out_of_fold.get_predictions()
    assert predictions.labels is not None
    weights = [base.decision_weights.get(label, 1.0) for label in predictions.labels.tolist()]
    y_pred = (predictions.response * weights).argmax(axis=1)
    return replace(out_of_fold, predictions=replace(predictions, y_pred=y_pred))
