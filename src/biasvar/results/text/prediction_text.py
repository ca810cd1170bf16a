"""The text of a diagnosis of predictions."""

from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.advice_record import Advice, format_gain
from biasvar.results.diagnosis_record import MIN_REDUCIBLE
from biasvar.results.formatting import (
    TextTable,
    format_estimate,
    format_number,
    format_percent,
    format_table,
)
from biasvar.results.prediction_record import CORRECTION_CODES, PredictionRecord
from biasvar.results.text.findings_text import FindingsText

# Without a significant correction, little is reducible if the upper bound is below this.
MAX_SMALL_REDUCIBLE = 0.2
# By the code of a warning, the headline that replaces the finding.
WARNING_HEADLINES = {
    "in_sample": "The model may have memorized these rows. Its true error may be far higher.",
    "misaligned": "These predictions may not belong to these targets.",
}
UNKNOWN_VARIANCE = (
    "Its variance is unknown, as one set of predictions cannot show how the fit changes with the "
    "training rows. The error that no correction removes may be noise, variance or undetected "
    "bias²."
)


class PredictionText(FindingsText):
    title = "Diagnosis of predictions"
    record: PredictionRecord

    @property
    def summary_paragraphs(self) -> list[str]:
        return self.explanation

    @property
    def explanation(self) -> list[str]:
        performance = f"Your model has {self._format_error()}. {self._describe_baseline_gain()}"
        headlines = [
            text for code, text in WARNING_HEADLINES.items() if self.get_note_messages(code)
        ]
        if self._is_exact:
            finding = "The predictions are exact: no error is left to explain."
            return [" ".join([*headlines, finding]), performance]
        return [" ".join(headlines) or self._describe_finding(), performance, UNKNOWN_VARIANCE]

    @property
    def tables(self) -> list[TextTable]:
        record = self.record
        [row] = record.rows
        is_in_sample = self.get_note_messages("in_sample")
        cells = [[self.loss_name, format_estimate(row, "error")]]
        cells += [[name, format_estimate(row, name)] for name in record.run.metrics or ()]
        cells += [
            [f"{self.loss_name} of a constant", format_number(record.baseline)],
            ["reducible", "unknown" if is_in_sample else self._format_reducible()],
            ["variance", "unknown"],
        ]
        return [TextTable("With 95% confidence intervals", ["quantity", "estimate"], cells)]

    @property
    def model_usage(self) -> list[str]:
        if self.record.best_remedy is None:
            return []
        return [
            "The first correction is the .correct(X_new, y_pred_new) of the result that "
            "diagnose_predictions() returns, but is not saved with it. On the command line, "
            "--new FILE --predictions FILE applies it."
        ]

    def format_body(self) -> list[str]:
        return [*self._format_summary(self.model_usage), *map(format_table, self.tables)]

    def _describe_metrics(self) -> list[str]:
        positive = self.record.run.positive
        return [] if positive is None else [f"The metrics' positive class is {positive}."]

    def _format_reducible(self) -> str:
        record = self.record
        bounds = record.reducible_low or 0.0, record.reducible_high or 0.0
        return format_gain(Estimate(record.reducible or 0.0, *bounds))

    def _compare_corrections(self, recommended: Advice) -> str:
        """Say why the recommended correction is not the one with the largest gain."""
        gain = Estimate(*(recommended[key] for key in ("gain", "gain_low", "gain_high")))
        are_both_significant = {advice.code for advice in self.record.advice} >= {*CORRECTION_CODES}
        reason = "it needs the features" if are_both_significant else "that is not significant"
        return (
            f"The recommended correction removes {format_gain(gain)} of the error. Another removes "
            f"{self._format_reducible()}, but {reason}."
        )

    def _describe_finding(self) -> str:
        record = self.record
        amount = f"cross-validated correction removes {self._format_reducible()} of the error"
        is_large = (record.reducible or 0.0) >= MIN_REDUCIBLE
        if is_large and (correction := record.correction):
            finding = "are miscalibrated" if correction.code == "recalibrate" else "can be improved"
            if format_percent(correction["gain"]) == format_percent(record.reducible or 0.0):
                return f"These predictions {finding}. The best {amount}."
            return f"These predictions {finding}. {self._compare_corrections(correction)}"
        if not is_large and (record.reducible_high or 0.0) < MAX_SMALL_REDUCIBLE:
            return f"Little of this error is reducible with these rows. The best {amount}."
        reason = "that is not significant" if is_large else "a larger gain cannot be excluded"
        finding = "It is unclear whether this error is reducible"
        if record.missed:
            finding = "These predictions miss a pattern, but what correcting it gains is unclear"
        return f"{finding}. The best {amount}, but {reason}."
