"""The components of a diagnosis's error, and the error that each remedy would leave."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from biasvar.metrics.stats.intervals import Estimate
from biasvar.plotting.candidates.error_components import (
    draw_drift_bar,
    draw_stacked_bars,
    list_stacked_components,
)
from biasvar.plotting.primitives import axes, marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.style import GREEN, GREY, format_label, get_foreground_colour
from biasvar.plotting.view import Tooltip, View
from biasvar.results.advice_record import Advice, MetricEffect, format_gain
from biasvar.results.base import AnyResult
from biasvar.results.cost_records import CASE_COUNT
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.formatting import escape_unprintable, format_number, format_percent
from biasvar.results.text.cost_text import PER_CASES, format_per_cases

MAX_REMEDIES, MIN_FORECAST_GAIN = 3, 0.02
BAR_THICKNESS = 0.34
# An interval that reaches beyond this multiple of the current error ends in an arrow.
MAX_ERROR_RATIO = 1.5
TITLE = "What each remedy would gain"


def build_remedy_views(result: DiagnosisRecord) -> list[View]:
    """Return the view "steps", if any remedy has a gain. It shows what ranks the remedies."""
    effects = [(r, effect) for r in result.advice if (effect := r.get_effect(result.by))]
    if effects := effects[:MAX_REMEDIES]:
        caption = (
            f"Each lower bar is the {'cost' if result.costs else result.by} after a remedy, with "
            "the 95% confidence interval of its change."
        )
        draw_effects = partial(_draw_metric_effects, result=result, effects=effects)
        return [View("steps", TITLE, caption, draw_effects, _compute_height(len(effects)))]
    with_gain = [remedy for remedy in result.advice if remedy.gain is not None]
    # The first is always drawn, since its small gain is the finding.
    with_gain[1:] = [r for r in with_gain[1:] if r.tried or r["gain"] >= MIN_FORECAST_GAIN]
    if not with_gain:
        return []
    remedies = with_gain[:MAX_REMEDIES]
    caption = (
        "Each lower bar is the error after a remedy, with the 95% confidence interval of its "
        "change."
    )
    draw = partial(_draw_remedy_gains, result=result, remedies=remedies)
    return [View("steps", TITLE, caption, draw, _compute_height(len(remedies)))]


def _compute_height(remedy_count: int) -> float:
    return 1.0 + 0.68 * (remedy_count + 1)


def _draw_metric_effects(
    ax: Axes, result: DiagnosisRecord, effects: Sequence[tuple[Advice, MetricEffect]]
) -> list[Tooltip]:
    """Draw the metric `by`, or the cost, before and after each remedy."""
    scale = CASE_COUNT if result.costs else 1
    format_value: Callable[[float], str] = partial(format_number, digits=3)
    if result.costs:
        format_value = format_per_cases
    name = f"cost {PER_CASES}" if result.costs else result.by
    now = effects[0][1].before
    bars = [(f"Now: {result.best}", now, now, now)]
    for remedy, effect in effects:
        bounds = effect.before + effect.change_low, effect.before + effect.change_high
        bars.append((str(remedy.action), effect.after, *bounds))
    # Bars of a negative metric, such as scikit-learn's "neg_" scorers, would point left.
    origin = min(0.0, 1.3 * scale * min(low for _, _, low, _ in bars)) if now < 0 else 0.0
    tooltips = []
    for y, (action, value, low, high) in enumerate(bars):
        colour = GREEN if y else GREY
        width = scale * value - origin
        ax.barh(y, width, BAR_THICKNESS, origin, color=to_rgba(colour, 0.7), ec=colour, lw=0.8)
        ax.hlines(y, scale * low, scale * high, color=get_foreground_colour(), linewidth=1.3)
        annotate_bar(ax, y, _shorten_action(action), format_value(value), scale * high, 2, origin)
        text = "\n".join(map(escape_unprintable, [action, f"{name}: {format_value(value)}"]))
        tooltips.append(Tooltip(scale * value, y - 0.15, text, "row"))
    _style_bar_axes(ax, len(effects), format_label(name, 40))
    right = scale * max(high for *_, high in bars)
    ax.set_xlim(origin, origin + 1.2 * (right - origin or 1.0))
    axes.configure_linear_axis(ax)
    return tooltips


def _style_bar_axes(ax: Axes, remedy_count: int, xlabel: str) -> None:
    axes.apply_axes_style(ax, "x")
    ax.grid(False)
    ax.set(yticks=[], ylim=(remedy_count + 0.35, -0.6), xlabel=xlabel)
    ax.spines["left"].set_visible(False)


def _draw_remedy_gains(ax: Axes, result: DiagnosisRecord, remedies: list[Advice]) -> list[Tooltip]:
    row = result.row(result.best)
    component_entries, [right] = draw_stacked_bars(ax, [row], BAR_THICKNESS)
    if result.drift:  # at the end of bias², which follows the noise
        start = row["noise"] + row["bias_sq"] - result.drift
        component_entries.insert(2, draw_drift_bar(ax, 0, result.drift, start, BAR_THICKNESS))
    label = _shorten_action(f"Now: {result.best}")
    annotate_bar(ax, 0, label, format_number(row.error, 3), right)
    text = marks.format_tooltip(row.model, row, ["error", *list_stacked_components([row])])
    tooltips = draw_remedy_bars(
        ax, result, row.error, remedies, right, component_entries, _shorten_action
    )
    return [Tooltip(row.error, -0.15, text, "row"), *tooltips]


def draw_remedy_bars(
    ax: Axes,
    result: AnyResult,
    error: float,
    remedies: Sequence[Advice],
    right: float,
    legend_entries: Sequence[LegendEntry],
    format_action: Callable[[str], str] = str,
) -> list[Tooltip]:
    """Draw what each remedy leaves of `error`, below its bar at y = 0, which ends at `right`."""
    tooltips = []
    entries_by_status: dict[str, LegendEntry] = {}
    for y in range(1, len(remedies) + 1):
        legend_entry, tooltip, bar_end = _draw_remedy(ax, y, error, remedies, format_action)
        entries_by_status[legend_entry[1]] = legend_entry
        tooltips.append(tooltip)
        right = max(right, bar_end)
    _style_bar_axes(ax, len(remedies), result.loss_function.title)
    axes.set_bar_limits(ax, (1.1 + 0.022 * len(format_number(error, 3))) * right)
    axes.configure_linear_axis(ax)
    axes.add_legend(ax, [*legend_entries, *entries_by_status.values()])
    return tooltips


def _draw_remedy(
    ax: Axes, y: int, error: float, remedies: Sequence[Advice], format_action: Callable[[str], str]
) -> tuple[LegendEntry, Tooltip, float]:
    """Draw the error left by remedy `y`. Return its legend entry, tooltip and error bar's end."""
    remedy = remedies[y - 1]
    gain, action = _get_gain(remedy), str(remedy.action)
    if remedy.code == "more_rows":
        gain, action = _add_prior_gain(remedy, remedies)
    gain = Estimate(*(min(fraction, 1.0) for fraction in gain))
    remaining, high, low = (error * (1 - fraction) for fraction in gain)
    if high > (limit := max(MAX_ERROR_RATIO * error, remaining)):
        ax.plot(high := limit, y, ">", color=get_foreground_colour(), markersize=4)

    fill = to_rgba(GREEN, 0.7 if remedy.tried else 0.08)
    [bar] = ax.barh(y, remaining, BAR_THICKNESS, color=fill, ec=GREEN, lw=0.8, label="remedy")
    bar.set_linestyle("-" if remedy.tried else "--")
    ax.hlines(y, low, high, color=get_foreground_colour(), linewidth=1.3)
    sign = "−" if remaining <= error else "+"
    outcome = sign + format_percent(abs(gain.value))
    annotate_bar(ax, y, format_action(action), outcome, high, max_lines=2)

    status = "evaluated" if remedy.tried else "forecast"
    lines = [
        escape_unprintable(action),
        f"{status}: removes {format_gain(gain)}",
        f"remaining error: {format_number(remaining, 3)}",
    ]
    return (bar, status), Tooltip(remaining, y - 0.15, "\n".join(lines), "row"), high


