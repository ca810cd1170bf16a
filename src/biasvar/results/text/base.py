"""The text that all kinds of result share."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

from biasvar.metrics.losses import SQUARED
from biasvar.results.base import ALERT_CODES, AnyResult
from biasvar.results.formatting import (
    TextTable,
    format_estimate,
    format_number,
    format_r_squared,
    format_table,
    wrap_paragraph,
)
from biasvar.results.rows import Row
from biasvar.utils.errors import format_list
from biasvar.utils.record import Record

# Two errors that differ by less than this fraction are equal up to rounding.
TIE_TOLERANCE = 1e-9


class ResultText(ABC):
    """The text of one record. Its properties are read by `format` and by the HTML templates."""

    title: ClassVar[str]
    # Notes with these codes appear elsewhere in the text, and not among the footnotes.
    inline_note_codes: tuple[str, ...] = (*ALERT_CODES, "drift")
    unhelpful_title = "Evaluated, but not recommended"

    def __init__(self, record: AnyResult) -> None:
        self.record = record

    @property
    @abstractmethod
    def summary_paragraphs(self) -> list[str]:
        """The conclusions, one paragraph each, the most important first."""

    @property
    @abstractmethod
    def tables(self) -> list[TextTable]: ...

    @property
    def heading(self) -> str:
        subject = self.record.run.target or self.record.run.problem
        return f"{self.title}: {subject}" if subject else self.title

    @property
    def subtitle(self) -> str:
        run = self.record.run
        row_count = f"{run.rows:,} rows" if run.rows else ""
        return ", ".join(filter(None, [self.loss_name, row_count, run.splitting]))

    @property
    def alerts(self) -> list[str]:
        """Warnings that must be read before the numbers can be trusted."""
        return self.get_note_messages(*ALERT_CODES)

    @property
    def footnotes(self) -> list[str]:
        notes = [n.message for n in self.record.notes if n.code not in self.inline_note_codes]
        return [*self._describe_metrics(), *notes, *self._describe_unresolved_bias()]

    @property
    def loss_name(self) -> str:
        return self.record.loss_function.title

    @property
    def loss_header(self) -> str:
        """The header of a table's column of errors."""
        return "MSE" if self.record.loss_function is SQUARED else self.loss_name

    @property
    def primary_index(self) -> int:
        return self.record.rows.index(self.record.row(self.record.primary_model))

    def format(self) -> str:
        """Return the whole text, laid out for a terminal."""
        sections = [wrap_paragraph(f"{self.title}: {self.subtitle}")]
        sections += map(wrap_paragraph, self.alerts)
        sections += self.format_body()
        sections += format_bullet_list("Notes", self.footnotes)
        return "\n\n".join(sections)

    def format_body(self) -> list[str]:
        """Return the sections between the alerts and the footnotes."""
        return [*map(wrap_paragraph, self.summary_paragraphs), *map(format_table, self.tables)]

    def get_note_messages(self, *codes: str) -> list[str]:
        return [note.message for note in self.record.notes if note.code in codes]

    def format_scores(self, row: Row) -> dict[str, str]:
        """Return the conventional scores for the loss, by name: RMSE and R², D², or accuracy."""
        loss, baseline = self.record.loss_function, self.record.baseline
        if loss.needs_positive and baseline:
            return {"D²": self._format_r_squared(row, baseline)}
        if loss is not SQUARED:
            return {"accuracy": f"{row['accuracy']:.1%}"} if "accuracy" in row else {}
        scores = {"RMSE": format_number(math.sqrt(row.error))}
        if baseline:
            scores["R²"] = self._format_r_squared(row, baseline)
        return scores

    def describe_primary_error(self, error_text: str) -> str:
        """Return the sentence that names the primary model and its error."""
        model = self.record.primary_model
        if len(self.record.rows) > 1:
            return f"Lowest error: {model}, with {self.loss_name} {error_text}."
        return f"Your model: {model}, with {self.loss_name} {error_text}."

    def describe_paired_difference(self) -> list[str]:
        """Compare the errors of exactly two candidates, on the same rows."""
        rows = self.record.rows
        if len(rows) != 2 or "excess" not in rows[0] or all(map(self.record.is_exact, rows)):
            return []
        best, other = sorted(rows, key=lambda row: row["excess"])
        if other["excess"] <= TIE_TOLERANCE * other["error"]:
            return [f"{best['model']} and {other['model']} have the same {self.loss_name}."]
        difference = (
            f"its {self.loss_name} is lower by {format_estimate(other, 'excess')}, or "
            f"{other['excess'] / other['error']:.1%}"
        )
        if other["excess_low"] > 0:
            return [f"{best['model']} is significantly better than {other['model']}: {difference}."]
        return [
            f"{best['model']} may be better than {other['model']}: {difference}. The difference "
            "is not significant."
        ]

    def build_metric_tables(self) -> list[TextTable]:
        """Return a table of the metrics, if the run has any."""
        if not (names := self.record.run.metrics):
            return []
        cells = [
            [row["model"], *(format_estimate(row, name) for name in names)]
            for row in self.record.rows
        ]
        title = "Metrics, with 95% confidence intervals"
        return [TextTable(title, ["model", *names], cells, highlighted_index=self.primary_index)]

    def _describe_metrics(self) -> list[str]:
        run = self.record.run
        if not run.metrics:
            return []
        note = (
            f"Only a loss, here the {self.loss_name}, decomposes into bias², variance and noise. "
            "The metrics do not, and ranking metrics are means over folds."
        )
        return [note if run.positive is None else f"{note} Their positive class is {run.positive}."]

    def _describe_unresolved_bias(self) -> list[str]:
        if not (labels := self.record.unresolved_models):
            return []
        return [
            f"The rounds cannot resolve the bias² of {format_list(labels)}: the mean of so few "
            "fits has a sampling error as large as its distance from the truth. Use more rounds."
        ]

    def _format_r_squared(self, row: Row, baseline: float) -> str:
        return format_r_squared(1 - row.error / baseline, 1 - self._lowest_error / baseline)

    @cached_property
    def _lowest_error(self) -> float:
        return min(row.error for row in self.record.get_rows_of_type(Row))


def format_upper_bound(result: AnyResult, row: Record, key: str) -> str | None:
    """Return "< bound" if `row[key]` is a bias² that the simulation cannot resolve, else None."""
    if key == "bias_sq" and row["model"] in result.unresolved_models:
        return f"< {format_number(row['bias_sq_high'], 2)}"
    return None


def describe_model_access(subject: str, function_name: str) -> str:
    """Say where a fitted model is, in words that are also true of a loaded result."""
    return (
        f"{subject} is the .model of the result that {function_name}() returns, but is not saved "
        "with it. On the command line, --new FILE --predictions FILE applies it."
    )


def format_bullet_list(title: str, items: list[str]) -> list[str]:
    """Return one section, or none if `items` is empty."""
    bullets = [wrap_paragraph(item, "- ") for item in items]
    return ["\n".join([title, *bullets])] if bullets else []
