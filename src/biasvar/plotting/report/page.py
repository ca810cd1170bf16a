"""Rendering of the report and notebook templates."""

import base64
import hashlib
import re
import secrets
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from biasvar.plotting.catalog import build_export_views, resolve_displayed_result
from biasvar.plotting.rendering import apply_export_style
from biasvar.plotting.report import table_layout
from biasvar.plotting.report.mathml import MathExtension
from biasvar.plotting.report.slider import build_slider
from biasvar.plotting.report.svg import INLINE_STYLE, SvgFigure, render_svg
from biasvar.results.base import AnyResult
from biasvar.results.findings_record import FindingsRecord
from biasvar.results.formatting import escape_unprintable, format_number, format_percent
from biasvar.results.lab_record import LabRecord
from biasvar.results.text import build_text
from biasvar.results.text.glossary import find_glossary_entries
from biasvar.results.text.inverse_prediction_text import build_unknowns_table, describe_unknowns
from biasvar.results.validation_record import SelectionRecord
from biasvar.utils.errors import format_list

NOTEBOOK_VIEW_COUNT = 2
# The first of these that a result has leads its page. Otherwise its first view does.
MAIN_VIEWS = ("waterfall", "steps")
# By the kind of result. The others use page.html.
PAGE_TEMPLATES = {
    "Diagnosis": "diagnosis.html",
    "PredictionDiagnosis": "diagnosis.html",
    "ShiftDiagnosis": "shift.html",
}
# The views in each section of a diagnosis. All others go in the section on the candidates.
SECTION_VIEW_PREFIXES = {
    "where": ("segments", "fit", "calibration", "confusion", "along"),
    "missed": ("missed",),
    "costs": ("cost", "precision_recall", "decisions"),
    "time": ("periods",),
    "groups": ("groups",),
    "importance": ("importance",),
    "rows": ("learning", "parts_by_size"),
}
# A slider makes these views redundant: it reaches both ends, and its bars show the components.
VIEWS_REPLACED_BY_SLIDER = ("fits_simple", "fits_flexible", "split")
# Numbers such as 1e-05, and flags such as --with-leak.
_NO_WRAP_PATTERN = re.compile(r"(-?\d[.\d]{0,17}e-\d{2,3}|--[a-z][a-z-]{0,20})")


@apply_export_style(INLINE_STYLE)
def render_page(result: AnyResult) -> str:
    """Return the report: one HTML page that needs no network and no other file."""
    displayed, excluded = resolve_displayed_result(result)
    text = build_text(displayed)
    tables = [table for table in text.tables if len(table.header) > 1]
    views = build_export_views(displayed)
    glossary = find_glossary_entries(
        " ".join([text.format(), *(v.caption for v in views.values())])
    )
    if slider := build_slider(displayed, views):
        for name in (*slider.view_names, *VIEWS_REPLACED_BY_SLIDER):
            views.pop(name, None)
        if isinstance(displayed, SelectionRecord) and displayed.equation:
            del tables[0]  # the slider shows the equation
    figures = {name: render_svg(view, f"{name}-") for name, view in views.items()}
    main_figure = figures.pop(next((n for n in (*MAIN_VIEWS, *views) if n in views), ""), None)
    is_diagnosis = isinstance(displayed, FindingsRecord)
    section_figures = _extract_section_figures(figures) if is_diagnosis else {}
    template_name = PAGE_TEMPLATES.get(displayed.kind, "page.html")
    style = _load_asset("result.css") + _load_asset("page.css")
    if isinstance(displayed, LabRecord):
        template_name = f"labs/{displayed.name}.html"
        style += _load_asset("labs/lesson.css")
        glossary = []  # a lesson defines its own terms
    return _TEMPLATES.get_template(template_name).render(
        original_text=build_text(result),
        text=text,
        result=displayed,
        excluded=excluded,
        is_diagnosis=is_diagnosis,
        original_figures=_render_original_figures(result) if excluded else {},
        main_figure=main_figure,
        slider=slider,
        section_figures=section_figures,
        figures=list(figures.values()),
        tables=tables,
        glossary=glossary,
        **_build_unknowns_context(displayed),
        command=result.run.command,
        settings=_format_settings(result),
        style=style,
        script=_load_asset("page.js"),
    )


