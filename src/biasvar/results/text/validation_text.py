"""The text of cross-validation and selection results."""

import math

from biasvar.models.curves.inference.lack_of_fit import SIGNIFICANCE_LEVEL, LackOfFit
from biasvar.results.base import ALERT_CODES
from biasvar.results.formatting import (
    INTERVAL_HEADER,
    TextTable,
    format_estimate,
    format_interval,
    format_number,
)
from biasvar.results.text.base import ResultText
from biasvar.results.text.curve_fit_text import (
    add_lack_of_fit_column,
    build_equation_table,
    describe_fit,
    describe_lack_of_fit,
)
from biasvar.results.text.ranking_text import add_status_column, describe_ranking
from biasvar.results.validation_record import NestedCVError, SelectionRecord, ValidationRecord
from biasvar.utils.errors import format_list

# An error above this multiple of the baseline's gets a footnote.
EXTREME_ERROR_RATIO = 100
# Another curve is named beside the best one if its lack-of-fit p-value is this many times as large.
MIN_P_VALUE_RATIO = 100
# A selection reports the notes with these codes among its findings.
CURVE_NOTE_CODES = ("outlier", "few_points")


class ValidationText(ResultText):
    title = "Cross-validation"
    record: ValidationRecord

    @property
    def summary_paragraphs(self) -> list[str]:
        row = self.record.row(self.record.primary_model)
        return [
            f"{self.describe_primary_error(format_estimate(row, 'error'))} "
            f"A constant prediction scores {format_number(self.record.baseline)}.",
            *self.describe_paired_difference(),
        ]

    @property
    def footnotes(self) -> list[str]:
        threshold = EXTREME_ERROR_RATIO * (self.record.baseline or math.inf)
        extreme_models = [row.model for row in self.record.rows if row.error > threshold]
        if not extreme_models:
            return super().footnotes
        return [
            *super().footnotes,
            f"The error of {format_list(extreme_models)} is far above a constant prediction's: "
            "some fold's fit makes extreme predictions on its test rows, as can happen when it "
            "extrapolates.",
        ]

    @property
    def tables(self) -> list[TextTable]:
        return [self._build_error_table(), *self.build_metric_tables()]

    def _build_error_table(self) -> TextTable:
        rows = self.record.rows
        header = [
            "model",
            self.loss_header,
            INTERVAL_HEADER,
            "training",
            *self.format_scores(rows[0]),
        ]
        cells = [
            [
                row.model,
                format_number(row.error),
                format_interval(row, "error"),
                format_number(row.train_error),
                *self.format_scores(row).values(),
            ]
            for row in rows
        ]
        if len(rows) > 2 and "excess" in rows[0]:
            header.append("excess over lowest")
            for line, row in zip(cells, rows, strict=True):
                line.append(format_interval(row, "excess"))
        title = "Out-of-fold error, with its 95% confidence interval (CI)"
        table = TextTable(title, header, cells, highlighted_index=self.primary_index)
        return add_status_column(add_lack_of_fit_column(table, rows), self.record)


class SelectionText(ValidationText):
    title = "Selection"
    inline_note_codes = (*ALERT_CODES, "drift", *CURVE_NOTE_CODES)
    record: SelectionRecord

    @property
    def summary_paragraphs(self) -> list[str]:
        record = self.record
        prefix = "By the loss instead: " if record.by else ""
        findings = [self._describe_best()]
        findings += [prefix + sentence for sentence in self.describe_paired_difference()]
        if record.outer:
            findings.append(self._describe_nested_cv(record.outer))
        fit_paragraphs = describe_fit(record.fit) if record.fit else []
        findings += fit_paragraphs[:1]
        if test := record.lack_of_fit:
            sentences = [
                describe_lack_of_fit(test, record.best),
                *self._describe_closer_curve(test),
            ]
            findings.append(" ".join(sentences))
        # The method of the intervals follows the findings.
        return findings + self.get_note_messages(*CURVE_NOTE_CODES) + fit_paragraphs[1:]

    @property
    def tables(self) -> list[TextTable]:
        if equation := self.record.equation:
            return [build_equation_table(equation), *super().tables]
        return super().tables

    def _describe_best(self) -> str:
        record = self.record
        if len(record.rows) == 1:
            prefix = "Your model"
        else:
            prefix = f"Best by {record.by}" if record.by else "Best"
        score = format_estimate(record.row(record.best), record.by or "error")
        sentence = f"{prefix}: {record.best}, with {record.by or self.loss_name} {score}."
        return " ".join([sentence, *describe_ranking(record)])

    def _describe_nested_cv(self, outer: NestedCVError) -> str:
        by = self.record.by
        return (
            f"Nested cross-validation of the selection, on {len(outer.choices)} outer folds, gives "
            f"{by or self.loss_name} {format_estimate(outer, by or 'error')}. The folds chose: "
            f"{format_list(outer.choices)}."
        )

    def _describe_closer_curve(self, test: LackOfFit) -> list[str]:
        """Name a curve with much less lack of fit, if cross-validation does not rule it out."""
        alternatives = [row for row in self.record.rows if row.get("excess_low", 1) <= 0]
        if not alternatives or test.p_value >= SIGNIFICANCE_LEVEL:
            return []
        closest = max(alternatives, key=lambda row: row.get("lack_of_fit_p", 0))
        if closest.get("lack_of_fit_p", 0) <= MIN_P_VALUE_RATIO * test.p_value:
            return []
        return [
            f"{closest.model} comes far closer to the level means, and its out-of-fold error is "
            "not significantly higher, so these data cannot decide between the two. Compare their "
            "residuals."
        ]
