"""What changed in a feature or the target, in the user's units."""

from dataclasses import dataclass

import numpy as np

from biasvar.diagnostics.error_analysis.binned_features import (
    BinnedFeature,
    CategoricalFeature,
    NumericFeature,
)
from biasvar.diagnostics.shift.attribution import Contribution
from biasvar.diagnostics.shift.features import PooledFeature
from biasvar.diagnostics.shift.pooled_rows import PooledRows
from biasvar.diagnostics.shift.support import Support
from biasvar.diagnostics.shift.tables import ShiftTables
from biasvar.metrics.scorers.metric_lookup import infer_positive_class
from biasvar.results.error_patterns import format_value
from biasvar.results.formatting import format_number, format_numbers, format_percent
from biasvar.results.shift_record import FeatureBin
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.errors import format_list

MAX_DISPLAYED_BINS = 12
# A bin's mean is reported from this many rows.
MIN_BIN_ROWS = 8
MIN_NEW_CLASS_FRACTION = 0.02


@dataclass(frozen=True, eq=False)
class ShiftWriter:
    rows: PooledRows
    target_name: str
    # None for regression.
    labels: Array | None
    # The column of `rows.residuals` to report. None with more than two classes.
    output_index: int | None

    @classmethod
    def from_tables(cls, tables: ShiftTables, rows: PooledRows) -> ShiftWriter:
        old = tables.old
        output_index = 0 if old.labels is None else infer_positive_class(old.y, old.labels)
        return cls(rows, tables.comparison.table.target_name, old.labels, output_index)

    def describe_covariate_shift(self, feature: PooledFeature) -> str | None:
        """Describe the hard rows that became more common. Return None if there are none."""
        design = self.rows.design
        old, new = feature.sum_by_bin(design.old_weights), feature.sum_by_bin(design.new_weights)
        errors = feature.average_by_bin(self.rows.losses, design.old_weights)
        masks = list(np.eye(len(old), dtype=bool))
        descriptions = list(feature.descriptions)
        for mask, description in feature.list_tails():
            masks.append(mask)
            descriptions.append(description)
        totals = np.nan_to_num(errors) * old
        ratios = np.array([totals[m].sum() / (old[m].sum() or np.inf) for m in masks])
        ratios /= self.rows.old_error or 1.0
        changes = np.array([(new - old)[mask].sum() for mask in masks])
        # The error that each set of bins explains, relative to the other rows.
        others = np.array([old[~mask].sum() for mask in masks])
        scores = changes * (ratios - 1) / np.maximum(others, 1e-3)
        best = int(np.argmax(np.where(changes > 0, scores, -np.inf)))
        if scores[best] <= 0:
            return None
        before, after = (format_percent(part[masks[best]].sum()) for part in (old, new))
        return (
            f"Rows where {descriptions[best]} went from {before} to {after} of the table. They "
            f"already had {format_number(ratios[best], 2)} times the average error."
        )

    def describe_extrapolation(self, feature: PooledFeature, support: Support) -> tuple[str, str]:
        """Return the kind of change and its description."""
        design, source = self.rows.design, feature.source
        mask = support.masks.get(feature, False) & (design.new_weights > 0)
        outside = support.is_outside & (design.new_weights > 0)
        if mask.sum() * 10 < outside.sum():
            kind, mask = "extrapolation", outside
            change = "helps to make the row unlike any old one"
        elif isinstance(source, CategoricalFeature):
            kind = "extrapolation" if source.cycle else "new_categories"
            codes, counts = np.unique_counts(source.codes[mask])
            labels = (format_value(source.categories[code]) for code in codes[np.argsort(-counts)])
            change = f"has values that the old table lacks ({format_list(labels, 4)})"
        else:
            kind, change = (
                "extrapolation",
                self._describe_ranges((feature.parent or feature).source),
            )
        share = float(design.new_weights @ mask)
        message = f"In {format_percent(share)} of the new rows, {feature.title} {change}."
        if self.rows.has_new_targets and self.rows.old_error and share < 0.99:
            weights = design.new_weights * mask
            ratio = np.average(self.rows.losses, weights=weights) / self.rows.old_error
            message += f" Their error is {format_number(ratio, 2)} times the old one."
        return kind, message

    def describe_concept_shift(self, contribution: Contribution) -> str:
        feature, effects, partner = contribution.feature, contribution.effects, contribution.partner
        if effects is None:
            assert partner is not None
            return f"The effect of {feature.title} changed, in an interaction with {partner.title}."
        design = self.rows.design
        counts = [feature.sum_by_bin(mask * 1.0) for mask in (design.is_new, ~design.is_new)]
        shares = np.minimum(*counts)
        output = self._select_output(shares @ np.square(effects))
        is_reliable = shares >= min(2 * MIN_BIN_ROWS, np.median(shares[shares > 0]))
        changes = np.where(is_reliable, effects[:, output], np.nan)
        ends = sorted({int(np.nanargmin(changes)), int(np.nanargmax(changes))})
        parts = (f"{self._format_change(changes[i])} where {feature.descriptions[i]}" for i in ends)
        return (
            f"The effect of {feature.title} changed. Relative to the model's predictions, "
            f"{self._name_output(output)} is now {', and '.join(parts)}."
        )

    def measure_level_shift(self, shared_weights: Floats) -> tuple[float, str]:
        """Return the error that the change in the mean residual explains, and its description."""
        old, new = self.rows.design.split_weights(shared_weights)
        if self.labels is not None:
            is_added = ~np.isin(self.rows.y, self.rows.y[~self.rows.design.is_new])
            if (share := float(self.rows.design.new_weights @ is_added)) >= MIN_NEW_CLASS_FRACTION:
                labels = format_list(self.labels[np.unique(self.rows.y[is_added])])
                message = (
                    f"In {format_percent(share)} of the new rows, {self.target_name} is a class "
                    f"that the old table lacks ({labels})."
                )
                return float((new * is_added) @ (self.rows.losses - self.rows.old_error)), message
        changes = (new - old) @ self.rows.residuals
        output = self._select_output(np.abs(changes))
        message = (
            f"For rows with the same features, {self._name_output(output)} is now "
            f"{self._format_change(changes[output])} on average."
        )
        return float(np.square(changes).sum()) * self.rows.loss_per_squared_residual, message

    def describe_noise_shift(self, shared_weights: Floats) -> str:
        squares = np.square(self.rows.residuals).sum(axis=1)
        before, after = (part @ squares for part in self.rows.design.split_weights(shared_weights))
        detail = ""
        if self.labels is None:
            detail = ": the residuals' root mean square went from {} to {}".format(
                *format_numbers(np.sqrt(before), np.sqrt(after))
            )
        return (
            f"{self.target_name} is harder to predict for rows with the same features{detail}. It "
            "may be noisier, or depend on something new."
        )

    def build_bins(self, feature: PooledFeature) -> tuple[FeatureBin, ...]:
        """Summarize `feature` for a figure."""
        design, losses, residuals = self.rows.design, self.rows.losses, self.rows.residuals
        weights = design.old_weights, design.new_weights
        fractions = [feature.sum_by_bin(part) for part in weights]
        output = np.nan * losses if self.output_index is None else residuals[:, self.output_index]
        means = []
        for values in (losses, np.where(np.isnan(losses), np.nan, output)):
            for part in weights:
                has_rows = feature.sum_by_bin(np.sign(part)) >= MIN_BIN_ROWS
                means.append(np.where(has_rows, feature.average_by_bin(values, part), np.nan))
        largest = np.argsort(-np.maximum(*fractions), kind="stable")[:MAX_DISPLAYED_BINS]
        table = np.column_stack([*fractions, *means])
        cells = np.ma.masked_invalid(table).tolist()  # None where masked
        return tuple(FeatureBin(feature.labels[i], *cells[i]) for i in np.sort(largest))

    def _describe_ranges(self, source: BinnedFeature) -> str:
        assert isinstance(source, NumericFeature)
        is_new = np.arange(len(source.values))[::-1] < self.rows.design.is_new.sum()
        old, new = (
            " to ".join(
                format_value(source.to_user_value(extreme(source.values[mask])))
                for extreme in (np.nanmin, np.nanmax)
            )
            for mask in (~is_new, is_new)
        )
        return f"is outside its old range of {old}: it now spans {new}"

    def _select_output(self, scores: Floats) -> int:
        return int(scores.argmax()) if self.output_index is None else self.output_index

    def _name_output(self, output: int) -> str:
        if self.labels is None:
            return self.target_name
        return f"the rate of {self.target_name} = {self.labels[output]}"

    def _format_change(self, change: float) -> str:
        size = format_number(abs(change), 3)
        if self.labels is not None:
            size = f"{100 * abs(change):.0f} percentage points"
        return f"{size} {'higher' if change > 0 else 'lower'}"
