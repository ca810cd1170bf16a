"""Running all data-quality checks on a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.columns.missing_codes import MissingCode
from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import extract_columns, mask_values, take_columns
from biasvar.data.dataset import Dataset
from biasvar.diagnostics.data_quality.leakage import build_leakage_note, find_leaking_features
from biasvar.diagnostics.data_quality.row_dependence import check_row_dependence
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.models.builtin import BuiltinGrid
from biasvar.utils.arrays import Array, Table
from biasvar.utils.errors import Note, format_list
from biasvar.utils.option_syntax import format_flag


@dataclass(frozen=True, eq=False)
class DataIssues:
    # The features to drop in a second diagnosis. Empty if no usable feature would remain.
    leaking_features: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()


def detect_data_issues(comparison: TableComparison) -> DataIssues:
    """Check for leakage, undeclared groups, a time order and ID columns."""
    table = comparison.table
    if not (columns := table.get_profiles()):
        return DataIssues()
    data = comparison.data
    if comparison.missing_codes:  # they could hide leakage, or look like it
        X, y = mask_missing_codes(data, comparison.missing_codes, drop_rows=False)
        data = replace(data, X=X, y=y).take_subset(np.flatnonzero(~np.isnan(y)))
    leaking = find_leaking_features(data, columns)
    can_rerun = any(column.is_used_by_builtin and column.name not in leaking for column in columns)
    notes = [build_leakage_note(leaking, table.target_name, can_rerun)] if leaking else []
    notes += check_row_dependence(data, columns)
    has_user_model = not all(isinstance(grid, BuiltinGrid) for grid in comparison.candidates.grids)
    if has_user_model and not any(note.code == "id_column" for note in table.notes):
        notes += _check_id_columns(columns)
    return DataIssues(tuple(leaking) if can_rerun else (), tuple(notes))


def _check_id_columns(columns: Sequence[ColumnProfile]) -> list[Note]:
    if not (names := [column.name for column in columns if column.role == "id"]):
        return []
    message = (
        f"Your model is given {format_list(names)}, which may be an ID. If so, use "
        f"{format_flag('exclude', *names)}."
    )
    return [Note("id_column", message)]


def mask_missing_codes(
    data: Dataset, codes: Sequence[MissingCode], drop_rows: bool
) -> tuple[Table, Array]:
    """Return X and y with the values of `codes` set to missing.

    With `drop_rows`, X is unchanged, and y is NaN in every row that has a code.
    """
    X, y = data.X, data.y
    for code in codes:
        index = code.column_index
        values = y if index is None else extract_columns(take_columns(X, [index]))[0]
        if index is None or drop_rows:
            y = np.where(values == code.value, np.nan, y)
        else:
            X = mask_values(X, index, values == code.value)
    return X, y
