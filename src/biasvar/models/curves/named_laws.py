"""The built-in laws, which find their own starting values.

Each is `amplitude * shape(t) + offset`, where t is x or log(x) scaled to [0, 1]. Starting values
come from a grid search over the shape's coordinates, with the amplitude and offset solved exactly.
The fit stays in those coordinates, which are independent of units and do not overflow.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.utils.arrays import Floats

MAX_START_ROWS = 300
_RATES = np.sinh(np.linspace(-5.5, 5.5, 44))
_LOGISTIC_GRID = (np.linspace(-0.2, 1.2, 15), np.linspace(0.3, 4.3, 7))
_LOG_ASYMMETRIES = np.linspace(-1.2, 1.2, 3)


@dataclass(frozen=True)
class InputScaling:
    """The transformation from x to t."""

    origin: float
    span: float
    is_log: bool

    @classmethod
    def from_data(cls, x: Floats, is_log: bool) -> InputScaling:
        transformed = np.log(x[x > 0]) if is_log else x
        return cls(float(transformed.min()), float(np.ptp(transformed)) or 1.0, is_log)

    def transform(self, x: Floats) -> Floats:
        return ((np.log(x) if self.is_log else x) - self.origin) / self.span

    def to_x(self, t: Any) -> Any:
        transformed = self.origin + self.span * t
        return np.exp(transformed) if self.is_log else transformed

    @property
    def x_offset(self) -> float:
        """The x at which an exponential's amplitude is reported: 0, unless x is like a year."""
        return self.origin if not self.is_log and abs(self.origin) > 10 * self.span else 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class NamedLaw:
    # The law as `f(x, *parameters)`, and as a template with {x} for the feature name.
    f: Callable[..., Floats]
    formula: str
    # `shape(t, span, *shape_coordinates)`, and the starting values to try for each coordinate.
    # The law is fitted from the best point of each grid.
    shape: Callable[..., Floats]
    grids: tuple[tuple[Floats, ...], ...]
    # Maps `(scaling, amplitude, [offset,] *shape_coordinates)` to the parameters of `f`.
    to_parameters: Callable[..., tuple[Any, ...]]
    # The parameters in which `f` is linear.
    linear_names: tuple[str, ...]
    # The `f` and `formula` for a negative amplitude, if those above cannot express it.
    mirrored: tuple[Callable[..., Floats], str] | None = None
    # Whether t is scaled from log(x).
    is_log: bool = False
    has_offset: bool = False
    # Whether `f` takes `x - scaling.x_offset`.
    is_shifted: bool = False

    @property
    def forms(self) -> list[tuple[Callable[..., Floats], str]]:
        return [(self.f, self.formula), *filter(None, [self.mirrored])]

    def evaluate(self, t: Floats, span: float, coordinates: Floats) -> Floats:
        if not self.has_offset:
            return np.asarray(coordinates[0] * self.shape(t, span, *coordinates[1:]))
        return np.asarray(coordinates[0] * self.shape(t, span, *coordinates[2:]) + coordinates[1])

    def find_start(
        self, grid: tuple[Floats, ...], t: Floats, span: float, y: Floats, weights: Floats
    ) -> Floats:
        """Return the coordinates of the best fit on `grid`."""
        t, y, weights = average_in_bins(t, y, weights)
        weights = weights / weights.sum()
        grid_points = np.reshape(np.meshgrid(*grid), (len(grid), -1))
        shapes = self.shape(t, span, *grid_points[..., None])
        # Regress y on each shape, with an intercept if the law has an offset.
        shape_means = (shapes @ weights) * self.has_offset
        y_mean = (y @ weights) * self.has_offset
        centered = shapes - shape_means[:, None]
        variances = (centered * centered) @ weights
        covariances = centered @ (weights * (y - y_mean))
        best = np.where(variances > 1e-12, np.nan_to_num(covariances**2 / variances), -1).argmax()
        amplitude = covariances[best] / variances[best]
        offset = [y_mean - amplitude * shape_means[best]] if self.has_offset else []
        return np.array([amplitude, *offset, *grid_points[:, best]])


