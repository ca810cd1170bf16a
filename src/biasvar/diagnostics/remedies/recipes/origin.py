"""Expressing the diagnosed candidate as the first statements of a snippet."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import extract_columns, get_column_names
from biasvar.diagnostics.remedies.recipes.edits import (
    MAKE_PIPELINE,
    MODEL,
    Statement,
    find_final_estimator,
)
from biasvar.diagnostics.remedies.recipes.expressions import (
    Call,
    Symbol,
    express_estimator,
    is_literal,
)
from biasvar.diagnostics.remedies.recipes.recipe import Origin, Parameters
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.models.builtin import BuiltinGrid
from biasvar.models.cloning import is_rejected_by_clone
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import is_pipeline, list_components
from biasvar.models.preprocessing.booster_input import BoosterColumns
from biasvar.models.preprocessing.table_encoder import TableEncoder
from biasvar.utils.arrays import Table

STANDARD_SCALER = Symbol("sklearn.preprocessing", "StandardScaler")
TABLE_ENCODER = Symbol("biasvar", "TableEncoder")
# Their estimators are deterministic, unless they shuffle the rows.
_DETERMINISTIC_MODULES = ("sklearn.linear_model", "sklearn.svm", "sklearn.dummy")


def build_origin(comparison: TableComparison, label: str) -> Origin | None:
    """Return the origin of the candidate's recipes, or None if it has no `set_params`."""
    grid, index = comparison.candidates.locate(label)
    if not isinstance(grid, EstimatorGrid) or grid.builder is not None:
        return None
    model = grid.build_estimator(index)
    if not (hasattr(model, "get_params") and hasattr(model, "set_params")):
        return None
    if isinstance(grid, BuiltinGrid):
        origin = Origin(None, (Statement(_express_builtin(model, comparison)),))
    else:
        origin = _copy_user_model(model, grid.candidates[index].params)
    names = get_column_names(comparison.data.X) if comparison.table.schema_hints.input_names else []
    omitted = tuple(name for name in comparison.table.schema_hints.input_names if name not in names)
    parameters = {**origin.parameters, **_choose_seeds(origin.estimator)}
    return replace(origin, parameters=parameters, omitted_columns=omitted)


def _copy_user_model(model: Any, grid_parameters: Parameters) -> Origin:
    """`model` has `grid_parameters` set, and may be adapted to the table. The user's is neither."""
    is_clonable = not any(map(is_rejected_by_clone, list_components(model)))
    copy = Symbol("sklearn.base", "clone") if is_clonable else Symbol("copy", "deepcopy")
    expression = copy.call(MODEL)
    parameters = {name: value for name, value in grid_parameters.items() if is_literal(value)}
    parameters |= {
        name: True
        for name, value in model.get_params().items()
        if name.endswith("enable_categorical") and value
    }
    if not (is_pipeline(model) and isinstance(model[0], BoosterColumns)):
        return Origin(model, (Statement(expression),), parameters)
    old_name, model = model.steps[-1]
    expression = MAKE_PIPELINE.call(Symbol("biasvar", "BoosterColumns").call(), expression)
    new_name = type(model).__name__.lower()
    parameters = {new_name + name.removeprefix(old_name): v for name, v in parameters.items()}
    return Origin(model, (Statement(expression),), parameters)


def _choose_seeds(model: Any) -> dict[str, int]:
    """Return a value for each `random_state` that is unset and affects the fit."""
    parameters = model.get_params()
    seeds = {}
    for name, value in parameters.items():
        path, _, parameter = name.rpartition("__")
        if parameter == "random_state" and value is None:
            owner = parameters.get(path, model)
            is_deterministic = type(owner).__module__.startswith(_DETERMINISTIC_MODULES)
            if not is_deterministic or hasattr(owner, "shuffle"):
                seeds[name] = 0
    return seeds


def _express_builtin(model: Any, comparison: TableComparison) -> Call:
    """Express a built-in model. On numeric features, scikit-learn's steps replace its encoder."""
    if not is_pipeline(model):
        return express_estimator(model)
    encoder, final_step = model[0], model[-1]
    columns = encoder.layout.columns
    steps = []
    if not _is_plain_numeric(comparison.data.X, columns):
        excluded = tuple(column.name for column in columns if not column.is_used_by_builtin)
        table_encoder = TableEncoder(comparison.loss.task, encoder.for_linear, excluded)
        steps.append(replace(express_estimator(table_encoder), function=TABLE_ENCODER))
    else:
        if any(column.missing_count for column in columns):
            imputer = Symbol("sklearn.impute", "SimpleImputer")
            steps.append(imputer.call(strategy="median", add_indicator=True))
        if not hasattr(find_final_estimator(model).estimator, "max_depth"):
            steps.append(STANDARD_SCALER.call())
    estimator = express_estimator(final_step)
    return MAKE_PIPELINE.call(*steps, estimator) if steps else estimator


def _is_plain_numeric(X: Table, columns: Sequence[ColumnProfile]) -> bool:
    """Return whether every feature is a number that survives the trees' conversion to float32."""

    def is_plain(column: ColumnProfile, values: Any) -> bool:
        if values.dtype.kind not in "biuf" or np.isinf(values).any():
            return False
        if column.role != "number":
            return column.role == "constant" or column.distinct_count == 2
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        return 1e-4 * max(-low, high, 1.0) < high - low < 1e30

    return all(map(is_plain, columns, extract_columns(X), strict=True))
