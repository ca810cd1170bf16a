"""`splines`, the candidate grid of regression splines of one feature."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

from biasvar.models.candidate_grid import Candidate, validate_values
from biasvar.models.curves.base import CurveGrid
from biasvar.models.curves.spline_fit import SplineSpec
lazy from biasvar.models.curves.regressors import SplineRegressor

_LABEL_PREFIX = "spline, "


class SplineGrid(CurveGrid):
    kind_name = "splines"

    def get_spec(self, candidate_index: int) -> SplineSpec:
        return SplineSpec(self.values[candidate_index])

    def build_estimator(self, candidate_index: int) -> Any:
        return SplineRegressor(self.values[candidate_index])

    def with_name(self, name: str) -> Self:
        short = (replace(c, label=c.label.removeprefix(_LABEL_PREFIX)) for c in self.candidates)
        return CurveGrid.with_name(replace(self, candidates=tuple(short)), name)


def splines(df: int | Iterable[int]) -> SplineGrid:
    """Create least-squares cubic splines of one feature, one for each number of parameters.

    The knots are at evenly spaced quantiles of the unique training values. Outside the training
    range, a spline is extrapolated linearly.

    Parameters
    ----------
    df : int or iterable of int
        The degrees of freedom, including the intercept. 2, 3 and 4 give a line, a parabola and a
        cubic, and each further one adds a knot.

    Returns
    -------
    grid : SplineGrid
        The candidates, to pass as `models`. A result's `model` is then a `SplineRegressor`.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["cubic"].sample(200)
    >>> bv.select(bv.splines(range(2, 9)), X, y).best
    'spline, df=4'
    """
    values = validate_values("df", [df] if isinstance(df, Integral) else df)
    checked = [SplineSpec.from_arguments(value).df for value in values]
    candidates = (Candidate(f"{_LABEL_PREFIX}df={n}", {"df": n}) for n in checked)
    return SplineGrid(tuple(candidates), simpler="low")
