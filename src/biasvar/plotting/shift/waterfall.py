"""The waterfall from the old error, through the components of the shift, to the new error."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.markers import CARETRIGHT

from biasvar.metrics.stats.intervals import Estimate
from biasvar.plotting.primitives import axes
from biasvar.plotting.primitives.style import (
    BLUE,
    GOLD,
    GREY,
    MAX_ALPHA_BEHIND_TEXT,
    ORANGE,
    PINK,
    get_foreground_colour,
)
from biasvar.plotting.view import Tooltip, View
from biasvar.results.formatting import unify_notation
from biasvar.results.shift_components import (
    SHIFT_NAMES,
    ErrorFormat,
    ShiftComponent,
    get_estimate,
    list_shift_components,
)
from biasvar.results.shift_record import ShiftRecord

BAR_THICKNESS = 0.56
# A component this many times as large as all the rest is cut off, or they would be invisible.
OFF_SCALE_RATIO = 200
# The axis then extends to this multiple of the rest, so that the cut bar is still the longest.
OFF_SCALE_EXTENT = 4
# An interval extends the axis by at most this fraction of the bars' range, on each side.
MAX_INTERVAL_EXTENT = 0.5
_COLOURS = {"covariate_shift": BLUE, "concept_shift": ORANGE, "extrapolation": GOLD}


@dataclass(frozen=True)
class WaterfallBar:
    key: str
    name: str
    value_text: str
    colour: str
    start: float
    # The bar's signed length. None if it is unknown.
    estimate: Estimate | None

    @property
    def end(self) -> float:
        return self.start + (self.estimate.value if self.estimate else 0)


def get_kind_colour(kind: str) -> str:
    """Return the colour of a component. All kinds of broken input share one."""
    return _COLOURS.get(kind, PINK)


def draw_cut_marker(ax: Axes, x: float, y: float) -> None:
    """Mark the end of a bar that is longer than drawn."""
    colour = get_foreground_colour()
    ax.plot(x, y, marker=CARETRIGHT, color=colour, ms=9, zorder=3, clip_on=False)
    # Two slashes across the bar, as on a broken axis.
    slash = [(-0.3, -1.0), (0.3, 1.0)]
    ax.plot(
        [0.89 * x, 0.92 * x], [y, y], ls="", marker=slash, color=colour, ms=26, mew=1.6, zorder=3
    )
    ax.text(0.85 * x, y, "not to scale", ha="right", va="center", size="small", weight="bold")


def build_waterfall_view(result: ShiftRecord) -> View:
    components = list_shift_components(result)
    off_scale = _find_off_scale_component(result.error, components)
    # The bars after one that is cut off would lie outside the axes.
    components.sort(key=lambda component: component is off_scale)
    bars = _build_bars(result, components)
    texts = unify_notation(*(bar.value_text for bar in bars))
    bars = [replace(bar, value_text=text) for bar, text in zip(bars, texts, strict=True)]
    caption = "Each component starts where the one above ends. Lines are 95% confidence intervals."
    if off_scale:
        caption += " Bars with a break are cut off, and are far longer than drawn."
    draw = partial(_draw_waterfall, result=result, bars=bars, is_cut=off_scale is not None)
    return View("waterfall", "From the old error to the new", caption, draw, 0.8 + 0.52 * len(bars))


def _find_off_scale_component(
    error: float, components: list[ShiftComponent]
) -> ShiftComponent | None:
    largest = max(components, key=lambda component: component.estimate.value)
    rest = error + sum(abs(other.estimate.value) for other in components if other is not largest)
    return largest if largest.estimate.value > OFF_SCALE_RATIO * rest > 0 else None


def _build_bars(result: ShiftRecord, components: list[ShiftComponent]) -> list[WaterfallBar]:
    error_format = ErrorFormat.from_record(result, 3)

    def build_total(key: str, name: str) -> WaterfallBar:
        estimate = get_estimate(result, key)
        return WaterfallBar(key, name, error_format.format_value(estimate.value), GREY, 0, estimate)

    starts = list(accumulate((c.estimate.value for c in components), initial=result.error))
    bars = [build_total("error", "old rows")]
    for component, start in zip(components, starts, strict=False):
        key, estimate = component.key, component.estimate
        change = error_format.format_change(estimate.value)
        bars.append(
            WaterfallBar(key, component.name, change, get_kind_colour(key), start, estimate)
        )
    if result.has_new_targets:
        return [*bars, build_total("error_new", "new rows")]
    key = "concept_shift"
    unknown = WaterfallBar(key, SHIFT_NAMES[key], "unknown", _COLOURS[key], starts[-1], None)
    return [*bars, unknown, build_total("error_new", "new, estimated")]


def _draw_waterfall(
    ax: Axes, result: ShiftRecord, bars: list[WaterfallBar], *, is_cut: bool
) -> list[Tooltip]:
    left, right = _compute_limits(bars, is_cut=is_cut)
    ax.set_xlim(left - 0.02 * (right - left), right + 0.04 * (right - left))
    tooltips = []
    for y, bar in enumerate(bars):
        end = min(bar.end, right)
        if y < len(bars) - 1 and bar.end <= right:
            ax.vlines(end, y, y + 1, color=GREY, linewidth=0.8, zorder=1)
        lines = [bar.name, bar.value_text]
        if bar.estimate is None:
            ax.annotate("?", (end, y), (5, 0), textcoords="offset points", va="center")
        else:
            is_measured = result.has_new_targets or bar.key != "error_new"
            _draw_bar(ax, y, bar, bar.estimate, (left, right), is_measured=is_measured)
            if bounds := ErrorFormat.from_record(result, 3).format_bounds(bar.estimate):
                [lines[1]] = unify_notation(f"{bar.value_text} ({bounds})")
        tooltips.append(Tooltip(end, y, "\n".join(lines), "row"))
    axes.set_row_labels(ax, [bar.name for bar in bars])
    # Beside its name, a value cannot collide with a bar, an interval or the edge.
    ax.set_yticks(range(len(bars)), [f"{bar.name}\n{bar.value_text}" for bar in bars], size="small")
    for bar, label in zip(bars, ax.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if bar.key == result.verdict else "normal")
    ax.set_xlabel(result.loss_function.title)
    return tooltips


def _draw_bar(
    ax: Axes,
    y: int,
    bar: WaterfallBar,
    estimate: Estimate,
    limits: tuple[float, float],
    *,
    is_measured: bool,
) -> None:
    left, right = limits
    fill = to_rgba(bar.colour, MAX_ALPHA_BEHIND_TEXT if is_measured else 0.15)
    width = min(bar.end, right) - bar.start
    # The outline keeps a bar of negligible length visible.
    ax.barh(
        y, width, BAR_THICKNESS, bar.start, color=fill, ec=bar.colour, lw=0.8, zorder=2,
        ls="-" if is_measured else "--", label=bar.key,
    )  # fmt: skip
    if bar.end > right:
        draw_cut_marker(ax, right, y)
        return
    colour = get_foreground_colour()
    low, high = max(bar.start + estimate.low, left), min(bar.start + estimate.high, right)
    ax.hlines(y, low, high, color=colour, linewidth=1.3, zorder=3, label=f"_{bar.key}")
    # The end of a bar shows whether it rises or falls.
    ax.plot(bar.end, y, "o", color=colour, ms=4, zorder=3)


def _compute_limits(bars: list[WaterfallBar], *, is_cut: bool) -> tuple[float, float]:
    """Compute the range of the bars and, unless they are very wide, of their intervals."""
    known = [(bar.start, bar.estimate) for bar in bars if bar.estimate]
    if is_cut:
        del known[-2:]  # the largest component, and the new error
    ends = [0, *(start + estimate.value for start, estimate in known)]
    margin = MAX_INTERVAL_EXTENT * (max(ends) - min(ends))
    low = min(start + estimate.low for start, estimate in known)
    high = max(start + estimate.high for start, estimate in known)
    left = min(*ends, max(low, min(ends) - margin))
    right = OFF_SCALE_EXTENT * max(ends) if is_cut else max(*ends, min(high, max(ends) + margin))
    return left, right or 1.0
