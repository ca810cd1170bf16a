"""For one feature: the data, a candidate's curve with its bands, and the residuals below."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import FillBetweenPolyCollection
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from biasvar.diagnostics.equation import build_equation, get_interval_method
from biasvar.evaluation.full_fits import FullFits
from biasvar.evaluation.prediction_store import PredictionsMixin
from biasvar.models.curves.base import compute_sqrt_weights
from biasvar.plotting.candidates import unknown_marks
from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.style import BLUE, format_label, get_foreground_colour
from biasvar.plotting.view import VIEW_HEIGHT, Tooltip, View
from biasvar.results.base import AnyResult
from biasvar.results.curve_fit import ConfidenceBand, Equation, IntervalMethod, Unknowns
from biasvar.results.formatting import escape_unprintable, format_number, unify_notation
from biasvar.results.text.curve_fit_text import format_standard_error, format_term_name
from biasvar.results.validation_record import SelectionRecord
from biasvar.utils.arrays import Floats

MAX_EQUATION_TERMS = 5
MAX_ERROR_BARS = 80
CURVE_TOOLTIP_COUNT = 25
# How far the bands may extend the y axis beyond the data, as a fraction of the data's range.
MAX_BAND_MARGIN = 0.75
# The y limits change in steps, so that they are the same for similar candidates on the slider: the
# margins by this fraction of the data's range, and the limit of the residuals by this factor.
MARGIN_STEP = 1 / 14
RESIDUAL_LIMIT_STEP = 1.25


@dataclass(frozen=True, eq=False)
class FittedCurve:
    band: ConfidenceBand
    equation: Equation | None
    feature_name: str
    is_date: bool
    target: str
    unknowns: Unknowns | None

    def format_position(self, x: float) -> str:
        day = self.is_date and dates.num2date(x).date()  # type: ignore[no-untyped-call]
        return escape_unprintable(f"{self.feature_name} = {day or format(x, '.6g')}")


@dataclass(frozen=True, eq=False)
class DataPoints:
    """The rows that are drawn, the largest residuals first."""

    x: Floats
    y: Floats
    residuals: Floats
    # Each row's standard deviation, if it is drawn as an error bar.
    sigma: Floats | None


def find_full_fits(result: AnyResult, label: str) -> FullFits | None:
    full_fits = result.get_full_fits() if isinstance(result, PredictionsMixin) else None
    return full_fits if full_fits and label in full_fits.locations else None


def build_curve_view(result: AnyResult, label: str) -> View | None:
    """Return the view "fit", if `label` has a curve. A loaded selection has one without rows."""
    title = f"The fit of {label}"
    is_selected = isinstance(result, SelectionRecord) and label == result.best
    unknowns = result.unknowns if isinstance(result, SelectionRecord) and is_selected else None
    if full_fits := find_full_fits(result, label):
        caption = "Fitted to all rows, with the residuals below."
        if full_fits.is_curve(label):
            caption += _describe_bands(get_interval_method(full_fits.get_curve_fit(label)))
        if unknowns:
            caption += f" {unknown_marks.describe_marks(unknowns, full_fits.compute_band(label))}"
        draw = partial(_draw_curve_with_data, full_fits=full_fits, label=label, unknowns=unknowns)
        return View("fit", title, caption, draw, 4.4, label)
    if not (isinstance(result, SelectionRecord) and is_selected):
        return None
    if (fit := result.fit) is None or fit.band is None:
        return None
    target = result.run.target or "y"
    curve = FittedCurve(
        fit.band, result.equation, fit["column"], bool(fit.is_date), target, unknowns
    )
    caption = (
        f"Fitted to all rows, which a saved result does not hold.{_describe_bands(fit.method)}"
    )
    if unknowns:
        caption += f" {unknown_marks.describe_marks(unknowns, fit.band)}"
    return View("fit", title, caption, partial(_draw_saved_curve, curve=curve), VIEW_HEIGHT, label)


def _describe_bands(method: IntervalMethod | None) -> str:
    estimator = f", {method.band}" if method else ""
    return (
        f" The inner band is the curve's 95% confidence interval (CI{estimator}). The dashed "
        "lines bound a new reading's 95% prediction interval (PI)."
    )


def find_equation(full_fits: FullFits, label: str) -> Equation | None:
    return build_equation(full_fits, label, []) if full_fits.is_curve(label) else None


def _draw_saved_curve(ax: Axes, curve: FittedCurve) -> list[Tooltip]:
    legend_entries = _draw_band(ax, curve.band, axes.to_float_array(curve.band.y))
    _configure_x_axis(ax, curve)
    return _annotate_axes(ax, curve, legend_entries)


def _draw_curve_with_data(
    ax: Axes, full_fits: FullFits, label: str, unknowns: Unknowns | None
) -> list[Tooltip]:
    equation = find_equation(full_fits, label)
    band = full_fits.compute_band(label)
    curve = FittedCurve(
        band, equation, full_fits.feature_name, full_fits.is_date, full_fits.target, unknowns
    )
    points = _select_points(full_fits, label)
    fitted = axes.to_float_array(band.y)
    half_width = axes.to_float_array(band.of_reading or 0.0)
    residual_ax = _get_or_add_residual_axes(ax)

    legend_entries = _draw_band(ax, band, fitted)
    scatter = _draw_points(ax, points, points.y, "data")
    band_edges = np.concatenate([fitted - half_width, fitted + half_width])
    ax.set_ylim(_compute_y_limits(points.y, band_edges))
    _draw_residuals(residual_ax, curve, points, half_width)
    data_name = "data" if points.sigma is None else "data ± σ"
    tooltips = _annotate_axes(ax, curve, [(scatter, data_name), *legend_entries])
    return tooltips + _build_row_tooltips(curve, points, residual_ax)


def _select_points(full_fits: FullFits, label: str) -> DataPoints:
    data = full_fits.data
    residuals = data.y - full_fits.get_fitted_values(label)
    indices = marks.subsample_points(residuals)
    sigma = None
    if data.sigma is not None and len(indices) <= MAX_ERROR_BARS:
        sigma = data.sigma.unit_std / compute_sqrt_weights(data)[indices]
    return DataPoints(data.numeric.X[indices, 0], data.y[indices], residuals[indices], sigma)


def _draw_points(ax: Axes, points: DataPoints, y: Floats, label: str) -> Line2D:
    colour = get_foreground_colour()
    scatter = marks.draw_scatter(ax, points.x, y, label, colour)
    if points.sigma is not None:
        ax.vlines(points.x, y - points.sigma, y + points.sigma, color=colour, linewidth=0.8)
    return scatter


def _draw_residuals(ax: Axes, curve: FittedCurve, points: DataPoints, half_width: Floats) -> None:
    _draw_band(ax, curve.band, np.zeros(len(curve.band.x)))
    _draw_points(ax, points, points.residuals, "residuals")
    extents = np.abs(points.residuals) + (0 if points.sigma is None else points.sigma)
    # The lower bound keeps the axis from zooming in on an exact fit's rounding error.
    extents = np.fmax(extents, 1e-10 * np.ptp(points.y) or 1e-300)
    _, limit = _compute_y_limits(np.append(extents, -extents), np.atleast_1d(half_width))
    limit = RESIDUAL_LIMIT_STEP ** np.ceil(np.log(limit) / np.log(RESIDUAL_LIMIT_STEP))
    ax.set(ylim=(-limit, limit), ylabel="residual")
    axes.apply_axes_style(ax, "y")
    ax.locator_params(axis="y", nbins=4)
    _configure_x_axis(ax, curve)


def _compute_y_limits(data: Floats, bands: Floats) -> tuple[float, float]:
    """Compute limits that include `data`, and `bands` up to `MAX_BAND_MARGIN` beyond it."""
    span = float(np.ptp(data)) or 1.0
    max_margin = MAX_BAND_MARGIN * span
    bands = bands[np.isfinite(bands)].clip(data.min() - max_margin, data.max() + max_margin)
    low, high = float(data.min()), float(data.max())
    excess = np.array([low - bands.min(initial=low), bands.max(initial=high) - high])
    below, above = (np.round(excess / span / MARGIN_STEP) + 1) * MARGIN_STEP * span
    return low - below, high + above


def _get_or_add_residual_axes(ax: Axes) -> Axes:
    """Return axes below `ax`, within the area that the caller gave to `ax`."""
    label = f"residuals of {id(ax)}"  # the caller's other axes may share x too
    siblings: list[Axes] = ax.get_shared_x_axes().get_siblings(ax)
    for sibling in siblings:
        if sibling.get_label() == label:
            return sibling
    ax.tick_params(labelbottom=False)
    if (subplot_spec := ax.get_subplotspec()) is None:
        return ax.inset_axes((0, -0.4, 1, 0.33), sharex=ax, label=label)
    panels = subplot_spec.subgridspec(2, 1, height_ratios=(3, 1.1), hspace=0.1)
    ax.set_subplotspec(panels[0])
    return ax.figure.add_subplot(panels[1], sharex=ax, label=label)


def _draw_band(ax: Axes, band: ConfidenceBand, y: Floats) -> list[LegendEntry]:
    x = np.array(band.x)
    [line] = ax.plot(x, y, color=BLUE, linewidth=1.6, label="curve", zorder=2.5)
    legend_entries: list[LegendEntry] = [(line, "fit")]
    for name, half_widths, alpha, has_edges in (
        ("95% CI", band.of_curve, 0.4, False),
        ("95% PI", band.of_reading, 0.08, True),
    ):
        if np.isfinite(half_width := axes.to_float_array(half_widths)).any():
            low, high = y - half_width, y + half_width
            shade = FillBetweenPolyCollection("x", x, low, high, color=BLUE, alpha=alpha, lw=0)
            # Unlike `ax.fill_between`, this does not rescale the axes for each band.
            ax.add_collection(shade, autolim=False)
            ax.update_datalim(np.column_stack([np.tile(x, 2), np.append(low, high)]))
            legend_entries.append((_draw_edges(ax, x, low, high) if has_edges else shade, name))
    return legend_entries


def _draw_edges(ax: Axes, x: Floats, low: Floats, high: Floats) -> Line2D:
    """Dash a band's edges, since which of two shades is darker depends on the background."""
    edges = Line2D(
        np.r_[x, np.nan, x], np.r_[low, np.nan, high], color=BLUE, linewidth=0.8, linestyle="--"
    )
    return ax.add_line(edges)


