"""`polynomials`, the candidate grid of least-squares polynomials."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from biasvar.models.candidate_grid import Candidate, Complexity, validate_values
from biasvar.models.curves.base import PARAMETER_COUNT_SCALE, CurveGrid
from biasvar.models.curves.polynomial_fit import PolynomialSpec
lazy from biasvar.models.curves.regressors import PolynomialRegressor


@dataclass(frozen=True, eq=False)
class PolynomialGrid(CurveGrid):
    kind_name = "polynomials"

    intercept: bool = True
    min_norm: bool = False

    @property
    def has_default_options(self) -> bool:
        return self.intercept and not self.min_norm

    def get_spec(self, candidate_index: int) -> PolynomialSpec:
        return PolynomialSpec(self.values[candidate_index], self.intercept, self.min_norm)

    def build_estimator(self, candidate_index: int) -> Any:
        return PolynomialRegressor(self.values[candidate_index], self.intercept, self.min_norm)

    def get_identity(self) -> tuple[object, ...]:
        options = () if self.has_default_options else (self.intercept, self.min_norm)
        return *super().get_identity(), *options


def polynomials(
    degrees: int | Iterable[int], *, intercept: bool = True, min_norm: bool = False
) -> PolynomialGrid:
    """Create least-squares polynomials to compare, one for each degree.

    They are fitted in an orthonormal basis, so high degrees and the units of the features cause no
    loss of accuracy.

    Parameters
    ----------
    degrees : int or iterable of int
        The degrees. With several features, each is the total degree, which includes interactions.
    intercept : bool, default=True
        If False, the polynomials pass through the origin.
    min_norm : bool, default=False
        Whether to allow more terms than rows, as in double descent. Among the polynomials that
        interpolate the rows, the fit is then the one whose Legendre coefficients have the smallest
        norm. Requires one feature and an intercept.

    Returns
    -------
    grid : PolynomialGrid
        The candidates, to pass as `models`. A result's `model` is then a `PolynomialRegressor`.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["cubic"].sample(200)
    >>> bv.select(bv.polynomials(range(1, 7)), X, y).best
    'degree 3'
    """
    values = validate_values("degrees", [degrees] if isinstance(degrees, Integral) else degrees)
    checked = [PolynomialSpec.from_arguments(value, intercept, min_norm).degree for value in values]
    candidates = (
        Candidate(f"degree {d}", {"degree": d}, Complexity(PARAMETER_COUNT_SCALE, d + intercept))
        for d in checked
    )
    return PolynomialGrid(tuple(candidates), intercept, min_norm, simpler="low")
