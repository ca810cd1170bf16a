"""Conversion of the LaTeX in the labs' templates to MathML, which browsers typeset natively."""

import re

from jinja2.ext import Extension
lazy from latex2mathml.converter import convert

TEMPLATE_PREFIX = "labs/"
MACROS = {
    r"\E": r"\text{E}",
    r"\Var": r"\text{Var}",
    r"\fitted": r"\mathrm{\Theta}^{\ast}",
    r"\true": r"\theta_{\text{true}}",
    r"\best": r"\theta_{\text{best}}",
}
_DISPLAY_PATTERN = re.compile(r"\$\$(.+?)\$\$", re.DOTALL)
_INLINE_PATTERN = re.compile(r"\$(.+?)\$([.,:;]?)", re.DOTALL)


class MathExtension(Extension):
    r"""Replaces `$inline$` and `$$display$$` formulas in a template's source.

    It runs before any value is substituted, so a dollar sign in a result stays text. Browsers do
    not wrap MathML, so `\\` in a display formula marks where a narrow page may break it.
    """

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        if not (name or "").startswith(TEMPLATE_PREFIX):
            return source
        return _INLINE_PATTERN.sub(_render_inline, _DISPLAY_PATTERN.sub(_render_display, source))


def _render_inline(match: re.Match[str]) -> str:
    latex, punctuation = match.groups()
    return f'<span class="bv-nowrap">{_convert_latex(latex, "inline")}{punctuation}</span>'


def _render_display(match: re.Match[str]) -> str:
    pieces = (_convert_latex(latex, "block") for latex in match[1].split(r"\\"))
    return f'<div class="formula">{"".join(pieces)}</div>'


def _convert_latex(latex: str, display: str) -> str:
    expanded = re.sub(r"\\[A-Za-z]+", lambda match: MACROS.get(match[0], match[0]), latex)
    return convert(expanded.strip(), display=display)
