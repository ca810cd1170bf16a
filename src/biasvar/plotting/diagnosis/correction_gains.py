"""The error of given predictions, and the error that each correction leaves."""

from functools import partial

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from biasvar.plotting.diagnosis.remedy_gains import (
    BAR_THICKNESS,
    MAX_REMEDIES,
    annotate_bar,
    draw_remedy_bars,
)
from biasvar.plotting.primitives.marks import format_tooltip
from biasvar.plotting.primitives.style import GREY
from biasvar.plotting.view import Tooltip, View
from biasvar.results.advice_record import Advice
from biasvar.results.formatting import format_number
from biasvar.results.prediction_record import PredictionRecord


def build_correction_views(result: PredictionRecord) -> list[View]:
    """Return the view "steps", if a correction leads the advice."""
    if result.best_remedy is None:
        return []
    remedies = [advice for advice in result.advice if advice.tried][:MAX_REMEDIES]
    caption = "Each lower bar is the error after a remedy, with its 95% confidence interval."
    draw = partial(_draw_correction_gains, result=result, remedies=remedies)
    height = 1.0 + 0.68 * (len(remedies) + 1)
    return [View("steps", "What each remedy would gain", caption, draw, height)]


def _draw_correction_gains(
    ax: Axes, result: PredictionRecord, remedies: list[Advice]
) -> list[Tooltip]:
    [row] = result.rows
    [bar] = ax.barh(0, row.error, BAR_THICKNESS, color=to_rgba(GREY, 0.4), ec=GREY, lw=0.8)
    annotate_bar(ax, 0, f"Now: {row.model}", format_number(row.error, 3), row.error)
    tooltips = draw_remedy_bars(ax, result, row.error, remedies, row.error, [(bar, "as given")])
    return [Tooltip(row.error, -0.15, format_tooltip(row.model, row, ["error"]), "row"), *tooltips]
