"""Resolve and validate the `costs` argument, before any model is fitted."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.metrics.scorers.metric_lookup import infer_positive_class
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import InputError, format_list

# For each outcome of two classes: whether its actual and its predicted class are positive.
OUTCOMES = {
    "false_negative": (True, False),
    "false_positive": (False, True),
    "true_positive": (True, True),
    "true_negative": (False, False),
}
REQUIRED_OUTCOMES = ("false_negative", "false_positive")
POSITIVE_KEY = "positive"
_FORMS = (
    "costs must have the keys false_negative and false_positive, or be a matrix with a row for "
    "each actual class and a column for each predicted class"
)


@dataclass(frozen=True, eq=False)
class CostMatrix:
    """`values[i, j]` is the cost of predicting `labels[j]` for a row of the class `labels[i]`."""

    labels: tuple[Hashable, ...]
    values: Floats
    # None for more than two classes.
    positive_index: int | None

    @classmethod
    def from_argument(cls, costs: Any, data: Dataset) -> CostMatrix:
        if data.labels is None:
            raise InputError(
                "costs applies to classification, but the task is regression. Drop costs, or set "
                "the task to classification."
            )
        labels = tuple(data.labels.tolist())
        positive_index = infer_positive_class(data.y, data.labels)
        if hasattr(costs, "iloc"):
            costs = _convert_pandas(costs, labels)
        if not isinstance(costs, Mapping):
            values = _read_array(costs, labels)
        elif costs and all(isinstance(row, Mapping) for row in costs.values()):
            values = _read_nested_mapping(costs, labels)
        else:
            values, positive_index = _read_outcomes(costs, labels, positive_index)
        matrix = cls(labels, values, positive_index)
        matrix._check_regrets()
        return matrix

    @property
    def regrets(self) -> Floats:
        """The cost of each prediction in excess of that of the correct one."""
        return np.asarray(self.values - self.values.diagonal()[:, None])

    @property
    def bayes_threshold(self) -> float:
        """The probability of the positive class at which both predictions cost the same."""
        assert self.positive_index is not None
        by_class = self.regrets.sum(axis=1)
        return float(by_class[1 - self.positive_index] / by_class.sum())

    @property
    def sorted_indices(self) -> list[int]:
        return _argsort_labels(self.labels)

    def _check_regrets(self) -> None:
        is_invalid = self.regrets < 0
        # Otherwise one constant prediction is always best.
        if len(self.labels) == 2 or not self.regrets.any():
            is_invalid = (self.regrets <= 0) & ~np.eye(len(self.labels), dtype=bool)
        if is_invalid.any():
            actual, predicted = np.argwhere(is_invalid)[0]
            raise InputError(
                f"In costs, an error must cost more than the correct prediction. For the class "
                f"{self.labels[actual]}, predicting {self.labels[predicted]} costs "
                f"{self.values[actual, predicted]:g}, and predicting it correctly "
                f"{self.values[actual, actual]:g}."
            )


def _argsort_labels(labels: tuple[Hashable, ...]) -> list[int]:
    return [int(index) for index in np.argsort(np.array(labels, object))]


def _convert_pandas(costs: Any, labels: tuple[Hashable, ...]) -> Any:
    """Return a mapping by row label, or an array for a frame whose axes are both unlabelled."""
    if not all(axis.is_unique for axis in costs.axes):
        raise InputError("costs has a duplicate row or column label.")
    if costs.ndim == 1:
        return costs.to_dict()
    is_unlabelled = all(list(axis) == list(range(len(labels))) for axis in costs.axes)
    return costs.to_numpy() if is_unlabelled else costs.to_dict("index")


def _read_array(costs: Any, labels: tuple[Hashable, ...]) -> Floats:
    cells, count = np.array(costs, object), len(labels)
    order = _argsort_labels(labels)
    if cells.shape != (count, count):
        actual = f"Its shape is {cells.shape}" if cells.ndim else f"It is {costs!r}"
        raise InputError(
            f"{_FORMS}: here {count} by {count}, in the order "
            f"{format_list(labels[index] for index in order)}. {actual}."
        )
    values = np.empty((count, count))
    for (i, j), cell in np.ndenumerate(cells):
        values[order[i], order[j]] = _check_cost(cell, f"costs[{i}][{j}]")
    return values


def _read_nested_mapping(costs: Mapping[Any, Any], labels: tuple[Hashable, ...]) -> Floats:
    """Read `costs[actual][predicted]`. The cost of a correct prediction defaults to 0."""
    values = np.where(np.eye(len(labels)), 0.0, np.nan)
    for actual, row in costs.items():
        for predicted, cell in row.items():
            indices = _find_label(actual, labels), _find_label(predicted, labels)
            values[indices] = _check_cost(cell, f"costs[{actual!r}][{predicted!r}]")
    if np.isnan(values).any():
        i, j = np.argwhere(np.isnan(values))[0]
        raise InputError(
            f"costs lacks the cost of predicting {labels[j]} for a row of the class {labels[i]}."
        )
    return values


def _read_outcomes(
    costs: Mapping[Any, Any], labels: tuple[Hashable, ...], positive_index: int | None
) -> tuple[Floats, int]:
    """Return the matrix, and the index of the positive class, which `costs` may name."""
    if unknown := [key for key in costs if key not in (*OUTCOMES, POSITIVE_KEY)]:
        raise InputError(
            f"costs has the unknown key {unknown[0]!r}. The keys are "
            f"{format_list([*OUTCOMES, POSITIVE_KEY])}. A matrix is costs[actual][predicted]."
        )
    if positive_index is None:
        raise InputError(
            f"false_negative and false_positive need two classes, but the target has "
            f"{len(labels)}. Pass costs as a matrix, with a row for each actual class and a "
            "column for each predicted class."
        )
    if missing := [key for key in REQUIRED_OUTCOMES if key not in costs]:
        raise InputError(f"costs lacks {format_list(missing)}.")
    if POSITIVE_KEY in costs:
        positive_index = _find_label(costs[POSITIVE_KEY], labels)
    values = np.zeros((2, 2))
    for key, flags in OUTCOMES.items():
        i, j = (positive_index if is_positive else 1 - positive_index for is_positive in flags)
        values[i, j] = _check_cost(costs.get(key, 0), f"the cost {key}")
    return values, positive_index


def _find_label(key: object, labels: tuple[Hashable, ...]) -> int:
    """Match by value, or else by text, since a file or a flag gives every label as text."""
    if key in labels:
        return labels.index(key)
    texts = [str(label).removesuffix(".0").casefold() for label in labels]
    if texts.count(text := str(key).strip().removesuffix(".0").casefold()) == 1:
        return texts.index(text)
    raise InputError(f"costs names the class {key!r}, but the classes are {format_list(labels)}.")


def _check_cost(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(
            f"The value of {name} must be a finite, non-negative number, not {value!r}."
        )
    return float(value)