@apply_export_style(INLINE_STYLE)
def render_notebook(result: AnyResult) -> str:
    """Return an HTML fragment without scripts, whose styles and ids affect no other output."""
    displayed, excluded = resolve_displayed_result(result)
    views = build_export_views(displayed)
    is_diagnosis = isinstance(displayed, FindingsRecord)
    names = _select_diagnosis_views([*views]) if is_diagnosis else [*views][:NOTEBOOK_VIEW_COUNT]
    id_prefix = f"biasvar-{secrets.token_hex(4)}"
    return _TEMPLATES.get_template("notebook.html").render(
        original_text=build_text(result),
        text=build_text(displayed),
        excluded=excluded,
        is_diagnosis=is_diagnosis,
        figures=[render_svg(views[name], f"{id_prefix}-{name}-") for name in names],
        original_figures=_render_original_excerpt(result, id_prefix) if excluded else [],
        other_views=[name for name in views if name not in names],
        style=_load_asset("result.css"),
    )


def _render_original_figures(result: AnyResult) -> dict[str, list[SvgFigure]]:
    """Render the figures of the diagnosis with nothing left out, by section."""
    views = build_export_views(result)
    figures = {name: render_svg(view, f"original-{name}-") for name, view in views.items()}
    main_figures = [figures.pop(name) for name in MAIN_VIEWS if name in figures]
    sections = _extract_section_figures(figures)
    return {**sections, "top": main_figures, "candidates": list(figures.values())}


def _render_original_excerpt(result: AnyResult, id_prefix: str) -> list[SvgFigure]:
    """Render the figures that a notebook shows of the diagnosis with nothing left out."""
    views = build_export_views(result)
    names = _select_diagnosis_views([*views])
    return [render_svg(views[name], f"{id_prefix}-original-{name}-") for name in names]


def _build_unknowns_context(result: AnyResult) -> dict[str, object]:
    if not (isinstance(result, SelectionRecord) and result.fit and result.unknowns):
        return {"unknowns_table": None}
    return {
        "unknowns_table": build_unknowns_table(result, result.fit, result.unknowns),
        "unknowns_text": describe_unknowns(result, result.fit, result.unknowns),
    }


def _extract_section_figures(figures: dict[str, SvgFigure]) -> dict[str, list[SvgFigure]]:
    """Remove from `figures` those that belong to a section, and return them by section."""
    return {
        section: [figures.pop(name) for name in list(figures) if name.startswith(prefixes)]
        for section, prefixes in SECTION_VIEW_PREFIXES.items()
    }


def _select_diagnosis_views(names: list[str]) -> list[str]:
    """Return the main view, the remedies and the first views of where the error lies."""
    error_views = [name for name in names if name.startswith(SECTION_VIEW_PREFIXES["where"])]
    selected = {names[0], "steps", *error_views[:NOTEBOOK_VIEW_COUNT]}
    return [name for name in names if name in selected]


def _format_settings(result: AnyResult) -> dict[str, str]:
    """Return the settings of the run as text, by name."""

    def format_value(value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {format_value(item)}" for name, item in value.items())
        return format_list(map(format_value, value), 50) if isinstance(value, tuple) else str(value)

    settings = {"loss": result.loss, **result.run}
    return {
        "function" if name == "verb" else name.replace("_", " "): format_value(value)
        for name, value in settings.items()
        if name not in ("command", "families", "simplest_first") and value not in (None, "", ())
    }


def _compute_csp_hash(source: str) -> str:
    """Compute the hash by which a Content Security Policy allows an inline style or script."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _format_prose(text: str) -> Markup:
    """Escape `text`, and stop the browser from breaking lines at a hyphen in a number or flag."""
    no_wrap_span = Markup('<span class="bv-nowrap">{}</span>')
    pieces = _NO_WRAP_PATTERN.split(escape_unprintable(text))  # matches are at odd indices
    return Markup().join(no_wrap_span.format(p) if i % 2 else p for i, p in enumerate(pieces))


@cache
def _load_asset(name: str) -> Markup:
    return Markup(_TEMPLATES.get_template(name).render())


_TEMPLATES = Environment(
    loader=PackageLoader("biasvar.plotting.report"),
    extensions=[MathExtension],
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    optimized=False,  # optimizing takes longer than it saves, as a template is rendered once
)
_TEMPLATES.filters |= {
    "printable": escape_unprintable,
    "prose": _format_prose,
    "csp_hash": _compute_csp_hash,
    "number": format_number,
    "percent": format_percent,
}
_TEMPLATES.globals |= {"table_layout": table_layout}
