"""The findings from a decomposition by subsets: error analysis, remedies, verdict and advice."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from biasvar.data.splitters.subset_splitter import FOLD_LEVEL
from biasvar.diagnostics.advice import messages
from biasvar.diagnostics.advice.context import AdviceContext, ModelForecast
from biasvar.diagnostics.advice.ordering import build_advice, list_unhelpful
from biasvar.diagnostics.baseline_gain import compute_baseline_gain
from biasvar.diagnostics.candidate_errors import analyze_candidate_errors
from biasvar.diagnostics.costs.cost_matrix import CostMatrix
from biasvar.diagnostics.error_analysis.analysis import ErrorAnalysis
from biasvar.diagnostics.findings import Findings
from biasvar.diagnostics.model_choice import build_final_fits
from biasvar.diagnostics.remedies.ranking import RankedRemedy, RemedyRanker
from biasvar.diagnostics.remedies.recent_window import (
    WINDOW_CODE,
    WindowSearch,
    estimate_window_seconds,
)
from biasvar.diagnostics.stages import ANALYZING, EVALUATING_REMEDIES, SKIPPED_REMEDIES
from biasvar.diagnostics.time_series.findings import (
    compare_naive_forecasts,
    estimate_drift,
    list_drifting_features,
)
from biasvar.diagnostics.verdict import Verdict, judge_blend, judge_remedies
from biasvar.evaluation.decomposition.shared_fits import SharedFits
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.models.builtin import BLEND, is_blend
from biasvar.models.compute_budget import DEFAULT_BUDGET
from biasvar.results.breakdown_records import find_better_forecast
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.utils.timing.cost_curve import run_on_affordable_rows
from biasvar.utils.timing.deadline import Deadline
lazy from biasvar.diagnostics.costs.ranking import CostRanker
lazy from biasvar.diagnostics.remedies.evaluation import evaluate_blend, evaluate_remedies
lazy from biasvar.diagnostics.remedies.search.calibration import cross_fit_calibration

# If drift is more of the error than this, patterns in the residuals are not reported: they are
# visible only in hindsight, and the earlier rows could not have shown them.
MAX_PATTERN_DRIFT_FRACTION = 0.5
# The error analysis gets this fraction of the time that it shares with the remedies.
ANALYSIS_FRACTION = 0.5
# Its smallest sample, and about the time for that.
MIN_ANALYSIS_ROWS, MIN_ANALYSIS_SECONDS_PER_COLUMN = 300, 0.001
# With fewer rows, that no model beats the blend says little.
MIN_BLEND_VERDICT_ROWS = 60


def collect_subset_findings(
    decomposition: SubsetDecomposition,
    best: str,
    with_remedies: bool,
    stage: str,
    deadline: Deadline,
    costs: CostMatrix | None = None,
) -> Findings:
    """Diagnose the candidate `best`. `stage` names the remedies' fits in a checkpoint."""
    comparison = decomposition.comparison
    components = decomposition.components[best]
    baseline_gain = compute_baseline_gain(decomposition, best)
    fits = decomposition.fits
    ranker = RemedyRanker(
        fits.scores[best].out_of_fold,
        fits.compute_means,
        decomposition.metrics,
        fits.output_spec.probabilities,
    )
    cost_ranker = costs and CostRanker(decomposition, best, costs, ranker)
    if components.error.value <= DiagnosisRecord.EXACT_FIT_TOLERANCE * comparison.baseline:
        by_cost = cost_ranker and cost_ranker.rank_remedies([], stage, deadline)
        return Findings(
            verdict=Verdict("unclear"),
            advice=[messages.CHECK_LEAKAGE],
            baseline_gain=baseline_gain,
            final_fit=build_final_fits(comparison, fits, best, by_cost.remedies if by_cost else ())[
                0
            ],
            costs=by_cost.summary if by_cost else None,
            threshold=by_cost.threshold if by_cost else None,
        )
    meter = comparison.candidates.options.meter
    meter.start_stage(*ANALYZING)
    # The built-in models in the blend have no remedies that need fits.
    needs_refits = with_remedies and best not in decomposition.fits.reference_names
    analysis_deadline = deadline.take_fraction(ANALYSIS_FRACTION if needs_refits else 1.0)
    error_analysis = _analyze_errors(decomposition, best, analysis_deadline)
    naive = compare_naive_forecasts(decomposition, best)
    if with_remedies:
        meter.start_stage(*EVALUATING_REMEDIES)
        window_seconds = estimate_window_seconds(decomposition, deadline)
        # Against a drift, a window gains more than the search, which must leave it some time.
        reserved_seconds = min(2 * window_seconds, deadline.remaining_seconds / 2)
        missed, search_deadline = error_analysis.missed, deadline.reserve_seconds(reserved_seconds)
        evaluated = evaluate_remedies(
            decomposition, best, missed or (), stage, search_deadline, has_costs=bool(costs)
        )
        windows = WindowSearch(decomposition, best, ranker, stage, deadline, window_seconds)
        if not costs or fits.output_spec.probabilities:  # a decision rule needs them
            evaluated = windows.add_windows(evaluated)
    else:  # the blend still shows what is reducible, if the noise estimate fitted it
        evaluated = list(evaluate_blend(decomposition, best))
    ranked = ranker.rank_remedies(evaluated)
    remedies = ranked if with_remedies else []
    drift = estimate_drift(decomposition, best, remedies)
    outliers = error_analysis.few_rows
    is_dominated_by_outliers = outliers is not None and outliers.affects_all_models
    verdict = _choose_verdict(decomposition, best, ranked, is_dominated_by_outliers, deadline)
    by_cost = cost_ranker and cost_ranker.rank_remedies(evaluated * with_remedies, stage, deadline)
    remedies = by_cost.remedies if by_cost else remedies
    context = _build_advice_context(
        decomposition, best, remedies, verdict.name, is_dominated_by_outliers
    )
    if by_cost:
        context = replace(context, metric_name=by_cost.merit_name)
    if drift and naive:
        better_forecast = find_better_forecast(naive)
        context = replace(
            context, drift_fraction=drift.value / context.error, better_forecast=better_forecast
        )
    final_fit, tuned_fit = build_final_fits(comparison, fits, best, remedies)
    train_error = float(fits.scores[best].train_errors[FOLD_LEVEL])
    return Findings(
        verdict=verdict,
        advice=build_advice(context),
        baseline_gain=baseline_gain,
        final_fit=final_fit,
        tuned_fit=tuned_fit,
        remedies=remedies,
        unhelpful=list_unhelpful(context),
        train_error=train_error if math.isfinite(train_error) else None,
        error_analysis=error_analysis,
        drift=drift,
        naive=naive,
        costs=by_cost.summary if by_cost else None,
        threshold=by_cost.threshold if by_cost else None,
    )


