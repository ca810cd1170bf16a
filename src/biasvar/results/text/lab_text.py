"""The text of a lab. The lab writes its own conclusions and tables, which are laid out here."""

from dataclasses import replace

from biasvar.results.formatting import TextTable, format_number
from biasvar.results.lab_record import LabRecord
from biasvar.results.text.base import ResultText, format_bullet_list

LAB_TITLES = {
    "tradeoff": "the bias-variance trade-off",
    "kfold": "choosing a degree by K-fold cross-validation",
    "slope": "the bias and variance of a fitted slope",
}
TRUE_FUNCTIONS = {"tradeoff": "sin(1.5x) + 0.5x", "kfold": "the cubic x - x³"}
# By the header of a table's first column.
ROW_LABEL_PREFIXES = {"degree": "degree ", "samples": "N = ", "m": "m = "}
# The terms of each lab, for output that has no lesson around it.
DEFINITIONS = {
    "tradeoff": (
        f"The truth is {TRUE_FUNCTIONS['tradeoff']}. Each round fits a polynomial of each degree "
        "to a new training set of noisy samples.",
        "Bias² is the squared distance of the mean fit from the truth, and variance is the mean "
        "squared distance of the fits from their mean.",
        "The test error is the mean squared error on new samples: bias² + variance + noise. It is "
        "a mean over the rounds, and 'median round' is their median.",
    ),
    "kfold": (
        f"The truth is {TRUE_FUNCTIONS['kfold']}, so the true degree is 3. The noise has variance "
        "0.01. Each run draws a new data set of N samples.",
        "The K-fold loss divides the samples into K folds, and averages the mean squared error on "
        "each fold of the polynomial fitted to the others.",
        "A degree is tied if its loss is within one standard error of the lowest, and not "
        "significantly worse on the same samples.",
    ),
    "slope": (
        "Y = θ_true X + ξ, where θ_true is the true slope, X is standard normal, and ξ is noise "
        "with mean 0, independent of X.",
        "m is the number of samples (X, Y) in a training set. Each round draws a new training set.",
        "Θ* = ΣXY / ΣX² is the slope fitted to one training set. E[Θ*] is its mean and Var[Θ*] its "
        "variance, over training sets. It is unbiased if E[Θ*] = θ_true.",
        "L(θ) = E[(Y - θX)²] is the loss of the slope θ on new samples, and θ_best minimises it.",
        "L_var(Θ*) = L(Θ*) - L(θ_best) is the variance loss: the extra loss of the fitted slope.",
        "SE is the standard error of a simulated value, due to the finite number of rounds.",
    ),
}


class LabText(ResultText):
    title = "Lab"
    record: LabRecord

    @property
    def heading(self) -> str:
        return f"Lab: {LAB_TITLES[self.record.name]}"

    @property
    def subtitle(self) -> str:
        return f"{self.record.name}, {self.record.run.splitting}"

    @property
    def summary_paragraphs(self) -> list[str]:
        return list(self.record.conclusions)

    @property
    def definitions(self) -> list[str]:
        return list(DEFINITIONS[self.record.name])

    @property
    def tables(self) -> list[TextTable]:
        return [
            TextTable(
                table.title,
                table.header,
                [[_format_cell(value) for value in row] for row in table.rows],
                highlighted_index=table.marked,
            )
            for table in self.record.tables
        ]

    @property
    def labelled_tables(self) -> list[TextTable]:
        """The tables, with row labels that need no header, since a narrow page hides it."""
        tables = []
        for table in self.tables:
            prefix = ROW_LABEL_PREFIXES.get(table.header[0], "")
            rows = [[prefix + label, *cells] for label, *cells in table.rows]
            tables.append(replace(table, rows=rows))
        return tables

    def format_body(self) -> list[str]:
        return [*format_bullet_list("Definitions", self.definitions), *super().format_body()]


def _format_cell(value: object) -> str:
    return format_number(value) if isinstance(value, float) else str(value)
