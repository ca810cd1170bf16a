"""Giving each remedy a decision rule, and ranking the remedies by their smoothed cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from biasvar.diagnostics.costs.cost_matrix import CostMatrix
from biasvar.diagnostics.costs.decisions import DecisionMaker
from biasvar.diagnostics.costs.probabilities import ProbabilitySource
from biasvar.diagnostics.costs.rule_changes import attach_rule
from biasvar.diagnostics.costs.summary import CostMeter
from biasvar.diagnostics.remedies.base import RULE_CODE, Remedy
from biasvar.diagnostics.remedies.ranking import (
    MIN_USEFUL_GAIN,
    PairedRatio,
    RankedRemedy,
    RemedyRanker,
    is_significant,
)
from biasvar.diagnostics.remedies.recipes.origin import build_origin
from biasvar.diagnostics.remedies.recipes.recipe import Recipe
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.cost_records import CostSummary
from biasvar.utils.timing.deadline import Deadline


class CostRanking(NamedTuple):
    # The recommended ones first. The first is the returned model, if any is recommended.
    remedies: list[RankedRemedy]
    summary: CostSummary
    threshold: Estimate | None

    @property
    def merit_name(self) -> str:
        """What the remedies are ranked by, as their advice names it."""
        if not any(entry.remedy.is_rule_only for entry in self.remedies):
            return "cost"
        return f"cost over {'a threshold' if self.threshold else 'the decision rule'} alone"


class _Option(NamedTuple):
    """A remedy with its decision rule."""

    entry: RankedRemedy
    smoothed_costs: OutOfFoldLosses
    # The predictions that the rule was fitted to.
    own: PredictionSet
    threshold: Estimate | None


@dataclass(frozen=True, eq=False)
class CostRanker:
    decomposition: SubsetDecomposition
    best: str
    costs: CostMatrix
    ranker: RemedyRanker

    def rank_remedies(
        self, remedies: Sequence[Remedy], stage: str, deadline: Deadline
    ) -> CostRanking:
        """Rank `remedies`, and the rule alone, against which each one's merit is measured."""
        source = ProbabilitySource(self.decomposition, self.best, stage, deadline)
        rule_only = source.add_probabilities(self._build_rule_only_remedy())
        reference = self._smooth_costs(rule_only.out_of_fold) if rule_only else None
        whole = (source.add_probabilities(remedy) for remedy in remedies if not remedy.is_step)
        options = [self._evaluate(remedy, reference) for remedy in (*whole, rule_only) if remedy]
        options = self._sort_options(options)
        entries = [_rescale_cost(option.entry, options[0].entry) for option in options]
        if self.ranker.has_probabilities:
            entries += [self._compare_step(remedy) for remedy in remedies if remedy.is_step]
        if not options or not options[0].entry.is_improvement:
            return CostRanking(
                entries, self._meter.summarize(self._meter.current, None, None), None
            )
        entry, _, own, threshold = options[0]
        summary = self._meter.summarize(entry.remedy.out_of_fold.get_predictions(), own, threshold)
        return CostRanking(entries, summary, threshold)

    @cached_property
    def _maker(self) -> DecisionMaker:
        return DecisionMaker(self.costs, self.decomposition.fits.data.time)

    @cached_property
    def _meter(self) -> CostMeter:
        current = self.ranker.original.get_predictions().select_first_repeat()
        return CostMeter(self.costs, current, self.ranker.compute_means)

    def _build_rule_only_remedy(self) -> Remedy:
        origin = None
        if self.best not in self.decomposition.fits.reference_names:
            origin = build_origin(self.decomposition.comparison, self.best)
        recipe = Recipe(origin) if origin else None
        return Remedy(RULE_CODE, "", self.ranker.original, recipe=recipe, is_rule_only=True)

    def _evaluate(self, remedy: Remedy, reference: OutOfFoldLosses | None) -> _Option:
        """`reference` is None if the candidate has no probabilities, and so no smoothed cost."""
        fits, maker = self.decomposition.fits, self._maker
        predictions = remedy.out_of_fold.get_predictions().select_first_repeat()
        own = predictions
        if remedy.recipe_predictions and not remedy.window:
            own = remedy.recipe_predictions.select_first_repeat()
        threshold = maker.fit_threshold(own)
        calibrated = maker.cross_fit_calibration(predictions)
        decisions = replace(predictions, y_pred=calibrated.y_pred)
        if not fits.loss.needs_probabilities:  # the loss scores the decisions
            decisions = replace(decisions, y_proba=None, y_score=decisions.y_proba)
        decided = replace(
            attach_rule(remedy, maker.build_rule(threshold), fits.data),
            out_of_fold=OutOfFoldLosses.from_predictions(decisions, fits.loss),
        )
        entry = self.ranker.compare(decided)
        if fits.loss.needs_probabilities:  # the rule leaves the loss as it is, in every repeat
            paired = self._pair_losses(remedy.out_of_fold, self.ranker.original)
            entry = replace(entry, paired=paired, gain=paired.estimate_gain())
        smoothed_costs = maker.compute_smoothed_costs(calibrated)
        if reference is None:
            paired = self._pair_losses(*map(self._compute_costs, (decisions, self._meter.current)))
        else:
            paired = self._pair_losses(smoothed_costs, reference)
        merit = paired.estimate_gain()
        changed = (effect for effect in entry.effects if effect.change or not remedy.is_rule_only)
        entry = replace(
            entry,
            merit=merit,
            is_confirmed=self._is_confirmed(merit, entry.paired),
            effects=(self._meter.measure_effect(decisions), *changed),
        )
        return _Option(entry, smoothed_costs, own, threshold)

    def _sort_options(self, options: list[_Option]) -> list[_Option]:
        """The user's own model leads, unless the blend is significantly better than it."""

        def get_rank(option: _Option) -> tuple[bool, bool, bool]:
            remedy = option.entry.remedy
            return not option.entry.is_improvement, remedy.is_rule_only, remedy.is_blend

        options = sorted(options, key=get_rank)
        if (
            len(options) > 1
            and options[1].entry.is_improvement
            and options[1].entry.remedy.is_blend
        ):
            tuned, blend = options[:2]
            merit = self._pair_losses(blend.smoothed_costs, tuned.smoothed_costs).estimate_gain()
            losses = (option.entry.remedy.out_of_fold for option in (blend, tuned))
            if is_significant(merit) or self._is_confirmed(merit, self._pair_losses(*losses)):
                options[:2] = blend, tuned
        return options

    def _is_confirmed(self, merit: Estimate, paired_losses: PairedRatio) -> bool:
        """Return whether the cost is lower, and the less noisy loss significantly so."""
        is_lower = self.ranker.has_probabilities and merit.value >= MIN_USEFUL_GAIN
        return is_lower and is_significant(paired_losses.estimate_gain())

    def _compute_costs(self, decisions: PredictionSet) -> OutOfFoldLosses:
        costs = self.costs.values[decisions.y_true, decisions.y_pred]
        return OutOfFoldLosses(decisions.row_indices, costs)

    def _compare_step(self, step: Remedy) -> RankedRemedy:
        assert step.reference is not None
        paired = self._pair_losses(*map(self._smooth_costs, (step.out_of_fold, step.reference)))
        return replace(self.ranker.compare(step), merit=paired.estimate_gain())

    def _smooth_costs(self, out_of_fold: OutOfFoldLosses) -> OutOfFoldLosses:
        predictions = out_of_fold.get_predictions().select_first_repeat()
        return self._maker.compute_smoothed_costs(self._maker.cross_fit_calibration(predictions))

    def _pair_losses(self, new: OutOfFoldLosses, old: OutOfFoldLosses) -> PairedRatio:
        return PairedRatio.from_losses(new, old, self.ranker.compute_means)


def _rescale_cost(entry: RankedRemedy, first: RankedRemedy) -> RankedRemedy:
    """Give `entry` the current cost of `first`, which may have been tested on other rows."""
    cost, *others = entry.effects
    scale = first.effects[0].before / cost.before if cost.before > 0 else 1.0
    values = {key: value * scale for key, value in cost.items() if key != "metric"}
    return replace(entry, effects=(replace(cost, **values), *others))
