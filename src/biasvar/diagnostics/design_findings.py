"""The findings for a small design, whose error is decomposed from replicates."""

from typing import NamedTuple

from biasvar.diagnostics.advice import messages
from biasvar.diagnostics.advice.design_rules import build_design_advice
from biasvar.diagnostics.advice.rules import MIN_REPORTED_GAIN
from biasvar.diagnostics.error_analysis.analysis import ErrorAnalysis
from biasvar.diagnostics.findings import Findings
from biasvar.diagnostics.stages import record_skipped_remedies
from biasvar.diagnostics.verdict import Verdict
from biasvar.evaluation.decomposition.design_decomposition import DesignDecomposition
from biasvar.evaluation.decomposition.design_planning import find_unaffordable_candidates
from biasvar.evaluation.decomposition.small_design import SmallDesign
from biasvar.evaluation.default_models import build_default_curves
from biasvar.evaluation.final_estimator.final_fit import FinalFit
from biasvar.evaluation.job_runner import name_stage
from biasvar.metrics.stats.intervals import ErrorComponents, Estimate
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.results.advice_record import Advice
from biasvar.results.findings_record import BaselineGain
from biasvar.utils.timing.deadline import Deadline


class AlternativeCurve(NamedTuple):
    """A curve that fits significantly better than the best candidate."""

    grid: CandidateGrid
    advice: Advice


def collect_design_findings(
    decomposition: DesignDecomposition,
    best: str,
    with_remedies: bool,
    stage: str,
    deadline: Deadline,
) -> Findings:
    """Diagnose the candidate `best`. `stage` names the other curves' fits in a checkpoint."""
    comparison = decomposition.comparison
    components = decomposition.components[best]
    alternative = (
        _find_alternative_curve(decomposition, best, stage, deadline) if with_remedies else None
    )
    lack_of_fit_fraction = None
    if components.bias_sq.low > 0:
        lack_of_fit_fraction = decomposition.compute_error_fraction(best, components.bias_sq)
    noise_fraction = decomposition.compute_error_fraction(best, components.noise).value
    *_, forecast = decomposition.forecast(best)
    evaluated = alternative.advice if alternative else None
    grid = alternative.grid if alternative else _select_grid(decomposition, best)
    return Findings(
        verdict=_choose_verdict(components, evaluated, lack_of_fit_fraction),
        train_error=decomposition.validation.scores[best].train_error,
        advice=build_design_advice(evaluated, lack_of_fit_fraction, noise_fraction, forecast),
        baseline_gain=_compute_baseline_gain(components.error, comparison.baseline or 1.0),
        final_fit=FinalFit.from_comparison(comparison, grid),
        # A design has too few rows for any search.
        error_analysis=ErrorAnalysis(segments=None, along=None),
    )


def _choose_verdict(
    components: ErrorComponents, evaluated: Advice | None, lack_of_fit_fraction: Estimate | None
) -> Verdict:
    """Compare the components directly: all scale with the pure error, whose uncertainty cancels."""
    if evaluated is not None:
        gain = Estimate(evaluated["gain"], evaluated["gain_low"], evaluated["gain_high"])
        return Verdict.from_name("bias", gain.clip_below(0.0, 0.0))
    _, bias_sq, variance, noise = components
    if lack_of_fit_fraction and bias_sq.value > max(variance.value, noise.value):
        return Verdict.from_name("bias")
    return Verdict("noise" if max(bias_sq.high, variance.value) < noise.value else "unclear")


def _compute_baseline_gain(error: Estimate, baseline_error: float) -> BaselineGain:
    errors = error.value, error.high, error.low
    return BaselineGain(*(1 - value / baseline_error for value in errors))


def _select_grid(decomposition: DesignDecomposition, label: str) -> CandidateGrid:
    grid, candidate_index = decomposition.comparison.candidates.locate(label)
    return grid.select_candidate(candidate_index)


def _find_alternative_curve(
    decomposition: DesignDecomposition, best: str, stage: str, deadline: Deadline
) -> AlternativeCurve | None:
    """Return the default curve that cross-validation selects, if it corrects a lack of fit."""
    validation = decomposition.validation
    current = decomposition.components[best]
    if current.bias_sq.low == 0 or not validation.full_fits.is_plottable:
        return None
    x = validation.full_fits.data.numeric.X[:, 0]
    if not (curves := build_default_curves(x)):
        return None
    comparison, design = decomposition.comparison.with_models(curves), decomposition.design
    skipped = find_unaffordable_candidates(comparison, design, deadline)
    record_skipped_remedies(len(skipped), deadline)
    if len(skipped) == len(curves):
        return None
    others = DesignDecomposition.compute(
        comparison.reduce_to(comparison.data, skipped),
        design,
        name_stage(f"{stage}-steps", deadline),
    )
    label = others.select_best().best
    if not others.validation.scores[label].error < validation.scores[best].error:
        return None
    gain = _estimate_curve_gain(decomposition.design, len(x), current, others.components[label])
    if gain is None:
        return None
    advice = messages.describe_alternative_curve(label, gain)
    return AlternativeCurve(_select_grid(others, label), advice)


def _estimate_curve_gain(
    design: SmallDesign, row_count: int, current: ErrorComponents, new: ErrorComponents
) -> Estimate | None:
    """Return the fraction of the error that the `new` curve removes; None unless significant."""
    bias_reduction = current.bias_sq.value - new.bias_sq.value
    if bias_reduction < 1e-6 * current.error.value:
        return None
    added_variance = new.variance.value - current.variance.value
    # The reduction gets the same F test as the lack of fit, on the added degrees of freedom.
    dof = max(round(added_variance * row_count / (design.noise or 1)), 1)
    removed = design.estimate_bias_sq(bias_reduction * row_count + dof * design.noise, dof)
    remaining_error = current.error.value - bias_reduction
    gain = Estimate(*((value - added_variance) / (value + remaining_error) for value in removed))
    return None if removed.low == 0 or gain.value < MIN_REPORTED_GAIN else gain
