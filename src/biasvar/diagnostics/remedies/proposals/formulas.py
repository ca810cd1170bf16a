"""Adding sums, differences, products and ratios of numeric features that the residuals suggest."""

import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from biasvar.data.containers import extract_columns, get_column_names, is_frame, is_sparse
from biasvar.diagnostics.remedies.proposals.context import is_from_modules
from biasvar.diagnostics.remedies.recipes.edits import (
    IMPROVED_MODEL,
    Edit,
    Statement,
    find_final_estimator,
    insert_step,
)
from biasvar.diagnostics.remedies.recipes.expressions import Item, Symbol
from biasvar.diagnostics.remedies.recipes.recipe import Change, Layer
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.models.blend.derived_features import Formula, find_derived_features
from biasvar.models.compute_budget import DEFAULT_BUDGET
from biasvar.models.inspection import get_sklearn_name, is_pipeline
from biasvar.results.error_patterns import MissedPattern
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.errors import format_list

MAX_FORMULAS = 4
_FUNCTION_TRANSFORMER = Symbol("sklearn.preprocessing", "FunctionTransformer")
# `DataFrame.eval` parses the names, so those with any other character are never operands.
_SAFE_NAME = re.compile(r"[A-Za-z_][\w .%()/-]*", re.ASCII)


def propose_formulas(
    model: Any, X: Table, predictions: PredictionSet, missed: Sequence[MissedPattern]
) -> Iterator[Change]:
    """Yield a change that adds the `missed` interactions, and formulas that fit the residuals."""
    if is_sparse(X) or len(X.shape) == 1 or (is_frame(X) and not hasattr(X, "iloc")):
        return
    labels = list(X.columns) if is_frame(X) else [f"x{index}" for index in range(X.shape[1])]
    columns = extract_columns(X)
    indices = [
        index
        for index, (label, values) in enumerate(zip(labels, columns, strict=True))
        # Narrower and unsigned integers would overflow.
        if values.dtype.kind == "f" or values.dtype == np.int64
        if isinstance(label, str) and _SAFE_NAME.fullmatch(label)
    ]
    if len(indices) < 2 or (not is_frame(X) and len(indices) < len(labels)):
        return
    values = np.column_stack([columns[index] for index in indices]).astype(float)
    all_names = get_column_names(X)
    names = [all_names[index] for index in indices]
    formulas = [
        Formula("*", tuple(sorted(map(names.index, pattern.columns))))
        for pattern in missed
        if len(pattern.columns) == 2 and set(pattern.columns) <= set(names)
    ]
    residual_formulas = _search_residuals(values, predictions)
    if is_from_modules(find_final_estimator(model).estimator, "sklearn.linear_model"):
        residual_formulas = [formula for formula in residual_formulas if formula.operation in "*/"]
    operands = [labels[index] for index in indices]
    texts_by_columns = {
        (formula.operation, *sorted(formula.columns)): text
        for formula in residual_formulas + formulas
        if (text := _format_formula(formula, operands, values))
    }
    if not (texts := list(texts_by_columns.values())[:MAX_FORMULAS]):
        return
    new_names = [f"derived_{index}" for index in range(1, len(texts) + 1)]
    if set(new_names) & set(all_names):
        return
    edits = [
        *_register_columns(model, new_names, set(operands)),
        *_add_columns(dict(zip(new_names, texts, strict=True)), is_frame(X)),
    ]
    plain_texts = [re.sub(r"\.clip\([^)]*\)|`", "", text) for text in texts]
    yield Change(
        "more_flexible",
        f"add the feature{'s' * (len(texts) > 1)} {format_list(plain_texts)}",
        Layer.RAW_FEATURES,
        tuple(edits),
        reads_screening_rows=True,
    )


def _search_residuals(values: Floats, predictions: PredictionSet) -> list[Formula]:
    stride = len(predictions) // DEFAULT_BUDGET.max_search_rows + 1
    sample = values[predictions.row_indices[::stride]]
    response = predictions.response[::stride].reshape(len(sample), -1)
    # The features that the predictions follow most closely are tried first.
    ranks = sample.argsort(axis=0).argsort(axis=0)
    covariances = (ranks - ranks.mean(axis=0)).T @ (response - response.mean(axis=0))
    ranked_columns = np.argsort(-np.abs(covariances).max(axis=1), kind="stable")
    residuals = predictions.residuals[::stride]
    return find_derived_features(sample, ranked_columns, residuals / (np.abs(residuals).max() or 1))


def _format_formula(formula: Formula, names: Sequence[str], values: Floats) -> str | None:
    """Return `formula` for `DataFrame.eval`, or None if it is a ratio without a positive term."""
    columns = formula.columns
    minima = np.fmin.reduce(values[:, columns]).tolist()
    if formula.operation == "/" and not minima[1] > 0:
        if not minima[0] > 0:
            return None
        columns, minima = columns[::-1], minima[::-1]
    terms = [
        name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
        for name in (names[column] for column in columns)
    ]
    if formula.operation == "/":  # a new row must not divide by 0
        terms[1] += f".clip({minima[1] / 2:.2g})"
    return f" {formula.operation} ".join(terms)


def _add_columns(texts_by_name: dict[str, str], has_names: bool) -> Iterator[Edit]:
    """Yield edits that each prepend a step. Unlike a lambda, pandas' own methods can be pickled."""
    assignments = "\n".join(f"{name} = {text}" for name, text in texts_by_name.items())
    evaluate = Symbol("pandas", "DataFrame.eval")
    step = _FUNCTION_TRANSFORMER.call(evaluate, kw_args={"expr": assignments})
    yield insert_step("derived", step, is_first=True)
    if not has_names:
        add_prefix = Symbol("pandas", "DataFrame.add_prefix")
        step = _FUNCTION_TRANSFORMER.call(add_prefix, kw_args={"prefix": "x"})
        yield insert_step("names", step, is_first=True)
        step = _FUNCTION_TRANSFORMER.call(Symbol("pandas", "DataFrame"))
        yield insert_step("frame", step, is_first=True)


def _register_columns(model: Any, new_names: list[str], operands: set[str]) -> Iterator[Edit]:
    """Yield an edit that adds `new_names` to a ColumnTransformer's list of numeric features."""
    if not (is_pipeline(model) and get_sklearn_name(model[0]) == "ColumnTransformer"):
        return
    counts = [
        len(operands.intersection(columns)) if isinstance(columns, list) and step != "drop" else 0
        for _, step, columns in model[0].transformers
    ]
    if max(counts, default=0) > 1:
        transformers = Item(IMPROVED_MODEL, 0).get_attribute("transformers")
        columns = Item(Item(transformers, int(np.argmax(counts))), 2)
        yield lambda _: Statement(columns.get_attribute("extend").call(new_names), False)
