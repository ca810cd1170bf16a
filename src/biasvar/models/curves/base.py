"""Base classes for a fitted curve, its specification, and a grid of candidate curves."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import count_columns, get_column_names
from biasvar.data.dataset import Sample
from biasvar.data.model_requirements import ModelRequirements
from biasvar.models.candidate_grid import CandidateGrid, Complexity
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.errors import InputError, format_list

# The complexity scale on which all curves, and the constant baseline, are comparable.
PARAMETER_COUNT_SCALE = "parameters"


@dataclass(frozen=True, eq=False)
class CurveParameters:
    """The parameters that are reported. For accuracy, a fit may use other coordinates."""

    names: tuple[str, ...]
    values: Floats
    # Derivatives of the parameters, of shape (n_parameters, n_coordinates).
    jacobian: Floats


class Curve(ABC):
    """A fitted curve. Every `x` has shape (n_points, n_features)."""

    # Whether the standard errors assume homoscedasticity, to match NIST's certified values.
    has_classical_errors: ClassVar[bool] = False

    @abstractmethod
    def predict(self, x: Floats) -> Floats: ...

    @abstractmethod
    def compute_jacobian(self, x: Floats) -> Floats:
        """Return the derivatives of the predictions, of shape (n_coordinates, n_points)."""

    def predict_with_jacobian(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the predictions, and the Jacobian with 0 where it is undefined."""
        return self.predict(x), np.nan_to_num(self.compute_jacobian(x), copy=False)

    @abstractmethod
    def get_parameters(self, columns: list[str]) -> CurveParameters: ...

    @property
    def converged(self) -> bool:
        return True


class CurveSpec(ABC):
    """The form and options of one curve before it is fitted. It needs no scikit-learn."""

    @abstractmethod
    def fit(self, sample: Sample) -> Curve:
        """Fit to a matrix of floats. Raise `InputError` if the rows do not determine the curve."""

    @abstractmethod
    def count_coefficients(self, n_features: int) -> int: ...

    @abstractmethod
    def prepare_for_table(self, X: Table) -> Self:
        """Return the specification to fit to `X`, or raise `InputError` if `X` is unsuitable."""


class CurveGrid(CandidateGrid):
    # Names a grid of several candidates in labels and saved results.
    kind_name: ClassVar[str]
    runs_user_code = False
    task = "regression"
    requirements = ModelRequirements(is_curve=True)

    @property
    def default_name(self) -> str:
        """The grid's name among other models, if the user gave it none."""
        return self.kind_name if len(self) > 1 else self.labels[0]

    @abstractmethod
    def get_spec(self, candidate_index: int) -> CurveSpec: ...

    def fit_curve(self, candidate_index: int, sample: Sample) -> Curve:
        return self.get_spec(candidate_index).fit(sample)

    def count_coefficients(self, candidate_index: int, n_features: int) -> int:
        return self.get_spec(candidate_index).count_coefficients(n_features)

    def prepare_for_table(
        self, task: str, X: Table, columns: tuple[ColumnProfile, ...] | None
    ) -> Self:
        """Check `X`, and set each candidate's complexity to its number of coefficients."""
        candidates = []
        for index, candidate in enumerate(self.candidates):
            spec = self.get_spec(index).prepare_for_table(X)
            complexity = Complexity(
                PARAMETER_COUNT_SCALE, spec.count_coefficients(count_columns(X))
            )
            candidates.append(replace(candidate, complexity=complexity))
        return replace(self, candidates=tuple(candidates))


def get_term_names(X: Table) -> list[str]:
    """Return the feature names for an equation, replacing pandas' default 0, 1, 2."""
    names = get_column_names(X)
    is_unnamed = names == [*map(str, range(len(names)))]
    return get_column_names(np.empty((0, len(names)))) if is_unnamed else names


def require_one_column(X: Table, description: str) -> None:
    if count_columns(X) != 1:
        raise InputError(
            f"{description} takes one feature, and there are {count_columns(X)}: "
            f"{format_list(get_column_names(X))}. Pass only one column, or name it in --features."
        )


def format_underdetermined_message(description: str, n_rows: int) -> str:
    return (
        f"{n_rows:,} training rows have too few distinct values to determine {description}. "
        "Use a simpler curve or more rows."
    )


def compute_sqrt_weights(sample: Sample) -> Floats:
    """Return the square roots of the sample weights, after scaling those to a mean of 1."""
    if sample.weights is None:
        return np.ones(len(sample))
    return np.asarray(np.sqrt(sample.weights / sample.weights.mean()))
