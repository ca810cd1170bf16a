"""The text of an error analysis and its advice, for a model or for its predictions."""

from collections.abc import Sequence

from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.advice_record import format_gain
from biasvar.results.base import TIME_LIMIT_CODE
from biasvar.results.error_patterns import MAX_LISTED_VALUES, HighLossRows, format_value
from biasvar.results.findings_record import AnyFindings
from biasvar.results.formatting import escape_unprintable, format_number, wrap_paragraph
from biasvar.results.text.base import ResultText, format_bullet_list

# With fewer rows, only a segment with a much higher error can be detected.
SMALL_TABLE_ROW_COUNT = 500


class FindingsText(ResultText):
    record: AnyFindings

    @property
    def _is_exact(self) -> bool:
        return self.record.is_exact(self.record.row(self.record.primary_model))

    @property
    def _is_error_uneven(self) -> bool:
        """Whether the error differs significantly between periods or groups."""
        return False

    @property
    def missed_patterns(self) -> list[str]:
        record = self.record
        # A drift hides patterns, and an exact fit has no residuals.
        was_searched = record.segments is not None and not self.get_note_messages("drift")
        if record.missed == () and was_searched and not self._is_exact:
            return ["A search of the residuals found no significant curve, step or interaction."]
        return [pattern.message for pattern in record.missed or ()]

    @property
    def long_value_lists(self) -> list[tuple[str, list[str]]]:
        """The feature and all values of each condition that a segment's message abbreviates."""
        return [
            (condition.column, [format_value(value) for value in condition.values])
            for segment in self.record.segments or ()
            for condition in segment.conditions
            if condition.values and len(condition.values) > MAX_LISTED_VALUES
        ]

    @property
    def unhelpful_remedies(self) -> list[str]:
        return [remedy.message for remedy in self.record.unhelpful or ()]

    @property
    def metric_remarks(self) -> list[str]:
        """Why a metric before a remedy differs from the primary model's, if one does."""
        row = self.record.row(self.record.primary_model)
        clauses: dict[str, str] = {}
        for effect in (effect for remedy in self.record.advice for effect in remedy.metrics or ()):
            name = effect.metric
            before, overall = (format_number(value, 3) for value in (effect.before, row.get(name)))
            if before != overall and name in row:
                clauses.setdefault(name, f"{name} is {before} there and {overall} overall")
        if not clauses:
            return []
        return [
            "Metrics with and without a remedy are compared within the folds of one "
            "cross-validation, so they can differ from the model's overall ones: "
            f"{'; '.join(clauses.values())}."
        ]

    @property
    def model_usage(self) -> list[str]:
        """How to apply the first remedy."""
        return []

    def describe_error_locations(self, *, for_saving: bool = False) -> list[str]:
        """Describe the rows and segments with a high error.

        With `for_saving`, rows are named only by number or date, as other labels may be private.
        """
        record = self.record
        if self._is_exact:
            return []
        sentences = []
        if record.few_rows:
            row_names = record.format_worst_rows(for_saving=for_saving)
            sentences.append(_describe_high_loss_rows(record.few_rows, row_names))
        if record.segments is None or record.segments:
            return sentences + [segment.message for segment in record.segments or ()]
        if self._is_error_uneven:
            return [*sentences, "No segment of one or two features is significantly worse."]
        summary = "Otherwise the error is uniform" if sentences else "The error is uniform"
        if self.get_note_messages(TIME_LIMIT_CODE):
            summary += ", as far as the rows searched within the time limit can show"
        elif (record.run.rows or 0) < SMALL_TABLE_ROW_COUNT:
            summary += f", as far as {record.run.rows} rows can show"
        return [*sentences, f"{summary}: no segment of one or two features is significantly worse."]

    def _format_summary(self, model_usage: Sequence[str] = ()) -> list[str]:
        advice = [
            wrap_paragraph(remedy.message, f"{rank}. ") + _format_snippet(remedy.snippet)
            for rank, remedy in enumerate(self.record.advice, 1)
        ]
        return [
            *map(wrap_paragraph, self.summary_paragraphs),
            *format_bullet_list("Where the error lies", self.describe_error_locations()),
            *format_bullet_list("What the model misses", self.missed_patterns),
            "\n".join(["What to do next", *advice]).rstrip(),
            *map(wrap_paragraph, [*self.metric_remarks, *model_usage]),
            *format_bullet_list(self.unhelpful_title, self.unhelpful_remedies),
        ]

    def _format_error(self) -> str:
        """Return the primary model's loss, followed by its scores and metrics in parentheses."""
        record = self.record
        row = record.row(record.primary_model)
        metrics = [name for name in record.run.metrics or () if name != "accuracy"]
        scores = self.format_scores(row) | {name: format_number(row[name], 3) for name in metrics}
        error = f"{self.loss_name} {format_number(row.error)}"
        if scores:
            error += f" ({', '.join(f'{name} {score}' for name, score in scores.items())})"
        return error

    def _describe_baseline_gain(self) -> str:
        baseline_gain = self.record.gain
        gain = Estimate(baseline_gain.gain, baseline_gain.gain_low, baseline_gain.gain_high)
        if gain.low > 0:
            return f"It removes {format_gain(gain)} of a constant prediction's error."
        if gain.high < 0:
            return (
                f"It is worse than a constant prediction: its error is {1 - gain.value:.3g} times "
                f"as large ({1 - gain.high:.3g} to {1 - gain.low:.3g})."
            )
        if gain.low == gain.high:
            return "It is no better than a constant prediction."
        return "It is not significantly better than a constant prediction."


def _describe_high_loss_rows(rows: HighLossRows, row_names: str) -> str:
    subject = "One row carries" if rows.count == 1 else f"{rows.count:,} rows carry"
    summary = f"{subject} {rows.error_share:.0%} of the error"
    summary += f": {row_names}." if row_names else "."
    return f"{summary} {_describe_likely_cause(rows, has_names=bool(row_names))}"


def _describe_likely_cause(rows: HighLossRows, *, has_names: bool) -> str:
    them, their = ("it", "its") if rows.count == 1 else ("them", "their")
    data_error = "a recording error, or a cause that no feature captures"
    if (missed_count := rows.missed_by_all) is None:
        return f"Check {them} for {data_error}."
    if missed_count >= 0.75 * rows.count:
        subset = them if missed_count == rows.count else f"{missed_count:,} of them"
        return f"Every model misses {subset}, so look for {data_error}."
    if missed_count <= 0.25 * rows.count:
        return (
            f"Other models predict {'most of them' if missed_count else them} far better, so this "
            f"model is at fault: look for extreme or rare values in {their} features."
        )
    return (
        f"Every model misses {missed_count:,} of them{' (named first)' if has_names else ''}, "
        f"which points to {data_error}. Other models come far closer on "
        f"{rows.count - missed_count:,}."
    )


def _format_snippet(snippet: str | None) -> str:
    """Return the code between blank lines. It is not indented, so that it can be pasted."""
    if snippet is None:
        return ""
    return "\n".join(["", "", *map(escape_unprintable, snippet.splitlines()), ""])
