"""Drawing a view on the user's axes, and rendering a sheet of views as PNG, SVG or PDF."""

import io
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from typing import Any

from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from matplotlib import pyplot

from biasvar.evaluation.prediction_store import PredictionsMixin
from biasvar.plotting.catalog import build_export_views, build_views, resolve_displayed_result
from biasvar.plotting.primitives.row_spacing import compute_min_axes_height
from biasvar.plotting.primitives.style import format_label
from biasvar.plotting.view import VIEW_WIDTH, View
from biasvar.results.base import AnyResult
from biasvar.results.text import build_text
from biasvar.utils.errors import InputError, format_list
lazy from biasvar.plotting.diagnosis.error_views import build_fit_views

FOREGROUND_COLOUR = "#22262b"
FONT_SIZE = 12
# In inches.
TITLE_HEIGHT = 0.3
EXPORT_STYLE = {
    "font.size": FONT_SIZE,
    "hatch.linewidth": 0.7,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "biasvar",
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), FOREGROUND_COLOUR
    ),
}
CJK_FONTS = (
    "Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Microsoft YaHei", "Yu Gothic",
    "Malgun Gothic", "Hiragino Sans", "Arial Unicode MS",
)  # fmt: skip
# Without dates, the same result gives the same bytes.
METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
# With `model=` and no `view=`, the first of these that the result has is drawn.
DEFAULT_MODEL_VIEWS = ("fits", "bias_map", "fit", "split", "learning")
# What "fit" and "predicted" mean with several features, or in classification.
FIT_VIEW_FALLBACKS = ("fit", "calibration", "confusion")
_STYLE_LOCK = threading.RLock()


def plot(result: AnyResult, ax: Axes | None, view: str | None, model: str | None) -> Axes:
    """Draw one view on `ax`, or on a new pyplot figure, in the user's matplotlib style."""
    selected_view = _resolve_view(result, view, model)
    if ax is None:
        height = 1.1 * selected_view.height + TITLE_HEIGHT
        figure, ax = pyplot.subplots(figsize=(1.25 * VIEW_WIDTH, height), layout="constrained")
        _draw_with_title(ax, selected_view)
        figure.set_figheight(max(height, _measure_min_height(ax)))
    elif isinstance(ax, Axes):
        _draw_with_title(ax, selected_view)
    else:
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax


def render_sheet(result: AnyResult, file_format: str, view_name: str | None = None) -> bytes:
    """Render all views under a heading, or only `view_name`, as the contents of a file."""
    result, excluded = resolve_displayed_result(result)
    if view_name:
        views = [_resolve_view(result, view_name, None)]
    else:
        views = list(build_export_views(result).values())
    text = build_text(result)
    if excluded:
        heading = f"{text.heading}, without {excluded} ({text.subtitle})"
    else:
        heading = "" if view_name else f"{text.heading} ({text.subtitle})"
    with apply_export_style():
        _draw_sheet(views, heading).savefig(
            buffer := io.BytesIO(),
            format=file_format,
            metadata=METADATA[file_format],
            dpi=300 if view_name else 150,
        )
    return buffer.getvalue()


@contextmanager
def apply_export_style(overrides: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Replace the user's matplotlib settings temporarily, so that files always look the same."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in CJK_FONTS if name in installed), "sans-serif"]
    settings = {**EXPORT_STYLE, "font.family": fonts, **(overrides or {})}
    with _STYLE_LOCK, style.context(["default", settings]), warnings.catch_warnings():
        # A missing glyph shows as a box, and in an SVG the viewer's own fonts draw it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _resolve_view(result: AnyResult, name: object, model: str | None) -> View:
    """Return the view that the user's `view=` and `model=` select, or raise `InputError`."""
    label = None if model is None else str(result.row(model)["model"])
    views = build_views(result, label)
    if name is None and label is None:
        return next(iter(views.values()))
    if name is None:
        name = _find_first(DEFAULT_MODEL_VIEWS, views) or "fit"
    if isinstance(result, PredictionsMixin) and not (isinstance(name, str) and name in views):
        # These are built only on request, since they may need a refit.
        fit_views = build_fit_views(result, label or result.primary_model)
        views |= {view.name: view for view in fit_views}
    if name in ("fit", "predicted"):
        name = _find_first((str(name), *FIT_VIEW_FALLBACKS), views) or name
    if not isinstance(name, str) or name not in views:
        prefix = "It has" if label is None else f"For {label}, it has"
        raise InputError(f"This result has no view {name!r}. {prefix}: {format_list(views, 20)}.")
    if views[name].model is None and label not in (None, result.primary_model):
        model_views = format_list((view.name for view in views.values() if view.model), 20)
        raise InputError(
            f"The view {name!r} does not show a single candidate. Omit model=, or choose: "
            f"{model_views}."
        )
    return views[name]


def _find_first(names: Iterable[str], views: dict[str, View]) -> str | None:
    return next((name for name in names if name in views), None)


def _draw_sheet(views: list[View], heading: str) -> Figure:
    column_count = 3 if len(views) > 4 else min(len(views), 2)
    rows = batched(views, column_count, strict=False)
    heights = [max(view.height for view in row) + TITLE_HEIGHT for row in rows]
    width = max(column_count, 1.3) * (VIEW_WIDTH + 0.2)
    figure = Figure(figsize=(width, sum(heights) + 0.5), layout="constrained")
    if heading:
        figure.suptitle(format_label(heading, round(9 * width), 2))
    grid = figure.add_gridspec(len(heights), column_count, height_ratios=heights, wspace=0.04)
    for index, view in enumerate(views):
        # With subfigures, long labels in one view leave no gap in the views below it.
        ax = figure.add_subfigure(grid[index]).add_subplot()
        row = index // column_count
        if heights[row] > 1.6 * view.height:  # beside a much taller view
            ax.set_box_aspect(view.height / VIEW_WIDTH)
            ax.set_anchor("N")
        _draw_with_title(ax, view)
        heights[row] = max(heights[row], _measure_min_height(ax))
    grid.set_height_ratios(heights)
    figure.set_figheight(sum(heights) + 0.5)
    return figure


def _measure_min_height(ax: Axes) -> float:
    """Measure the height, in inches, that the row labels of `ax` and its margins need, or 0."""
    if not (axes_height := compute_min_axes_height(ax)):
        return 0.0
    margins = (ax.get_tightbbox() or ax.bbox).height - ax.bbox.height
    return float(axes_height + margins / ax.figure.dpi)


def _draw_with_title(ax: Axes, view: View) -> None:
    view.draw(ax)
    legend_height = 0.0
    if legend := ax.get_legend():
        legend_height = (legend.get_window_extent().y1 - ax.bbox.y1) * 72 / ax.figure.dpi
    title = format_label(view.title, 36)
    ax.set_title(title, pad=legend_height + 6, fontsize="medium", fontweight="bold")
