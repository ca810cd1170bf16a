"""Confirming suspected broken inputs by the model's error."""

from collections.abc import Sequence

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.diagnostics.shift.imputation import is_natural_movement
from biasvar.diagnostics.shift.lost_values import LostValues
from biasvar.diagnostics.shift.miscodings import Miscoding
from biasvar.diagnostics.shift.model_fits import DeployedModel
from biasvar.diagnostics.shift.old_errors import OldErrors
from biasvar.diagnostics.shift.tables import ShiftTables, get_weights
from biasvar.evaluation.final_estimator.repairs import Rescale, apply_repairs
from biasvar.metrics.stats.moments import MeanEstimate, estimate_mean
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.seeds import make_rng

MAX_CHECKED_ROWS = 5000
MIN_REPAIR_Z = 3.0
# The test of a repair clips the changes in loss at this quantile of their size.
CLIP_QUANTILE = 0.98
# A repair that could be a coincidence must remove this fraction of the increase, which counts as
# at least the second fraction of the old error.
MIN_REMOVED_FRACTION, MIN_RISE = 0.7, 0.25
# Rows that lost a value must show this fraction of the rise in error that old rows do.
MIN_OBSERVED_DAMAGE = 0.4
MIN_REFERENCE_ROWS = 20


def confirm_miscodings(
    model: DeployedModel, issues: Sequence[Miscoding], old_error: float, rows: Ints
) -> dict[Miscoding, float]:
    """Return the confirmed issues, each with the rise in error if it alone is left unrepaired.

    They are tested on the new `rows`.
    """
    tables, loss = model.tables, model.tables.comparison.loss

    def is_evident(issue: Miscoding) -> bool:
        return issue.is_evident and not is_natural_movement(tables, issue, all_issues)

    all_issues = issues
    issues = issues if tables.has_new_targets else list(filter(is_evident, issues))
    if not issues:
        return {}
    rows = make_rng(tables.comparison.seed, "checked rows").permutation(rows)
    sample = tables.new.take(rows[:MAX_CHECKED_ROWS])

    def predict(repaired: Sequence[Miscoding]) -> Floats:
        return model.predict(apply_repairs(sample.X, (issue.repair for issue in repaired)))

    repaired = predict(issues)
    confirmed = {}
    for issue in issues:
        broken = predict([other for other in issues if other is not issue])
        if not tables.has_new_targets:
            rises = loss.compute_excess(broken, repaired)
            confirmed[issue] = float(np.average(rises, weights=sample.weights))
            continue
        before, after = (loss.compute_losses(one, sample.y) for one in (broken, repaired))
        rises = before - after
        limit = np.quantile(np.abs(rises[rises != 0]), CLIP_QUANTILE) if rises.any() else 0.0
        values = np.array([rises.clip(-limit, limit), rises, before])
        means = estimate_mean(values, sample.weights, sample.group_ids)
        clipped_rise, rise, error = means.mean.tolist()
        is_significant = rise > 0 and clipped_rise > MIN_REPAIR_Z * means.standard_error[0]
        is_sufficient = rise >= MIN_REMOVED_FRACTION * max(error - old_error, MIN_RISE * old_error)
        if is_significant and (is_sufficient or is_evident(issue)):
            if isinstance(issue.repair, Rescale) and _is_clipping_better(
                model, sample, issue, issues, after
            ):
                continue
            confirmed[issue] = rise
    return confirmed


def _is_clipping_better(
    model: DeployedModel,
    sample: Sample,
    issue: Miscoding,
    issues: Sequence[Miscoding],
    repaired_losses: Floats,
) -> bool:
    """Return whether clipping beats converting, as it does for values that are out of range."""
    name, old = issue.repair.column, model.tables.old.X
    frame = apply_repairs(sample.X, (other.repair for other in issues if other is not issue))
    frame = frame.assign(**{name: frame[name].clip(old[name].min(), old[name].max())})
    losses = model.tables.comparison.loss.compute_losses(model.predict(frame), sample.y)
    excess = estimate_mean(repaired_losses - losses, sample.weights, sample.group_ids)
    return bool(excess.mean > MIN_REPAIR_Z * excess.standard_error * issue.is_evident)


def confirm_lost_values(
    tables: ShiftTables,
    issues: Sequence[LostValues],
    old_errors: OldErrors,
    new_response: Floats,
    is_intact: Array,
) -> dict[LostValues, float]:
    """Return the issues that are broken inputs, each with the rise in error that it causes.

    That rise is known if `old_errors` lost the values too. Otherwise the issue's rows are
    compared with the new rows that are `is_intact`.
    """
    damages, predictions = old_errors.damage_by_column, old_errors.predictions
    if not (tables.has_new_targets and issues):
        return {issue: damages[issue.column] for issue in issues if issue.is_evident}
    loss, weights = tables.comparison.loss, get_weights(tables.new)
    old_losses = predictions.compute_losses(loss)
    new_losses = loss.compute_losses(new_response, tables.new.y)
    intact = estimate_mean(new_losses[is_intact], weights[is_intact], None)
    confirmed = {}
    for issue in issues:
        mask = issue.find_rows(tables.new.X)
        marked = estimate_mean(new_losses[mask], weights[mask], None)
        # If the marker is a genuine value, its rows do no worse than the old ones that had it.
        old_mask = issue.find_rows(tables.old.X)[predictions.row_indices]
        old_mask |= old_mask.sum() < MIN_REFERENCE_ROWS
        old = estimate_mean(old_losses[old_mask], predictions.effective_weights[old_mask], None)
        added_fraction = issue.new_fraction - issue.old_fraction
        if (damage := damages.get(issue.column)) is None:
            damage = added_fraction * float(marked.mean - intact.mean)
            is_broken = issue.is_evident or (_is_higher(marked, old) and _is_higher(marked, intact))
        else:
            observed = added_fraction * (marked.mean - old.mean)
            is_broken = issue.is_evident or _is_higher(marked, old)
            if issue.marker is not None or not issue.is_evident:
                is_broken &= bool(observed >= MIN_OBSERVED_DAMAGE * damage > 0)
        if is_broken:
            confirmed[issue] = damage
    return confirmed


def _is_higher(first: MeanEstimate, second: MeanEstimate) -> bool:
    standard_error = np.hypot(first.standard_error, second.standard_error)
    return bool(first.mean - second.mean > MIN_REPAIR_Z * standard_error)
