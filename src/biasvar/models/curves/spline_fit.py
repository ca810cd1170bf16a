"""Least-squares splines, fitted singly from a design matrix or together from shared moments.

The union of all splines' knots divides x into intervals, on each of which every spline is a cubic.
The moments of x in those intervals determine the normal equations of all the splines.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy.interpolate import BSpline

from biasvar.data.dataset import Sample
from biasvar.models.curves.base import (
    Curve,
    CurveParameters,
    CurveSpec,
    compute_sqrt_weights,
    format_underdetermined_message,
    require_one_column,
)
from biasvar.utils import limits
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.checks import check_integer
from biasvar.utils.errors import InputError

CUBIC = 3
# With fewer rows, fitting each spline separately is as fast as using the moments.
MIN_MOMENT_ROWS = 300
# Up to this many edges, counting those below a point is faster than a binary search.
MAX_LINEAR_SEARCH_EDGES = 100
# The normal equations keep about ten digits down to this eigenvalue and this ratio of term norms.
MIN_EIGENVALUE = 1e-4
MIN_NORM_RATIO = 1e-3
# An interval's local x runs from -1 to 1. Its cubic is interpolated from these points.
_NODES = np.array([-1, -0.5, 0.5, 1])
_TO_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True))
_POWERS_OF_PAIRS = np.add.outer(range(4), range(4))


@dataclass(frozen=True)
class SplineSpec(CurveSpec):
    df: int

    @classmethod
    def from_arguments(cls, df: object) -> Self:
        """Validate the user's argument."""
        checked_df = check_integer(df, "A spline's degrees of freedom", 2)
        limits.SPLINE_DOF.check(checked_df)
        return cls(checked_df)

    def fit(self, sample: Sample) -> Spline:
        return fit_spline(sample, self.df)

    def count_coefficients(self, n_features: int) -> int:
        return self.df

    def prepare_for_table(self, X: Table) -> Self:
        require_one_column(X, "A spline")
        return self


@dataclass(frozen=True, eq=False)
class Spline(Curve):
    """A curve that is cubic between its knots, and linear outside them."""

    # Includes the boundary knots.
    knots: Floats
    # The B-spline coefficients. A second axis holds several splines.
    coordinates: Floats

    @classmethod
    def build_basis(cls, distinct: Floats, df: int) -> Spline:
        """Return the `df` B-splines, with knots at quantiles of the sorted `distinct` values."""
        indices = np.linspace(0, len(distinct) - 1, max(df - CUBIC, 1) + 1)
        below, above = distinct[indices.astype(int)], distinct[np.ceil(indices).astype(int)]
        return cls(below + (above - below) * (indices % 1), np.eye(df))

    def predict(self, x: Floats) -> Floats:
        degree = len(self.coordinates) - len(self.knots) + 1
        knots = np.concatenate([self.knots[[0] * degree], self.knots, self.knots[[-1] * degree]])
        spline = BSpline.construct_fast(np.asarray(knots, float), self.coordinates, degree)
        inside = x[:, 0].clip(knots[0], knots[-1])
        values: Floats = spline(inside)
        if (beyond := inside != x[:, 0]).any():
            values[beyond] += (spline(inside[beyond], 1).T * (x[:, 0] - inside)[beyond]).T
        return values

    def compute_jacobian(self, x: Floats) -> Floats:
        return replace(self, coordinates=np.eye(len(self.coordinates))).predict(x).T

    def predict_with_jacobian(self, x: Floats) -> tuple[Floats, Floats]:
        jacobian = self.compute_jacobian(x)
        return self.coordinates @ jacobian, jacobian

    def get_parameters(self, columns: list[str]) -> CurveParameters:
        names = tuple(f"B{index + 1}" for index in range(len(self.coordinates)))
        return CurveParameters(names, self.coordinates, np.eye(len(names)))


def fit_spline(sample: Sample, df: int) -> Spline:
    limits.TABLE_VALUES.check(len(sample) * df)
    if batch := SplineBatch.fit(sample, [df]):
        return batch.splines[0]
    if len(distinct := np.unique(sample.X)) >= df:
        basis, sqrt_weights = Spline.build_basis(distinct, df), compute_sqrt_weights(sample)
        design, y_offset = basis.predict(sample.X) * sqrt_weights[:, None], sample.y[0]
        coordinates, _, rank, _ = np.linalg.lstsq(
            design, (sample.y - y_offset) * sqrt_weights, 1e-12
        )
        if rank == df:
            return replace(basis, coordinates=coordinates + y_offset)  # B-splines sum to 1
    raise InputError(format_underdetermined_message(f"{df} degrees of freedom", len(sample)))


