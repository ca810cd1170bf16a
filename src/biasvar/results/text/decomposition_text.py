"""The text of a decomposition."""

import numpy as np

from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.formatting import COMPONENT_NAMES, TextTable, format_interval, format_number
from biasvar.results.rows import ComponentsRow
from biasvar.results.text.base import ResultText, format_upper_bound
from biasvar.results.text.curve_fit_text import add_lack_of_fit_column, describe_lack_of_fit


class DecompositionText(ResultText):
    title = "Decomposition"
    record: DecompositionRecord

    @property
    def summary_paragraphs(self) -> list[str]:
        row = self.record.row(self.record.primary_model)
        if self.record.is_exact(row):
            return [f"The fit of {row.model} is exact: no error is left to decompose."]
        sentences = [
            self.describe_primary_error(format_number(row.error)),
            f"That is {format_component_fractions(row)}.",
        ]
        if row.variance_seed is not None and row.variance > 0:
            fraction = row.variance_seed / row.variance
            sentences.append(f"The random seed causes {fraction:.0%} of its variance.")
        return [
            " ".join(sentences + self._describe_peaks(row)),
            *self.get_note_messages("drift"),
            *self.describe_paired_difference(),
            *self.describe_lack_of_fit(),
        ]

    @property
    def tables(self) -> list[TextTable]:
        headers = self._select_headers()
        return [self._build_estimate_table(headers), self._build_interval_table(headers)]

    def describe_lack_of_fit(self) -> list[str]:
        test = self.record.lack_of_fit
        return [describe_lack_of_fit(test, self.record.primary_model)] if test else []

    def _describe_peaks(self, row: ComponentsRow) -> list[str]:
        """Locate the maxima of bias² and variance, for a simulation with one feature."""
        profile = self.record.profile
        if not profile or np.shape(profile.x)[1] > 1:
            return []
        x = np.ravel(profile.x)
        components = profile.models[row.model]
        peaks = [
            f"{COMPONENT_NAMES[key]} peaks at x = {x[np.argmax(components[key])]:.3g}"
            for key in ("bias_sq", "variance")
            if row[f"{key}_low"] > 0
        ]
        return [f"Its {' and its '.join(peaks)}."] if peaks else []

    def _select_headers(self) -> dict[str, str]:
        """Return the header of each estimate that the rows have, by its key."""
        rows = self.record.rows
        headers = {"error": self.loss_header, "bias_sq": "bias²", "variance": "variance"}
        if any("variance_seed" in row for row in rows):
            headers["variance_seed"] = "seed variance"
        headers["noise"] = "noise"
        if "train_error" in rows[0]:
            headers["train_error"] = "training"
        return headers

    def _build_estimate_table(self, headers: dict[str, str]) -> TextTable:
        rows = self.record.rows
        header = ["model", *headers.values(), *self.format_scores(rows[0])]
        cells = [
            [
                row.model,
                *(self._format_cell(row, key) for key in headers),
                *self.format_scores(row).values(),
            ]
            for row in rows
        ]
        table = TextTable("", header, cells, highlighted_index=self.primary_index)
        return add_lack_of_fit_column(table, rows)

    def _build_interval_table(self, headers: dict[str, str]) -> TextTable:
        rows = self.record.rows
        keys = [key for key in headers if any(format_interval(row, key) for row in rows)]
        return TextTable(
            "95% confidence intervals",
            ["model", *(headers[key] for key in keys)],
            [[row.model, *(format_interval(row, key) for key in keys)] for row in rows],
            highlighted_index=self.primary_index,
        )

    def _format_cell(self, row: ComponentsRow, key: str) -> str:
        return format_upper_bound(self.record, row, key) or format_number(row.get(key))


def format_component_fractions(row: ComponentsRow) -> str:
    # Adding 0.0 turns -0.0 into 0.0.
    bias, variance, noise = (
        f"{round(row[key] / row.error, 2) + 0.0:.0%} {name}"
        for key, name in COMPONENT_NAMES.items()
    )
    return f"{bias}, {variance} and {noise} (irreducible error)"
