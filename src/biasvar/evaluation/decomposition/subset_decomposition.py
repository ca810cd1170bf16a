"""The decomposition of a table's error from fits to subsets of its rows."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT, build_split_notes
from biasvar.data.splitters.subset_splitter import FOLD_LEVEL, HALF_LEVEL, QUARTER_LEVEL
from biasvar.evaluation.baseline import compute_baseline, compute_baseline_losses
from biasvar.evaluation.decomposition.base import TableDecomposition
from biasvar.evaluation.decomposition.component_estimator import ComponentEstimator
from biasvar.evaluation.decomposition.drift_bias import build_drift_note, estimate_drift_fractions
from biasvar.evaluation.decomposition.extrapolation import ErrorAtSize
from biasvar.evaluation.decomposition.shared_fits import SharedFits
from biasvar.evaluation.decomposition.subset_notes import (
    build_reliability_notes,
    build_subsample_notes,
    build_time_series_note,
)
from biasvar.evaluation.full_fits import FullFits
from biasvar.evaluation.job_runner import name_stage
from biasvar.evaluation.noise.estimation import NoiseEstimate
from biasvar.evaluation.prediction_store import PredictionStore
from biasvar.evaluation.result_rows import build_components_row
from biasvar.evaluation.run_description import describe_table_run
from biasvar.evaluation.scoring.metric_evaluation import (
    MetricScores,
    evaluate_metrics,
    find_refitting_metrics,
    select_by_metric,
)
from biasvar.evaluation.scoring.metric_set import NO_METRICS, MetricSet
from biasvar.evaluation.selection_score import build_selection_score
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.evaluation.table_notes import collect_input_notes
from biasvar.metrics.stats.intervals import ErrorComponents
from biasvar.metrics.stats.one_standard_error import Choice, choose_candidate
from biasvar.metrics.stats.pairing import estimate_excess_errors
from biasvar.models.builtin import BLEND
from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.rows import ComponentsRow, Forecast, LearningCurveRow
from biasvar.utils.errors import Note, format_list
from biasvar.utils.timing.deadline import NO_DEADLINE, Deadline

# In ascending order of size.
CURVE_LEVELS = (QUARTER_LEVEL, HALF_LEVEL, FOLD_LEVEL)


@dataclass(frozen=True, eq=False)
class SubsetDecomposition(TableDecomposition):
    """Variance is measured between fits to disjoint subsets, and bias² is the remainder."""

    fits: SharedFits
    estimator: ComponentEstimator
    metrics: MetricSet = NO_METRICS
    metric_scores: Mapping[str, MetricScores] = field(default_factory=dict)
    metric_notes: Sequence[Note] = ()

    @classmethod
    def from_fits(cls, comparison: TableComparison, fits: SharedFits) -> SubsetDecomposition:
        return cls(comparison, fits, ComponentEstimator.from_fits(fits, fits.scores))

    def with_metrics(
        self, metrics: MetricSet, stage: str, deadline: Deadline = NO_DEADLINE
    ) -> SubsetDecomposition:
        """Return the decomposition with `metrics` measured on the first repeat of the folds."""
        if not metrics.metrics:
            return self
        folds = replace(self.fits.folds, splits=self.fits.folds.splits[:DEFAULT_FOLD_COUNT])
        out_of_fold = {
            label: scores.out_of_fold.select_first_repeat()
            for label, scores in self.fits.scores.items()
        }
        candidates, data = self.comparison.candidates, self.fits.data
        # Refitting every candidate takes about as long as the call has so far.
        can_refit = not deadline.reductions and deadline.allows(deadline.elapsed_seconds)
        if not can_refit and (
            skipped := find_refitting_metrics(metrics, candidates, data, folds, out_of_fold)
        ):
            names = format_list(metric.name for metric in skipped)
            deadline.record_reduction(f"It skipped {names}, for lack of time to refit.")
            metrics = metrics.drop_metrics(skipped)
        metric_scores, notes = evaluate_metrics(
            metrics, candidates, data, folds, name_stage(f"{stage}-metrics", deadline), out_of_fold
        )
        return replace(self, metrics=metrics, metric_scores=metric_scores, metric_notes=notes)

    @property
    def components(self) -> dict[str, ErrorComponents]:
        return self.estimator.components

    @property
    def at_full_size(self) -> dict[str, ErrorAtSize]:
        return self.estimator.at_full_size

    @property
    def noise(self) -> NoiseEstimate:
        return self.estimator.noise

    @property
    def is_time_series(self) -> bool:
        return self.estimator.is_time_series

    @property
    def full_fits(self) -> FullFits | None:
        return FullFits.from_comparison_if_plottable(self.comparison)

    @cached_property
    def baseline(self) -> float:
        """The error of the best constant. After a deadline, only on the rows that were tested."""
        fits = self.fits
        if fits.splitter.untruncated is None:
            return self.comparison.baseline
        if self.is_time_series:
            return compute_baseline(fits.data, fits.loss, fits.folds)
        rows = fits.splitter.test_indices
        return float(
            fits.compute_means(rows, compute_baseline_losses(fits.data, fits.loss, rows)).mean
        )

    @cached_property
    def drift_fractions(self) -> dict[str, float]:
        """The fraction of the error due to drift, for each candidate that lags behind it."""
        return estimate_drift_fractions(self.fits, self.estimator)

    def decompose_blend(self) -> ComponentEstimator | None:
        """Decompose the reference blend's error, if it is comparable with the candidates'."""
        scores = self.fits.get_comparable_blend_scores()
        return None if scores is None else ComponentEstimator.from_fits(self.fits, {BLEND: scores})

    def select_best(self) -> Choice:
        selection_scores = {
            label: build_selection_score(
                self.comparison.candidates,
                self.fits.data,
                label,
                error=self.components[label].error.value,
                standard_error=float(scores.error_standard_errors[FOLD_LEVEL]),
                paired=scores.paired,
                holds_out_design_points=self.fits.folds.holds_out_design_points,
            )
            for label, scores in self.fits.scores.items()
        }
        if metric := self.metrics.selection_metric:
            return select_by_metric(self.metric_scores, metric, selection_scores)
        return choose_candidate(selection_scores, self.comparison.baseline)

    def forecast(self, label: str) -> Iterator[Forecast]:
        return self.estimator.forecast(label)

    def build_curve(
        self, label: str, subset_levels: Iterable[int] = CURVE_LEVELS
    ) -> Iterator[LearningCurveRow]:
        """Yield a row for each of `subset_levels` at which the candidate could be fitted."""
        candidate, scores = self.comparison.candidates[label], self.fits.scores[label]
        train_errors = self.fits.level_train_errors.get(label)
        for level in subset_levels:
            if not math.isnan(scores.errors[level]):
                components = self.estimator.estimate_at_level(label, level)
                row = build_components_row(candidate, scores.sizes[level], components)
                yield row.to_learning_curve_row(
                    None if train_errors is None else train_errors[level]
                )

    def build_predictions(self) -> PredictionStore:
        out_of_fold = {label: scores.out_of_fold for label, scores in self.fits.scores.items()}
        variances = {label: self.components[label].variance.value for label in out_of_fold}
        return PredictionStore.from_comparison(
            self.comparison, out_of_fold, self.fits.predict_all_rows, variances
        )

    def build_record(self, entry_point: str) -> DecompositionRecord:
        fits = self.fits
        run = describe_table_run(self.comparison, entry_point, fits.folds.description, fits.log)
        return DecompositionRecord(
            loss=fits.loss.name,
            rows=tuple(self._build_rows()),
            notes=tuple(self._build_notes()),
            run=self.metrics.annotate_run(run, fits.data),
            baseline=self.baseline,
            noise_source=fits.noise_source,
        )

    def _build_rows(self) -> Iterator[ComponentsRow]:
        errors = {label: components.error.value for label, components in self.components.items()}
        paired = {label: scores.paired for label, scores in self.fits.scores.items()}
        excess_errors = estimate_excess_errors(errors, paired)
        is_classification = self.fits.data.labels is not None
        for label, scores in self.fits.scores.items():
            row = build_components_row(
                self.comparison.candidates[label],
                self.estimator.n_train,
                self.components[label],
                accuracy=1 - scores.misclassification_rate if is_classification else None,
            )
            metric_estimates = self.metric_scores.get(label, MetricScores()).estimates
            yield row.with_estimates({"excess": excess_errors[label], **metric_estimates})

    def _build_notes(self) -> Iterator[Note]:
        fits = self.fits
        original = self.comparison.original
        # The note on a time limit's sample replaces that on the default models' larger one.
        is_sampled = self.comparison.is_sample
        yield from (
            note
            for note in collect_input_notes(original)
            if not is_sampled or note.code != "subsample"
        )
        yield from build_split_notes(fits.data, fits.folds)
        yield from fits.notes
        yield from build_reliability_notes(self.estimator)
        if fits.drift and self.drift_fractions:
            target_name = self.comparison.table.target_name
            yield build_drift_note(fits.drift, self.drift_fractions, fits.data, target_name)
        if self.is_time_series:
            yield build_time_series_note(
                is_drifting=fits.drift is not None, has_drift_bias=bool(self.drift_fractions)
            )
        yield from self.metric_notes
        yield from build_subsample_notes(fits.splitter)
