"""The marks of the one-standard-error rule: the best candidate, its ties and the tie limit."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from biasvar.plotting.primitives import marks
from biasvar.plotting.primitives.axes import LegendEntry
from biasvar.plotting.primitives.style import GOLD
from biasvar.plotting.view import Tooltip
from biasvar.results.base import AnyResult
from biasvar.results.candidate_ranking import CandidateRanking


def describe_selection_marks(result: AnyResult) -> str:
    """Return the sentences that a caption adds on the marks, with a leading space, or ""."""
    ranking = CandidateRanking.from_result(result)
    if ranking is None or len(result.rows) == 1:
        return ""
    return (
        f" Tied candidates are within one standard error of the {ranking.top_score_name} (the tie "
        "limit), and not clearly worse on the same rows. The best is the simplest of them."
    )


def annotate_selection(
    ax: Axes,
    result: AnyResult,
    tooltips: list[Tooltip],
    draw_threshold: Callable[..., Line2D],
    key: str = "error",
) -> list[LegendEntry]:
    """Mark the best and the tied candidates, at the positions of their `tooltips`.

    `draw_threshold` is `ax.axhline` or `ax.axvline`. It is called only if `key`, the estimate that
    the axes show, is the one that ranks the candidates.
    """
    positions = {tooltip.model: (tooltip.x, tooltip.y) for tooltip in tooltips}
    if (ranking := CandidateRanking.from_result(result)) is None:
        if len(tooltips) <= 1:
            return []
        return [marks.draw_highlight(ax, *positions[result.primary_model], "lowest")]
    x, y = np.transpose([positions[label] for label in ranking.tied if label in positions])
    size = 7 if len(tooltips) <= marks.MAX_MARKERS else 3
    [tied] = ax.plot(x, y, "D", color=GOLD, mfc="none", mew=1.2, ms=size, label="tied", zorder=4)
    legend_entries: list[LegendEntry] = [(tied, "tied")]
    if ranking.top != ranking.best and ranking.top in positions:
        [top] = ax.plot(*positions[ranking.top], "D", color=GOLD, ms=8, label="top", zorder=4)
        legend_entries.append((top, ranking.top_name))
    if key == ranking.key and ranking.threshold is not None:
        line = draw_threshold(ranking.threshold, color=GOLD, ls="--", lw=1, label="threshold")
        legend_entries.append((line, "tie limit"))
    return [*legend_entries, marks.draw_highlight(ax, *positions[ranking.best], "best")]


def format_candidate_heading(result: AnyResult, label: str) -> str:
    """Return `label` with its status under the rule, for a tooltip."""
    ranking = CandidateRanking.from_result(result)
    status = ranking.get_status(label) if ranking else ""
    return f"{label} ({status})" if status else label
