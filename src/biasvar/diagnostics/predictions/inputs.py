"""Validating a table together with its predictions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.data.containers import as_column
from biasvar.data.dataset import Dataset
from biasvar.data.model_requirements import ModelRequirements
from biasvar.data.prepare import AnnotatedTable, build_too_few_rows_error, prepare_table
from biasvar.data.row_values import check_index_order
from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT, build_default_splitter
from biasvar.data.splitters.splits import FoldSplitter
from biasvar.data.values.operations import is_integer_valued
from biasvar.diagnostics.predictions.format_inference import count_prediction_columns, infer_format
from biasvar.diagnostics.predictions.formats import NAME, PredictionFormat
from biasvar.evaluation.candidate_set import CandidateSet, resolve_task
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.metrics.losses import ZERO_ONE, get_loss
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.models.model_resolution import resolve_grids
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.errors import InputError, Note
from biasvar.utils.options import Options

MIN_ROW_COUNT = 20


@dataclass(frozen=True, eq=False)
class PredictedTable:
    # It has the rows with a prediction, and the loss. Its only candidate is the baseline.
    comparison: TableComparison
    format: PredictionFormat
    # One for each row of `comparison.data`, all in one fold, so that metrics are pooled.
    predictions: PredictionSet


def prepare_predictions(X: Table, y: object, y_pred: Any, options: Options) -> PredictedTable:
    """Validate the input, and drop the rows without a target, a weight or a prediction."""
    task = resolve_task([], options.loss, options.task)
    if (column_count := count_prediction_columns(y_pred)) > 1:
        _check_class_target(y, column_count)
        task = task or "classification"
    check_index_order(y_pred, NAME, AnnotatedTable.from_input(X).X)
    check_index_order(y_pred, NAME, y, "y")
    options = replace(options, task=task)
    table = prepare_table(X, y, options, ModelRequirements(all_builtin=True), MIN_ROW_COUNT)
    data, row_count = table.data, table.source_rows.row_count

    needs_probabilities = options.loss is not None and get_loss(options.loss).needs_probabilities
    prediction_format = infer_format(y_pred, data, row_count, needs_probabilities)
    response = prediction_format.parse_response(y_pred, row_count)
    if data.labels is not None and not prediction_format.has_probabilities:
        if needs_probabilities:
            raise InputError(
                f"The {options.loss} loss scores probabilities, but {NAME} holds class labels. "
                "Pass probabilities, or use the loss zero_one."
            )
        options = replace(options, loss=ZERO_ONE.name)

    # Holding out whole levels of x would stop a correction from learning each level's residual.
    data = replace(data, labels=prediction_format.labels, replicate_ids=None)
    data, response, notes = _drop_unpredicted_rows(data, response)
    if len(data) < MIN_ROW_COUNT:
        raise build_too_few_rows_error(len(data), MIN_ROW_COUNT, [*table.notes, *notes])
    if description := prediction_format.describe():
        notes.append(Note("prediction_format", description))
    columns = table.get_profiles() or None
    candidates = CandidateSet.from_grids(resolve_grids("baseline"), data, columns, options)
    notes += _describe_clipping(response, candidates.loss)
    table = replace(table, notes=(*table.notes, *notes))

    cluster_ids = build_correction_splitter(data, options.seed).cluster_ids
    predictions = PredictionSet.from_targets(data, np.arange(len(data)), cluster_ids)
    predictions = replace(predictions.with_response(response), fold_ids=np.zeros(len(data), int))
    if not prediction_format.has_probabilities:
        predictions = replace(predictions, y_proba=None)
    return PredictedTable(TableComparison(table, data, candidates), prediction_format, predictions)


def build_correction_splitter(data: Dataset, seed: int) -> FoldSplitter:
    """Return the default folds, or fewer if `data` has too few groups or times for them."""
    max_fold_count = data.n_groups if data.time is None else len(np.unique(data.time)) - 1
    if max_fold_count < (2 if data.time is None else 1):
        name = "groups" if data.time is None else "time"
        raise InputError(f"{name} has one distinct value, so no rows can be held out. Omit it.")
    return build_default_splitter(data, min(DEFAULT_FOLD_COUNT, max_fold_count), seed)


def _check_class_target(y: object, column_count: int) -> None:
    """Refuse several columns of predictions for a continuous target, before it is encoded."""
    target = as_column(y, "y")
    distinct = np.unique(target[np.isfinite(target)]) if target.dtype.kind == "f" else target[:0]
    if len(distinct) > column_count and not is_integer_valued(distinct):
        raise InputError(
            f"{NAME} has {column_count} columns, which must be class probabilities, but y is "
            "continuous. For regression, pass one column of predictions."
        )


def _drop_unpredicted_rows(data: Dataset, response: Floats) -> tuple[Dataset, Floats, list[Note]]:
    """`response` has all rows of the user's table."""
    if data.source_indices is not None:
        response = response[data.source_indices]
    rows = np.flatnonzero(~np.isnan(response.reshape(len(data), -1)).any(axis=1))
    if len(rows) == len(data):
        return data, response, []
    message = f"Left out: {len(data) - len(rows):,} of {len(data):,} rows without a prediction."
    return data.take_subset(rows), response[rows], [Note("rows_left_out", message)]


def _describe_clipping(response: Floats, loss: Loss) -> list[Note]:
    if loss.needs_positive:
        count, limit = int(np.sum(response <= 0)), float(loss.prepare(np.zeros(1))[0])
    elif limit := loss.min_probability:
        count = int(np.sum(response.min(axis=1) < limit))
    else:
        count = 0
    message = f"For the {loss.title}, predictions were raised to {limit:.2g} in {count:,} rows."
    return [Note("clipped", message)] if count else []
