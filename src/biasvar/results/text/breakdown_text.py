"""The sections of a diagnosis on the error over time and by group."""

from collections.abc import Sequence
from typing import NamedTuple

from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.advice_record import format_gain
from biasvar.results.breakdown_records import (
    GroupSummary,
    NaiveForecast,
    SubgroupError,
    find_better_forecast,
)
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.formatting import (
    TextTable,
    format_interval,
    format_number,
    format_numbers,
    format_table,
    shorten_distinctly,
)
from biasvar.results.text.base import format_bullet_list
from biasvar.utils.errors import format_list

MAX_NAMED_GROUPS = 5
MAX_LABEL_LENGTH = 60


class Breakdown(NamedTuple):
    # The id of its section in the report.
    name: str
    title: str
    sentences: list[str]
    tables: list[TextTable]

    def format(self) -> list[str]:
        return [*format_bullet_list(self.title, self.sentences), *map(format_table, self.tables)]


def build_breakdowns(
    record: DiagnosisRecord, loss_header: str, *, for_saving: bool
) -> list[Breakdown]:
    """Return the sections that `record` has. With `for_saving`, no private label is named."""
    breakdowns = []
    if record.periods:
        sentences = [*_describe_drift(record), _describe_periods(record)]
        cells = [[period.title, *_format_cells(period)] for period in record.periods]
        tables = [_build_table(record, "The error by period", "period", loss_header, cells)]
        if record.naive:
            sentences += _describe_naive_forecasts(record, record.naive)
            tables.append(_build_naive_table(record, record.naive, loss_header))
        breakdowns.append(Breakdown("time", "The error over time", sentences, tables))
    if summary := record.by_group:
        labels = record.name_worst_groups(for_saving=for_saving)
        names = shorten_distinctly(labels, _shorten_label)
        pairs = zip(names, summary.worst, strict=True)
        cells = [[name, *_format_cells(group)] for name, group in pairs]
        table = _build_table(record, summary.title, "group", loss_header, cells)
        sentences = _describe_groups(summary, names, record.loss_function.title)
        if for_saving and record.name_worst_groups(for_saving=False) != labels:
            sentences.append("Group labels may be private, so only the printed result has them.")
        breakdowns.append(Breakdown("groups", "The error by group", sentences, [table]))
    return breakdowns


def _shorten_label(label: str) -> str:
    half = MAX_LABEL_LENGTH // 2
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[:half]}…{label[1 - half :]}"


def _format_cells(subgroup: SubgroupError) -> list[str]:
    estimates = (
        f"{format_number(subgroup[key], 3)} ({format_interval(subgroup, key) or 'exact'})"
        for key in ("error", "residual")
    )
    return [f"{subgroup.rows:,}", *estimates]


def _build_table(
    record: DiagnosisRecord, title: str, noun: str, loss_header: str, cells: list[list[str]]
) -> TextTable:
    header = [noun, "rows", loss_header, f"mean of {record.residual_title}"]
    return TextTable(f"{title}, with 95% confidence intervals", header, cells)


def _describe_drift(record: DiagnosisRecord) -> list[str]:
    if record.drift is None:
        return []
    row = record.row(record.best)
    if not record.drift:
        return ["No significant part of this model's error is due to drift."]
    values = record.drift, record.drift_low, record.drift_high, row.bias_sq
    drift, low, high, bias_sq = format_numbers(*values)
    return [
        f"Drift makes {drift} ({low} to {high}) of the bias² of {bias_sq}, "
        f"and {record.drift / row.error:.0%} of the whole error."
    ]


