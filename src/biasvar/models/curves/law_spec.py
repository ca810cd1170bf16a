"""The specification of a law: its function, parameter names, starting values and constraints."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from biasvar.data.containers import as_matrix
from biasvar.data.dataset import Sample
from biasvar.models.curves.base import CurveSpec, format_underdetermined_message, require_one_column
from biasvar.models.curves.fixed_start import find_fixed_start
from biasvar.models.curves.law_fit import LawFit, fit_function, fit_named_law
from biasvar.models.curves.law_function import LawFunction
from biasvar.models.curves.named_laws import NAMED_LAWS, InputScaling
from biasvar.models.curves.solver import Bounds
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.checks import check_choice
from biasvar.utils.errors import InputError, format_list

_ALIASES = {
    "exponential_decay": "exponential",
    "decay": "exponential",
    "4pl": "logistic4",
    "5pl": "logistic5",
}
# A later form of a law is chosen only if its loss is lower by this fraction.
LOSS_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class LawSpec(CurveSpec):
    # The user's function, or a key of `NAMED_LAWS`.
    f: Callable[..., Any] | str
    # The parameters that are passed by position, whether free or fixed.
    parameter_names: tuple[str, ...]
    # Both are for the free parameters. `start` is None if a named law is to find its own.
    start: Floats | None
    bounds: Bounds | None
    fixed: dict[str, float]

    @classmethod
    def from_arguments(
        cls,
        f: Callable[..., Any] | str,
        p0: object = None,
        bounds: object = None,
        fixed: object = None,
    ) -> Self:
        """Validate the arguments of `biasvar.law`."""
        f = _check_law(f)
        fixed_values = _check_fixed(fixed)
        names = _get_parameter_names(f, p0, fixed_values)
        if not (free_names := [name for name in names if name not in fixed_values]):
            raise InputError(f"fixed names all of {format_list(names)}. Leave at least one to fit.")
        checked_bounds = None if bounds is None else _check_bounds(bounds, names, free_names)
        start = None if p0 is None else _check_start(p0, names, free_names)
        if start is not None and checked_bounds and not checked_bounds.contains(start):
            raise InputError("p0 lies outside the bounds. Start within them.")
        if start is None and not isinstance(f, str):
            start = np.ones(len(free_names))
            start = _choose_start_within(checked_bounds) if checked_bounds else start
        return cls(f, names, start, checked_bounds, fixed_values)

    @property
    def free_names(self) -> list[str]:
        return [name for name in self.parameter_names if name not in self.fixed]

    def to_arguments(self) -> dict[str, Any]:
        """Return the arguments of `biasvar.law`. `p0` and `bounds` are by parameter name."""
        p0 = bounds = None
        if self.start is not None:
            values = dict(zip(self.free_names, self.start.tolist(), strict=True)) | self.fixed
            p0 = {name: values[name] for name in self.parameter_names}
        if self.bounds:
            pairs = zip(self.bounds.low.tolist(), self.bounds.high.tolist(), strict=True)
            bounds = dict(zip(self.free_names, pairs, strict=True))
        return {"f": self.f, "p0": p0, "bounds": bounds, "fixed": dict(self.fixed)}

    def fit(self, sample: Sample) -> LawFit:
        x = sample.X
        count = len(self.free_names)
        if (len(np.unique(x)) if x.shape[1] == 1 else len(x)) < count:
            raise InputError(format_underdetermined_message(f"{count} parameters", len(x)))
        if not isinstance(self.f, str):
            return self._fit_function(
                LawFunction(self.f, self.parameter_names, fixed=self.fixed), self.start, sample
            )
        if NAMED_LAWS[self.f].is_log and x.min() < 0:
            raise InputError(f"{self.f} needs x of at least 0. Choose another law.")
        best, *others = (self._fit_fixed if self.fixed else self._fit_named)(self.f, sample)
        for other in others:
            if other.compute_loss(sample) < (1 - LOSS_TOLERANCE) * best.compute_loss(sample):
                best = other
        return best

    def _fit_function(self, function: LawFunction, start: Floats | None, sample: Sample) -> LawFit:
        """Fit in the formula's parameters, from the user's `p0` or else from `start`."""
        start = start if self.start is None else self.start
        assert start is not None
        start = self.bounds.clip(start) if self.bounds else start
        return fit_function(function, start, self.bounds, sample)

    def _fit_named(self, name: str, sample: Sample) -> list[LawFit]:
        fits = fit_named_law(name, self.parameter_names, sample)
        if self.start is None and self.bounds is None:
            return [*fits]
        return [self._fit_function(fit.function, fit.get_free_values(), sample) for fit in fits]

    def _fit_fixed(self, name: str, sample: Sample) -> list[LawFit]:
        law = NAMED_LAWS[name]
        scaling = InputScaling.from_data(sample.X[:, 0], law.is_log)
        # A fixed amplitude must refer to the same x in every training set.
        x_offset = scaling.x_offset * (law.is_shifted and "amplitude" not in self.fixed)
        fits = []
        for f, formula in law.forms:
            function = LawFunction(f, self.parameter_names, formula, x_offset, fixed=self.fixed)
            start = find_fixed_start(law, function, scaling, sample)
            fits.append(self._fit_function(function, start, sample))
        return fits

    def count_coefficients(self, n_features: int) -> int:
        return len(self.free_names)

    def prepare_for_table(self, X: Table) -> Self:
        if isinstance(self.f, str):
            require_one_column(X, f"The law {self.f}")
        is_default_logistic = self.f == "logistic4" and self.start is None and self.bounds is None
        fits_sigmoid = is_default_logistic and self.fixed.keys() <= {"bottom", "top"}
        if fits_sigmoid and as_matrix(X, "a curve").min() < 0:
            # A dose cannot be negative, so x is already its logarithm.
            return self.from_arguments("sigmoid", fixed=self.fixed)
        return self


def list_declared_names(f: Callable[..., Any] | str) -> list[str]:
    """Return the parameters after x in the signature of a function or a named law."""
    return [p.name for p in _inspect_parameters(_check_law(f)) if p.kind != p.VAR_POSITIONAL]


def _check_law(f: Callable[..., Any] | str) -> Callable[..., Any] | str:
    if isinstance(f, str):
        name = re.sub(r"[\s\-–]+", "_", f.strip().lower())
        return check_choice(_ALIASES.get(name, name), "law", NAMED_LAWS)
    if not callable(f):
        raise InputError(f"A law is a function f(x, a, b, ...) or a name, not {f!r}.")
    return f


def _check_fixed(fixed: object) -> dict[str, float]:
    if fixed is None:
        return {}
    if not isinstance(fixed, Mapping):
        raise InputError(f'fixed must be a dict such as {{"bottom": 0}}, not {fixed!r}.')
    for name, value in fixed.items():
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"The fixed value of {name} must be a finite number, not {value!r}.")
    return {name: float(fixed[name]) for name in sorted(fixed, key=str)}


def _inspect_parameters(f: Callable[..., Any] | str) -> list[inspect.Parameter]:
    """Return the declared parameters, except x and `**kwargs`."""
    try:
        declared = inspect.signature(NAMED_LAWS[f].f if isinstance(f, str) else f).parameters
    except ValueError:  # a compiled function may have no signature
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]
    return [
        p
        for index, p in enumerate(declared.values())
        if p.kind == p.VAR_POSITIONAL or (index and p.kind != p.VAR_KEYWORD)
    ]


def _get_parameter_names(
    f: Callable[..., Any] | str, p0: Any, fixed: dict[str, float]
) -> tuple[str, ...]:
    """Return the parameters to pass by position. `p0` may omit fixed ones and defaults."""
    declared = _inspect_parameters(f)
    positional = [p for p in declared if p.kind <= p.POSITIONAL_OR_KEYWORD]
    names = [p.name for p in positional]
    has_var_args = any(p.kind == p.VAR_POSITIONAL for p in declared)
    count = len(names) if p0 is None else len(p0) if hasattr(p0, "__len__") else 1
    if count == 0 or (p0 is None and has_var_args):
        raise InputError("Write the law as f(x, a, b, ...), and give p0 a value for each of those.")
    if has_var_args:
        extra_names = list(p0)[len(names) :] if isinstance(p0, Mapping) else None
        names += extra_names or (f"p{i}" for i in range(len(names), count))
    for name in fixed:
        check_choice(name, "parameter", list(dict.fromkeys([*names, *list_declared_names(f)])))
    if count == len(names):
        return tuple(names)
    free_names = [name for name in names if name not in fixed]
    free_count = len(p0.keys() - fixed.keys()) if isinstance(p0, Mapping) else count
    min_count = sum(p.default is p.empty and p.name not in fixed for p in positional)
    if not min_count <= free_count <= len(free_names):
        raise InputError(
            f"p0 needs a value for each of {format_list(free_names)}, but it has {free_count}."
        )
    omitted_names = free_names[free_count:]
    return tuple(names[: names.index(omitted_names[0])] if omitted_names else names)


def _select_free(values: Any, names: tuple[str, ...], free_names: list[str]) -> Floats:
    """Convert `values` to floats. If there is one for each of `names`, drop the fixed ones."""
    array = np.array(values, dtype=float)
    return array.ravel()[np.isin(names, free_names)] if array.size == len(names) else array


def _check_start(p0: Any, names: tuple[str, ...], free_names: list[str]) -> Floats:
    try:
        values = [p0[name] for name in free_names] if isinstance(p0, Mapping) else p0
        start = _select_free(values, names, free_names).reshape(len(free_names))
    except KeyError, TypeError, ValueError:
        start = np.array([np.nan])
    if not np.isfinite(start).all():
        raise InputError(
            f"p0 needs a finite number for each of {format_list(free_names)}, not {p0!r}."
        )
    return start


def _check_bounds(bounds: Any, names: tuple[str, ...], free_names: list[str]) -> Bounds:
    if isinstance(bounds, Mapping):
        for name in bounds:
            check_choice(name, "parameter", names)
    try:
        if isinstance(bounds, Mapping):
            bounds = zip(*(bounds.get(name, (None, None)) for name in names), strict=True)
        sides = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
        low, high = (
            np.broadcast_to(_select_free(side, names, free_names), len(free_names))
            for side in sides
        )
    except TypeError, ValueError:
        raise InputError(
            "bounds must be (low, high), each a number or one for each of "
            f"{format_list(free_names)}."
        ) from None
    checked = Bounds(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))
    if not (checked.low < checked.high).all():
        raise InputError("Each lower bound must be below its upper one. For a constant, use fixed.")
    return checked


@np.errstate(invalid="ignore")
def _choose_start_within(bounds: Bounds) -> Floats:
    """Return the midpoint of finite bounds, or else the value nearest to 1 that is well inside."""
    midpoint = (bounds.low + bounds.high) / 2
    return np.where(np.isfinite(midpoint), midpoint, np.clip(1, bounds.low + 1, bounds.high - 1))
