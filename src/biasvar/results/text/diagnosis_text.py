"""The text of a diagnosis."""

from collections.abc import Sequence

from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.formatting import (
    TextTable,
    format_percent,
    format_table,
    wrap_paragraph,
)
from biasvar.results.text.base import describe_model_access
from biasvar.results.text.breakdown_text import Breakdown, build_breakdowns
from biasvar.results.text.cost_text import build_cost_section
from biasvar.results.text.decomposition_text import DecompositionText, format_component_fractions
from biasvar.results.text.findings_text import FindingsText
from biasvar.results.text.importance_text import build_importance_section
from biasvar.results.text.learning_curve_text import build_forecast_table, describe_forecast
from biasvar.results.text.ranking_text import add_status_column, describe_ranking
from biasvar.results.text.verdict_text import describe_verdict, format_codes
from biasvar.utils.errors import format_list


class DiagnosisText(FindingsText, DecompositionText):
    title = "Diagnosis"
    record: DiagnosisRecord

    def __init__(self, record: DiagnosisRecord) -> None:
        super().__init__(record)
        if record.columns:  # the table of features repeats these notes
            self.inline_note_codes += ("columns_left_out", "columns_encoded")

    @property
    def summary_paragraphs(self) -> list[str]:
        verdict, *others = self.explanation
        return [verdict, *self._describe_best_remedy(), *others]

    @property
    def explanation(self) -> list[str]:
        """The findings from the verdict on."""
        record = self.record
        if self._is_exact:
            return ["The fit is exact: no error is left to explain.", self._describe_best_model()]
        return [
            describe_verdict(record),
            *self.get_note_messages("drift"),
            self._describe_best_model(),
            self._describe_components(),
            *self.describe_lack_of_fit(),
        ]

    @property
    def tables(self) -> list[TextTable]:
        record = self.record
        estimates, intervals = super().tables
        tables = [add_status_column(estimates, record), intervals, *self.build_metric_tables()]
        tables.append(build_forecast_table(record.forecast))
        if record.columns:
            cells = [[column.name, column.treatment] for column in record.columns]
            tables.append(TextTable("Features", ["feature", "treatment"], cells, text_columns=2))
        return tables

    @property
    def exclusion_text(self) -> str:
        """The leaking features and missing-value codes that the cleaned diagnosis leaves out."""
        names = []
        if self.record.without_leak:
            names.append(format_list(self.record.without_leak.columns))
        if self.record.without_codes:
            names.append(format_codes(self.record.without_codes.codes))
        return " and ".join(names)

    @property
    def model_usage(self) -> list[str]:
        """Which model `.model` is and how to use it, unless that is just the best candidate."""
        record = self.record
        if leak := record.without_leak:
            is_improved = any(remedy.tried for remedy in leak.diagnosis.advice)
            adjective = "improved" if is_improved else "best"
            subject = f"The {adjective} model without {format_list(leak.columns)}"
            usage = describe_model_access(subject, "diagnose")
            return [f"{usage} If there is no leakage, use .model_with_leak or --with-leak."]
        if record.without_codes:
            codes = format_codes(record.without_codes.codes)
            return [
                f"The .model of diagnose(), and --new, read {codes} as a number. For the model "
                "that reads it as missing, use code_free().model or --missing."
            ]
        if evaluated := [remedy for remedy in record.advice if remedy.tried]:
            first, *others = evaluated
            has_other = first.snippet is None and any(one.snippet or one.window for one in others)
            tuned = " Your own model, improved, is .tuned_model." * has_other
            return [describe_model_access("The model with the first remedy", "diagnose") + tuned]
        return []

    @property
    def _is_error_uneven(self) -> bool:
        periods, groups = self.record.periods or (), self.record.by_group
        varies_over_time = any(a.error_low > b.error_high for a in periods for b in periods)
        return varies_over_time or bool(groups and groups.worse_count)

    def build_breakdowns(self, *, for_saving: bool = False) -> list[Breakdown]:
        """Return the sections on the costs, the error over time and by group, and the features."""
        costs = [build_cost_section(self.record.costs)] if self.record.costs else []
        return [
            *costs,
            *build_breakdowns(self.record, self.loss_header, for_saving=for_saving),
            *build_importance_section(self.record, for_saving=for_saving),
        ]

    def _format_summary(self, model_usage: Sequence[str] = ()) -> list[str]:
        sections = (section for one in self.build_breakdowns() for section in one.format())
        return [*super()._format_summary(model_usage), *sections]

    def format_body(self) -> list[str]:
        tables = [format_table(table) for table in self.tables]
        if (cleaned_record := self.record.get_cleaned()) is None:
            return [*self._format_summary(self.model_usage), *tables]
        cleaned = DiagnosisText(cleaned_record)
        cleaned_heading = _format_heading(f"Without {self.exclusion_text}")
        cleaned_tables = [format_table(table) for table in cleaned.tables[:2]]
        # The diagnosis that `.model` comes from is printed first.
        if self.record.without_leak:
            first = [cleaned_heading, *cleaned._format_summary(self.model_usage), *cleaned_tables]
            second = [_format_heading("With nothing left out"), *self._format_summary(), *tables]
        else:
            first = [*self._format_summary(self.model_usage), *tables]
            second = [cleaned_heading, *cleaned._format_summary(), *cleaned_tables]
        return first + second

    def _describe_best_remedy(self) -> list[str]:
        record = self.record
        if (remedy := record.best_remedy) is None or self._is_exact:
            return []
        gain = format_percent(remedy.gain or 0.0)
        if effect := record.ranking_effect:
            return [f"{remedy.action}. That takes {effect.describe()}, out of fold."]
        if remedy.tried:
            return [f"{remedy.action}. That removes {gain} of the out-of-fold error."]
        subject = "4 times as many" if remedy.code == "more_rows" else "that"
        return [f"{remedy.action}: {subject} should remove about {gain} of the error."]

    def _describe_best_model(self) -> str:
        record = self.record
        subject = "Your model" if len(record.rows) == 1 else "Best model"
        sentences = [
            f"{subject}: {record.best}, with {self._format_error()}.",
            self._describe_baseline_gain(),
            *describe_ranking(record),
            *self.describe_paired_difference(),
        ]
        return " ".join(sentences)

    def _describe_components(self) -> str:
        record = self.record
        sentences = [f"Its error is {format_component_fractions(record.row(record.best))}."]
        if self._is_noise_upper_bound:
            sentences.append("The noise is only an upper bound: much of it could be bias².")
        sentences.append(f"For this model, {describe_forecast(record.forecast, record.best)}.")
        return " ".join(sentences)

    @property
    def _is_noise_upper_bound(self) -> bool:
        return bool(self.get_note_messages("noise_open"))


def _format_heading(title: str) -> str:
    text = wrap_paragraph(title)
    return f"{text}\n{'=' * len(text)}"
