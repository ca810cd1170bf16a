"""The built-in models, which users select by name. Each accepts a table of raw columns."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
lazy from sklearn.base import BaseEstimator

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.dataset import Dataset
from biasvar.data.model_requirements import ModelRequirements
from biasvar.models.candidate_grid import Candidate, CandidateGrid, Complexity
from biasvar.models.curves.base import PARAMETER_COUNT_SCALE
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.single_models import build_pipeline
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.checks import check_choice
from biasvar.utils.errors import InputError, Note, format_list
lazy from biasvar.models.blend.stacking import BASE_ESTIMATORS, build_blend
lazy from biasvar.models.preprocessing.column_encoder import FeatureLayout
lazy from biasvar.models.preprocessing.target_scaling import scale_target

BLEND = "blend"
BUILTIN_MODELS = ("baseline", "linear", "ridge", "neighbours", "tree", "forest", "boosting", BLEND)
# The models that are compared when the user names none, by label.
DEFAULT_MODELS = {name: name for name in ("baseline", "linear", "neighbours", "forest", "boosting")}
# Trees compare sums of squares with fixed tolerances, and boosting uses float32. Neither matters
# if the target's range has a width between these limits, and lies within so many widths of 0.
MIN_TREE_WIDTH, MAX_TREE_WIDTH, MAX_TREE_OFFSET = 1e-2, 1e12, 100.0
_TREE_MODELS = ("tree", "forest", "boosting")
# The blend has its own, cheaper versions of the other default models.
_UNCHANGED_IN_BLEND = ("baseline", "linear")
_ALIASES = {"neighbors": "neighbours", "knn": "neighbours", "logistic": "linear"}


@dataclass(frozen=True, eq=False)
class BuiltinGrid(EstimatorGrid):
    """The candidates of one built-in model. `prepare_for_table` builds its `estimator`."""

    requirements = ModelRequirements(all_builtin=True)

    name: str = field(kw_only=True)
    # Whether it stands for the blend's base estimator of that name, whose fits it can then share.
    is_in_blend: bool = field(default=False, kw_only=True)

    @property
    def task(self) -> str | None:
        return "classification" if self.name == "logistic" else None

    @property
    def is_constant(self) -> bool:
        return self.name == "baseline" and not self.parameters

    def prepare_for_table(
        self, task: str, X: Table, columns: tuple[ColumnProfile, ...] | None
    ) -> Self:
        if self.is_in_blend and self.name not in _UNCHANGED_IN_BLEND:
            return self._with_estimator(build_base_estimator(self.name, task, columns))
        grid = self._with_estimator(build_builtin(self.name, task, columns, X.shape[0]))
        if not self.is_constant:
            return grid
        simplest = replace(self.candidates[0], complexity=Complexity(PARAMETER_COUNT_SCALE, 1))
        return replace(grid, candidates=(simplest,))

    def with_target_scaling(self, y: Floats, task: str) -> Self:
        """Standardize the target of a tree model, if the scale or offset of `y` requires it."""
        needs_scaling = self.name in _TREE_MODELS and not self.is_in_blend
        if not needs_scaling or task == "classification" or not (width := np.ptp(y)):
            return self
        if MIN_TREE_WIDTH < width < MAX_TREE_WIDTH and np.abs(y).max() < MAX_TREE_OFFSET * width:
            return self
        return self._with_estimator(scale_target(self.estimator, keeps_origin=task != "regression"))

    def _with_estimator(self, estimator: BaseEstimator) -> Self:
        # The new estimator may have other steps, so the full parameter names are resolved again.
        candidates = tuple(replace(c, params=c.requested_params) for c in self.candidates)
        return EstimatorGrid._with_estimator(replace(self, candidates=candidates), estimator)

    def check_unfitted(self, data: Dataset | None) -> list[Note]:
        return []


def is_blend(grid: CandidateGrid) -> bool:
    return isinstance(grid, BuiltinGrid) and grid.name == BLEND


def build_blend_candidates() -> dict[str, BuiltinGrid]:
    """Return the blend and the default models within it, by label. One set of fits scores all."""
    return {
        name: BuiltinGrid((Candidate(name),), None, name=name, is_in_blend=name != BLEND)
        for name in (*DEFAULT_MODELS, BLEND)
    }


def build_base_estimator(
    name: str, task: str, columns: tuple[ColumnProfile, ...] | None
) -> BaseEstimator:
    [estimator_class] = (one for one in BASE_ESTIMATORS if one.name == name)
    return estimator_class(FeatureLayout.from_task(columns or (), task))


def build_builtin(
    name: str, task: str, columns: tuple[ColumnProfile, ...] | None, row_count: int
) -> BaseEstimator:
    """Return the named model for a table. `columns` is None if the table is sparse."""
    name = check_choice(_ALIASES.get(name, name), "model", BUILTIN_MODELS)
    if columns is not None and name != "baseline":
        _check_has_features(columns)
    layout = FeatureLayout.from_task(columns or (), task)
    return build_blend(layout) if name == BLEND else build_pipeline(name, layout, row_count)


def _check_has_features(columns: tuple[ColumnProfile, ...]) -> None:
    if not any(column.is_used_by_builtin for column in columns):
        reasons = format_list(f"{column.name} ({column.treatment})" for column in columns)
        raise InputError(f"No column is left to predict from: {reasons}. Add or name others.")
