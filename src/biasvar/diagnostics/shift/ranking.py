"""Ranking the remedies for a shift by their gain on held-out new rows, and wording their advice."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from biasvar.data.splitters.splits import FoldSplitter
from biasvar.diagnostics.remedies.ranking import MIN_USEFUL_GAIN, PairedRatio, is_significant
from biasvar.diagnostics.shift.explanation import ShiftExplanation
from biasvar.diagnostics.shift.remedies import NO_REMEDY, REPAIR, RETRAIN, ShiftRemedy
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.stats.intervals import Estimate
from biasvar.metrics.stats.moments import MeanEstimate, estimate_mean
from biasvar.results.advice_record import Advice, format_gain
from biasvar.results.formatting import format_number
from biasvar.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class RankedRemedies:
    advice: list[Advice]
    unhelpful: list[Advice]
    # The remedy of the first advice, or one that changes nothing.
    best: ShiftRemedy


def rank_remedies(
    losses_by_remedy: Mapping[ShiftRemedy, Floats],
    explanation: ShiftExplanation,
    folds: FoldSplitter,
) -> RankedRemedies:
    """Rank the remedies by their losses on the test rows of the new table's `folds`."""
    rows = np.sort(folds.test_indices)
    pooled = explanation.raw_rows
    weights, deployed = (v[pooled.design.is_new] for v in (pooled.design.weights, pooled.losses))

    def compute_means(indices: Ints, values: Floats) -> MeanEstimate:
        cluster_ids = None if folds.cluster_ids is None else folds.cluster_ids[indices]
        return estimate_mean(values, weights[indices], cluster_ids)

    def estimate_gain(losses: Floats) -> Estimate:
        pair = OutOfFoldLosses(rows, losses), OutOfFoldLosses(rows, deployed[rows])
        return PairedRatio.from_losses(*pair, compute_means).estimate_gain()

    gains = {remedy: estimate_gain(losses) for remedy, losses in losses_by_remedy.items()}
    order = sorted(gains, key=lambda remedy: -gains[remedy].value)
    helpful = [r for r in order if is_significant(gains[r])]
    if not helpful and explanation.verdict != "none":
        helpful = [r for r in order if r.code == RETRAIN.code and gains[r].high > MIN_USEFUL_GAIN]
    unhelpful = [remedy for remedy in order if remedy not in helpful]
    # The other remedies include the repair, so one that does no better has nothing to offer.
    if REPAIR.code in (codes := [remedy.code for remedy in helpful]):
        del helpful[codes.index(REPAIR.code) + 1 :]

    def build_advice(remedy: ShiftRemedy) -> Advice:
        instruction = remedy.describe(in_detail=remedy is (helpful or order)[0])
        gain, error = gains[remedy], explanation.new_error.value
        message = f"{instruction}. {_describe_outcome(gain, error, remedy in helpful)}"
        action = remedy.describe(in_detail=False)
        return Advice.from_gain(remedy.code, action, message, gain, tried=True)

    advice, others = (list(map(build_advice, part)) for part in (helpful, unhelpful))
    return RankedRemedies(advice, others, helpful[0] if helpful else NO_REMEDY)


def forecast_repair(remedy: ShiftRemedy, explanation: ShiftExplanation) -> RankedRemedies:
    """Recommend a repair without evaluating it, with its gain unless values were lost."""
    if not remedy.repairs:
        return RankedRemedies([], [], NO_REMEDY)
    message = f"{remedy.describe(in_detail=True)}."
    if explanation.inputs.lost:
        return RankedRemedies([Advice.from_message(remedy.code, message)], [], remedy)
    damage = explanation.rows.design.estimate(explanation.causes["data_quality"].plain)
    remaining = explanation.new_error.value - damage.value
    gain = Estimate(*(part / (abs(part) + max(remaining, 0.0)) for part in damage))
    message += f" That should remove {format_gain(gain)} of the new error."
    action = remedy.describe(in_detail=False)
    advice = Advice.from_gain(remedy.code, action, message, gain, tried=False)
    return RankedRemedies([advice], [], remedy)


def _describe_outcome(gain: Estimate, error: float, is_recommended: bool) -> str:
    if gain.high < 0:
        harm = Estimate(-gain.value, -gain.high, -gain.low)
        return f"That adds {format_gain(harm)} to the error on held-out new rows."
    if gain.low > 0:
        remaining = format_number(error * (1 - gain.value), 3)
        outcome = f"That removes {format_gain(gain)} of the error on held-out new rows"
        return f"{outcome}, leaving {remaining}."
    reason = ", but more rows like the new ones rarely do harm" * is_recommended
    return f"Its gain of {format_gain(gain)} on held-out new rows is not significant{reason}."