@dataclass(frozen=True, eq=False)
class SplineBatch:
    splines: list[Spline]
    edges: Floats
    # Coefficients in the local x, of shape (4, n_splines, n_intervals).
    cubics: Floats
    # The mean squared residual of each spline, or None if cancellation makes it inaccurate.
    train_error: Floats | None

    @classmethod
    def fit(cls, sample: Sample, dfs: Sequence[int]) -> SplineBatch | None:
        """Return None if there are few rows, or the normal equations are ill-conditioned."""
        if len(sample) < MIN_MOMENT_ROWS:
            return None
        x, y, weights = _sort_rows(sample)
        y_offset = sample.y.mean()
        y = y - y_offset
        is_increasing = x[1:] > x[:-1]
        distinct = x if is_increasing.all() else x[np.append(True, is_increasing)]
        if len(distinct) < max(dfs):
            return None
        bases = [Spline.build_basis(distinct, df) for df in dfs]
        edges = np.unique(np.concatenate([basis.knots for basis in bases]))
        products, effects = _compute_moments(x, y, weights, edges)
        # Center the nodes, which would lose precision if x is far from 0.
        middle = x[len(x) // 2]
        nodes = (edges[:-1, None] - middle) + np.diff(edges)[:, None] * (_NODES + 1) / 2

        splines, cubics, explained = [], [], []
        for basis in bases:
            at_nodes = replace(basis, knots=basis.knots - middle).predict(nodes.reshape(-1, 1))
            terms = _TO_POWERS @ at_nodes.reshape(*nodes.shape, -1)
            flat = terms.reshape(nodes.size, -1)
            gram = flat.T @ (products @ terms).reshape(flat.shape)
            effect = effects.ravel() @ flat
            if (coordinates := _solve_normal_equations(gram, effect)) is None:
                return None
            splines.append(replace(basis, coordinates=coordinates + y_offset))
            cubics.append(terms @ coordinates + [y_offset, 0, 0, 0])
            explained.append(effect @ coordinates)
        residual_ss = (total := (weights * y) @ y) - np.array(explained)
        train_error = residual_ss / weights.sum() if residual_ss.min() > 1e-5 * total else None
        return cls(
            splines, edges, np.ascontiguousarray(np.transpose(cubics, (2, 0, 1))), train_error
        )

    def predict(self, x: Floats) -> Floats:
        """Return an array of shape (n_splines, n_points)."""
        if len(inner := self.edges[1:-1]) <= MAX_LINEAR_SEARCH_EDGES:
            interval = (x[:, 0] > inner[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
        else:
            interval = np.searchsorted(inner, x[:, 0])
        offsets = x[:, 0] - self.edges[interval]
        widths = np.diff(self.edges)[interval]
        local_x = 2 * offsets / widths - 1
        inside = local_x.clip(-1, 1)
        values = self.cubics[3].take(interval, axis=1)
        for power in (2, 1, 0):
            values *= inside
            values += self.cubics[power].take(interval, axis=1)
        [beyond] = np.nonzero(local_x != inside)
        _, first, second, third = self.cubics[..., interval[beyond]]
        end_slopes = first + 2 * second * inside[beyond] + 3 * third
        values[:, beyond] += end_slopes * (local_x - inside)[beyond]
        return np.asarray(values)


def _sort_rows(sample: Sample) -> tuple[Floats, Floats, Floats]:
    """Return x, y and the weights in ascending order of x."""
    x = sample.X[:, 0]
    order = np.argsort(x) if (x[1:] < x[:-1]).any() else slice(None)
    weights = np.ones(len(x)) if sample.weights is None else sample.weights[order]
    return x[order], sample.y[order], weights


def _solve_normal_equations(gram: Floats, effect: Floats) -> Floats | None:
    """Return the solution, or None if `gram` is ill-conditioned."""
    norms = np.sqrt(gram.diagonal().clip(1e-300))
    scaled = gram / norms / norms[:, None]
    is_badly_scaled = norms.min() < MIN_NORM_RATIO * norms.max()
    if is_badly_scaled or np.linalg.eigvalsh(scaled)[0] < MIN_EIGENVALUE:
        return None
    return np.asarray(np.linalg.solve(scaled, effect / norms) / norms)


def _compute_moments(x: Floats, y: Floats, weights: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """Return the cross-products of the powers of x, and with y, for each interval of sorted `x`."""
    starts = np.searchsorted(x, edges[:-1])
    counts = np.diff(starts, append=len(x))
    local_x = (x - edges[:-1].repeat(counts)) * (2 / np.diff(edges)).repeat(counts) - 1
    # Columns 0 to 6 hold the sums of the powers of x, and 7 to 10 those of y times a power.
    sums = np.zeros((len(counts), 11))
    term = weights.copy()
    has_rows = counts > 0
    for power in range(7):
        sums[has_rows, power] = np.add.reduceat(term, starts[has_rows])
        if power < 4:
            sums[has_rows, 7 + power] = np.add.reduceat(term * y, starts[has_rows])
        term *= local_x
    return sums[:, _POWERS_OF_PAIRS], sums[:, 7:]
