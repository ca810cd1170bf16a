"""Execution of `biasvar shift`: read both files, diagnose the shift, and write the output."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

import biasvar
from biasvar.api.shift_result import ShiftDiagnosis
from biasvar.cli.flags import SHIFT_OMITTED_OPTIONS, TableFlags
from biasvar.cli.new_file import NewFile
from biasvar.cli.new_predictions import write_estimator_predictions, write_shift_predictions
from biasvar.cli.parsing import parse_column_names
from biasvar.cli.prediction_files import check_predictions_path, check_standard_input
from biasvar.cli.streams import print_closing_messages, print_message
from biasvar.cli.table_input import TableInput, load_table_input
from biasvar.io import find_column
from biasvar.io.conversion.matching import match_names
from biasvar.utils.errors import InputError, Note, format_list


@dataclass(frozen=True, eq=False)
class ShiftCommand:
    """The model and the tables are loaded on first use, after the output paths are checked."""

    old_path: str
    new_path: str
    flags: TableFlags
    remedies: bool
    # The file that --new names. If None, --predictions is for the rows of `new_path`.
    unpredicted_path: str | None

    @cached_property
    def model(self) -> object:
        return self.flags.models.build_models()

    @cached_property
    def old_table(self) -> TableInput:
        return load_table_input(self.old_path, self.flags, self.model)

    @cached_property
    def new_file(self) -> NewFile:
        return NewFile.read(self.new_path, self.flags, self.old_table, "NEW file")

    def run(self) -> None:
        """Print and save the result, and write the remedied model's --predictions."""
        flags = self.flags
        sources = [self.old_path, self.new_path, *filter(None, [self.unpredicted_path])]
        check_standard_input(sources)
        if flags.predictions is None and self.unpredicted_path is None:
            return flags.output.run_and_write(self._compute_result, *sources)
        path = check_predictions_path(flags.predictions, sources, flags.output.out)
        rows: NewFile

        def compute_result() -> ShiftDiagnosis:
            nonlocal rows
            # Read it first, so that an error in the file is reported before any model is fitted.
            rows = self.new_file
            if self.unpredicted_path is not None:
                rows = NewFile.read(self.unpredicted_path, flags, self.old_table)
            return self._compute_result()

        lines: list[str] = []
        flags.output.run_and_write(
            compute_result,
            *sources,
            write_extra=lambda result: lines.extend(self._write_predictions(result, rows, path)),
        )
        return print_closing_messages(lines)

    def _compute_result(self) -> ShiftDiagnosis:
        old = self.old_table
        old_names = list(old.frame.columns)
        target = find_column(old_names, self.flags.target)
        features = list(old.X.X.columns)
        option_columns = {
            option: find_column(old_names, name)
            for option, name in self.flags.rows.get_column_names().items()
        }
        required = list(dict.fromkeys([*features, *option_columns.values()]))
        new = self.new_file.convert(dict.fromkeys([*required, target]))
        known_names = [*old_names, *parse_column_names(self.flags.exclude)]
        _check_columns(new, required, known_names)
        keywords: dict[str, Any] = {**old.row_options, **self.flags.running.to_keywords()}
        keywords = {
            name: value for name, value in keywords.items() if name not in SHIFT_OMITTED_OPTIONS
        }
        keywords |= {f"{option}_new": new[name] for option, name in option_columns.items()}
        y_new = _get_targets(new, target, known_names)
        result = biasvar.diagnose_shift(
            old.X, old.y, new[features], y_new, self.model, remedies=self.remedies, **keywords
        )
        # Unlike rows that are only predicted, a row of totals distorts the new error.
        subtotal_notes = [
            Note(note["code"], f"In the NEW file: {note['message']}")
            for note in self.new_file.context.notes
            if note["code"] == "subtotals"
        ]
        return replace(result, notes=(*result.notes, *old.notes, *subtotal_notes))

    def _write_predictions(self, result: ShiftDiagnosis, rows: NewFile, path: Path) -> list[str]:
        """Return the lines on the error of the rows of --new, if they have the target."""
        if self.unpredicted_path is not None:
            return write_shift_predictions(result, rows, path, flags=self.flags)
        write_estimator_predictions(rows, result.model, path)
        if result.has_new_targets and result.has_remedy:
            print_message(
                "The remedy was chosen with these rows' targets, so do not score the "
                "model on them. To predict other rows, add --new FILE."
            )
        return []


def _check_columns(new: pd.DataFrame, required: list[str], known_names: list[str]) -> None:
    if absent := [name for name in required if name not in new]:
        raise InputError(
            f"The NEW file lacks columns of the OLD one: {format_list(absent)}."
            f"{_describe_unmatched(new, known_names)} Add or rename them, or leave features out "
            "with --exclude."
        )


def _get_targets(new: pd.DataFrame, target: str, known_names: list[str]) -> pd.Series[Any] | None:
    """Return the new targets, or None if their column is absent or blank."""
    if target not in new:
        print_message(
            f"The NEW file has no column {target}, so its error is estimated."
            + _describe_unmatched(new, known_names)
        )
        return None
    return None if new[target].isna().all() else new[target]


def _describe_unmatched(new: pd.DataFrame, known_names: list[str]) -> str:
    """Name the columns that only `new` has, since one may have been renamed."""
    matches = match_names(list(new.columns), known_names)
    unmatched = [name for name in new.columns if name not in matches]
    return f" Columns that only it has: {format_list(unmatched)}." if unmatched else ""
