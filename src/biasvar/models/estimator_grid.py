"""The grid of a scikit-learn-style estimator, alone or at several hyperparameter values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.dataset import Dataset
from biasvar.data.model_requirements import ModelRequirements
from biasvar.models.candidate_grid import Candidate, CandidateGrid, Complexity
from biasvar.models.cloning import clone_estimator
from biasvar.models.complexity import compute_complexities, get_simpler_end
from biasvar.models.fitted_check import reject_fitted_model
from biasvar.models.inspection import (
    can_select_columns,
    get_estimator_tags,
    get_sklearn_name,
    is_booster,
    is_pairwise,
    is_user_code,
    list_components,
)
from biasvar.models.parameter_aliases import get_standard_name
from biasvar.models.parameters import find_parameter, set_parameters
from biasvar.utils.arrays import Table
from biasvar.utils.errors import InputError, Note, format_list
lazy from biasvar.models.preprocessing.booster_input import adapt_boosters

FROZEN = Note(
    "frozen",
    "A frozen estimator is never refitted. If it was fitted to any of these rows, that leakage "
    "makes the errors here too low: pass it unfrozen.",
)
_TASKS = {"classifier": "classification", "regressor": "regression"}


@dataclass(frozen=True)
class _Axis:
    """One varied parameter of a grid."""

    # The name for `set_params`, such as "model__eta".
    full_name: str
    # The same with any alias resolved, such as "model__learning_rate".
    standard_name: str
    # One for each candidate, as are `sizes`.
    values: list[object]
    simpler_end: str | None
    # None if the values have no known order of complexity.
    sizes: tuple[float, ...] | None


def _compute_complexity(axes: list[_Axis], index: int, grid_label: str) -> Complexity | None:
    sizes = tuple(axis.sizes[index] for axis in axes if axis.sizes)
    # Candidates are comparable only if they agree on every parameter that has no order.
    unordered_values = [repr(axis.values[index]) for axis in axes if not axis.sizes]
    return Complexity(", ".join([grid_label, *unordered_values]), sizes) if sizes else None


@dataclass(frozen=True, eq=False)
class EstimatorGrid(CandidateGrid):
    """Each candidate is a clone of `estimator` with the candidate's `params` set."""

    estimator: Any
    # The user's function that builds each model, if `estimator` cannot be cloned.
    builder: Callable[[], Any] | None = None
    # The user's `simpler` argument, by parameter name.
    simpler_ends: Mapping[str, str] = field(default_factory=dict)

    def build_estimator(self, candidate_index: int) -> Any:
        model = clone_estimator(self.estimator) if self.builder is None else self.builder()
        set_parameters(model, clone_estimator(dict(self.candidates[candidate_index].params)))
        return model

    @property
    def task(self) -> str | None:
        estimator_type = getattr(get_estimator_tags(self.estimator), "estimator_type", None)
        # Third-party estimators without tags may still declare `_estimator_type`.
        estimator_type = estimator_type or getattr(self.estimator, "_estimator_type", None)
        if estimator_type is None and hasattr(self.estimator, "predict_proba"):
            return "classification"
        return _TASKS.get(str(estimator_type))

    @cached_property
    def components(self) -> list[Any]:
        return list_components(self.estimator)

    @property
    def requirements(self) -> ModelRequirements:
        class_names = map(get_sklearn_name, self.components)
        return ModelRequirements(
            selects_columns=can_select_columns(self.components),
            may_treat_numbers_as_codes=any(name.endswith("Encoder") for name in class_names),
            is_pairwise=is_pairwise(self.estimator),
        )

    def prepare_for_table(
        self, task: str, X: Table, columns: tuple[ColumnProfile, ...] | None
    ) -> Self:
        if hasattr(self.estimator, "get_params") and any(map(is_booster, self.components)):
            return self._with_estimator(adapt_boosters(self.estimator, X))
        return self._with_estimator(self.estimator)

    def _with_estimator(self, estimator: Any) -> Self:
        """Return the grid on `estimator`, with full parameter names and each complexity."""
        if not self.parameters:
            return replace(self, estimator=estimator)
        names = self.candidates[0].requested_names or self.parameters
        axes = [
            self._resolve_axis(estimator, parameter, name)
            for parameter, name in zip(self.parameters, names, strict=True)
        ]
        if len({axis.standard_name for axis in axes}) < len(axes):
            raise InputError(
                f"Two of {format_list(names)} name one parameter. Pass each parameter once."
            )
        candidates = tuple(
            Candidate(
                label,
                {axis.full_name: axis.values[index] for axis in axes},
                _compute_complexity(axes, index, self.labels[0]),
                names,
            )
            for index, label in enumerate(self.labels)
        )
        simpler = axes[0].simpler_end if self.parameter else None
        return replace(self, estimator=estimator, candidates=candidates, simpler=simpler)

    def _resolve_axis(self, estimator: Any, parameter: str, requested_name: str) -> _Axis:
        full_name, owner = find_parameter(estimator, parameter)
        path, separator, _ = full_name.rpartition("__")
        standard_name = get_standard_name(owner, parameter.rpartition("__")[2])
        values = [candidate.params[parameter] for candidate in self.candidates]
        simpler_end = self.simpler_ends.get(requested_name) or get_simpler_end(owner, standard_name)
        sizes = compute_complexities(owner, standard_name, values, simpler_end)
        return _Axis(full_name, path + separator + standard_name, values, simpler_end, sizes)

    def check_unfitted(self, data: Dataset | None) -> list[Note]:
        if not self.builder and any(map(is_user_code, self.components)):
            reject_fitted_model(self.build_estimator(0), data)
        return [FROZEN] if "FrozenEstimator" in map(get_sklearn_name, self.components) else []

    def has_predict_proba(self, candidate_index: int) -> bool:
        if self.candidates[candidate_index].params:
            return super().has_predict_proba(candidate_index)
        return hasattr(self.estimator, "predict_proba")

    def get_identity(self) -> tuple[object, ...]:
        return self.estimator, *super().get_identity()[1:]

    @property
    def _has_value_labels(self) -> bool:
        return bool(self.parameters)
