"""The candidates of a diagnosis: the user's models, or else the default models for the table."""

from dataclasses import replace

import numpy as np

from biasvar.data.containers import count_columns, extract_columns
from biasvar.data.prepare import AnnotatedTable
from biasvar.data.splitters.row_order import sample_rows
from biasvar.data.values.operations import as_numbers
from biasvar.evaluation.cross_validation import MAX_SMALL_TABLE_ROWS
from biasvar.evaluation.table_comparison import MIN_CURVE_POINT_COUNT, TableComparison
from biasvar.metrics.losses import SQUARED
from biasvar.models.builtin import DEFAULT_MODELS, build_blend_candidates
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.compute_budget import DEFAULT_BUDGET
from biasvar.models.curves.laws import law
from biasvar.models.curves.named_laws import NAMED_LAWS
from biasvar.models.curves.polynomials import polynomials
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.errors import Note
from biasvar.utils.options import Options
from biasvar.utils.seeds import make_rng

# On a small design with one feature, polynomials and these laws replace the blend.
DEFAULT_LAWS = ("exponential", "michaelis_menten", "logistic4")
# With fewer rows, they also replace all default models but the baseline.
MIN_DEFAULT_MODEL_ROWS = 20
# The limit for a small design, as every model but a curve is refitted for each design point.
MAX_DESIGN_POINTS = 12


def build_diagnosis_comparison(
    models: object, X: Table, y: object, options: Options
) -> TableComparison:
    """Return the comparison of `models`, or of the default candidates if that is None."""
    if models is not None:
        return TableComparison.from_table(models, X, y, options, MIN_CURVE_POINT_COUNT)
    candidates = build_blend_candidates()
    comparison = TableComparison.from_table(candidates, X, y, options, MIN_CURVE_POINT_COUNT)
    if not (curves := _select_small_design_curves(comparison)):
        return _subsample_rows(comparison, DEFAULT_BUDGET.max_rows)
    data = comparison.data
    others = DEFAULT_MODELS if len(data) >= MIN_DEFAULT_MODEL_ROWS else {"baseline": "baseline"}
    table = replace(AnnotatedTable.from_input(X), drop_unused=count_columns(data.X) > 1)
    return TableComparison.from_table(others | curves, table, y, options)


def build_default_curves(x: Floats) -> dict[str, CandidateGrid]:
    """Return, by label, the curves with fewer coefficients than `x` has distinct values."""
    laws = [name for name in DEFAULT_LAWS if x.min() >= 0 or not NAMED_LAWS[name].is_log]
    grids = [*map(polynomials, (1, 2, 3)), *map(law, laws)]
    point_count = len(np.unique(x))
    return {grid.labels[0]: grid for grid in grids if grid.count_coefficients(0, 1) < point_count}


def _select_small_design_curves(comparison: TableComparison) -> dict[str, CandidateGrid]:
    """Return no curves unless the table is small, with one numeric feature and squared error."""
    data, columns = comparison.data, comparison.columns
    is_design = 0 < data.n_levels <= MAX_DESIGN_POINTS and len(data) <= MAX_SMALL_TABLE_ROWS
    if not (is_design or len(data) < MIN_DEFAULT_MODEL_ROWS) or comparison.loss is not SQUARED:
        return {}
    indices = [index for index, column in enumerate(columns) if column.is_used_by_builtin]
    if len(indices) != 1 or columns[indices[0]].role != "number":
        return {}
    x = as_numbers(extract_columns(data.X)[indices[0]])
    return {} if x is None else build_default_curves(x[np.isfinite(x)])


def _subsample_rows(comparison: TableComparison, max_rows: int) -> TableComparison:
    data = comparison.data
    if len(data) <= max_rows:
        return comparison
    rows = sample_rows(make_rng(comparison.seed, "panel rows"), data, max_rows)
    message = (
        f"The default models use a random sample of {len(rows):,} of the {len(data):,} rows, and "
        "all results are for that size. A model that you name is given every row."
    )
    table = replace(comparison.table, notes=(*comparison.table.notes, Note("subsample", message)))
    return replace(comparison, table=table, data=data.take_subset(rows))