def _configure_x_axis(ax: Axes, curve: FittedCurve) -> None:
    ax.set_xlabel(format_label(curve.feature_name, 40))
    if (min_positive := curve.band.log_from) is None:
        axes.configure_linear_axis(ax, are_dates=curve.is_date)
    else:
        axes.configure_log_axis(ax, min_positive, curve.band.x[-1], with_zero=curve.band.x[0] == 0)


def _annotate_axes(
    ax: Axes, curve: FittedCurve, legend_entries: list[LegendEntry]
) -> list[Tooltip]:
    """Add the unknowns, the legend and the equation, and return the tooltips on the curve."""
    unknowns = unknown_marks.select_drawable(curve.unknowns, curve.band) if curve.unknowns else []
    legend_entries = [*legend_entries, *unknown_marks.draw_unknowns(ax, unknowns, curve.band)]
    ax.set_ylabel(format_label(curve.target, 24))
    axes.apply_axes_style(ax, "y")
    axes.add_legend(ax, legend_entries)
    if curve.equation and len(curve.equation.terms) <= MAX_EQUATION_TERMS:
        _annotate_equation(ax, curve.equation)
    tooltips = unknown_marks.build_unknown_tooltips(unknowns, curve.feature_name, curve.is_date)
    return tooltips + _build_curve_tooltips(curve)


