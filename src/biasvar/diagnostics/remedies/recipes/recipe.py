"""A recipe: the user's model, new hyperparameters, and changes to its structure."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

from biasvar.diagnostics.remedies.recipes.edits import (
    IMPROVED_MODEL,
    MODEL,
    Edit,
    Statement,
    find_final_estimator,
    set_parameters,
)
from biasvar.diagnostics.remedies.recipes.expressions import format_imports
from biasvar.models.parameters import get_effective_name, get_effective_parameters

type Parameters = Mapping[str, Any]


class Layer(IntEnum):
    """The order in which changes are applied, from the final estimator outwards."""

    ESTIMATOR = 0
    ENCODED_FEATURES = 1
    RAW_FEATURES = 2
    OUTPUT = 3


@dataclass(frozen=True, eq=False)
class Change:
    """A change other than tuning. `code` is the code of its advice."""

    code: str
    # An imperative clause in lower case. It identifies the change.
    action: str
    layer: Layer
    edits: tuple[Edit, ...] = ()
    _: KW_ONLY
    # Of the final estimator.
    parameters: Parameters = field(default_factory=dict)
    # A sentence that names the fault that it corrects.
    cause: str = ""
    # The fit time with it, relative to that without it.
    relative_cost: float = 1.0
    # Whether it was derived from the residuals of the screening rows.
    reads_screening_rows: bool = False


@dataclass(frozen=True, eq=False)
class Origin:
    """The statements that define `improved_model` as the diagnosed candidate."""

    # The value of the variable `model`.
    model: Any
    statements: tuple[Statement, ...]
    # Arguments of `set_params` that every recipe needs, such as seeds.
    parameters: Parameters = field(default_factory=dict)
    # The user's columns that the diagnosis left out of X.
    omitted_columns: tuple[str, ...] = ()

    @property
    def has_user_structure(self) -> bool:
        """Whether `estimator` has the same steps, and so parameter names, as the user's model."""
        return type(self.model) is type(self.estimator)

    @cached_property
    def estimator(self) -> Any:
        model = _execute(self.statements, self.model, None)
        return model.set_params(**self.parameters) if self.parameters else model

    @cached_property
    def final_parameters(self) -> Parameters:
        """The hyperparameters of the final estimator, by standard name."""
        final = find_final_estimator(self.estimator).estimator
        return get_effective_parameters(final) if hasattr(final, "get_params") else {}


@dataclass(frozen=True, eq=False)
class Recipe:
    origin: Origin
    # The tuned hyperparameters of the origin's final estimator, by standard name.
    parameters: Parameters = field(default_factory=dict)
    changes: tuple[Change, ...] = ()

    def with_parameters(self, parameters: Parameters) -> Recipe:
        """Return the recipe with these values, except those that the origin has already."""
        original = self.origin.final_parameters
        merged = {**self.parameters, **parameters}
        changed = {
            name: value
            for name, value in merged.items()
            # The integer 1 and the float 1.0 differ as `max_features`.
            if name not in original or repr(original[name]) != repr(value)
        }
        return replace(self, parameters=changed)

    def with_change(self, change: Change) -> Recipe:
        changes = sorted([*self.changes, change], key=lambda one: one.layer)
        parameters = {k: v for k, v in self.parameters.items() if k not in change.parameters}
        return Recipe(self.origin, parameters, tuple(changes))

    @property
    def key(self) -> str:
        """A text that is equal for equal recipes."""
        return ascii([sorted(self.parameters.items()), [change.action for change in self.changes]])

    @property
    def change_count(self) -> int:
        return bool(self.parameters) + len(self.changes)

    @property
    def reads_screening_rows(self) -> bool:
        return any(change.reads_screening_rows for change in self.changes)

    def qualify_parameters(self, parameters: Parameters) -> dict[str, Any]:
        """Return `parameters` under the names that the origin's `set_params` takes."""
        estimator, prefix, _ = find_final_estimator(self.origin.estimator)
        return {prefix + get_effective_name(estimator, name): v for name, v in parameters.items()}

    def build_model(self) -> Any:
        """Return the unfitted model that `format_snippet` defines."""
        return self._apply_statements()[0]

    def format_snippet(self) -> str:
        """Return Python code that defines `improved_model` from the user's unfitted `model`."""
        _, statements = self._apply_statements()
        lines = [*format_imports(statement.expression for statement in statements), ""]
        if omitted := self.origin.omitted_columns:
            lines.append(f"# Fit it to X without these columns: {list(omitted)!r}")
        lines += [
            expression.format_wrapped(f"{IMPROVED_MODEL.name} = " * is_assignment)
            for expression, is_assignment in statements
        ]
        return "\n".join(lines)

    def _apply_statements(self) -> tuple[Any, list[Statement]]:
        statements = list(self.origin.statements)
        parameters = {k: v for change in self.changes for k, v in change.parameters.items()}
        parameters = self.qualify_parameters(parameters | dict(self.parameters))
        if parameters := dict(self.origin.parameters) | parameters:
            statements.append(set_parameters(**parameters))
        model = _execute(statements, self.origin.model, None)
        for change in self.changes:
            for edit in change.edits:
                statements.append(edit(model))
                model = _execute(statements[-1:], self.origin.model, model)
        return model, statements


def _execute(statements: tuple[Statement, ...] | list[Statement], model: Any, improved: Any) -> Any:
    """Run `statements`, and return the final value of `improved_model`."""
    for expression, is_assignment in statements:
        value = expression.evaluate({MODEL.name: model, IMPROVED_MODEL.name: improved})
        improved = value if is_assignment else improved
    return improved
