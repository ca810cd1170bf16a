"""The text of a shift diagnosis."""

import math

from biasvar.metrics.losses import SQUARED
from biasvar.results.formatting import (
    INTERVAL_HEADER,
    TextTable,
    format_number,
    format_table,
    wrap_paragraph,
)
from biasvar.results.shift_components import (
    SHIFT_NAMES,
    ErrorFormat,
    get_estimate,
    list_shift_components,
)
from biasvar.results.shift_record import ShiftRecord, ShiftRow
from biasvar.results.text.base import ResultText, describe_model_access, format_bullet_list
from biasvar.results.text.shift_verdict_text import describe_shift_verdict

COMPONENT_MEANINGS = {
    "covariate_shift": "hard rows are more or less common",
    "concept_shift": "the same features, a different target",
    "extrapolation": "rows unlike any old ones",
    "data_quality": "features recorded in another way",
}
# A mean residual is reported if it exceeds both this fraction of the residuals' scale, and this
# many standard errors.
MIN_RELATIVE_MEAN_RESIDUAL = 0.1
MIN_MEAN_RESIDUAL_Z = 3


class ShiftText(ResultText):
    title = "Shift diagnosis"
    record: ShiftRecord

    @property
    def subtitle(self) -> str:
        old, new = self.record.rows
        return f"{self.loss_name}, {old.row_count:,} old and {new.row_count:,} new rows"

    @property
    def summary_paragraphs(self) -> list[str]:
        return [
            describe_shift_verdict(self.record),
            self._describe_errors(),
            *self._describe_mean_residual(),
            *self._describe_missing_targets(),
        ]

    @property
    def tables(self) -> list[TextTable]:
        return [self._build_component_table(), self._build_score_table()]

    @property
    def changes(self) -> list[str]:
        # Two swapped features share a message.
        return list(dict.fromkeys(feature.message for feature in self.record.features))

    @property
    def unhelpful_remedies(self) -> list[str]:
        return [remedy.message for remedy in self.record.unhelpful]

    @property
    def model_usage(self) -> list[str]:
        """How to use `.model`, if a remedy changed it."""
        if not self.record.has_remedy:
            return []
        return [describe_model_access("The model with the first remedy", "diagnose_shift")]

    @property
    def _target_name(self) -> str:
        return self.record.run.target or "y"

    def format_body(self) -> list[str]:
        advice = [
            wrap_paragraph(remedy.message, f"{rank}. ")
            for rank, remedy in enumerate(self.record.advice, 1)
        ]
        component_table, score_table = map(format_table, self.tables)
        return [
            *map(wrap_paragraph, self.summary_paragraphs),
            component_table,
            *format_bullet_list("What changed", self.changes),
            *(["\n".join(["What to do next", *advice])] if advice else []),
            *map(wrap_paragraph, self.model_usage),
            *format_bullet_list(self.unhelpful_title, self.unhelpful_remedies),
            score_table,
        ]

    def _describe_errors(self) -> str:
        record = self.record
        old, new = record.rows
        estimated = "" if record.has_new_targets else "an estimated "
        return (
            f"The {self.loss_name} of {old.model} is {self._format_error(old)} on the old rows, "
            f"and {estimated}{self._format_error(new)} on the new ones{self._format_ratio()}."
        )

    def _format_error(self, row: ShiftRow) -> str:
        scores = ", ".join(f"{name} {score}" for name, score in self._format_scores(row).items())
        return format_number(row.error) + (f" ({scores})" if scores else "")

    def _format_scores(self, row: ShiftRow) -> dict[str, str]:
        # R² and D² are omitted, since the baseline is that of the old rows only.
        scores = self.format_scores(row)
        return {name: score for name, score in scores.items() if name in ("RMSE", "accuracy")}

    def _format_ratio(self) -> str:
        record = self.record
        if record.is_exact(record.rows[0]):
            return ""
        ratio = record.error_new / record.error
        if ratio >= 1.995:
            return f": {format_number(ratio, 2)} times as high"
        if abs(ratio - 1) < 0.005:
            return ": about the same"
        return f": {abs(ratio - 1):.0%} {'higher' if ratio > 1 else 'lower'}"

    def _describe_mean_residual(self) -> list[str]:
        record = self.record
        new = record.rows[1]
        if new.mean_actual is None or new.mean_predicted is None or record.is_exact(new):
            return []
        actual, predicted = new.mean_actual, new.mean_predicted
        is_rate = record.loss_function.task == "classification"
        if is_rate:
            scale = math.sqrt(max(actual * (1 - actual), predicted * (1 - predicted)))
        else:
            scale = math.sqrt(new.error) if record.loss_function is SQUARED else actual
        threshold = max(MIN_RELATIVE_MEAN_RESIDUAL, MIN_MEAN_RESIDUAL_Z / math.sqrt(new.row_count))
        if abs(predicted - actual) <= threshold * scale:
            return []
        direction = "high" if predicted > actual else "low"
        if is_rate:
            return [
                f"The predictions are too {direction}: {self._target_name} is "
                f"{record.run.positive} in {actual:.1%} of the new rows, and the model expects "
                f"{predicted:.1%}."
            ]
        return [
            f"The predictions are too {direction} by {format_number(abs(predicted - actual), 3)} "
            f"on average: the mean {self._target_name} of the new rows is "
            f"{format_number(actual)}, and the mean prediction is {format_number(predicted)}."
        ]

    def _describe_missing_targets(self) -> list[str]:
        if self.record.has_new_targets:
            return []
        return [
            "The new rows have no targets, so their error is an estimate from their features. "
            "Concept shift cannot be seen: if the same features now give a different target, the "
            "true error may be far higher."
        ]

    def _build_component_table(self) -> TextTable:
        record, error_format = self.record, ErrorFormat.from_record(self.record, 4)

        def format_total(key: str, name: str, meaning: str) -> list[str]:
            estimate = get_estimate(record, key)
            value = error_format.format_value(estimate.value)
            return [name, meaning, value, error_format.format_bounds(estimate)]

        cells = [format_total("error", "old rows", "the cross-validated error")]
        highlighted_index = None
        for component in list_shift_components(record):
            if component.key == record.verdict:
                highlighted_index = len(cells)
            meaning, estimate = COMPONENT_MEANINGS[component.key], component.estimate
            change = error_format.format_change(estimate.value)
            cells.append([component.name, meaning, change, error_format.format_bounds(estimate)])
        if not record.has_new_targets:
            cells.append([SHIFT_NAMES["concept_shift"], "needs the new targets", "unknown", ""])
        source = "measured" if record.has_new_targets else "estimated"
        cells.append(format_total("error_new", "new rows", source))
        header = ["component", "meaning", self.loss_header, INTERVAL_HEADER]
        return TextTable("From the old error to the new", header, cells, 2, highlighted_index)

    def _build_score_table(self) -> TextTable:
        is_rate = self.record.loss_function.task == "classification"
        quantity = f"rate of {self.record.run.positive}" if is_rate else "mean"
        names = (f"actual {quantity}", f"predicted {quantity}")
        rows = []
        for row in self.record.rows:
            cells = {"table": row.table, "rows": f"{row.row_count:,}"}
            cells |= {self.loss_header: format_number(row.error), **self._format_scores(row)}
            for name, mean in zip(names, (row.mean_actual, row.mean_predicted), strict=True):
                if mean is not None:
                    cells[name] = f"{mean:.1%}" if is_rate else format_number(mean)
            rows.append(cells)
        header = list(rows[0])
        return TextTable(
            "The two tables", header, [[row.get(name, "–") for name in header] for row in rows]
        )