def _add_prior_gain(more_rows: Advice, remedies: Sequence[Advice]) -> tuple[Estimate, str]:
    """Return the joint gain of `more_rows` and of the remedy that it adds to, and their label."""
    gain = _get_gain(more_rows)
    priors = [remedy for remedy in remedies if remedy.tried]
    if more_rows.follows_blend:
        # Scaling the user's features has the same code, but also a snippet.
        priors = [one for one in priors if one.code == "other_model" and one.snippet is None]
    if not priors:
        return gain, "4 times the data" + ", beyond the blend's gain" * bool(
            more_rows.follows_blend
        )
    name = "blend" if more_rows.follows_blend else "first remedy"
    return _get_gain(priors[0]).add(gain), f"The {name}, and 4 times the data"


def _get_gain(remedy: Advice) -> Estimate:
    return Estimate(remedy["gain"], remedy["gain_low"], remedy["gain_high"])


def _shorten_action(action: str) -> str:
    """Keep only the first change of an `action` that is too long for a label."""
    short_action = action if len(action) <= 52 else re.split(": |,| and ", action)[0]
    if ": " not in action and short_action != action:
        short_action += ", with other changes"
    return short_action


def annotate_bar(
    ax: Axes, y: int, label: str, outcome: str, end: float, max_lines: int = 1, start: float = 0.0
) -> None:
    """Write `label` above the bar at `y`, and `outcome` at its `end`."""
    text = ax.text(
        start, y - 0.22, format_label(label, 54, max_lines), va="bottom", fontsize="small"
    )
    text.set_in_layout(False)
    ax.annotate(
        outcome, (end, y), (5, 0), textcoords="offset points", va="center", fontsize="small",
        fontweight="bold",
    )  # fmt: skip