def _describe_periods(record: DiagnosisRecord) -> str:
    periods = record.periods or ()
    worst, last = max(periods, key=lambda period: period.error), periods[-1]
    text = f"The error is highest in {worst.title}, at {format_number(worst.error, 3)}"
    if worst is not last:
        text += f", and is {format_number(last.error, 3)} in the latest period"
    counts = {
        "too high": sum(period.residual_high < 0 for period in periods),
        "too low": sum(period.residual_low > 0 for period in periods),
    }
    # One of ten intervals often excludes 0 by chance.
    if sum(counts.values()) < 2:
        return f"{text}."
    subject = "prediction"
    if record.residual_class is not None:
        subject = f"probability of {record.residual_class}"
    clauses = " and ".join(f"{name} in {count}" for name, count in counts.items() if count)
    return f"{text}. The mean {subject} is significantly {clauses} of the {len(periods)} periods."


def _describe_naive_forecasts(
    record: DiagnosisRecord, forecasts: Sequence[NaiveForecast]
) -> list[str]:
    if (better := find_better_forecast(forecasts)) is None:
        best = min(forecasts, key=lambda one: one.error)
        if all(max(one.gain_high, one.frozen_gain_high) < 0 for one in forecasts):
            finding = "The model beats every naive forecast. The best"
        else:
            finding = "The model is not significantly better than a naive forecast. The best"
        return [
            f"{finding}, {best.title}, has {format_number(1 - best.gain, 2)} times its error when "
            "it is updated with each new target."
        ]
    own_group = " of the same group" * better.is_per_group
    if better.frozen_gain_low > 0:
        gain = Estimate(better.frozen_gain, better.frozen_gain_low, better.frozen_gain_high)
        sentences = [
            f"The model loses to a naive forecast. Repeating the {better.source}{own_group} from "
            f"the end of the training period removes {format_gain(gain)} of its error."
        ]
    else:
        gain = Estimate(better.gain, better.gain_low, better.gain_high)
        sentences = [
            f"The model loses to a naive forecast that sees newer targets. Repeating the "
            f"{better.source}{own_group} removes {format_gain(gain)} of its error. If that target "
            "is not yet known when you predict, set gap (--gap) to your forecast horizon."
        ]
    if 1 - record.remedy_error_ratio >= max(better.gain, better.frozen_gain):
        sentences[0] += " With the first remedy, the model does better than that."
    elif better.is_per_group:
        sentences.append(
            "That forecast reads each group's own history, but the model is tested on groups that "
            "it has not seen. If you predict for known groups, make the group a feature instead."
        )
    return sentences


def _build_naive_table(
    record: DiagnosisRecord, forecasts: Sequence[NaiveForecast], loss_header: str
) -> TextTable:
    title = (
        f"Naive forecasts: {loss_header} on the same rows. A frozen one reads no target after the "
        "training period, and an updated one reads every earlier target before any gap"
    )
    error = record.row(record.best).error
    cells = [[record.best, format_number(error), "–"]]
    if (ratio := record.remedy_error_ratio) != 1:
        cells.append(["with the first remedy", format_number(ratio * error), "–"])
    cells += [[one.title, *map(format_number, (one.frozen_error, one.error))] for one in forecasts]
    return TextTable(title, ["forecast", "frozen", "updated"], cells, highlighted_index=0)


def _describe_groups(summary: GroupSummary, names: Sequence[str], loss_name: str) -> list[str]:
    overview = (
        f"The median group has {loss_name} {format_number(summary.median_error, 3)}, against "
        f"{format_number(summary.error, 3)} over all rows."
    )
    if not summary.worse_count:
        return [f"None of the {summary.count:,} tested groups is significantly worse.", overview]
    worse = [pair for pair in zip(names, summary.worst, strict=True) if pair[1].is_worse]
    worse = worse[:MAX_NAMED_GROUPS]
    count = summary.worse_count
    finding = (
        f"{count:,} of the {summary.count:,} tested groups {'has' if count == 1 else 'have'} a "
        f"significantly higher error{', among them' if count > len(worse) else ':'} "
        f"{format_list((name for name, _ in worse), MAX_NAMED_GROUPS)}. "
        f"{'It carries' if len(worse) == 1 else 'These carry'} "
        f"{sum(group.error_share for _, group in worse):.0%} of the error."
    )
    return [finding, overview]
