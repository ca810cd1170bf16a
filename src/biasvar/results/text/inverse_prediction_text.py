"""The table of a selection's unknowns: new readings, and the x that its curve gives for each."""

import math

import numpy as np

from biasvar.results.curve_fit import FitSummary, Unknown, Unknowns
from biasvar.results.formatting import TextTable, format_number
from biasvar.results.validation_record import SelectionRecord


def describe_unknowns(record: SelectionRecord, fit: FitSummary, unknowns: Unknowns) -> str:
    feature = fit.column
    text = (
        f"Each new reading of {record.run.target} is converted to {feature} with the curve of "
        f"{record.best} (inverse prediction). The {100 * unknowns.level:g}% confidence interval "
        f"(CI) contains every {feature} whose prediction interval contains the reading, so it "
        "allows for the errors of both the curve and the reading."
    )
    if unknowns.count > len(unknowns.rows):
        text += (
            f" These are the first {len(unknowns.rows):,} of {unknowns.count:,} readings. The "
            "predictions file has them all."
        )
    return text


def build_unknowns_table(record: SelectionRecord, fit: FitSummary, unknowns: Unknowns) -> TextTable:
    is_date = bool(fit.is_date)
    header = [
        unknowns.name_column,
        record.run.target or "y",
        fit["column"],
        f"{100 * unknowns.level:g}% CI",
    ]
    cells = [[row.name, f"{row.y:.6g}", *format_estimates(row, is_date)] for row in unknowns.rows]
    if any(row.remark for row in unknowns.rows):
        header.append("remark")
        cells = [[*line, row.remark] for line, row in zip(cells, unknowns.rows, strict=True)]
    return TextTable("", header, cells)


def format_estimates(unknown: Unknown, is_date: bool) -> tuple[str, str]:
    """Return x and its interval, to the second significant digit of the interval's width."""
    digits = 4
    if unknown.x and unknown.low is not None and unknown.high is not None:
        relative_width = max((unknown.high - unknown.low) / abs(unknown.x), 1e-8)
        digits = max(2 - math.floor(math.log10(relative_width)), 3)

    def format_x(x: float | None, default: str) -> str:
        if x is None:
            return default
        return str(np.datetime64(math.floor(x), "D")) if is_date else format_number(x, digits)

    if unknown.x is unknown.low is unknown.high is None:
        return "–", "–"
    interval = f"{format_x(unknown.low, '-∞')} to {format_x(unknown.high, '∞')}"
    return format_x(unknown.x, "–"), interval
