"""The causes of a change in error, each as a statistic of the pooled rows."""

from dataclasses import dataclass, replace

import numpy as np

from biasvar.diagnostics.shift.attribution import Contribution, attribute_covariate_shift
from biasvar.diagnostics.shift.decomposition import Overlap, build_basis, decompose_increase
from biasvar.diagnostics.shift.inputs import CheckedInputs
from biasvar.diagnostics.shift.model_fits import DeployedModel
from biasvar.diagnostics.shift.pooled_rows import PooledRows
from biasvar.diagnostics.shift.row_scores import predict_losses
from biasvar.diagnostics.shift.support import Support, find_support
from biasvar.diagnostics.shift.tables import ShiftTables
from biasvar.diagnostics.shift.trends import estimate_extrapolation_losses
from biasvar.diagnostics.shift.unlabeled_error import estimate_covariate_shift
from biasvar.diagnostics.shift.verdict import Effect, judge_shift
from biasvar.metrics.stats.influence import Statistic
from biasvar.results.shift_record import MIN_INCREASE, ShiftRecord
from biasvar.utils.arrays import Floats, Ints

# The tables are balanced on the bins of a feature that changes the error by this fraction.
MIN_BALANCED_CHANGE = 0.03
# Without targets, the verdict is not "none" if more of the new rows are outside the support.
MAX_UNCHECKED_FRACTION = 0.2


@dataclass(frozen=True, eq=False)
class ShiftExplanation:
    inputs: CheckedInputs
    # Broken inputs have no effect here: they are repaired, left out, or broken in both tables.
    rows: PooledRows
    # The same rows as they were given.
    raw_rows: PooledRows
    support: Support
    # None if the tables have too few similar rows.
    overlap: Overlap | None
    covariate_contributions: list[Contribution]
    # Each row's loss above what it would be inside the support.
    excess_losses: Floats
    error: Statistic
    # A smaller error is that of an exact fit.
    rounding_error: float
    # "data_quality" and the three components, which sum to the increase.
    causes: dict[str, Effect]

    @property
    def increase(self) -> Effect:
        first, *others = self.causes.values()
        return sum(others, first)

    @property
    def new_error(self) -> Statistic:
        return self.error + self.increase.plain

    @property
    def reference_error(self) -> float:
        """The error beside which a change may be negligible."""
        return max(self.error.value, self.rounding_error / MIN_INCREASE)

    @property
    def outside_fraction(self) -> float:
        return float(self.rows.design.new_weights @ self.support.is_outside)

    @property
    def verdict(self) -> str:
        verdict = judge_shift(self.rows.design, self.reference_error, self.increase, self.causes)
        is_unchecked = (
            not self.rows.has_new_targets and self.outside_fraction > MAX_UNCHECKED_FRACTION
        )
        return "unclear" if verdict == "none" and is_unchecked else verdict

    def is_significant(self, cause: str) -> bool:
        return self.causes[cause].is_significant(self.rows.design, self.reference_error)


def explain_shift(
    model: DeployedModel, inputs: CheckedInputs, new_cluster_ids: Ints | None
) -> ShiftExplanation:
    tables = model.tables
    rows, raw_rows = _pool_rows(tables, inputs, new_cluster_ids)
    rows, support = find_support(model, inputs, rows)
    design = rows.design
    predicted_losses = predict_losses(rows)
    contributions = attribute_covariate_shift(rows, predicted_losses)
    overlap = None
    if support.has_overlap:
        limit = MIN_BALANCED_CHANGE * rows.old_error
        moved = [c.feature for c in contributions if abs(c.increase) > limit]
        overlap = Overlap.fit(rows, support, build_basis(rows, support, predicted_losses, moved))

    if rows.has_new_targets:
        plain, clipped = (
            decompose_increase(design, overlap, v) for v in (rows.losses, rows.clipped_losses)
        )
        effects = list(map(Effect, plain, clipped, strict=True))
        excess_losses = rows.losses - rows.old_error - plain.concept_shift.value
    else:
        excess_losses = estimate_extrapolation_losses(
            model, rows, support.masks, inputs.repaired_frame
        )
        covariate = estimate_covariate_shift(rows, overlap, predicted_losses)
        extrapolation = Statistic.from_mean(excess_losses, design.new_weights)
        smooth = design.compute_difference(predicted_losses[:, 1])
        effects = [
            Effect(covariate, smooth),
            Effect(*[covariate * 0.0] * 2),
            Effect(*[extrapolation] * 2),
        ]
    causes = dict(zip(("covariate_shift", "concept_shift", "extrapolation"), effects, strict=True))
    causes["data_quality"] = _measure_data_quality(rows, raw_rows)
    error = Statistic.from_mean(raw_rows.losses, raw_rows.design.old_weights)
    rounding_error = ShiftRecord.EXACT_FIT_TOLERANCE * tables.comparison.baseline
    return ShiftExplanation(
        inputs,
        rows,
        raw_rows,
        support,
        overlap,
        contributions,
        excess_losses,
        error,
        rounding_error,
        causes,
    )


def _pool_rows(
    tables: ShiftTables, inputs: CheckedInputs, new_cluster_ids: Ints | None
) -> tuple[PooledRows, PooledRows]:
    """Return the rows without the effect of broken inputs, and as they were given."""
    old = inputs.old_errors.predictions
    names = {issue.column for issue in inputs.lost if issue not in inputs.partly_lost}
    features = [feature for feature in inputs.features if feature.name not in names]
    rows = PooledRows.from_predictions(
        tables, inputs.old_errors, inputs.repaired_response, new_cluster_ids, features
    )
    response = np.concatenate([rows.loss.prepare(old.response), inputs.raw_response])
    raw_rows = replace(rows, response=response)
    for issue in inputs.partly_lost:
        masks = issue.find_rows(tables.old.X)[old.row_indices], issue.find_rows(tables.new.X)
        rows = rows.without_rows(np.concatenate(masks))
    return rows, raw_rows


def _measure_data_quality(rows: PooledRows, raw_rows: PooledRows) -> Effect:
    """Subtract the increase without the effect of broken inputs from the increase with it."""

    def measure(raw_losses: Floats, losses: Floats) -> Statistic:
        if not rows.has_new_targets:  # the repaired predictions stand in for the targets
            expected = rows.loss.compute_excess(raw_rows.response, rows.response)
            raw_losses = np.where(rows.design.is_new, expected, raw_losses)
            losses = np.where(rows.design.is_new, 0.0, losses)
        return raw_rows.design.compute_difference(raw_losses) - rows.design.compute_difference(
            losses
        )

    clipped = np.minimum(raw_rows.losses, np.nanmax(rows.clipped_losses))
    return Effect(measure(raw_rows.losses, rows.losses), measure(clipped, rows.clipped_losses))