def _choose_verdict(
    decomposition: SubsetDecomposition,
    best: str,
    remedies: Sequence[RankedRemedy],
    is_dominated_by_outliers: bool,
    deadline: Deadline,
) -> Verdict:
    fits, components = decomposition.fits, decomposition.components[best]
    dominant = components.find_dominant()
    # Rows that every model misses are no sign of bias.
    dominant = "unclear" if is_dominated_by_outliers and dominant == "bias" else dominant
    whole_remedies = [entry for entry in remedies if not entry.remedy.is_step]
    is_best_blend = is_blend(decomposition.comparison.candidates.locate(best)[0])
    if is_best_blend and not any(entry.is_improvement for entry in whole_remedies):
        verdict = judge_blend(components, len(fits.data) >= MIN_BLEND_VERDICT_ROWS)
    elif whole_remedies:
        blend = decomposition.decompose_blend()
        blend_variance = blend.at_full_size[BLEND].variance.value if blend else None
        measure_calibration = partial(_measure_calibration_gain, fits, best)
        train_error = float(fits.scores[best].train_errors[FOLD_LEVEL])
        verdict = judge_remedies(
            components, whole_remedies, blend_variance, train_error, measure_calibration
        )
        largest = max(whole_remedies, key=lambda entry: entry.gain.value)
        if verdict.fault and largest.remedy.code == WINDOW_CODE:  # lagging behind a drift is bias
            verdict = Verdict.from_name("bias", verdict.reducible)
    else:
        return Verdict.from_name(dominant)
    if verdict.name == "noise" and _is_search_reduced(decomposition, deadline):
        verdict = Verdict("unclear", verdict.reducible)
    # A drift that no remedy follows is not reducible, but it is no noise either.
    if best in decomposition.drift_fractions and verdict.fault is None:
        return Verdict.from_name("bias" if dominant == "bias" else "unclear", verdict.reducible)
    return verdict


