"""A law's function, with its fixed parameters and the convention for calling it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from biasvar.models.curves.solver import ModelFunction
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import InputError


@dataclass(frozen=True, eq=False)
class LawFunction:
    """A function `f(x, *parameters)`."""

    f: Callable[..., Any]
    # The parameters that are passed by position, whether free or fixed.
    names: tuple[str, ...]
    # A template with {x} for the feature name. None for a user's function.
    formula: str | None = None
    # Subtracted from x before `f` is called.
    x_offset: float = 0.0
    # Whether `f` takes shape (n_points, n_features), and not its transpose as in `curve_fit`.
    takes_table: bool = False
    # A fixed parameter that is not in `names` is passed by keyword.
    fixed: dict[str, float] = field(default_factory=dict)

    @cached_property
    def free_names(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in self.fixed)

    @property
    def all_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.names, *self.fixed]))

    def bind(self, x: Floats) -> ModelFunction:
        """Return the predictions at `x` as a function of the free parameters."""
        argument = x[:, 0] - self.x_offset if x.shape[1] == 1 else x if self.takes_table else x.T
        return partial(self._call, argument, (len(x),))

    def _call(self, x: Floats, shape: tuple[int], parameters: Floats) -> Floats:
        keywords, free_values = dict(self.fixed), iter(parameters)
        arguments = [keywords.pop(n) if n in keywords else next(free_values) for n in self.names]
        try:
            values = np.asarray(self.f(x.copy(), *arguments, **keywords), dtype=float)
            return values if values.shape == shape else np.broadcast_to(values.ravel(), shape)
        except ArithmeticError:  # Python floats raise on overflow, where numpy returns inf
            return np.full(shape, np.nan)
        except Exception as error:  # the user's code may raise anything
            raise InputError(
                f"The law raised {type(error).__name__}: {str(error).strip().rstrip('.')}. It must "
                "take an array of x, and give a number for each: use numpy's functions."
            ) from error

    def infer_input_layout(self, x: Floats, start: Floats) -> LawFunction:
        """Return a copy with `takes_table` set if `f` fails on the transposed `x`."""
        try:
            self.bind(x)(start)
        except InputError:
            if x.shape[1] == 1:
                raise
            return replace(self, takes_table=True)
        return self


def format_fixed(fixed: dict[str, float]) -> str:
    return ", ".join(f"{name}={value:.15g}" for name, value in fixed.items())
