"""Notes on a table's columns: missing-value codes, ambiguous columns and preprocessing."""

from collections.abc import Iterator, Sequence

import numpy as np

from biasvar.data.columns.missing_codes import MissingCode
from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import extract_columns, is_sparse
from biasvar.data.dataset import Dataset
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.utils.errors import Note, format_list
from biasvar.utils.option_syntax import format_flag

MAX_SUGGESTED_FLAGS = 12
MAX_LISTED_COLUMNS = 40


def collect_input_notes(comparison: TableComparison) -> list[Note]:
    """Collect the notes on the table and the unfitted models, which every result starts with."""
    return [
        *_build_missing_code_notes(comparison.missing_codes, comparison.data),
        *comparison.candidates.notes,
        *map(_build_ambiguous_column_note, comparison.ambiguous_columns),
        *comparison.table.notes,
        *_build_preprocessing_notes(comparison.columns),
    ]


def format_missing_flags(codes: list[MissingCode], data: Dataset) -> str:
    """Format the --missing flags that would read `codes` as missing values.

    A flag applies to the whole file, so it names its columns if others hold the same value.
    """
    if not codes:
        return ""
    # A code in the target has None as its column index.
    columns = [(None, data.y), *enumerate([] if is_sparse(data.X) else extract_columns(data.X))]
    markers = []
    for text in dict.fromkeys(code.text for code in codes):
        matching = [code for code in codes if code.text == text]
        coded_indices = {code.column_index for code in matching}
        occurs_elsewhere = any(
            np.any(values == matching[0].value)
            for index, values in columns
            if index not in coded_indices and values.dtype.kind in "iuf"
        )
        markers += [f"{code.column}={text}" for code in matching] if occurs_elsewhere else [text]
    return " ".join(format_flag("missing", marker) for marker in markers[:MAX_SUGGESTED_FLAGS])


def _build_missing_code_notes(codes: list[MissingCode], data: Dataset) -> list[Note]:
    if not codes:
        return []
    occurrences = format_list(
        f"{code.text} in {code.column} ({code.count:,} of {len(data):,} rows)" for code in codes
    )
    message = (
        f"Likely a code for missing: {occurrences}, far from the other values. Read as a number, "
        f"it distorts every estimate. If it means missing, use {format_missing_flags(codes, data)}"
        ", or replace those values with NaN."
    )
    return [Note("missing_code", message)]


def _build_ambiguous_column_note(column: ColumnProfile) -> Note:
    message = (
        f"{column.name} counts the rows and the target follows it, so it could be a measurement "
        f"or a row number. It was {'kept' if column.is_usable else 'left out'}. If it is a row "
        f"number, use {format_flag('exclude', column.name)}; if a measurement, name it in "
        '--features (X.attrs["not_ids"]).'
    )
    return Note("doubtful_column", message)


def _build_preprocessing_notes(columns: Sequence[ColumnProfile]) -> Iterator[Note]:
    if unused := [column for column in columns if not column.is_used_by_builtin]:
        message = f"Unused columns: {_format_treatments(unused)}."
        if any(column.role == "id" for column in unused):
            message += " A number taken for an ID is used if --features names it."
        yield Note("columns_left_out", message)
    encoded = [
        column
        for column in columns
        if column.is_used_by_builtin and (column.role != "number" or column.missing_count)
    ]
    if encoded:
        yield Note("columns_encoded", f"Encoded within each fold: {_format_treatments(encoded)}.")


def _format_treatments(columns: Sequence[ColumnProfile]) -> str:
    treatments = (f"{column.name} ({column.treatment})" for column in columns)
    return format_list(treatments, MAX_LISTED_COLUMNS)
