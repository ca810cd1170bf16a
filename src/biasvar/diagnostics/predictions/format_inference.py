"""Inferring the form of `y_pred`, and the class that each of its columns refers to."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from biasvar.data.containers import (
    as_array,
    as_column,
    as_table,
    extract_columns,
    get_column_names,
    is_frame,
)
from biasvar.data.dataset import Dataset
from biasvar.data.target import as_labels
from biasvar.data.values.operations import as_numbers, is_integer_valued, is_missing
from biasvar.diagnostics.predictions.formats import (
    NAME,
    BinaryProbabilityFormat,
    LabelFormat,
    PredictionFormat,
    ProbabilityMatrixFormat,
    ValueFormat,
    build_unknown_label_error,
    find_invalid_totals,
    match_labels,
    parse_numbers,
)
from biasvar.metrics.scorers.metric_lookup import infer_positive_class
from biasvar.utils.arrays import Array
from biasvar.utils.errors import InputError, format_list

# As in p_yes, prob_1 and .pred_yes.
_PROBABILITY_PREFIX = re.compile(r"(p|prob|proba|probability)[_ .]?|\.pred_", re.IGNORECASE)


def count_prediction_columns(y_pred: Any) -> int:
    if isinstance(y_pred, str):
        raise InputError(f"{NAME} takes a value for each row. Pass the column, not its name.")
    if hasattr(y_pred, "fit"):
        raise InputError(f"{NAME} is a model. Pass its predictions, or pass the model to diagnose.")
    shape = y_pred.shape if hasattr(y_pred, "shape") else as_array(y_pred, NAME).shape
    if len(shape) > 2:
        raise InputError(f"{NAME} must have one or two dimensions, but its shape is {shape}.")
    return int(shape[1]) if len(shape) == 2 else 1


def infer_format(
    y_pred: Any, data: Dataset, row_count: int, needs_probabilities: bool
) -> PredictionFormat:
    """Return the format of `y_pred`, which has all `row_count` rows of the user's table.

    Its labels are those of `data`, followed by any classes that only `y_pred` has.
    """
    if data.labels is None:
        return ValueFormat(None)
    if count_prediction_columns(y_pred) > 1:
        return _infer_matrix_format(as_table(y_pred, NAME), data.labels)
    column = as_column(y_pred, NAME, row_count)
    values = column[~is_missing(column)]
    class_indices = match_labels(values, data.labels)
    is_unknown = class_indices < 0
    if len(data.labels) == 2 and (numbers := as_numbers(values)) is not None:
        is_probability = bool(np.all((numbers >= 0) & (numbers <= 1)))
        is_ambiguous = is_probability and needs_probabilities and values.dtype.kind == "f"
        # Integers with a further value are labels, of which y lacks one.
        has_labels = is_integer_valued(numbers) and not is_probability and is_unknown.mean() < 0.5
        if is_ambiguous or (is_unknown.any() and not has_labels):
            return BinaryProbabilityFormat(data.labels, _infer_class(y_pred, column, data))
    if not is_unknown.any():
        return LabelFormat(data.labels)
    # If a class is never predicted, the unknown value is probably another spelling of it.
    if is_unknown.mean() > 0.5 or len(np.unique(class_indices[~is_unknown])) < len(data.labels):
        raise build_unknown_label_error(values[is_unknown], data.labels)
    return LabelFormat(_extend_labels(data.labels, [*dict.fromkeys(values[is_unknown].tolist())]))


def _infer_class(y_pred: Any, column: Array, data: Dataset) -> int:
    """Return the index of the class whose probability the only `column` of `y_pred` is."""
    assert data.labels is not None
    name = get_column_names(y_pred)[0] if is_frame(y_pred) else getattr(y_pred, "name", None)
    for index, label in enumerate(data.labels.tolist()):
        prefix = str(name).removesuffix(str(label))
        # A series called 0 is just the first column of a frame.
        is_named = _PROBABILITY_PREFIX.fullmatch(prefix) if prefix else isinstance(label, str)
        if str(name).endswith(str(label)) and is_named:
            return index
    last = int(np.argsort(data.labels)[1])
    if last == infer_positive_class(data.y, data.labels):
        return last
    # The second column of predict_proba is not the positive class here, so the data decide.
    probabilities = parse_numbers(column)
    if data.source_indices is not None:
        probabilities = probabilities[data.source_indices]
    is_present = ~np.isnan(probabilities)
    is_last = data.y[is_present] == last
    return last if probabilities[is_present] @ (is_last - is_last.mean()) >= 0 else 1 - last


def _infer_matrix_format(table: Any, labels: Array) -> ProbabilityMatrixFormat:
    names = list(get_column_names(table))
    if is_frame(table) and (affixes := _find_affixes(names, labels.tolist())):
        return _match_named_columns(table, labels, *affixes)
    if is_frame(table) and not _find_affixes(names, range(len(names))):
        raise InputError(
            f"The columns of {NAME} ({format_list(names)}) do not match the classes of y "
            f"({format_list(np.sort(labels))}). Give each class a column with its label in the "
            f"name, such as p_{np.sort(labels)[0]}."
        )
    return ProbabilityMatrixFormat(labels, np.argsort(labels))


def _find_affixes(names: Sequence[str], labels: Sequence[object]) -> tuple[str, str] | None:
    """Return a prefix and a suffix that turn every label into one of `names`."""
    for name in names:
        for match in re.finditer(re.escape(str(labels[0])), name):
            prefix, suffix = name[: match.start()], name[match.end() :]
            if all(f"{prefix}{label}{suffix}" in names for label in labels):
                return prefix, suffix
    return None


def _match_named_columns(
    table: Any, labels: Array, prefix: str, suffix: str
) -> ProbabilityMatrixFormat:
    """Further columns with these affixes are classes that y lacks, unless the sum is already 1."""
    columns = dict(zip(get_column_names(table), extract_columns(table), strict=True))
    names = [f"{prefix}{label}{suffix}" for label in labels.tolist()]
    totals = np.sum([parse_numbers(columns[name]) for name in names], axis=0)
    others = [n for n in columns if n not in names and n.startswith(prefix) and n.endswith(suffix)]
    if others and find_invalid_totals(totals, len(names)).any():
        names += others
        labels = _extend_labels(labels, [n[len(prefix) :].removesuffix(suffix) for n in others])
    class_indices = np.argsort([list(columns).index(name) for name in names])
    return ProbabilityMatrixFormat(labels, class_indices, tuple(names[i] for i in class_indices))


def _extend_labels(labels: Array, others: list[Any]) -> Array:
    if labels.dtype.kind in "iuf":
        others = [int(other) if str(other).isdecimal() else other for other in others]
    return as_labels(np.array([*labels.tolist(), *others], object))
