"""The line on what the decisions for the rows of `--new` cost."""

from functools import partial

import numpy as np
import pandas as pd

from biasvar.cli.flags import TableFlags
from biasvar.cli.new_file import NewFile
from biasvar.data.values.operations import as_numbers
from biasvar.io import find_column
from biasvar.results.cost_records import CostSummary
from biasvar.results.text.cost_text import PER_CASES, format_per_cases
from biasvar.utils.arrays import Array
from biasvar.utils.errors import InputError


def describe_new_cost(
    summary: CostSummary, predicted: pd.Series, labels: Array, new_file: NewFile, flags: TableFlags
) -> list[str]:
    """Return no line unless some rows have a target that is one of `labels`."""
    find = partial(find_column, list(new_file.training_frame.columns))
    weight_name = flags.rows.get_column_names().get("sample_weight")
    try:
        target = new_file.read_column(find(flags.target))
        weight_column = new_file.read_column(find(weight_name)) if weight_name else None
    except InputError:  # the lines on the new rows' error report it
        return []
    if target is None:
        return []
    weights = None if weight_column is None else as_numbers(weight_column.to_numpy())
    weights = np.ones(len(target)) if weights is None else weights
    y_true, y_pred = (pd.Index(labels).get_indexer(pd.Index(y)) for y in (target, predicted))
    is_scored = (y_true >= 0) & (y_pred >= 0) & (weights > 0) & np.isfinite(weights)
    if not is_scored.any():
        return []
    order = [summary.classes.index(str(label)) for label in labels.tolist()]
    row_costs = np.array(summary.matrix)[np.ix_(order, order)][y_true, y_pred]
    cost = float(np.average(row_costs[is_scored], weights=weights[is_scored]))
    return [
        f"The decisions for the new rows cost {format_per_cases(cost)} {PER_CASES}. In "
        f"cross-validation, they cost {format_per_cases(summary.cost)}."
    ]