def average_in_bins(t: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Average adjacent rows, if there are many. Unlike subsampling, this cannot skip a peak."""
    if len(t) <= MAX_START_ROWS:
        return t, y, weights
    bin_starts = np.arange(0, len(t), len(t) // MAX_START_ROWS + 1)
    weighted = (weights * [t, y, np.ones(len(t))])[:, np.argsort(t)]
    t_sums, y_sums, bin_weights = np.add.reduceat(weighted, bin_starts, axis=1)
    return t_sums / bin_weights, y_sums / bin_weights, bin_weights


def _evaluate_exponential(x: Floats, amplitude: float, rate: float, offset: float) -> Any:
    return amplitude * np.exp(-rate * x) + offset


def _evaluate_exponential2(x: Floats, amplitude: float, rate: float) -> Any:
    return amplitude * np.exp(-rate * x)


def _evaluate_power(x: Floats, scale: float, exponent: float) -> Any:
    return scale * x**exponent


def _evaluate_michaelis_menten(x: Floats, vmax: float, km: float) -> Any:
    return vmax * x / (km + x)


def _evaluate_logistic4(x: Floats, bottom: float, top: float, ec50: float, hill: float) -> Any:
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def _evaluate_logistic5(
    x: Floats, bottom: float, top: float, ec50: float, hill: float, asymmetry: float
) -> Any:
    return bottom + (top - bottom) * _evaluate_richards(hill * np.log(ec50 / x), asymmetry)


def _evaluate_mirrored_logistic5(
    x: Floats, bottom: float, top: float, ec50: float, hill: float, asymmetry: float
) -> Any:
    return _evaluate_logistic5(x, top, bottom, ec50, -hill, asymmetry)


def _evaluate_richards(z: Floats, asymmetry: float | Floats) -> Any:
    """Return (1 + (2^(1/asymmetry) - 1)·exp(z))^-asymmetry without overflow. It is 1/2 at z = 0."""
    exponent = np.log(2) / asymmetry
    log_complement = np.log(-np.expm1(-exponent))
    log_base = np.logaddexp(0, z + exponent + log_complement)
    return np.exp(-asymmetry * log_base)


def _evaluate_sigmoid(x: Floats, bottom: float, top: float, midpoint: float, rate: float) -> Any:
    return bottom + (top - bottom) / (1 + np.exp(-rate * (x - midpoint)))


def _evaluate_gaussian(
    x: Floats, height: float, centre: float, width: float, baseline: float
) -> Any:
    return height * np.exp(-(((x - centre) / width) ** 2) / 2) + baseline


def _evaluate_asymptotic_shape(t: Floats, span: float, rate: Floats) -> Any:
    """Return an exponential that tends to a straight line as `rate` tends to 0."""
    return np.expm1(-rate * t) / np.expm1(-rate)


def _to_exponential_parameters(
    scaling: InputScaling, rise: float, first: float, rate: float
) -> tuple[float, ...]:
    amplitude = rise / np.expm1(-rate)
    return *_to_decay_parameters(scaling, amplitude, rate), first - amplitude


def _evaluate_decay_shape(t: Floats, span: float, rate: Floats) -> Any:
    return np.exp(-rate * t)


def _to_decay_parameters(scaling: InputScaling, first: float, rate: float) -> tuple[float, ...]:
    amplitude = first * np.exp(rate * (scaling.origin - scaling.x_offset) / scaling.span)
    return amplitude, rate / scaling.span


def _to_power_parameters(scaling: InputScaling, first: float, rate: float) -> tuple[float, ...]:
    scale, decay_rate = _to_decay_parameters(scaling, first, rate)
    return scale, -decay_rate


def _evaluate_saturation_shape(t: Floats, span: float, midpoint: Floats) -> Any:
    return 1 / (1 + np.exp(span * (1 - t) + midpoint))


def _to_saturation_parameters(
    scaling: InputScaling, top: float, midpoint: float
) -> tuple[float, ...]:
    return top, scaling.to_x(1 + midpoint / scaling.span)


def _evaluate_logistic_shape(
    t: Floats, span: float, midpoint: Floats, log_steepness: Floats
) -> Any:
    return 1 / (1 + np.exp(np.exp(log_steepness) * (midpoint - t)))


def _to_logistic_parameters(
    scaling: InputScaling, rise: float, first: float, midpoint: float, log_steepness: float
) -> tuple[float, ...]:
    slope = np.sign(rise) * np.exp(log_steepness) / scaling.span
    return first + np.minimum(rise, 0), first + np.maximum(rise, 0), scaling.to_x(midpoint), slope


def _evaluate_asymmetric_shape(
    t: Floats, span: float, midpoint: Floats, asinh_slope: Floats, log_asymmetry: Floats
) -> Any:
    """The slope has a sign, because a falling shape is not a rising one turned upside down."""
    return _evaluate_richards(np.sinh(asinh_slope) * (midpoint - t), np.exp(log_asymmetry))


def _to_asymmetric_parameters(
    scaling: InputScaling,
    rise: float,
    first: float,
    midpoint: float,
    asinh_slope: float,
    log_asymmetry: float,
) -> tuple[float, ...]:
    *others, unit_slope = _to_logistic_parameters(scaling, rise, first, midpoint, 0)
    return *others, unit_slope * np.sinh(asinh_slope), np.exp(log_asymmetry)


def _evaluate_peak_shape(t: Floats, span: float, midpoint: Floats, log_width: Floats) -> Any:
    return np.exp(-0.5 * ((t - midpoint) / np.exp(log_width)) ** 2)


def _to_peak_parameters(
    scaling: InputScaling, height: float, baseline: float, midpoint: float, log_width: float
) -> tuple[float, ...]:
    return height, scaling.to_x(midpoint), np.exp(log_width) * scaling.span, baseline


NAMED_LAWS = {
    "exponential": NamedLaw(
        f=_evaluate_exponential,
        formula="amplitude·exp(-rate·{x}) + offset",
        shape=_evaluate_asymptotic_shape,
        grids=((_RATES,),),
        to_parameters=_to_exponential_parameters,
        linear_names=("amplitude", "offset"),
        has_offset=True,
        is_shifted=True,
    ),
    "exponential2": NamedLaw(
        f=_evaluate_exponential2,
        formula="amplitude·exp(-rate·{x})",
        shape=_evaluate_decay_shape,
        grids=((_RATES,),),
        to_parameters=_to_decay_parameters,
        linear_names=("amplitude",),
        is_shifted=True,
    ),
    "power": NamedLaw(
        f=_evaluate_power,
        formula="scale·{x}^exponent",
        shape=_evaluate_decay_shape,
        grids=((_RATES,),),
        to_parameters=_to_power_parameters,
        linear_names=("scale",),
        is_log=True,
    ),
    "michaelis_menten": NamedLaw(
        f=_evaluate_michaelis_menten,
        formula="vmax·{x} / (km + {x})",
        shape=_evaluate_saturation_shape,
        grids=((np.linspace(-20, 4, 49),),),
        to_parameters=_to_saturation_parameters,
        linear_names=("vmax",),
        is_log=True,
    ),
    "logistic4": NamedLaw(
        f=_evaluate_logistic4,
        formula="bottom + (top - bottom) / (1 + (ec50 / {x})^hill)",
        shape=_evaluate_logistic_shape,
        grids=(_LOGISTIC_GRID,),
        to_parameters=_to_logistic_parameters,
        linear_names=("bottom", "top"),
        is_log=True,
        has_offset=True,
    ),
    "logistic5": NamedLaw(
        f=_evaluate_logistic5,
        formula="bottom + (top - bottom) / (1 + (2^(1/asymmetry) - 1)·(ec50 / {x})^hill)^asymmetry",
        mirrored=(
            _evaluate_mirrored_logistic5,
            "top - (top - bottom) / (1 + (2^(1/asymmetry) - 1)·({x} / ec50)^hill)^asymmetry",
        ),
        shape=_evaluate_asymmetric_shape,
        grids=tuple(
            (_LOGISTIC_GRID[0], sign * np.linspace(1, 5, 7), _LOG_ASYMMETRIES) for sign in (1, -1)
        ),
        to_parameters=_to_asymmetric_parameters,
        linear_names=("bottom", "top"),
        is_log=True,
        has_offset=True,
    ),
    "sigmoid": NamedLaw(
        f=_evaluate_sigmoid,
        formula="bottom + (top - bottom) / (1 + exp(-rate·({x} - midpoint)))",
        shape=_evaluate_logistic_shape,
        grids=(_LOGISTIC_GRID,),
        to_parameters=_to_logistic_parameters,
        linear_names=("bottom", "top"),
        has_offset=True,
    ),
    "gaussian": NamedLaw(
        f=_evaluate_gaussian,
        formula="height·exp(-(({x} - centre) / width)² / 2) + baseline",
        shape=_evaluate_peak_shape,
        grids=((np.linspace(0, 1, 61), np.linspace(-4.6, -0.6, 7)),),
        to_parameters=_to_peak_parameters,
        linear_names=("height", "baseline"),
        has_offset=True,
    ),
}