def _is_search_reduced(decomposition: SubsetDecomposition, deadline: Deadline) -> bool:
    """Return whether a time limit left out rows or models that might have done better."""
    if not deadline.reductions:
        return False
    fits = decomposition.fits
    ensemble = fits.reference_ensemble
    is_blend_complete = bool(
        ensemble and ensemble.budget == DEFAULT_BUDGET and fits.get_comparable_blend_scores()
    )
    is_skipped = SKIPPED_REMEDIES in deadline.reductions
    return decomposition.comparison.is_sample or is_skipped or not is_blend_complete


def _measure_calibration_gain(fits: SharedFits, label: str) -> float:
    """Return the fraction of the candidate's error that recalibration alone removes."""
    if not fits.output_spec.probabilities:
        return 0.0
    before = fits.scores[label].out_of_fold.get_predictions().select_first_repeat()
    losses = [one.compute_losses(fits.loss) for one in (before, cross_fit_calibration(before))]
    old_error, new_error = np.average(losses, axis=1, weights=before.weights)
    return float(1 - new_error / old_error)


def _analyze_errors(
    decomposition: SubsetDecomposition, best: str, deadline: Deadline
) -> ErrorAnalysis:
    comparison = decomposition.comparison
    is_pairwise = any(grid.requirements.is_pairwise for grid in comparison.candidates.grids)
    columns = None if is_pairwise else comparison.table.get_profiles()
    search_patterns = decomposition.drift_fractions.get(best, 0.0) <= MAX_PATTERN_DRIFT_FRACTION
    if not deadline.allows(MIN_ANALYSIS_SECONDS_PER_COLUMN * len(columns or ())):
        deadline.record_reduction("The search for segments, patterns and outliers was skipped.")
        return ErrorAnalysis(segments=None, missed=None, along=None)
    components = decomposition.components[best]
    analyze = partial(
        analyze_candidate_errors,
        decomposition.fits,
        best,
        components,
        columns,
        search_patterns,
        list_drifting_features(decomposition, best),
    )
    test_count = len(np.unique(decomposition.fits.splitter.test_indices))
    analysis, row_count = run_on_affordable_rows(analyze, test_count, MIN_ANALYSIS_ROWS, deadline)
    if row_count < test_count:
        deadline.record_reduction(
            f"The search for segments, patterns and outliers read {row_count:,} of the "
            f"{test_count:,} tested rows."
        )
    return analysis


def _build_advice_context(
    decomposition: SubsetDecomposition,
    best: str,
    remedies: Sequence[RankedRemedy],
    verdict: str,
    is_dominated_by_outliers: bool,
) -> AdviceContext:
    fits = decomposition.fits
    is_best_blend = fits.reference_names.get(best) == BLEND
    *_, forecast = decomposition.forecast(best)
    return AdviceContext(
        components=decomposition.components[best],
        forecast=ModelForecast(forecast),
        blend_forecast=None if is_best_blend else _forecast_blend(decomposition, best),
        remedies=remedies,
        verdict=verdict,
        metric_name=metric.name if (metric := decomposition.metrics.selection_metric) else None,
        is_noise_upper_bound=bool(decomposition.noise.no_lower_bound_reason),
        is_noise_improving=decomposition.noise.is_improving,
        is_time_series=decomposition.is_time_series,
        has_replicates=fits.folds.holds_out_design_points,
        is_sample=decomposition.comparison.is_sample,
        is_default_model=best in fits.reference_names,
        is_blend=is_best_blend,
        is_dominated_by_outliers=is_dominated_by_outliers,
    )


def _forecast_blend(decomposition: SubsetDecomposition, best: str) -> ModelForecast | None:
    if (blend := decomposition.decompose_blend()) is None:
        return None
    *_, forecast = blend.forecast(BLEND)
    best_error = decomposition.at_full_size[best].error.value or 1.0
    return ModelForecast(forecast, blend.at_full_size[BLEND].error.value / best_error)
