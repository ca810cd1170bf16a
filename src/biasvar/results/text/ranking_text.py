"""The text that explains the choice of the best candidate by the one-standard-error rule."""

from dataclasses import replace

from biasvar.results.base import AnyResult
from biasvar.results.candidate_ranking import CandidateRanking
from biasvar.results.formatting import TextTable, format_number, unify_notation
from biasvar.utils.errors import format_list

# In characters. A longer list of tied candidates is left to the table.
MAX_TIE_LIST_LENGTH = 120


def describe_ranking(record: AnyResult) -> list[str]:
    """Name the tied candidates, and say why the best is not the one with the top score."""
    ranking = CandidateRanking.from_result(record)
    if ranking is None or not ranking.has_ties:
        return []
    others = [label for label in ranking.tied if label != ranking.best]
    if len(tied := format_list(others, len(others))) > MAX_TIE_LIST_LENGTH and len(others) > 1:
        tied = f"{len(others):,} candidates, which the table marks"
    top_score, threshold = unify_notation(
        format_number(record.row(ranking.top)[ranking.key]), format_number(ranking.threshold)
    )
    limit = "" if ranking.threshold is None else f" (the tie limit is {threshold})"
    top_name = ranking.top_score_name
    ties = (
        f"Tied with it: {tied}. A tied candidate is within one standard error of the {top_name}"
        f"{limit}, and not clearly worse on the same rows."
    )
    if ranking.top == ranking.best:
        return [ties]
    has_fit_tests = "lack_of_fit_p" in record.row(ranking.best)
    exception = ", unless another corrects its lack of fit" if has_fit_tests else ""
    rule = (
        f"The {top_name} is {top_score}, for {ranking.top}, but so small a lead may be chance. The "
        f"one-standard-error rule therefore chooses the simplest tied candidate{exception}."
    )
    if record.run.parameter is None:
        rule += " If several are simplest in different ways, it takes the best-scoring one."
    return [rule, ties]


def add_status_column(table: TextTable, record: AnyResult) -> TextTable:
    """Mark any ties in `table`, which has a line for each row of `record`."""
    ranking = CandidateRanking.from_result(record)
    if ranking is None or not ranking.has_ties:
        return table
    rows = [[*cells, ranking.get_status(cells[0])] for cells in table.rows]
    return replace(table, header=[*table.header, "status"], rows=rows)