def _annotate_equation(ax: Axes, equation: Equation) -> None:
    lines = [equation.text] if len(equation.text) <= 36 else []
    for term in equation.terms:
        name = format_term_name(term.term)
        if term.fixed:
            lines.append(f"{name}: {term.coefficient:g} (fixed)".replace("-", "−"))
        else:
            lines.append(f"{name}: {_format_coefficient(term.coefficient, term.std_error)}")
            last_estimate_index = len(lines) - 1
    is_robust = any(term.dof is not None for term in equation.terms)
    lines[last_estimate_index] += " (robust SE)" if is_robust else " (SE)"
    # As a legend with loc="best", the text goes in the emptiest corner.
    box = Legend(
        ax, [Line2D([], [], linestyle="")], ["\n".join(format_label(line, 40) for line in lines)],
        loc="best", frameon=False, fontsize="small", handlelength=0, handletextpad=0, borderpad=0,
    )  # fmt: skip
    ax.add_artist(box).set_in_layout(False)


def _format_coefficient(value: float | None, standard_error: float | None) -> str:
    """Format `value` ± `standard_error`, both to the second significant digit of the latter."""
    if not (value and standard_error and np.isfinite(value + standard_error)):
        return f"{format_number(value)} ± {format_standard_error(standard_error)}"
    if 0 <= (decimals := 1 - int(np.floor(np.log10(standard_error)))) <= 7 and abs(value) < 1e6:
        return f"{value:.{decimals}f} ± {standard_error:.{decimals}f}".replace("-", "−")
    magnitudes = np.floor(np.log10([abs(value), standard_error]))
    digits = int(np.clip(magnitudes[0] - magnitudes[1] + 2, 1, 8))
    texts = unify_notation(format_number(value, digits), format_number(standard_error, 2))
    return " ± ".join(texts).replace("-", "−")


def _build_curve_tooltips(curve: FittedCurve) -> list[Tooltip]:
    band = curve.band
    tooltips = []
    for i in np.unique(np.linspace(0, len(band.x) - 1, CURVE_TOOLTIP_COUNT).astype(int)).tolist():
        lines = [
            f"The fit at {curve.format_position(band.x[i])}",
            f"{escape_unprintable(curve.target)}: {format_number(band.y[i])}",
        ]
        if band.of_curve:
            lines.append(f"95% confidence interval: ± {format_number(band.of_curve[i], 2)}")
            lines.append(f"95% prediction interval: ± {format_number(band.of_reading[i], 2)}")
        tooltips.append(Tooltip(band.x[i], band.y[i], "\n".join(lines), "column"))
    return tooltips


def _build_row_tooltips(curve: FittedCurve, points: DataPoints, residual_ax: Axes) -> list[Tooltip]:
    tooltips = []
    rows = np.column_stack([points.x, points.y, points.residuals])
    for x, y, residual in marks.select_tooltip_points(rows):
        text = (
            f"A row at {curve.format_position(x)}\n{escape_unprintable(curve.target)}: {y:.6g}\n"
            f"residual: {format_number(residual, 3)}"
        )
        tooltips += [Tooltip(x, y, text), Tooltip(x, residual, text, ax=residual_ax)]
    return tooltips
