"""Conversion of a file and its flags to the table arguments of an entry point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from biasvar.api.cross_validate import cross_validate
from biasvar.cli.flags import TableFlags
from biasvar.cli.parsing import parse_column_names
from biasvar.cli.streams import print_message
from biasvar.data.prepare import AnnotatedTable
from biasvar.evaluation.candidate_set import resolve_task
from biasvar.io import find_column, read_table
from biasvar.io.examples import EXAMPLE_PREFIX, load_example_table
from biasvar.models.builtin import BuiltinGrid
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.curves.base import CurveGrid
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import can_select_columns, is_pipeline
from biasvar.models.model_resolution import resolve_grids
from biasvar.utils.errors import InputError, Note, format_list

PROBE_ROW_COUNT = 200


@dataclass(frozen=True, eq=False)
class TableInput:
    # Every column that was read, indexed by line.
    frame: pd.DataFrame
    X: AnnotatedTable
    y: object
    # Options such as `groups` and `time`, with column names replaced by the columns.
    row_options: dict[str, object]
    notes: list[Note]


def load_table_input(
    file: str, flags: TableFlags, models: object, predicted: Sequence[str] = ()
) -> TableInput:
    """Read `file`, and divide its columns into features, target and per-row options.

    The `predicted` columns are read into the frame, but are not among the default features.
    """
    grids = [] if models is None else resolve_grids(models)
    frame = _read_frame(file, flags, _find_label_columns(flags, grids), predicted)
    notes = [_create_note(**note) for note in frame.attrs.get("notes", ())]

    find = partial(find_column, list(frame.columns))
    target = find(flags.target)
    if target in (predicted_columns := list(map(find, predicted))):
        raise InputError(f"{target} is the target, so it cannot be --predicted too.")
    option_columns = {option: find(name) for option, name in flags.rows.get_column_names().items()}
    if features := list(dict.fromkeys(map(find, parse_column_names(flags.features)))):
        if target in features:
            raise InputError(f"{target} is the target, so it cannot be among the --features.")
        X = AnnotatedTable(frame[features], frozenset(features))
    else:
        unpredicted = frame.drop(columns=predicted_columns)
        X, feature_notes = _select_default_features(unpredicted, target, option_columns, grids)
        notes += feature_notes
    row_options = flags.rows.get_values()
    row_options |= {option: frame[name] for option, name in option_columns.items()}
    return TableInput(frame, X, frame[target], row_options, notes)


def _find_label_columns(flags: TableFlags, grids: list[CandidateGrid]) -> list[str]:
    """Return the names of the columns that are known to hold group or class labels."""
    task = resolve_task(grids, flags.running.to_keywords()["loss"], flags.rows.get_values()["task"])
    groups = flags.rows.get_column_names().get("groups")
    return [*filter(None, [groups, flags.target if task == "classification" else None])]


def _select_default_features(
    frame: pd.DataFrame,
    target: str,
    option_columns: Mapping[str, str],
    grids: Sequence[CandidateGrid],
) -> tuple[AnnotatedTable, list[Note]]:
    """Return the features to use without --features, and a note if the time column is dropped."""
    # The time column is also a feature, as it is in Python if X contains it.
    reserved = {target, *(name for option, name in option_columns.items() if option != "time")}
    if not (features := [name for name in frame.columns if name not in reserved]):
        raise InputError(f"The table has no feature to predict {target} from. Add or include one.")
    user_grids = [grid for grid in grids if not isinstance(grid, BuiltinGrid | CurveGrid)]
    time = option_columns.get("time") if user_grids else None
    X = AnnotatedTable(
        frame[features],
        frozenset([time] if time else []),
        drop_unused=not _can_handle_raw_columns(grids),
    )
    if time in features and any(
        _is_date_column_rejected(grid, X, frame[target], time) for grid in user_grids
    ):
        message = f"Your model cannot read the dates in {time}, so they only order the rows."
        return replace(X, X=X.X.drop(columns=time)), [Note("columns_left_out", message)]
    return X, []


def _can_handle_raw_columns(grids: Sequence[CandidateGrid]) -> bool:
    """Return whether the models select their columns, as built-in models and some pipelines do."""
    if all(isinstance(grid, BuiltinGrid) for grid in grids):
        return True
    estimators = [
        estimator
        for grid in grids
        if isinstance(grid, EstimatorGrid) and not isinstance(grid, BuiltinGrid)
        for estimator in grid.components
    ]
    return can_select_columns(estimators) and any(map(is_pipeline, estimators))


def _is_date_column_rejected(
    grid: CandidateGrid, table: AnnotatedTable, y: pd.Series[Any], name: str
) -> bool:
    """Return whether the model fails on a sample of the rows only because `name` holds dates."""
    if table.X[name].dtype.kind != "M" or table.X.shape[1] == 1:
        return False
    rows = slice(None, None, len(y) // PROBE_ROW_COUNT + 1)

    def can_fit(X: pd.DataFrame) -> bool:
        try:
            cross_validate(
                grid.select_candidate(0),
                replace(table, X=X.iloc[rows]),
                y.iloc[rows],
                2,
                n_jobs=1,
                progress=False,
            )
        except InputError:
            return False
        return True

    return not can_fit(table.X) and can_fit(table.X.drop(columns=name))


def _read_frame(
    file: str, flags: TableFlags, labels: list[str], predicted: Sequence[str]
) -> pd.DataFrame:
    target = flags.target
    keep = [*flags.rows.get_column_names().values(), *predicted]
    features = parse_column_names(flags.features)
    excluded = parse_column_names(flags.exclude)
    if conflicts := [name for name in excluded if name in (target, *features, *keep)]:
        raise InputError(
            f"{format_list(conflicts)} is both used and excluded. Drop it from --exclude."
        )
    if file.startswith(EXAMPLE_PREFIX):
        frame = load_example_table(file.removeprefix(EXAMPLE_PREFIX))
        frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")
        return frame.drop(columns=[find_column(list(frame.columns), name) for name in excluded])
    read_options: dict[str, Any] = vars(flags.reading) | {
        "exclude": excluded,
        "keep": keep,
        "labels": labels,
    }
    return read_table(file, target=target, columns=features or None, lines=True, **read_options)


def _create_note(code: str, message: str, example: str | None = None) -> Note:
    """Convert a reader's note. Its `example` comes from a cell, so it is printed but not saved."""
    if example is not None:
        print_message(f"{message} A word as it was read: {example}")
    return Note(code, message)
