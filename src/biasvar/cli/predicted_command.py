"""`diagnose --predicted`: the diagnosis of predictions that are columns of the file."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import biasvar
from biasvar.api.base_result import Result
from biasvar.api.prediction_result import PredictionDiagnosis
from biasvar.cli.flags import ModelFlags, RunFlags, TableFlags
from biasvar.cli.new_file import NewFile
from biasvar.cli.parsing import parse_column_names
from biasvar.cli.prediction_files import write_predictions
from biasvar.cli.streams import print_message
from biasvar.cli.table_command import TableCommand
from biasvar.cli.table_input import TableInput, load_table_input
from biasvar.diagnostics.predictions.formats import PredictionFormat
from biasvar.io import find_column
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import InputError, format_list
from biasvar.utils.record import Record

# The flags of `RunFlags` that only a model's fits use.
FITTING_FLAGS = ("engine", "checkpoint", "scheduler")
RUN_OPTIONS = ("loss", "seed", "n_jobs", "progress")


def run_predicted_command(
    file: str,
    flags: TableFlags,
    predicted: Sequence[str],
    metrics: object,
    new: str | None,
    model_options: Mapping[str, object],
) -> None:
    """`model_options` has the values of further flags that need a model, by name."""
    values = vars(flags.models) | {name: vars(flags.running)[name] for name in FITTING_FLAGS}
    defaults = vars(ModelFlags()) | vars(RunFlags())
    used = [name for name, value in values.items() if value != defaults[name]]
    used += [
        name for name, value in model_options.items() if value is not None and value is not False
    ]
    if used:
        names = format_list(f"--{name}".replace("_", "-") for name in used)
        raise InputError(f"With --predicted no model is fitted, so drop {names}.")
    command = PredictedCommand(
        biasvar.diagnose_predictions,
        file,
        flags,
        {"metrics": metrics},
        predicted=parse_column_names(predicted),
    )
    if new is None:
        command.run()
    else:
        command.run_and_predict(new, command.write_corrections)


@dataclass(frozen=True, eq=False)
class PredictedCommand(TableCommand):
    predicted: Sequence[str] = field(kw_only=True)

    @cached_property
    def table(self) -> TableInput:
        return load_table_input(self.file, self.flags, None, self.predicted)

    @cached_property
    def predicted_columns(self) -> list[str]:
        columns = list(self.table.frame.columns)
        return list(dict.fromkeys(find_column(columns, name) for name in self.predicted))

    def _compute_result(self) -> Result[Record]:
        table, running = self.table, self.flags.running.to_keywords()
        keywords = {name: running[name] for name in RUN_OPTIONS}
        keywords |= {**table.row_options, **self.arguments}
        result = self.entry_point(table.X, table.y, table.frame[self.predicted_columns], **keywords)
        return replace(result, notes=(*result.notes, *table.notes))

    def write_corrections(
        self, result: PredictionDiagnosis, new_file: NewFile, path: Path
    ) -> list[str]:
        """Write the rows of `new_file` with the corrections of their predictions."""
        corrector = result.corrector
        features = list(corrector.schema.columns) if corrector.schema else []
        names = [*features, *self.predicted_columns]
        frame = new_file.convert(names)
        if absent := [name for name in names if name not in frame]:
            raise InputError(f"The --new file lacks {format_list(absent)}. Add that.")
        y_pred = frame[self.predicted_columns]
        with warnings.catch_warnings(record=True, action="always") as caught:
            response = corrector.compute_response(frame[names], y_pred)
        write_predictions(path, frame, _build_corrected_frame(response, corrector.format, frame))
        for warning in caught:
            print_message(str(warning.message))
        if result.correction is None:
            print_message("No correction was significant, so the predictions are unchanged.")
        return []


def _build_corrected_frame(
    response: Floats, prediction_format: PredictionFormat, rows: pd.DataFrame
) -> pd.DataFrame:
    if (labels := prediction_format.labels) is None:
        return pd.DataFrame({"corrected": response}, rows.index)
    columns = {"corrected": labels[response.argmax(axis=1)]}
    if prediction_format.has_probabilities:
        columns |= {f"corrected_p_{labels[i]}": response[:, i] for i in np.argsort(labels)}
    return pd.DataFrame(columns, rows.index)
