"""The text of a learning curve and its forecast."""

from collections.abc import Sequence

from biasvar.results.formatting import (
    COMPONENT_NAMES,
    INTERVAL_HEADER,
    TextTable,
    format_interval,
    format_number,
)
from biasvar.results.learning_curve_record import LearningCurveRecord
from biasvar.results.rows import Forecast
from biasvar.results.text.base import ResultText


class LearningCurveText(ResultText):
    title = "Learning curve"
    record: LearningCurveRecord

    @property
    def summary_paragraphs(self) -> list[str]:
        model = self.record.primary_model
        return [
            f"For {model}, {describe_forecast(self.record.forecast, model)}.",
            *self.get_note_messages("drift"),
        ]

    @property
    def tables(self) -> list[TextTable]:
        return [self._build_size_table(), build_forecast_table(self.record.forecast)]

    def _build_size_table(self) -> TextTable:
        rows = self.record.rows
        components = COMPONENT_NAMES
        if self.record.noise_source == "unknown":
            components = {"bias_sq_plus_noise": "bias² + noise", "variance": "variance"}
        header = [
            "model",
            "rows",
            self.loss_header,
            INTERVAL_HEADER,
            "training",
            *components.values(),
        ]
        cells = [
            [
                row.model,
                f"{row.n_train:,}",
                format_number(row.error),
                format_interval(row, "error"),
                *(format_number(row[key]) for key in ("train_error", *components)),
                *self.format_scores(row).values(),
            ]
            for row in rows
        ]
        title = "Error by training set size, with its 95% confidence interval (CI)"
        return TextTable(title, [*header, *self.format_scores(rows[0])], cells)


def describe_forecast(forecast: Sequence[Forecast], model: str) -> str:
    """Return a clause on the error of `model` with 4 times the data."""
    [entry] = [entry for entry in forecast if entry.model == model and entry.factor == 4]
    direction = "lower" if entry.ratio <= 1 else "raise"
    verb = "may" if entry.ratio_low < 1 < entry.ratio_high else "would"
    clause = f"4 times the data {verb} {direction} the error by about {abs(1 - entry.ratio):.0%}"
    low, high = f"{entry.ratio_low - 1:+z.0%}", f"{entry.ratio_high - 1:+z.0%}"
    return clause if low == high else f"{clause} (a change of {low} to {high})"


def build_forecast_table(forecast: Sequence[Forecast]) -> TextTable:
    cells: dict[str, list[str]] = {}
    for entry in forecast:
        text = f"{entry.ratio:.2f} ({entry.ratio_low:.2f} to {entry.ratio_high:.2f})"
        cells.setdefault(entry.model, [entry.model]).append(text)
    title = "Forecast: the error with more data, relative to the current error"
    return TextTable(title, ["model", "2 times the data", "4 times the data"], [*cells.values()])
