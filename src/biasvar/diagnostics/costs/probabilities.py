"""Out-of-fold probabilities under the 0-1 loss, whose fits retain only the predicted classes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT
from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.search.calibration import propose_calibration
from biasvar.diagnostics.stages import record_skipped_remedies
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.evaluation.fold_runner import score_folds
from biasvar.evaluation.job_runner import name_stage
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses, RowRetention
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.utils.timing.deadline import Deadline

CALIBRATION_CLAUSE = "calibrate its scores as probabilities"


@dataclass(frozen=True, eq=False)
class ProbabilitySource:
    decomposition: SubsetDecomposition
    best: str
    stage: str
    deadline: Deadline

    def add_probabilities(self, remedy: Remedy) -> Remedy | None:
        """Return `remedy` with probabilities in its predictions, or None if it can give none.

        A model without `predict_proba` is wrapped in a calibrator of its decision function.
        """
        fits = self.decomposition.fits
        is_in_blend = remedy.is_blend or self.best in fits.reference_names
        if fits.output_spec.probabilities or is_in_blend:
            return remedy
        if remedy.recipe and not (remedy.recipe.change_count or remedy.is_rule_only):
            return None  # it is the candidate, which the rule alone covers
        grid = self.decomposition.comparison.candidates.extract_grid(self.best)
        if not grid.has_predict_proba(0):
            change = propose_calibration(fits.data, remedy.out_of_fold.get_predictions())
            if not (
                change and remedy.recipe and hasattr(remedy.build_model(), "decision_function")
            ):
                return None
            action = ", and ".join(filter(None, [remedy.action, CALIBRATION_CLAUSE]))
            remedy = replace(remedy, action=action, recipe=remedy.recipe.with_change(change))
        changes = remedy.recipe.changes if remedy.recipe else ()
        fit_count = DEFAULT_FOLD_COUNT * math.prod(max(one.relative_cost, 1.0) for one in changes)
        if not self.deadline.allows(fit_count * fits.fit_seconds):
            record_skipped_remedies(1, self.deadline)
            return None
        predictions = self._cross_validate(remedy.build_model() if remedy.recipe else grid, remedy)
        if predictions is None:
            return None
        out_of_fold = OutOfFoldLosses.from_predictions(predictions, fits.loss)
        return replace(remedy, out_of_fold=out_of_fold, recipe_predictions=None)

    def _cross_validate(self, model: object, remedy: Remedy) -> PredictionSet | None:
        comparison, folds = self.decomposition.comparison, self.decomposition.fits.folds
        comparison = comparison.with_models(model)
        name = "candidate" if remedy.is_rule_only else "recipe"
        scores = score_folds(
            comparison.candidates.with_scores(),
            comparison.data,
            replace(folds, splits=folds.splits[:DEFAULT_FOLD_COUNT]),
            name_stage(f"{self.stage}-probabilities-{name}", self.deadline),
            RowRetention.from_row_count(len(comparison.data)),
            BlockLog(),
        )
        for fold_scores in scores.values():
            predictions = fold_scores.out_of_fold.get_predictions()
            if predictions.y_score is not None and np.isfinite(predictions.y_score).all():
                return replace(predictions, y_proba=predictions.y_score)
        return None
