"""Candidates, and the base class of the grids that contain them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.dataset import Dataset
from biasvar.data.model_requirements import ModelRequirements
from biasvar.utils import limits
from biasvar.utils.arrays import Table
from biasvar.utils.errors import InputError, Note


@dataclass(frozen=True)
class Complexity:
    """A candidate's position in a partial order. Only candidates on one `scale` are comparable."""

    scale: str
    # One number for each varied parameter. A simpler candidate is smaller in one, larger in none.
    size: float | tuple[float, ...]

    @property
    def sizes(self) -> tuple[float, ...]:
        return self.size if isinstance(self.size, tuple) else (self.size,)


@dataclass(frozen=True)
class Candidate:
    """One model to evaluate. Its `label` is unique within a call, and names it in the results."""

    label: str
    # The parameter values that distinguish it from the rest of its grid.
    params: Mapping[str, object] = field(default_factory=dict)
    complexity: Complexity | None = None
    # The user's names for `params`, once the keys of `params` have been resolved to full names.
    requested_names: tuple[str, ...] = ()

    @property
    def requested_params(self) -> dict[str, object]:
        return dict(zip(self.requested_names or self.params, self.params.values(), strict=True))

    @property
    def value(self) -> Any:
        """The value of its only parameter, or None if it does not have exactly one."""
        return next(iter(self.params.values())) if len(self.params) == 1 else None


@dataclass(frozen=True, eq=False)
class CandidateGrid(ABC):
    """Base class for candidates of one kind, which an engine may fit together.

    A single model is a grid of one candidate. A subclass must implement `build_estimator`, and then
    works in every entry point by refitting. `tests/test_extending.py` has an example.

    Parameters
    ----------
    candidates : tuple of Candidate
        At least one candidate. All have the same keys in `params`.
    simpler : {"low", "high"}, default=None
        Which values give the simpler model, if exactly one parameter varies.
    key : str, default=None
        The grid's key in the user's dict of models.

    Attributes
    ----------
    labels : tuple of str
        The label of each candidate.
    parameters : tuple of str
        The names of the varied parameters.
    values : tuple
        Each candidate's value of the varied parameter, if exactly one varies.

    See Also
    --------
    EstimatorGrid : A scikit-learn-style estimator at several parameter values.
    CurveGrid : Polynomials, splines and laws.
    """

    # False if only this library's code runs in a fit.
    runs_user_code: ClassVar[bool] = True

    candidates: tuple[Candidate, ...]
    simpler: str | None = field(default=None, kw_only=True)
    key: str | None = field(default=None, kw_only=True)

    @abstractmethod
    def build_estimator(self, candidate_index: int) -> Any:
        """Build a new, unfitted estimator for one candidate.

        Parameters
        ----------
        candidate_index : int
            An index into `candidates`.

        Returns
        -------
        estimator : object
            An object with `fit(X, y)` and `predict(X)`, and optionally `predict_proba(X)`.
        """

    @property
    def task(self) -> str | None:
        """Either "regression" or "classification", or None if the grid does not determine it."""
        return None

    @property
    def requirements(self) -> ModelRequirements:
        """What these models need from the preparation of the table."""
        return ModelRequirements()

    def prepare_for_table(
        self, task: str, X: Table, columns: tuple[ColumnProfile, ...] | None
    ) -> Self:
        """Adapt the grid to a table, before any candidate is fitted.

        Parameters
        ----------
        task : str
            "regression", "classification", or the name of a deviance such as "poisson".
        X : array-like of shape (n_samples, n_features)
            The features of the full table.
        columns : tuple of ColumnProfile or None
            The column profiles, if a built-in model is among the candidates.

        Returns
        -------
        grid : CandidateGrid
            A grid with the same labels, ready to be fitted.
        """
        return self

    def check_unfitted(self, data: Dataset | None) -> list[Note]:
        """Raise `InputError`, or return warnings, if a model may already be fitted to `data`."""
        return []

    def has_predict_proba(self, candidate_index: int) -> bool:
        return hasattr(self.build_estimator(candidate_index), "predict_proba")

    def count_coefficients(self, candidate_index: int, n_features: int) -> int | None:
        """Return the candidate's number of fitted coefficients, or None if that is unknown."""
        return None

    def get_identity(self) -> tuple[object, ...]:
        """Return the values that identify the grid in a checkpoint. The first is any estimator."""
        if len(self.parameters) > 1:
            return None, self.labels, [candidate.params for candidate in self.candidates]
        return None, self.labels, self.parameter, self.values

    def __len__(self) -> int:
        return len(self.candidates)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(candidate.label for candidate in self.candidates)

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(self.candidates[0].params)

    @property
    def parameter(self) -> str | None:
        """The name of the varied parameter, or None unless exactly one varies."""
        return self.parameters[0] if len(self.parameters) == 1 else None

    @cached_property
    def values(self) -> tuple[Any, ...]:
        return tuple(candidate.value for candidate in self.candidates)

    def select_candidate(self, candidate_index: int) -> Self:
        """Return a grid that contains only this candidate."""
        return replace(self, candidates=(self.candidates[candidate_index],))

    def with_name(self, name: str) -> Self:
        """Return the grid relabeled with `name`, its key in a dict of models."""
        labels = [f"{name}, {label}" for label in self.labels] if self._has_value_labels else [name]
        pairs = zip(self.candidates, labels, strict=True)
        candidates = tuple(replace(c, label=label) for c, label in pairs)
        return replace(self, candidates=candidates, key=name)

    @property
    def _has_value_labels(self) -> bool:
        return len(self) > 1


def validate_values(name: str, values: object) -> tuple[Any, ...]:
    """Return the `values` of parameter `name` as a non-empty tuple without duplicates."""
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{name} needs a list of values, not {values!r}.")
    value_list = limits.CANDIDATES.to_list(values)
    if not value_list:
        raise InputError(f"{name} is empty. Give at least one value.")
    validated = tuple(
        value.item() if isinstance(value, np.generic) else value for value in value_list
    )
    [(duplicate, count)] = Counter(map(repr, validated)).most_common(1)
    if count > 1:
        raise InputError(f"{name} contains {duplicate} more than once. Give each value once.")
    return validated
