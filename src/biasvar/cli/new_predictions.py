"""Prediction of the rows in `--new` with the model of a diagnosis or a selection."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.api.result_types import Diagnosis, Selection
from biasvar.api.shift_result import ShiftDiagnosis
from biasvar.cli.curve_predictions import write_curve_predictions
from biasvar.cli.flags import TableFlags
from biasvar.cli.new_cost import describe_new_cost
from biasvar.cli.new_coverage import describe_coverage
from biasvar.cli.new_file import NewFile
from biasvar.cli.new_score import NewPredictions, describe_error_after_shift, describe_new_error
from biasvar.cli.prediction_files import write_predictions
from biasvar.cli.streams import print_message
from biasvar.data.schema.converted_table import ConvertedTable
from biasvar.data.schema.table_schema import TableSchema
from biasvar.evaluation.prediction_intervals.interval_model import IntervalModel
from biasvar.evaluation.row_predictions import predict_rows
from biasvar.io.messages import quote_value
from biasvar.metrics.losses.base import Loss
from biasvar.models.curves.regressors import CurveRegressor
from biasvar.utils.checks import DEFAULT_LEVEL
from biasvar.utils.errors import InputError, format_list


def write_diagnosis_predictions(
    result: Diagnosis,
    new_file: NewFile,
    path: Path,
    *,
    flags: TableFlags,
    sources: Sequence[str],
    with_leak: bool,
    level: float,
) -> list[str]:
    """Write the predictions, and return the lines on their error if the file has the target."""
    if result.without_leak and not with_leak:
        print_message(
            f"The new rows are predicted without {format_list(result.without_leak.columns)}, "
            "because of suspected leakage. To use all features, add --with-leak."
        )
        flags = flags.exclude_features(result.without_leak.columns)
    model = result.model_with_leak if with_leak else result.model
    diagnosis = result if with_leak else result.leak_free() or result
    return _write_and_score(diagnosis, model, new_file, path, flags, sources, level)


def write_selection_predictions(
    result: Selection,
    new_file: NewFile,
    path: Path,
    *,
    flags: TableFlags,
    sources: Sequence[str],
    level: float,
) -> list[str]:
    return _write_and_score(result, result.model, new_file, path, flags, sources, level)


def write_shift_predictions(
    result: ShiftDiagnosis, new_file: NewFile, path: Path, *, flags: TableFlags
) -> list[str]:
    columns = write_estimator_predictions(new_file, result.model, path)
    predictions = _extract_response(columns, result.model, result.loss_function)
    return describe_error_after_shift(result, predictions, new_file, flags)


def _write_and_score(
    result: Diagnosis | Selection,
    model: Any,
    new_file: NewFile,
    path: Path,
    flags: TableFlags,
    sources: Sequence[str],
    level: float,
) -> list[str]:
    if isinstance(model, CurveRegressor):
        values = write_curve_predictions(new_file, model, flags, path, level)
        return describe_new_error(result, NewPredictions(values), new_file, flags, sources)
    columns = write_estimator_predictions(new_file, model, path, result.get_interval_model(), level)
    predictions = _extract_response(columns, model, result.loss_function)
    lines = describe_coverage(columns, new_file, flags)
    if isinstance(result, Diagnosis) and result.costs:
        lines = describe_new_cost(
            result.costs, columns["predicted"], model.classes_, new_file, flags
        )
    return [
        *lines,
        *describe_new_error(result, predictions, new_file, flags, sources),
    ]


def _extract_response(columns: pd.DataFrame, model: Any, loss: Loss) -> NewPredictions:
    if loss.task == "regression":
        return NewPredictions(columns["predicted"].to_numpy())
    labels = model.classes_
    if loss.needs_probabilities:
        return NewPredictions(np.column_stack([columns[f"p_{label}"] for label in labels]), labels)
    return NewPredictions((columns[["predicted"]].to_numpy() == labels).astype(float), labels)


def write_estimator_predictions(
    new_file: NewFile,
    model: Any,
    path: Path,
    intervals: IntervalModel | None = None,
    level: float = DEFAULT_LEVEL,
) -> pd.DataFrame:
    schema: TableSchema = model.schema_
    frame = new_file.convert(schema.columns)
    if absent := [name for name in schema.columns if name not in frame]:
        raise InputError(
            f"The --new file lacks {format_list(absent)}. Add that, or leave it out with --exclude."
        )
    X = frame[list(schema.columns)]
    try:
        predictions, table = predict_rows(model, X, intervals, level)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"The model cannot predict the new rows: {cause}") from error
    write_predictions(path, frame, predictions)
    _print_anomalies(table, X)
    return predictions


def _print_anomalies(table: ConvertedTable, X: pd.DataFrame) -> None:
    for sentence in table.summarize_anomalies():
        print_message(sentence)
    for anomaly in table.anomalies:
        if anomaly.kind == "unseen":
            labels = map(quote_value, X[anomaly.column][anomaly.mask].unique())
            print_message(f"New categories of {anomaly.column}: {format_list(labels, 3)}.")
