"""Cross-validating the candidates on a table, and selecting among them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.fold_splitter import build_split_notes, resolve_splitter
from biasvar.evaluation.baseline import compute_baseline
from biasvar.evaluation.fold_runner import Splitter, score_folds
from biasvar.evaluation.full_fits import FullFits
from biasvar.evaluation.outcomes import convert_log_to_notes
from biasvar.evaluation.prediction_store import PredictionStore
from biasvar.evaluation.result_rows import serialize_params, serialize_value
from biasvar.evaluation.retention import (
    build_default_retention,
    build_full_retention,
    limit_retention,
)
from biasvar.evaluation.run_description import describe_table_run
from biasvar.evaluation.scoring.metric_evaluation import (
    MetricScores,
    evaluate_metrics,
    select_by_metric,
)
from biasvar.evaluation.scoring.metric_set import NO_METRICS, MetricSet
from biasvar.evaluation.selection_score import build_selection_score
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.evaluation.table_notes import collect_input_notes
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.execution.job import FIRST_STAGE
from biasvar.fitting.jobs.fold_accumulator import FoldScores
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses, RowRetention
from biasvar.metrics.stats.intervals import Estimate, compute_error_interval
from biasvar.metrics.stats.one_standard_error import Choice, choose_candidate
from biasvar.metrics.stats.pairing import estimate_excess_errors
from biasvar.models.curves.inference.lack_of_fit import LackOfFit
from biasvar.results.rows import ValidationRow
from biasvar.results.validation_record import ValidationRecord
from biasvar.utils.errors import Note

MAX_SMALL_TABLE_ROWS = 60


@dataclass(frozen=True, eq=False)
class CrossValidationResults:
    comparison: TableComparison
    splitter: Splitter
    # By label, of the candidates that never failed.
    scores: dict[str, FoldScores]
    log: BlockLog
    notes: list[Note]
    metrics: MetricSet
    metric_scores: dict[str, MetricScores]

    @classmethod
    def compute(
        cls,
        comparison: TableComparison,
        cv: object,
        stage: str = FIRST_STAGE,
        retention: RowRetention | None = None,
        metrics: MetricSet = NO_METRICS,
    ) -> CrossValidationResults:
        """Cross-validate the candidates.

        By default, what a result needs is retained. `metrics` override `retention`, as they need
        every row's predictions.
        """
        data, candidates = comparison.data, comparison.candidates
        splitter = resolve_splitter(cv, data, comparison.seed)
        if metrics.metrics:
            retention = build_full_retention(candidates, len(data))
        elif retention is None:
            retention = build_default_retention(candidates, len(data), splitter.n_predictions)
        retention = limit_retention(retention, candidates)

        log = BlockLog()
        scores = score_folds(candidates, data, splitter, stage, retention, log)
        scores = candidates.sort_by_candidate(scores)
        notes = [*_build_cv_notes(data, cv), *build_split_notes(data, splitter)]
        if metrics.metrics:
            notes += _build_subsample_notes(retention)
        notes += convert_log_to_notes(log, bool(scores))

        out_of_fold = {label: fold_scores.out_of_fold for label, fold_scores in scores.items()}
        metric_scores, metric_notes = evaluate_metrics(
            metrics, candidates, data, splitter, stage, out_of_fold
        )
        return cls(comparison, splitter, scores, log, notes + metric_notes, metrics, metric_scores)

    @cached_property
    def baseline(self) -> float:
        return compute_baseline(self.comparison.data, self.comparison.loss, self.splitter)

    @cached_property
    def full_fits(self) -> FullFits:
        return FullFits.from_comparison(self.comparison)

    @cached_property
    def lack_of_fit(self) -> dict[str, LackOfFit]:
        """Each curve's lack-of-fit test, on a design or a small table, where refits are cheap."""
        data = self.comparison.data
        if data.replicate_ids is None and len(data) > MAX_SMALL_TABLE_ROWS:
            return {}
        tests = ((label, self.full_fits.compute_lack_of_fit(label)) for label in self.scores)
        return {label: test for label, test in tests if test}

    @cached_property
    def predictions(self) -> PredictionStore:
        out_of_fold = {label: scores.out_of_fold for label, scores in self.scores.items()}
        are_retained = all(
            losses.predictions is not None
            and len(losses.row_indices) == self.splitter.n_predictions
            for losses in out_of_fold.values()
        )
        refit = None if are_retained else partial(_predict_all_rows, self.comparison, self.splitter)
        return PredictionStore.from_comparison(self.comparison, out_of_fold, refit)

    def select_best(self) -> Choice:
        """Select the simplest candidate that ties with the best, by the loss or the metric."""
        loss_scores = {
            label: build_selection_score(
                self.comparison.candidates,
                self.comparison.data,
                label,
                error=scores.error,
                standard_error=scores.standard_error,
                paired=scores.paired,
                holds_out_design_points=self.splitter.holds_out_design_points,
            )
            for label, scores in self.scores.items()
        }
        if (metric := self.metrics.selection_metric) is not None:
            return select_by_metric(self.metric_scores, metric, loss_scores)
        return self._resolve_lack_of_fit(choose_candidate(loss_scores, self.baseline))

    def build_record(self, entry_point: str) -> ValidationRecord:
        comparison = self.comparison
        run = describe_table_run(comparison, entry_point, self.splitter.description, self.log)
        return ValidationRecord(
            loss=comparison.loss.name,
            rows=tuple(self._build_rows()),
            notes=(*collect_input_notes(comparison), *self.notes),
            run=self.metrics.annotate_run(run, comparison.data),
            baseline=self.baseline,
        )

    def _resolve_lack_of_fit(self, choice: Choice) -> Choice:
        """Replace the best curve by the simplest tied one that corrects its lack of fit."""
        tests = self.lack_of_fit
        if (best_test := tests.get(choice.best)) is None:
            return choice
        tested = (label for label in choice.tied if label in tests)
        adequate = [label for label in tested if tests[label].has_better_fit(best_test)]
        if not adequate:
            return choice
        best = min(adequate, key=lambda label: (-tests[label].df, self.scores[label].error))
        return replace(choice, best=best)

    def _build_rows(self) -> Iterator[ValidationRow]:
        errors = {label: scores.error for label, scores in self.scores.items()}
        paired = {label: scores.paired for label, scores in self.scores.items()}
        excess_errors = estimate_excess_errors(errors, paired)
        for label, scores in self.scores.items():
            candidate = self.comparison.candidates[label]
            row = ValidationRow(
                label,
                serialize_value(candidate.value),
                round(self.splitter.n_train),
                *_estimate_error(scores, self.comparison.loss.misclassification_cost),
                scores.train_error,
                scores.accuracy,
                serialize_params(candidate),
                *excess_errors[label],
            )
            if test := self.lack_of_fit.get(label):
                row = row.with_values(lack_of_fit_p=test.p_value)
            yield row.with_estimates(self.metric_scores[label].estimates)


