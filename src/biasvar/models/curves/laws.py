"""`law`, a parametric function as a candidate model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.models.candidate_grid import Candidate
from biasvar.models.curves.base import CurveGrid
from biasvar.models.curves.law_function import format_fixed
from biasvar.models.curves.law_spec import LawSpec
from biasvar.utils.arrays import Table
lazy from biasvar.models.curves.regressors import LawRegressor


@dataclass(frozen=True, eq=False)
class LawGrid(CurveGrid):
    """A grid with one candidate."""

    kind_name = "law"

    spec: LawSpec

    @property
    def runs_user_code(self) -> bool:  # type: ignore[override]
        return not isinstance(self.spec.f, str)

    def get_spec(self, candidate_index: int) -> LawSpec:
        return self.spec

    def build_estimator(self, candidate_index: int) -> Any:
        if self.spec.fixed:
            return LawRegressor(**self.spec.to_arguments())
        start, bounds = self.spec.start, self.spec.bounds
        return LawRegressor(
            self.spec.f,
            None if start is None else start.tolist(),
            None if bounds is None else (bounds.low.tolist(), bounds.high.tolist()),
        )

    def prepare_for_table(
        self, task: str, X: Table, columns: tuple[ColumnProfile, ...] | None
    ) -> Self:
        grid = super().prepare_for_table(task, X, columns)
        return replace(grid, spec=self.spec.prepare_for_table(X))

    def get_identity(self) -> tuple[object, ...]:
        spec = self.spec
        return None, self.labels, spec.f, spec.start, spec.bounds, *spec.fixed.items()


def law(
    f: Callable[..., Any] | str,
    p0: object = None,
    bounds: object = None,
    fixed: Mapping[str, float] | None = None,
) -> LawGrid:
    """Create a model from a parametric function, which is fitted by non-linear least squares.

    Parameters
    ----------
    f : callable or str
        A function ``f(x, a, b, ...)``, as for `scipy.optimize.curve_fit`, or the name of a law that
        finds its own starting values: "exponential", "exponential2" (without an offset), "power",
        "michaelis_menten", "logistic4", "logistic5", "sigmoid" or "gaussian".
    p0 : array-like or dict, default=None
        The starting values, in order or by parameter name. For a function, the default is 1 for
        each parameter, or a value inside its bounds.
    bounds : tuple or dict, default=None
        ``(low, high)``, each a number or one for each parameter, or a dict that maps parameter
        names to ``(low, high)``. None means unbounded.
    fixed : dict, default=None
        The values of parameters that are not fitted, by name, such as ``{"bottom": 0}``. They use
        no degrees of freedom, and `p0` and `bounds` may omit them.

    Returns
    -------
    grid : LawGrid
        One candidate, to pass as `models`. A result's `model` is then a `LawRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> import biasvar as bv
    >>> def decay(t, amplitude, rate):
    ...     return amplitude * np.exp(-rate * t)
    >>> t = np.linspace(0, 9, 20)
    >>> y = np.random.default_rng(0).normal(decay(t, 3, 0.4), 0.01)
    >>> model = bv.select(bv.law(decay, p0=[1, 1]), t, y).model
    >>> {name: round(value, 1) for name, value in model.params_.items()}
    {'amplitude': 3.0, 'rate': 0.4}
    """
    spec = LawSpec.from_arguments(f, p0, bounds, fixed)
    return LawGrid((Candidate(_get_label(spec.f) + format_label_suffix(spec.fixed)),), spec)


def format_label_suffix(fixed: dict[str, float]) -> str:
    return f" ({format_fixed(fixed)})" if fixed else ""


def _get_label(f: Callable[..., Any] | str) -> str:
    if isinstance(f, str):
        return f
    name: str = getattr(getattr(f, "func", f), "__name__", "law")  # a partial has `func`
    return "law" if name == "<lambda>" else name
