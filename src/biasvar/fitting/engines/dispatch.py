"""Selecting the engines for a candidate grid."""

from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.fitting.engines.base import Engine, OutputSpec
from biasvar.fitting.engines.subgrids import split_grid
from biasvar.models.builtin import BuiltinGrid
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.curves.base import CurveGrid
from biasvar.models.curves.polynomials import PolynomialGrid
from biasvar.models.curves.splines import SplineGrid
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import is_pairwise
lazy from biasvar.fitting.engines.estimators.weight_routing import has_weight_requests
lazy from biasvar.fitting.engines.refit import Refit
lazy from biasvar.fitting.engines.shortcuts.shared_steps import find_pipeline_engine

# Each entry is a grid type and the path of a function `(grid, output_spec, data) -> Engine | None`.
# The functions are tried in order, and imported only when needed, since most load scikit-learn.
SHORTCUTS: list[tuple[type, str]] = [
    (PolynomialGrid, "biasvar.fitting.engines.curves.least_squares:find_engine"),
    (SplineGrid, "biasvar.fitting.engines.curves.spline_moments:find_engine"),
    (CurveGrid, "biasvar.fitting.engines.curves.curve_fit:find_engine"),
    (EstimatorGrid, "biasvar.fitting.engines.shortcuts.ridge:find_engine"),
    (EstimatorGrid, "biasvar.fitting.engines.shortcuts.lasso:find_engine"),
    (EstimatorGrid, "biasvar.fitting.engines.shortcuts.logistic:find_engine"),
    (EstimatorGrid, "biasvar.fitting.engines.shortcuts.booster_path:find_engine"),
    (EstimatorGrid, "biasvar.fitting.engines.shortcuts.neighbors_path:find_engine"),
    (EstimatorGrid, "biasvar.fitting.engines.shortcuts.ensemble_path:find_engine"),
]
# Parameters of the built-in models whose values contain class labels.
_LABEL_PARAMETERS = ("class_weight", "constant")


def select_engines(
    grid: CandidateGrid, output_spec: OutputSpec, data: Dataset, mode: str
) -> list[Engine]:
    """Return engines that together fit every candidate of `grid`.

    `mode` is "auto", to use shortcuts where they apply, or "refit". Each candidate that shares no
    work gets its own `Refit`, so that the candidates can be fitted in parallel.
    """
    output_spec = _encode_builtin_labels(grid, output_spec)
    if mode == "auto" and _can_use_shortcut(grid):
        if isinstance(grid, EstimatorGrid) and len(grid.parameters) > 1:
            subgrids = split_grid(grid, partial(find_shortcut, output_spec=output_spec, data=data))
            return [
                engine
                for subgrid in subgrids
                for engine in select_engines(subgrid, output_spec, data, mode)
            ]
        if shortcut := find_shortcut(grid, output_spec, data):
            return [shortcut]
    reason = "as requested" if mode == "refit" else "no shortcut is known to give the same result"
    return [Refit(grid.select_candidate(index), output_spec, reason) for index in range(len(grid))]


def find_shortcut(
    grid: CandidateGrid, output_spec: OutputSpec, data: Dataset | None
) -> Engine | None:
    """Return an engine that shares work within `grid` and equals refitting, or None.

    `data` is None if the features are not known yet, because earlier pipeline steps produce them.
    """
    for grid_type, finder_path in SHORTCUTS:
        if isinstance(grid, grid_type):
            engine: Engine | None = resolve_name(finder_path)(grid, output_spec, data)
            if engine is not None:
                return engine
    if isinstance(grid, EstimatorGrid) and data is not None:
        find_tail_shortcut = partial(find_shortcut, output_spec=output_spec, data=None)
        return find_pipeline_engine(grid, output_spec, data, find_tail_shortcut)
    return None


def _encode_builtin_labels(grid: CandidateGrid, output_spec: OutputSpec) -> OutputSpec:
    """Replace a built-in model's labels by class indices, so that their names cannot affect it."""
    if not isinstance(grid, BuiltinGrid) or output_spec.labels is None:
        return output_spec
    names = grid.candidates[0].requested_names or grid.parameters
    if any(name.endswith(_LABEL_PARAMETERS) for name in names):
        return output_spec
    return replace(output_spec, labels=np.arange(len(output_spec.labels)))


def _can_use_shortcut(grid: CandidateGrid) -> bool:
    """Return False for a builder function, metadata routing requests or a precomputed kernel."""
    if not isinstance(grid, EstimatorGrid):
        return True
    return not (grid.builder or has_weight_requests(grid.estimator) or is_pairwise(grid.estimator))
