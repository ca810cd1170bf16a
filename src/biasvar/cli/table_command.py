"""Execution of a command on a table: read the file, call the entry point, and write the output."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from biasvar.api.base_result import Result
from biasvar.api.result_types import TableResult
from biasvar.cli.flags import TableFlags
from biasvar.cli.new_file import NewFile
from biasvar.cli.prediction_files import check_predictions_path, write_predictions
from biasvar.cli.streams import print_closing_messages, print_message
from biasvar.cli.table_input import TableInput, load_table_input
from biasvar.models.builtin import DEFAULT_MODELS
from biasvar.utils.record import Record


@dataclass(frozen=True, eq=False)
class TableCommand:
    """The models and the table are loaded on first use, after the output paths are checked."""

    entry_point: Callable[..., Result[Record]]
    file: str
    flags: TableFlags
    # The keyword arguments that are specific to `entry_point`.
    arguments: Mapping[str, object]
    # Whether `entry_point` chooses the models itself if no flag names any.
    accepts_no_models: bool = False

    @cached_property
    def models(self) -> object:
        return self.flags.models.build_models()

    @cached_property
    def table(self) -> TableInput:
        return load_table_input(self.file, self.flags, self.models)

    def run(self) -> None:
        """Print and save the result, and write the out-of-fold predictions to --predictions."""
        output = self.flags.output
        if self.flags.predictions is None:
            return output.run_and_write(self._compute_result, self.file)
        path = check_predictions_path(self.flags.predictions, [self.file], output.out)

        def write_out_of_fold(result: TableResult[Record]) -> None:
            write_predictions(path, self.table.frame, result.predictions())
            if any(note.code == "leak" for note in result.notes):
                print_message(
                    "They come from the model with the suspected leakage. To drop those features, "
                    "use --exclude."
                )

        return output.run_and_write(self._compute_result, self.file, write_extra=write_out_of_fold)

    def run_and_predict(
        self,
        new: str,
        write: Callable[[Any, NewFile, Path], list[str]],
        extend: Callable[[Any, NewFile], Result[Record]] | None = None,
    ) -> None:
        """Print and save the result, and call `write(result, new_file, predictions_path)`.

        The lines that it returns are printed last, where a long result cannot hide them.
        `extend(result, new_file)` returns the result to save, with what it shows of the new rows.
        """
        output = self.flags.output
        path = check_predictions_path(self.flags.predictions, [self.file, new], output.out)
        new_file: NewFile

        def compute_result() -> Result[Record]:
            nonlocal new_file
            # Read it first, so that an error in the file is reported before any model is fitted.
            new_file = NewFile.read(new, self.flags, self.table)
            result = self._compute_result()
            return extend(result, new_file) if extend else result

        lines: list[str] = []
        output.run_and_write(
            compute_result,
            self.file,
            write_extra=lambda result: lines.extend(write(result, new_file, path)),
        )
        print_closing_messages(lines)

    def _compute_result(self) -> Result[Record]:
        table = self.table
        models = self.models
        if models is None and not self.accepts_no_models:
            models = DEFAULT_MODELS
        keywords = {**table.row_options, **self.flags.running.to_keywords(), **self.arguments}
        result = self.entry_point(models=models, X=table.X, y=table.y, **keywords)
        return replace(result, notes=(*result.notes, *table.notes))