def _estimate_error(scores: FoldScores, misclassification_cost: float) -> Estimate:
    overfit_fraction = 1 - scores.train_error / scores.error if scores.error > 0 else 0.0
    return compute_error_interval(
        scores.error,
        scores.standard_error,
        scores.effective_count,
        overfit_fraction,
        misclassification_cost,
    )


def _predict_all_rows(
    comparison: TableComparison, splitter: Splitter, label: str
) -> OutOfFoldLosses:
    """Cross-validate one candidate again, and retain every row's predictions."""
    candidates = comparison.select_candidate(label).candidates
    retention = RowRetention.from_row_count(len(comparison.data))
    log = BlockLog()
    scores = score_folds(candidates, comparison.data, splitter, FIRST_STAGE, retention, log)
    convert_log_to_notes(log, bool(scores))  # raises if the candidate failed
    return scores[label].out_of_fold


def _build_cv_notes(data: Dataset, cv: object) -> list[Note]:
    """Note where the user's `cv` may not treat groups, duplicates or time as the default does."""
    if isinstance(cv, str) and data.groups is not None:
        return [Note("splitting", "With groups, leave-one-out leaves out one group at a time.")]
    if cv is None or hasattr(cv, "__index__") or (data.group_ids is None and data.time is None):
        return []
    if data.time is not None:
        structure = "time order"
    else:
        structure = "duplicate rows" if data.groups is None else "groups"
    message = (
        f"The splits are used as given, whether or not they respect the {structure}. cv=5 does."
    )
    return [Note("splitting", message)]


def _build_subsample_notes(retention: RowRetention) -> list[Note]:
    if retention.row_mask is None or retention.row_mask.all():
        return []
    message = f"The metrics are measured on {retention.row_mask.sum():,} evenly spaced rows."
    return [Note("subsample", message)]
